//! Runs loops with the vector instructions that the processor turns out to have.
//!
//! The work is compiled once for each instruction set, so it must be inlined whole.

use crate::lane::Lane;

/// Whether the processor has a fused multiply-add, and on x86 also AVX2.
#[inline]
pub(crate) fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(any(target_arch = "aarch64", target_feature = "fma"))
}

/// Whether it has AVX-512, with the extensions that all but the Xeon Phi have.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl")
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
pub(crate) fn with_avx2(work: impl FnOnce()) {
    work();
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512dq,avx512vl")]
pub(crate) fn with_avx512(work: impl FnOnce()) {
    work();
}

/// Runs a loop that does little for each element, so that vectors of 256 bits are as fast as any.
/// It is told whether it may fuse multiplication and addition.
#[inline(always)]
pub(crate) fn vectorized<T: Lane>(work: impl FnOnce(bool)) {
    #[cfg(target_arch = "x86_64")]
    if T::IS_FLOAT && has_fma() {
        // SAFETY: the processor has both features.
        return unsafe {
            with_avx2(
                #[inline(always)]
                || work(true),
            )
        };
    }
    work(T::IS_FLOAT && cfg!(not(target_arch = "x86_64")) && has_fma());
}

/// Runs a loop with the widest vectors, on a processor that [`has_fma`].
#[inline(always)]
pub(crate) fn widest_fused(work: impl FnOnce()) {
    assert!(has_fma());
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the processor has the features of the one that is called.
    unsafe {
        if has_avx512() {
            with_avx512(work);
        } else {
            with_avx2(work);
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    work();
}

/// Asks for the cache line at any address.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch of any address is harmless.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
