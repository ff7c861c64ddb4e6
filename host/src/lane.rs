//! The types that arithmetic is done in, with the language's meaning of each operation.

use std::ops::{BitAnd, BitOr, BitXor};

use vcl_generator::rounding;

/// A compute type. Masks are `u8`.
pub(crate) trait Lane: Copy + PartialOrd + Send + Sync {
    const IS_FLOAT: bool;
    const ZERO: Self;
    const ONE: Self;
    const LEAST: Self;
    const GREATEST: Self;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    fn pow(self, other: Self) -> Self;
    fn neg(self) -> Self;
    fn abs(self) -> Self;

    /// An `f32` that rounds to either 16-bit float as this number does.
    fn odd_f32(self) -> f32;

    /// `self * factor + addend`, in one rounding if `fused`.
    fn mul_add(self, factor: Self, addend: Self, fused: bool) -> Self;

    /// The sum, and what its rounding has lost of `term`, which a compensated sum adds to its next.
    #[inline(always)]
    fn add_keeping_loss(self, term: Self) -> (Self, Self) {
        let sum = self.add(term);
        let is_finite = sum.abs() < Self::GREATEST;
        let lost = term.sub(sum.sub(self));
        (sum, if is_finite { lost } else { Self::ZERO })
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        let lesser = if self < other { self } else { other };
        if self.is_nan() { self } else { lesser }
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        let greater = if self > other { self } else { other };
        if self.is_nan() { self } else { greater }
    }

    #[inline(always)]
    fn sign(self) -> Self {
        if self > Self::ZERO {
            Self::ONE
        } else if self < Self::ZERO {
            Self::ONE.neg()
        } else {
            self.abs()
        }
    }
}

/// A compute type that is no float.
pub(crate) trait Integer:
    Lane + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    fn remainder(self, other: Self) -> Self;
    fn shifted_left(self, count: Self) -> Self;
    fn shifted_right(self, count: Self) -> Self;
}

macro_rules! binary_methods {
    ($($name:ident = |$a:ident, $b:ident| $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $b: Self) -> Self {
            let $a = self;
            $body
        }
    )*};
}

macro_rules! floats {
    ($($ty:ty),*) => {$(
        impl Lane for $ty {
            const IS_FLOAT: bool = true;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;

            binary_methods! {
                add = |a, b| a + b;
                sub = |a, b| a - b;
                mul = |a, b| a * b;
                div = |a, b| a / b;
                pow = |a, b| if b == 2.0 { a * a } else { a.powf(b) };
            }

            #[inline(always)]
            fn neg(self) -> Self {
                -self
            }

            #[inline(always)]
            fn abs(self) -> Self {
                <$ty>::abs(self)
            }

            #[inline(always)]
            fn odd_f32(self) -> f32 {
                rounding::f32_of(self.into())
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                <$ty>::is_nan(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self, fused: bool) -> Self {
                if fused { <$ty>::mul_add(self, factor, addend) } else { self * factor + addend }
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Lane for $ty {
            const IS_FLOAT: bool = false;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            binary_methods! {
                add = |a, b| a.wrapping_add(b);
                sub = |a, b| a.wrapping_sub(b);
                mul = |a, b| a.wrapping_mul(b);
                div = |a, b| if b == 0 { 0 } else { a.wrapping_div(b) };
                pow = |a, b| integer_power(a, i128::from(b));
            }

            #[inline(always)]
            fn neg(self) -> Self {
                self.wrapping_neg()
            }

            #[inline(always)]
            fn abs(self) -> Self {
                if self < Self::ZERO { self.wrapping_neg() } else { self }
            }

            #[inline(always)]
            fn odd_f32(self) -> f32 {
                rounding::f32_of(rounding::f64_of_integer(self.into()))
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self, _: bool) -> Self {
                self.wrapping_mul(factor).wrapping_add(addend)
            }
        }

        #[allow(clippy::unnecessary_cast)]
        impl Integer for $ty {
            binary_methods! {
                remainder = |a, b| a.checked_rem(b).unwrap_or(0);
                shifted_left = |a, b| a.wrapping_shl(b as u32);
                shifted_right = |a, b| a.wrapping_shr(b as u32);
            }
        }
    )*};
}

floats!(f32, f64);
integers!(i32, u32, i64, u64, u8);

fn integer_power<T: Lane>(base: T, exponent: i128) -> T {
    // The truncated reciprocal is 0 unless the base is 1 or -1.
    let mut square = if exponent < 0 { T::ONE.div(base) } else { base };
    let (mut power, mut bits) = (T::ONE, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            power = power.mul(square);
        }
        square = square.mul(square);
        bits >>= 1;
    }
    power
}

/// Evaluates an expression with `$T` standing for the compute type of a number.
macro_rules! with_number {
    ($elem:expr, $T:ident => $body:expr) => {
        $crate::lane::with_types!($elem, $T => $body;
            F16 | Bf16 | F32 = f32, F64 = f64, I32 = i32, U32 = u32, I64 = i64, U64 = u64)
    };
}

/// Evaluates an expression with `$T` standing for a type as wide as an element.
macro_rules! with_bits {
    ($elem:expr, $T:ident => $body:expr) => {
        $crate::lane::with_types!($elem, $T => $body;
            Bool = u8, F16 | Bf16 = u16, F32 | I32 | U32 = u32, F64 | I64 | U64 = u64)
    };
}

/// Evaluates an expression with `$T` standing for the type that a table gives an element.
macro_rules! with_types {
    ($elem:expr, $T:ident => $body:expr; $($($variant:ident)|+ = $ty:ty),*) => {
        match $elem {
            $($(vcl_generator::Elem::$variant)|+ => {
                type $T = $ty;
                $body
            })*
            #[allow(unreachable_patterns)]
            other => unreachable!("the binder allows no {other} here"),
        }
    };
}

pub(crate) use {with_bits, with_number, with_types};
