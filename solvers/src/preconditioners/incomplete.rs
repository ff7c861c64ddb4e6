//! Incomplete LU and Cholesky factorisations that keep the matrix's own pattern.

use vcl::{Csr, Device};

use super::triangular::solves;
use crate::entries::{asymmetry, row, span};
use crate::error::{Error, Result};
use crate::operator::Statements;
use crate::real::{Real, epsilon};

/// The first share of the diagonal that is added to it when Cholesky's pivots change sign. It is
/// doubled until they do not, which is so at the latest when the diagonal dominates.
const FIRST_SHIFT: f64 = 1e-3;
const MOST_SHIFTS: usize = 40;

pub(super) fn lu<T: Real>(device: &Device, a: &Csr<T>) -> Result<Statements> {
    let is_sound = |pivot: f64, size: f64| pivot.abs() > epsilon::<T>() * size;
    let factors =
        factor(a, 0.0, is_sound)?.map_err(|i| Error::in_row("ILU(0)", i, "has a zero pivot"))?;
    solves::<T>("ILU(0)", device, &factors)
}

/// The LU factors of a symmetric matrix are Cholesky's but for a diagonal scaling, and they serve
/// either sign.
pub(super) fn cholesky<T: Real>(
    device: &Device,
    a: &Csr<T>,
    diagonal: &[f64],
) -> Result<Statements> {
    let (refuse, sign) = (
        |i, fault| Error::in_row("IC(0)", i, fault),
        diagonal[0].signum(),
    );
    if let Some((i, _)) = asymmetry(a, diagonal) {
        return Err(refuse(
            i,
            "differs from the column of that number, so the matrix is not symmetric",
        ));
    } else if let Some(i) = diagonal.iter().position(|value| sign * value <= 0.0) {
        return Err(refuse(
            i,
            "has a diagonal entry that is zero or of the other sign, so the matrix is not definite",
        ));
    }
    // An explicit zero with no mirror image would make the factors differ.
    let mirror = a.transpose();
    let a = Csr::<T>::from_rows(a.rows(), a.rows(), |i, both| {
        both.extend(
            row(a, i)
                .chain(row(&mirror, i))
                .map(|(j, value)| (j, 0.5 * value)),
        );
    })?;
    let is_sound = |pivot: f64, size: f64| sign * pivot > epsilon::<T>().sqrt() * size;
    let (mut shift, mut failed) = (0.0, 0);
    for _ in 0..MOST_SHIFTS {
        match factor(&a, shift, is_sound)? {
            Ok(factors) => return solves::<T>("IC(0)", device, &factors),
            Err(i) => (shift, failed) = (FIRST_SHIFT.max(2.0 * shift), i),
        }
    }
    Err(refuse(
        failed,
        "has a pivot of the wrong sign, however the diagonal is raised",
    ))
}

/// `L` below the diagonal, with its own diagonal of ones left out, and `U` from there on; or the
/// first row whose pivot is not sound, given the magnitudes that were summed to make it.
fn factor<T: Real>(
    a: &Csr<T>,
    shift: f64,
    is_sound: impl Fn(f64, f64) -> bool,
) -> Result<Result<Csr<f64>, usize>> {
    let n = a.rows();
    let pattern = Csr::<f64>::from_rows(n, n, |i, entries| {
        entries.extend(row(a, i).chain([(i, 0.0)]))
    })?;
    let (columns, mut values) = (pattern.columns(), pattern.values().to_vec());
    // Where each row's pivot is, and where the present row has each column.
    let (mut pivots, mut places) = (Vec::<usize>::with_capacity(n), vec![usize::MAX; n]);
    for i in 0..n {
        let own = span(&pattern, i);
        own.clone().for_each(|at| places[columns[at] as usize] = at);
        let pivot = places[i];
        values[pivot] *= 1.0 + shift;
        let mut size = values[pivot].abs();
        for at in own.start..pivot {
            let k = columns[at] as usize;
            values[at] /= values[pivots[k]];
            let upper = pivots[k] + 1..span(&pattern, k).end;
            let mut subtract = |from: usize, to: usize| {
                let term = values[at] * values[from];
                values[to] -= term;
                size += if to == pivot { term.abs() } else { 0.0 };
            };
            // The shorter of the two rows is the one to run along.
            if upper.len() <= 16 * own.len() {
                let pairs = upper.map(|from| (from, places[columns[from] as usize]));
                pairs
                    .filter(|(_, to)| own.contains(to))
                    .for_each(|(from, to)| subtract(from, to));
            } else {
                for to in at + 1..own.end {
                    if let Ok(offset) = columns[upper.clone()].binary_search(&columns[to]) {
                        subtract(upper.start + offset, to);
                    }
                }
            }
        }
        if !is_sound(values[pivot], size) {
            return Ok(Err(i));
        }
        pivots.push(pivot);
    }
    Ok(Ok(Csr::new(n, n, pattern.starts(), columns, values)?))
}
