//! The operands of programs whose types are known only at run time.

use vcl_generator::Elem;
use vcl_generator::bind::Index;
use vcl_syntax::OperandUse;

use crate::handle::{Handle, Held, Subscript};
use crate::{
    DynArray, Error, Float, Matrix, MatrixMut, MatrixRef, Result, Scalar, SparseMatrix, Stored,
    Tensor, TensorMut, TensorRef, Vector, VectorMut, VectorRef,
};

/// A value for a name in [`Program::parse`](crate::Program::parse).
///
/// It is made `From` a Rust number, a view, or a reference to an owner. Only a mutable
/// reference or view can be a target.
#[derive(Clone, Debug)]
pub struct Operand {
    handle: Handle,
    writable: bool,
}

impl Operand {
    pub(crate) fn handle_for(&self, used: &OperandUse) -> Result<Handle> {
        if used.written && !self.writable {
            let name = &used.name;
            return Err(Error::Operand(format!(
                "`{name}` is a target, so it takes a mutable reference or view"
            )));
        }
        Ok(self.handle.clone())
    }

    pub(crate) fn subscript_for(&self, name: &str) -> Result<Subscript> {
        let integer = match self.handle.0 {
            Held::Array(_) => return Ok(Subscript::Data(self.handle.clone())),
            Held::Number(elem, number) => number.integer().filter(|_| elem != Elem::Bool),
        };
        let refuse = || Error::Type(format!("`{name}` is an index, so it takes an integer"));
        integer
            .map(|at| Subscript::Known(Index::At(at)))
            .ok_or_else(refuse)
    }
}

impl<T: Stored> From<T> for Operand {
    fn from(number: T) -> Self {
        Self {
            handle: Handle::number(T::ELEM, number.to_number()),
            writable: false,
        }
    }
}

impl From<usize> for Operand {
    /// Takes it as a `u64`.
    fn from(number: usize) -> Self {
        (number as u64).into()
    }
}

impl From<&DynArray> for Operand {
    fn from(array: &DynArray) -> Self {
        Self {
            handle: array.0.clone().into(),
            writable: false,
        }
    }
}

impl From<&mut DynArray> for Operand {
    fn from(array: &mut DynArray) -> Self {
        Self {
            writable: true,
            ..Self::from(&*array)
        }
    }
}

impl<T: Float> From<&SparseMatrix<T>> for Operand {
    fn from(matrix: &SparseMatrix<T>) -> Self {
        Self {
            handle: matrix.handle(),
            writable: false,
        }
    }
}

impl<T: Float> From<&mut SparseMatrix<T>> for Operand {
    fn from(matrix: &mut SparseMatrix<T>) -> Self {
        Self {
            writable: true,
            ..Self::from(&*matrix)
        }
    }
}

macro_rules! operands {
    ($($writable:literal: $($source:ty $(where $rank:ident)?),*;)*) => {$($(
        impl<T: Stored $(, const $rank: usize)?> From<$source> for Operand {
            fn from(source: $source) -> Self {
                Self { handle: source.handle(), writable: $writable }
            }
        }
    )*)*};
}

operands! {
    false: &Scalar<T>, &Vector<T>, &Matrix<T>, VectorRef<'_, T>, MatrixRef<'_, T>;
    false: &Tensor<T, N> where N, TensorRef<'_, T, N> where N;
    true: &mut Scalar<T>, &mut Vector<T>, &mut Matrix<T>, VectorMut<'_, T>, MatrixMut<'_, T>;
    true: &mut Tensor<T, N> where N, TensorMut<'_, T, N> where N;
}
