//! Results as Rust values.

use super::rank::{Rank0, Rank1, Rank2, TensorRank};
use crate::handle::Handle;
use crate::{Matrix, Scalar, Stored, Tensor, Vector};

/// A rank whose values of type `E` have an owner.
pub trait Output<E> {
    /// The owner.
    type Owner;

    /// Takes over a fresh buffer.
    fn wrap(result: Handle) -> Self::Owner;
}

macro_rules! outputs {
    ($($rank:ty $(where $axes:ident)? => $owner:ty;)*) => {$(
        impl<T: Stored $(, const $axes: usize)?> Output<T> for $rank {
            type Owner = $owner;

            fn wrap(result: Handle) -> $owner {
                <$owner>::from_handle(result)
            }
        }
    )*};
}

outputs! {
    Rank0 => Scalar<T>;
    Rank1 => Vector<T>;
    Rank2 => Matrix<T>;
    TensorRank<N> where N => Tensor<T, N>;
}
