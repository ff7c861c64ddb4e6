//! Which ranks each operation takes. The trait tables behind the macros say the same to rustc.

use crate::tree::{Op, Over, Reducer};

/// What to call a value with this many axes.
pub const fn name(rank: usize) -> &'static str {
    match rank {
        0 => "a scalar",
        1 => "a vector",
        2 => "a matrix",
        _ => "a tensor",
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
    Diag,
    /// Anything but a scalar.
    Array,
    /// A value with this many axes, then subscripts that are scalars or vectors.
    Indexed(usize),
    /// Scalars.
    Scalars,
}

impl Rule {
    /// The rule of an operation.
    pub fn of(op: &Op) -> Self {
        use Reducer::{All, Any, Max, Mean, Min, NormFrobenius, Sum};
        match op {
            Op::Operand(_)
            | Op::Local
            | Op::Variable(_)
            | Op::Counter(_)
            | Op::Parameter(_)
            | Op::Given(_)
            | Op::Subscript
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
            Op::Closure(_) => Self::Scalars,
            Op::Diag => Self::Diag,
            Op::Reduce(Sum | Mean | Min | Max | Any | All, Over::Whole) => Self::Array,
            Op::View(selectors) => Self::Indexed(selectors.len()),
            Op::Transpose
            | Op::Values
            | Op::Dense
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
        let mut arrays = ranks.iter().filter(|&&rank| rank > 0);
        let has_tensor = ranks.iter().any(|&rank| rank > 2);
        let (holds, complaint) = match self {
            Self::ElementWise if has_tensor => (
                arrays
                    .next()
                    .is_none_or(|first| arrays.all(|rank| rank == first)),
                "takes values of one rank, and scalars",
            ),
            Self::Product if has_tensor => (
                ranks.contains(&0),
                "multiplies a tensor only by a scalar; write the sum with indices",
            ),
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
            Self::Diag => (matches!(ranks, [1 | 2]), "takes a vector or a matrix"),
            Self::Array => (ranks != [0], "takes a vector or a matrix"),
            Self::Indexed(1) if ranks[0] != 1 => (false, "takes a vector"),
            Self::Indexed(2) if ranks[0] != 2 => (false, "takes a matrix"),
            Self::Indexed(axes) if ranks[0] != axes => (false, "needs one subscript for each axis"),
            Self::Indexed(_) => (
                ranks[1..].iter().all(|&rank| rank < 2),
                "takes subscripts that are scalars or vectors",
            ),
            Self::Scalars => (arrays.next().is_none(), "needs a scalar for each element"),
        };
        if holds { Ok(()) } else { Err(complaint) }
    }
}
