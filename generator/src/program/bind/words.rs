//! The small words, in terms of element-wise work and reductions.

use vcl_syntax::tree::{Over, Reducer};

use crate::program::build::Builder;
use crate::program::window::Window;
use crate::program::{NodeId, Reduction, Span};
use crate::{Binary, Unary};

impl Builder {
    /// Applies an operation that keeps a value's rank to all its axes after the first `outer`, or
    /// to each of its rows or columns. The operation is told how many axes to leave alone.
    pub(super) fn along(
        &mut self,
        a: NodeId,
        over: Over,
        outer: usize,
        apply: impl FnOnce(&mut Self, NodeId, usize) -> NodeId,
    ) -> NodeId {
        let lines = self[a].shape.rank() - 1;
        match over {
            Over::Whole => apply(self, a, outer),
            Over::Rows => apply(self, a, lines),
            Over::Cols => {
                let turned = self.transpose(a);
                let result = apply(self, turned, lines);
                self.transpose(result)
            }
        }
    }

    /// A value less what a reduction of it gave.
    fn less(&mut self, a: NodeId, reduced: NodeId) -> NodeId {
        let repeated = self.repeat(reduced, self[a].shape);
        self.binary(Binary::Sub, a, repeated)
    }

    /// The mean is taken first, so that a large one cancels nothing.
    pub(super) fn variance(&mut self, a: NodeId, kept: usize) -> NodeId {
        let mean = self.reduction(Reducer::Mean, a, kept, Span::Whole);
        let deviations = self.less(a, mean);
        let squares = self.binary(Binary::Mul, deviations, deviations);
        self.reduction(Reducer::Mean, squares, kept, Span::Whole)
    }

    pub(super) fn log_sum_exp(&mut self, a: NodeId, kept: usize) -> NodeId {
        let greatest = self.reduce(Reduction::Max, a, kept, Span::Whole);
        // An infinity less itself would be NaN.
        let (is_finite, zero) = (
            self.unary(Unary::IsFinite, greatest),
            self.constant(self[a].elem, 0.0),
        );
        let shift = self.select(is_finite, greatest, zero);
        let shifted = self.less(a, shift);
        let terms = self.unary(Unary::Exp, shifted);
        let sum = self.reduce(Reduction::Sum, terms, kept, Span::Whole);
        let logarithm = self.unary(Unary::Log, sum);
        self.binary(Binary::Add, logarithm, shift)
    }

    pub(super) fn softmax(&mut self, a: NodeId, kept: usize) -> NodeId {
        let greatest = self.reduce(Reduction::Max, a, kept, Span::Whole);
        let shifted = self.less(a, greatest);
        let terms = self.unary(Unary::Exp, shifted);
        let sum = self.reduce(Reduction::Sum, terms, kept, Span::Whole);
        let sum = self.repeat(sum, self[a].shape);
        self.binary(Binary::Div, terms, sum)
    }

    pub(super) fn trace(&mut self, a: NodeId) -> NodeId {
        let extents = self[a].shape.extents();
        let (batch, sides) = extents.split_at(extents.len() - 2);
        let window = Window::leading(extents.len(), batch);
        let len = sides[0].min(sides[1]);
        let diagonal = self.window(
            a,
            window.with_axis(len, |axis| usize::from(axis >= batch.len())),
        );
        self.reduce(Reduction::Sum, diagonal, batch.len(), Span::Whole)
    }
}
