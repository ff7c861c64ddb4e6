//! Templates for the nests that run over the entries of a sparse matrix.
//!
//! | Template | Formats | Lanes |
//! |---|---|---|
//! | `csr` | `csr` | a few share each row |
//! | `shares` | `balanced` | a group reads a share of the entries, and then sums its rows in shared memory |
//! | `slices` | `sliced`, `blocks`, `diagonals` | each takes one row, or one row of blocks |
//! | `csr_product` | `csr` | a few share each row of a product with a dense matrix, along its columns |
//! | `entries` | `csr` | each takes one entry, to store it; a few share its dot product |
//!
//! In compressed rows, a kernel of its own first sums the pieces of very long rows. The main kernel
//! adds up those sums in place of such a row's entries, so it alone has the epilogue.

mod alone;
mod cells;
mod csr;
mod entries;
mod grid;
mod pieces;
mod product;
mod shares;
mod slices;
mod walk;

pub(super) use csr::Csr;
pub(super) use entries::Entries;
pub(super) use product::CsrProduct;
pub(super) use shares::Shares;
pub(super) use slices::Slices;
