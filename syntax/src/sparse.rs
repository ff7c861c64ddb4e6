//! Which operations take a sparse matrix.

use crate::tree::{Op, Over, Reducer};
use crate::{Binary, Unary};

/// Whether an operation's argument at this position may be sparse. Element-wise work must leave
/// an absent entry zero.
pub fn takes_sparse(op: &Op, position: usize) -> bool {
    use Unary::{
        Abs, Asin, Asinh, Atan, Atanh, Ceil, Erf, Expm1, Floor, Log1p, Neg, Relu, Round, Sign, Sin,
        Sinh, Sqrt, Tan, Tanh, Trunc,
    };
    match op {
        Op::Unary(
            Neg | Abs | Sign | Relu | Sqrt | Floor | Ceil | Round | Trunc | Expm1 | Log1p | Sin
            | Tan | Asin | Atan | Sinh | Tanh | Asinh | Atanh | Erf,
        )
        | Op::Binary(Binary::Mul)
        | Op::Product { .. }
        | Op::Local
        | Op::Variable(_)
        | Op::Cast(_)
        | Op::Transpose
        | Op::Diag
        | Op::Diagonal(_)
        | Op::Reduce(Reducer::Sum | Reducer::Mean, _)
        | Op::Reduce(Reducer::NormFrobenius, Over::Whole)
        | Op::Values
        | Op::Dense => true,
        Op::Binary(Binary::Div) | Op::Divide | Op::ByScalar(_) => position == 0,
        _ => false,
    }
}
