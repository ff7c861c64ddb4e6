//! What a device can do, as far as planning and generating code must know.

/// The most that a GPU lane moves in one access.
pub(crate) const ACCESS_BYTES: usize = 16;

/// A language in which kernels are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenCL C 1.2.
    OpenCl,
    /// CUDA C++ that needs no headers.
    Cuda,
}

/// The two regions of every profile space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    /// Many lanes in lockstep, with accesses of up to 16 aligned bytes each.
    Gpu,
    /// A few cores with wide vector registers, which take unaligned accesses.
    Cpu,
}

/// A device's capabilities and limits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The language that its compiler takes.
    pub dialect: Dialect,
    /// Its kind.
    pub processor: Processor,
    /// CUDA's compute capability, as 90 for `sm_90`; 0 under OpenCL. It decides which
    /// inline PTX is available, and a CUDA target with 0 gets none.
    pub sm: u32,
    /// Multiprocessors or cores.
    pub units: usize,
    /// The most lanes in a group.
    pub max_group_size: usize,
    /// The most shared memory that a group can have.
    pub shared_bytes: usize,
    /// The most bytes of kernel arguments.
    pub argument_bytes: usize,
    /// Bytes in a CPU's vector register; 16 on a GPU.
    pub vector_bytes: usize,
    /// How many lanes can exchange registers by shuffling; 0 if none can.
    pub shuffle_lanes: usize,
    /// Whether it has `f64`.
    pub fp64: bool,
    /// Whether the user lets `f32` products use TF32.
    pub tf32: bool,
}

impl Target {
    /// A stand-in CUDA device of this compute capability, for generating without one.
    pub const fn cuda(sm: u32) -> Self {
        let (units, shared_kib) = match sm {
            90 | 100 => (132, 227),
            80 => (108, 163),
            81.. => (80, 99),
            _ => (40, 48),
        };
        Self {
            dialect: Dialect::Cuda,
            sm,
            units,
            max_group_size: 1024,
            shared_bytes: shared_kib * 1024,
            argument_bytes: 4096,
            shuffle_lanes: 32,
            ..Self::opencl_gpu()
        }
    }

    /// A stand-in OpenCL GPU with limits that nearly every real one meets.
    pub const fn opencl_gpu() -> Self {
        Self {
            dialect: Dialect::OpenCl,
            processor: Processor::Gpu,
            sm: 0,
            units: 64,
            max_group_size: 256,
            shared_bytes: 32 * 1024,
            argument_bytes: 1024,
            vector_bytes: ACCESS_BYTES,
            shuffle_lanes: 0,
            fp64: true,
            tf32: false,
        }
    }

    /// A stand-in OpenCL CPU with 256-bit vectors.
    pub const fn opencl_cpu(units: usize) -> Self {
        Self {
            processor: Processor::Cpu,
            units,
            vector_bytes: 32,
            ..Self::opencl_gpu()
        }
    }

    /// A stand-in GPU for printing source in `dialect` without a device.
    pub const fn portable(dialect: Dialect) -> Self {
        match dialect {
            Dialect::OpenCl => Self::opencl_gpu(),
            Dialect::Cuda => Self::cuda(75),
        }
    }

    /// Whether this is a CPU.
    pub fn is_cpu(&self) -> bool {
        self.processor == Processor::Cpu
    }
}
