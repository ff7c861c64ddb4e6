//! Internal to vcl: devices, buffers, compiling, launching and timing.
//!
//! A [`Device`] compiles a routine into a [`Module`]. [`Launches`] joins modules to the sizes
//! of one call, and can be enqueued any number of times on [`Buffer`]s of those sizes.

#[cfg(target_endian = "big")]
compile_error!("kernel arguments and buffers are laid out for little-endian hosts");

mod binaries;
mod buffer;
mod device;
mod discover;
mod driver;
mod error;
mod graph;
mod info;
mod launches;
mod module;
mod pool;

pub use binaries::{cache_dir, keep_binaries, set_cache_dir};
pub use buffer::Buffer;
pub use device::Device;
pub use discover::{Listing, Missing};
pub use driver::{Handle, Queue};
pub use error::{Error, Result};
pub use info::{Backend, Hardware, Info};
pub use launches::{Launches, Replay};
pub use module::{KernelResources, Module};
