//! Literals to numbers of a type.

use half::{bf16, f16};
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
        (Magnitude::Float(_, double), _) if literal.suffix == Some(Elem::F16) => {
            f16::from_f64(double).to_f64()
        }
        (Magnitude::Float(_, double), _) if literal.suffix == Some(Elem::Bf16) => {
            bf16::from_f64(double).to_f64()
        }
        (Magnitude::Float(single, _), Elem::F16 | Elem::Bf16 | Elem::F32) => single.into(),
        (Magnitude::Float(_, double), _) => double,
    };
    let value = magnitude * if literal.negative { -1.0 } else { 1.0 };
    value.is_finite().then(|| Number::from_f64(elem, value))
}
