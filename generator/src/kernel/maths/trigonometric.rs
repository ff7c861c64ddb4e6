//! The circular functions and their inverses.

use std::f64::consts;

use super::coefficients::{ASIN, ATAN, COS, SIN};
use super::float::{Derived, Float, Split, two_to};

const QUARTER_TURN: Split = [
    [consts::FRAC_PI_2, -4.371138828673793e-8],
    [consts::FRAC_PI_2, 6.123233995736766e-17],
];
/// What those two parts still lack, in `f32` and in `f64`.
const QUARTER_TURN_REST: [f64; 2] = [-1.7151245100058819e-15, -1.4973849048591698e-33];

/// Whether an angle is too large for [`sin`], [`cos`] and [`tan`], which know only three floats'
/// worth of pi. The caller takes its value from a library.
#[inline(always)]
pub fn is_huge_angle<T: Float>(x: T) -> T::Mask {
    x.pick(two_to(20), two_to(45)).below(x.magnitude())
}

/// An angle `|x|`, as a whole number of quarter turns and the sine and cosine of what is left.
struct Reduced<T: Float> {
    /// The number is in the low bits.
    quarters: T::Bits,
    sine: T,
    cosine: T,
}

impl<T: Float> Reduced<T> {
    #[inline(always)]
    fn of(x: T) -> Self {
        // Adding this rounds to an integer, and leaves it in the low bits.
        let (a, shift) = (x.magnitude(), x.pick(1.5 * two_to(23), 1.5 * two_to(52)));
        let shifted = a.fma(x.lit(consts::FRAC_2_PI), shift);
        let (minus_n, (high, low)) = (shift - shifted, x.split(QUARTER_TURN));
        let rest = x.pick(QUARTER_TURN_REST[0], QUARTER_TURN_REST[1]);
        let (product, product_low) = minus_n.exact_product(low);
        // The first step is exact, and leaves a multiple of the product's last place, so the sum
        // loses nothing even where the product is the larger.
        let (r, lost) = minus_n.fma(high, a).exact_sum(product);
        let lost = lost + minus_n.fma(rest, product_low);
        let square = r * r;
        Self {
            quarters: shifted.bits(),
            sine: r + (r * square).fma(square.polynomial(&SIN), lost),
            cosine: (-r).fma(lost, square * square.polynomial(&COS)) + x.lit(1.0),
        }
    }

    /// Whether the number of quarter turns is odd.
    #[inline(always)]
    fn is_odd(&self) -> T::Mask {
        let (like, one) = (self.sine, self.sine.lit(1.0));
        let marked = T::of_bits((self.quarters & like.pattern(1)) | one.bits());
        one.below(marked)
    }

    /// The sine of the whole angle.
    #[inline(always)]
    fn whole_sine(&self) -> T {
        let half_turns = self.quarters << if self.sine.is_double() { 62 } else { 30 };
        let value = self.sine.unless(self.is_odd(), self.cosine);
        value.times_sign_of(T::of_bits(half_turns))
    }
}

/// The sine, unless [`is_huge_angle`].
#[inline(always)]
pub fn sin<T: Float>(x: T) -> T {
    Reduced::of(x).whole_sine().times_sign_of(x)
}

/// The cosine, unless [`is_huge_angle`].
#[inline(always)]
pub fn cos<T: Float>(x: T) -> T {
    let mut angle = Reduced::of(x);
    angle.quarters = angle.quarters + x.pattern(1);
    angle.whole_sine()
}

/// The tangent, unless [`is_huge_angle`].
#[inline(always)]
pub fn tan<T: Float>(x: T) -> T {
    let angle = Reduced::of(x);
    let (odd, sine, cosine) = (angle.is_odd(), angle.sine, angle.cosine);
    (sine.unless(odd, -cosine) / cosine.unless(odd, sine)).times_sign_of(x)
}

/// So many quarter turns, which are 0, 1/2, 1, 3/2 or 2, plus an angle.
#[inline(always)]
fn turned<T: Float>(quarters: T, angle: T) -> T {
    let (high, low) = angle.split(QUARTER_TURN);
    quarters.fma(high, quarters.fma(low, angle))
}

/// Whether `|x|` is above 1/2, and `asin |x|` if it is not. If it is, half of `acos |x|`.
#[inline(always)]
fn small_arc<T: Float>(x: T) -> (T::Mask, T) {
    let (a, half) = (x.magnitude(), x.lit(0.5));
    let (steep, halved) = (half.below(a), (-a).fma(half, half));
    let (s, square) = (
        a.unless(steep, halved.root()),
        (a * a).unless(steep, halved),
    );
    (steep, s.odd_series(square, &ASIN))
}

/// The inverse sine.
#[inline(always)]
pub fn asin<T: Float>(x: T) -> T {
    let (steep, arc) = small_arc(x);
    let value = arc.unless(steep, turned(x.lit(1.0), arc * x.lit(-2.0)));
    value.times_sign_of(x)
}

/// The inverse cosine.
#[inline(always)]
pub fn acos<T: Float>(x: T) -> T {
    let ((steep, arc), one) = (small_arc(x), x.lit(1.0));
    let quarters = one.unless(steep, one - one.times_sign_of(x));
    turned(quarters, (-arc).unless(steep, arc + arc).times_sign_of(x))
}

/// The direction of a point in the first quadrant, as 0, 1/2 or 1 quarter turn and a small angle.
#[inline(always)]
fn direction<T: Float>(y: T, x: T) -> (T, T) {
    let (ratio, zero) = (x.lit(consts::SQRT_2 - 1.0), x.lit(0.0));
    let (rises, steep) = ((x * ratio).below(y), x.below(y * ratio));
    let numerator = y.unless(rises, y - x).unless(steep, -x);
    let denominator = x.unless(rises, y + x).unless(steep, y);
    let t = numerator / denominator;
    let quarters = zero.unless(rises, x.lit(0.5)).unless(steep, x.lit(1.0));
    (quarters, t.odd_series(t * t, &ATAN))
}

/// The inverse tangent.
#[inline(always)]
pub fn atan<T: Float>(x: T) -> T {
    let (quarters, angle) = direction(x.magnitude(), x.lit(1.0));
    turned(quarters, angle).times_sign_of(x)
}

/// The direction of the point `(x, y)`.
#[inline(always)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let (b, a) = (y.magnitude(), x.magnitude());
    let (zero, one, infinity) = (x.lit(0.0), x.lit(1.0), x.lit(f64::INFINITY));
    // Scaling keeps the sum finite, and the comparisons of subnormals exact enough.
    let huge = x.pick(two_to(126), two_to(1022)).below(a + b);
    let tiny = (a + b).below(x.lit(two_to(-60)));
    let scale = one
        .unless(huge, x.lit(0.25))
        .unless(tiny, x.lit(two_to(60)));
    let (diagonal, origin) = (
        a.equals(infinity) & b.equals(infinity),
        (a + b).equals(zero),
    );
    let (quarters, angle) = direction(
        (b * scale).unless(diagonal, one),
        (a * scale).unless(diagonal | origin, one),
    );
    let behind = one.times_sign_of(x).below(zero);
    let quarters = quarters.unless(behind, x.lit(2.0) - quarters);
    turned(quarters, angle.times_sign_of(x)).times_sign_of(y)
}
