//! What a call gives for the names in its statements.

use crate::program::sparse::SparseOperand;
use crate::{Elem, Shape, View};

/// The most elements in any value, stored or not.
pub const MAX_ELEMENTS: u64 = 1 << 48;

/// What one of [`vcl_syntax::Tree::operands`] stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Device memory.
    View(View),
    /// A sparse matrix.
    Sparse(SparseOperand),
    /// A Rust number. The `n`th of these is [`crate::program::number::Input::Given`]`(n)`.
    Number(Elem),
}

/// What one of [`vcl_syntax::Tree::indices`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// An integer.
    At(i128),
    /// A Rust range, made half-open.
    Range {
        /// The first index.
        start: i128,
        /// One past the last index; the axis's extent if absent.
        end: Option<i128>,
    },
    /// Integers on the device: the operand at this position, which is after the tree's own.
    Data(usize),
}

/// What is known of an operand that has not been made yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Described {
    /// Everything.
    Typed(Elem, Shape),
    /// A sparse matrix.
    Sparse(Elem, Shape, Entries),
    /// Numbers that take the type that their use demands, else `f32`.
    Untyped {
        /// The rank and extents.
        shape: Shape,
        /// Whether only a float can hold them.
        fractional: bool,
    },
    /// Nothing: it is to be created by its first assignment.
    Missing,
}

/// What is known of a sparse operand's pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entries {
    /// A number that it shares with the operands of an equal pattern, and with no others.
    pub matrix: usize,
    /// How many entries it has.
    pub count: usize,
}
