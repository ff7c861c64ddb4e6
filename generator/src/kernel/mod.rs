//! Kernels: their IR, the routines that launch them, and their source in each dialect.
//!
//! Templates write IR that means the same on every target. `legalise` rewrites it in the
//! operations that one target has, and [`mod@print`] spells those in the target's dialect.

pub(crate) mod ir;
mod legalise;
pub mod maths;
mod names;
pub mod print;
pub mod routine;
mod signature;
mod size;
