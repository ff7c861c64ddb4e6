//! Element functions of floats.

use vcl_generator::Unary;

use crate::lane::Lane;

/// A float with the functions that vectorise.
pub(crate) trait Real: Lane {
    fn widened(self) -> f64;
    fn rounded(value: f64) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn trunc(self) -> Self;

    /// `e` to this power, within about one unit in the last place, and free of branches.
    fn exp(self, fused: bool) -> Self;

    /// The logistic function, which keeps its relative accuracy in both tails.
    #[inline(always)]
    fn sigmoid(self, fused: bool) -> Self {
        let small = self.abs().neg().exp(fused);
        let numerator = if self < Self::ZERO { small } else { Self::ONE };
        numerator.div(Self::ONE.add(small))
    }
}

/// `1 / k!` for each `k`.
const TAYLOR: [f64; 14] = {
    let (mut terms, mut factorial, mut k) = ([1.0; 14], 1.0, 1);
    while k < terms.len() {
        factorial *= k as f64;
        terms[k] = 1.0 / factorial;
        k += 1;
    }
    terms
};

macro_rules! real {
    ($ty:ident, $int:ty, degree: $degree:literal, limit: $limit:literal,
     ln_2: $high:literal + $low:literal, $($inherent:ident)*) => {
        impl Real for $ty {
            fn widened(self) -> f64 {
                self.into()
            }

            fn rounded(value: f64) -> Self {
                value as Self
            }

            $(#[inline(always)]
            fn $inherent(self) -> Self {
                <$ty>::$inherent(self)
            })*

            // With `x = n ln 2 + r`, this is `2^n e^r`. The high part of `ln 2` is short
            // enough for its product with `n` to be exact.
            #[inline(always)]
            fn exp(self, fused: bool) -> Self {
                const FRACTION: u32 = <$ty>::MANTISSA_DIGITS - 1;
                // Adding this rounds to an integer, and leaves it in the low bits.
                const SHIFT: $ty = (3u64 << (FRACTION - 1)) as $ty;
                let x = self.clamp(-$limit, $limit);
                let shifted = Lane::mul_add(x, std::$ty::consts::LOG2_E, SHIFT, fused);
                let n = shifted - SHIFT;
                let r = Lane::mul_add(n, -$low, Lane::mul_add(n, -$high, x, fused), fused);
                let mut series = TAYLOR[$degree] as Self;
                for k in (0..$degree).rev() {
                    series = Lane::mul_add(series, r, TAYLOR[k] as Self, fused);
                }
                // Two factors reach the subnormals and infinity, which one power cannot.
                let bias = (<$ty>::MAX_EXP - 1) as $int;
                let biased = shifted.to_bits().wrapping_sub(SHIFT.to_bits() - 2 * bias);
                let power = |exponent: $int| Self::from_bits(exponent << FRACTION);
                series * power(biased / 2) * power(biased - biased / 2)
            }
        }
    };
}

real!(f32, u32, degree: 7, limit: 105.0, ln_2: 0.693_359_4 + -2.121_944_4e-4,
    sqrt floor ceil round_ties_even trunc);
real!(f64, u64, degree: 13, limit: 750.0, ln_2: 0.693_147_180_369_123_8 + 1.908_214_929_270_587_7e-10,
    sqrt floor ceil round_ties_even trunc);

/// The functions that are left to a library, one element at a time and in `f64`.
pub(crate) fn library(op: Unary) -> fn(f64) -> f64 {
    match op {
        Unary::Exp2 => f64::exp2,
        Unary::Exp10 => |x| 10f64.powf(x),
        Unary::Expm1 => f64::exp_m1,
        Unary::Log => f64::ln,
        Unary::Log2 => f64::log2,
        Unary::Log10 => f64::log10,
        Unary::Log1p => f64::ln_1p,
        Unary::Sin => f64::sin,
        Unary::Cos => f64::cos,
        Unary::Tan => f64::tan,
        Unary::Asin => f64::asin,
        Unary::Acos => f64::acos,
        Unary::Atan => f64::atan,
        Unary::Sinh => f64::sinh,
        Unary::Cosh => f64::cosh,
        Unary::Tanh => f64::tanh,
        Unary::Asinh => libm::asinh,
        // The library takes the logarithm of a cancelled difference far below -1.
        Unary::Acosh => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        Unary::Atanh => libm::atanh,
        Unary::Erf => libm::erf,
        Unary::Erfc => libm::erfc,
        _ => unreachable!("`{}` has a loop of its own", op.name()),
    }
}
