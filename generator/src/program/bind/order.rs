//! Sorts, and the greatest few of each line.

use crate::program::build::Builder;
use crate::program::position::Position;
use crate::program::shape::{MAX_AXES, PerAxis};
use crate::program::window::Window;
use crate::program::{Expr, LineOp, NodeId, Outside, Reduction, Sorted, Span};
use crate::{Binary, Elem, Shape, Unary};

/// The fewest elements in a block, which keeps the search for its greatest at the speed of memory.
const LEAST_BLOCK: usize = 32;

/// All of a value's axes but the last, to which more can be added.
fn leading(shape: Shape) -> Window {
    Window::leading(shape.rank(), &shape.extents()[..shape.rank() - 1])
}

impl Builder {
    pub(super) fn sort(&mut self, a: NodeId, gives: Sorted, descending: bool) -> NodeId {
        let elem = match gives {
            Sorted::Values => self[a].elem,
            Sorted::Positions => Elem::U64,
        };
        self.push(
            Expr::Along(LineOp::Sort { gives, descending }, a),
            elem,
            self[a].shape,
        )
    }

    /// The `k` greatest of each line. A long line is cut into blocks, and only the `k` blocks with
    /// the greatest elements can hold them, so about `2 * sqrt(k * len)` elements are sorted.
    pub(super) fn top(&mut self, a: NodeId, gives: Sorted, k: usize) -> NodeId {
        let (shape, last) = (self[a].shape, self[a].shape.rank() - 1);
        let len = shape.extents()[last];
        let block = (len / k.max(1))
            .isqrt()
            .next_power_of_two()
            .max(LEAST_BLOCK);
        if k == 0 || (k + 1) * block > len / 2 || shape.rank() == MAX_AXES {
            return self.first_sorted(a, gives, k);
        }
        let blocks = leading(shape)
            .along(last, len / block, block)
            .along(last, block, 1);
        let blocks = self.window(a, blocks);
        let greatest = self.greatest_number(blocks);
        let best = self.first_sorted(greatest, Sorted::Positions, k);
        // In the order of the line, equal elements keep theirs.
        let best = self.sort(best, Sorted::Values, false);
        let places = self.candidates(best, block, len);
        let candidates = self.take(a, places);
        let found = self.first_sorted(candidates, gives, k);
        match gives {
            Sorted::Values => found,
            Sorted::Positions => self.take(places, found),
        }
    }

    fn first_sorted(&mut self, a: NodeId, gives: Sorted, k: usize) -> NodeId {
        let (sorted, shape) = (self.sort(a, gives, true), self[a].shape);
        self.window(sorted, leading(shape).along(shape.rank() - 1, k, 1))
    }

    /// The greatest of each line, which is NaN only if all are.
    fn greatest_number(&mut self, a: NodeId) -> NodeId {
        let (elem, kept) = (self[a].elem, self[a].shape.rank() - 1);
        if !elem.is_float() {
            return self.reduce(Reduction::Max, a, kept, Span::Whole);
        }
        let (is_nan, least) = (
            self.unary(Unary::IsNan, a),
            self.constant(elem, f64::NEG_INFINITY),
        );
        let numbers = self.select(is_nan, least, a);
        let greatest = self.reduce(Reduction::Max, numbers, kept, Span::Whole);
        let nans = self.cast(is_nan, Elem::U32);
        let all_nans = self.reduce(Reduction::Min, nans, kept, Span::Whole);
        let (has_none, nan) = (
            self.with_constant(Binary::Ne, all_nans, 0.0),
            self.constant(elem, f64::NAN),
        );
        self.select(has_none, nan, greatest)
    }

    /// The positions in the blocks that are `best`, and then those after the last whole block.
    fn candidates(&mut self, best: NodeId, block: usize, len: usize) -> NodeId {
        let last = self[best].shape.rank() - 1;
        let k = self[best].shape.extents()[last];
        let shape = self[best].shape;
        let shape = shape.with_extent(shape.rank() - 1, k * block + len % block);
        let at = self.position(Position::of(last), shape);
        let [shift, within, last_best, rest] =
            [block.ilog2() as usize, block - 1, k - 1, len / block]
                .map(|it| self.size(Elem::U64, it as i128));
        let slot = self.binary(Binary::Shr, at, shift);
        let (is_rest, slot) = (
            self.binary(Binary::Gt, slot, last_best),
            self.binary(Binary::Min, slot, last_best),
        );
        let chosen = self.take(best, slot);
        let number = self.select(is_rest, rest, chosen);
        let (start, within) = (
            self.binary(Binary::Shl, number, shift),
            self.binary(Binary::And, at, within),
        );
        self.binary(Binary::Add, start, within)
    }

    /// The elements of each line at that line's own positions, which are in range.
    fn take(&mut self, source: NodeId, positions: NodeId) -> NodeId {
        let shape = self[positions].shape;
        let gather = Expr::Gather {
            source,
            places: (0..shape.rank() - 1).collect(),
            indices: PerAxis::from_iter([positions]),
            // The tuner runs a nest on noise in place of these positions.
            outside: Outside::Zero,
        };
        self.push(gather, self[source].elem, shape)
    }
}
