//! Powers, the rounding that tells their sign, and the root of a sum of squares.

use super::exponential::exp_of_sum;
use super::float::{Derived, Float, two_to};
use super::logarithm::precise_log;

/// The nearest integer, with ties to even. PoCL's own `rint` is several times slower.
#[inline(always)]
pub fn round<T: Float>(x: T) -> T {
    // From this size on every float is an integer, so adding it rounds.
    let (a, integral) = (x.magnitude(), x.pick(two_to(23), two_to(52)));
    x.unless(
        a.below(integral),
        (a + integral - integral).times_sign_of(x),
    )
}

/// `x^y`, which is `e^(y ln |x|)` but for its sign. The chain of dependent operations is long, so
/// every special case is prepared beside it and chosen at its end.
#[inline(always)]
pub fn pow<T: Float>(x: T, y: T) -> T {
    let (a, zero, one, infinity) = (x.magnitude(), x.lit(0.0), x.lit(1.0), x.lit(f64::INFINITY));
    let half = y * x.lit(0.5);
    let is_integer = round(y).equals(y);
    let sign = one.unless(is_integer & !round(half).equals(half), one.times_sign_of(x));
    let is_complex = x.below(zero) & a.below(infinity) & !is_integer;
    let sign = sign.unless(is_complex, x.lit(f64::NAN));

    let (log, log_low) = precise_log(a);
    let (product, lost) = y.exact_product(log);
    let (n, significand) = exp_of_sum(product, y.fma(log_low, lost));
    let value = n.scale(significand * sign);

    // Out of range, the result is infinity or zero, by the sign of `y ln |x|`.
    let direction = y * (a - one);
    let limit = direction.unless(zero.below(direction), infinity);
    let limit = limit.unless(direction.below(zero), zero) * sign;
    let is_one = y.equals(zero) | x.equals(one) | (a.equals(one) & y.magnitude().equals(infinity));
    // A square has the same bits whether or not its exponent is known in advance.
    let is_square = y.equals(x.lit(2.0));
    let special = limit.unless(is_one, one).unless(is_square, x * x);
    let is_regular = zero.below(a) & a.below(infinity) & !is_square;
    special.unless(
        is_regular & product.magnitude().below(x.pick(105.0, 750.0)),
        value,
    )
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
