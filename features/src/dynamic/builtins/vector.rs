//! Geometric and relational functions, shuffles of lanes, and conversions.

use super::{Body, Call, Signature, body};
use crate::dynamic::number::{Element, Rounding};

pub fn resolve(name: &str, signature: &Signature) -> Option<Body> {
    let arity = signature.params.len();
    geometric(name.strip_prefix("fast_").unwrap_or(name), arity)
        .or_else(|| relational(name, arity))
        .or_else(|| selection(name, arity))
        .or_else(|| conversion(name.strip_prefix("convert_").filter(|_| arity == 1)?))
}

fn geometric(name: &str, arity: usize) -> Option<Body> {
    Some(match (name, arity) {
        ("dot", 2) => {
            body(|c| c.map_reals(|c, _| c.lanes(0).map(|i| c.real(0, i) * c.real(1, i)).sum()))
        }
        ("length", 1) => body(|c| c.map_reals(|c, _| length(c, |i| c.real(0, i)))),
        ("distance", 2) => body(|c| c.map_reals(|c, _| length(c, |i| c.real(0, i) - c.real(1, i)))),
        ("normalize", 1) => body(|c| c.map_reals(normalize)),
        ("cross", 2) => body(|c| c.map_reals(cross)),
        _ => return None,
    })
}

fn length(call: &Call, component: impl Fn(usize) -> f64 + Copy) -> f64 {
    let components = call.lanes(0).map(component);
    // The squares of narrower types can neither overflow nor underflow in `f64`.
    let is_narrow = call.signature.params[0].element.bytes < size_of::<f64>();
    let squares = is_narrow.then(|| components.clone().map(|x| x * x).sum::<f64>());
    // `hypot` also makes the length infinite where one component is and another is NaN.
    (squares.filter(|sum| !sum.is_nan()))
        .map_or_else(|| components.fold(0.0, libm::hypot), f64::sqrt)
}

/// A vector with infinite components points along those alone.
fn normalize(call: &Call, lane: usize) -> f64 {
    let infinite = call.lanes(0).any(|i| call.real(0, i).is_infinite());
    let component = |i| match call.real(0, i) {
        x if x.is_infinite() => x.signum(),
        x if infinite => 0.0 * x,
        x => x,
    };
    match length(call, component) {
        0.0 => component(lane),
        length => component(lane) / length,
    }
}

fn cross(call: &Call, lane: usize) -> f64 {
    let (j, k) = ((lane + 1) % 3, (lane + 2) % 3);
    match lane {
        0..3 => call.real(0, j) * call.real(1, k) - call.real(0, k) * call.real(1, j),
        _ => 0.0,
    }
}

/// True is 1 in a scalar, and -1 in a vector.
fn relational(name: &str, arity: usize) -> Option<Body> {
    let test: fn(Element, f64, f64) -> bool = match (name, arity) {
        ("isequal", 2) => |_, x, y| x == y,
        ("isnotequal", 2) => |_, x, y| x != y,
        ("isgreater", 2) => |_, x, y| x > y,
        ("isgreaterequal", 2) => |_, x, y| x >= y,
        ("isless", 2) => |_, x, y| x < y,
        ("islessequal", 2) => |_, x, y| x <= y,
        ("islessgreater", 2) => |_, x, y| x.partial_cmp(&y).is_some_and(|order| order.is_ne()),
        ("isordered", 2) => |_, x, y| x.partial_cmp(&y).is_some(),
        ("isunordered", 2) => |_, x, y| x.partial_cmp(&y).is_none(),
        ("isfinite", 1) => |_, x, _| x.is_finite(),
        ("isinf", 1) => |_, x, _| x.is_infinite(),
        ("isnan", 1) => |_, x, _| x.is_nan(),
        ("isnormal", 1) => |t, x, _| x.is_finite() && libm::ilogb(x) >= t.format().1,
        ("signbit", 1) => |_, x, _| x.is_sign_negative(),
        _ => return None,
    };
    Some(body(move |call| {
        let element = call.signature.params[0].element;
        let truth = if call.signature.result.lanes > 1 {
            -1
        } else {
            1
        };
        call.map_integers(|c, i| {
            truth * i128::from(test(element, c.real(0, i), c.real(arity - 1, i)))
        });
    }))
}

fn selection(name: &str, arity: usize) -> Option<Body> {
    let lane: fn(&Call, usize) -> u64 = match (name, arity) {
        ("any", 1) => |c, _| c.lanes(0).any(|i| top_bit(c, 0, i)).into(),
        ("all", 1) => |c, _| c.lanes(0).all(|i| top_bit(c, 0, i)).into(),
        ("bitselect", 3) => |c, i| c.bits(0, i) & !c.bits(2, i) | c.bits(1, i) & c.bits(2, i),
        ("select", 3) => |c, i| match c.signature.result.lanes {
            1 => c.bits((c.bits(2, 0) != 0).into(), 0),
            _ => c.bits(top_bit(c, 2, i).into(), i),
        },
        ("shuffle", 2) => |c, i| c.bits(0, c.bits(1, i) as usize % c.lanes(0).len()),
        ("shuffle2", 3) => |c, i| {
            let (index, lanes) = (c.bits(2, i) as usize, c.lanes(0).len());
            c.bits(index / lanes % 2, index % lanes)
        },
        _ => return None,
    };
    Some(body(move |call| call.map_bits(lane)))
}

fn top_bit(call: &Call, argument: usize, lane: usize) -> bool {
    call.bits(argument, lane) >> (call.signature.params[argument].element.bits() - 1) == 1
}

/// `spelling` is what follows `convert_`, such as `uchar4_sat_rte`.
fn conversion(spelling: &str) -> Option<Body> {
    let mut words = spelling.split('_').peekable();
    let to = Element::named(words.next()?.trim_end_matches(|c: char| c.is_ascii_digit()))?;
    let saturate = words.next_if_eq(&"sat").is_some();
    let mode = match words.next() {
        Some(suffix) => Rounding::named(suffix)?,
        None if to.is_float() => Rounding::Nearest,
        None => Rounding::Zero,
    };
    Some(convert(to, saturate, mode))
}

/// A float that is out of an integer's range always saturates, and NaN gives 0.
fn convert(to: Element, saturate: bool, mode: Rounding) -> Body {
    body(
        move |call| match (call.signature.params[0].element.is_float(), to.is_float()) {
            (true, true) => call.map_bits(|c, i| to.encode(to.round(c.real(0, i), mode))),
            (false, true) => {
                call.map_bits(|c, i| to.encode(to.round_integer(c.integer(0, i), mode)))
            }
            (true, false) => {
                call.map_integers(|c, i| to.saturate(mode.to_integer(c.real(0, i)) as i128))
            }
            (false, false) if saturate => call.map_integers(|c, i| to.saturate(c.integer(0, i))),
            (false, false) => call.map_integers(|c, i| c.integer(0, i)),
        },
    )
}
