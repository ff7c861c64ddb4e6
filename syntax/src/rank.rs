//! Which ranks each operation takes. The trait tables behind the macros say the same to rustc.

use crate::tree::{Factoring, Op, Over, Reducer};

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
    /// A matrix, or a tensor as a batch of them.
    Matrices,
    /// A matrix or a batch of them, then a vector or a matrix for each.
    System,
    /// Values of one rank, none of which is a scalar.
    Alike,
    /// Anything from a vector up that can take one more axis.
    Repeated,
    /// A vector or a matrix.
    Diag,
    /// Anything but a scalar, then any scalar that it is padded with.
    Array,
    /// A value with this many axes, then subscripts that are scalars or vectors.
    Indexed(usize),
    /// Scalars.
    Scalars,
}

impl Rule {
    /// The rule of an operation.
    pub fn of(op: &Op) -> Self {
        use Reducer::{All, Any, LogSumExp, Max, Mean, Min, NormFrobenius, Sum, Var};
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
            | Op::Eye(_)
            | Op::Selection
            | Op::Reshape(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Clamp
            | Op::Select
            | Op::Cast(_) => Self::ElementWise,
            Op::Divide => Self::Divide,
            Op::ByScalar(_) => Self::ByScalar,
            Op::Product { .. } => Self::Product,
            Op::Closure(_) | Op::Random(..) => Self::Scalars,
            Op::Diag => Self::Diag,
            Op::Reduce(Sum | Mean | Min | Max | Any | All | Var | LogSumExp, Over::Whole)
            | Op::Softmax(Over::Whole)
            | Op::Extend(_) => Self::Array,
            Op::View(selectors) => Self::Indexed(selectors.len()),
            Op::Permute(axes) => Self::Indexed(axes.len()),
            Op::Diagonal(_) | Op::Values | Op::Dense => Self::Matrix,
            Op::Scan(_, over) | Op::Sort(_, over) | Op::TopK(_, over, _) => match over {
                Over::Whole => Self::Vectors,
                Over::Rows | Over::Cols => Self::Matrices,
            },
            Op::Factoring(Factoring::Solve | Factoring::LeastSquares) => Self::System,
            Op::Transpose
            | Op::Spd
            | Op::Factoring(_)
            | Op::Trace
            | Op::Triangle(_)
            | Op::Softmax(_)
            | Op::Reduce(NormFrobenius, _)
            | Op::Reduce(_, Over::Rows | Over::Cols) => Self::Matrices,
            Op::Dot | Op::Concat(_) => Self::Alike,
            Op::AsRows | Op::AsCols => Self::Repeated,
            Op::Outer | Op::Reduce(_, Over::Whole) => Self::Vectors,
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
            Self::Matrices => (ranks[0] >= 2, "takes a matrix"),
            Self::System => (
                ranks[0] >= 2 && (ranks[0] - 1..=ranks[0]).contains(&ranks[1]),
                "takes a matrix, and then right sides with as many axes or one fewer",
            ),
            Self::Alike => (
                ranks.iter().all(|&rank| rank > 0 && rank == ranks[0]),
                "takes vectors, or matrices or tensors of one rank",
            ),
            Self::Repeated => (
                (1..crate::MAX_RANK).contains(&ranks[0]),
                "takes a vector, or a batch of them with an axis to spare",
            ),
            Self::Diag => (matches!(ranks, [1 | 2]), "takes a vector or a matrix"),
            Self::Array if ranks[0] == 0 => (false, "takes a vector or a matrix"),
            Self::Array => (arrays.count() == 1, "pads with a scalar"),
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
