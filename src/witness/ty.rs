//! Values of no size that carry a rank and an element type. Each method checks one rule.

use std::marker::PhantomData;

use super::integer::Integer;
use super::output::Output;
use super::rank::{
    Assign, Axes, ByScalar, Diag, Divide, ElementWise, Higher, Indexed, IsArray, IsMatrices,
    IsMatrix, IsScalar, IsVector, Lower, Picked, Product, Rank0, Rank1, Rank2, Swap, System,
};
use super::sparse::{IsDense, IsSparse};
use crate::handle::Handle;
use crate::{Element, Float, Stored};

/// The witness of a value of rank `R` and element type `E`.
pub struct Ty<R, E>(PhantomData<fn(R) -> E>);

/// The witness of an operation's two arguments.
pub struct Pair<A, E, B, F>(Ty<A, E>, Ty<B, F>);

/// A scalar with no element type yet.
pub const SCALAR: Ty<Rank0, ()> = Ty::ANY;
/// A vector with no element type yet.
pub const VECTOR: Ty<Rank1, ()> = Ty::ANY;
/// A matrix with no element type yet.
pub const MATRIX: Ty<Rank2, ()> = Ty::ANY;

/// Holds for `()` when two types are one. Having a single impl, it also drives inference.
#[diagnostic::on_unimplemented(
    message = "the element types differ: `{E}` and `{F}`",
    label = "needs one element type",
    note = "nothing converts implicitly; write a cast, such as `x as {E}`"
)]
pub trait Same<E, F> {}

#[diagnostic::do_not_recommend]
impl<E> Same<E, E> for () {}

/// The element type of masks.
#[diagnostic::on_unimplemented(
    message = "expected a mask, found `{Self}`",
    label = "applies to masks only",
    note = "a comparison makes a mask; `&` and `|` bind more tightly, so write `(a < b) & (c < d)`"
)]
pub trait Mask {}

#[diagnostic::do_not_recommend]
impl Mask for bool {}

/// The element types of subscripts, `%` and shifts.
#[diagnostic::on_unimplemented(
    message = "expected integers, found `{Self}`",
    note = "`as` converts"
)]
pub trait Whole {}

#[diagnostic::do_not_recommend]
impl<T: Integer> Whole for T {}

/// The element types that have bits to combine.
#[diagnostic::on_unimplemented(
    message = "expected a mask or integers, found `{Self}`",
    note = "a comparison makes a mask; `&` and `|` bind more tightly, so write `(a < b) & (c < d)`",
    note = "a power is `pow(x, y)`"
)]
pub trait Bits {}

#[diagnostic::do_not_recommend]
impl<T: Integer> Bits for T {}

#[diagnostic::do_not_recommend]
impl Bits for bool {}

impl<R, E> Clone for Ty<R, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, E> Copy for Ty<R, E> {}

/// Methods that check a bound and give a witness. A result's rank is a parameter, because a
/// projection that fails in a return type hides the method, and with it the table's message.
macro_rules! rules {
    ($($name:ident $(<$rank:ident>)? -> $out:ty where [$($bounds:tt)*];)*) => {
        $(
            #[doc = concat!("Requires `", stringify!($($bounds)*), "`.")]
            pub const fn $name $(<$rank>)? (self) -> $out
            where
                $($bounds)*
            {
                Ty::ANY
            }
        )*
    };
}

impl<R, E> Ty<R, E> {
    /// The only value.
    pub const ANY: Self = Self(PhantomData);

    rules! {
        number -> Self where [E: Element];
        float -> Self where [E: Float];
        mask -> Self where [E: Mask];
        stored -> Self where [E: Stored];
        integer -> Self where [E: Whole];
        bits -> Self where [E: Bits];
        scalar -> Self where [R: IsScalar];
        vector -> Self where [R: IsVector];
        matrix -> Self where [R: IsMatrix];
        matrices -> Self where [R: IsMatrices];
        array -> Self where [R: IsArray];
        dense -> Self where [R: IsDense];
        sparse -> Self where [R: IsSparse];
        lower<O> -> Ty<O, E> where [R: Lower<Out = O>];
        higher<O> -> Ty<O, E> where [R: Higher<Out = O>];
        diag<O> -> Ty<O, E> where [R: Diag<Out = O>];
    }

    /// The same rank with another element type.
    pub const fn typed<F>(self) -> Ty<R, F> {
        Ty::ANY
    }

    /// The same element type with another's rank.
    pub const fn ranked<S, F>(self, _like: Ty<S, F>) -> Ty<S, E> {
        Ty::ANY
    }

    /// This and a second argument. Checking them in a later call makes rustc report a table's
    /// message, and not a mismatched argument.
    pub const fn and<S, F>(self, other: Ty<S, F>) -> Pair<R, E, S, F> {
        Pair(self, other)
    }

    /// Gives this witness the type of another.
    pub const fn is(self, _other: Self) {}

    /// A closing expression's result, as the type that this witness stands for.
    pub fn wrap<O>(self, result: Handle) -> O
    where
        R: Output<E, Owner = O>,
    {
        R::wrap(result)
    }
}

impl<A, E, B, F> Pair<A, E, B, F> {
    rules! {
        element_wise<O> -> Ty<O, E> where [A: ElementWise<B, Out = O>, (): Same<E, F>];
        product<O> -> Ty<O, E> where [A: Product<B, Out = O>, (): Same<E, F>];
        system<O> -> Ty<O, E> where [A: System<B, Out = O>, (): Same<E, F>];
        divide<O> -> Ty<O, E> where [A: Divide<B, Out = O>, (): Same<E, F>];
        by_scalar<O> -> Ty<O, E> where [A: ByScalar<B, Out = O>, (): Same<E, F>];
        assign -> Ty<A, E> where [A: Assign<B>, (): Same<E, F>];
        swap -> Ty<A, E> where [A: Swap<B>, (): Same<E, F>];
        indexed -> Ty<A, E> where [A: Indexed<B>];
        picked<O> -> Ty<O, E> where [A: Picked<B, Out = O>];
        select<O> -> Ty<O, F> where [A: ElementWise<B, Out = O>];
        axes<O> -> Ty<O, ()> where [A: Axes<B, Out = O>];
    }
}
