//! Reads sparse matrices on the host, on all cores.

use rayon::prelude::*;
use vcl::Csr;

use crate::error::{Error, Result};
use crate::real::{Real, epsilon};

/// The rows in one task. Sums are taken task by task, so no result depends on the number of cores.
pub(crate) const TASK_ROWS: usize = 2048;

/// The positions of a row's entries.
#[inline]
pub(crate) fn span<T: Real>(a: &Csr<T>, i: usize) -> std::ops::Range<usize> {
    a.starts()[i] as usize..a.starts()[i + 1] as usize
}

/// The columns and values of a row.
#[inline]
pub(crate) fn row<T: Real>(a: &Csr<T>, i: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
    let span = span(a, i);
    let entries = a.columns()[span.clone()].iter().zip(&a.values()[span]);
    entries.map(|(&j, value)| (j as usize, value.to_f64()))
}

/// An entry, which is 0 if it is absent.
#[inline]
pub(crate) fn at<T: Real>(a: &Csr<T>, i: usize, j: usize) -> f64 {
    let span = span(a, i);
    let found = a.columns()[span.clone()].binary_search(&(j as u32));
    found.map_or(0.0, |offset| a.values()[span.start + offset].to_f64())
}

pub(crate) fn each_row(rows: usize) -> impl IndexedParallelIterator<Item = usize> {
    (0..rows).into_par_iter().with_min_len(TASK_ROWS)
}

pub(crate) fn diagonal<T: Real>(a: &Csr<T>) -> Vec<f64> {
    each_row(a.rows()).map(|i| at(a, i, i)).collect()
}

/// The first entry that differs from its mirror image by more than rounding.
pub(crate) fn asymmetry<T: Real>(a: &Csr<T>, diagonal: &[f64]) -> Option<(usize, usize)> {
    let slack = 128.0 * epsilon::<T>();
    let differs = |i: usize, j: usize, value: f64| {
        let mirror = at(a, j, i);
        let scale = || diagonal[i].abs().sqrt() * diagonal[j].abs().sqrt();
        value != mirror && (value - mirror).abs() > slack * value.abs().max(scale())
    };
    each_row(a.rows()).find_map_first(|i| {
        let found = row(a, i).find(|&(j, value)| j != i && differs(i, j, value));
        found.map(|(j, _)| (i, j))
    })
}

/// Refuses a NaN or an infinity. The matrix's first row and column have the numbers in `corner`.
pub(crate) fn check_finite<T: Real>(a: &Csr<T>, corner: [usize; 2]) -> Result<()> {
    let found = each_row(a.rows()).find_map_first(|i| {
        let (j, value) = row(a, i).find(|(_, value)| !value.is_finite())?;
        Some((corner[0] + i, corner[1] + j, value))
    });
    found.map_or(Ok(()), |(i, j, value)| {
        Err(Error::Input(format!(
            "the matrix has {value} in row {i}, column {j}"
        )))
    })
}
