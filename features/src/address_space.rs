//! The kinds of memory, under OpenCL's names.

use serde::Serialize;

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AddressSpace {
    /// The device's main memory.
    Global,
    /// Memory that kernels only read.
    Constant,
    /// One work-group's memory, which CUDA calls shared.
    Local,
    /// One work-item's memory, which CUDA calls local.
    Private,
    /// Any of the others.
    Generic,
}
