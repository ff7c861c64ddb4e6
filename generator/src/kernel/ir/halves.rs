//! Conversions between `f32` and the bits of `f16` and `bf16`.
//!
//! Neither dialect has a 16-bit float that every compiler takes, so these are integer
//! arithmetic, or one instruction where there is inline PTX.

use super::{Effect, Operand, Val};
use crate::Elem;

/// The difference between the exponent biases of `f32` and `f16`, in place in an `f32`.
const REBIAS: usize = (127 - 15) << 23;
const F32_INFINITY: usize = 0x7f80_0000;
const F16_INFINITY: usize = 0x7c00;

impl Val<'_> {
    /// The `f32` value of a 16-bit float whose bits this `u32` holds.
    pub fn widen(self, from: Elem) -> Self {
        if from == Elem::Bf16 {
            return (self << 16).reinterpret(Elem::F32);
        }
        if self.k.target().capabilities.inline_ptx {
            return self.through_ptx(
                "{ .reg .b16 h; cvt.u16.u32 h, %1; cvt.f32.f16 %0, h; }",
                Elem::F32,
            );
        }
        let magnitude = self & 0x7fff;
        let normal = (magnitude << 13) + REBIAS;
        let subnormal = (magnitude.convert(Elem::F32) * 2f64.powi(-24)).reinterpret(Elem::U32);
        let finite = magnitude.lt(0x400).select(subnormal, normal);
        let bits = magnitude.ge(F16_INFINITY).select(normal + REBIAS, finite);
        (bits | ((self & 0x8000) << 16)).reinterpret(Elem::F32)
    }

    /// The bits, in a `u32`, of the 16-bit float nearest to this `f32`, with ties to even.
    pub fn narrow(self, to: Elem) -> Self {
        let has = self.k.target().capabilities;
        match to {
            Elem::F16 if has.inline_ptx => self.through_ptx(
                "{ .reg .b16 h; cvt.rn.f16.f32 h, %1; cvt.u32.u16 %0, h; }",
                Elem::U32,
            ),
            Elem::F16 => self.narrow_to_f16(),
            _ if has.packed_conversions => self.through_ptx(
                "{ .reg .b16 h; cvt.rn.bf16.f32 h, %1; cvt.u32.u16 %0, h; }",
                Elem::U32,
            ),
            _ => {
                let bits = self.reinterpret(Elem::U32);
                self.ne(self)
                    .select(0x7fc0.like(bits), bits.shift_to_nearest(16))
            }
        }
    }

    /// The words that hold these `f32`s as 16-bit floats, two to each, if the device rounds a
    /// pair in one instruction.
    pub(super) fn narrow_pairs(self, to: Elem) -> Option<Self> {
        if !to.is_half()
            || !self.k.target().capabilities.packed_conversions
            || !(2..=8).contains(&self.ty().width)
        {
            return None;
        }
        let word = |pair: &[Self]| {
            let word = self.k.output("pair", Elem::U32);
            let text = format!("cvt.rn.{to}x2.f32 %0, %2, %1;");
            self.k.asm(text, Effect::Pure, &[word], pair);
            word.get()
        };
        Some(Self::pack(&Vec::from_iter(
            self.elements().chunks(2).map(word),
        )))
    }

    fn narrow_to_f16(self) -> Self {
        let bits = self.reinterpret(Elem::U32);
        let magnitude = bits & 0x7fff_ffff;
        let normal = (magnitude - REBIAS)
            .shift_to_nearest(13)
            .at_most(F16_INFINITY);
        // Adding one half leaves units of 2^-24, rounded, in the low bits.
        let subnormal = (magnitude.reinterpret(Elem::F32) + 0.5).reinterpret(Elem::U32) & 0x7ff;
        let number = magnitude.lt(REBIAS + (1 << 23)).select(subnormal, normal);
        magnitude.gt(F32_INFINITY).select(0x7e00.like(bits), number) | ((bits >> 16) & 0x8000)
    }

    /// Drops `bits` low bits, rounding to nearest with ties to even.
    fn shift_to_nearest(self, bits: usize) -> Self {
        (self + ((1usize << (bits - 1)) - 1) + ((self >> bits) & 1)) >> bits
    }

    fn through_ptx(self, text: &str, to: Elem) -> Self {
        let convert = |element: Self| {
            let converted = self.k.output("converted", to);
            self.k.asm(text, Effect::Pure, &[converted], &[element]);
            converted.get()
        };
        Self::pack(&self.elements().into_iter().map(convert).collect::<Vec<_>>())
    }
}
