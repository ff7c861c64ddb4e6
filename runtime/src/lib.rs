//! Internal to vcl: devices, buffers, compiling, launching and timing.
//!
//! A [`Device`] compiles a routine into a [`Module`]. [`Launches`] joins modules to the sizes
//! of one call, and can be enqueued any number of times on [`Buffer`]s of those sizes.

#[cfg(target_endian = "big")]
compile_error!("kernel arguments and buffers are laid out for little-endian hosts");

mod binaries;
mod block;
mod buffer;
mod cache_folder;
mod device;
mod discover;
mod driver;
mod error;
mod faults;
mod graph;
mod info;
mod launches;
mod loops;
mod mark;
mod module;
mod pinned;
mod pool;
mod preference;
mod shipping;
mod staging;
mod steps;

pub use binaries::keep_binaries;
pub use buffer::Buffer;
pub use cache_folder::{cache_dir, set_cache_dir};
pub use device::Device;
pub use discover::{Listing, Missing};
pub use driver::{Binary, Direction, Handle, KernelResources, Queue};
pub use error::{Error, Result};
pub use info::{Backend, Hardware, Info, Kind};
pub use launches::{Launches, Replay};
pub use mark::Mark;
pub use module::Module;
pub use pinned::{Pinned, Transfer};
pub use preference::Unusable;
pub use shipping::{compile_for_cuda, open_without_compiler};
pub use steps::Observer;
