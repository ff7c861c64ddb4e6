//! The unsigned integers whose order is that of a sort, and what a sort's last kernel writes.

use crate::Elem;
use crate::kernel::ir::Val;
use crate::plan::nest::{Body, Level, ValueId};
use crate::program::{LineOp, Sorted};
use crate::templates::values::Values;

/// The sort in a body.
#[derive(Clone, Copy)]
pub(super) struct Sort {
    id: ValueId,
    pub operand: ValueId,
    /// The operand's type.
    pub elem: Elem,
    pub gives: Sorted,
    descending: bool,
}

pub(super) const fn unsigned(elem: Elem) -> Elem {
    if elem.bytes() == 8 {
        Elem::U64
    } else {
        Elem::U32
    }
}

impl Sort {
    pub fn of(body: &Body) -> Self {
        let Some((id, LineOp::Sort { gives, descending }, operand)) = body.line_op() else {
            unreachable!("it serves sorts only");
        };
        Self {
            id,
            operand,
            elem: body[operand].elem,
            gives,
            descending,
        }
    }

    /// Both zeros have one key, and every NaN has the greatest.
    pub fn key(self, value: Val<'_>) -> Val<'_> {
        let (k, ty) = (value.builder(), unsigned(self.elem));
        let (sign, ones) = (
            k.constant(ty, 2f64.powi(8 * ty.bytes() as i32 - 1)),
            k.constant(ty, f64::INFINITY),
        );
        let ascending = if self.elem.is_float() {
            let bits = value.reinterpret(ty);
            value.lt(0).select(bits ^ ones, bits | sign)
        } else if self.elem.is_signed() {
            value.convert(ty) ^ sign
        } else {
            value
        };
        let key = if self.descending {
            ascending ^ ones
        } else {
            ascending
        };
        if self.elem.is_float() {
            value.ne(value).select(ones, key)
        } else {
            key
        }
    }

    /// Runs the epilogue at the place that an element has sorted to. `found` is the element or its
    /// first position, whichever the sort gives.
    pub fn write<'k>(self, mut values: Values<'k>, found: Val<'k>) {
        values.set(
            self.id,
            if self.gives == Sorted::Positions {
                found.convert(Elem::U64)
            } else {
                found
            },
        );
        values.write_all(Level::Cell);
    }
}
