//! Static, resource and dynamic features of OpenCL and CUDA kernels. No GPU is needed.
//!
//! | To get | Use |
//! |---|---|
//! | instruction counts for a file, and for each kernel and loop | [`Module`] |
//! | the stride of each load and store | [`Options::access_patterns`], then [`Kernel::accesses`] |
//! | arguments, attributes, and local and private sizes | [`Signature`] |
//! | registers, spills and shared memory of CUDA kernels | [`Nvrtc`], then [`Compiled::resources`] |
//! | occupancy | [`Architecture::occupancy`] |
//! | what a CPU vectorises and spills | `NativeKernel` |
//! | what a kernel does when it runs | the module `dynamic` |
//!
//! ```no_run
//! use vcl_features::{Module, Options, Signature};
//!
//! let mut options = Options::default();
//! options.defines.push("TILE=16".to_owned());
//! for kernel in Module::from_file("matmul.cl", &options)?.kernels {
//!     println!("{}: {:?} flops", kernel.name, kernel.features().get("flops"));
//! }
//! for kernel in Signature::from_file("matmul.cl", &options)? {
//!     println!("{}: {} local bytes", kernel.name, kernel.local_bytes);
//! }
//! # Ok::<(), vcl_features::Error>(())
//! ```
//!
//! Source and LLVM IR need the default cargo feature `llvm`, which links LLVM 19 and runs clang.
//! Without it the crate builds with no system package, and still runs NVRTC and reads PTX.
//! `docs/features.md` in the repository defines every feature.

mod access;
mod address_space;
#[cfg(feature = "llvm")]
mod census;
#[cfg(feature = "llvm")]
mod clang;
mod counts;
mod dependences;
#[cfg(feature = "llvm")]
pub mod dynamic;
mod error;
mod feature_set;
mod input;
#[cfg(feature = "llvm")]
mod ir;
mod kernel;
mod loops;
mod mangling;
mod module;
#[cfg(feature = "llvm")]
mod native;
#[cfg(feature = "llvm")]
mod nvcc;
mod nvrtc;
mod occupancy;
mod options;
mod ptx;
mod read_signatures;
mod resources;
mod signature;
mod templates;
mod totals;

pub use access::{Access, Operation, Pattern, Stride};
pub use address_space::AddressSpace;
pub use counts::Counts;
pub use dependences::Dependences;
pub use error::{Error, Result};
pub use feature_set::{COMPATIBLE_SCHEMA_VERSION, FeatureSet, SCHEMA_VERSION};
pub use input::Format;
pub use kernel::{Kernel, Loop};
pub use module::Module;
#[cfg(feature = "llvm")]
pub use native::{NativeCounts, NativeKernel};
pub use nvrtc::{Compiled, Nvrtc};
pub use occupancy::{Architecture, Limit, Occupancy};
pub use options::{Language, Optimization, Options};
pub use resources::Resources;
pub use signature::{Argument, Signature};
pub use templates::kernel_templates;
pub use totals::Totals;

// Packaging moves the manual's page, and cargo knows where it is.
#[cfg(all(doctest, feature = "llvm"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
mod manual {}
