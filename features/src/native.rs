//! What a CPU's compiler makes of OpenCL kernels: how much it vectorises, and what it spills.

use std::collections::HashMap;

use serde::Serialize;

use crate::{Options, Result, clang};

/// The machine instructions in one trip of a loop, without the loops inside it, or outside all loops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NativeCounts {
    /// The loops around it, itself included.
    pub depth: u32,
    /// All of them.
    pub instructions: u64,
    /// Those that work on a whole vector register.
    pub vector_ops: u64,
    /// The bytes of those registers, added up.
    pub vector_bytes: u64,
    /// Those that work on one float.
    pub scalar_float_ops: u64,
    /// Those that move elements within or between vectors.
    pub shuffles: u64,
    /// Stores of a register for want of room.
    pub spills: u64,
    /// Reads of what was spilled.
    pub reloads: u64,
}

/// One work-item of an OpenCL kernel, as clang compiles it for this processor.
///
/// The arithmetic built-ins, conversions, `vload` and `vstore` are inlined, as a driver would do. Other
/// built-ins stay calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NativeKernel {
    /// The name in the source.
    pub name: String,
    /// The code outside every loop.
    pub outside_loops: NativeCounts,
    /// The loops that the compiler left or made.
    pub loops: Vec<NativeCounts>,
}

impl NativeKernel {
    /// Compiles `text`, and reads each function in the assembly. It knows only x86-64.
    ///
    /// ```
    /// use vcl_features::{NativeKernel, Options};
    ///
    /// let source = "kernel void twice(global float* restrict y, global const float* x, long n) {
    ///     for (long i = 0; i < n; i++) y[i] = fma(x[i], 2.0f, 1.0f);
    /// }";
    /// let kernels = NativeKernel::from_source(source, &Options::default())?;
    /// assert!(kernels[0].loops.iter().any(|each| each.vector_ops > 0 && each.spills == 0));
    /// # Ok::<(), vcl_features::Error>(())
    /// ```
    pub fn from_source(text: &str, options: &Options) -> Result<Vec<Self>> {
        let assembly = clang::native_assembly(text, options)?;
        Ok(read(&String::from_utf8_lossy(&assembly)))
    }
}

/// Reads the loops and the spills from LLVM's comments, which are the same for every processor.
fn read(assembly: &str) -> Vec<NativeKernel> {
    let mut kernels = Vec::<NativeKernel>::new();
    let (mut headers, mut label, mut place) = (HashMap::new(), "", None);
    for line in assembly.lines() {
        let (code, comment) =
            (line.split_once("# ").or(line.split_once("//"))).unwrap_or((line, ""));
        if let Some((_, name)) = comment.split_once("-- Begin function ") {
            kernels.push(NativeKernel {
                name: name.trim().to_owned(),
                outside_loops: NativeCounts::default(),
                loops: Vec::new(),
            });
            headers.clear();
        }
        let (Some(kernel), code) = (kernels.last_mut(), code.trim()) else {
            continue;
        };
        if code.ends_with(':') || comment.trim_start().starts_with("%bb.") {
            (label, place) = (code.trim_matches(['.', 'L', ':']), None);
        }
        let within = comment
            .split_once("in Loop: Header=")
            .and_then(|(_, rest)| rest.split_once(" Depth="));
        let own = comment
            .split_once("Loop Header: Depth=")
            .map(|(_, depth)| (label, depth));
        if let Some((header, depth)) = within.or(own) {
            let index = *headers.entry(header).or_insert(kernel.loops.len());
            kernel.loops.resize(headers.len(), NativeCounts::default());
            kernel.loops[index].depth = depth.trim().parse().unwrap_or(1);
            place = Some(index);
        }
        if code.starts_with(|first: char| first.is_ascii_lowercase()) && !code.ends_with(':') {
            let counts = place.map_or(&mut kernel.outside_loops, |index| &mut kernel.loops[index]);
            counts.add(code, comment);
        }
    }
    kernels
}

impl NativeCounts {
    fn add(&mut self, instruction: &str, comment: &str) {
        const REGISTERS: [(&str, u64); 7] = [
            ("%zmm", 64),
            ("%ymm", 32),
            ("%xmm", 16),
            (".16b", 16),
            (".8h", 16),
            (".4s", 16),
            (".2d", 16),
        ];
        const SHUFFLES: [&str; 9] = [
            "shuf", "perm", "unpck", "insert", "extract", "pinsr", "pextr", "zip", "trn",
        ];
        let name = instruction.split_whitespace().next().unwrap_or_default();
        let register = REGISTERS
            .iter()
            .find(|(mark, _)| instruction.contains(mark));
        let is_scalar = match register {
            Some((_, bytes)) => *bytes == 16 && (name.ends_with("ss") || name.ends_with("sd")),
            None => name.starts_with('f'),
        };
        self.instructions += 1;
        self.spills += u64::from(comment.contains("Spill"));
        self.reloads += u64::from(comment.contains("Reload"));
        self.shuffles += u64::from(SHUFFLES.iter().any(|part| name.contains(part)));
        self.scalar_float_ops += u64::from(is_scalar);
        if let Some((_, bytes)) = register.filter(|_| !is_scalar) {
            self.vector_ops += 1;
            self.vector_bytes += bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hottest(source: &str) -> NativeCounts {
        let kernels = NativeKernel::from_source(source, &Options::default()).unwrap();
        *kernels[0]
            .loops
            .iter()
            .max_by_key(|each| each.instructions)
            .unwrap()
    }

    #[test]
    fn a_sum_in_order_stays_scalar() {
        let counts = hottest(
            "kernel void sum(global float* y, global const float* x, long n) {
                float sum = 0;
                for (long i = 0; i < n; i++) sum += x[i];
                *y = sum;
            }",
        );
        assert_eq!((counts.depth, counts.vector_ops), (1, 0));
        assert!(counts.scalar_float_ops > 0);
    }

    #[test]
    fn only_more_sums_than_registers_are_spilled() {
        let spills = |sums: usize| {
            let counts = hottest(&format!(
                "kernel void sums(global float* y, global const ushort* x, long n) {{
                    float4 sums[{sums}] = {{}};
                    for (long i = 0; i < n; i++)
                        _Pragma(\"unroll\") for (int j = 0; j < {sums}; j++)
                            sums[j] = fma(sums[j], convert_float4(vload4(i * {sums} + j, x)), (float4)(1));
                    _Pragma(\"unroll\") for (int j = 0; j < {sums}; j++) vstore4(sums[j], j, y);
                }}"
            ));
            assert!(counts.vector_ops >= sums as u64, "{counts:?}");
            counts.spills
        };
        assert_eq!(spills(4), 0);
        assert!(spills(48) >= 16);
    }
}
