//! Finds and runs the compilers that vcl uses, NVRTC, clang and nvcc, and reads the reports of `ptxas`.
//!
//! This crate is internal to vcl. `vcl-features` has a stable interface to it.

mod clang;
mod error;
mod folders;
mod headers;
mod nvcc;
mod nvrtc;
mod process;
mod ptxas;

pub use clang::Clang;
pub use error::{Error, Result};
pub use headers::cuda_headers;
pub use nvcc::Nvcc;
pub use nvrtc::{Card, Code, Compiled, Nvrtc};
pub use ptxas::Resources;
