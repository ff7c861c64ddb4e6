//! What a call to a function without a body counts as: OpenCL's built-ins, the C maths library,
//! and the intrinsics of LLVM, NVPTX and AMDGCN.

use super::instruction::{Reader, float_shape};
use super::starts_with_any;
use crate::counts::{Counter, Shape};
use crate::ir::Value;

/// Functions that take more than a few operations.
const SPECIAL: &[&str] = &[
    "acos",
    "acosh",
    "acospi",
    "asin",
    "asinh",
    "asinpi",
    "atan",
    "atan2",
    "atan2pi",
    "atanh",
    "atanpi",
    "cbrt",
    "cos",
    "cosh",
    "cospi",
    "erf",
    "erfc",
    "erfcinv",
    "erfinv",
    "ex2",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "hypot",
    "lg2",
    "lgamma",
    "lgamma_r",
    "log",
    "log10",
    "log1p",
    "log2",
    "normcdf",
    "pow",
    "powi",
    "pown",
    "powr",
    "rcbrt",
    "rootn",
    "rsq",
    "rsqrt",
    "sin",
    "sincos",
    "sinh",
    "sinpi",
    "smoothstep",
    "sqrt",
    "tan",
    "tanh",
    "tanpi",
    "tgamma",
];
/// Functions that only choose, round or rearrange, and so are not flops.
const OTHER: &[&str] = &[
    "ceil",
    "clamp",
    "copysign",
    "fabs",
    "floor",
    "fmax",
    "fmin",
    "fract",
    "frexp",
    "ilogb",
    "ldexp",
    "logb",
    "max",
    "maximum",
    "maxmag",
    "maxnum",
    "min",
    "minimum",
    "minmag",
    "minnum",
    "modf",
    "nearbyint",
    "nextafter",
    "rint",
    "round",
    "roundeven",
    "scalbn",
    "sign",
    "step",
    "trunc",
];
const INTEGER: &[&str] = &[
    "abs",
    "abs_diff",
    "add_sat",
    "bitreverse",
    "bswap",
    "clamp",
    "clz",
    "ctlz",
    "ctpop",
    "cttz",
    "ctz",
    "fshl",
    "fshr",
    "hadd",
    "mad24",
    "mad_hi",
    "mad_sat",
    "max",
    "min",
    "mul24",
    "mul_hi",
    "mulhi",
    "popcount",
    "prmt",
    "rhadd",
    "rotate",
    "sadd",
    "smax",
    "smin",
    "smul",
    "ssub",
    "sub_sat",
    "uadd",
    "umax",
    "umin",
    "umul",
    "upsample",
    "usub",
];
const COMPARISONS: &[&str] = &[
    "all",
    "any",
    "is",
    "isequal",
    "isfinite",
    "isgreater",
    "isgreaterequal",
    "isinf",
    "isless",
    "islessequal",
    "islessgreater",
    "isnan",
    "isnormal",
    "isnotequal",
    "isordered",
    "isunordered",
    "signbit",
];
/// Built-ins that are neither arithmetic nor calls, by the start of their names.
const QUERIES: &[&str] = &[
    "get_",
    "llvm.",
    "shuffle",
    "prefetch",
    "wait_group_events",
    "__translate_sampler",
];

/// Built-ins that count once, by the start of their names. The first match holds.
const EVENTS: &[(Counter, &[&str])] = &[
    (
        Counter::Fences,
        &[
            "mem_fence",
            "read_mem_fence",
            "write_mem_fence",
            "atomic_work_item_fence",
            "sub_group_barrier",
            "llvm.nvvm.membar",
            "llvm.nvvm.fence",
            "llvm.nvvm.bar.warp",
            "llvm.amdgcn.wave.barrier",
        ],
    ),
    (
        Counter::Barriers,
        &[
            "barrier",
            "work_group_",
            "llvm.nvvm.bar",
            "llvm.amdgcn.s.barrier",
        ],
    ),
    (
        Counter::Atomics,
        &["atomic_", "atom_", "llvm.nvvm.atomic", "llvm.amdgcn.atomic"],
    ),
    (
        Counter::Shuffles,
        &[
            "sub_group_",
            "intel_sub_group_shuffle",
            "llvm.nvvm.shfl",
            "llvm.nvvm.vote",
            "llvm.nvvm.match",
            "llvm.nvvm.redux",
        ],
    ),
    (
        Counter::ImageReads,
        &[
            "read_image",
            "llvm.nvvm.tex.",
            "llvm.nvvm.tld4",
            "llvm.nvvm.suld",
        ],
    ),
    (Counter::ImageWrites, &["write_image", "llvm.nvvm.sust"]),
    (Counter::AsyncCopies, &["async_work_group_"]),
    (Counter::MatrixOps, &["llvm.amdgcn.mfma"]),
];

/// The operation in a name: `sqrt` for `native_sqrt`, `__nv_sqrt` and `llvm.sqrt.f32`.
fn operation(name: &str) -> &str {
    let prefixes = [
        "llvm.nvvm.",
        "llvm.amdgcn.",
        "llvm.",
        "__nv_fast_",
        "__nv_",
        "native_",
        "half_",
        "fast_",
    ];
    let name = prefixes
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name);
    name.split('.').next().unwrap_or_default()
}

/// The scalar operations in a floating-point function of `n` lanes.
fn float_parts(operation: &str, n: u64) -> Option<Vec<(Counter, u64)>> {
    use Counter::{FloatAdds, FloatDivs, FloatFmas, FloatMuls, FloatOthers, FloatSpecials};
    let (product, sums, root) = ((FloatMuls, 1), (FloatFmas, n - 1), (FloatSpecials, 1));
    Some(match operation {
        "fma" | "mad" | "fmuladd" => vec![(FloatFmas, n)],
        "add" | "fdim" => vec![(FloatAdds, n)],
        "mul" | "degrees" | "radians" => vec![(FloatMuls, n)],
        "divide" | "div" | "recip" | "rcp" | "fmod" | "remainder" | "remquo" => {
            vec![(FloatDivs, n)]
        }
        "mix" => vec![(FloatAdds, n), (FloatFmas, n)],
        "cross" => vec![(FloatMuls, 3), (FloatFmas, 3)],
        "dot" => vec![product, sums],
        "length" => vec![product, sums, root],
        "distance" => vec![(FloatAdds, n), product, sums, root],
        "normalize" => vec![product, sums, root, (FloatMuls, n)],
        _ if SPECIAL.contains(&operation) => vec![(FloatSpecials, n)],
        _ if OTHER.contains(&operation) => vec![(FloatOthers, n)],
        _ => return None,
    })
}

impl<'m> Reader<'_, '_, 'm> {
    /// Counts `call`, whose callee has the plain name `name`.
    pub(super) fn builtin(&mut self, name: &str, call: Value<'m>) {
        if let Some((event, _)) = EVENTS
            .iter()
            .find(|(_, prefixes)| starts_with_any(name, prefixes))
        {
            return self.counts.add(*event, 1);
        }
        let known = self
            .transfer(name, call)
            .or_else(|| self.arithmetic(name, call))
            .is_some();
        if !known && !starts_with_any(name, QUERIES) {
            self.counts.add(Counter::Calls, 1);
        }
    }

    fn arithmetic(&mut self, name: &str, call: Value<'m>) -> Option<()> {
        let operation = operation(name);
        // `step(float, float4)` and `dot(float4, float4)` both work on four lanes.
        let lanes = call
            .arguments()
            .chain([call])
            .map(|value| value.ty().lanes())
            .max()?;
        let shape = float_shape(call.arguments().next()?).map(|shape| Shape { lanes, ..shape });
        let parts = || {
            float_parts(operation, lanes)
                .or_else(|| float_parts(operation.strip_suffix('f')?, lanes))
        };
        match (operation, shape) {
            ("select" | "bitselect", _) => self.counts.add(Counter::Selects, lanes),
            _ if COMPARISONS.contains(&operation) => self.counts.add(Counter::Comparisons, lanes),
            _ if operation.starts_with("convert_") || matches!(operation, "fptosi" | "fptoui") => {
                let is_float = shape.or(float_shape(call)).is_some();
                self.counts
                    .add(Counter::Conversions, if is_float { lanes } else { 0 });
            }
            (_, Some(shape)) => self.counts.float_parts(&parts()?, shape),
            _ if INTEGER.contains(&operation) => self.counts.add(Counter::IntOps, lanes),
            _ => return None,
        }
        Some(())
    }

    /// Counts a built-in that loads or stores.
    fn transfer(&mut self, name: &str, call: Value<'m>) -> Option<()> {
        let argument = |index| call.arguments().nth(index);
        let length = || Some(argument(2)?.constant().map_or(0, i64::unsigned_abs));
        if starts_with_any(name, &["llvm.memcpy", "llvm.memmove"]) {
            self.load(argument(1)?, length()?);
            self.store(argument(0)?, length()?);
        } else if name.starts_with("llvm.memset") {
            self.store(argument(0)?, length()?);
        } else if starts_with_any(
            name,
            &["llvm.nvvm.ldg.", "llvm.nvvm.ldu.", "llvm.masked.load"],
        ) {
            self.load(argument(0)?, self.bytes(call));
        } else if name.starts_with("llvm.masked.store") {
            self.store(argument(1)?, self.bytes(argument(0)?));
        } else if name.starts_with("vload") {
            let (pointer, bytes) = (argument(1)?, self.vector_bytes(name, call));
            self.load(pointer, bytes);
        } else if name.starts_with("vstore") {
            let (pointer, bytes) = (argument(2)?, self.vector_bytes(name, argument(0)?));
            self.store(pointer, bytes);
        } else {
            return None;
        }
        Some(())
    }

    /// The bytes that `vloadN` or `vstoreN` moves. The `half` forms also convert.
    fn vector_bytes(&mut self, name: &str, value: Value) -> u64 {
        if !name.contains("_half") {
            return self.bytes(value);
        }
        self.counts.add(Counter::Conversions, value.ty().lanes());
        2 * value.ty().lanes()
    }
}
