//! What to run, how, and what came of it.

use std::io;
use std::num::{NonZeroU64, NonZeroUsize};

use super::Metric;
use crate::FeatureSet;

/// What is passed for one of a kernel's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// One of the run's buffers, by its index. Several arguments may name the same one.
    Buffer(usize),
    /// A buffer that it is a fault to write.
    ReadOnly(usize),
    /// A buffer that it is a fault to read.
    WriteOnly(usize),
    /// A pointer into one of the run's buffers, as a sub-buffer is.
    Inside {
        /// The buffer's index.
        buffer: usize,
        /// The bytes of it that come before the pointer.
        offset: u64,
    },
    /// A null pointer.
    Null,
    /// This many bytes of local memory for each group.
    Local(u64),
    /// The bytes of a number, vector or structure.
    Value(Vec<u8>),
}

/// Buffers that are kept elsewhere, as in another process or a file, for
/// [`Executable::run_on_copy`](super::Executable::run_on_copy).
pub trait BufferSource: Sync {
    /// The size of each buffer in bytes.
    fn sizes(&self) -> &[u64];

    /// Fills `bytes` from a buffer, starting at `offset`. The range lies within the buffer.
    fn read(&self, buffer: usize, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
}

/// One launch of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name in the source, or its symbol.
    pub kernel: String,
    /// The work-groups along each axis: CUDA's grid.
    pub groups: [u64; 3],
    /// The work-items of a group along each axis, at most 4,096 in all.
    pub group_size: [u64; 3],
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// The size of CUDA's `extern __shared__` memory. 0 by default.
    pub shared_bytes: u64,
    /// What OpenCL adds to each global id. 0 by default.
    pub global_offset: [u64; 3],
    /// What `get_work_dim` answers. 3 by default.
    pub dimensions: u32,
    /// Whether the application chose the group's size, and did not leave it to the driver. It is only
    /// reported, as `work_group_size_specified`. True by default.
    pub group_size_specified: bool,
}

impl Launch {
    /// A launch with no dynamic shared memory.
    pub fn new(
        kernel: impl Into<String>,
        groups: [u64; 3],
        group_size: [u64; 3],
        arguments: Vec<Argument>,
    ) -> Self {
        Self {
            kernel: kernel.into(),
            groups,
            group_size,
            arguments,
            shared_bytes: 0,
            global_offset: [0; 3],
            dimensions: 3,
            group_size_specified: true,
        }
    }
}

/// How a launch is run. Start from [`Settings::default`] and set fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Runs only this many groups, spread evenly over the grid. The metrics then describe those alone.
    pub sample: Option<NonZeroU64>,
    /// The threads that share the groups: by default, one for each core. With one, groups run in order.
    pub threads: Option<NonZeroUsize>,
    /// The instructions that one group may execute before its loops count as endless.
    /// Built-ins and barriers cost more than one, and a work-item may make about an eighth as many
    /// accesses between two barriers. 250 million by default.
    pub budget: u64,
    /// The instructions that all the groups together may execute, counted in the same way. A launch
    /// that passes this, or is clearly going to, ends with [`Error::TooLong`](crate::Error::TooLong).
    /// By default there is no bound.
    pub total_budget: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sample: None,
            threads: None,
            budget: 250_000_000,
            total_budget: None,
        }
    }
}

/// How far a launch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The groups that have finished.
    pub groups_done: u64,
    /// The groups that are to run.
    pub groups: u64,
}

/// What a launch did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The kernel's name in the source.
    pub kernel: String,
    /// AIWC's 59 metrics in its order, then `total_branch_sites`, `opcodes_90pc`, the numbers of groups,
    /// and the metrics of warps.
    pub metrics: Vec<Metric>,
    /// The groups in the grid.
    pub groups: u64,
    /// The groups that ran, which are fewer in a sample.
    pub groups_run: u64,
    /// What `printf` wrote, group by group.
    pub printed: Vec<u8>,
}

impl Run {
    /// The metrics that have a numeric value, by name.
    pub fn features(&self) -> FeatureSet {
        let numbers = self
            .metrics
            .iter()
            .filter_map(|metric| Some((&metric.name, metric.value.number()?)));
        numbers.collect()
    }
}
