//! Rust's integers and ranges, and integers on the device, as indices.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use vcl_generator::bind::Index;

use super::integer::Integer;
use super::rank::{Rank0, Rank1, Rank2, Rank3, Rank4, Rank5, Rank6};
use super::ty::Ty;
use crate::handle::Subscript;
use crate::{
    Matrix, MatrixMut, MatrixRef, Scalar, Stored, Tensor, TensorMut, TensorRef, Vector, VectorMut,
    VectorRef,
};

/// What can stand for an axis in a view.
#[diagnostic::on_unimplemented(
    message = "expected an integer or a range, found `{Self}`",
    label = "a subscript is a Rust integer or range, a `Scalar` or `Vector` of integers, or a mask"
)]
pub trait Pick {
    /// The rank that it leaves of the axis.
    type Rank;

    /// The value.
    fn index(&self) -> Subscript;
}

#[diagnostic::do_not_recommend]
impl<T: Integer> Pick for T {
    type Rank = Rank0;

    fn index(&self) -> Subscript {
        Subscript::Known(Index::At(self.value()))
    }
}

macro_rules! ranges {
    ($($range:ident $(<$t:ident>)?: |$this:pat_param| $start:expr, $end:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$t: Integer>)? Pick for $range$(<$t>)? {
            type Rank = Rank1;

            fn index(&self) -> Subscript {
                let $this = self;
                Subscript::Known(Index::Range { start: $start, end: $end })
            }
        }
    )*};
}

ranges! {
    Range<T>: |range| range.start.value(), Some(range.end.value());
    RangeInclusive<T>: |range| range.start().value(), Some(range.end().value() + 1);
    RangeFrom<T>: |range| range.start.value(), None;
    RangeTo<T>: |range| 0, Some(range.end.value());
    RangeToInclusive<T>: |range| 0, Some(range.end.value() + 1);
    RangeFull: |_| 0, None;
}

macro_rules! data {
    ($($rank:ident: $($data:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl<T: Stored + Integer> Pick for $data {
            type Rank = $rank;

            fn index(&self) -> Subscript {
                Subscript::Data(self.handle())
            }
        }
    )*)*};
}

data! {
    Rank0: Scalar<T>, &Scalar<T>, &mut Scalar<T>;
    Rank1: Vector<T>, &Vector<T>, &mut Vector<T>, VectorRef<'_, T>, VectorMut<'_, T>;
}

macro_rules! masks {
    ($($rank:ident: $owner:ty $(, $view:ty)*;)*) => {$(
        masks!(@each $rank: $owner, &$owner, &mut $owner $(, $view)*);
    )*};
    (@each $rank:ident: $($mask:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Pick for $mask {
            type Rank = $rank;

            fn index(&self) -> Subscript {
                Subscript::Data(self.handle())
            }
        }
    )*};
}

masks! {
    Rank1: Vector<bool>, VectorRef<'_, bool>, VectorMut<'_, bool>;
    Rank2: Matrix<bool>, MatrixRef<'_, bool>, MatrixMut<'_, bool>;
    Rank3: Tensor<bool, 3>, TensorRef<'_, bool, 3>, TensorMut<'_, bool, 3>;
    Rank4: Tensor<bool, 4>, TensorRef<'_, bool, 4>, TensorMut<'_, bool, 4>;
    Rank5: Tensor<bool, 5>, TensorRef<'_, bool, 5>, TensorMut<'_, bool, 5>;
    Rank6: Tensor<bool, 6>, TensorRef<'_, bool, 6>, TensorMut<'_, bool, 6>;
}

/// An index or a range, with the rank that it leaves.
pub fn pick<T: Pick>(pick: &T) -> (Subscript, Ty<T::Rank, ()>) {
    (pick.index(), Ty::ANY)
}

/// An integer, in the form that [`pick`] gives.
pub fn bound<T: Integer>(bound: &T) -> (Subscript, Ty<Rank0, ()>) {
    pick(bound)
}
