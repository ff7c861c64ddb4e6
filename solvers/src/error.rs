//! The crate's errors.

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a system was refused, or could not be worked on. An iteration that does not converge is no
/// error, but an [`Outcome`](crate::Outcome). Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The matrix, a vector or an option cannot be used.
    #[error("{0}")]
    Input(String),
    /// The preconditioner does not exist for this matrix.
    #[error("{name} cannot precondition this matrix: row {row} {fault}")]
    #[non_exhaustive]
    Preconditioner {
        /// The preconditioner, in words.
        name: &'static str,
        /// The first row at fault.
        row: usize,
        /// What is wrong with it.
        fault: String,
    },
    /// Another process of the job met an error, and this one stops with it.
    #[error("rank {rank} failed: {message}")]
    #[non_exhaustive]
    Elsewhere {
        /// The first process that failed.
        rank: usize,
        /// Its error.
        message: String,
    },
    /// The device failed, or an operator's own statements did.
    #[error(transparent)]
    Vcl(#[from] vcl::Error),
}

impl Error {
    pub(crate) fn in_row(name: &'static str, row: usize, fault: impl Into<String>) -> Self {
        let fault = fault.into();
        Self::Preconditioner { name, row, fault }
    }
}

impl From<vcl::CsrError> for Error {
    fn from(error: vcl::CsrError) -> Self {
        Self::Vcl(error.into())
    }
}
