//! CUDA's spellings. They need no header, since NVRTC has none.

use super::spellings::{Ptx, Spellings};
use crate::Elem;
use crate::kernel::ir::Infix;

pub(super) static SPELLINGS: Spellings = Spellings {
    enable_f64: "",
    kernel: |kernel| {
        let resident = kernel
            .code
            .resident_groups
            .map(|groups| format!(", {groups}"));
        let cluster = kernel.code.cluster;
        let cluster = cluster.map(|groups| format!(" __cluster_dims__({groups}, 1, 1)"));
        format!(
            "extern \"C\" __global__ __launch_bounds__({}{}){}\nvoid",
            kernel.group_size,
            resident.unwrap_or_default(),
            cluster.unwrap_or_default()
        )
    },
    pointers: ["", ""],
    shared: "__shared__",
    lane: "(int)threadIdx.x",
    group_id: "(int)blockIdx.x",
    barrier: "__syncthreads();",
    atomic_add: "atomicAdd",
    stored,
    long_suffixes: ["LL", "ULL"],
    f32_suffix: "f",
    // CUDA has no pragma against contraction, and `--fmad=false` also changes its maths library.
    // The intrinsics that name their rounding are never contracted.
    no_contraction: "",
    rounded: |op, elem| match (op, elem) {
        (Infix::Add, Elem::F32) => Some("__fadd_rn"),
        (Infix::Sub, Elem::F32) => Some("__fsub_rn"),
        (Infix::Mul, Elem::F32) => Some("__fmul_rn"),
        (Infix::Add, Elem::F64) => Some("__dadd_rn"),
        (Infix::Sub, Elem::F64) => Some("__dsub_rn"),
        (Infix::Mul, Elem::F64) => Some("__dmul_rn"),
        _ => None,
    },
    reinterpret: |ty| {
        let function = match ty.elem {
            Elem::F32 => "__uint_as_float",
            Elem::F64 => "__longlong_as_double",
            Elem::I32 | Elem::U32 => "__float_as_uint",
            _ => "(unsigned long long)__double_as_longlong",
        };
        function.to_owned()
    },
    pack: |ty, elements| format!("make_{ty}({elements})"),
    elements: ("xyzw", "."),
    vectors: None,
    ptx: Some(Ptx {
        // No identifier of ours ends in `_t`.
        tensor_map: "struct __align__(64) tensor_map_t { unsigned long long words[16]; };\n",
        tensor_map_type: "__grid_constant__ tensor_map_t",
        dynamic_shared: "extern __shared__ __attribute__((aligned(1024))) unsigned char",
        shared_address: "__cvta_generic_to_shared",
        shuffle_xor: |value, lanes| format!("__shfl_xor_sync(0xffffffffu, {value}, {lanes})"),
    }),
};

fn stored(elem: Elem, width: usize) -> String {
    let (scalar, vector) = match elem {
        Elem::Bool => ("unsigned char", "uchar"),
        Elem::F16 | Elem::Bf16 => ("unsigned short", "ushort"),
        Elem::F32 => ("float", "float"),
        Elem::F64 => ("double", "double"),
        Elem::I32 => ("int", "int"),
        Elem::U32 => ("unsigned", "uint"),
        Elem::I64 => ("long long", "longlong"),
        Elem::U64 => ("unsigned long long", "ulonglong"),
    };
    if width == 1 {
        scalar.to_owned()
    } else {
        format!("{vector}{width}")
    }
}
