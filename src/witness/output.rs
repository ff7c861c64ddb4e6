//! Results as Rust values.

use super::rank::{Rank0, Rank1, Rank2, Rank3, Rank4, Rank5, Rank6};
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
    ($($rank:ident => $owner:ty;)*) => {$(
        impl<T: Stored> Output<T> for $rank {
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
    Rank3 => Tensor<T, 3>;
    Rank4 => Tensor<T, 4>;
    Rank5 => Tensor<T, 5>;
    Rank6 => Tensor<T, 6>;
}
