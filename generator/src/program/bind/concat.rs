//! Joins values by reading each where it lies in the result, so that the join fuses with its uses.

use crate::program::build::Builder;
use crate::program::position::Position;
use crate::program::shape::PerAxis;
use crate::program::{Expr, NodeId, Outside};
use crate::{Binary, Elem, Shape};

impl Builder {
    /// Joins parts of one rank along an axis, to a value of this shape.
    pub(super) fn concat(&mut self, parts: &[NodeId], axis: usize, shape: Shape) -> NodeId {
        let len = |out: &Self, part: NodeId| out[part].shape.extents()[axis];
        let filled: Vec<_> = parts
            .iter()
            .copied()
            .filter(|&part| len(self, part) > 0)
            .collect();
        if filled.len() < 2 {
            return *filled.first().unwrap_or(&parts[0]);
        }
        // A gather indexes the last axis.
        let last = shape.rank() - 1;
        let places = PerAxis::from_iter((0..=last).filter(|&other| other != axis));
        let moved = PerAxis::from_iter((0..axis).chain([last]).chain(axis..last));
        let position = self.position(Position::of(axis), shape);
        let (mut joined, mut start) = (None, 0);
        for part in filled {
            let (elem, extents) = (self[part].elem, self[part].shape.extents());
            let turned = places
                .iter()
                .chain([&axis])
                .map(|&axis| extents[axis])
                .collect();
            let first = self.size(Elem::U64, start as i128);
            let gather = Expr::Gather {
                source: self.broadcast(part, &moved, turned),
                places,
                // Before the part, the index wraps to one that is too large.
                indices: PerAxis::from_iter([self.binary(Binary::Sub, position, first)]),
                outside: Outside::Zero,
            };
            let (own, is_before) = (
                self.push(gather, elem, shape),
                self.binary(Binary::Lt, position, first),
            );
            joined = Some(joined.map_or(own, |before| self.select(is_before, before, own)));
            start += extents[axis];
        }
        joined.expect("there are parts")
    }
}
