//! The loop of `A * x`, which reads each part of the vector once for a band of rows.

use crate::lane::Lane;
use crate::reduce::BAND;
use crate::simd::{has_fma, widest_fused};
use crate::tile::{Extent, Tile};

/// The shortest rows that repay adding up a vector register at their end.
const SHORTEST: usize = 64;

/// Adds the dot product of each of a tile's rows with a vector to `sums`, and says whether it did.
/// It leaves integers and short rows to the general loops.
///
/// # Safety
///
/// The tiles have this type and extent, and contiguous rows. There is a sum for each row.
pub(crate) unsafe fn add_to<T: Lane>(
    sums: *mut T,
    matrix: Tile,
    vector: Tile,
    extent: Extent,
) -> bool {
    if !T::IS_FLOAT || vector.pitch != 0 || extent.width < SHORTEST || !has_fma() {
        return false;
    }
    widest_fused(
        #[inline(always)]
        // SAFETY: passed on from the caller.
        || unsafe {
            match size_of::<T>() {
                4 => rows::<T, 16>(sums, matrix, vector.row(0), extent),
                _ => rows::<T, 8>(sums, matrix, vector.row(0), extent),
            }
        },
    );
    true
}

#[inline(always)]
unsafe fn rows<T: Lane, const N: usize>(
    sums: *mut T,
    matrix: Tile,
    vector: *const T,
    extent: Extent,
) {
    for first in (0..extent.height).step_by(BAND) {
        // A band past the last row repeats that row.
        let rows = std::array::from_fn(|nth| matrix.row((first + nth).min(extent.height - 1)));
        // SAFETY: the rows and the vector have the extent's width, and each row has a sum.
        unsafe {
            let dots = band::<T, N>(rows, vector, extent.width);
            for (row, dot) in (first..extent.height).zip(dots) {
                *sums.add(row) = (*sums.add(row)).add(dot);
            }
        }
    }
}

/// The dot products of some rows with a vector, all of `width` elements, which is at least `N`.
#[inline(always)]
unsafe fn band<T: Lane, const N: usize>(
    rows: [*const T; BAND],
    vector: *const T,
    width: usize,
) -> [T; BAND] {
    // SAFETY: each read ends within the width.
    let read = |line: *const T, col: usize| unsafe { line.add(col).cast::<[T; N]>().read() };
    let mut lanes = [[T::ZERO; N]; BAND];
    for col in (0..width / N).map(|step| step * N) {
        let x = read(vector, col);
        for (lanes, row) in lanes.iter_mut().zip(rows) {
            let a = read(row, col);
            *lanes = std::array::from_fn(|k| a[k].mul_add(x[k], lanes[k], true));
        }
    }
    // The last step overlaps the one before it, and leaves out what that has taken.
    let (x, taken) = (read(vector, width - N), (N - width % N) as u32);
    let x: [T; N] = std::array::from_fn(|k| if k as u32 >= taken { x[k] } else { T::ZERO });
    for (lanes, row) in lanes.iter_mut().zip(rows) {
        let a = read(row, width - N);
        let a: [T; N] = std::array::from_fn(|k| if k as u32 >= taken { a[k] } else { T::ZERO });
        *lanes = std::array::from_fn(|k| a[k].mul_add(x[k], lanes[k], true));
    }
    // Hidden from the optimiser, which would else shuffle lanes inside the loop to suit these sums.
    std::hint::black_box(lanes).map(|lanes| {
        let quad: [T; 4] = std::array::from_fn(|k| {
            (4..N)
                .step_by(4)
                .fold(lanes[k], |sum, at| sum.add(lanes[at + k]))
        });
        quad[0].add(quad[2]).add(quad[1].add(quad[3]))
    })
}
