//! The inverse of the diagonal, or of blocks along it.

use rayon::prelude::*;
use vcl::{Csr, Device, SparseMatrix, Vector};

use super::dense;
use crate::entries::row;
use crate::error::{Error, Result};
use crate::operator::Statements;
use crate::real::{Real, epsilon};

/// The reciprocals of a diagonal. `name` is the preconditioner that needs them.
pub(super) fn reciprocals<T: Real>(name: &'static str, diagonal: &[f64]) -> Result<Vec<T>> {
    let inverses: Vec<_> = diagonal
        .par_iter()
        .map(|value| T::from_f64(value.recip()))
        .collect();
    match inverses
        .par_iter()
        .position_first(|value| !value.to_f64().is_finite())
    {
        None => Ok(inverses),
        Some(i) if diagonal[i] == 0.0 => Err(Error::in_row(
            name,
            i,
            "has a zero or no entry on the diagonal",
        )),
        Some(i) => Err(Error::in_row(
            name,
            i,
            "has a diagonal entry that is too small to invert",
        )),
    }
}

/// With `definite`, it takes the diagonal's magnitudes.
pub(super) fn point<T: Real>(
    device: &Device,
    diagonal: &[f64],
    definite: bool,
) -> Result<Statements> {
    let mut inverses = reciprocals::<T>("Jacobi", diagonal)?;
    if definite {
        inverses
            .iter_mut()
            .for_each(|value| *value = T::from_f64(value.to_f64().abs()));
    }
    let mut statements = Statements::default();
    statements.bind("inverse", &Vector::from_slice(device, &inverses)?);
    statements.push("y = inverse .* x;");
    Ok(statements)
}

pub(super) fn block<T: Real>(device: &Device, a: &Csr<T>, size: usize) -> Result<Statements> {
    let rows = a.rows();
    let span = |block: usize| block * size..rows.min((block + 1) * size);
    let invert = |block: usize| {
        let inverse = dense::invert(
            &dense::principal(|i| row(a, i), span(block)),
            epsilon::<T>(),
        );
        let is_sound = inverse.is_exact
            && inverse
                .elements
                .iter()
                .all(|&value| T::from_f64(value).to_f64().is_finite());
        is_sound.then_some(inverse.elements)
    };
    let inverses: Vec<_> = (0..rows.div_ceil(size))
        .into_par_iter()
        .map(invert)
        .collect();
    if let Some(block) = inverses.iter().position(Option::is_none) {
        let fault = format!("starts a singular block of {} rows", span(block).len());
        return Err(Error::in_row("block Jacobi", block * size, fault));
    }
    let inverse = Csr::<T>::from_rows(rows, rows, |i, row| {
        let (span, elements) = (span(i / size), inverses[i / size].iter().flatten());
        let entries = span
            .clone()
            .zip(elements.skip(i % size * span.len()).copied());
        row.extend(entries.filter(|&(_, value)| value != 0.0));
    })?;
    let mut statements = Statements::default();
    statements.bind("inverse", &SparseMatrix::new(device, &inverse)?);
    statements.push("y = inverse * x;");
    Ok(statements)
}
