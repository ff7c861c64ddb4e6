//! An `f32` as the sum of two TF32 numbers, three of whose four products give an `f32` product.

use crate::kernel::ir::Val;
use crate::{Binary, Elem, Unary};

/// The bits of an `f32` that a TF32 number keeps, and half of its last place.
const KEPT: usize = 0xffff_e000;
const HALF_PLACE: usize = 0x1000;
const SIGN: usize = 1 << 31;

/// The bits of the least normal `f32`.
const TINY: usize = 1 << 23;

/// The high and the low half of a scalar. The low one is yet to be rounded.
///
/// Only high halves meet the other factor's low ones, which may be 0 or of either sign. So an infinity
/// or a NaN is all in its low half, and its high half keeps no more than its sign.
pub(super) fn halves<'k>(value: Val<'k>) -> [Val<'k>; 2] {
    let k = value.builder();
    let is_finite = |value: Val<'k>| {
        let magnitude = value.unary(Unary::Abs);
        magnitude.binary(Binary::Lt, k.constant(Elem::F32, f64::INFINITY))
    };
    let bits = value.reinterpret(Elem::U32);
    let [nearest, truncated, signed] =
        [(bits + HALF_PLACE) & KEPT, bits & KEPT, bits & SIGN | TINY]
            .map(|bits| bits.reinterpret(Elem::F32));
    let high = is_finite(nearest).select(nearest, truncated);
    let high = is_finite(value).select(high, signed);
    let low = value.binary(Binary::Sub, high);
    // Rounding the low half of the greatest numbers up would make their sum overflow.
    let is_greatest = is_finite(value) & !is_finite(nearest);
    [
        high,
        is_greatest.select(
            (low.reinterpret(Elem::U32) & KEPT).reinterpret(Elem::F32),
            low,
        ),
    ]
}
