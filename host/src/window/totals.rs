//! The running results of a reduction, one for each cell of a patch.

use std::slice::from_raw_parts_mut;

use vcl_generator::program::Reduction;

use crate::lane::Lane;
use crate::simd::vectorized;
use crate::tile::{Extent, Tile};

/// The terms of a sum of floats that are added before it is settled into a compensated total.
pub(super) const CHAIN: usize = 128;

/// Takes in the term `a`, or `a * b`.
///
/// # Safety
///
/// The results are dense. They and the tiles have this type and extent, and `a` is no splat.
pub(super) unsafe fn add<T: Lane>(
    op: Reduction,
    results: *mut T,
    extent: Extent,
    a: Tile,
    b: Option<Tile>,
) {
    let all = (results, extent.flattened(&[a, b.unwrap_or(a)]));
    // SAFETY: passed on from the caller.
    unsafe {
        let of = |tile: Tile, i| {
            let row = tile.row::<T>(i);
            move |j| *row.add(j)
        };
        match (op, b) {
            (Reduction::Min, _) => update(all, |i, _| move |it: T, j| it.lesser(of(a, i)(j))),
            (Reduction::Max, _) => update(all, |i, _| move |it: T, j| it.greater(of(a, i)(j))),
            (_, None) => update(all, |i, _| move |sum: T, j| sum.add(of(a, i)(j))),
            (_, Some(b)) if b.splat => update(all, |i, fused| {
                let (a, b) = (of(a, i), of(b, i)(0));
                move |sum, j| a(j).mul_add(b, sum, fused)
            }),
            (_, Some(b)) => update(all, |i, fused| {
                let (a, b) = (of(a, i), of(b, i));
                move |sum, j| a(j).mul_add(b(j), sum, fused)
            }),
        }
    }
}

/// Changes each result by its row's function of it and its column.
#[inline(always)]
unsafe fn update<T: Lane, F: Fn(T, usize) -> T>(
    (results, Extent { height, width }): (*mut T, Extent),
    row: impl Fn(usize, bool) -> F,
) {
    /// As a parameter, `results` is known to overlap nothing, so the loop vectorises.
    #[inline(always)]
    fn along<T: Copy>(results: &mut [T], step: impl Fn(T, usize) -> T) {
        for (j, result) in results.iter_mut().enumerate() {
            *result = step(*result, j);
        }
    }
    vectorized::<T>(
        #[inline(always)]
        move |fused| {
            for i in 0..height {
                // SAFETY: the caller has a result for each cell.
                let results = unsafe { from_raw_parts_mut(results.add(i * width), width) };
                along(results, row(i, fused));
            }
        },
    );
}

/// Adds `len` partial sums to their totals, and leaves in their place what rounding has lost.
///
/// # Safety
///
/// Each pointer has that many elements of its own.
pub(super) unsafe fn settle<T: Lane>(partial: *mut T, total: *mut T, len: usize) {
    // SAFETY: passed on from the caller.
    let [partial, total] = [partial, total].map(|it| unsafe { from_raw_parts_mut(it, len) });
    for (partial, total) in partial.iter_mut().zip(total) {
        (*total, *partial) = total.add_keeping_loss(*partial);
    }
}
