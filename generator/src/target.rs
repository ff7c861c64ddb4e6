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

impl Dialect {
    /// Whether its operators and functions take whole vectors.
    pub(crate) fn has_vector_arithmetic(self) -> bool {
        self == Self::OpenCl
    }

    /// Whether its compiler may fuse the last operation of one library function with the first of
    /// the next, whatever the source says.
    pub(crate) fn contracts_across_calls(self) -> bool {
        self == Self::Cuda
    }

    /// Whether its library's `tanh`, `erf` and `erfc` are known to reach their limits exactly.
    pub(crate) fn library_saturates(self) -> bool {
        self == Self::Cuda
    }
}

/// The two regions of every profile space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    /// Many lanes in lockstep, with accesses of up to 16 aligned bytes each.
    Gpu,
    /// A few cores with wide vector registers, which take unaligned accesses.
    Cpu,
}

/// The instructions that multiply small matrices. Each kind includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum MatrixUnits {
    /// None that the templates use.
    None,
    /// `mma.sync` and `ldmatrix`, in which a warp multiplies fragments that its lanes hold.
    Warp,
    /// `wgmma`, in which four warps multiply tiles that lie in shared memory.
    Warpgroup,
}

/// The ways to multiply matrices of `f32`. A device that lacks one takes the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// With ordinary multiply-adds.
    #[default]
    Plain,
    /// As three products of TF32 halves, which is about as accurate.
    Split,
    /// With the factors rounded to TF32.
    Tf32,
}

impl Precision {
    /// The fastest that a user allows.
    pub const fn allowing(tf32: bool, split: bool) -> Self {
        match (tf32, split) {
            (true, _) => Self::Tf32,
            (false, true) => Self::Split,
            (false, false) => Self::Plain,
        }
    }
}

/// What a device's instruction set offers beyond portable C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// CUDA's compute capability, as 90 for `sm_90`, or else 0. It only names the architecture:
    /// what follows from it is in the other fields.
    pub(crate) sm: u32,
    /// Whether a fused multiply-add is one instruction.
    pub fma: bool,
    /// Whether kernels may hold inline PTX.
    pub inline_ptx: bool,
    /// Its tensor cores.
    pub matrix_units: MatrixUnits,
    /// Whether `mma.sync` takes 16 rows of `f64` at once, and not only 8.
    pub tall_f64_fragments: bool,
    /// Whether a lane can copy from global to shared memory without waiting (`cp.async`).
    pub async_copies: bool,
    /// Whether a copy engine moves whole tiles, as a tensor map describes them.
    pub bulk_copies: bool,
    /// Whether groups can run together in clusters, and reach each other's shared memory.
    pub clusters: bool,
    /// Whether a kernel may start while the one before it drains.
    pub dependent_launch: bool,
    /// Whether a second queue can run kernels on the units that urgent ones leave idle.
    pub side_queue: bool,
    /// Whether one instruction finds the greatest of a warp's integers (`redux.sync`).
    pub warp_reductions: bool,
    /// Whether one instruction rounds an `f32` to `bf16`, or two of them to either 16-bit float.
    pub packed_conversions: bool,
    /// Whether one instruction finds the lesser or greater of two `f32`s, and propagates NaN.
    pub nan_extremes: bool,
    /// Whether the conversion to TF32 can break ties to even, and not only away from zero.
    pub tf32_ties_to_even: bool,
    /// The most 4-byte registers that a lane can have, if that is known.
    pub lane_registers: Option<usize>,
    /// Multiply-adds in `f32` that take as long as one in `f64`, if that is known.
    pub f64_slowdown: Option<u32>,
}

impl Capabilities {
    /// What may be assumed of a device that is known only by its dialect.
    pub const PORTABLE: Self = Self::cuda(0);

    /// The CUDA compute capability that they are those of, as 90 for `sm_90`.
    pub fn compute_capability(&self) -> Option<u32> {
        (self.sm > 0).then_some(self.sm)
    }

    /// The table of NVIDIA's architectures. One that is newer than the table gets all that its
    /// predecessors have in common.
    const fn cuda(sm: u32) -> Self {
        Self {
            sm,
            fma: true,
            inline_ptx: sm > 0,
            matrix_units: match sm {
                90 => MatrixUnits::Warpgroup,
                80.. => MatrixUnits::Warp,
                _ => MatrixUnits::None,
            },
            tall_f64_fragments: sm >= 90,
            async_copies: sm >= 80,
            bulk_copies: sm >= 90,
            clusters: sm >= 90,
            dependent_launch: sm >= 90,
            side_queue: sm > 0,
            warp_reductions: sm >= 80,
            packed_conversions: sm >= 80,
            nan_extremes: sm >= 80,
            tf32_ties_to_even: sm >= 90,
            lane_registers: if sm > 0 { Some(255) } else { None },
            f64_slowdown: match sm {
                60 | 70 | 80 | 90 | 100 => Some(2),
                50..=53 | 61 | 62 | 75 => Some(32),
                86 | 89 | 120 => Some(64),
                _ => None,
            },
        }
    }

    /// The architecture as CUDA's compilers name it, such as `sm_80`. Warpgroup products exist
    /// only in an architecture's own variant, such as `sm_90a`.
    pub fn architecture(&self) -> Option<String> {
        let own_variant = self.matrix_units == MatrixUnits::Warpgroup;
        (self.sm > 0).then(|| format!("sm_{}{}", self.sm, if own_variant { "a" } else { "" }))
    }
}

/// A device's capabilities and limits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The language that its compiler takes.
    pub dialect: Dialect,
    /// Its kind.
    pub processor: Processor,
    /// The instructions that it has.
    pub capabilities: Capabilities,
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
    /// The size of a warp, whose lanes can exchange registers by shuffling; 0 if none can.
    pub shuffle_lanes: usize,
    /// Whether it has `f64`.
    pub fp64: bool,
    /// How the user lets `f32` products be computed.
    pub precision: Precision,
    /// The cells of a panel for each unit, where a product that is only reduced is computed in panels.
    pub unit_cells: usize,
}

impl Target {
    /// A stand-in CUDA device of this compute capability, for generating without one. With 0 it
    /// has only the [`Capabilities::PORTABLE`].
    pub const fn cuda(sm: u32) -> Self {
        let (units, shared_kib) = match sm {
            90 | 100 => (132, 227),
            80 => (108, 163),
            81.. => (80, 99),
            _ => (40, 48),
        };
        Self {
            dialect: Dialect::Cuda,
            capabilities: Capabilities::cuda(sm),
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
            capabilities: Capabilities::PORTABLE,
            units: 64,
            max_group_size: 256,
            shared_bytes: 32 * 1024,
            argument_bytes: 1024,
            vector_bytes: ACCESS_BYTES,
            shuffle_lanes: 0,
            fp64: true,
            precision: Precision::Plain,
            unit_cells: 1 << 17,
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

    /// Whether its kernels compute on whole vectors, and not on each element alone.
    pub(crate) fn computes_on_vectors(&self) -> bool {
        self.is_cpu() && self.dialect.has_vector_arithmetic()
    }

    /// The cells of a panel, which stays in a CPU's caches and fills a GPU several times over.
    pub(crate) fn panel_cells(&self) -> usize {
        self.units.saturating_mul(self.unit_cells).max(1)
    }

    /// The cells from which a pass over an array costs a GPU much more than a launch. A CPU has no such size.
    pub(crate) fn large_cells(&self) -> usize {
        match self.is_cpu() {
            true => usize::MAX,
            false => self.panel_cells().div_ceil(16),
        }
    }

    /// Whether the user lets `f32` products round their factors.
    pub(crate) fn allows_tf32(&self) -> bool {
        self.precision == Precision::Tf32
    }

    /// Whether this is a CPU.
    pub fn is_cpu(&self) -> bool {
        self.processor == Processor::Cpu
    }
}
