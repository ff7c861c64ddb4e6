//! What is known of one element, and arithmetic that keeps it true.

use std::fmt;

use half::{bf16, f16};
use vcl_syntax::{Binary, Elem};

/// Every value that a right device may give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    /// An integer, or a mask as 0 or 1.
    Int(i128),
    /// A float between two finite ends, or one infinity. The sign of a zero is not known.
    Real(f64, f64),
    Nan,
    /// Anything: it depends on rounding in a way that is not followed.
    Unknown,
}

use Cell::{Int, Nan, Real, Unknown};

/// The least and greatest integers of a type.
pub fn limits(elem: Elem) -> (i128, i128) {
    let bits = elem.bytes() * 8 - usize::from(elem.is_signed());
    (
        if elem.is_signed() { -1 << bits } else { 0 },
        (1 << bits) - 1,
    )
}

/// The gap between 1 and the next float, and the least positive float, of a compute type.
pub fn precision(elem: Elem) -> (f64, f64) {
    match elem {
        Elem::F64 => (f64::EPSILON, f64::from_bits(1)),
        _ => (f32::EPSILON.into(), f32::from_bits(1).into()),
    }
}

impl Cell {
    pub fn real(value: f64) -> Self {
        if value.is_nan() {
            Nan
        } else {
            Real(value, value)
        }
    }

    pub fn mask(holds: bool) -> Self {
        Int(holds.into())
    }

    pub fn is_zero(self) -> bool {
        self == Int(0) || self == Real(0.0, 0.0)
    }

    /// The floats of a compute type that surround a range, however it is rounded.
    pub fn around(low: f64, high: f64, elem: Elem) -> Self {
        let (mut down, mut up) = (low, high);
        if elem != Elem::F64 {
            let (a, b) = (low as f32, high as f32);
            down = if f64::from(a) > low { a.next_down() } else { a }.into();
            up = if f64::from(b) < high { b.next_up() } else { b }.into();
        }
        if down == up || down.is_finite() && up.is_finite() {
            Real(down, up)
        } else {
            Unknown
        }
    }

    /// The same around the results of an operation at the corners of its operands.
    pub fn spanning(corners: &[f64], elem: Elem) -> Self {
        if corners.iter().any(|corner| corner.is_nan()) {
            return Unknown;
        }
        let ends = [f64::min, f64::max].map(|pick| corners.iter().copied().reduce(pick).unwrap());
        Self::around(ends[0], ends[1], elem)
    }

    /// Either of two values.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Real(a, b), Real(c, d)) => Self::around(a.min(c), b.max(d), Elem::F64),
            _ => Unknown,
        }
    }

    /// As it is once it has been stored in, or cast to, a type.
    pub fn stored(self, elem: Elem) -> Self {
        let (least, greatest) = limits(elem);
        let rounded = |low: f64, high: f64| match elem {
            Elem::F64 => Real(low, high),
            Elem::F32 => Self::around((low as f32).into(), (high as f32).into(), elem),
            // Rounding to a half may go through `f32`.
            _ => match Self::around(low, high, elem) {
                Real(low, high) => {
                    let round = |x: f64| match elem {
                        Elem::F16 => f16::from_f32(x as f32).into(),
                        _ => bf16::from_f32(x as f32).into(),
                    };
                    Self::around(round(low), round(high), elem)
                }
                other => other,
            },
        };
        match (self, elem.is_float()) {
            (Int(value), false) => {
                Int(value.wrapping_sub(least).rem_euclid(greatest - least + 1) + least)
            }
            (Int(value), true) if elem == Elem::F32 => Self::real((value as f32).into()),
            (Int(value), true) => rounded(value as f64, value as f64),
            (Real(low, high), true) => rounded(low, high),
            (Real(low, high), false) => {
                let saturated = |x: f64| Int((x as i128).clamp(least, greatest));
                saturated(low).or(saturated(high))
            }
            (Nan, false) => Int(0),
            (Nan | Unknown, _) => self,
        }
    }

    /// Whether a value that a device gave is among these.
    pub fn admits(self, found: Self) -> bool {
        match (self, found) {
            (Real(low, high), Real(value, _)) => low <= value && value <= high,
            _ => self == Unknown || self == found,
        }
    }

    pub fn abs(self, elem: Elem) -> Self {
        match self {
            Int(value) => Int(value.abs()).stored(elem),
            Real(low, high) => Real(low.max(-high).max(0.0), high.max(-low)),
            _ => self,
        }
    }

    /// Arithmetic, comparison and logic, on operands of this type.
    pub fn binary(self, op: Binary, other: Self, elem: Elem) -> Self {
        match (self, op, other) {
            (_, Binary::And, Int(0)) | (Int(0), Binary::And, _) => Int(0),
            (_, Binary::Or, Int(1)) | (Int(1), Binary::Or, _) if elem == Elem::Bool => Int(1),
            (Int(a), _, Int(b)) => Int(integers(a, op, b, 8 * elem.bytes() as i128)).stored(elem),
            (Unknown, ..) | (.., Unknown) => Unknown,
            (Real(a, b), _, Real(c, d)) => reals([a, b], op, [c, d], elem),
            _ if op.compares() => Self::mask(op == Binary::Ne),
            _ => Nan,
        }
    }
}

fn integers(a: i128, op: Binary, b: i128, bits: i128) -> i128 {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.checked_div(b).unwrap_or(0),
        Binary::Pow if b < 0 && a.abs() == 1 => a.pow((b % 2).unsigned_abs() as u32),
        Binary::Pow if b < 0 => 0,
        Binary::Pow => {
            let upper = a.wrapping_pow(1 << 16).wrapping_pow(1 << 16);
            (a.wrapping_pow(b as u32)).wrapping_mul(upper.wrapping_pow((b >> 32) as u32))
        }
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Rem => a.checked_rem(b).unwrap_or(0),
        Binary::Shl => a << b.rem_euclid(bits),
        Binary::Shr => a >> b.rem_euclid(bits),
        Binary::Philox => unreachable!("it has no spelling"),
        Binary::Lt => (a < b).into(),
        Binary::Le => (a <= b).into(),
        Binary::Gt => (a > b).into(),
        Binary::Ge => (a >= b).into(),
        Binary::Eq => (a == b).into(),
        Binary::Ne => (a != b).into(),
        Binary::Atan2 | Binary::Hypot => unreachable!("they take floats"),
    }
}

/// Rounding is monotonic, so the results at the corners bound all others.
fn reals([a, b]: [f64; 2], op: Binary, [c, d]: [f64; 2], elem: Elem) -> Cell {
    let points = a == b && c == d;
    let corners = |f: fn(f64, f64) -> f64| match f(a, c) {
        result if points && result.is_nan() => Nan,
        result if points => Cell::around(result, result, elem),
        result => Cell::spanning(&[result, f(a, d), f(b, c), f(b, d)], elem),
    };
    let decided = |surely: bool, surely_not: bool| match (surely, surely_not) {
        (false, false) => Unknown,
        _ => Cell::mask(surely),
    };
    match op {
        Binary::Add => corners(|x, y| x + y),
        Binary::Sub => corners(|x, y| x - y),
        // A fused multiply-add takes the product unrounded, so the range must hold that too.
        Binary::Mul => match corners(|x, y| x * y) {
            Real(low, high) if elem == Elem::F64 && !(points && is_exact_product(a, c)) => {
                Cell::around(low.next_down(), high.next_up(), elem)
            }
            product => product,
        },
        Binary::Div if c <= 0.0 && 0.0 <= d => match corners(|x, y| x / y) {
            Nan => Nan,
            _ => Unknown,
        },
        Binary::Div if elem == Elem::F64 => corners(|x, y| x / y),
        Binary::Div => corners(|x, y| (x as f32 / y as f32).into()),
        Binary::Min => Cell::around(a.min(c), b.min(d), elem),
        Binary::Max => Cell::around(a.max(c), b.max(d), elem),
        Binary::Lt => decided(b < c, a >= d),
        Binary::Le => decided(b <= c, a > d),
        Binary::Gt => decided(a > d, b <= c),
        Binary::Ge => decided(a >= d, b < c),
        Binary::Eq => decided(points && a == c, b < c || d < a),
        Binary::Ne => decided(b < c || d < a, points && a == c),
        _ => unreachable!("`{}` is not arithmetic", op.name()),
    }
}

fn is_exact_product(a: f64, b: f64) -> bool {
    let special = |x: f64| x == 0.0 || x.is_infinite();
    special(a) || special(b) || (a * b).abs() > 1e-290 && a.mul_add(b, -(a * b)) == 0.0
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Int(value) => write!(f, "{value}"),
            Real(low, high) if low == high => write!(f, "{low:?}"),
            Real(low, high) => write!(f, "{low:?} to {high:?}"),
            Nan => f.write_str("NaN"),
            Unknown => f.write_str("anything"),
        }
    }
}
