//! The vector registers of AVX2 and AVX-512, for loops that the compiler does not write well.

use std::arch::x86_64::*;

/// A vector register. Its methods need the instruction set that it belongs to.
pub(crate) trait Vector: Copy {
    type Elem: Copy + Default;
    const LEN: usize;

    unsafe fn splat(value: Self::Elem) -> Self;
    unsafe fn fma(self, factor: Self, addend: Self) -> Self;
    unsafe fn add(self, other: Self) -> Self;
    /// The sum of its elements.
    unsafe fn total(self) -> Self::Elem;
    /// Reads up to `len` elements, and gives zeros for the rest.
    unsafe fn load(from: *const Self::Elem, len: usize) -> Self;
    /// Writes up to `len` elements.
    unsafe fn store(self, to: *mut Self::Elem, len: usize);
}

macro_rules! vector {
    ($vector:ty: [$elem:ty; $count:literal], $splat:ident $fma:ident $add:ident $total:ident,
     |$len:ident| $mask:expr, |$at:ident, $m:ident, $v:ident| $load:expr, $store:expr) => {
        // SAFETY: callers have the instruction set, and reach only the elements that they own.
        #[allow(unsafe_op_in_unsafe_fn)]
        impl Vector for $vector {
            type Elem = $elem;
            const LEN: usize = $count;

            #[inline(always)]
            unsafe fn splat(value: $elem) -> Self {
                $splat(value)
            }

            #[inline(always)]
            unsafe fn fma(self, factor: Self, addend: Self) -> Self {
                $fma(self, factor, addend)
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                $add(self, other)
            }

            #[inline(always)]
            unsafe fn total(self) -> $elem {
                $total(self)
            }

            #[inline(always)]
            unsafe fn load($at: *const $elem, $len: usize) -> Self {
                if $len >= $count {
                    return $at.cast::<Self>().read_unaligned();
                }
                let $m = $mask;
                $load
            }

            #[inline(always)]
            unsafe fn store(self, $at: *mut $elem, $len: usize) {
                if $len >= $count {
                    return $at.cast::<Self>().write_unaligned(self);
                }
                let ($m, $v) = ($mask, self);
                $store
            }
        }
    };
}

vector!(__m512: [f32; 16], _mm512_set1_ps _mm512_fmadd_ps _mm512_add_ps _mm512_reduce_add_ps,
    |len| (1 << len) - 1,
    |at, mask, value| _mm512_maskz_loadu_ps(mask, at), _mm512_mask_storeu_ps(at, mask, value));
vector!(__m512d: [f64; 8], _mm512_set1_pd _mm512_fmadd_pd _mm512_add_pd _mm512_reduce_add_pd,
    |len| (1 << len) - 1,
    |at, mask, value| _mm512_maskz_loadu_pd(mask, at), _mm512_mask_storeu_pd(at, mask, value));
vector!(__m256: [f32; 8], _mm256_set1_ps _mm256_fmadd_ps _mm256_add_ps total_of_8,
    |len| _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)),
    |at, mask, value| _mm256_maskload_ps(at, mask), _mm256_maskstore_ps(at, mask, value));
vector!(__m256d: [f64; 4], _mm256_set1_pd _mm256_fmadd_pd _mm256_add_pd total_of_4,
    |len| _mm256_cmpgt_epi64(_mm256_set1_epi64x(len as i64), _mm256_setr_epi64x(0, 1, 2, 3)),
    |at, mask, value| _mm256_maskload_pd(at, mask), _mm256_maskstore_pd(at, mask, value));

#[inline]
#[target_feature(enable = "avx2")]
fn total_of_8(all: __m256) -> f32 {
    let four = _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps::<1>(all));
    let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn total_of_4(all: __m256d) -> f64 {
    let two = _mm_add_pd(_mm256_castpd256_pd128(all), _mm256_extractf128_pd::<1>(all));
    _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
}
