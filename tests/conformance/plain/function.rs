//! The element functions, each within its documented error.

use vcl_syntax::{Binary, Elem, Unary};

use super::cell::Cell::{self, Int, Nan, Real, Unknown};
use super::cell::precision;

type OfTwo = fn(f64, f64) -> f64;

/// A function's value, and how many units in the last place a device may be from it.
pub fn definition(op: Unary) -> (fn(f64) -> f64, f64) {
    match op {
        Unary::Neg => (|x| -x, 0.0),
        Unary::Abs => (f64::abs, 0.0),
        Unary::Floor => (f64::floor, 0.0),
        Unary::Ceil => (f64::ceil, 0.0),
        Unary::Round => (f64::round_ties_even, 0.0),
        Unary::Trunc => (f64::trunc, 0.0),
        Unary::Sign => (|x| if x == 0.0 { 0.0 } else { x.signum() }, 0.0),
        Unary::Relu => (|x| if x < 0.0 { 0.0 } else { x }, 0.0),
        Unary::Sqrt => (f64::sqrt, 0.0),
        Unary::Rsqrt => (|x| 1.0 / x.sqrt(), 2.0),
        Unary::Log1p => (f64::ln_1p, 2.0),
        Unary::Exp => (f64::exp, 3.0),
        Unary::Exp2 => (f64::exp2, 3.0),
        Unary::Exp10 => (|x| 10f64.powf(x), 3.0),
        Unary::Expm1 => (f64::exp_m1, 3.0),
        Unary::Log => (f64::ln, 3.0),
        Unary::Log2 => (f64::log2, 3.0),
        Unary::Log10 => (f64::log10, 3.0),
        Unary::Sin => (f64::sin, 4.0),
        Unary::Cos => (f64::cos, 4.0),
        Unary::Asin => (f64::asin, 4.0),
        Unary::Acos => (f64::acos, 4.0),
        Unary::Sinh => (f64::sinh, 4.0),
        Unary::Cosh => (f64::cosh, 4.0),
        Unary::Asinh => (libm::asinh, 4.0),
        Unary::Acosh => (|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 4.0),
        Unary::Tan => (f64::tan, 5.0),
        Unary::Atan => (f64::atan, 5.0),
        Unary::Tanh => (f64::tanh, 5.0),
        Unary::Atanh => (libm::atanh, 5.0),
        Unary::Sigmoid => (|x| x.min(0.0).exp() / (1.0 + (-x.abs()).exp()), 8.0),
        Unary::Erf => (libm::erf, 16.0),
        Unary::Erfc => (libm::erfc, 16.0),
        Unary::Erfinv => (inverse_erf, 16.0),
        Unary::Lgamma => (libm::lgamma, 16.0),
        Unary::Not | Unary::IsNan | Unary::IsFinite => unreachable!("they give masks"),
    }
}

/// The functions that take a float to a float.
pub fn real_functions() -> impl Iterator<Item = Unary> {
    let is_real =
        |op: &Unary| !matches!(op, Unary::Neg | Unary::Not | Unary::IsNan | Unary::IsFinite);
    Unary::ALL.iter().copied().filter(is_real)
}

/// By bisection over the floats.
fn inverse_erf(y: f64) -> f64 {
    let a = y.abs();
    if a >= 1.0 || a.is_nan() {
        return if a == 1.0 {
            y * f64::INFINITY
        } else {
            f64::NAN
        };
    }
    let (mut low, mut high) = (0, 6f64.to_bits());
    while low < high {
        let middle = low.midpoint(high);
        let x = f64::from_bits(middle);
        match if a < 0.5 {
            libm::erf(x) < a
        } else {
            libm::erfc(x) > 1.0 - a
        } {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    f64::from_bits(low).copysign(y)
}

/// What a device may give for a function at one argument.
pub fn near(op: Unary, x: f64, elem: Elem) -> Cell {
    let (f, ulps) = definition(op);
    if op != Unary::Lgamma || x >= 0.0 || !f(x).is_finite() {
        return within(&[f(x)], ulps, elem);
    }
    // Below zero, the units are those of the greatest of the result, `lgamma(1 - x)` and 1.
    let slack = ulps * precision(elem).0 * f(x).abs().max(f(1.0 - x)).max(1.0);
    Cell::around(f(x) - slack, f(x) + slack, elem)
}

/// The same for the functions of two values.
pub fn binary_definition(op: Binary) -> Option<(OfTwo, f64)> {
    match op {
        Binary::Hypot => Some((f64::hypot, 4.0)),
        Binary::Atan2 => Some((f64::atan2, 6.0)),
        Binary::Pow => Some((f64::powf, 16.0)),
        _ => None,
    }
}

/// What lies within so many units in the last place of some results.
pub fn within(results: &[f64], ulps: f64, elem: Elem) -> Cell {
    let (gap, least) = precision(elem);
    // A reference in `f64` has an error of its own.
    let ulps = ulps + f64::from(elem == Elem::F64 && ulps > 0.0);
    let slack = |x: f64| match x.is_finite() {
        true => ulps * (f64::from_bits(x.to_bits() & 0x7ff << 52) * gap).max(least),
        false => 0.0,
    };
    let ends = results.iter().flat_map(|&x| [x - slack(x), x + slack(x)]);
    match results {
        [result] if result.is_nan() => Nan,
        _ => Cell::spanning(&Vec::from_iter(ends), elem),
    }
}

pub fn unary(op: Unary, cell: Cell, elem: Elem) -> Cell {
    match (op, cell) {
        (_, Unknown) => Unknown,
        (Unary::IsNan, _) => Cell::mask(cell == Nan),
        (Unary::IsFinite, Real(low, _)) => Cell::mask(low.is_finite()),
        (Unary::IsFinite, _) => Cell::mask(cell != Nan),
        (Unary::Not, Int(value)) if elem != Elem::Bool => Int(!value).stored(elem),
        (Unary::Not, _) => Cell::mask(cell.is_zero()),
        (_, Nan) => Nan,
        (Unary::Abs, _) => cell.abs(elem),
        (Unary::Neg, Int(value)) => Int(-value).stored(elem),
        (Unary::Sign, Int(value)) => Int(value.signum()),
        (Unary::Relu, Int(value)) => Int(value.max(0)),
        (_, Int(_)) => cell,
        (_, Real(low, high)) => real_unary(op, low, high, elem),
    }
}

fn real_unary(op: Unary, low: f64, high: f64, elem: Elem) -> Cell {
    let ((f, ulps), width) = (definition(op), high - low);
    let has_zero = low <= 0.0 && 0.0 <= high;
    let results = match op {
        Unary::Rsqrt if has_zero => return Unknown,
        _ if low == high => return near(op, low, elem),
        Unary::Lgamma if low <= 0.0 || (low..high).contains(&1.461_632) => return Unknown,
        Unary::Sin | Unary::Cos => vec![f(low) - width, f(low) + width],
        Unary::Tan if width > 1.0 || f(low) > f(high) => return Unknown,
        Unary::Cosh if has_zero => vec![1.0, f(low), f(high)],
        // The rest are monotonic.
        _ => vec![f(low), f(high)],
    };
    within(&results, ulps, elem)
}

pub fn binary(op: Binary, x: Cell, y: Cell, elem: Elem) -> Cell {
    let Some((f, ulps)) = binary_definition(op).filter(|_| elem.is_float()) else {
        return x.binary(op, y, elem);
    };
    let (x, y) = match op {
        Binary::Hypot => (x.abs(elem), y.abs(elem)),
        _ => (x, y),
    };
    let (Real(a, b), Real(c, d)) = (x, y) else {
        return Unknown;
    };
    let has_zero = a <= 0.0 && 0.0 <= b;
    match op {
        // The sign of a zero would decide these.
        Binary::Atan2 | Binary::Pow if has_zero && c <= 0.0 => Unknown,
        _ if a == b && c == d => within(&[f(a, c)], ulps, elem),
        Binary::Pow if a < 0.0 && (has_zero || c != d) => Unknown,
        _ => within(&[f(a, c), f(a, d), f(b, c), f(b, d)], ulps, elem),
    }
}
