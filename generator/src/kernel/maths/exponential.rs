//! Exponentials. With `x = n ln 2 + r` for an integer `n`, `e^x` is `2^n e^r`, and `r` is small
//! enough for a polynomial.

use std::f64::consts;

use super::coefficients::{EXP, SINH};
use super::float::{Derived, Float, Split, two_to};

/// The high part is short enough for its product with any exponent to be exact.
pub(super) const LN_2: Split = [
    [0.693145751953125, 1.4286068203094173e-6],
    [0.6931471805598903, 5.497923018708371e-14],
];
const LN_10: Split = [
    [consts::LN_10, -3.1975435632602967e-8],
    [consts::LN_10, -2.1707562233822494e-16],
];

/// An integer `n`, which may lie beyond the exponents of normal floats.
#[derive(Clone, Copy)]
pub(super) struct Exponent<T> {
    /// A large float whose low bits are `n` plus twice the exponent's bias.
    shifted: T,
}

impl<T: Float> Exponent<T> {
    /// Adding this rounds a number to an integer.
    #[inline(always)]
    fn shift(like: T) -> T {
        like.pick(1.5 * two_to(23) + 254.0, 1.5 * two_to(52) + 2046.0)
    }

    /// The integer nearest to `x * factor`.
    #[inline(always)]
    fn nearest(x: T, factor: f64) -> Self {
        let shifted = x.fma(x.lit(factor), Self::shift(x));
        Self { shifted }
    }

    #[inline(always)]
    fn value(self) -> T {
        self.shifted - Self::shift(self.shifted)
    }

    #[inline(always)]
    fn minus_one(self) -> Self {
        let shifted = self.shifted - self.shifted.lit(1.0);
        Self { shifted }
    }

    /// `2^n`, which must be a normal float.
    #[inline(always)]
    fn power(self) -> T {
        let biased = self.shifted - self.shifted.pick(127.0, 1023.0);
        T::of_bits(biased.bits() << biased.fraction_bits())
    }

    /// `x * 2^n`. Two factors reach the subnormals and infinity, which one cannot.
    #[inline(always)]
    pub fn scale(self, x: T) -> T {
        let (both, place) = (self.shifted.bits(), x.fraction_bits());
        let first = both >> 1;
        x * T::of_bits(first << place) * T::of_bits((both - first) << place)
    }
}

/// `n` and `r`.
#[inline(always)]
fn reduce<T: Float>(x: T) -> (Exponent<T>, T) {
    let (n, (high, low)) = (Exponent::nearest(x, consts::LOG2_E), x.split(LN_2));
    let minus_n = -n.value();
    (n, minus_n.fma(low, minus_n.fma(high, x)))
}

/// `e^r - 1`.
#[inline(always)]
fn growth<T: Float>(r: T) -> T {
    (r * r).fma(r.polynomial(&EXP), r)
}

/// `e^r`.
#[inline(always)]
fn significand<T: Float>(r: T) -> T {
    let one = r.lit(1.0);
    r.polynomial(&EXP).fma(r, one).fma(r, one)
}

/// `n` and `e^r` for the sum of a float and a correction. Its error before the last rounding is
/// well under half a unit, so a result that is a float comes out exactly.
#[inline(always)]
pub(super) fn exp_of_sum<T: Float>(x: T, correction: T) -> (Exponent<T>, T) {
    let (n, (high, low)) = (Exponent::nearest(x, consts::LOG2_E), x.split(LN_2));
    let minus_n = -n.value();
    let (r, lost) = minus_n.fma(high, x).exact_sum(minus_n.fma(low, correction));
    let (head, tail) = x.lit(1.0).exact_sum(r);
    let rest = (r * r).fma(r.polynomial(&EXP), lost.fma(head, tail));
    (n, head + rest)
}

/// `e^x`.
#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    let (n, r) = reduce(x.within(105.0, 750.0));
    n.scale(significand(r))
}

/// `2^x`.
#[inline(always)]
pub fn exp2<T: Float>(x: T) -> T {
    let x = x.within(152.0, 1080.0);
    let n = Exponent::nearest(x, 1.0);
    n.scale(significand((x - n.value()) * x.lit(consts::LN_2)))
}

/// `10^x`.
#[inline(always)]
pub fn exp10<T: Float>(x: T) -> T {
    let (x, (high, low)) = (x.within(46.0, 326.0), x.split(LN_10));
    let (product, lost) = x.exact_product(high);
    let (n, value) = exp_of_sum(product, x.fma(low, lost));
    n.scale(value)
}

/// `e^x - 1`.
#[inline(always)]
pub fn expm1<T: Float>(x: T) -> T {
    let (n, r) = reduce(
        x.capped(x.pick(89.0, 710.0))
            .unless(x.below(x.lit(-40.0)), x.lit(-40.0)),
    );
    // Half of the result cannot overflow early, but it would lose the last bit of a subnormal.
    let power = n.minus_one().power();
    let half = power.fma(growth(r), power - x.lit(0.5));
    (half + half).unless(x.magnitude().below(x.lit(two_to(-60))), x)
}

/// The logistic function, which keeps its relative accuracy in both tails.
#[inline(always)]
pub fn sigmoid<T: Float>(x: T) -> T {
    let (small, one) = (exp(-x.magnitude()), x.lit(1.0));
    one.unless(x.below(x.lit(0.0)), small) / (small + one)
}

/// `e^|x| / 2`, which overflows later than `e^|x|`.
#[inline(always)]
fn half_exp<T: Float>(x: T) -> T {
    let (n, r) = reduce(x.magnitude().capped(x.pick(91.0, 712.0)));
    n.minus_one().scale(significand(r))
}

/// The hyperbolic cosine.
#[inline(always)]
pub fn cosh<T: Float>(x: T) -> T {
    let half = half_exp(x);
    half + x.lit(0.25) / half
}

/// The hyperbolic sine.
#[inline(always)]
pub fn sinh<T: Float>(x: T) -> T {
    let (a, half) = (x.magnitude(), half_exp(x));
    let large = half - x.lit(0.25) / half;
    let value = large.unless(a.below(x.lit(1.0)), a.odd_series(a * a, &SINH));
    value.times_sign_of(x)
}

/// The hyperbolic tangent, which is `t / (t + 2)` for `t = e^(2x) - 1`.
#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    let a = x.magnitude().capped(x.pick(10.0, 20.0));
    let (n, r) = reduce(a + a);
    let power = n.power();
    let t = power.fma(growth(r), power - x.lit(1.0));
    (t / (t + x.lit(2.0))).times_sign_of(x)
}
