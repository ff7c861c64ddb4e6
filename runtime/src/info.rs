//! What is known about a device.

use std::fmt;

use vcl_generator::Target;

/// The ways of running statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver, with NVRTC as the compiler.
    Cuda,
    /// Any OpenCL platform.
    OpenCl,
    /// Plain Rust, which needs no driver.
    Host,
}

impl Backend {
    /// The name that begins a device's id: `cuda`, `opencl` or `host`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What sort of hardware a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A GPU with memory of its own.
    DiscreteGpu,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// The host's processor.
    Cpu,
    /// Any other OpenCL device, such as an FPGA or its emulator.
    Accelerator,
}

impl Kind {
    /// Whether it is a GPU of either sort.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::DiscreteGpu | Self::IntegratedGpu)
    }
}

/// A device's identity and limits.
#[derive(Clone, Debug)]
pub struct Info {
    /// What opens it, such as `cuda:0`.
    pub id: String,
    /// Its back end.
    pub backend: Backend,
    /// What sort of hardware it is.
    pub kind: Kind,
    /// The product's name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// Such as `sm_90` or `x86_64`. Where the driver does not tell, the name.
    pub architecture: String,
    /// The driver's name and version.
    pub driver: String,
    /// The compiler's name and version.
    pub compiler: String,
    /// What code is generated for, with TF32 off. The host plans as a CPU does.
    pub target: Target,
    /// All of its memory.
    pub memory_bytes: u64,
    /// The largest buffer.
    pub max_buffer_bytes: u64,
    /// Figures for a roofline.
    pub hardware: Hardware,
    /// The language's promises that this device cannot keep, and what slows it down.
    pub caveats: Vec<String>,
}

/// Figures for a roofline, where the driver tells them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hardware {
    /// Peak memory bandwidth, in bytes per second.
    pub bandwidth: Option<f64>,
    /// The greatest clock rate, in hertz.
    pub clock: Option<f64>,
    /// The last level of cache.
    pub cache_bytes: Option<u64>,
    /// 32-bit registers in a unit.
    pub registers_per_unit: Option<u64>,
    /// The most lanes that a unit runs at once.
    pub lanes_per_unit: Option<u64>,
    /// Shared memory in a unit.
    pub shared_bytes_per_unit: Option<u64>,
}
