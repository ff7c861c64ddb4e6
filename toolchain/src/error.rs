//! The crate's errors.

use std::time::Duration;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a compiler gave no code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// NVRTC is absent or cannot be loaded. Holds the reason.
    #[error(
        "cannot load NVRTC: {0}. Install the CUDA toolkit or run `pip install nvidia-cuda-nvrtc`, \
         or set VCL_NVRTC to libnvrtc.so or its folder"
    )]
    NvrtcMissing(String),
    /// clang is absent or cannot be started. Holds the reason.
    #[error(
        "cannot run clang: {0}. Install clang 19 (on Debian or Ubuntu: `apt install clang-19`), \
         or set VCL_CLANG to its path"
    )]
    ClangMissing(String),
    /// The compiler rejected the source.
    #[error("does not compile:\n{log}")]
    Compile {
        /// The compiler's messages.
        log: String,
    },
    /// The compiler ran past its time limit and was stopped.
    #[error("the compiler ran past its time limit of {0:?}")]
    Timeout(Duration),
}
