//! The operands of one call, with their types erased.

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
