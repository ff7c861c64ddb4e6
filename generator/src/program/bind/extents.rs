//! Extents that are unified before all of them are known.

use crate::Shape;

/// An extent, as a node of a union-find forest.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Free,
    Fixed(usize),
    SameAs(usize),
}

/// For each axis of a value, its position in the [`Extents`].
pub(super) type Axes = Vec<usize>;

#[derive(Default)]
pub(super) struct Extents(Vec<Extent>);

impl Extents {
    pub fn fresh(&mut self, extent: Extent) -> usize {
        self.0.push(extent);
        self.0.len() - 1
    }

    pub fn axes_of(&mut self, shape: Shape) -> Axes {
        let extents = shape.extents().into_iter();
        extents.map(|n| self.fresh(Extent::Fixed(n))).collect()
    }

    fn root(&mut self, axis: usize) -> usize {
        let mut root = axis;
        while let Extent::SameAs(next) = self.0[root] {
            root = next;
        }
        let mut at = axis;
        while let Extent::SameAs(next) = self.0[at] {
            self.0[at] = Extent::SameAs(root);
            at = next;
        }
        root
    }

    pub fn extent(&mut self, axis: usize) -> Option<usize> {
        let root = self.root(axis);
        match self.0[root] {
            Extent::Fixed(extent) => Some(extent),
            _ => None,
        }
    }

    /// Makes two extents one, if they can be.
    pub fn unify(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        match (self.0[a], self.0[b]) {
            _ if a == b => {}
            (Extent::Fixed(a), Extent::Fixed(b)) => return a == b,
            (Extent::Fixed(_), _) => self.0[b] = Extent::SameAs(a),
            _ => self.0[a] = Extent::SameAs(b),
        }
        true
    }
}
