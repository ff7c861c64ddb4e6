//! Sparse matrices on a device.

mod convert;
mod dynamic;
mod matrix;
mod on_device;
mod pattern;
mod stored;
mod usage;

pub use vcl_sparse::layout::Format as SparseFormat;

pub use self::matrix::SparseMatrix;
pub use self::pattern::SparsePattern;
pub(crate) use self::stored::Sparse;
pub(crate) use self::usage::SparseUse;
