//! Single numbers, as constants and as kernel arguments.

use half::{bf16, f16};
use vcl_syntax::rounding;

use crate::Elem;

/// A number of a compute type (never `f16` or `bf16`), compared by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// The type.
    pub elem: Elem,
    /// The value's bits, zero-extended.
    pub bits: u64,
}

impl Number {
    /// `value as T`, where `T` is the compute type of `elem`. For a 16-bit float it is the nearest
    /// `f32` that also rounds to the right 16-bit float.
    pub fn from_f64(elem: Elem, value: f64) -> Self {
        let bits = match elem {
            Elem::F64 => value.to_bits(),
            Elem::I32 => u64::from(value as i32 as u32),
            Elem::U32 => u64::from(value as u32),
            Elem::I64 => value as i64 as u64,
            Elem::U64 => value as u64,
            Elem::Bool => u64::from(value != 0.0),
            Elem::F32 => u64::from((value as f32).to_bits()),
            Elem::F16 | Elem::Bf16 => {
                let (nearest, rounded) = (value as f32, |x| Self::nearest_half(elem, x));
                let misleads = rounded(nearest.into()).to_bits() != rounded(value).to_bits();
                let held = if misleads {
                    rounding::f32_of(value)
                } else {
                    nearest
                };
                u64::from(held.to_bits())
            }
        };
        let elem = elem.compute();
        Self { elem, bits }
    }

    /// `value as T`, where `T` is the compute type of `elem`.
    pub fn from_i128(elem: Elem, value: i128) -> Self {
        let bits = match elem {
            Elem::F64 => (value as f64).to_bits(),
            Elem::I32 | Elem::U32 => u64::from(value as u32),
            Elem::I64 | Elem::U64 => value as u64,
            Elem::Bool => u64::from(value != 0),
            Elem::F32 => u64::from((value as f32).to_bits()),
            Elem::F16 | Elem::Bf16 => return Self::from_f64(elem, rounding::f64_of_integer(value)),
        };
        Self { elem, bits }
    }

    /// The `f16` or `bf16` nearest to a number, with ties to even. The `half` crate's own
    /// conversions from `f64` round twice.
    #[inline]
    pub fn nearest_half(elem: Elem, value: f64) -> f32 {
        match elem {
            Elem::F16 => f16::from_f32(rounding::f32_of(value)).to_f32(),
            _ => bf16::from_f32(rounding::f32_of(value)).to_f32(),
        }
    }

    /// The exact value of an integer or a mask.
    pub fn integer(self) -> Option<i128> {
        match self.elem {
            Elem::I32 => Some(i128::from(self.bits as i32)),
            Elem::I64 => Some(i128::from(self.bits as i64)),
            Elem::U32 | Elem::U64 | Elem::Bool => Some(i128::from(self.bits)),
            Elem::F16 | Elem::Bf16 | Elem::F32 | Elem::F64 => None,
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match (self.integer(), self.elem) {
            (Some(integer), _) => integer as f64,
            (None, Elem::F64) => f64::from_bits(self.bits),
            (None, _) => f64::from(f32::from_bits(self.bits as u32)),
        }
    }
}

/// A number that reaches a kernel as an argument, so that a new value compiles nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The call's `n`th Rust number, which may change from one warm call to the next.
    Given(usize),
    /// A value that follows from shapes and bounds, such as the count in a mean.
    Derived(Number),
}
