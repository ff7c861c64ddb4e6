//! Stores a value with its border of zeros, so that a CPU's sliding windows test no subscript.

use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::{Expr, Node, NodeId, Outside};
use crate::{Binary, Elem, Shape};

/// A copy is made if each of its elements is read this many times.
const LEAST_READS: usize = 6;

impl Builder {
    /// The same gather from a padded copy of its source, if its subscripts are affine and that pays.
    pub(super) fn padded_once(&mut self, node: &Node) -> Option<NodeId> {
        let Expr::Gather {
            source,
            places,
            indices,
            outside: Outside::Zero,
        } = node.expr
        else {
            return None;
        };
        let (extents, own) = (node.shape.extents(), self[source].shape);
        let range = |&index: &NodeId| {
            let [least, greatest] = self.affine_form(index, extents.len())?.range(&extents);
            let is_near = least.abs() < 1 << 40 && self[index].elem == Elem::I64;
            Some((
                least,
                usize::try_from(greatest - least + 1)
                    .ok()
                    .filter(|_| is_near)?,
            ))
        };
        let ranges: Vec<_> = indices.iter().map(range).collect::<Option<_>>()?;
        let lens = ranges.iter().map(|&(_, len)| len);
        let padded: Shape = own
            .extents()
            .into_iter()
            .take(places.len())
            .chain(lens)
            .collect();
        if padded.count() > node.shape.count() / LEAST_READS
            || padded.count() / 4 > own.count()
            || own.count() == 0
        {
            return None;
        }
        let (mut outer, mut inner) = (PerAxis::new(), PerAxis::new());
        for ((axis, index), (least, len)) in (places.len()..).zip(indices).zip(ranges) {
            let (counter, least) = (self.iota(len), self.size(Elem::I64, least));
            let counter = self.cast(counter, Elem::I64);
            let subscript = self.binary(Binary::Add, counter, least);
            inner.push(self.broadcast(subscript, &[axis], padded));
            outer.push(self.binary(Binary::Sub, index, least));
        }
        let copy = Expr::Gather {
            source,
            places: (0..places.len()).collect(),
            indices: inner,
            outside: Outside::Zero,
        };
        let source = self.push(copy, node.elem, padded);
        Some(self.push(
            Expr::Gather {
                source,
                places,
                indices: outer,
                outside: Outside::Never,
            },
            node.elem,
            node.shape,
        ))
    }
}
