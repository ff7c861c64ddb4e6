//! Conversions between `f32` and the bits of `f16` and `bf16`.
//!
//! Neither dialect has a 16-bit float that every compiler takes, so these are integer
//! arithmetic, or one instruction where there is inline PTX.

use crate::Elem;
use crate::kernel::ir::{Effect, IntoVal, Val};

/// The difference between the exponent biases of `f32` and `f16`, in place in an `f32`.
const REBIAS: usize = (127 - 15) << 23;
const F32_INFINITY: usize = 0x7f80_0000;
const F16_INFINITY: usize = 0x7c00;

/// The `f32` value of a 16-bit float whose bits a `u32` holds.
pub(super) fn widen(bits: Val<'_>, from: Elem) -> Val<'_> {
    if from == Elem::Bf16 {
        return (bits << 16).reinterpret(Elem::F32);
    }
    if bits.builder().target().capabilities.inline_ptx {
        let text = "{ .reg .b16 h; cvt.u16.u32 h, %1; cvt.f32.f16 %0, h; }";
        return through_ptx(text, &[bits], Elem::F32);
    }
    let magnitude = bits & 0x7fff;
    let normal = (magnitude << 13) + REBIAS;
    let subnormal = (magnitude.convert(Elem::F32) * 2f64.powi(-24)).reinterpret(Elem::U32);
    let finite = magnitude.lt(0x400).select(subnormal, normal);
    let wide = magnitude.ge(F16_INFINITY).select(normal + REBIAS, finite);
    (wide | ((bits & 0x8000) << 16)).reinterpret(Elem::F32)
}

/// The bits, in a `u32`, of the 16-bit float nearest to an `f32`, with ties to even.
pub(super) fn narrow(value: Val<'_>, to: Elem) -> Val<'_> {
    let has = value.builder().target().capabilities;
    if has.packed_conversions || (has.inline_ptx && to == Elem::F16) {
        let text = format!("{{ .reg .b16 h; cvt.rn.{to}.f32 h, %1; cvt.u32.u16 %0, h; }}");
        return through_ptx(&text, &[value], Elem::U32);
    }
    let bits = value.reinterpret(Elem::U32);
    if to == Elem::Bf16 {
        let is_nan = value.ne(value);
        return is_nan.select(0x7fc0.like(bits), shift_to_nearest(bits, 16));
    }
    let magnitude = bits & 0x7fff_ffff;
    let normal = shift_to_nearest(magnitude - REBIAS, 13).at_most(F16_INFINITY);
    // Adding one half leaves units of 2^-24, rounded, in the low bits.
    let subnormal = (magnitude.reinterpret(Elem::F32) + 0.5).reinterpret(Elem::U32) & 0x7ff;
    let number = magnitude.lt(REBIAS + (1 << 23)).select(subnormal, normal);
    magnitude.gt(F32_INFINITY).select(0x7e00.like(bits), number) | ((bits >> 16) & 0x8000)
}

/// The word that holds two `f32`s as 16-bit floats, on a device with packed conversions.
pub(super) fn narrow_pair<'k>(pair: &[Val<'k>], to: Elem) -> Val<'k> {
    through_ptx(&format!("cvt.rn.{to}x2.f32 %0, %2, %1;"), pair, Elem::U32)
}

/// Drops `count` low bits, rounding to nearest with ties to even.
fn shift_to_nearest(bits: Val<'_>, count: usize) -> Val<'_> {
    (bits + ((1usize << (count - 1)) - 1) + ((bits >> count) & 1)) >> count
}

fn through_ptx<'k>(text: &str, inputs: &[Val<'k>], to: Elem) -> Val<'k> {
    let k = inputs[0].builder();
    let converted = k.output("converted", to);
    k.asm(text, Effect::Pure, &[converted], inputs);
    converted.get()
}
