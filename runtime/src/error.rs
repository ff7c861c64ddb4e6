//! The crate's errors.

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a device could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The device does not exist or cannot be opened. Holds the reason.
    #[error("{0}")]
    NoDevice(String),
    /// An allocation failed. The device is still usable.
    #[error("{0}")]
    OutOfMemory(String),
    /// The compiler rejected a source, or made a kernel that cannot be launched.
    #[error("a generated kernel does not build:\n{log}")]
    Build {
        /// The source.
        code: String,
        /// The compiler's messages.
        log: String,
        /// Whether the kernel compiled, but its groups are too large for what the compiler made of
        /// it, in lanes or in shared memory.
        over_limits: bool,
    },
    /// A call to the driver failed.
    #[error("{0}")]
    Driver(String),
    /// A fault has made the device unusable for the rest of the process.
    #[error("the device was lost: {0}")]
    DeviceLost(String),
    /// The caller broke a rule of this crate.
    #[error("{0}")]
    Invalid(String),
}
