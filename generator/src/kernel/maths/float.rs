//! The operations that the functions are made of.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

/// An `f32` or an `f64`: a number on the host, or a value in a kernel that is being written.
pub trait Float:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The result of a comparison.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;
    /// The unsigned integer of the same size, which wraps.
    type Bits: Copy
        + Add<Output = Self::Bits>
        + Sub<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<usize, Output = Self::Bits>
        + Shr<usize, Output = Self::Bits>;

    /// Whether it is an `f64`.
    fn is_double(self) -> bool;
    /// A constant of its type.
    fn lit(self, value: f64) -> Self;
    /// A constant of the type of its bits.
    fn pattern(self, bits: u64) -> Self::Bits;
    /// Its bits.
    fn bits(self) -> Self::Bits;
    /// The float that has these bits.
    fn of_bits(bits: Self::Bits) -> Self;
    /// `self * factor + addend`, in one rounding.
    fn fma(self, factor: Self, addend: Self) -> Self;
    /// Its absolute value.
    fn magnitude(self) -> Self;
    /// Its square root.
    fn root(self) -> Self;
    /// `self < other`.
    fn below(self, other: Self) -> Self::Mask;
    /// `self == other`.
    fn equals(self, other: Self) -> Self::Mask;
    /// `then` where a mask holds, and else this.
    fn unless(self, mask: Self::Mask, then: Self) -> Self;
}

macro_rules! floats {
    ($($ty:ty: $bits:ty),*) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Float for $ty {
            type Mask = bool;
            type Bits = Wrapping<$bits>;

            #[inline(always)]
            fn is_double(self) -> bool {
                <$bits>::BITS == 64
            }

            #[inline(always)]
            fn lit(self, value: f64) -> Self {
                value as $ty
            }

            #[inline(always)]
            fn pattern(self, bits: u64) -> Self::Bits {
                Wrapping(bits as $bits)
            }

            #[inline(always)]
            fn bits(self) -> Self::Bits {
                Wrapping(self.to_bits())
            }

            #[inline(always)]
            fn of_bits(bits: Self::Bits) -> Self {
                Self::from_bits(bits.0)
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn below(self, other: Self) -> bool {
                self < other
            }

            #[inline(always)]
            fn equals(self, other: Self) -> bool {
                self == other
            }

            #[inline(always)]
            fn unless(self, mask: bool, then: Self) -> Self {
                std::hint::select_unpredictable(mask, then, self)
            }
        }
    )*};
}

floats!(f32: u32, f64: u64);

/// A constant as an `f32` and as an `f64`, each followed by what it lacks of the exact number.
pub(super) type Split = [[f64; 2]; 2];

/// `2^exponent`, for the exponent of a normal `f64`.
#[inline(always)]
pub(super) const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// What follows from the operations of a [`Float`].
pub(super) trait Derived: Float {
    /// The constant for its type.
    #[inline(always)]
    fn pick(self, single: f64, double: f64) -> Self {
        self.lit(if self.is_double() { double } else { single })
    }

    /// The two parts of a constant, in its type.
    #[inline(always)]
    fn split(self, [single, double]: Split) -> (Self, Self) {
        let high = self.pick(single[0], double[0]);
        (high, self.pick(single[1], double[1]))
    }

    /// The number of bits below its exponent.
    #[inline(always)]
    fn fraction_bits(self) -> usize {
        if self.is_double() { 52 } else { 23 }
    }

    /// The bit that holds its sign, in place.
    #[inline(always)]
    fn sign_bit(self) -> Self::Bits {
        self.bits() & self.pattern(if self.is_double() { 1 << 63 } else { 1 << 31 })
    }

    /// Itself, negated if `other` has its sign bit set.
    #[inline(always)]
    fn times_sign_of(self, other: Self) -> Self {
        Self::of_bits(self.bits() ^ other.sign_bit())
    }

    /// The lesser of itself and a limit. NaN stays NaN.
    #[inline(always)]
    fn capped(self, limit: Self) -> Self {
        self.unless(limit.below(self), limit)
    }

    /// Itself, moved to within a distance of zero. NaN stays NaN.
    #[inline(always)]
    fn within(self, single: f64, double: f64) -> Self {
        let (capped, least) = (
            self.capped(self.pick(single, double)),
            self.pick(-single, -double),
        );
        capped.unless(capped.below(least), least)
    }

    /// The rounded sum and its error, if `other` is no larger than this or this is zero.
    #[inline(always)]
    fn exact_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        (sum, (self - sum) + other)
    }

    /// The rounded product and its error.
    #[inline(always)]
    fn exact_product(self, other: Self) -> (Self, Self) {
        let product = self * other;
        (product, self.fma(other, -product))
    }

    /// The polynomial for its type, at this point.
    #[inline(always)]
    fn polynomial<const M: usize, const N: usize>(self, tables: &([f32; M], [f64; N])) -> Self {
        let (mut value, mut n) = (self.pick(tables.0[0] as f64, tables.1[0]), 1);
        while n < M && !self.is_double() {
            value = value.fma(self, self.lit(tables.0[n] as f64));
            n += 1;
        }
        while n < N && self.is_double() {
            value = value.fma(self, self.lit(tables.1[n]));
            n += 1;
        }
        value
    }

    /// `x + x^3 P(x^2)`, where this is `x`, and `square` is `x^2`.
    #[inline(always)]
    fn odd_series<const M: usize, const N: usize>(
        self,
        square: Self,
        tables: &([f32; M], [f64; N]),
    ) -> Self {
        (self * square).fma(square.polynomial(tables), self)
    }
}

impl<T: Float> Derived for T {}
