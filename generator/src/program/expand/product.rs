//! Finds matrix products among sums, however they are spelt.

use crate::program::build::Builder;
use crate::program::shape::{PerAxis, count};
use crate::program::{Expr, Node, NodeId, Reduction, Span};
use crate::{Binary, Shape};

/// A batch of products with fewer cells each than this runs as a plain sum, since each member
/// would leave most of a tile empty.
const LEAST_BATCHED_CELLS: usize = 256;

/// The most nodes of a factor that are searched for a sliding window.
const SEARCHED_NODES: usize = 64;

/// A factor, and the axis of the terms along which each of its own lies.
type Factor = (NodeId, PerAxis);

impl Builder {
    /// Builds a sum as a product, if it sums axes that two factors share, each of which also has an
    /// axis that the other lacks. The result's other axes are a batch.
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
        let (extents, kept) = (self[terms].shape.extents(), node.shape.rank());
        let mut depth = PerAxis::from_iter(kept..extents.len());
        let is_shared = depth
            .iter()
            .all(|axis| a_axes.contains(axis) && b_axes.contains(axis));
        // Merging the axes of a sliding window would unfold it in memory.
        if !is_shared || depth.len() > 1 && [a, b].iter().any(|&factor| self.slides(factor)) {
            return None;
        }
        let larger = std::cmp::max_by_key((a, a_axes), (b, b_axes), |&(factor, _)| {
            self[factor].shape.count()
        });
        self.sort_by_stride(&mut depth, larger);
        let mut sides = [
            (
                (a, a_axes),
                self.own_axes((a, a_axes), b_axes, depth.len() > 1)?,
            ),
            (
                (b, b_axes),
                self.own_axes((b, b_axes), a_axes, depth.len() > 1)?,
            ),
        ];
        sides.sort_by_key(|(_, own)| own[own.len() - 1]);
        let [(a, rows), (b, cols)] = sides;
        let batch = PerAxis::from_iter(
            (0..kept).filter(|axis| !rows.contains(axis) && !cols.contains(axis)),
        );
        let shape_of =
            |axes: &[usize]| -> Shape { axes.iter().map(|&axis| extents[axis]).collect() };
        let cells = shape_of(&[&rows[..], &cols].concat()).count();
        if !batch.is_empty() && cells < LEAST_BATCHED_CELLS {
            return None;
        }

        let merged = |last: [PerAxis; 2]| -> Shape {
            let sides = last.map(|axes| count(&shape_of(&axes).extents()));
            batch
                .iter()
                .map(|&axis| extents[axis])
                .chain(sides)
                .collect()
        };
        let mut factor = |(value, axes): Factor, last: [PerAxis; 2]| {
            let order = [&batch[..], &last[0], &last[1]].concat();
            // It is merged before it is repeated, so that a copy is no larger than it is.
            let own = PerAxis::from_iter(order.iter().copied().filter(|axis| axes.contains(axis)));
            let place = |order: &[usize], axis| {
                order
                    .iter()
                    .position(|known| known == axis)
                    .expect("listed")
            };
            let places: PerAxis = axes.iter().map(|axis| place(&own, axis)).collect();
            let (sorted, whole) = (self.broadcast(value, &places, shape_of(&own)), merged(last));
            let leading = own.len() - last[0].len() - last[1].len();
            let places = own[..leading].iter().map(|axis| place(&order, axis));
            let places: PerAxis = places.chain([batch.len(), batch.len() + 1]).collect();
            let matrices = self.reshape(
                sorted,
                places.iter().map(|&place| whole.extents()[place]).collect(),
            );
            self.broadcast(matrices, &places, whole)
        };
        let (left, right) = (factor(a, [rows, depth]), factor(b, [depth, cols]));
        let order = [&batch[..], &rows, &cols].concat();
        let product = self.push(Expr::Product(left, right), node.elem, merged([rows, cols]));
        let product = self.reshape(product, shape_of(&order));
        Some(self.broadcast(product, &order, node.shape))
    }

    /// The axes that one factor's side of the product merges. Unless the factors are copied anyway,
    /// that is only its longest, which leaves the work after the product to fuse with it.
    fn own_axes(&self, factor: Factor, others: PerAxis, all: bool) -> Option<PerAxis> {
        let (value, axes) = factor;
        let own = axes
            .into_iter()
            .zip(self[value].shape.extents())
            .filter(|(axis, _)| !others.contains(axis));
        let own: PerAxis<(usize, usize)> = own.collect();
        let (longest, _) = own.into_iter().max_by_key(|&(_, extent)| extent)?;
        let mut own = PerAxis::from_iter(
            own.into_iter()
                .map(|(axis, _)| axis)
                .filter(|&axis| all || axis == longest),
        );
        own.sort();
        Some(own)
    }

    /// Puts axes in the order in which a factor's memory has them, if it is in memory.
    fn sort_by_stride(&self, axes: &mut PerAxis, (value, own): Factor) {
        if let Expr::Load(view) = self[value].expr {
            let stride = |axis: &usize| {
                own.iter()
                    .position(|it| it == axis)
                    .map(|at| view.strides[at])
            };
            axes.sort_by_key(|axis| std::cmp::Reverse(stride(axis)));
        }
    }

    /// Whether a value may have many more elements than the memory that it is made from.
    fn slides(&self, id: NodeId) -> bool {
        let (mut pending, mut searched) = (vec![id], 0);
        while let Some(id) = pending.pop() {
            let (node, larger) = (&self[id], |source: NodeId| {
                self[id].shape.count() > self[source].shape.count()
            });
            let slides = match node.expr {
                Expr::Load(view) if view.shape.count() > 0 => {
                    view.shape.count()
                        > 1 + view
                            .axes()
                            .map(|(extent, stride)| (extent - 1) * stride)
                            .sum::<usize>()
                }
                Expr::Window(source, _) | Expr::Gather { source, .. } => larger(source),
                Expr::Unary(..)
                | Expr::Binary(..)
                | Expr::Select(..)
                | Expr::Cast(_)
                | Expr::Broadcast(..) => {
                    pending.extend(node.expr.operands());
                    searched += 1;
                    searched > SEARCHED_NODES
                }
                _ => false,
            };
            if slides {
                return true;
            }
        }
        false
    }
}
