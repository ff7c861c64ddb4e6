//! Tasks: the writes of memory that a program is cut into.

use std::rc::Rc;

use crate::View;
use crate::program::{NodeId, Reduction};

/// One write of memory. Its expression reads memory as the tasks before it leave it.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub work: Work,
    /// The `n`th task's own temporary is [`crate::Storage::Temporary`] `n`. Its strides here are
    /// nominal: the schedule picks its layout.
    pub target: View,
    /// The statement that it serves.
    pub statement: usize,
    pub scope: Scope,
    /// Whether it writes the flag that stops its loop, and so comes after all before it.
    pub breaks: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Map(NodeId),
    /// With the ends of a segment, if it has one.
    Reduce(Reduction, NodeId, Option<[NodeId; 2]>),
    /// Each factor is in memory, with a stride of 1 along one of its last two axes.
    Product(NodeId, NodeId),
}

impl Work {
    pub fn operands(self) -> Vec<NodeId> {
        match self {
            Self::Map(value) | Self::Reduce(_, value, None) => vec![value],
            Self::Reduce(_, value, Some([start, end])) => vec![value, start, end],
            Self::Product(a, b) => vec![a, b],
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
