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
        let kernels = vcl_toolchain::Resources::from_report(report).into_iter();
        kernels
            .map(|kernel| Self {
                symbol: kernel.symbol,
                registers: kernel.registers,
                spill_store_bytes: kernel.spill_store_bytes,
                spill_load_bytes: kernel.spill_load_bytes,
                stack_bytes: kernel.stack_bytes,
                shared_bytes: kernel.shared_bytes,
            })
            .collect()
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
