//! Literals to numbers of a type.

use vcl_syntax::{Literal, Magnitude};

use crate::{Elem, Number};

/// A literal as an `elem`, unless it is out of that type's range.
///
/// In `f16` and `bf16` it keeps the precision of `f32`, as computed values do, unless its suffix
/// asks for less. A float meets an integer type only in a cast, which saturates.
pub(super) fn number(literal: Literal, elem: Elem) -> Option<Number> {
    let magnitude = match (literal.magnitude, elem) {
        (Magnitude::Integer(integer), _) if !elem.is_float() => {
            let value = i128::from(integer) * if literal.negative { -1 } else { 1 };
            let number = Number::from_i128(elem, value);
            return (number.integer() == Some(value)).then_some(number);
        }
        (Magnitude::Integer(integer), _) => Number::from_i128(elem, integer.into()).to_f64(),
        (Magnitude::Float(narrowing, _), _) if literal.suffix.is_some_and(Elem::is_half) => {
            Number::nearest_half(elem, narrowing).into()
        }
        (Magnitude::Float(narrowing, _), Elem::F16 | Elem::Bf16 | Elem::F32) => {
            Number::from_f64(elem, narrowing).to_f64()
        }
        (Magnitude::Float(_, nearest), _) => nearest,
    };
    let value = magnitude * if literal.negative { -1.0 } else { 1.0 };
    value.is_finite().then(|| Number::from_f64(elem, value))
}
