//! The loop of `A * x` on x86, which reads each part of the vector once for a band of rows.

use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

use vcl_generator::Elem;

use crate::lane::Lane;
use crate::reduce::BAND;
use crate::simd;
use crate::tile::{Extent, Tile};
use crate::vector::Vector;

/// The shortest rows that repay adding up a vector register at their end.
const SHORTEST: usize = 16;

/// Adds the dot product of each of a tile's rows with a vector to `sums`, and says whether it did.
/// It leaves short rows to the general loops.
///
/// # Safety
///
/// The tiles have this type, which is `f32` or `f64`, this extent, and contiguous rows. There is a
/// sum for each row.
pub(crate) unsafe fn add_to(elem: Elem, sums: *mut u8, tiles: [Tile; 2], extent: Extent) -> bool {
    if tiles[1].pitch != 0 || extent.width < SHORTEST || !simd::has_fma() {
        return false;
    }
    macro_rules! rows {
        ($with:ident, $vector:ty) => {
            simd::$with(
                #[inline(always)]
                || rows::<$vector>(sums.cast(), tiles, extent),
            )
        };
    }
    // SAFETY: the processor has the instructions, and the rest is passed on from the caller.
    unsafe {
        match (elem, simd::has_avx512()) {
            (Elem::F32, true) => rows!(with_avx512, __m512),
            (Elem::F32, false) => rows!(with_avx2, __m256),
            (_, true) => rows!(with_avx512, __m512d),
            (_, false) => rows!(with_avx2, __m256d),
        }
    }
    true
}

#[inline(always)]
unsafe fn rows<V: Vector<Elem: Lane>>(sums: *mut V::Elem, [matrix, x]: [Tile; 2], extent: Extent) {
    let (x, whole) = (x.row::<V::Elem>(0), extent.width / V::LEN * V::LEN);
    // A band's rows lie apart, so that each of them reads on in memory where the last band stopped.
    let apart = extent.height.div_ceil(BAND);
    for first in 0..apart {
        // A band past the last row repeats that row.
        let rows: [*const V::Elem; BAND] =
            std::array::from_fn(|nth| matrix.row((first + nth * apart).min(extent.height - 1)));
        // SAFETY: the rows and the vector have the extent's width, and each row has a sum.
        unsafe {
            let mut dots = [V::splat(Lane::ZERO); BAND];
            for step in 0..extent.width / V::LEN {
                advance(&mut dots, rows, x, step * V::LEN, V::LEN);
            }
            if whole < extent.width {
                advance(&mut dots, rows, x, whole, extent.width - whole);
            }
            for (nth, dot) in dots.into_iter().enumerate() {
                let row = first + nth * apart;
                if row < extent.height {
                    let sum = sums.add(row);
                    *sum = (*sum).add(dot.total());
                }
            }
        }
    }
}

/// Takes in `len` columns from `col` on.
#[inline(always)]
unsafe fn advance<V: Vector>(
    dots: &mut [V; BAND],
    rows: [*const V::Elem; BAND],
    x: *const V::Elem,
    col: usize,
    len: usize,
) {
    // SAFETY: the caller keeps the columns within the rows.
    unsafe {
        let x = V::load(x.add(col), len);
        for (dot, row) in dots.iter_mut().zip(rows) {
            *dot = V::load(row.add(col), len).fma(x, *dot);
        }
    }
}
