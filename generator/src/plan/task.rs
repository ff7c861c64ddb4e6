//! Tasks: the writes of memory that a program is cut into.

use std::rc::Rc;

use vcl_sparse::layout::Format;

use crate::View;
use crate::program::panel::Panel;
use crate::program::sparse::Pattern;
use crate::program::{Cells, LineOp, NodeId, Reduction};

/// One write of memory. Its expression reads memory as the tasks before it leave it.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub work: Work,
    /// The `n`th task's own temporary is [`crate::Storage::Temporary`] `n`. Its strides here are
    /// nominal: the schedule picks its layout.
    pub target: View,
    /// Whether its temporary must have the very strides of `target`.
    pub pinned: bool,
    /// The entries that it runs over, if it is sparse. A map then writes a vector of them or their
    /// places in a matrix, a reduction sums each row's, and a product takes them as its left factor.
    pub over: Option<Entries>,
    /// The statement that it serves.
    pub statement: usize,
    pub scope: Scope,
    /// Whether it writes the flag that stops its loop, and so comes after all before it.
    pub breaks: bool,
}

/// A pattern in one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entries {
    pub pattern: Pattern,
    pub format: Format,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Map(NodeId),
    /// An [`crate::program::Expr::Scatter`], whose shape it runs over.
    Scatter(NodeId),
    Along(LineOp, NodeId),
    /// With the ends of a segment, if it has one.
    Reduce(Reduction, NodeId, Option<[NodeId; 2]>),
    /// As [`crate::program::Expr::Product`]. Each factor is unfolded from memory, or is in memory with
    /// a stride of 1 along one of its last two axes, or is [adjusted](super::adjust) from such a one.
    Product(NodeId, NodeId, Cells),
    Panel(Panel<NodeId>),
    /// Reduces each row of cells that are computed from [`crate::program::pair::Pair::Scores`].
    Pairs(Reduction, NodeId),
    /// The weights, values and mask of a [`crate::program::pair::Pair::Weighted`].
    Weighted(NodeId, NodeId, Option<NodeId>),
}

impl Work {
    pub fn operands(self) -> Vec<NodeId> {
        match self {
            Self::Map(value)
            | Self::Scatter(value)
            | Self::Along(_, value)
            | Self::Pairs(_, value)
            | Self::Reduce(_, value, None) => vec![value],
            Self::Reduce(_, value, Some([start, end])) => vec![value, start, end],
            Self::Product(a, b, _) => vec![a, b],
            Self::Panel(panel) => panel.operands().collect(),
            Self::Weighted(weights, values, mask) => {
                [weights, values].into_iter().chain(mask).collect()
            }
        }
    }

    /// The cells that it reduces, if they are those of a formula over pairs.
    pub fn pairs(self) -> Option<NodeId> {
        match self {
            Self::Pairs(_, cells) | Self::Weighted(cells, ..) => Some(cells),
            _ => None,
        }
    }
}

/// A stretch of a program with no start or end of a loop in it, and no `break`. Only the tasks
/// of one stretch can share a nest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Scope {
    /// Its first statement.
    pub start: usize,
    /// The statements that start the loops around it, outermost first.
    pub loops: Rc<[usize]>,
}
