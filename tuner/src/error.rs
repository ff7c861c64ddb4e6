//! What can go wrong while choosing, tuning or sharing results.

use vcl_generator::templates::profile::Unfit;

/// An error of this crate. A candidate that fails is an [`crate::Outcome`] instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A profile does not fit a nest.
    #[error(transparent)]
    Unfit(#[from] Unfit),
    /// A profile that the user forced does not fit.
    #[error("{0}")]
    Forced(String),
    /// The device can run a nest under no profile.
    #[error("{0}")]
    Unsupported(String),
    /// The device refused.
    #[error(transparent)]
    Runtime(#[from] vcl_runtime::Error),
    /// A store has a later format than this version reads.
    #[error("{0}")]
    NewerStore(String),
    /// Anything else, in words for the user.
    #[error("{0}")]
    Failed(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;
