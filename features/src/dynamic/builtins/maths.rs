//! Maths and common functions. They are worked out in `f64` and rounded to the result's type.

use std::f64::consts::PI;

use super::{Body, Call, Signature, body};
use crate::dynamic::number::{Class, Element};

const INT: Element = Element::new(Class::Signed, 4);

pub fn resolve(name: &str, signature: &Signature) -> Option<Body> {
    let name = ["native_", "half_"]
        .iter()
        .find_map(|fast| name.strip_prefix(fast))
        .unwrap_or(name);
    if let Some(body) = special(name, signature.params.len()) {
        return Some(body);
    }
    if !signature.result.element.is_float() {
        return None;
    }
    match signature.params.len() {
        1 => unary(name).map(|f| body(move |c| c.map_reals(|c, i| f(c.real(0, i))))),
        2 => binary(name).map(|f| body(move |c| c.map_reals(|c, i| f(c.real(0, i), c.real(1, i))))),
        3 => ternary(name).map(|f| {
            body(move |c| c.map_reals(|c, i| f(c.real(0, i), c.real(1, i), c.real(2, i))))
        }),
        _ => None,
    }
}

fn unary(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "acos" => libm::acos,
        "acosh" => libm::acosh,
        "acospi" => |x| libm::acos(x) / PI,
        "asin" => libm::asin,
        "asinh" => libm::asinh,
        "asinpi" => |x| libm::asin(x) / PI,
        "atan" => libm::atan,
        "atanh" => libm::atanh,
        "atanpi" => |x| libm::atan(x) / PI,
        "cbrt" => libm::cbrt,
        "ceil" => f64::ceil,
        "cos" => libm::cos,
        "cosh" => libm::cosh,
        "cospi" => cospi,
        "degrees" => f64::to_degrees,
        "erf" => libm::erf,
        "erfc" => libm::erfc,
        "exp" => libm::exp,
        "exp10" => libm::exp10,
        "exp2" => libm::exp2,
        "expm1" => libm::expm1,
        "fabs" | "abs" => f64::abs,
        "floor" => f64::floor,
        "j0" => libm::j0,
        "j1" => libm::j1,
        "lgamma" => libm::lgamma,
        "log" => libm::log,
        "log10" => libm::log10,
        "log1p" => libm::log1p,
        "log2" => libm::log2,
        "logb" => logb,
        "normcdf" => |x| libm::erfc(-x / std::f64::consts::SQRT_2) / 2.0,
        "radians" => f64::to_radians,
        "rcbrt" => |x| libm::cbrt(x).recip(),
        "recip" => f64::recip,
        "rint" | "nearbyint" => f64::round_ties_even,
        "round" => f64::round,
        "rsqrt" => |x| x.sqrt().recip(),
        "sign" => sign,
        "sin" => libm::sin,
        "sinh" => libm::sinh,
        "sinpi" => sinpi,
        "sqrt" => f64::sqrt,
        "tan" => libm::tan,
        "tanh" => libm::tanh,
        "tanpi" => |x| sinpi(x) / cospi(x),
        "tgamma" => libm::tgamma,
        "trunc" => f64::trunc,
        "y0" => libm::y0,
        "y1" => libm::y1,
        _ => return None,
    })
}

fn binary(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "atan2" => libm::atan2,
        "atan2pi" => |y, x| libm::atan2(y, x) / PI,
        "copysign" => f64::copysign,
        "divide" => |x, y| x / y,
        "fdim" => libm::fdim,
        "fmax" | "max" => f64::max,
        "fmin" | "min" => f64::min,
        "fmod" => libm::fmod,
        "hypot" => libm::hypot,
        "ldexp" | "scalbn" => |x, n| libm::scalbn(x, n as i32),
        "maxmag" => |x, y| by_magnitude(x, y, x, y).unwrap_or(x.max(y)),
        "minmag" => |x, y| by_magnitude(x, y, y, x).unwrap_or(x.min(y)),
        "pow" | "pown" => libm::pow,
        "powr" => powr,
        "remainder" => libm::remainder,
        "rootn" => rootn,
        "step" => |edge, x| if x < edge { 0.0 } else { 1.0 },
        _ => return None,
    })
}

fn ternary(name: &str) -> Option<fn(f64, f64, f64) -> f64> {
    Some(match name {
        "clamp" => |x, low, high| x.max(low).min(high),
        "mix" => |x, y, a| x + (y - x) * a,
        "smoothstep" => |low, high, x| {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        },
        _ => return None,
    })
}

/// The functions that depend on the type's format, or have a second result.
fn special(name: &str, arity: usize) -> Option<Body> {
    Some(match (name, arity) {
        ("fma" | "mad", 3) => body(|c| c.map_reals(fma)),
        ("nextafter", 2) => body(|c| c.map_bits(next_after)),
        ("nan", 1) => body(|c| c.map_reals(|_, _| f64::NAN)),
        ("ilogb", 1) => body(|c| c.map_integers(|c, i| ilogb(c.real(0, i)).into())),
        ("fract", 2) => paired(None, fract),
        ("modf", 2) => paired(None, |c, i| libm::modf(c.real(0, i))),
        ("sincos", 2) => paired(None, |c, i| libm::sincos(c.real(0, i))),
        ("frexp", 2) => paired(Some(INT), |c, i| widen(libm::frexp(c.real(0, i)))),
        ("lgamma_r", 2) => paired(Some(INT), |c, i| widen(libm::lgamma_r(c.real(0, i)))),
        ("remquo", 3) => paired(Some(INT), |c, i| {
            let (remainder, quotient) = libm::remquo(c.real(0, i), c.real(1, i));
            widen((remainder, quotient % 128))
        }),
        _ => return None,
    })
}

/// A function that stores a second result through its last argument, by default in its own type.
fn paired(second: Option<Element>, f: fn(&Call, usize) -> (f64, f64)) -> Body {
    body(move |call| {
        let result = call.signature.result;
        let element = second.unwrap_or(result.element);
        let mut stored = [0; size_of::<super::Slot>()];
        for lane in 0..result.lanes {
            let (first, second) = f(call, lane);
            call.set_bits(lane, result.element.encode(first));
            let bits = if element.is_float() {
                element.encode(second)
            } else {
                second as i64 as u64
            };
            element.write(&mut stored, lane, bits);
        }
        let address = call.bits(call.signature.params.len() - 1, 0);
        call.machine.write(
            address,
            element.bytes,
            &stored[..result.lanes * element.bytes],
        );
    })
}

fn widen((real, integer): (f64, i32)) -> (f64, f64) {
    (real, integer.into())
}

fn fma(call: &Call, lane: usize) -> f64 {
    let [a, b, c] = [0, 1, 2].map(|argument| call.real(argument, lane));
    match call.signature.result.element.bytes {
        4 => (a as f32).mul_add(b as f32, c as f32).into(),
        _ => a.mul_add(b, c),
    }
}

fn next_after(call: &Call, lane: usize) -> u64 {
    let element = call.signature.result.element;
    let (from, to) = (call.real(0, lane), call.real(1, lane));
    if from.is_nan() || to.is_nan() {
        element.encode(f64::NAN)
    } else if from == to {
        element.encode(to)
    } else if from == 0.0 {
        element.encode(0f64.copysign(to)) + 1
    } else if (from < to) == (from > 0.0) {
        element.encode(from) + 1
    } else {
        element.encode(from).wrapping_sub(1)
    }
}

fn fract(call: &Call, lane: usize) -> (f64, f64) {
    let x = call.real(0, lane);
    let below_one = 1.0 - libm::scalbn(1.0, -call.signature.result.element.format().0);
    match x {
        _ if x.is_infinite() => (0f64.copysign(x), x),
        _ if x.is_nan() || x == 0.0 => (x, x),
        _ => ((x - x.floor()).min(below_one), x.floor()),
    }
}

/// `if_x` where `x` has the greater magnitude, and `if_y` where `y` has.
fn by_magnitude(x: f64, y: f64, if_x: f64, if_y: f64) -> Option<f64> {
    (x.abs() > y.abs())
        .then_some(if_x)
        .or((y.abs() > x.abs()).then_some(if_y))
}

fn sign(x: f64) -> f64 {
    match x {
        _ if x.is_nan() => 0.0,
        _ if x == 0.0 => x,
        _ => x.signum(),
    }
}

/// The argument is reduced exactly, so whole numbers give zero.
fn sinpi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    match turn.abs().min(1.0 - turn.abs()) {
        0.0 => 0f64.copysign(x),
        folded => libm::sin(PI * folded).copysign(turn),
    }
}

fn cospi(x: f64) -> f64 {
    libm::sin(PI * (0.5 - libm::remainder(x, 2.0).abs()))
}

fn ilogb(x: f64) -> i32 {
    if x.is_nan() { i32::MAX } else { libm::ilogb(x) }
}

fn logb(x: f64) -> f64 {
    match x {
        _ if !x.is_finite() => x.abs(),
        _ if x == 0.0 => f64::NEG_INFINITY,
        _ => libm::ilogb(x).into(),
    }
}

fn powr(x: f64, y: f64) -> f64 {
    // Every case that the specification leaves undefined is one where this product is.
    if (y * libm::log(x)).is_nan() {
        f64::NAN
    } else {
        libm::pow(x.abs(), y)
    }
}

fn rootn(x: f64, n: f64) -> f64 {
    let root = libm::pow(x.abs(), n.recip());
    match n % 2.0 != 0.0 {
        true => root.copysign(x),
        false if n == 0.0 || x < 0.0 => f64::NAN,
        false => root,
    }
}
