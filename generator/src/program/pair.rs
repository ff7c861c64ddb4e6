//! The parts of a formula over pairs of lines, whose cells are reduced without being stored.

use super::{NodeId, Reduction};
use crate::Target;

/// Kernels count rows and columns below this in 32 bits, with room to run past an end.
pub(crate) const MAX_EXTENT: usize = 1 << 30;

/// The longest line, of either product, that a group keeps at hand. The sums of the second
/// take registers, and so may be only half as many in `f64`.
const MAX_LINE: usize = 256;

/// The rows and columns of the smallest tile, and the lanes of its group.
pub(crate) const LEAST_TILE: usize = 16;
pub(crate) const LEAST_LANES: usize = 64;

/// Whether the smallest tile fits a device, where the scores and the weighted values have lines of
/// these lengths and elements of these sizes.
pub(crate) fn fits(target: &Target, [depth, breadth]: [usize; 2], bytes: [usize; 2]) -> bool {
    // This covers the padding of lines, the tile of weights, and what lanes exchange.
    const BESIDES: usize = 14 << 10;
    depth.max(breadth) <= MAX_LINE
        && breadth * bytes[1] <= 4 * MAX_LINE
        && LEAST_TILE * (2 * depth * bytes[0] + breadth * bytes[1]) + BESIDES <= target.shared_bytes
        && target.max_group_size >= LEAST_LANES
}

/// A node that only [`super::expand`] makes. The cells have the axes of a batch, then rows and
/// columns. They feed element-wise work, and then only a reduction of each row or a
/// [`Pair::Weighted`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pair {
    /// A scalar that stands for an element of the left line, which is 0, or of the right.
    Line(usize),
    /// Each cell reduces a formula along its row's line and its column's.
    Scores {
        /// A sum, a minimum or a maximum.
        op: Reduction,
        /// A scalar that is computed from both [`Pair::Line`]s.
        term: NodeId,
        /// The lines of the rows and of the columns, each after the axes of the batch.
        lines: [NodeId; 2],
    },
    /// The matrix product of cells and stored values.
    Weighted {
        /// The cells.
        weights: NodeId,
        /// A line for each of their columns, after the axes of the batch.
        values: NodeId,
        /// A scalar mask that holds if all the values are finite. Only then does a weight of zero
        /// add nothing, so that it may be skipped.
        is_finite: Option<NodeId>,
    },
}

impl Pair {
    /// The same over other operands.
    pub fn map(self, mut f: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Line(_) => self,
            Self::Scores { op, term, lines } => Self::Scores {
                op,
                term: f(term),
                lines: lines.map(f),
            },
            Self::Weighted {
                weights,
                values,
                is_finite,
            } => Self::Weighted {
                weights: f(weights),
                values: f(values),
                is_finite: is_finite.map(f),
            },
        }
    }
}
