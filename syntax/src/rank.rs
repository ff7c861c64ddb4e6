//! Which ranks each operation takes. The trait tables behind the macros say the same to rustc.

use crate::tree::{Op, Over, Reducer};

/// What to call a value with this many axes.
pub const fn name(rank: usize) -> &'static str {
    match rank {
        0 => "a scalar",
        1 => "a vector",
        _ => "a matrix",
    }
}

/// The ranks that an operation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Arguments of one rank, and scalars.
    ElementWise,
    /// At least one scalar.
    Divide,
    /// Anything, then a scalar.
    ByScalar,
    /// Anything but two vectors.
    Product,
    /// Vectors.
    Vectors,
    /// A matrix.
    Matrix,
    /// A vector or a matrix.
    Array,
}

impl Rule {
    /// The rule of an operation.
    pub fn of(op: &Op) -> Self {
        use Reducer::{All, Any, Max, Mean, Min, NormFrobenius, Sum};
        match op {
            Op::Operand(_)
            | Op::Local
            | Op::Literal(_)
            | Op::Iota(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Clamp
            | Op::Select
            | Op::Cast(_) => Self::ElementWise,
            Op::Divide => Self::Divide,
            Op::ByScalar(_) => Self::ByScalar,
            Op::Product { .. } => Self::Product,
            Op::Diag | Op::Reduce(Sum | Mean | Min | Max | Any | All, Over::Whole) => Self::Array,
            Op::View(selectors) if selectors.len() == 1 => Self::Vectors,
            Op::View(_)
            | Op::Transpose
            | Op::Diagonal(_)
            | Op::Reduce(NormFrobenius, _)
            | Op::Reduce(_, Over::Rows | Over::Cols) => Self::Matrix,
            Op::Dot | Op::Outer | Op::AsRows | Op::AsCols | Op::Reduce(_, Over::Whole) => {
                Self::Vectors
            }
        }
    }

    /// Checks the arguments' ranks. The error completes a sentence that starts with the operator.
    pub fn check(self, ranks: &[usize]) -> Result<(), &'static str> {
        let (holds, complaint) = match self {
            Self::ElementWise => (
                !(ranks.contains(&1) && ranks.contains(&2)),
                "cannot combine a vector with a matrix unless `as_rows` or `as_cols` repeats it",
            ),
            Self::Divide => (
                ranks.contains(&0),
                "needs a scalar on one side; `./` divides element by element",
            ),
            Self::ByScalar => (
                ranks.last() == Some(&0),
                "needs a scalar on its right; `.*=` and `./=` work element by element",
            ),
            Self::Product => (
                ranks != [1, 1],
                "cannot multiply two vectors; use `dot(x, y)`, `x .* y` or `outer(x, y)`",
            ),
            Self::Vectors if ranks.len() == 1 => (ranks == [1], "takes a vector"),
            Self::Vectors => (ranks == [1, 1], "takes two vectors"),
            Self::Matrix => (ranks == [2], "takes a matrix"),
            Self::Array => (ranks != [0], "takes a vector or a matrix"),
        };
        if holds { Ok(()) } else { Err(complaint) }
    }
}
