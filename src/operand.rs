//! The operands and results of programs whose types are known only at run time.

use vcl_generator::bind::Index;
use vcl_generator::{Elem, Number, Shape, View};
use vcl_runtime::Buffer;
use vcl_syntax::OperandUse;

use crate::array::Array;
use crate::handle::{Handle, Held};
use crate::{
    Device, ElementType, Error, Matrix, MatrixMut, MatrixRef, Result, Scalar, Stored, Vector,
    VectorMut, VectorRef,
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
    /// Writable memory. The view's storage is ignored.
    #[doc(hidden)]
    pub fn from_buffer(buffer: Buffer, view: View) -> Self {
        let device = Device::from_runtime(buffer.device().clone());
        let array = Array {
            device,
            buffer,
            view,
        };
        Self {
            handle: array.into(),
            writable: true,
        }
    }

    #[doc(hidden)]
    pub fn from_number(elem: Elem, number: Number) -> Self {
        Self {
            handle: Handle::number(elem, number),
            writable: false,
        }
    }

    pub(crate) fn handle_for(&self, used: &OperandUse) -> Result<Handle> {
        if used.written && !self.writable {
            let name = &used.name;
            return Err(Error::Operand(format!(
                "`{name}` is a target, so it takes a mutable reference or view"
            )));
        }
        Ok(self.handle.clone())
    }

    pub(crate) fn index_for(&self, name: &str) -> Result<Index> {
        let integer = match self.handle.0 {
            Held::Number(elem, number) if elem != Elem::Bool => number.integer(),
            _ => None,
        };
        let refuse = || Error::Type(format!("`{name}` is an index, so it takes a Rust integer"));
        integer.map(Index::At).ok_or_else(refuse)
    }
}

impl<T: Stored> From<T> for Operand {
    fn from(number: T) -> Self {
        Self::from_number(T::ELEM, number.to_number())
    }
}

impl From<usize> for Operand {
    /// Takes it as a `u64`.
    fn from(number: usize) -> Self {
        (number as u64).into()
    }
}

macro_rules! operands {
    ($($writable:literal: $($source:ty),*;)*) => {$($(
        impl<T: Stored> From<$source> for Operand {
            fn from(source: $source) -> Self {
                Self { handle: source.handle(), writable: $writable }
            }
        }
    )*)*};
}

operands! {
    false: &Scalar<T>, &Vector<T>, &Matrix<T>, VectorRef<'_, T>, MatrixRef<'_, T>;
    true: &mut Scalar<T>, &mut Vector<T>, &mut Matrix<T>, VectorMut<'_, T>, MatrixMut<'_, T>;
}

/// A closing expression of [`Program::evaluate`](crate::Program::evaluate).
#[derive(Debug)]
pub struct Output(pub(crate) Array);

impl Output {
    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        ElementType::of(self.0.view.elem)
    }

    /// No extents for a scalar, the length of a vector, or the rows and columns of a matrix.
    pub fn shape(&self) -> Vec<usize> {
        let shape = self.0.view.shape;
        shape.extents()[..shape.rank()].to_vec()
    }

    /// The scalar, if that is what it is, and of this type.
    pub fn into_scalar<T: Stored>(self) -> Result<Scalar<T>> {
        self.expect::<T>(0).map(Scalar::from_handle)
    }

    /// The vector, if that is what it is, and of this type.
    pub fn into_vector<T: Stored>(self) -> Result<Vector<T>> {
        self.expect::<T>(1).map(Vector::from_handle)
    }

    /// The matrix, if that is what it is, and of this type.
    pub fn into_matrix<T: Stored>(self) -> Result<Matrix<T>> {
        self.expect::<T>(2).map(Matrix::from_handle)
    }

    /// Its dense, row-major elements.
    #[doc(hidden)]
    pub fn parts(&self) -> (&Buffer, Elem, Shape) {
        (&self.0.buffer, self.0.view.elem, self.0.view.shape)
    }

    fn expect<T: Stored>(self, rank: usize) -> Result<Handle> {
        if (self.0.view.elem, self.0.view.shape.rank()) != (T::ELEM, rank) {
            let (found, wanted) = (self.0.describe(), ["scalar", "vector", "matrix"][rank]);
            let message = format!("the result is {found}, not a {wanted} of {}", T::TYPE);
            return Err(Error::Type(message));
        }
        Ok(self.0.into())
    }
}
