//! Kernels: their IR, the routines that launch them, and their source in each dialect.

pub(crate) mod ir;
pub mod print;
pub mod routine;
mod signature;
mod size;
