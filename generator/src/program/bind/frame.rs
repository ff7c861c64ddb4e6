//! Values inside closures, which have an axis for each bound index that they depend on.

use crate::Shape;
use crate::program::NodeId;
use crate::program::build::Builder;
use crate::program::shape::PerAxis;

/// A node whose first axes are bound indices, and whose others are those of its value in the text.
#[derive(Clone, Copy)]
pub(super) struct Framed {
    pub id: NodeId,
    pub frame: Frame,
}

/// Bound indices in ascending order, as positions in the tree's parameters, with their extents.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Frame(pub PerAxis<(usize, usize)>);

impl Frame {
    /// The frame of these indices, unless they are too many to leave `spare` axes.
    pub fn of(indices: impl IntoIterator<Item = (usize, usize)>, spare: usize) -> Option<Self> {
        let mut frame = PerAxis::new();
        for index in indices {
            if !frame.contains(&index) && frame.try_push(index).is_some() {
                return None;
            }
        }
        frame.sort();
        (frame.len() + spare <= frame.capacity()).then_some(Self(frame))
    }

    pub fn len(self) -> usize {
        self.0.len()
    }

    /// The shape of a node in this frame.
    pub fn around(self, own: &[usize]) -> Shape {
        let extents = self.0.into_iter().map(|(_, extent)| extent);
        extents.chain(own.iter().copied()).collect()
    }

    /// The axes that another frame's indices have in this one.
    pub fn places(self, inner: Self) -> PerAxis {
        let place = |index| self.0.iter().position(|known| known == index);
        inner
            .0
            .iter()
            .map(|index| place(index).expect("it is part of this frame"))
            .collect()
    }
}

impl Builder {
    /// The extents of a value, without its frame's.
    pub(super) fn own(&self, value: Framed) -> PerAxis {
        self[value.id].shape.extents().split_off(value.frame.len())
    }

    /// Moves a value into a wider frame, with its own axes at these places among `own`.
    pub(super) fn lay(
        &mut self,
        value: Framed,
        frame: Frame,
        places: &[usize],
        own: &[usize],
    ) -> NodeId {
        let mut all = frame.places(value.frame);
        all.extend(places.iter().map(|place| frame.len() + place));
        self.broadcast(value.id, &all, frame.around(own))
    }

    /// Makes a value an operand of element-wise work in a frame.
    pub(super) fn align(&mut self, value: Framed, frame: Frame, own: &[usize]) -> NodeId {
        if self[value.id].shape == Shape::Scalar {
            return value.id;
        }
        let places: PerAxis = (0..self.own(value).len()).collect();
        self.lay(value, frame, &places, own)
    }
}
