// Read before a CUDA file that is compiled with NVIDIA's own headers.
//
// clang's headers turn most device functions into calls to NVIDIA's libdevice, which is not linked
// here. The common ones are given the same form as in `prelude.cuh`, so that a kernel counts alike
// with either set of headers. The rest stay calls.
#pragma once

#define VCL_DEVICE extern "C" __attribute__((device, nothrow))
#define VCL_INLINE VCL_DEVICE inline __attribute__((always_inline, nodebug))
#define VCL_AS(T, FUNCTION, NAME, ...) VCL_DEVICE __attribute__((const)) T __nv_##FUNCTION(__VA_ARGS__) __asm__(#NAME);

#define VCL_MATH1(F) VCL_AS(float, F##f, F##f, float) VCL_AS(double, F, F, double)
#define VCL_MATH2(F) VCL_AS(float, F##f, F##f, float, float) VCL_AS(double, F, F, double, double)
VCL_MATH1(sqrt) VCL_MATH1(rsqrt) VCL_MATH1(cbrt) VCL_MATH1(rcbrt) VCL_MATH1(fabs)
VCL_MATH1(exp) VCL_MATH1(exp2) VCL_MATH1(exp10) VCL_MATH1(expm1)
VCL_MATH1(log) VCL_MATH1(log2) VCL_MATH1(log10) VCL_MATH1(log1p) VCL_MATH1(logb)
VCL_MATH1(sin) VCL_MATH1(cos) VCL_MATH1(tan) VCL_MATH1(sinpi) VCL_MATH1(cospi)
VCL_MATH1(asin) VCL_MATH1(acos) VCL_MATH1(atan)
VCL_MATH1(sinh) VCL_MATH1(cosh) VCL_MATH1(tanh) VCL_MATH1(asinh) VCL_MATH1(acosh) VCL_MATH1(atanh)
VCL_MATH1(erf) VCL_MATH1(erfc) VCL_MATH1(erfinv) VCL_MATH1(erfcinv) VCL_MATH1(normcdf)
VCL_MATH1(tgamma) VCL_MATH1(lgamma)
VCL_MATH1(floor) VCL_MATH1(ceil) VCL_MATH1(trunc) VCL_MATH1(round) VCL_MATH1(rint) VCL_MATH1(nearbyint)
VCL_MATH2(pow) VCL_MATH2(atan2) VCL_MATH2(hypot) VCL_MATH2(fmod) VCL_MATH2(remainder)
VCL_MATH2(fmin) VCL_MATH2(fmax) VCL_MATH2(fdim) VCL_MATH2(copysign) VCL_MATH2(nextafter)
VCL_AS(float, fmaf, fmaf, float, float, float) VCL_AS(double, fma, fma, double, double, double)
VCL_AS(float, ldexpf, ldexpf, float, int) VCL_AS(double, ldexp, ldexp, double, int)

#define VCL_FAST(F) VCL_INLINE float __nv_fast_##F(float x) { return __nv_##F(x); }
VCL_FAST(expf) VCL_FAST(exp10f) VCL_FAST(logf) VCL_FAST(log2f) VCL_FAST(log10f)
VCL_FAST(sinf) VCL_FAST(cosf) VCL_FAST(tanf)
VCL_INLINE float __nv_fast_powf(float x, float y) { return __nv_powf(x, y); }
VCL_INLINE float __nv_fast_fdividef(float x, float y) { return x / y; }
VCL_INLINE void __nv_fast_sincosf(float x, float* s, float* c) { *s = __nv_sinf(x), *c = __nv_cosf(x); }
VCL_INLINE float __nv_frsqrt_rn(float x) { return __nv_rsqrtf(x); }
VCL_INLINE float __nv_saturatef(float x) { return __nv_fminf(__nv_fmaxf(x, 0), 1); }

// `F` ends the names of the C library's functions for `T`, and `P` is NVIDIA's letter for it.
#define VCL_REAL(T, F, P)                                                                               \
  VCL_INLINE void __nv_sincos##F(T x, T* s, T* c) { *s = __nv_sin##F(x), *c = __nv_cos##F(x); }         \
  VCL_INLINE T __nv_powi##F(T x, int y) { return __nv_pow##F(x, y); }                                   \
  VCL_INLINE long long __nv_llrint##F(T x) { return __nv_rint##F(x); }                                  \
  VCL_INLINE long long __nv_llround##F(T x) { return __nv_round##F(x); }                                \
  VCL_INLINE int __nv_isnan##P(T x) { return __builtin_isnan(x); }                                      \
  VCL_INLINE int __nv_isinf##P(T x) { return __builtin_isinf(x); }                                      \
  VCL_INLINE int __nv_signbit##P(T x) { return __builtin_signbit(x); }                                  \
  VCL_ROUNDED(T, F, P, rn, __nv_rint##F) VCL_ROUNDED(T, F, P, rz, )                                     \
  VCL_ROUNDED(T, F, P, ru, __nv_ceil##F) VCL_ROUNDED(T, F, P, rd, __nv_floor##F)
#define VCL_ROUNDED(T, F, P, MODE, ROUND)                                                               \
  VCL_INLINE T __nv_##P##add_##MODE(T x, T y) { return x + y; }                                         \
  VCL_INLINE T __nv_##P##sub_##MODE(T x, T y) { return x - y; }                                         \
  VCL_INLINE T __nv_##P##mul_##MODE(T x, T y) { return x * y; }                                         \
  VCL_INLINE T __nv_##P##div_##MODE(T x, T y) { return x / y; }                                         \
  VCL_INLINE T __nv_##P##rcp_##MODE(T x) { return 1 / x; }                                              \
  VCL_INLINE T __nv_##P##sqrt_##MODE(T x) { return __nv_sqrt##F(x); }                                   \
  VCL_INLINE T __nv_fma##F##_##MODE(T x, T y, T z) { return __nv_fma##F(x, y, z); }                     \
  VCL_CONVERT(T, int, int, MODE, ROUND) VCL_CONVERT(T, unsigned, uint, MODE, ROUND)                     \
  VCL_CONVERT(T, long long, ll, MODE, ROUND) VCL_CONVERT(T, unsigned long long, ull, MODE, ROUND)
// Conversions to integers saturate, and take NaN to zero.
#define VCL_CONVERT(T, I, NAME, MODE, ROUND)                                                            \
  VCL_INLINE T __nv_##NAME##2##T##_##MODE(I x) { return x; }                                            \
  VCL_INLINE I __nv_##T##2##NAME##_##MODE(T x) {                                                        \
    const I least = (I)-1 < 0 ? (I)(1ull << (8 * sizeof(I) - 1)) : 0, most = ~least;                    \
    x = ROUND(x);                                                                                       \
    return x != x ? 0 : x <= (T)least ? least : x >= (T)most ? most : (I)x;                             \
  }
VCL_REAL(float, f, f) VCL_REAL(double, , d)
VCL_INLINE int __nv_finitef(float x) { return __builtin_isfinite(x); }
VCL_INLINE int __nv_isfinited(double x) { return __builtin_isfinite(x); }
VCL_INLINE float __nv_double2float_rn(double x) { return x; }

#define VCL_BITS(NAME, FROM, TO) VCL_INLINE TO __nv_##NAME(FROM x) { return __builtin_bit_cast(TO, x); }
VCL_BITS(float_as_int, float, int) VCL_BITS(int_as_float, int, float)
VCL_BITS(float_as_uint, float, unsigned) VCL_BITS(uint_as_float, unsigned, float)
VCL_BITS(double_as_longlong, double, unsigned long long) VCL_BITS(longlong_as_double, long long, double)
VCL_INLINE int __nv_double2hiint(double x) { return __nv_double_as_longlong(x) >> 32; }
VCL_INLINE int __nv_double2loint(double x) { return __nv_double_as_longlong(x); }
VCL_INLINE double __nv_hiloint2double(int high, int low) {
  return __nv_longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}

#define VCL_MIN_MAX(T, P)                                            \
  VCL_INLINE T __nv_##P##min(T x, T y) { return x < y ? x : y; }     \
  VCL_INLINE T __nv_##P##max(T x, T y) { return x > y ? x : y; }
VCL_MIN_MAX(int, ) VCL_MIN_MAX(unsigned, u) VCL_MIN_MAX(long long, ll) VCL_MIN_MAX(unsigned long long, ull)
VCL_INLINE int __nv_abs(int x) { return x < 0 ? -(unsigned)x : x; }
VCL_INLINE long long __nv_llabs(long long x) { return x < 0 ? -(unsigned long long)x : x; }
VCL_INLINE int __nv_popc(unsigned x) { return __builtin_popcount(x); }
VCL_INLINE int __nv_popcll(unsigned long long x) { return __builtin_popcountll(x); }
VCL_INLINE int __nv_clz(int x) { return x ? __builtin_clz(x) : 32; }
VCL_INLINE int __nv_clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
VCL_INLINE int __nv_ffs(int x) { return __builtin_ffs(x); }
VCL_INLINE int __nv_ffsll(long long x) { return __builtin_ffsll(x); }
VCL_INLINE int __nv_brev(int x) { return __builtin_bitreverse32(x); }
VCL_INLINE int __nv_mul24(int x, int y) { return __nvvm_mul24_i(x, y); }
VCL_INLINE unsigned __nv_umul24(unsigned x, unsigned y) { return __nvvm_mul24_ui(x, y); }
VCL_INLINE int __nv_mulhi(int x, int y) { return (long long)x * y >> 32; }
VCL_INLINE unsigned __nv_umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
VCL_INLINE unsigned long long __nv_umul64hi(unsigned long long x, unsigned long long y) { return __nvvm_mulhi_ull(x, y); }
VCL_INLINE int __nv_byte_perm(int x, int y, int s) { return __nvvm_prmt(x, y, s & 0x7777); }

#include <__clang_cuda_runtime_wrapper.h>

// What nvcc provides and clang's headers lack.
#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <new>
#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
// Without a toolkit's version, clang turns a launch from host code into a call of this.
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);

// Host code is never compiled, so the host's `min` and `max` need no bodies.
#define VCL_HOST_MIN_MAX(R, A, B) __host__ R min(A, B); __host__ R max(A, B);
#define VCL_HOST_INTEGER(T)                                                                  \
  VCL_HOST_MIN_MAX(T, T, T) VCL_HOST_MIN_MAX(unsigned T, unsigned T, unsigned T)             \
  VCL_HOST_MIN_MAX(unsigned T, unsigned T, T) VCL_HOST_MIN_MAX(unsigned T, T, unsigned T)
VCL_HOST_INTEGER(int) VCL_HOST_INTEGER(long) VCL_HOST_INTEGER(long long)
VCL_HOST_MIN_MAX(float, float, float) VCL_HOST_MIN_MAX(double, double, double)
VCL_HOST_MIN_MAX(double, float, double) VCL_HOST_MIN_MAX(double, double, float)

// clang 19 knows textures but not surfaces. Their accesses become calls that count as an image's.
// NVIDIA's header names the operation in a string, which ends in "_v2" for a write.
template <class T, class... Place> __device__ T read_image_surface(Place...);
template <class T, class... Place> __device__ void write_image_surface(T, Place...);
#pragma push_macro("__nv_tex_surf_handler")
#undef __nv_tex_surf_handler
#define __nv_tex_surf_handler(NAME, value, ...)                                  \
  if (NAME[sizeof(NAME) - 2] == '2') write_image_surface(*(value), __VA_ARGS__); \
  else *(value) = read_image_surface<T>(__VA_ARGS__)
#include <surface_indirect_functions.h>
#pragma pop_macro("__nv_tex_surf_handler")
