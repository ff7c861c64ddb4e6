//! Nests over the entries of a sparse matrix.
//!
//! The host reads a pattern from its structure, whatever the nest's format. `sums` has the loop
//! for plain products with a vector, and `entries` interprets any other pass.

mod entries;
mod product;
mod sums;

use std::ops::Range;

use vcl_sparse::layout::Structure;

pub(crate) use self::product::multiply;
use crate::memory::Places;
use crate::pass::Pass;

/// Runs the pass of a nest's cells over the entries of some rows.
pub(crate) fn sweep(
    pass: &Pass,
    memory: &Places<'_>,
    structure: &Structure,
    depth: usize,
    rows: Range<usize>,
) {
    if !sums::multiply_plainly(pass, memory, structure.pattern(), rows.clone()) {
        entries::interpret(pass, memory, structure, depth, rows);
    }
}
