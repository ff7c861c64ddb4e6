//! The settings of the whole process, each of which overrides an environment variable.

use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The folder of compiled kernels and tuned results: the one given to [`set_cache_dir`], else
/// `VCL_CACHE_DIR`, else `vcl` in the user's cache folder. With none, nothing is kept.
pub fn cache_dir() -> Option<PathBuf> {
    vcl_runtime::cache_dir()
}

/// Keeps compiled kernels and tuned results in `path`, as `VCL_CACHE_DIR` does. Call it before
/// running a statement: a device keeps the store of tuned results that it first opened.
pub fn set_cache_dir(path: impl Into<PathBuf>) {
    vcl_runtime::set_cache_dir(path);
}

/// Compiles CUDA with the NVRTC library at `path`, as `VCL_NVRTC` does. Call it before opening
/// a CUDA device.
pub fn set_nvrtc(path: impl AsRef<Path>) -> Result<()> {
    vcl_toolchain::Nvrtc::set_path(path).map_err(|error| Error::Setting(error.to_string()))
}

/// Reads static features with the clang at `path`, as `VCL_CLANG` does. Only the cargo feature
/// `llvm` runs it.
pub fn set_clang(path: impl Into<PathBuf>) {
    vcl_toolchain::Clang::set_path(path);
}
