//! Routines: the kernels of one variant, with their arguments, scratch and launch geometry.

pub use super::ir::Kernel;
pub use super::signature::{Arg, Param, TensorMap};
pub use super::size::{Size, SizeOp};
use crate::Elem;

/// The kernels that carry out a group, launched in order.
///
/// A routine serves every group of the same body and class that its profile fits.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    /// Lines for the comment that opens the source: the statements and the profile.
    pub heading: Vec<String>,
    /// Printed into one source.
    pub kernels: Vec<Kernel>,
    /// Memory that lives from the first kernel to the last, with no initial contents.
    pub scratch: Vec<Scratch>,
}

/// One scratch buffer.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// The stored type.
    pub elem: Elem,
    /// In elements. May be 0.
    pub len: Size,
}
