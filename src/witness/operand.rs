//! Rust values as operands.

use super::Ty;
use super::rank::{Rank0, Rank1, Rank2, Rank3, Rank4, Rank5, Rank6};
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
    note = "a target is a `Scalar`, `Vector`, `Matrix`, `VectorMut` or `MatrixMut`"
)]
pub trait Target {}

macro_rules! operands {
    ($($operand:ty: $rank:ident $(+ $target:ident)?;)*) => {$(
        impl<T: Stored> Operand for $operand {
            type Rank = $rank;
            type Elem = T;

            fn as_vcl_operand(&self) -> (Handle, Ty<$rank, T>) {
                (self.handle(), Ty::ANY)
            }
        }
        $(
            #[diagnostic::do_not_recommend]
            impl<T: Stored> $target for $operand {}
        )?
    )*};
}

operands! {
    Scalar<T>: Rank0 + Target;
    Vector<T>: Rank1 + Target;
    Matrix<T>: Rank2 + Target;
    Tensor<T, 3>: Rank3 + Target;
    Tensor<T, 4>: Rank4 + Target;
    Tensor<T, 5>: Rank5 + Target;
    Tensor<T, 6>: Rank6 + Target;
    VectorMut<'_, T>: Rank1 + Target;
    MatrixMut<'_, T>: Rank2 + Target;
    VectorRef<'_, T>: Rank1;
    MatrixRef<'_, T>: Rank2;
    TensorMut<'_, T, 3>: Rank3 + Target;
    TensorMut<'_, T, 4>: Rank4 + Target;
    TensorMut<'_, T, 5>: Rank5 + Target;
    TensorMut<'_, T, 6>: Rank6 + Target;
    TensorRef<'_, T, 3>: Rank3;
    TensorRef<'_, T, 4>: Rank4;
    TensorRef<'_, T, 5>: Rank5;
    TensorRef<'_, T, 6>: Rank6;
}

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
