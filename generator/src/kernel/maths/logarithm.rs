//! Logarithms. With `x = 2^e (1 + f)` and `1 + f` between `sqrt(1/2)` and `sqrt(2)`, `ln x` is
//! `e ln 2 + 2 atanh(s)`, where `s = f / (2 + f)` is small enough for a polynomial.

use std::f64::consts;

use super::coefficients::{LOG, PRECISE_LOG};
use super::exponential::LN_2;
use super::float::{Derived, Float, Split, two_to};

const LOG2_E: Split = [
    [consts::LOG2_E, 1.925963033500011e-8],
    [consts::LOG2_E, 2.0355273740931033e-17],
];
const LOG10_E: Split = [
    [consts::LOG10_E, -1.0103049952192578e-8],
    [consts::LOG10_E, 1.098319650216765e-17],
];
const LOG10_2: Split = [
    [consts::LOG10_2, -1.432098883924482e-8],
    [consts::LOG10_2, -2.8037281277851704e-18],
];
const TWO_THIRDS: Split = [
    [2.0 / 3.0, -1.9868215517249155e-8],
    [2.0 / 3.0, 3.700743415417188e-17],
];

/// `e` and `f` of a positive normal float.
#[inline(always)]
fn reduce_normal<T: Float>(x: T) -> (T, T) {
    let (place, one) = (x.fraction_bits(), x.lit(1.0));
    let least = x.lit(consts::FRAC_1_SQRT_2).bits();
    // This carries into the exponent where the significand has reached `sqrt(2)`.
    let carried = x.bits() + (one.bits() - least);
    let significand = T::of_bits((carried & x.pattern((1 << place) - 1)) + least);
    // The low bits of this float count units, so they turn the exponent into a float.
    let units = x.pick(two_to(23), two_to(52));
    let biased = T::of_bits((carried >> place) | units.bits());
    let e = biased - x.pick(two_to(23) + 127.0, two_to(52) + 1023.0);
    (e, significand - one)
}

/// `e` and `f` of any positive finite float.
#[inline(always)]
fn reduce<T: Float>(x: T) -> (T, T) {
    let subnormal = x.below(x.pick(two_to(-126), two_to(-1022)));
    let (e, f) = reduce_normal(x.unless(subnormal, x * x.lit(two_to(54))));
    (e.unless(subnormal, e - x.lit(54.0)), f)
}

/// `ln(1 + f) - f`. As `2 s = f - s f`, the errors in `s` reach only this small part.
#[inline(always)]
fn shortfall<T: Float>(f: T) -> T {
    let s = f / (f + f.lit(2.0));
    let square = s * s;
    s * square.fma(square.polynomial(&LOG), -f)
}

/// A logarithm of `x`, mended where `x` is not positive and finite.
#[inline(always)]
fn with_limits<T: Float>(x: T, value: T) -> T {
    let (zero, infinity) = (x.lit(0.0), x.lit(f64::INFINITY));
    let not_positive = x
        .lit(f64::NAN)
        .unless(x.equals(zero), x.lit(f64::NEG_INFINITY));
    not_positive.unless(zero.below(x), value.unless(x.equals(infinity), infinity))
}

/// `e ln 2 + f + rest`.
#[inline(always)]
fn natural<T: Float>(e: T, f: T, rest: T) -> T {
    let (high, low) = e.split(LN_2);
    e.fma(high, f + e.fma(low, rest))
}

/// `ln(1 + f)` times a constant.
#[inline(always)]
fn rebased<T: Float>(f: T, factor: Split) -> T {
    let (high, low) = f.split(factor);
    f.fma(high, shortfall(f).fma(high, f * low))
}

/// The natural logarithm.
#[inline(always)]
pub fn log<T: Float>(x: T) -> T {
    let (e, f) = reduce(x);
    with_limits(x, natural(e, f, shortfall(f)))
}

/// The logarithm to base 2.
#[inline(always)]
pub fn log2<T: Float>(x: T) -> T {
    let (e, f) = reduce(x);
    with_limits(x, e + rebased(f, LOG2_E))
}

/// The logarithm to base 10.
#[inline(always)]
pub fn log10<T: Float>(x: T) -> T {
    let ((e, f), (high, low)) = (reduce(x), x.split(LOG10_2));
    with_limits(x, e.fma(high, e.fma(low, rebased(f, LOG10_E))))
}

/// `ln(1 + x) + doublings ln 2`.
#[inline(always)]
fn log1p_doubled<T: Float>(x: T, doublings: T) -> T {
    let one = x.lit(1.0);
    let sum = one + x;
    let (e, f) = reduce_normal(sum);
    // What the sum lost, times the logarithm's slope.
    let lost = (x - (sum - one)) / sum;
    with_limits(sum, natural(e + doublings, f, shortfall(f) + lost))
}

/// `ln(1 + x)`.
#[inline(always)]
pub fn log1p<T: Float>(x: T) -> T {
    let zero = x.lit(0.0);
    log1p_doubled(x, zero).unless(x.equals(zero), x)
}

/// `ln(1 + excess)`. Where `x` is so large that `excess` could overflow, that is `ln(2 x)`.
#[inline(always)]
fn inverse_hyperbolic<T: Float>(x: T, excess: T) -> T {
    let huge = x.pick(two_to(30), two_to(60)).below(x);
    log1p_doubled(excess.unless(huge, x), x.lit(0.0).unless(huge, x.lit(1.0)))
}

/// The inverse hyperbolic sine.
#[inline(always)]
pub fn asinh<T: Float>(x: T) -> T {
    let (a, one) = (x.magnitude(), x.lit(1.0));
    let excess = a.fma(a / (one + a.fma(a, one).root()), a);
    inverse_hyperbolic(a, excess).times_sign_of(x)
}

/// The inverse hyperbolic cosine.
#[inline(always)]
pub fn acosh<T: Float>(x: T) -> T {
    let t = x - x.lit(1.0);
    let value = inverse_hyperbolic(x, t + t.fma(t, t + t).root());
    value.unless(t.below(x.lit(0.0)), x.lit(f64::NAN))
}

/// The inverse hyperbolic tangent.
#[inline(always)]
pub fn atanh<T: Float>(x: T) -> T {
    let a = x.magnitude();
    let double = log1p_doubled((a + a) / (x.lit(1.0) - a), x.lit(0.0));
    (double * x.lit(0.5)).times_sign_of(x)
}

/// The natural logarithm of a positive finite float, as a float and a small correction. Together
/// they have about a dozen bits more than a float, which a power needs.
#[inline(always)]
pub(super) fn precise_log<T: Float>(x: T) -> (T, T) {
    let (e, f) = reduce(x);
    let (divisor, divisor_low) = x.lit(2.0).exact_sum(f);
    let reciprocal = x.lit(1.0) / divisor;
    let s = f * reciprocal;
    let s_low = (-s).fma(divisor_low, (-s).fma(divisor, f)) * reciprocal;

    let (term, term_low) = higher_terms(s, s_low);

    let (high, low) = x.split(LN_2);
    let (sum, first_loss) = (e * high).exact_sum(s + s);
    let (sum, second_loss) = sum.exact_sum(term);
    let rest = e.fma(low, s_low.fma(x.lit(2.0), term_low));
    (sum, rest + (first_loss + second_loss))
}

/// `2 atanh(s) - 2 s` for the sum of `s` and a correction, likewise in two parts. It is under a
/// hundredth of the logarithm, so the powers that an `f32` can hold do not magnify its rounding much.
#[inline(always)]
fn higher_terms<T: Float>(s: T, s_low: T) -> (T, T) {
    let (square, square_low) = s.exact_product(s);
    let (cube, cube_low) = square.exact_product(s);
    let (series, (lead, lead_low)) = (square.polynomial(&PRECISE_LOG), s.split(TWO_THIRDS));
    let factor = square.fma(series, lead);
    let (term, term_low) = cube.exact_product(factor);
    let slope = square + square;
    if !s.is_double() {
        return (term, slope * s_low);
    }
    let factor_low = square.fma(series, lead - factor) + square_low.fma(series, lead_low);
    let cube_low = square_low.fma(s, cube_low);
    let rounding = cube.fma(factor_low, cube_low.fma(factor, term_low));
    (term, slope.fma(square, slope).fma(s_low, rounding))
}
