//! The language's reductions in terms of the primitive ones.

use vcl_syntax::tree::Reducer;

use crate::program::build::Builder;
use crate::program::shape::count;
use crate::program::{Expr, NodeId, Reduction, Span};
use crate::{Binary, Elem, Shape, Unary};

impl Builder {
    /// Reduces all but the first `kept` axes of `a`.
    pub(super) fn reduction(
        &mut self,
        reducer: Reducer,
        a: NodeId,
        kept: usize,
        span: Span,
    ) -> NodeId {
        let (elem, extents) = (self[a].elem, self[a].shape.extents());
        let (op, terms) = match reducer {
            Reducer::Norm2 | Reducer::NormFrobenius => {
                return self.push(Expr::Norm(a), elem, Shape::of(&extents[..kept]));
            }
            Reducer::Var => return self.variance(a, kept),
            Reducer::LogSumExp => return self.log_sum_exp(a, kept),
            Reducer::Sum | Reducer::Mean => (Reduction::Sum, a),
            Reducer::Min => (Reduction::Min, a),
            Reducer::Max => (Reduction::Max, a),
            Reducer::ArgMin => (Reduction::ArgMin, a),
            Reducer::ArgMax => (Reduction::ArgMax, a),
            Reducer::Norm1 => (Reduction::Sum, self.unary(Unary::Abs, a)),
            Reducer::NormInf => (Reduction::Max, self.unary(Unary::Abs, a)),
            Reducer::IndexNormInf => (Reduction::ArgMax, self.unary(Unary::Abs, a)),
            Reducer::Any => (Reduction::Max, self.cast(a, Elem::U32)),
            Reducer::All => (Reduction::Min, self.cast(a, Elem::U32)),
        };
        let reduced = self.reduce(op, terms, kept, span);
        match reducer {
            Reducer::Mean => {
                let count = self.size(elem, count(&extents[kept..]) as i128);
                self.binary(Binary::Div, reduced, count)
            }
            // The greatest of nothing is minus infinity.
            Reducer::NormInf => self.with_constant(Binary::Max, reduced, 0.0),
            Reducer::Any | Reducer::All => self.with_constant(Binary::Ne, reduced, 0.0),
            _ => reduced,
        }
    }
}
