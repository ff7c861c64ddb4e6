//! The small words, in terms of element-wise work and reductions.

use vcl_syntax::tree::{Over, Reducer, Triangle};

use crate::program::build::Builder;
use crate::program::position::Position;
use crate::program::window::Window;
use crate::program::{NodeId, Reduction, Span};
use crate::{Binary, Elem, Shape, Unary};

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

    pub(super) fn eye(&mut self, elem: Elem, shape: Shape) -> NodeId {
        let one = self.constant(elem, 1.0);
        self.where_equal([0, 1].map(Position::of), one, shape)
    }

    pub(super) fn trace(&mut self, a: NodeId) -> NodeId {
        let extents = self[a].shape.extents();
        let (batch, sides) = extents.split_at(extents.len() - 2);
        let mut window = Window::corner(extents.len());
        for (axis, &extent) in batch.iter().enumerate() {
            window = window.along(axis, extent, 1);
        }
        let len = sides[0].min(sides[1]);
        let diagonal = self.window(
            a,
            window.with_axis(len, |axis| usize::from(axis >= batch.len())),
        );
        self.reduce(Reduction::Sum, diagonal, batch.len(), Span::Whole)
    }

    /// The other side is an exact zero, whatever the matrix holds there.
    pub(super) fn triangle(&mut self, a: NodeId, triangle: Triangle) -> NodeId {
        let (elem, shape) = (self[a].elem, self[a].shape);
        let [row, col] = [2, 1].map(|back| self.position(Position::of(shape.rank() - back), shape));
        let [far, near] = if triangle.lower {
            [row, col]
        } else {
            [col, row]
        };
        let (test, rest) = match triangle.unit {
            true => {
                let diagonal = self.binary(Binary::Eq, row, col);
                (Binary::Gt, self.cast(diagonal, elem))
            }
            false => (Binary::Ge, self.constant(elem, 0.0)),
        };
        let inside = self.binary(test, far, near);
        self.select(inside, a, rest)
    }
}
