//! Powers, and the root of a sum of squares.

use super::exponential::{bounded, exp_of_sum};
use super::float::{Derived, Float, two_to};
use super::logarithm::{precise_log, with_limits};

/// `x^y`, which is `e^(y ln |x|)` but for its sign.
#[inline(always)]
pub fn pow<T: Float>(x: T, y: T) -> T {
    let (a, zero, one, infinity) = (x.magnitude(), x.lit(0.0), x.lit(1.0), x.lit(f64::INFINITY));
    let (log, log_low) = precise_log(a);
    let (product, lost) = y.exact_product(with_limits(a, log));
    let argument = bounded(product);
    let correction = zero.unless(argument.equals(product), y.fma(log_low, lost));
    let (n, significand) = exp_of_sum(argument, correction);
    let value = n.scale(significand);

    let half = y * x.lit(0.5);
    let is_integer = y.nearest_integer().equals(y);
    let is_odd = is_integer & !half.nearest_integer().equals(half);
    let is_complex = x.below(zero) & a.below(infinity) & !is_integer;
    let is_one = y.equals(zero) | x.equals(one) | (a.equals(one) & y.magnitude().equals(infinity));
    value
        .unless(is_odd, value.times_sign_of(x))
        .unless(is_complex, x.lit(f64::NAN))
        .unless(is_one, one)
        // A square has the same bits whether or not its exponent is known in advance.
        .unless(y.equals(x.lit(2.0)), x * x)
}

/// A power of two that brings two magnitudes to where the square of the larger neither overflows
/// nor underflows, and its reciprocal.
#[inline(always)]
fn moderating<T: Float>(a: T, b: T) -> (T, T) {
    let size = a + b;
    let large = a.pick(two_to(50), two_to(400)).below(size);
    let small = size.below(a.pick(two_to(-50), two_to(-400)));
    let scale = a.lit(1.0).unless(large, a.pick(two_to(-70), two_to(-600)));
    let back = a.lit(1.0).unless(large, a.pick(two_to(70), two_to(600)));
    (
        scale.unless(small, a.pick(two_to(100), two_to(700))),
        back.unless(small, a.pick(two_to(-100), two_to(-700))),
    )
}

/// `sqrt(x^2 + y^2)`, with no overflow or underflow on the way.
#[inline(always)]
pub fn hypot<T: Float>(x: T, y: T) -> T {
    let (a, b, infinity) = (x.magnitude(), y.magnitude(), x.lit(f64::INFINITY));
    let (scale, back) = moderating(a, b);
    let (p, q) = (a * scale, b * scale);
    // Squaring the smaller one first makes the result the same for either order of the operands.
    let (larger, smaller) = (p.unless(p.below(q), q), q.unless(p.below(q), p));
    let value = larger.fma(larger, smaller * smaller).root() * back;
    value.unless(a.equals(infinity) | b.equals(infinity), infinity)
}
