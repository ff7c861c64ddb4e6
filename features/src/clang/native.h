// The built-ins that a CPU's OpenCL driver turns into single instructions.
#define fma __builtin_elementwise_fma
#define mad __builtin_elementwise_fma
#define fabs __builtin_elementwise_abs
#define sqrt __builtin_elementwise_sqrt
#define floor __builtin_elementwise_floor
#define ceil __builtin_elementwise_ceil
#define trunc __builtin_elementwise_trunc
#define rint __builtin_elementwise_rint
#define copysign __builtin_elementwise_copysign
#define barrier(flags) ((void)0)

#define __VECTOR(n, p) \
    typedef __typeof_unqual__(*(p)) __vector __attribute__((ext_vector_type(n)))
#define __VLOAD(n, i, p) ({ __VECTOR(n, p); __vector __v; __builtin_memcpy(&__v, (p) + (i) * n, sizeof __v); __v; })
#define __VSTORE(n, v, i, p) ({ __VECTOR(n, p); __vector __v = (v); __builtin_memcpy((p) + (i) * n, &__v, sizeof __v); })
