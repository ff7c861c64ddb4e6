//! Why a sparse matrix cannot be made.

/// The most rows, columns or entries that a sparse matrix may have.
pub const LIMIT: usize = i32::MAX as usize;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sparse matrix cannot be made. Each variant holds a message for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The lengths of arrays, or the extents of matrices, disagree.
    #[error("{0}")]
    Shape(String),
    /// An index lies outside the matrix, or row pointers are out of order.
    #[error("{0}")]
    Range(String),
    /// There are more than 2^31 - 1 rows, columns or entries.
    #[error("{0}")]
    TooLarge(String),
}

/// Refuses a matrix with more than [`LIMIT`] rows, columns or entries.
pub fn check_size(rows: usize, cols: usize, entries: usize) -> Result<()> {
    for (count, what) in [(rows, "rows"), (cols, "columns"), (entries, "entries")] {
        if count > LIMIT {
            return Err(Error::TooLarge(format!(
                "a sparse matrix has at most {LIMIT} {what}, and this one needs at least {count}"
            )));
        }
    }
    Ok(())
}
