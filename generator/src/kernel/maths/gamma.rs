//! The logarithm of the gamma function.

use std::f64::consts::PI;

use super::coefficients::{LGAMMA, STIRLING};
use super::float::{Derived, Float};
use super::logarithm::log;
use super::power::round;
use super::trigonometric::sin;

/// Stirling's series serves from here on.
const LARGE: f64 = 7.5;

/// `ln(2 pi) / 2 - 1 / 2`.
const STIRLING_CONSTANT: f64 = 0.418_938_533_204_672_7;

/// `lgamma(a)` for a positive `a`.
#[inline(always)]
fn positive<T: Float>(a: T) -> T {
    let (one, half) = (a.lit(1.0), a.lit(0.5));
    // The recurrence moves a small argument to 2 + t, near the zero at 2, with no rounding of t.
    let whole = round(a.capped(a.lit(LARGE)));
    let t = a - whole;
    let (mut factors, mut n) = (one, 2.0);
    while n < LARGE {
        factors = factors.unless(a.lit(n).below(whole), factors * (t + a.lit(n)));
        n += 1.0;
    }
    let is_low = whole.below(a.lit(1.5));
    let divisors = a.unless(whole.below(half), a.fma(a, a));
    let logarithm = log(factors
        .unless(is_low, divisors)
        .unless(!a.below(a.lit(LARGE)), a));
    let near = t.fma(t.polynomial(&LGAMMA), logarithm.unless(is_low, -logarithm));
    let reciprocal = one / a;
    let series = reciprocal.fma(
        (reciprocal * reciprocal).polynomial(&STIRLING),
        a.lit(STIRLING_CONSTANT),
    );
    (a - half)
        .fma(logarithm - one, series)
        .unless(a.below(a.lit(LARGE)), near)
}

/// The logarithm of the magnitude of the gamma function. Below zero it reflects, so near its zeros
/// there its error is small only beside 1.
#[inline(always)]
pub fn lgamma<T: Float>(x: T) -> T {
    let (a, infinity) = (x.magnitude(), x.lit(f64::INFINITY));
    let (own, fraction) = (positive(a), (a - round(a)).magnitude());
    let reflected = -log(a * sin(fraction * x.lit(PI)) * x.lit(1.0 / PI)) - own;
    // Very near zero, the function is the same on both sides, and that product would underflow.
    let value = own.unless(x.below(x.pick(-1e-9, -1e-18)), reflected);
    value.unless(a.equals(infinity) | own.equals(infinity), infinity)
}
