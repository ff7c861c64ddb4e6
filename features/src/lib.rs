//! Static, resource and dynamic features of OpenCL and CUDA kernels.

mod address_space;
#[cfg(feature = "llvm")]
mod census;
#[cfg(feature = "llvm")]
mod clang;
mod counts;
mod error;
mod feature_set;
#[cfg(feature = "llvm")]
mod ir;
mod kernel;
mod loops;
mod mangling;
mod module;
mod nvrtc;
mod occupancy;
mod options;
mod ptx;
mod resources;
mod totals;

pub use address_space::AddressSpace;
pub use counts::Counts;
pub use error::{Error, Result};
pub use feature_set::{FeatureSet, SCHEMA_VERSION};
pub use kernel::{Kernel, Loop};
pub use module::Module;
pub use nvrtc::{Compiled, Nvrtc};
pub use occupancy::{Architecture, Limit, Occupancy};
pub use options::{Format, Language, Optimization, Options};
pub use resources::Resources;
pub use totals::Totals;
