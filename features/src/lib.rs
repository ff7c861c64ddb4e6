//! Static, resource and dynamic features of OpenCL and CUDA kernels.

mod error;
mod feature_set;
mod nvrtc;
mod occupancy;
mod resources;

pub use error::{Error, Result};
pub use feature_set::{FeatureSet, SCHEMA_VERSION};
pub use nvrtc::{Compiled, Nvrtc};
pub use occupancy::{Architecture, Limit, Occupancy};
pub use resources::Resources;
