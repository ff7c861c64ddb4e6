//! The parts of a signature that PoCL cannot confirm, and those of CUDA kernels.

use vcl_features::{AddressSpace, Language, Options, Signature};

pub const MIXED: &str = include_str!("data/mixed.cl");

pub fn signatures(source: &str, language: Language) -> Vec<Signature> {
    Signature::from_source(source, language, &Options::default())
        .unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn every_attribute_is_kept_and_typedefs_are_resolved() {
    let kernels = signatures(MIXED, Language::OpenCl);
    let kernel = &kernels[0];
    assert_eq!(
        kernel.attributes,
        "reqd_work_group_size(16,4,1) work_group_size_hint(8,8,1) vec_type_hint(uint4)"
    );
    assert_eq!(kernel.work_group_size_hint, Some([8, 8, 1]));
    assert_eq!(kernel.vec_type_hint.as_deref(), Some("uint4"));
    let base_types: Vec<_> = kernel
        .args
        .iter()
        .map(|arg| arg.base_type.as_str())
        .collect();
    assert_eq!(
        base_types,
        [
            "float*", "int*", "float4*", "Item*", "Item", "uint", "short2"
        ]
    );
    assert_eq!(
        Vec::from_iter(kernels.iter().map(|kernel| kernel.dimensions)),
        [2, 3, 1]
    );
}

#[test]
fn private_bytes_are_the_variables_of_the_kernel_and_its_callees() {
    let source = "
        void unused(void) { int big[1000]; }
        inline void helper(uint axis) { double sums[10]; sums[get_local_id(axis)] = 0; }
        kernel void k(global float* x) { float3 corners[5]; char flag; helper(0); helper(0); }";
    let kernel = &signatures(source, Language::OpenCl)[0];
    assert_eq!(kernel.private_bytes, (8 + 5 * 16 + 1) + (4 + 10 * 8));
    assert_eq!(kernel.dimensions, 3, "the dimension is not a constant");
}

#[test]
fn cuda_kernels_are_described_in_the_same_terms() {
    let source = "
        typedef float real;
        typedef struct { int rows; } Shape;
        __shared__ double common[4], unused[100];
        __device__ void helper() { __shared__ int flags[3]; flags[threadIdx.z] = common[1]; }
        namespace blas {
        template <int N>
        __global__ void __launch_bounds__(N, 2) k(const real* __restrict__ x, volatile float4** y, Shape shape, const int n) {
            __shared__ float tile[N];
            float sums[6];
            tile[0] = __shfl_sync(~0u, sqrt(x[0]), 0);
            helper();
        }
        template __global__ void k<64>(const real*, volatile float4**, Shape, int);
        }";
    let kernel = &signatures(source, Language::Cuda)[0];
    assert_eq!(
        (kernel.name.as_str(), kernel.attributes.as_str()),
        ("blas::k", "__launch_bounds__(64,2)")
    );
    assert_eq!(
        (kernel.local_bytes, kernel.private_bytes, kernel.dimensions),
        (32 + 12 + 256, 8 + 8 + 4 + 24, 3)
    );
    let args = kernel.args.iter();
    let args: Vec<_> = args
        .map(|arg| {
            (
                &*arg.name,
                &*arg.type_name,
                &*arg.base_type,
                arg.address_space,
                arg.qualifiers.join(" "),
            )
        })
        .collect();
    assert_eq!(
        args,
        [
            (
                "x",
                "real*",
                "float*",
                AddressSpace::Global,
                "const restrict".to_owned()
            ),
            (
                "y",
                "float4**",
                "float4**",
                AddressSpace::Global,
                "volatile".to_owned()
            ),
            (
                "shape",
                "Shape",
                "Shape",
                AddressSpace::Private,
                String::new()
            ),
            ("n", "int", "int", AddressSpace::Private, String::new()),
        ]
    );
}
