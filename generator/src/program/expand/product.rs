//! Finds matrix products among sums, however they are spelt.

use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::{Expr, Node, NodeId, Reduction, Span};
use crate::{Binary, Shape};

/// A batch of products with fewer cells each than this runs as a plain sum, since each member
/// would leave most of a tile empty.
const LEAST_BATCHED_CELLS: usize = 256;

impl Builder {
    /// Builds a sum as a product, if it sums one axis of two factors, each of which has an axis
    /// that the other lacks. The result's other axes are a batch.
    pub(super) fn matrix_product(&mut self, node: &Node) -> Option<NodeId> {
        let Expr::Reduce {
            op: Reduction::Sum,
            terms,
            span: Span::Whole | Span::Chained | Span::Bracketed,
        } = node.expr
        else {
            return None;
        };
        let Expr::Binary(Binary::Mul, a, b) = self[terms].expr else {
            return None;
        };
        let (&Expr::Broadcast(a, a_axes), &Expr::Broadcast(b, b_axes)) =
            (&self[a].expr, &self[b].expr)
        else {
            return None;
        };
        let (extents, depth) = (self[terms].shape.extents(), node.shape.rank());
        if extents.len() != depth + 1 || !a_axes.contains(&depth) || !b_axes.contains(&depth) {
            return None;
        }
        let own = |axes: PerAxis, others: PerAxis| {
            let own = axes.into_iter().filter(|axis| !others.contains(axis));
            own.max_by_key(|&axis| extents[axis])
        };
        let mut sides = [
            (a, a_axes, own(a_axes, b_axes)?),
            (b, b_axes, own(b_axes, a_axes)?),
        ];
        sides.sort_by_key(|&(.., own)| own);
        let [(a, a_axes, row), (b, b_axes, col)] = sides;
        let batch: PerAxis = (0..depth)
            .filter(|&axis| axis != row && axis != col)
            .collect();
        if !batch.is_empty() && extents[row].saturating_mul(extents[col]) < LEAST_BATCHED_CELLS {
            return None;
        }

        let with = |last: [usize; 2]| -> PerAxis { batch.into_iter().chain(last).collect() };
        let shape_of =
            |order: PerAxis| -> Shape { order.iter().map(|&axis| extents[axis]).collect() };
        let mut factor = |value: NodeId, axes: PerAxis, order: PerAxis| {
            let place = |axis| {
                order
                    .iter()
                    .position(|known| known == axis)
                    .expect("listed")
            };
            let places: PerAxis = axes.iter().map(place).collect();
            self.broadcast(value, &places, shape_of(order))
        };
        let left = factor(a, a_axes, with([row, depth]));
        let right = factor(b, b_axes, with([depth, col]));
        let order = with([row, col]);
        let product = self.push(Expr::Product(left, right), node.elem, shape_of(order));
        Some(self.broadcast(product, &order, node.shape))
    }
}
