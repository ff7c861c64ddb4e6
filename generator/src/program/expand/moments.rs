//! Sums of squared deviations from a mean, in the pass that finds that mean.
//!
//! With `d = x - x[0]` and `c` the mean of `d`, the sum of `(x - m)^2` is
//! `sum(d * d) - c * sum(d) + n * (x[0] + c - m)^2`. The shift is one of the `n` values, so the
//! subtraction cancels at most a factor of `n + 1`, which `f64` sums of `f32`s can afford.

use crate::program::build::Builder;
use crate::program::laid::{Laid, resolved};
use crate::program::shape::{PerAxis, count};
use crate::program::{Expr, Node, NodeId, Reduction, Span};
use crate::{Binary, Elem, Shape, Target, View};

/// Longer sums could cancel more bits than `f64` has to spare.
const LONGEST: usize = 1 << 28;

impl Builder {
    /// Builds such a sum, if it runs across the lines of a large operand or over all of it. The lines
    /// themselves stay resident while their own means are found.
    pub(super) fn in_one_pass(&mut self, node: &Node, target: &Target) -> Option<NodeId> {
        let Expr::Reduce {
            op: Reduction::Sum,
            terms,
            span: Span::Whole,
        } = node.expr
        else {
            return None;
        };
        let (shape, kept) = (self[terms].shape, node.shape.rank());
        let (terms, extents) = (self.laid(terms), shape.extents());
        let has_fast_doubles = target.capabilities.f64_slowdown.is_some_and(|it| it <= 2);
        let suits = has_fast_doubles
            && node.elem == Elem::F32
            && shape.count() >= target.large_cells()
            && count(&extents[kept..]) <= LONGEST;
        let [deviation, again] = self.operands_of(Binary::Mul, terms).filter(|_| suits)?;
        let [x, mean] = self.operands_of(Binary::Sub, deviation)?;
        let view = self.laid_view(x, shape)?;
        let [other, other_mean] = self.operands_of(Binary::Sub, again)?;
        let is_square = other_mean == mean && self.laid_view(other, shape) == Some(view);
        let (sum, _) = self.operands_of(Binary::Div, mean)?[0];
        let is_own_mean = match self[sum].expr {
            Expr::Reduce { terms, .. } => self
                .laid_view(self.laid(terms), shape)
                .is_some_and(|it| it.0 == view.0),
            _ => false,
        };
        let (view, statement) = view;
        let is_across = kept == 0 || view.strides[..kept].contains(&1);
        if !(is_square && is_own_mean && is_across && mean.1.iter().copied().eq(0..kept)) {
            return None;
        }

        let mut first = View {
            shape: node.shape,
            ..view
        };
        first.strides[kept..].fill(0);
        let [x, first] = [view, first].map(|view| {
            let load = self.add(Node {
                expr: Expr::Load(view),
                elem: view.elem,
                shape: view.shape,
                statement,
            });
            self.cast(load, Elem::F64)
        });
        let total = self.squared_deviations(x, first, mean.0);
        Some(self.cast(total, Elem::F32))
    }

    fn squared_deviations(&mut self, x: NodeId, first: NodeId, mean: NodeId) -> NodeId {
        let (shape, kept) = (self[x].shape, self[first].shape.rank());
        let shift = self.repeat(first, shape);
        let shifted = self.binary(Binary::Sub, x, shift);
        let squares = self.binary(Binary::Mul, shifted, shifted);
        let [sum, squares] =
            [shifted, squares].map(|it| self.reduce(Reduction::Sum, it, kept, Span::Whole));
        let len = self.size(Elem::F64, count(&shape.extents()[kept..]) as i128);
        let centre = self.binary(Binary::Div, sum, len);
        let excess = self.binary(Binary::Mul, centre, sum);
        let least = self.binary(Binary::Sub, squares, excess);
        let least = self.with_constant(Binary::Max, least, 0.0);

        let mean = self.cast(mean, Elem::F64);
        let distance = self.binary(Binary::Sub, first, mean);
        let distance = self.binary(Binary::Add, distance, centre);
        let square = self.binary(Binary::Mul, distance, distance);
        let more = self.binary(Binary::Mul, len, square);
        self.binary(Binary::Add, least, more)
    }

    fn laid(&self, id: NodeId) -> Laid {
        resolved(
            &self.nodes,
            (id, PerAxis::from_iter(0..self[id].shape.rank())),
        )
    }

    fn operands_of(&self, op: Binary, (id, places): Laid) -> Option<[Laid; 2]> {
        match self[id].expr {
            Expr::Binary(own, a, b) if own == op => {
                Some([a, b].map(|it| resolved(&self.nodes, (it, places))))
            }
            _ => None,
        }
    }

    /// The memory that a value of this shape loads, and the statement at which it does.
    fn laid_view(&self, (id, places): Laid, shape: Shape) -> Option<(View, usize)> {
        match self[id].expr {
            Expr::Load(view) if places.len() == shape.rank() => {
                Some((view.permuted(&places), self[id].statement))
            }
            _ => None,
        }
    }
}
