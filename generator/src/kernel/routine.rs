//! Routines: the kernels of one variant, with their arguments, scratch and launch geometry.

pub use super::ir::Kernel;
pub use super::signature::{Arg, Param, TensorMap};
pub use super::size::{Size, SizeOp};
use crate::Elem;

/// The kernels that carry out a nest, launched in order.
///
/// A routine serves every nest of the same body and class that its profile fits.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    /// Lines for the comment that opens the source: the statements and the profile.
    pub heading: Vec<String>,
    /// Printed into one source.
    pub kernels: Vec<Kernel>,
    /// Memory that lives from the first kernel to the last, with no initial contents.
    pub scratch: Vec<Scratch>,
}

impl Routine {
    /// Gives each member of a batch with this many indices a share of each scratch buffer, as
    /// aligned as the first.
    pub(crate) fn repeat_scratch(&mut self, batch: usize) {
        const ALIGNMENT: usize = 128;
        for (index, scratch) in self.scratch.iter_mut().enumerate().filter(|_| batch > 0) {
            let share = scratch.len.round_up(ALIGNMENT);
            for param in self
                .kernels
                .iter_mut()
                .flat_map(|kernel| &mut kernel.params)
            {
                if param.arg == Arg::Size(Size::MemberScratch(index)) {
                    param.arg = Arg::Size(share.clone());
                }
            }
            scratch.len = share.times(Size::members(batch));
        }
    }
}

/// One scratch buffer.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// The stored type.
    pub elem: Elem,
    /// In elements. May be 0.
    pub len: Size,
}
