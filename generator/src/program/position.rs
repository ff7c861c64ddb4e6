//! Counters: the values that the masks of diagonal matrices compare.

use super::build::Builder;
use super::number::Input;
use super::{Expr, NodeId};
use crate::{Binary, Elem, Shape};

/// The value `start + step * i`, where `i` is an index, or just `start`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub index: Option<usize>,
    pub start: usize,
    pub step: usize,
}

impl Position {
    pub fn of(index: usize) -> Self {
        Self {
            index: Some(index),
            start: 0,
            step: 1,
        }
    }

    /// Its value where its index has the value `inner`.
    pub fn at(self, inner: Self) -> Self {
        Self {
            index: inner.index,
            start: self.start + self.step * inner.start,
            step: self.step * inner.step,
        }
    }
}

impl Builder {
    /// A position as a `u64` value, whose index is an axis of `shape`.
    pub fn position(&mut self, position: Position, shape: Shape) -> NodeId {
        let Some(axis) = position.index else {
            return self.size(Elem::U64, position.start as i128);
        };
        let mut value = self.iota(shape.extents()[axis]);
        for (op, by, neutral) in [
            (Binary::Mul, position.step, 1),
            (Binary::Add, position.start, 0),
        ] {
            if by != neutral {
                let by = self.size(Elem::U64, by as i128);
                value = self.binary(op, value, by);
            }
        }
        self.broadcast(value, &[axis], shape)
    }

    /// The position that a node is, along one of its axes, if it is one.
    pub fn as_position(&self, id: NodeId) -> Option<Position> {
        let size = |id: NodeId| match self[id].expr {
            Expr::Input(Input::Derived(number)) => usize::try_from(number.integer()?).ok(),
            _ => None,
        };
        let (mut id, mut position) = match self[id].expr {
            Expr::Broadcast(counter, places) if places.len() == 1 => {
                (counter, Position::of(places[0]))
            }
            Expr::Broadcast(counter, _) => (counter, Position::of(0)),
            _ => (id, Position::of(0)),
        };
        if let Some(start) = size(id) {
            return Some(Position {
                start,
                ..Position::default()
            });
        }
        for (op, part) in [
            (Binary::Add, &mut position.start),
            (Binary::Mul, &mut position.step),
        ] {
            if let Expr::Binary(own, value, by) = self[id].expr
                && own == op
            {
                (id, *part) = (value, size(by)?);
            }
        }
        // A bound index is an `i64`.
        if let (&Expr::Cast(counter), Elem::I64) = (&self[id].expr, self[id].elem) {
            id = counter;
        }
        (self[id].expr == Expr::Iota).then_some(position)
    }

    /// `value` where two positions are equal, and exact zeros elsewhere.
    pub fn where_equal(&mut self, positions: [Position; 2], value: NodeId, shape: Shape) -> NodeId {
        let [first, second] = positions.map(|position| self.position(position, shape));
        let equal = self.binary(Binary::Eq, first, second);
        let zero = self.constant(self[value].elem, 0.0);
        self.select(equal, value, zero)
    }
}
