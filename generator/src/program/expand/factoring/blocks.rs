//! Blocks of work matrices. Each is a view of one matrix, or has a first axis for a batch.

use std::ops::Range;

use crate::program::shape::count;
use crate::{Shape, View};

/// Work matrices have sides that are multiples of this, so that every block takes vector accesses.
const ALIGNMENT: usize = 4;

pub(super) fn padded(extent: usize) -> usize {
    extent.next_multiple_of(ALIGNMENT)
}

/// Where to cut a range that is longer than `leaf`, which is a power of two: near its middle, and
/// so that the tiles of products are full.
pub(super) fn middle(range: &Range<usize>, leaf: usize) -> usize {
    let unit = 1 << (range.len() / 4).clamp(1, 256).ilog2();
    range.start + range.len().div_ceil(2).next_multiple_of(leaf.max(unit))
}

/// The members of a batch of matrices, and their rows and columns.
pub(super) fn sides(shape: Shape) -> [usize; 3] {
    let extents = shape.extents();
    let (batch, own) = extents.split_at(extents.len() - 2);
    [count(batch), own[0], own[1]]
}

/// The shape of a work matrix with these sides.
pub(super) fn shape([members, rows, cols]: [usize; 3]) -> Shape {
    match members {
        1 => Shape::Matrix(rows, cols),
        _ => Shape::of(&[members, rows, cols]),
    }
}

impl View {
    pub(super) fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let mut extents = self.shape.extents();
        let last = extents.len() - 1;
        (extents[last - 1], extents[last]) = (rows.len(), cols.len());
        Self {
            shape: Shape::of(&extents),
            offset: self.offset
                + rows.start * self.strides[last - 1]
                + cols.start * self.strides[last],
            ..self
        }
    }

    /// Some of its rows, whole.
    pub(super) fn band(self, rows: Range<usize>) -> Self {
        self.block(rows, 0..sides(self.shape)[2])
    }

    /// Each matrix transposed.
    pub(super) fn turned(self) -> Self {
        match self.shape.rank() {
            2 => self.transposed(),
            _ => self.permuted(&[0, 2, 1]),
        }
    }

    /// The first column of each matrix, as a vector.
    pub(super) fn column(mut self) -> Self {
        let mut extents = self.shape.extents();
        extents.pop();
        (self.shape, self.strides[extents.len()]) = (Shape::of(&extents), 0);
        self
    }

    /// The diagonal of each square matrix.
    pub(super) fn diagonal(mut self) -> Self {
        let last = self.shape.rank() - 1;
        self.strides[last - 1] += self.strides[last];
        self.column()
    }

    /// The same matrices under a shape that only splits or merges the axes of a work matrix's batch, or
    /// adds or drops axes of one element.
    pub(super) fn like(self, shape: Shape) -> Self {
        self.reshaped(shape).expect("its members are evenly spaced")
    }
}
