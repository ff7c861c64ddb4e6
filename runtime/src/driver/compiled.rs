//! What a compiler made, and what it says about each kernel.

/// What a compiler made of one source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Binary {
    /// What the driver loads.
    pub image: Vec<u8>,
    /// Empty except on NVIDIA's devices.
    pub ptx: String,
    /// The compiler's messages.
    pub log: String,
}

/// What the compiler gave one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelResources {
    /// 32-bit registers in a lane.
    pub registers: Option<u64>,
    /// Bytes that a lane spills from registers to memory.
    pub spill_store_bytes: Option<u64>,
    /// Bytes that it loads back.
    pub spill_load_bytes: Option<u64>,
    /// Groups that fit in a unit at once.
    pub groups_per_unit: Option<u64>,
    /// A lane's stack and arrays.
    pub private_bytes: u64,
    /// A group's shared memory, static and dynamic.
    pub shared_bytes: u64,
    /// The largest group in which it can be launched.
    pub max_group_size: usize,
    /// The most shared memory with which it can be launched, unless the compiler enforces that.
    pub max_shared_bytes: Option<u64>,
}

impl KernelResources {
    /// Why the kernel cannot be launched in groups of `group_size`, if it cannot.
    pub(crate) fn excess(&self, group_size: usize) -> Option<String> {
        let (max_lanes, bytes) = (self.max_group_size, self.shared_bytes);
        if group_size > max_lanes {
            return Some(format!(
                "needs groups of {group_size}, and its resources allow {max_lanes}"
            ));
        }
        let limit = self.max_shared_bytes.filter(|&limit| bytes > limit)?;
        Some(format!(
            "needs {bytes} bytes of shared memory, and the device has {limit}"
        ))
    }

    /// The figures that `log` has for a kernel, if it holds a report of `ptxas`.
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub(crate) fn from_ptxas(log: &str, kernel: &str) -> Self {
        let reports = vcl_toolchain::Resources::from_report(log);
        let report = reports.iter().find(|report| report.symbol == kernel);
        Self {
            registers: report.map(|report| report.registers.into()),
            spill_store_bytes: report.map(|report| report.spill_store_bytes),
            spill_load_bytes: report.map(|report| report.spill_load_bytes),
            ..Self::default()
        }
    }
}
