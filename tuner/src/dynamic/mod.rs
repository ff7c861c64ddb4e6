//! Runs routines without a device, through [`vcl_features::dynamic`].

mod buffers;
mod call;
mod tier;

pub use self::buffers::{HostBuffers, compile};
pub use self::call::{Characterized, HostCall};
pub use self::tier::{add_tier, find_nest, stand_in};
