//! The crate's errors.

use vcl_generator::bind::{self, ErrorKind};
use vcl_generator::program::fault::Fault;
use vcl_generator::templates::profile::Unfit;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each variant holds a message for people, whose wording may change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text given to [`Program::parse`](crate::Program::parse) is not a program.
    #[error("{0}")]
    Syntax(String),
    /// An operand is missing, is given twice, or is a target and cannot be written.
    #[error("{0}")]
    Operand(String),
    /// A rank or an element type that the operation does not take.
    #[error("{0}")]
    Type(String),
    /// Extents that disagree, are unknown, or are empty where that has no meaning.
    #[error("{0}")]
    Shape(String),
    /// A bad index, range or step, or a `swap` of views that partly overlap.
    #[error("{0}")]
    Range(String),
    /// A matrix turned out to be singular, not positive definite, or of too low a rank. The statement's
    /// results are not meaningful, and the device is still usable.
    #[error("{0}")]
    Singular(String),
    /// The operands lie on different devices.
    #[error("{0}")]
    DeviceMismatch(String),
    /// The device does not exist or cannot be opened.
    #[error("{0}")]
    NoDevice(String),
    /// An allocation failed. Nothing was written, and the device is still usable.
    #[error("{0}")]
    OutOfMemory(String),
    /// A forced profile is malformed, or does not fit the statement.
    #[error("{0}")]
    Profile(String),
    /// The device cannot do what was asked, such as `f64` arithmetic.
    #[error("{0}")]
    Unsupported(String),
    /// A setting has a value that cannot be used.
    #[error("{0}")]
    Setting(String),
    /// A search failed, or tuned results cannot be read.
    #[error("{0}")]
    Tuning(String),
    /// A file cannot be read or written, or is damaged.
    #[error("{0}")]
    File(String),
    /// The device's compiler rejected a kernel.
    #[error("a generated kernel does not build:\n{log}")]
    #[non_exhaustive]
    Build {
        /// The kernel's source.
        code: String,
        /// The compiler's messages.
        log: String,
    },
    /// A call to the driver failed.
    #[error("{0}")]
    Driver(String),
    /// A fault has made the device unusable for the rest of the process.
    #[error("the device was lost: {0}")]
    DeviceLost(String),
}

#[doc(hidden)]
impl From<vcl_runtime::Error> for Error {
    fn from(error: vcl_runtime::Error) -> Self {
        use vcl_runtime::Error as Runtime;
        match error {
            Runtime::NoDevice(message) => Self::NoDevice(message),
            Runtime::OutOfMemory(message) => Self::OutOfMemory(message),
            Runtime::Build { code, log, .. } => Self::Build { code, log },
            Runtime::Driver(message) => Self::Driver(message),
            Runtime::DeviceLost(message) => Self::DeviceLost(message),
            Runtime::Invalid(message) => Self::Unsupported(message),
        }
    }
}

#[doc(hidden)]
impl From<vcl_tuner::Error> for Error {
    fn from(error: vcl_tuner::Error) -> Self {
        match error {
            vcl_tuner::Error::Unfit(unfit) => unfit.into(),
            vcl_tuner::Error::Forced(message) => Self::Profile(message),
            vcl_tuner::Error::Unsupported(message) => Self::Unsupported(message),
            vcl_tuner::Error::Runtime(error) => error.into(),
            other => Self::Tuning(other.to_string()),
        }
    }
}

impl From<vcl_sparse::Error> for Error {
    fn from(error: vcl_sparse::Error) -> Self {
        match error {
            vcl_sparse::Error::Shape(message) => Self::Shape(message),
            vcl_sparse::Error::Range(message) => Self::Range(message),
            other => Self::Unsupported(other.to_string()),
        }
    }
}

#[doc(hidden)]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault.is_of_pivot() {
            true => Self::Singular(fault.to_string()),
            false => Self::Range(fault.to_string()),
        }
    }
}

#[doc(hidden)]
impl From<Unfit> for Error {
    fn from(unfit: Unfit) -> Self {
        Self::Profile(unfit.to_string())
    }
}

#[doc(hidden)]
impl From<vcl_syntax::Error> for Error {
    fn from(error: vcl_syntax::Error) -> Self {
        Self::Syntax(error.to_string())
    }
}

#[doc(hidden)]
impl From<bind::Error> for Error {
    fn from(error: bind::Error) -> Self {
        let message = error.to_string();
        match error.kind {
            ErrorKind::Type => Self::Type(message),
            ErrorKind::Shape => Self::Shape(message),
            ErrorKind::Range => Self::Range(message),
        }
    }
}
