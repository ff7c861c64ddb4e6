//! Integer functions. They are worked out in `i128` and wrap to the result's type.

use super::{Body, Signature, body};
use crate::dynamic::number::Element;

/// A function of the first argument's type and up to three arguments.
type Function = fn(Element, [i128; 3]) -> i128;

pub fn resolve(name: &str, signature: &Signature) -> Option<Body> {
    let element = signature.params.first()?.element;
    let arity = signature.params.len();
    let function = function(name, arity).filter(|_| !element.is_float())?;
    Some(body(move |call| {
        call.map_integers(|call, lane| {
            function(
                element,
                [0, 1, 2].map(|argument| call.integer(argument.min(arity - 1), lane)),
            )
        });
    }))
}

fn function(name: &str, arity: usize) -> Option<Function> {
    Some(match (name, arity) {
        ("abs", 1) => |_, [x, ..]| x.abs(),
        ("clz", 1) => |t, [x, ..]| (unsigned(t, x).leading_zeros() - (128 - t.bits())).into(),
        ("ctz", 1) => |t, [x, ..]| x.trailing_zeros().min(t.bits()).into(),
        ("popcount", 1) => |t, [x, ..]| unsigned(t, x).count_ones().into(),
        ("abs_diff", 2) => |_, [x, y, _]| (x - y).abs(),
        ("add_sat", 2) => |t, [x, y, _]| t.saturate(x + y),
        ("sub_sat", 2) => |t, [x, y, _]| t.saturate(x - y),
        ("hadd", 2) => |_, [x, y, _]| (x + y) >> 1,
        ("rhadd", 2) => |_, [x, y, _]| (x + y + 1) >> 1,
        ("max", 2) => |_, [x, y, _]| x.max(y),
        ("min", 2) => |_, [x, y, _]| x.min(y),
        ("mul24", 2) => |_, [x, y, _]| x.wrapping_mul(y),
        ("mul_hi", 2) => |t, [x, y, _]| x.wrapping_mul(y) >> t.bits(),
        ("upsample", 2) => |t, [high, low, _]| high << t.bits() | low,
        ("rotate", 2) => |t, [x, y, _]| {
            let (x, by) = (unsigned(t, x), y.rem_euclid(t.bits().into()) as u32);
            x << by | x >> (t.bits() - by)
        },
        ("clamp", 3) => |_, [x, low, high]| x.max(low).min(high),
        ("mad24", 3) => |_, [x, y, z]| x.wrapping_mul(y).wrapping_add(z),
        ("mad_hi", 3) => |t, [x, y, z]| (x.wrapping_mul(y) >> t.bits()) + z,
        ("mad_sat", 3) => |t, [x, y, z]| t.saturate(x.saturating_mul(y).saturating_add(z)),
        _ => return None,
    })
}

/// The same bits, read without a sign.
fn unsigned(element: Element, x: i128) -> i128 {
    x & ((1 << element.bits()) - 1)
}
