//! The error function, its complement and its inverse.

use super::coefficients::{ERF, ERFC};
use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI};

use super::exponential::{exp, exp_of_sum};
use super::float::{Derived, Float};
use super::logarithm::log1p;

/// `erf(a)`, for `|a|` up to 1.
#[inline(always)]
fn near_zero<T: Float>(a: T) -> T {
    a.fma((a * a).polynomial(&ERF), a)
}

/// `erfc(a)`, from 1/2 up to a limit, and its value at the limit beyond that.
#[inline(always)]
fn tail<T: Float>(a: T, limit: T) -> T {
    let (a, three) = (a.capped(limit), a.lit(3.0));
    let reciprocal = a.lit(1.0) / (a + three);
    let factor = ((a - three) * reciprocal).polynomial(&ERFC) * reciprocal;
    let (minus_square, lost) = a.exact_product(-a);
    let (n, significand) = exp_of_sum(minus_square, lost);
    n.scale(significand * factor)
}

/// The error function.
#[inline(always)]
pub fn erf<T: Float>(x: T) -> T {
    let (a, one) = (x.magnitude(), x.lit(1.0));
    // The limit keeps clear of subnormal numbers, which are slow.
    let value = (one - tail(a, x.lit(6.5))).unless(a.below(one), near_zero(a));
    value.times_sign_of(x)
}

/// `1 - erf(x)`, with its relative accuracy where it is small.
#[inline(always)]
pub fn erfc<T: Float>(x: T) -> T {
    let (a, tail) = (x.magnitude(), tail(x.magnitude(), x.pick(10.2, 27.4)));
    let far = tail.unless(x.below(x.lit(0.0)), x.lit(2.0) - tail);
    far.unless(a.below(x.lit(0.5)), x.lit(1.0) - near_zero(x))
}

/// The inverse of the error function: Winitzki's approximation, and then Halley's method.
#[inline(always)]
pub fn erfinv<T: Float>(y: T) -> T {
    const SHAPE: f64 = 0.147;
    let (a, one, half) = (y.magnitude(), y.lit(1.0), y.lit(0.5));
    let w = -(log1p(a) + log1p(-a));
    let t = y.lit(FRAC_2_PI / SHAPE) - half * w;
    let mut x = (t.fma(t, w * y.lit(1.0 / SHAPE)).root() - t)
        .magnitude()
        .root();
    // The approximation cancels near zero, where the function is nearly linear.
    x = x.unless(a.below(y.lit(0.0625)), a * y.lit(1.0 / FRAC_2_SQRT_PI));
    let mut steps = 2 + usize::from(y.is_double());
    while steps > 0 {
        let error =
            ((one - a) - tail(x, y.lit(6.5))).unless(a.below(y.lit(0.625)), near_zero(x) - a);
        let newton = error * y.lit(1.0 / FRAC_2_SQRT_PI) * exp(x * x);
        x = x - newton / x.fma(newton, one);
        steps -= 1;
    }
    x.unless(a.equals(one), y.lit(f64::INFINITY))
        .times_sign_of(y)
}
