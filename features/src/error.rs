//! The crate's errors.

use std::path::PathBuf;
use std::time::Duration;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a program could not be compiled or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// NVRTC is absent or cannot be loaded. Holds the reason.
    #[error("{}", vcl_toolchain::Error::NvrtcMissing(.0.clone()))]
    NvrtcMissing(String),
    /// clang is absent or cannot be started. Holds the reason.
    #[error("{}", vcl_toolchain::Error::ClangMissing(.0.clone()))]
    ClangMissing(String),
    /// The file is source or LLVM IR, and the crate was built without LLVM.
    #[error("only PTX can be read in this build: turn on the cargo feature `llvm`")]
    LlvmDisabled,
    /// The compiler rejected the source.
    #[error("does not compile:\n{log}")]
    Compile {
        /// The compiler's messages.
        log: String,
    },
    /// The compiler ran past its time limit and was stopped.
    #[error("the compiler ran past its time limit of {0:?}")]
    Timeout(Duration),
    /// Bitcode, IR or PTX is damaged, or is beyond a stated limit.
    #[error("{0}")]
    Invalid(String),
    /// The name is not that of a known NVIDIA architecture.
    #[error("unknown architecture `{0}`: expected a name such as sm_80, sm_90 or sm_90a")]
    Architecture(String),
    /// A running kernel did something wrong.
    #[error("kernel `{kernel}`: {message}")]
    #[non_exhaustive]
    Fault {
        /// The kernel's name.
        kernel: String,
        /// Which work-item did what.
        message: String,
        /// What `printf` had written by then.
        printed: Vec<u8>,
    },
    /// A launch was stopped, because it would not end within its total budget.
    #[error(
        "kernel `{kernel}`: its {groups} work-groups would execute about {instructions:.1e} \
         instructions, which is past the total budget of {budget:.1e}"
    )]
    TooLong {
        /// The kernel's name.
        kernel: String,
        /// The groups that were to run.
        groups: u64,
        /// Their instructions, estimated from the groups that did run.
        instructions: u64,
        /// The budget.
        budget: u64,
    },
    /// A file could not be read.
    #[error("cannot read {}: {reason}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        reason: std::io::Error,
    },
}

impl Error {
    /// Not a `From`, which would make an internal crate's type part of the public interface.
    pub(crate) fn from_toolchain(error: vcl_toolchain::Error) -> Self {
        match error {
            vcl_toolchain::Error::NvrtcMissing(reason) => Self::NvrtcMissing(reason),
            vcl_toolchain::Error::ClangMissing(reason) => Self::ClangMissing(reason),
            vcl_toolchain::Error::Compile { log } => Self::Compile { log },
            vcl_toolchain::Error::Timeout(limit) => Self::Timeout(limit),
        }
    }
}
