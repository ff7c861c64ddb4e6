//! Sparse matrices in files.

mod coordinates;
mod matrix;
mod scipy;
mod write;

pub(super) use self::coordinates::read_coordinates;
pub use self::matrix::Sparse;
pub(super) use self::scipy::{is_scipy, read_scipy};
pub use self::write::{write_market, write_sparse};
