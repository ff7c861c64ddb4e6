//! The products of linear algebra, as sums, in the order of the text.

use super::frame::{Frame, Framed};
use crate::Binary;
use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::{Expr, NodeId, Reduction, Span};

impl Builder {
    /// The product of factors that were written without parentheses.
    pub(super) fn chain(&mut self, factors: &[Framed]) -> Framed {
        let (scalars, arrays): (Vec<_>, Vec<_>) = factors
            .iter()
            .partition(|&&factor| self.own(factor).is_empty());
        if arrays.len() < 2 {
            return self.left_to_right(factors);
        }
        let product = self.left_to_right(&arrays);
        if scalars.is_empty() {
            return product;
        }
        // Scaling comes last, where it fuses with the store of the product.
        let scale = self.left_to_right(&scalars);
        self.product(scale, product, Span::Whole)
    }

    /// The product of two arrays that depend on no bound index.
    pub(super) fn plain_product(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let frame = Frame::default();
        let [a, b] = [a, b].map(|id| Framed { id, frame });
        self.product(a, b, Span::Whole).id
    }

    fn left_to_right(&mut self, factors: &[Framed]) -> Framed {
        let mut product = factors[0];
        for (at, &factor) in factors.iter().enumerate().skip(1) {
            let last = at + 1 == factors.len();
            product = self.product(
                product,
                factor,
                if last { Span::Whole } else { Span::Chained },
            );
        }
        product
    }

    /// The product of anything but two vectors.
    fn product(&mut self, a: Framed, b: Framed, span: Span) -> Framed {
        let indices = a.frame.0.into_iter().chain(b.frame.0);
        let frame = Frame::of(indices, 0).expect("the whole chain has a frame");
        let (left, right) = (self.own(a), self.own(b));
        if left.is_empty() || right.is_empty() {
            let own = if left.is_empty() { right } else { left };
            let [a, b] = [a, b].map(|factor| self.align(factor, frame, &own));
            let id = self.binary(Binary::Mul, a, b);
            return Framed { id, frame };
        }
        if let Some(id) = self.product_with_inverse(a, b) {
            return Framed { id, frame };
        }
        // The terms have the axes of the batch, any rows, any columns, and the depth.
        let batches = [&left, &right].map(|own| &own[..own.len().saturating_sub(2)]);
        let batch = std::cmp::max_by_key(batches[0], batches[1], |batch| batch.len());
        let rows = &left[batches[0].len()..left.len() - 1];
        let cols = &right[batches[1].len() + 1..];
        let own = &[batch, rows, cols, &left[left.len() - 1..]].concat();
        let (col, depth) = (batch.len() + rows.len(), own.len() - 1);
        let a_places = PerAxis::from_iter((batch.len() - batches[0].len()..col).chain([depth]));
        let b_batch = batch.len() - batches[1].len()..batch.len();
        let b_places = PerAxis::from_iter(b_batch.chain([depth]).chain(col..depth));
        // A matrix comes before a vector, so that `x * A` and `A.t() * x` share a kernel.
        let mut factors = [(a, a_places), (b, b_places)];
        factors.sort_by_key(|(_, places)| places.len() == 1);
        let [a, b] = factors.map(|(factor, places)| self.lay(factor, frame, &places, own));
        let terms = self.binary(Binary::Mul, a, b);
        let id = self.reduce(Reduction::Sum, terms, frame.len() + own.len() - 1, span);
        Framed { id, frame }
    }

    /// Keeps a product from being regrouped with what uses it.
    pub(super) fn bracket(&mut self, id: NodeId) {
        if let Expr::Reduce {
            span: span @ Span::Whole,
            ..
        } = &mut self.nodes[id.0].expr
        {
            *span = Span::Bracketed;
        }
    }
}
