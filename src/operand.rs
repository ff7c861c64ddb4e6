//! The operands of programs whose types are known only at run time.

use vcl_generator::Elem;
use vcl_generator::bind::Index;
use vcl_syntax::OperandUse;

use crate::handle::{Handle, Held};
use crate::{
    DynArray, Error, Matrix, MatrixMut, MatrixRef, Result, Scalar, Stored, Vector, VectorMut,
    VectorRef,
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
