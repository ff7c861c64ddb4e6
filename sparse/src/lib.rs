//! Sparse matrices in host memory. This crate is internal to vcl.
//!
//! Large work runs on all cores, and its result does not depend on their number.

mod algebra;
mod build;
mod csr;
mod error;
pub mod layout;
mod number;
mod parallel;
mod pattern;
mod rows;

pub use csr::Csr;
pub use error::{Error, LIMIT, Result, check_size};
pub use number::{Index, Value};
pub use pattern::Pattern;
