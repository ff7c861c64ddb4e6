//! Linear algebra statements compiled to fused, tuned OpenCL and CUDA kernels.
//!
//! Open a [`Device`], put [`Vector`]s and [`Matrix`]es on it, and write statements over them
//! with [`vcl!`], whose page is the language's reference. [`program!`] keeps the same statements
//! as a [`Program`], to be explained, tuned, printed or run again. [`inspect`] does the same for
//! operands that are only described.
//!
//! vcl keeps tuned results in SQLite, through `rusqlite` 0.44. Cargo allows one version of its
//! `libsqlite3-sys` in a program, so any other crate there that uses SQLite must accept the same.

// The macros name this crate so.
extern crate self as vcl;

#[doc(hidden)]
#[path = "witness/mod.rs"]
pub mod __private;
mod array;
mod bundle;
mod call;
mod compare;
mod configuration;
mod container;
mod device;
mod dyn_array;
mod element;
mod error;
mod explain;
mod forced;
mod handle;
pub mod inspect;
#[doc(hidden)]
pub mod internal;
mod interop;
mod layout;
mod matrix;
mod operand;
mod pinned;
mod prepared;
mod print;
mod program;
mod raw;
mod scalar;
mod settings;
mod site;
mod sparse;
mod tensor;
mod trace;
mod transfer;
mod vector;
mod virtual_device;
mod watch;

pub use bundle::Bundle;
pub use compare::Comparable;
pub use device::Device;
pub use dyn_array::{DynArray, Output};
pub use element::{Element, ElementType, Float, Stored};
pub use error::{Error, Result};
pub use explain::Explanation;
pub use forced::ForcedProfile;
pub use half::{bf16, f16};
pub use layout::{ArrayType, Layout};
pub use matrix::{Matrix, MatrixMut, MatrixRef};
pub use operand::Operand;
pub use pinned::{Pinned, Transfer};
pub use program::{Cost, Program};
pub use raw::{RawArray, RawQueue};
pub use scalar::Scalar;
pub use settings::{cache_dir, set_cache_dir, set_clang, set_nvrtc};
pub use sparse::{SparseFormat, SparseMatrix, SparsePattern};
pub use tensor::{Tensor, TensorMut, TensorRef};
pub use trace::{StatementTime, Timings, Trace};
pub use vcl_generator::{Dialect, Family};
/// Defines functions that any [`vcl!`] or [`program!`] can call, in this crate or another.
///
/// Each is an item with Rust's visibility and paths, and is called with a `!`. With no arguments
/// and outside a program, that gives its definition as text, to put in front of the text for
/// [`Program::parse`].
///
/// ```
/// # use vcl::{Device, Vector, vcl}; let dev = Device::host();
/// mod layers {
///     vcl::define! {
///         fn cube(x) { x .* x .* x }
///         /// An odd polynomial.
///         pub fn bend(x, a) { x + a * cube(x) }
///     }
/// }
///
/// let x = Vector::from_slice(&dev, &[1.0f32, 2.0])?;
/// assert_eq!(vcl!(layers::bend!(x, 10))?.to_vec()?, [11.0, 82.0]);
/// # Ok::<(), vcl::Error>(())
/// ```
pub use vcl_macros::define;
/// Makes a [`Program`] of the statements that [`vcl!`] takes, without running them.
///
/// ```
/// # use vcl::*; let dev = Device::host();
/// let mut x = Vector::from_slice(&dev, &[1.0f32, 2.0])?;
/// let program = vcl::program!(x *= 2)?;
/// println!("{}", program.source(Dialect::Cuda)?);
/// program.run()?;
/// assert_eq!(x.to_vec()?, [2.0, 4.0]);
/// # Ok::<(), Error>(())
/// ```
pub use vcl_macros::program;
/// Runs statements of linear algebra on their operands' device.
///
#[doc = include_str!("../docs/language.md")]
pub use vcl_macros::vcl;
pub use vcl_runtime::{Backend, Kind as DeviceKind, Missing, Unusable};
pub use vcl_sparse::{Csr, Error as CsrError, Index as SparseIndex, Value as SparseValue};
pub use vcl_tuner::{Effort, Mode as Tuning};
pub use vector::{Vector, VectorMut, VectorRef};

#[cfg(doctest)]
#[doc = include_str!("../docs/arrays.md")]
mod arrays_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/time.md")]
mod time_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/tutorial.md")]
mod tutorial {}

#[cfg(doctest)]
#[doc = include_str!("../docs/bundles.md")]
mod bundles_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/factorisations.md")]
mod factorisations_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/interop.md")]
mod interop_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/sparse-data.md")]
mod sparse_data_manual {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/pairs.md")]
mod pairs_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/tensors.md")]
mod tensors_manual {}

#[cfg(doctest)]
#[doc = include_str!("../docs/tuning.md")]
mod tuning_manual {}
