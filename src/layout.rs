//! How the elements of a dense array lie in memory.

/// The order of a matrix's elements in memory. Statements mix layouts freely.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Row after row.
    #[default]
    RowMajor,
    /// Column after column.
    ColMajor,
}
