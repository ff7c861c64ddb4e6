//! The kernel IR.

/// A kernel's code.
#[derive(Clone, Debug, Default)]
pub struct Code {}
