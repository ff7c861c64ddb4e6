//! Determinants, from the factors of LU.

use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::window::Window;
use crate::program::{Expr, LineOp, NodeId, Reduction, Span};
use crate::{Binary, Elem, Unary};

impl Builder {
    pub(super) fn log_abs_det(&mut self, pivots: NodeId) -> NodeId {
        let sizes = self.unary(Unary::Abs, pivots);
        let logarithms = self.unary(Unary::Log, sizes);
        self.sum_of_lines(logarithms)
    }

    /// Powers of two are taken out of the pivots so that their running product stays near 1. Only the
    /// result itself can then overflow or underflow.
    pub(super) fn det(&mut self, pivots: NodeId, order: NodeId) -> NodeId {
        let (elem, shape) = (self[pivots].elem, self[pivots].shape);
        let sizes = self.unary(Unary::Abs, pivots);
        let logarithms = self.unary(Unary::Log2, sizes);
        let (is_finite, zero) = (
            self.unary(Unary::IsFinite, logarithms),
            self.constant(elem, 0.0),
        );
        let logarithms = self.select(is_finite, logarithms, zero);
        let running = self.push(
            Expr::Along(LineOp::Scan(Binary::Add), logarithms),
            elem,
            shape,
        );
        let before = self.binary(Binary::Sub, running, logarithms);
        let [running, before] = [running, before].map(|it| self.unary(Unary::Round, it));
        let removed = self.binary(Binary::Sub, before, running);
        let scaled = self.times_power_of_two(pivots, removed);
        let products = self.push(Expr::Along(LineOp::Scan(Binary::Mul), scaled), elem, shape);

        let (extents, last) = (shape.extents(), shape.rank() - 1);
        let lines = Window::leading(last + 1, &extents[..last]);
        let origin = PerAxis::from_iter((0..last).map(|_| 0).chain([extents[last] - 1]));
        let (product, removed) = (
            self.window(products, lines.starting_at(&origin)),
            self.sum_of_lines(removed),
        );
        let exponent = self.unary(Unary::Neg, removed);
        let size = self.times_power_of_two(product, exponent);
        let (is_odd, negated) = (self.is_odd(order), self.binary(Binary::Sub, zero, size));
        self.select(is_odd, negated, size)
    }

    fn sum_of_lines(&mut self, a: NodeId) -> NodeId {
        self.reduce(Reduction::Sum, a, self[a].shape.rank() - 1, Span::Whole)
    }

    /// `a * 2^exponent`, where that power itself may be out of range.
    fn times_power_of_two(&mut self, a: NodeId, exponent: NodeId) -> NodeId {
        let limit = if self[a].elem == Elem::F64 {
            2040.0
        } else {
            250.0
        };
        let exponent = self.with_constant(Binary::Min, exponent, limit);
        let exponent = self.with_constant(Binary::Max, exponent, -limit);
        let half = self.with_constant(Binary::Mul, exponent, 0.5);
        let first = self.unary(Unary::Trunc, half);
        let second = self.binary(Binary::Sub, exponent, first);
        [first, second].into_iter().fold(a, |a, part| {
            let power = self.unary(Unary::Exp2, part);
            self.binary(Binary::Mul, a, power)
        })
    }

    /// Whether a permutation has an odd number of pairs out of order.
    fn is_odd(&mut self, order: NodeId) -> NodeId {
        let (extents, last) = (self[order].shape.extents(), self[order].shape.rank() - 1);
        let pairs = extents.into_iter().chain([extents[last]]).collect();
        let [first, second] = [last, last + 1]
            .map(|axis| self.broadcast(order, &PerAxis::from_iter((0..last).chain([axis])), pairs));
        let [row, col] = self.places(pairs);
        let (is_earlier, is_greater) = (
            self.binary(Binary::Lt, row, col),
            self.binary(Binary::Gt, first, second),
        );
        let is_inverted = self.binary(Binary::And, is_earlier, is_greater);
        let ones = self.cast(is_inverted, Elem::U32);
        let count = self.reduce(Reduction::Sum, ones, last, Span::Whole);
        let parity = self.with_constant(Binary::And, count, 1.0);
        self.with_constant(Binary::Ne, parity, 0.0)
    }
}
