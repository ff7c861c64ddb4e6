//! The Euclidean norm as sums that neither overflow nor underflow.

use crate::program::build::Builder;
use crate::program::{NodeId, Reduction, Span};
use crate::{Binary, Elem, Unary};

/// The constants of Blue's algorithm, as powers of two. Scaled squares are normal numbers, and
/// 2^40 of them can be summed, unless the norm itself overflows.
struct Scaling {
    /// Magnitudes below this are small.
    small: i32,
    /// Magnitudes above this are big.
    big: i32,
    /// What small magnitudes are multiplied by.
    up: i32,
    /// What big magnitudes are multiplied by.
    down: i32,
}

const SINGLE: Scaling = Scaling {
    small: -51,
    big: 43,
    up: 86,
    down: -66,
};

const DOUBLE: Scaling = Scaling {
    small: -484,
    big: 480,
    up: 563,
    down: -514,
};

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl Builder {
    /// Blue's algorithm: small, middling and big elements are scaled and summed apart, in one
    /// pass. NaN counts as middling, and the middling sum reaches every outcome but its being 0.
    pub(super) fn euclidean_norm(&mut self, a: NodeId, kept: usize) -> NodeId {
        let scaling = match self[a].elem {
            Elem::F64 => DOUBLE,
            _ => SINGLE,
        };
        let [small, middling, big] = self.scaled_sums(a, kept, &scaling);

        let lesser = self.add_square_scaled(middling, small, -scaling.up);
        let lesser = self.unary(Unary::Sqrt, lesser);
        let least = self.scaled_root(small, -scaling.up);
        let only_small = self.with_constant(Binary::Eq, middling, 0.0);
        let without_big = self.select(only_small, least, lesser);

        let greatest = self.add_square_scaled(big, middling, scaling.down);
        let greatest = self.scaled_root(greatest, -scaling.down);
        let has_big = self.with_constant(Binary::Gt, big, 0.0);
        self.select(has_big, greatest, without_big)
    }

    /// The sums of the scaled squares of small, middling and big elements.
    fn scaled_sums(&mut self, a: NodeId, kept: usize, scaling: &Scaling) -> [NodeId; 3] {
        let elem = self[a].elem;
        let magnitude = self.unary(Unary::Abs, a);
        let is_small = self.with_constant(Binary::Lt, magnitude, power_of_two(scaling.small));
        let is_big = self.with_constant(Binary::Gt, magnitude, power_of_two(scaling.big));
        let is_extreme = self.binary(Binary::Or, is_small, is_big);
        let zero = self.constant(elem, 0.0);
        let small = self.select(is_small, magnitude, zero);
        let middling = self.select(is_extreme, zero, magnitude);
        let big = self.select(is_big, magnitude, zero);
        let small = self.scaled(small, scaling.up);
        let big = self.scaled(big, scaling.down);
        [small, middling, big].map(|terms| {
            let squares = self.binary(Binary::Mul, terms, terms);
            self.reduce(Reduction::Sum, squares, kept, Span::Whole)
        })
    }

    fn scaled(&mut self, a: NodeId, exponent: i32) -> NodeId {
        self.with_constant(Binary::Mul, a, power_of_two(exponent))
    }

    /// `a + b * 4^exponent`, where `4^exponent` itself may be out of range.
    fn add_square_scaled(&mut self, a: NodeId, b: NodeId, exponent: i32) -> NodeId {
        let once = self.scaled(b, exponent);
        let twice = self.scaled(once, exponent);
        self.binary(Binary::Add, a, twice)
    }

    /// `sqrt(a) * 2^exponent`.
    fn scaled_root(&mut self, a: NodeId, exponent: i32) -> NodeId {
        let root = self.unary(Unary::Sqrt, a);
        self.scaled(root, exponent)
    }
}
