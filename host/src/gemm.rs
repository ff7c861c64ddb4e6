//! Products of floats on x86, with AVX-512 or AVX2.
//!
//! For each step of the depth, the right factor is packed into panels that stay in the second-level
//! cache. A few rows of the left factor, read where they lie, then sweep across the panels with a
//! tile of sums in vector registers. Masked accesses take the last columns, so that a result of
//! only a few is not padded in memory.

use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

use crate::memory::{Line, Place};
use crate::vector::Vector;
use crate::{Region, simd};

/// Rows of the register tile.
const ROWS: usize = 6;

/// How far ahead of packing the right factor's rows are prefetched.
const ROWS_AHEAD: usize = 4;

/// Asks for the cache lines of some elements, which need not exist.
#[inline(always)]
fn prefetch<T>(start: *const T, len: usize) {
    for n in (0..len).step_by(size_of::<Line>() / size_of::<T>()) {
        crate::simd::prefetch(start.wrapping_add(n));
    }
}

/// Contiguous rows, from a block's first element.
#[derive(Clone, Copy)]
struct Block<T> {
    start: *mut T,
    pitch: usize,
}

impl<T> Block<T> {
    fn of(place: Place, region: &Region) -> Self {
        Self {
            start: place.start(region).cast(),
            pitch: place.strides[0],
        }
    }

    #[inline(always)]
    fn at(self, row: usize, col: usize) -> *mut T {
        self.start.wrapping_add(row * self.pitch + col)
    }
}

/// One step of a product.
#[derive(Clone, Copy)]
pub(crate) struct Step<T> {
    left: Block<T>,
    right: Block<T>,
    sums: Block<T>,
    /// Rows, columns and depth.
    extents: [usize; 3],
    /// Whether the sums already hold those of earlier steps.
    adds: bool,
}

impl<T> Step<T> {
    /// The product of two blocks of factors, for a region of `out`. All have contiguous rows.
    pub fn new(
        factors: [Place; 2],
        blocks: &[Region; 2],
        out: Place,
        region: &Region,
        adds: bool,
    ) -> Self {
        Self {
            left: Block::of(factors[0], &blocks[0]),
            right: Block::of(factors[1], &blocks[1]),
            sums: Block::of(out, region),
            extents: [region.rows.len(), region.cols.len(), blocks[0].cols.len()],
            adds,
        }
    }
}

/// A float that has these kernels.
pub(crate) trait Multiplied: Sized {
    /// Carries out a step, with vectors of 512 bits if `wide`.
    ///
    /// # Safety
    ///
    /// The processor has AVX2 and FMA, and AVX-512 if `wide`. The blocks cover the step's extents,
    /// and nothing else uses the sums.
    unsafe fn multiply(step: Step<Self>, wide: bool, room: &mut Vec<Line>);
}

macro_rules! multiplied {
    ($($elem:ty: $wide:ty, $narrow:ty;)*) => {$(
        impl Multiplied for $elem {
            unsafe fn multiply(step: Step<Self>, wide: bool, room: &mut Vec<Line>) {
                // SAFETY: passed on from the caller. The tile fills 24 of AVX-512's 32 registers,
                // or 12 of AVX2's 16.
                unsafe {
                    if wide {
                        simd::with_avx512(#[inline(always)] || step.run::<$wide, 4>(room));
                    } else {
                        simd::with_avx2(#[inline(always)] || step.run::<$narrow, 2>(room));
                    }
                }
            }
        }
    )*};
}

multiplied! {
    f32: __m512, __m256;
    f64: __m512d, __m256d;
}

impl<T: Copy + Default> Step<T> {
    /// Takes the columns in panels of `N` vectors, and the last few in panels of one.
    #[inline(always)]
    unsafe fn run<V: Vector<Elem = T>, const N: usize>(self, room: &mut Vec<Line>) {
        let [rows, cols, depth] = self.extents;
        let panel = N * V::LEN;
        let wide_end = (cols + panel / 2 - 1) / panel * panel;
        let padded = cols.next_multiple_of(V::LEN).max(wide_end);
        room.reserve_exact(Line::holding(depth * padded * size_of::<T>()));
        let packed = room.as_mut_ptr().cast::<V>();
        let panel_at = |col: usize| packed.wrapping_add(col / V::LEN * depth);
        // SAFETY: there is room for every panel, and the rest is passed on from the caller.
        unsafe {
            for d in 0..depth {
                // The rows are short and far apart, which defeats the processor's own prefetching.
                prefetch(self.right.at(d + ROWS_AHEAD, 0), cols);
                for col in (0..padded).step_by(V::LEN) {
                    let place = match col < wide_end {
                        true => panel_at(col / panel * panel).add(d * N + col % panel / V::LEN),
                        false => panel_at(col).add(d),
                    };
                    place.write(V::load(self.right.at(d, col), cols.saturating_sub(col)));
                }
            }
            for row in (0..rows).step_by(ROWS) {
                for col in (0..wide_end).step_by(panel) {
                    self.tile::<V, N>(row, col, panel_at(col));
                }
                for col in (wide_end..cols).step_by(V::LEN) {
                    self.tile::<V, 1>(row, col, panel_at(col));
                }
            }
        }
    }

    /// Multiplies a few rows by one panel.
    #[inline(always)]
    unsafe fn tile<V: Vector<Elem = T>, const N: usize>(
        self,
        row: usize,
        col: usize,
        panel: *const V,
    ) {
        let [rows, cols, depth] = self.extents;
        // SAFETY: rows past the last repeat it and are not stored, nor are columns past the last.
        unsafe {
            let mut lines = [self.left.start; ROWS];
            for (r, line) in lines.iter_mut().enumerate() {
                let row = (row + r).min(rows - 1);
                *line = self.left.at(row, 0);
                // The sums are far from the core, and are needed as soon as the loop ends.
                prefetch(self.sums.at(row, col), N * V::LEN);
            }
            let mut sums = [[V::splat(T::default()); N]; ROWS];
            for d in 0..depth {
                let right = panel.add(d * N).cast::<[V; N]>().read();
                for r in 0..ROWS {
                    let left = V::splat(*lines[r].add(d));
                    for n in 0..N {
                        sums[r][n] = left.fma(right[n], sums[r][n]);
                    }
                }
            }
            for (r, sums) in sums.iter().enumerate() {
                for (n, &sum) in sums.iter().enumerate() {
                    let first = col + n * V::LEN;
                    if row + r < rows && first < cols {
                        let place = self.sums.at(row + r, 0).add(first);
                        let len = cols - first;
                        match self.adds {
                            true => sum.add(V::load(place, len)).store(place, len),
                            false => sum.store(place, len),
                        }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The conformance suite reaches only the widest vectors that this processor has.
    fn check<T: Multiplied + From<i16> + Copy + PartialEq>(wide: bool) {
        let (depth, pitch) = (5, 140);
        let number = |n: usize| (n * 7 % 11) as i16 - 5;
        let mut factor: Vec<T> = (0..14 * pitch).map(|n| number(n).into()).collect();
        let block = |all: &mut [T]| Block {
            start: all.as_mut_ptr(),
            pitch,
        };
        let factor = block(&mut factor);
        for (rows, cols) in (1..pitch).map(|cols| (1 + cols % 13, cols)) {
            let (adds, mut sums) = (cols % 3 == 0, vec![T::from(9); 14 * pitch]);
            let step = Step {
                left: factor,
                right: factor,
                sums: block(&mut sums),
                extents: [rows, cols, depth],
                adds,
            };
            // SAFETY: the test asks for what the processor has, and the blocks cover the extents.
            unsafe { T::multiply(step, wide, &mut Vec::new()) };
            for (n, &found) in sums.iter().enumerate() {
                let (i, j) = (n / pitch, n % pitch);
                let term = |d| number(i * pitch + d) * number(d * pitch + j);
                let expected = match i < rows && j < cols {
                    true => (0..depth).map(term).sum::<i16>() + 9 * i16::from(adds),
                    false => 9,
                };
                assert!(found == expected.into(), "({i}, {j}) of {rows}x{cols}");
            }
        }
    }

    #[test]
    fn each_instruction_set_writes_its_region_alone() {
        assert!(simd::has_fma(), "this test needs a processor with AVX2");
        for wide in [false, simd::has_avx512()] {
            check::<f32>(wide);
            check::<f64>(wide);
        }
    }
}
