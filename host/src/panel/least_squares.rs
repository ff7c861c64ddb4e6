//! Least squares and solutions of least norm, for a small matrix.

use vcl_generator::program::panel::Method;
use vcl_generator::{Elem, Nest};

use super::columns::{Columns, Real, add_multiple, dot};
use super::operands::Grid;
use super::reflect::{apply, factor};

/// Solves with the transpose of a matrix. Gives the first column, or row, that depends on those before it.
///
/// # Safety
/// The grids must have the nest's sizes, and elements of `T`.
pub(super) unsafe fn solve<T: Real>(
    nest: &Nest,
    method: Method,
    [transpose, right]: [Grid; 2],
    solution: Grid,
) -> Option<usize> {
    let is_tall = method == Method::LeastSquares;
    let (long, short) = (nest.rows.max(nest.depth), nest.rows.min(nest.depth));
    let grid = if is_tall {
        transpose.transposed()
    } else {
        transpose
    };
    // SAFETY: the caller's promise.
    let mut matrix = unsafe { Columns::<T>::read(grid, long, short) };
    let weights = factor(&mut matrix);
    let reflect = |step: usize, vector: &mut [T]| {
        apply(
            &matrix.column(step)[step..],
            weights[step],
            &mut vector[step..],
        )
    };
    let mut vector = vec![T::ZERO; long];
    for side in 0..nest.cols {
        vector.fill(T::ZERO);
        for (row, own) in vector[..nest.depth].iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *own = unsafe { right.at::<T>(row, side).read() };
        }
        if is_tall {
            (0..short).for_each(|step| reflect(step, &mut vector));
            for col in (0..short).rev() {
                let unknown = vector[col].div(matrix.get(col, col));
                vector[col] = unknown;
                add_multiple(
                    &mut vector[..col],
                    unknown.neg(),
                    &matrix.column(col)[..col],
                );
            }
        } else {
            for col in 0..short {
                let known = dot(&matrix.column(col)[..col], &vector[..col]);
                vector[col] = vector[col].sub(known).div(matrix.get(col, col));
            }
            (0..short).rev().for_each(|step| reflect(step, &mut vector));
        }
        for (row, &own) in vector[..nest.rows].iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { solution.at::<T>(row, side).write(own) };
        }
    }
    let epsilon = match nest.body.elem() {
        Elem::F64 => f64::EPSILON,
        _ => f32::EPSILON.into(),
    };
    (0..short).find(|&col| {
        let norm = matrix.column(col)[..=col]
            .iter()
            .fold(0.0, |norm: f64, &it| norm.hypot(it.into()));
        let pivot = matrix.get(col, col).into().abs();
        pivot.is_finite() && pivot <= norm * (f64::from(2 + long.ilog2()) * epsilon)
    })
}
