//! Rust values as operands.

use super::Ty;
use super::rank::{Rank0, Rank1, Rank2, TensorRank};
use crate::handle::Handle;
use crate::{
    Matrix, MatrixMut, MatrixRef, Scalar, Stored, Tensor, TensorMut, TensorRef, Vector, VectorMut,
    VectorRef,
};

/// What can be named in a statement. These are methods so that rustc reborrows and dereferences
/// for them.
pub trait Operand {
    /// The rank.
    type Rank;
    /// The element type.
    type Elem;

    /// A handle to read through, and its witness.
    fn as_vcl_operand(&self) -> (Handle, Ty<Self::Rank, Self::Elem>);

    /// A handle to write through, and its witness.
    fn as_vcl_target(&mut self) -> (Handle, Ty<Self::Rank, Self::Elem>)
    where
        Self: Target,
    {
        self.as_vcl_operand()
    }
}

/// An operand that can be written.
#[diagnostic::on_unimplemented(
    message = "cannot assign to `{Self}`",
    label = "not writable memory on a device",
    note = "a target is a `Scalar`, `Vector`, `Matrix` or `Tensor`, or a view from `view_mut`"
)]
pub trait Target {}

macro_rules! operands {
    ($($operand:ty $(where $axes:ident)?: $rank:ty $(, $target:ident)?;)*) => {$(
        // With no bound here, rustc says which one a generic `T` lacks.
        impl<T $(, const $axes: usize)?> Operand for $operand {
            type Rank = $rank;
            type Elem = T;

            fn as_vcl_operand(&self) -> (Handle, Ty<$rank, T>) {
                (self.handle(), Ty::ANY)
            }
        }
        operands!(@target [T $(, const $axes: usize)?] $operand $(, $target)?);
    )*};
    (@target [$($generics:tt)*] $operand:ty) => {};
    (@target [$($generics:tt)*] $operand:ty, $target:ident) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $target for $operand {}
    };
}

operands! {
    Scalar<T>: Rank0, Target;
    Vector<T>: Rank1, Target;
    Matrix<T>: Rank2, Target;
    Tensor<T, N> where N: TensorRank<N>, Target;
    VectorMut<'_, T>: Rank1, Target;
    MatrixMut<'_, T>: Rank2, Target;
    TensorMut<'_, T, N> where N: TensorRank<N>, Target;
    VectorRef<'_, T>: Rank1;
    MatrixRef<'_, T>: Rank2;
    TensorRef<'_, T, N> where N: TensorRank<N>;
}

/// What users mistake for an operand. Its methods can never be called, and serve to say what to write.
pub trait Container {
    /// Fails to compile.
    fn as_vcl_operand<R, E>(&self) -> (Handle, Ty<R, E>)
    where
        Self: Unpacked,
    {
        unreachable!("nothing is `Unpacked`")
    }

    /// Fails to compile.
    fn as_vcl_target<R, E>(&self) -> (Handle, Ty<R, E>)
    where
        Self: Unpacked,
    {
        unreachable!("nothing is `Unpacked`")
    }
}

impl<T> Container for [T] {}
impl<T> Container for Option<T> {}
impl<T, E> Container for Result<T, E> {}

/// Holds for no type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand of vcl",
    label = "holds its values on Rust's side",
    note = "to use one item, put Rust's indexing in braces: `{{items[i]}}`",
    note = "to use a slice of numbers, copy it with `Vector::from_slice`",
    note = "to use what a `Result` or an `Option` holds, write `?` or `.unwrap()` after it"
)]
pub trait Unpacked {}

/// A Rust number. Those that are not element types are of use only under a cast.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand of vcl",
    label = "expected a number, or a `Scalar`, `Vector` or `Matrix`"
)]
pub trait Primitive: Copy {
    /// The number as a kernel argument.
    fn handle(self) -> Handle;
}

impl<T: Stored> Primitive for T {
    fn handle(self) -> Handle {
        Handle::number(T::ELEM, self.to_number())
    }
}

macro_rules! widened {
    ($($narrow:ty => $wide:ty),*) => {$(
        impl Primitive for $narrow {
            fn handle(self) -> Handle {
                (self as $wide).handle()
            }
        }
    )*};
}

widened!(u8 => u32, u16 => u32, usize => u64, i8 => i32, i16 => i32, isize => i64);

// One impl for all numbers, so that `let a = 2.0` takes its type from the statement.
impl<T: Primitive> Operand for T {
    type Rank = Rank0;
    type Elem = T;

    fn as_vcl_operand(&self) -> (Handle, Ty<Rank0, T>) {
        (self.handle(), Ty::ANY)
    }
}
