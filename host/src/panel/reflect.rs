//! Householder's QR.

use vcl_generator::program::panel::Method;

use super::columns::{Columns, Real, add_multiple, dot, greatest};
use super::operands::Grid;

/// Turns a column into its first element after the reflection, and the rest of the reflection's vector.
/// Gives `2 / (v' v)`.
fn reflector<T: Real>(column: &mut [T]) -> T {
    // With the greatest element near 1, no square overflows, and those that underflow do not count.
    let exponent = libm::frexp(column[greatest(column)].into())
        .1
        .clamp(1 - T::BIAS, T::BIAS - 1);
    let [scale, unscale] = [-exponent, exponent].map(|power| T::nearest(libm::ldexp(1.0, power)));
    column
        .iter_mut()
        .for_each(|element| *element = element.mul(scale));
    let (first, norm) = (column[0], T::nearest(dot(column, column).into().sqrt()));
    if norm == T::ZERO {
        return T::nearest(2.0);
    }
    let diagonal = if first < T::ZERO { norm } else { norm.neg() };
    let lead = first.sub(diagonal);
    column
        .iter_mut()
        .for_each(|element| *element = element.div(lead));
    column[0] = diagonal.mul(unscale);
    lead.div(diagonal).neg()
}

pub(super) fn apply<T: Real>(vector: &[T], weight: T, column: &mut [T]) {
    let factor = column[0]
        .add(dot(&vector[1..], &column[1..]))
        .mul(weight)
        .neg();
    column[0] = column[0].add(factor);
    add_multiple(&mut column[1..], factor, &vector[1..]);
}

/// Factors a matrix in place, and gives the weight of each reflection.
pub(super) fn factor<T: Real>(matrix: &mut Columns<T>) -> Vec<T> {
    let mut weights = Vec::with_capacity(matrix.cols);
    for step in 0..matrix.cols.min(matrix.rows) {
        let (own, later) = matrix.split(step);
        weights.push(reflector(&mut own[step..]));
        later.for_each(|column| apply(&own[step..], weights[step], &mut column[step..]));
    }
    weights
}

/// Factors a matrix, and writes the parts that are wanted.
///
/// # Safety
/// Each grid must have its part's shape, and the matrix's type.
pub(super) unsafe fn write<T: Real>(matrix: &mut Columns<T>, results: &[(Method, Grid)]) {
    let weights = factor(matrix);
    let signed = |row: usize, value: T| {
        if matrix.get(row, row) < T::ZERO {
            value.neg()
        } else {
            value
        }
    };
    let form_q = || {
        let mut q = Columns::<T>::zeros(matrix.rows, weights.len());
        for (col, column) in q.cells.chunks_exact_mut(matrix.rows).enumerate() {
            column[col] = signed(col, T::ONE);
            (0..=col).rev().for_each(|step| {
                apply(
                    &matrix.column(step)[step..],
                    weights[step],
                    &mut column[step..],
                )
            });
        }
        q
    };
    let form_r = || {
        let mut r = Columns::<T>::zeros(weights.len(), matrix.cols);
        for (col, column) in r.cells.chunks_exact_mut(weights.len()).enumerate() {
            for (row, element) in column.iter_mut().enumerate().take(col + 1) {
                *element = signed(row, matrix.get(row, col));
            }
        }
        r
    };
    for &(part, grid) in results {
        // SAFETY: the caller's promise.
        unsafe {
            match part {
                Method::Q => form_q().write(grid, |row, _, element| (row, element)),
                Method::R => form_r().write(grid, |row, _, element| (row, element)),
                _ => matrix.write(grid, |row, _, element| (row, element)),
            }
        }
    }
}
