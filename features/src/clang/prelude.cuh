// What CUDA's device code may use without including anything, for clang without a toolkit.
// Maths functions stay as calls to their C names. All else becomes plain IR or NVVM intrinsics.
#pragma once

#define __CUDACC__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __cluster_dims__(...)
#define __maxnreg__(registers)

// `nodebug` tells these functions from the user's when private variables are added up.
#define VCL_INLINE static inline __device__ __attribute__((nodebug))
#define VCL_EXTERN extern "C" __device__ __attribute__((nothrow))
#define VCL_PURE VCL_EXTERN __attribute__((const))

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

// Vector types

#define VCL_MAKE static inline __host__ __device__ __attribute__((nodebug))
#define VCL_VECTORS(N, T)                                                              \
  struct N##1 { T x; };                                                                \
  struct __align__(2 * sizeof(T)) N##2 { T x, y; };                                    \
  struct N##3 { T x, y, z; };                                                          \
  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) N##4 { T x, y, z, w; };         \
  VCL_MAKE N##1 make_##N##1(T x) { return {x}; }                                       \
  VCL_MAKE N##2 make_##N##2(T x, T y) { return {x, y}; }                               \
  VCL_MAKE N##3 make_##N##3(T x, T y, T z) { return {x, y, z}; }                       \
  VCL_MAKE N##4 make_##N##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VCL_VECTORS(char, signed char)
VCL_VECTORS(uchar, unsigned char)
VCL_VECTORS(short, short)
VCL_VECTORS(ushort, unsigned short)
VCL_VECTORS(int, int)
VCL_VECTORS(uint, unsigned)
VCL_VECTORS(long, long)
VCL_VECTORS(ulong, unsigned long)
VCL_VECTORS(longlong, long long)
VCL_VECTORS(ulonglong, unsigned long long)
VCL_VECTORS(float, float)
VCL_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

// Built-in variables, from clang's own header

#include <__clang_cuda_builtin_vars.h>
#define VCL_INDEX(T)                                                  \
  __device__ inline T::operator dim3() const { return {x, y, z}; }    \
  __device__ inline T::operator uint3() const { return {x, y, z}; }
VCL_INDEX(__cuda_builtin_threadIdx_t)
VCL_INDEX(__cuda_builtin_blockIdx_t)
VCL_INDEX(__cuda_builtin_blockDim_t)
VCL_INDEX(__cuda_builtin_gridDim_t)

// The C library, and what a launch from host code turns into

extern "C" __device__ int printf(const char*, ...);
extern "C" __device__ void* malloc(size_t);
extern "C" __device__ void free(void*);
extern "C" __device__ void __assert_fail(const char*, const char*, unsigned, const char*);
VCL_INLINE void* memcpy(void* to, const void* from, size_t n) { return __builtin_memcpy(to, from, n); }
VCL_INLINE void* memset(void* to, int byte, size_t n) { return __builtin_memset(to, byte, n); }
VCL_INLINE void __trap() { __builtin_trap(); }
VCL_INLINE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }
VCL_INLINE void __nanosleep(unsigned time) { asm volatile("nanosleep.u32 %0;" ::"r"(time)); }
typedef struct CUstream_st* cudaStream_t;
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = 0);

// Maths

#define VCL_MATH1(F)                                \
  VCL_PURE float F##f(float);                       \
  VCL_PURE double F(double);                        \
  VCL_INLINE float F(float x) { return F##f(x); }
#define VCL_MATH2(F)                                \
  VCL_PURE float F##f(float, float);                \
  VCL_PURE double F(double, double);                \
  VCL_INLINE float F(float x, float y) { return F##f(x, y); }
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

#define VCL_REAL(T, f)                                                        \
  VCL_PURE T fma##f(T, T, T);                                                 \
  VCL_PURE T ldexp##f(T, int);                                                \
  VCL_PURE T scalbn##f(T, int);                                               \
  VCL_PURE int ilogb##f(T);                                                   \
  VCL_EXTERN T frexp##f(T, int*);                                             \
  VCL_EXTERN T modf##f(T, T*);                                                \
  VCL_INLINE void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }    \
  VCL_INLINE long lrint##f(T x) { return rint(x); }                           \
  VCL_INLINE long lround##f(T x) { return round(x); }                         \
  VCL_INLINE T pow(T x, int y) { return pow(x, T(y)); }                       \
  VCL_INLINE T min(T x, T y) { return fmin(x, y); }                           \
  VCL_INLINE T max(T x, T y) { return fmax(x, y); }                           \
  VCL_INLINE T abs(T x) { return fabs(x); }                                   \
  VCL_INLINE bool isnan(T x) { return __builtin_isnan(x); }                   \
  VCL_INLINE bool isinf(T x) { return __builtin_isinf(x); }                   \
  VCL_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }             \
  VCL_INLINE bool signbit(T x) { return __builtin_signbit(x); }
VCL_REAL(float, f)
VCL_REAL(double, )
VCL_INLINE float fma(float x, float y, float z) { return fmaf(x, y, z); }

// The fast and the exactly rounded forms are read as the plain operations.
#define VCL_FAST(F) VCL_INLINE float __##F(float x) { return F(x); }
VCL_FAST(expf) VCL_FAST(exp10f) VCL_FAST(logf) VCL_FAST(log2f) VCL_FAST(log10f)
VCL_FAST(sinf) VCL_FAST(cosf) VCL_FAST(tanf) VCL_FAST(tanhf)
VCL_INLINE float __powf(float x, float y) { return powf(x, y); }
VCL_INLINE void __sincosf(float x, float* s, float* c) { sincosf(x, s, c); }
VCL_INLINE float __fdividef(float x, float y) { return x / y; }
VCL_INLINE float fdividef(float x, float y) { return x / y; }
VCL_INLINE float __frsqrt_rn(float x) { return rsqrtf(x); }
VCL_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
// These are one instruction each, and so count as no call even where nothing is optimised.
#define VCL_OPERATOR VCL_INLINE __attribute__((always_inline))
#define VCL_ARITHMETIC(T, P, MODE)                                \
  VCL_OPERATOR T __##P##add_##MODE(T x, T y) { return x + y; }    \
  VCL_OPERATOR T __##P##sub_##MODE(T x, T y) { return x - y; }    \
  VCL_OPERATOR T __##P##mul_##MODE(T x, T y) { return x * y; }    \
  VCL_INLINE T __##P##div_##MODE(T x, T y) { return x / y; }      \
  VCL_INLINE T __##P##rcp_##MODE(T x) { return 1 / x; }           \
  VCL_INLINE T __##P##sqrt_##MODE(T x) { return sqrt(x); }

// Conversions to integers saturate, and take NaN to zero.
template <class I, class F> VCL_INLINE I __vcl_saturate(F x) {
  constexpr I least = I(-1) < 0 ? I(1ull << (8 * sizeof(I) - 1)) : 0, most = ~least;
  return x != x ? 0 : x <= F(least) ? least : x >= F(most) ? most : I(x);
}
#define VCL_CONVERT(F, I, NAME, MODE, ROUND)                                          \
  VCL_INLINE I __##F##2##NAME##_##MODE(F x) { return __vcl_saturate<I>(ROUND(x)); }   \
  VCL_INLINE F __##NAME##2##F##_##MODE(I x) { return x; }
#define VCL_CONVERT_ALL(F, MODE, ROUND)                                               \
  VCL_CONVERT(F, int, int, MODE, ROUND)                                               \
  VCL_CONVERT(F, unsigned, uint, MODE, ROUND)                                         \
  VCL_CONVERT(F, long long, ll, MODE, ROUND)                                          \
  VCL_CONVERT(F, unsigned long long, ull, MODE, ROUND)
#define VCL_ROUNDED(MODE, ROUND)                                                      \
  VCL_ARITHMETIC(float, f, MODE)                                                      \
  VCL_ARITHMETIC(double, d, MODE)                                                     \
  VCL_CONVERT_ALL(float, MODE, ROUND)                                                 \
  VCL_CONVERT_ALL(double, MODE, ROUND)                                                \
  VCL_INLINE float __fmaf_##MODE(float x, float y, float z) { return fma(x, y, z); }  \
  VCL_INLINE double __fma_##MODE(double x, double y, double z) { return fma(x, y, z); } \
  VCL_INLINE float __double2float_##MODE(double x) { return x; }
VCL_ROUNDED(rn, rint) VCL_ROUNDED(rz, ) VCL_ROUNDED(ru, ceil) VCL_ROUNDED(rd, floor)

// Integers and bits

#define VCL_BITS(NAME, FROM, TO) VCL_INLINE TO NAME(FROM x) { return __builtin_bit_cast(TO, x); }
VCL_BITS(__float_as_int, float, int) VCL_BITS(__int_as_float, int, float)
VCL_BITS(__float_as_uint, float, unsigned) VCL_BITS(__uint_as_float, unsigned, float)
VCL_BITS(__double_as_longlong, double, long long) VCL_BITS(__longlong_as_double, long long, double)
VCL_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
VCL_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
VCL_INLINE double __hiloint2double(int high, int low) {
  return __longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}

#define VCL_MIN_MAX(R, A, B)                                          \
  VCL_INLINE R min(A x, B y) { return (R)x < (R)y ? (R)x : (R)y; }    \
  VCL_INLINE R max(A x, B y) { return (R)x > (R)y ? (R)x : (R)y; }
#define VCL_INTEGER(T, L)                                             \
  VCL_MIN_MAX(T, T, T)                                                \
  VCL_MIN_MAX(unsigned T, unsigned T, unsigned T)                     \
  VCL_MIN_MAX(unsigned T, unsigned T, T)                              \
  VCL_MIN_MAX(unsigned T, T, unsigned T)                              \
  VCL_INLINE T L##abs(T x) { return x < 0 ? -(unsigned T)x : x; }
VCL_INTEGER(int, ) VCL_INTEGER(long, l) VCL_INTEGER(long long, ll)
VCL_MIN_MAX(double, float, double) VCL_MIN_MAX(double, double, float)
VCL_INLINE long abs(long x) { return labs(x); }
VCL_INLINE long long abs(long long x) { return llabs(x); }
VCL_INLINE unsigned umin(unsigned x, unsigned y) { return min(x, y); }
VCL_INLINE unsigned umax(unsigned x, unsigned y) { return max(x, y); }
VCL_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
VCL_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
VCL_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
VCL_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
VCL_INLINE int __ffs(int x) { return __builtin_ffs(x); }
VCL_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
VCL_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
VCL_INLINE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
VCL_INLINE int __mul24(int x, int y) { return __nvvm_mul24_i(x, y); }
VCL_INLINE unsigned __umul24(unsigned x, unsigned y) { return __nvvm_mul24_ui(x, y); }
VCL_INLINE int __mulhi(int x, int y) { return (long long)x * y >> 32; }
VCL_INLINE unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
VCL_INLINE unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return __nvvm_mulhi_ull(x, y); }
VCL_INLINE unsigned __byte_perm(unsigned x, unsigned y, unsigned s) { return __nvvm_prmt(x, y, s & 0x7777); }

// Memory. `__syncthreads` is one of clang's own built-ins.

#define VCL_LOAD(NAME) template <class T> VCL_INLINE T NAME(const T* p) { return *p; }
#define VCL_STORE(NAME) template <class T, class V> VCL_INLINE void NAME(T* p, V value) { *p = value; }
VCL_LOAD(__ldg) VCL_LOAD(__ldca) VCL_LOAD(__ldcg) VCL_LOAD(__ldcs) VCL_LOAD(__ldlu) VCL_LOAD(__ldcv)
VCL_STORE(__stwb) VCL_STORE(__stcg) VCL_STORE(__stcs) VCL_STORE(__stwt)
VCL_INLINE size_t __cvta_generic_to_shared(const void* p) { return (size_t)(const __attribute__((address_space(3))) void*)p; }
VCL_INLINE size_t __cvta_generic_to_global(const void* p) { return (size_t)(const __attribute__((address_space(1))) void*)p; }
VCL_INLINE void __threadfence_block() { __nvvm_membar_cta(); }
VCL_INLINE void __threadfence() { __nvvm_membar_gl(); }
VCL_INLINE void __threadfence_system() { __nvvm_membar_sys(); }
VCL_INLINE int __syncthreads_count(int p) { return __nvvm_bar0_popc(p); }
VCL_INLINE int __syncthreads_and(int p) { return __nvvm_bar0_and(p); }
VCL_INLINE int __syncthreads_or(int p) { return __nvvm_bar0_or(p); }

// Atomics

#define VCL_ATOMIC(T, NAME, OP) VCL_INLINE T atomic##NAME(T* p, T v) { return __atomic_##OP(p, v, __ATOMIC_RELAXED); }
#define VCL_ATOMICS(T)                                                    \
  VCL_ATOMIC(T, Add, fetch_add) VCL_ATOMIC(T, Sub, fetch_sub)             \
  VCL_ATOMIC(T, Min, fetch_min) VCL_ATOMIC(T, Max, fetch_max)             \
  VCL_ATOMIC(T, And, fetch_and) VCL_ATOMIC(T, Or, fetch_or)               \
  VCL_ATOMIC(T, Xor, fetch_xor) VCL_ATOMIC(T, Exch, exchange_n)           \
  VCL_INLINE T atomicCAS(T* p, T expected, T v) {                         \
    __atomic_compare_exchange_n(p, &expected, v, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    return expected;                                                      \
  }
VCL_ATOMICS(int) VCL_ATOMICS(unsigned) VCL_ATOMICS(long long) VCL_ATOMICS(unsigned long long)
VCL_ATOMIC(float, Add, fetch_add) VCL_ATOMIC(double, Add, fetch_add)
VCL_INLINE float atomicExch(float* p, float v) { return __int_as_float(atomicExch((int*)p, __float_as_int(v))); }
VCL_INLINE unsigned atomicInc(unsigned* p, unsigned limit) { return __nvvm_atom_inc_gen_ui(p, limit); }
VCL_INLINE unsigned atomicDec(unsigned* p, unsigned limit) { return __nvvm_atom_dec_gen_ui(p, limit); }

// Warps. A shuffle's last operand packs the mask of its segment above the lane that it stops at.

#define VCL_SHUFFLE_AS(T, VIA, NAME)                                                  \
  VCL_INLINE T NAME(unsigned mask, T v, int lane, int width = 32) {                   \
    return __builtin_bit_cast(T, NAME(mask, __builtin_bit_cast(VIA, v), lane, width)); \
  }
#define VCL_SHUFFLE(NAME, MODE, STOP)                                                 \
  VCL_INLINE int NAME(unsigned mask, int v, int lane, int width = 32) {               \
    return __nvvm_shfl_sync_##MODE##_i32(mask, v, lane, (32 - width) << 8 | STOP);    \
  }                                                                                   \
  VCL_INLINE long long NAME(unsigned mask, long long v, int lane, int width = 32) {   \
    unsigned long long high = NAME(mask, int(v >> 32), lane, width);                  \
    return high << 32 | unsigned(NAME(mask, int(v), lane, width));                    \
  }                                                                                   \
  VCL_SHUFFLE_AS(unsigned, int, NAME) VCL_SHUFFLE_AS(float, int, NAME)                \
  VCL_SHUFFLE_AS(long, long long, NAME) VCL_SHUFFLE_AS(unsigned long, long long, NAME) \
  VCL_SHUFFLE_AS(unsigned long long, long long, NAME) VCL_SHUFFLE_AS(double, long long, NAME)
VCL_SHUFFLE(__shfl_sync, idx, 31)
VCL_SHUFFLE(__shfl_up_sync, up, 0)
VCL_SHUFFLE(__shfl_down_sync, down, 31)
VCL_SHUFFLE(__shfl_xor_sync, bfly, 31)
VCL_INLINE void __syncwarp(unsigned mask = ~0u) { __nvvm_bar_warp_sync(mask); }
VCL_INLINE unsigned __activemask() { return __nvvm_activemask(); }
VCL_INLINE unsigned __ballot_sync(unsigned mask, int p) { return __nvvm_vote_ballot_sync(mask, p); }
VCL_INLINE int __all_sync(unsigned mask, int p) { return __nvvm_vote_all_sync(mask, p); }
VCL_INLINE int __any_sync(unsigned mask, int p) { return __nvvm_vote_any_sync(mask, p); }

#ifdef VCL_LIKE_NVCC
#include <cuda_runtime.h>
#pragma GCC poison CUDA_VERSION CUDART_VERSION __CUDACC_VER_MAJOR__
#endif
