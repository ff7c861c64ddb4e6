//! The products of linear algebra, as sums, in the order of the text.

use super::frame::{Frame, Framed};
use crate::Binary;
use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::{Expr, NodeId, Reduction, Span};

impl Builder {
    /// The product of factors that were written without parentheses, so hold at most one vector.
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
        let (first, second, own): ((_, &[usize]), (_, &[usize]), &[usize]) = match (&*left, &*right)
        {
            (&[rows, depth], &[_, cols]) => ((a, &[0, 2]), (b, &[2, 1]), &[rows, cols, depth]),
            (&[_, _], &[_]) => ((a, &[0, 1]), (b, &[1]), &left),
            (&[_], &[depth, cols]) => ((b, &[1, 0]), (a, &[1]), &[cols, depth]),
            _ => {
                let own: PerAxis = if left.is_empty() { right } else { left };
                let [a, b] = [a, b].map(|factor| self.align(factor, frame, &own));
                let id = self.binary(Binary::Mul, a, b);
                return Framed { id, frame };
            }
        };
        let [a, b] = [first, second].map(|(factor, places)| self.lay(factor, frame, places, own));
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
