//! NumPy's `.npy` files, as operands.

use std::path::Path;

use anyhow::Result;
use vcl::npy_format;
pub use vcl::npy_format::write;

use super::{Contents, Given, Layout};

pub(super) fn read(path: &Path) -> Result<Given> {
    let npy = npy_format::read(path)?;
    let mut given = Given::new(Some(npy.elem), npy.shape, Contents::Bytes(npy.bytes));
    if npy.layout == vcl::Layout::ColMajor {
        given.layout = Layout::ColMajor;
    }
    Ok(given)
}
