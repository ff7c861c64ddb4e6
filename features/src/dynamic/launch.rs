//! What to run, how, and what came of it.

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
    /// A null pointer.
    Null,
    /// This many bytes of local memory for each group.
    Local(u64),
    /// The bytes of a number, vector or structure.
    Value(Vec<u8>),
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
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sample: None,
            threads: None,
            budget: 250_000_000,
        }
    }
}

/// What a launch did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The kernel's name in the source.
    pub kernel: String,
    /// AIWC's 59 metrics in its order, then `total_branch_sites` and `opcodes_90pc`.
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
