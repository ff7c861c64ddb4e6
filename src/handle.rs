//! The operands of one call, with their types erased.

use std::borrow::Cow;

use smallvec::SmallVec;
use vcl_generator::bind::Index;
use vcl_generator::{Elem, Number};

use crate::array::{Array, Part};

/// An operand of one call: memory on a device, which it keeps alive, or a Rust number.
#[derive(Clone, Debug)]
pub struct Handle(pub(crate) Held);

#[derive(Clone, Debug)]
pub(crate) enum Held {
    Array(Array),
    Number(Elem, Number),
}

impl Handle {
    #[inline]
    pub(crate) fn number(elem: Elem, value: Number) -> Self {
        Self(Held::Number(elem, value))
    }

    /// The memory of a result.
    pub(crate) fn into_array(self) -> Array {
        match self.0 {
            Held::Array(array) => array,
            Held::Number(..) => unreachable!("every result is stored"),
        }
    }
}

/// What a call gives for one of its statements' indices.
pub enum Subscript {
    /// An integer or a range.
    Known(Index),
    /// Integers on the device.
    Data(Handle),
}

/// A call's indices, and its operands with the data among its subscripts after them.
#[inline]
pub(crate) fn with_subscripts<'a>(
    operands: &'a [Handle],
    subscripts: &[Subscript],
) -> (Cow<'a, [Handle]>, SmallVec<[Index; 4]>) {
    let (mut operands, mut indices) = (Cow::Borrowed(operands), SmallVec::new());
    for subscript in subscripts {
        indices.push(match subscript {
            Subscript::Known(index) => *index,
            Subscript::Data(data) => {
                operands.to_mut().push(data.clone());
                Index::Data(operands.len() - 1)
            }
        });
    }
    (operands, indices)
}

impl From<Array> for Handle {
    #[inline]
    fn from(array: Array) -> Self {
        Self(Held::Array(array))
    }
}

impl Part<'_> {
    #[inline]
    pub fn handle(self) -> Handle {
        Handle::from(Array {
            view: self.view,
            ..self.owner.clone()
        })
    }
}
