//! The crate's errors.

use std::time::Duration;

/// How this operating system gets clang 19.
const CLANG_SOURCE: &str = if cfg!(target_os = "macos") {
    "`brew install llvm@19`; Apple's clang cannot compile kernels"
} else if cfg!(windows) {
    "`winget install LLVM.LLVM --version 19.1.7`"
} else {
    "on Debian or Ubuntu: `apt install clang-19`"
};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a compiler gave no code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// NVRTC is absent or cannot be loaded. Holds the reason.
    #[error(
        "cannot load NVRTC: {0}. Install the CUDA toolkit or run `pip install nvidia-cuda-nvrtc`, \
         or set VCL_NVRTC to the library or its folder"
    )]
    NvrtcMissing(String),
    /// clang is absent or cannot be started. Holds the reason.
    #[error(
        "cannot run clang: {0}. Install clang 19 ({CLANG_SOURCE}), or set VCL_CLANG to its path"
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
