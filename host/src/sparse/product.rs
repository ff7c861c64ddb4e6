//! The product of compressed rows with a dense matrix.

use half::{bf16, f16};
use vcl_generator::Elem;
use vcl_sparse::Pattern;

use crate::lane::Lane;
use crate::memory::{Place, Places, Slot};
use crate::simd::vectorized;
use crate::{Region, pieces};

/// The most terms that are added one after another in registers.
const CHAIN: usize = 256;

/// Puts a region of a nest's product in a place, whose rows are contiguous.
pub(crate) fn multiply(memory: &Places<'_>, pattern: &Pattern, out: Place, region: &Region) {
    let factors = memory.body().factors().expect("it is a product");
    let [values, dense] = factors.map(|array| memory.place(Slot::Array(array)));
    let product = Product {
        pattern,
        values,
        dense,
        out,
    };
    // SAFETY: the factors have one type and cover the nest's domain, and this task owns `out`.
    unsafe {
        match values.elem {
            Elem::F16 => product.run(region, f16::to_f32),
            Elem::Bf16 => product.run(region, bf16::to_f32),
            Elem::F32 => product.run(region, |value: f32| value),
            _ => product.run(region, |value: f64| value),
        }
    }
}

struct Product<'a> {
    pattern: &'a Pattern,
    values: Place,
    /// Its rows are contiguous.
    dense: Place,
    out: Place,
}

impl Product<'_> {
    unsafe fn run<S: Copy, T: Lane>(&self, region: &Region, widen: impl Fn(S) -> T + Copy) {
        vectorized::<T>(
            #[inline(always)]
            |fused| {
                for row in region.rows.clone() {
                    let mut col = region.cols.start;
                    while col < region.cols.end {
                        // SAFETY: these columns lie inside the caller's region.
                        col += unsafe {
                            match region.cols.end - col {
                                32.. => self.columns::<S, T, 32>(row, col, widen, fused),
                                8.. => self.columns::<S, T, 8>(row, col, widen, fused),
                                4.. => self.columns::<S, T, 4>(row, col, widen, fused),
                                _ => self.columns::<S, T, 1>(row, col, widen, fused),
                            }
                        };
                    }
                }
            },
        );
    }

    /// Computes `N` columns of a row, from `col` on, and returns `N`.
    #[inline(always)]
    unsafe fn columns<S: Copy, T: Lane, const N: usize>(
        &self,
        row: usize,
        col: usize,
        widen: impl Fn(S) -> T,
        fused: bool,
    ) -> usize {
        let mut totals = [T::ZERO; N];
        // SAFETY: the places cover the row's entries, and these columns.
        unsafe {
            for chain in pieces(self.pattern.span(row), CHAIN) {
                let mut sums = [T::ZERO; N];
                for (entry, &depth) in chain.clone().zip(&self.pattern.columns()[chain]) {
                    let value = widen(self.values.origin::<S>().add(entry).read());
                    let line = self
                        .dense
                        .origin::<S>()
                        .add(depth as usize * self.dense.strides[0] + col);
                    for (sum, element) in sums.iter_mut().zip(line.cast::<[S; N]>().read()) {
                        *sum = value.mul_add(widen(element), *sum, fused);
                    }
                }
                totals = std::array::from_fn(|at| totals[at].add(sums[at]));
            }
            let out = self
                .out
                .origin::<T>()
                .wrapping_add(row * self.out.strides[0] + col);
            out.cast::<[T; N]>().write(totals);
        }
        N
    }
}
