//! Counts of small programs whose answers are known.

use vcl_features::{Counts, Error, Kernel, Language, Module, Optimization, Options};

use crate::assert_counts;

const CLASSES: &str = include_str!("data/classes.ll");

pub fn kernel(source: &str, language: Language, options: &Options) -> Kernel {
    let module =
        Module::from_source(source, language, options).unwrap_or_else(|error| panic!("{error}"));
    module.kernels.into_iter().next().unwrap()
}

fn opencl(source: &str) -> Counts {
    kernel(source, Language::OpenCl, &Options::default()).counts()
}

#[test]
fn every_column_of_the_original() {
    let module = Module::from_ir(CLASSES.as_bytes()).unwrap();
    assert_eq!(
        module.totals.columns(),
        [
            ("functions", 2),
            ("bbs", 3),
            ("binOps", 5),
            ("bitBinOps", 2),
            ("vecOps", 3),
            ("aggOps", 1),
            ("loadOps", 3),
            ("storeOps", 4),
            ("otherOps", 6),
            ("totalOps", 24),
            ("gMemAcc", 4),
            ("lMemAcc", 2),
            ("pMemAcc", 1),
        ]
    );
    assert_counts(
        &module.kernels[0].counts(),
        &[
            ("instructions", 24),
            ("flops", 8),
            ("f32x4_ops", 2),
            ("float_muls", 4),
            ("float_divs", 4),
            ("int_ops", 3),
            ("int_divs", 2),
            ("global_load_bytes", 4),
            ("global_stores", 2),
            ("global_store_bytes", 20),
            ("constant_load_bytes", 4),
            ("local_loads", 1),
            ("local_stores", 1),
            ("private_store_bytes", 4),
            ("barriers", 1),
            ("branches", 1),
            ("calls", 0),
        ],
    );
}

#[test]
fn each_target_numbers_its_address_spaces() {
    for (triple, global, local, private) in [
        ("spir64", &[1, 2][..], 3, 0),
        ("nvptx64-nvidia-cuda", &[1, 4], 3, 5),
        ("amdgcn-amd-amdhsa", &[1, 4], 3, 5),
        ("x86_64-pc-linux-gnu", &[1], 2, 0),
    ] {
        let spaces = global.iter().map(|&space| (space, (1, 0, 0)));
        for (space, expected) in spaces.chain([(local, (0, 1, 0)), (private, (0, 0, 1))]) {
            let ir = format!(
                "target triple = \"{triple}\"
                define void @f(ptr addrspace({space}) %p) {{ store i8 0, ptr addrspace({space}) %p ret void }}"
            );
            let totals = Module::from_ir(ir.as_bytes()).unwrap().totals;
            let found = (
                totals.global_accesses,
                totals.local_accesses,
                totals.private_accesses,
            );
            assert_eq!(found, expected, "space {space} of {triple}");
        }
    }
}

#[test]
fn built_in_arithmetic_counts_as_what_it_is() {
    let counts = opencl(
        "kernel void k(global float4* v, global double2* d, global int* n) {
            v[0] = fma(v[1], v[2], v[3]);
            v[4].x = dot(v[5], v[6]);
            v[7] = fmax(native_sqrt(v[8]), 1.0f);
            d[0] = d[1] * d[2] + d[3];
            n[0] = max(n[1], convert_int(v[9].x));
        }",
    );
    assert_counts(
        &counts,
        &[
            ("float_fmas", 4 + 3 + 2),
            ("float_muls", 1),
            ("float_specials", 4),
            ("float_others", 4),
            ("f32_flops", 8 + 7 + 4),
            ("f64_flops", 4),
            ("flops", 23),
            ("f32x4_ops", 4),
            ("f64x2_ops", 1),
            ("int_ops", 1),
            ("conversions", 1),
            ("calls", 0),
        ],
    );
}

#[test]
fn built_in_memory_operations_count_as_what_they_are() {
    let counts = opencl(
        "kernel void k(global float* x, local float* l, global half* h, global int* n, read_only image2d_t image) {
            vstore8(vload8(1, x), 0, l);
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            barrier(CLK_LOCAL_MEM_FENCE);
            vstore_half4(read_imagef(image, (int2)(0)), 0, h);
            printf(\"%d\", atomic_inc(n));
        }",
    );
    assert_counts(
        &counts,
        &[
            ("global_load_bytes", 32),
            ("local_store_bytes", 32),
            ("global_store_bytes", 8),
            ("conversions", 4),
            ("fences", 1),
            ("barriers", 1),
            ("image_reads", 1),
            ("atomics", 1),
            ("calls", 1),
        ],
    );
}

#[test]
fn an_inline_function_that_is_not_inlined_still_counts() {
    let counts = opencl(
        "inline __attribute__((noinline)) float _third(float x) { return x / 3; }
        kernel void k(global float* x) { x[0] = _third(x[1]); }",
    );
    assert_counts(&counts, &[("calls", 1), ("float_divs", 1)]);
}

#[test]
fn a_local_variable_is_recognised_on_a_host_target() {
    let ir = "target triple = \"x86_64-pc-linux-gnu\"
        @k.tile = internal global i32 undef
        define void @k() { store i32 0, ptr @k.tile ret void }";
    assert_eq!(
        Module::from_ir(ir.as_bytes())
            .unwrap()
            .totals
            .local_accesses,
        1
    );
}

#[test]
fn generic_pointers_are_traced_at_each_call() {
    let source = "
        __constant__ float table[8];
        struct View { float* data; };
        __device__ __attribute__((noinline)) float read(const float* p, int i) { return p[i]; }
        __global__ void k(View view, float* out, int i) {
            extern __shared__ float tile[];
            *out = read(tile, i) + read(tile, i + 1) + read(view.data, i) + table[i] + read(i ? tile : out, 3);
        }";
    for optimization in [Optimization::O0, Optimization::O3] {
        let mut options = Options::default();
        options.optimization = optimization;
        assert_counts(
            &kernel(source, Language::Cuda, &options).counts(),
            &[
                ("local_loads", 2),
                ("global_loads", 1),
                ("constant_loads", 1),
                ("generic_loads", 1),
                ("global_stores", 1),
                ("calls", 4),
            ],
        );
    }
}

#[test]
fn the_prelude_covers_vectors_warps_and_inline_ptx() {
    let source = r#"extern "C" __global__ void __launch_bounds__(128) k(float4* x, unsigned* n) {
        __shared__ float4 tile[128];
        unsigned slot = __cvta_generic_to_shared(tile + threadIdx.x), bits = *n;
        asm volatile("griddepcontrol.wait;" ::: "memory");
        asm volatile("cp.async.cg.shared.global [%0], [%1], %2;" :: "r"(slot), "l"(x), "n"(16));
        __syncthreads();
        float4 v = x[threadIdx.x];
        asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
            : "+f"(v.x), "+f"(v.y), "+f"(v.z), "+f"(v.w) : "r"(bits));
        v.x = __shfl_xor_sync(~0u, expf(v.x), 1);
        x[0] = v;
        atomicMax(n, __float_as_uint(v.y));
    }"#;
    assert_counts(
        &kernel(source, Language::Cuda, &Options::default()).counts(),
        &[
            ("global_loads", 3),
            ("global_load_bytes", 36),
            ("global_stores", 1),
            ("local_store_bytes", 16),
            ("async_copies", 1),
            ("barriers", 1),
            ("matrix_flops", 64),
            ("float_specials", 1),
            ("shuffles", 1),
            ("atomics", 1),
            ("calls", 0),
        ],
    );
}

#[test]
fn a_warp_s_matrix_product_counts_its_flops() {
    let source = "__global__ void k(float* c, const int* a) { __hmma_m16n16k16_mma_f32f32(c, a, a + 8, c + 8, 1, 0); }";
    assert_counts(
        &kernel(source, Language::Cuda, &Options::default()).counts(),
        &[("matrix_ops", 1), ("matrix_flops", 2 * 16 * 16 * 16 / 32)],
    );
}

#[test]
fn cuda_with_host_code_compiles_without_a_toolkit() {
    let source = "#include <cuda_runtime.h>
        #include <math.h>
        #include <stdio.h>
        __global__ void root(float* x) { x[threadIdx.x] = sqrt(x[0]); }
        int main() { float* x; cudaMalloc(&x, 64); root<<<1, 16>>>(x); printf(\"%f\", sqrt(2.0)); }";
    let found = kernel(source, Language::Cuda, &Options::default());
    assert_eq!(
        (found.name.as_str(), found.symbol.as_str()),
        ("root", "_Z4rootPf")
    );
    assert_counts(&found.counts(), &[("f32_flops", 1), ("f64_flops", 0)]);
}

#[test]
fn recursion_ends_and_deep_calls_are_refused() {
    let chain = |length: usize| {
        let link = |i: usize| {
            format!(
                "define void @f{i}() {{ call void @f{}() ret void }}\n",
                (i + 1) % length
            )
        };
        let links: String = (0..length).map(link).collect();
        Module::from_ir(
            format!("{links}define spir_kernel void @k() {{ call void @f0() ret void }}")
                .as_bytes(),
        )
    };
    assert_counts(&chain(2).unwrap().kernels[0].counts(), &[("calls", 3)]);
    assert!(chain(5000).unwrap_err().to_string().contains("200 deep"));
}

#[test]
fn failures_are_typed() {
    let mut options = Options::default();
    let failure =
        |options: &Options| Module::from_source("oops", Language::OpenCl, options).unwrap_err();
    assert!(matches!(failure(&options), Error::Compile { log } if log.contains("oops")));
    options.clang = Some("/no/such/clang".into());
    assert!(matches!(failure(&options), Error::ClangMissing(_)));
    for damaged in ["define oops", "", "\0\0\0\0"] {
        assert!(matches!(
            Module::from_ir(damaged.as_bytes()),
            Err(Error::Invalid(_))
        ));
    }
}

#[test]
fn a_file_may_number_the_address_spaces_itself() {
    let kernel = "__kernel void k(__global int* g, __local int* l, __constant int* c) {
        __local int tile[64];
        tile[get_local_id(0)] = g[0] + c[0];
        l[get_local_id(0)] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        g[1] = l[0] + tile[3];
    }";
    let read =
        |source: &str| Module::from_source(source, Language::OpenCl, &Options::default()).unwrap();
    let plain = read(kernel);
    assert_eq!(
        (plain.totals.global_accesses, plain.totals.local_accesses),
        (3, 4)
    );
    for [global, local, constant] in [[1, 2, 3], [2, 1, 4], [256, 257, 258]] {
        let macros = format!(
            "#define SPACE(n) __attribute__((address_space(n)))
            #define __global __attribute__ (( address_space( {global} ) ))
            #define __local SPACE({local})
            #define __constant const __attribute__((__address_space__({constant})))\n"
        );
        assert_eq!(read(&(macros + kernel)), plain);
    }
    let unnamed = read("kernel void k(__attribute__((address_space(1))) int* g) { g[0] = 1; }");
    assert_eq!(unnamed.totals.global_accesses, 1);
}
