//! The types of indices and of values.

use std::fmt::{Debug, Display};

use half::{bf16, f16};

mod sealed {
    pub trait Sealed {}
}

/// An integer type in which indices may be given.
pub trait Index: sealed::Sealed + Copy + Display + Send + Sync {
    /// Returns the index, or `usize::MAX` if it is negative or does not fit.
    #[doc(hidden)]
    fn position(self) -> usize;
}

macro_rules! indices {
    ($($integer:ty)*) => {$(
        impl sealed::Sealed for $integer {}

        impl Index for $integer {
            #[inline(always)]
            fn position(self) -> usize {
                usize::try_from(self).unwrap_or(usize::MAX)
            }
        }
    )*};
}
indices!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize);

/// The type of a sparse matrix's values: `f32`, `f64`, `f16` or `bf16`.
pub trait Value:
    sealed::Sealed + Copy + Debug + Default + PartialEq + Send + Sync + 'static
{
    /// Converts to `f64`, which is exact.
    fn widen(self) -> f64;

    /// Rounds once to the nearest value, with ties to even.
    fn narrow(value: f64) -> Self;
}

macro_rules! values {
    ($($float:ty: $narrow:expr;)*) => {$(
        impl sealed::Sealed for $float {}

        impl Value for $float {
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                $narrow(value)
            }
        }
    )*};
}
values! {
    f64: std::convert::identity;
    f32: |value| value as f32;
    f16: |value| f16::from_f32(round_to_odd(value));
    bf16: |value| bf16::from_f32(round_to_odd(value));
}

/// Rounds an inexact value to the neighbour whose last bit is set, which a second rounding cannot take for a tie.
#[inline]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}
