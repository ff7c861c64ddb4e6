//! The indices that are merged into a nest's rows and columns, for templates that take them apart.

use super::ValueId;

/// The longest index of a reduction whose exact extent a body holds.
pub(crate) const MAX_EXACT: usize = 16;

/// One of the indices of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MergedIndex {
    /// The `u64` value that is this index, if the body uses it. A template that knows the index may
    /// set that, in place of dividing for it.
    pub value: Option<ValueId>,
    /// The one of [`super::Nest::inputs`] that is its extent.
    pub extent: usize,
    /// No call's extent is less. It is at most 8 unless it is exact.
    pub least: usize,
    /// Whether every call's extent is `least`.
    pub is_exact: bool,
}

/// What a body that computes offsets has merged. It changes no value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Merged {
    /// Those of the rows and of the columns, outermost first.
    pub indices: [Vec<MergedIndex>; 2],
    /// For each array, whether its stride along the rows, and along the columns, is 0.
    pub is_still: Vec<[bool; 2]>,
}
