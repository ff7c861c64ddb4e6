//! Substitution, for a strip of right sides at a time.

use rayon::prelude::*;
use vcl_generator::Nest;
use vcl_generator::program::panel::{Method, Triangle};

use super::columns::{Columns, Real};
use super::operands::Grid;
use crate::simd::vectorized;

/// The right sides whose sums fill half of the vector registers.
const STRIP: usize = 32;

/// Solves with factors whose rows came from those of `order`. The solution may replace the right sides.
///
/// # Safety
/// Both grids must have the nest's rows and columns of `T`.
pub(super) unsafe fn solve<T: Real>(
    nest: &Nest,
    method: Method,
    (factors, order): (&Columns<T>, &[usize]),
    right: Grid,
    solution: Grid,
) {
    let system = System {
        factors,
        order,
        triangles: method.triangles(),
        right,
        solution,
    };
    // SAFETY: the caller's promise, and each call has columns of its own.
    let strip = |number: usize| unsafe { system.solve::<STRIP>(number * STRIP, nest.cols) };
    match nest.cols.div_ceil(STRIP) {
        _ if nest.cols < 4 => {
            // SAFETY: as above.
            (0..nest.cols).for_each(|side| unsafe { system.solve::<1>(side, nest.cols) })
        }
        strips if super::is_parallel(nest) => (0..strips).into_par_iter().for_each(strip),
        strips => (0..strips).for_each(strip),
    }
}

struct System<'a, T> {
    factors: &'a Columns<T>,
    order: &'a [usize],
    triangles: Vec<Triangle>,
    right: Grid,
    solution: Grid,
}

impl<T: Real> System<'_, T> {
    /// Solves for up to `N` right sides, from `first` to at most `end`.
    unsafe fn solve<const N: usize>(&self, first: usize, end: usize) {
        let (sides, mut unknowns) = (
            first..end.min(first + N),
            vec![[T::ZERO; N]; self.order.len()],
        );
        for (own, &row) in unknowns.iter_mut().zip(self.order) {
            for (to, side) in own.iter_mut().zip(sides.clone()) {
                // SAFETY: the caller's promise.
                *to = unsafe { self.right.at::<T>(row, side).read() };
            }
        }
        for &triangle in &self.triangles {
            vectorized::<T>(
                #[inline(always)]
                |fused| self.substitute(triangle, &mut unknowns, fused),
            );
        }
        for (row, own) in unknowns.iter().enumerate() {
            // SAFETY: the caller's promise.
            own.iter()
                .zip(sides.clone())
                .for_each(|(&from, side)| unsafe { self.solution.at::<T>(row, side).write(from) });
        }
    }

    #[inline(always)]
    fn substitute<const N: usize>(&self, triangle: Triangle, unknowns: &mut [[T; N]], fused: bool) {
        let len = unknowns.len();
        for step in 0..len {
            let (row, known) = if triangle.lower {
                (step, 0..step)
            } else {
                (len - 1 - step, len - step..len)
            };
            let mut rest = unknowns[row];
            for col in known {
                let (factor, other) = (self.factors.get(row, col).neg(), &unknowns[col]);
                for side in 0..N {
                    rest[side] = other[side].mul_add(factor, rest[side], fused);
                }
            }
            if !triangle.unit {
                let diagonal = self.factors.get(row, row);
                rest.iter_mut()
                    .for_each(|unknown| *unknown = unknown.div(diagonal));
            }
            unknowns[row] = rest;
        }
    }
}
