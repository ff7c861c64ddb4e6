//! What a CUDA kernel takes from a multiprocessor, read from the report of `ptxas`.

use serde::{Deserialize, Serialize};

use crate::FeatureSet;

/// The registers and memory that NVIDIA's assembler gave one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resources {
    /// The kernel's symbol, which is mangled unless the kernel is `extern "C"`.
    pub symbol: String,
    /// 32-bit registers per thread.
    pub registers: u32,
    /// Bytes per thread that the code stores for want of registers.
    pub spill_store_bytes: u64,
    /// Bytes per thread that the code loads back.
    pub spill_load_bytes: u64,
    /// Bytes of stack per thread, callees included.
    pub stack_bytes: u64,
    /// Bytes of static shared memory per block.
    pub shared_bytes: u64,
}

impl Resources {
    /// Reads every kernel's figures from the output of `ptxas -v`, in the order reported.
    pub fn from_report(report: &str) -> Vec<Self> {
        let mut kernels: Vec<Self> = Vec::new();
        // The report interleaves the frames of device functions with those of kernels.
        let mut subject = "";
        for line in report.lines() {
            if let Some((_, rest)) = line.split_once("Compiling entry function '") {
                subject = rest.split('\'').next().unwrap_or_default();
                kernels.push(Self {
                    symbol: subject.to_owned(),
                    ..Self::default()
                });
            } else if let Some((_, name)) = line.split_once("Function properties for ") {
                subject = name.trim();
            } else if let Some(kernel) = kernels.last_mut()
                && kernel.symbol == subject
            {
                line.split(',').for_each(|clause| kernel.read(clause));
            }
        }
        kernels
    }

    /// Reads a clause such as `Used 32 registers` or `16 bytes spill loads`.
    fn read(&mut self, clause: &str) {
        let number_before = |unit: &str| {
            let rest = clause.trim_end().strip_suffix(unit)?;
            rest.split_whitespace().last()?.parse::<u64>().ok()
        };
        if let Some(registers) = number_before("registers") {
            self.registers = u32::try_from(registers).unwrap_or(u32::MAX);
        }
        for unit in ["bytes stack frame", "bytes cumulative stack size"] {
            self.stack_bytes = self.stack_bytes.max(number_before(unit).unwrap_or(0));
        }
        for (unit, field) in [
            ("bytes spill stores", &mut self.spill_store_bytes),
            ("bytes spill loads", &mut self.spill_load_bytes),
            ("bytes smem", &mut self.shared_bytes),
        ] {
            *field = number_before(unit).unwrap_or(*field);
        }
    }

    /// The figures as features, under the names of their fields.
    pub fn features(&self) -> FeatureSet {
        FeatureSet::from_iter([
            ("registers", f64::from(self.registers)),
            ("spill_store_bytes", self.spill_store_bytes as f64),
            ("spill_load_bytes", self.spill_load_bytes as f64),
            ("stack_bytes", self.stack_bytes as f64),
            ("shared_bytes", self.shared_bytes as f64),
        ])
    }
}
