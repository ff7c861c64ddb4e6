//! OpenCL C's spellings.

use super::spellings::{Spellings, Vectors};
use crate::Elem;

pub(super) static SPELLINGS: Spellings = Spellings {
    enable_f64: "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    kernel: |kernel| {
        format!(
            "__kernel __attribute__((reqd_work_group_size({}, 1, 1)))\nvoid",
            kernel.group_size
        )
    },
    pointers: ["__global ", "__local "],
    shared: "__local",
    lane: "(int)get_local_id(0)",
    group_id: "(int)get_group_id(0)",
    barrier: "barrier(CLK_LOCAL_MEM_FENCE);",
    atomic_add: "atomic_add",
    stored,
    long_suffixes: ["L", "UL"],
    f32_suffix: "",
    no_contraction: "#pragma OPENCL FP_CONTRACT OFF\n",
    rounded: |_, _| None,
    reinterpret: |ty| format!("as_{}", stored(ty.elem, ty.width)),
    pack: |ty, elements| format!("({ty})({elements})"),
    elements: ("0123456789abcdef", ".s"),
    vectors: Some(Vectors {
        convert: |ty, value| format!("convert_{ty}({value})"),
        load: |width, pointer| format!("vload{width}(0, {pointer})"),
        store: |width, value, pointer| format!("vstore{width}({value}, 0, {pointer});"),
    }),
    ptx: None,
};

fn stored(elem: Elem, width: usize) -> String {
    let scalar = match elem {
        Elem::Bool => "uchar",
        Elem::F16 | Elem::Bf16 => "ushort",
        Elem::F32 => "float",
        Elem::F64 => "double",
        Elem::I32 => "int",
        Elem::U32 => "uint",
        Elem::I64 => "long",
        Elem::U64 => "ulong",
    };
    if width == 1 {
        scalar.to_owned()
    } else {
        format!("{scalar}{width}")
    }
}
