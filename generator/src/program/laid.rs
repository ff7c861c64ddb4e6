//! Values that are laid along the indices of a larger one.

use crate::program::shape::PerAxis;
use crate::program::{Expr, Node, NodeId};

/// A value, with the index along which each of its axes lies.
pub(crate) type Laid = (NodeId, PerAxis);

/// What a value repeats or permutes. It may be given more indices than it has axes.
pub(crate) fn resolved(nodes: &[Node], (mut id, mut places): Laid) -> Laid {
    places.truncate(nodes[id.0].shape.rank());
    while let Expr::Broadcast(source, own) = nodes[id.0].expr {
        (id, places) = (source, own.iter().map(|&axis| places[axis]).collect());
    }
    (id, places)
}
