//! Simplifies arithmetic on positions whose lowest bits are known.
//!
//! The elements of an aligned vector have positions that differ only in those bits. Whatever depends on
//! the other bits alone, as a block of random numbers does, then becomes one value for all of them.

use super::code::{Expr, Infix};
use super::val::Val;
use crate::{Elem, Number};

/// The most operations that are looked through for zeros.
const MAX_DEPTH: usize = 6;

/// A `u64` as a multiple of 2 to the power `zeros`, plus a constant that is less than that.
#[derive(Clone, Copy)]
struct Aligned<'k> {
    base: Val<'k>,
    zeros: u32,
    low: u64,
}

impl<'k> Aligned<'k> {
    fn of(value: Val<'k>) -> Self {
        let (base, low) = match value.expr() {
            Expr::Infix(Infix::Add, base, low) => (value.sibling(base), value.sibling(low).known()),
            _ => (value, None),
        };
        let zeros = trailing_zeros(base, MAX_DEPTH);
        match low {
            Some(low) if low >> zeros == 0 => Self {
                base,
                zeros,
                low: low as u64,
            },
            _ => Self {
                base: value,
                zeros: trailing_zeros(value, MAX_DEPTH),
                low: 0,
            },
        }
    }
}

/// How many of an integer's lowest bits are certainly 0, up to 63.
fn trailing_zeros(value: Val<'_>, depth: usize) -> u32 {
    let of = |id| trailing_zeros(value.sibling(id), depth - 1);
    let count = |id| value.sibling(id).known().map(|count| count as u32);
    let zeros = match value.expr() {
        _ if depth == 0 || value.ty().elem.bytes() != 8 || value.ty().elem.is_float() => 0,
        Expr::Constant(number) => number.bits.trailing_zeros(),
        Expr::Convert(a) => of(a),
        Expr::Infix(Infix::Add, a, b) => of(a).min(of(b)),
        Expr::Infix(Infix::Shl, a, by) => of(a) + count(by).unwrap_or(0),
        Expr::Infix(Infix::Shr, a, by) => count(by).map_or(0, |count| of(a).saturating_sub(count)),
        _ => 0,
    };
    zeros.min(63)
}

/// An operation on scalar `u64`s in a form that neighbouring positions share, if it has one.
pub(super) fn fold<'k>(op: Infix, a: Val<'k>, b: Val<'k>) -> Option<Val<'k>> {
    if a.ty() != Elem::U64.into() || b.ty() != a.ty() {
        return None;
    }
    let k = a.builder();
    let number = |bits: u64| {
        k.number(Number {
            elem: Elem::U64,
            bits,
        })
    };
    let mask = |holds: bool| k.constant(Elem::Bool, f64::from(holds));
    let (left, right) = (Aligned::of(a), Aligned::of(b));
    let (Aligned { base, zeros, low }, constant) = (left, b.known().map(|it| it as u64));
    let is_low = |bits: u64| bits >> zeros == 0;
    Some(match (a.known(), op, constant) {
        (Some(a), Infix::And, Some(b)) => number(a as u64 & b),
        (Some(a), Infix::Ne, Some(b)) => mask(a as u64 != b),
        (Some(_), ..) => return None,
        (_, Infix::And, Some(bits)) if is_low(bits) => number(low & bits),
        (_, Infix::Or, Some(bits)) if is_low(bits) => base + number(low | bits),
        (_, Infix::Xor, Some(bits)) if is_low(bits) => base + number(low ^ bits),
        (_, Infix::Shr, Some(by @ ..64)) if low > 0 => (base >> b) + number(low >> by),
        (_, Infix::Shl, Some(by @ ..64)) if low > 0 => (base << b) + number(low << by),
        (_, Infix::Add, None) if low == 0 && right.low > 0 => (a + right.base) + number(right.low),
        (_, Infix::Eq, None) if base.serial() == right.base.serial() => mask(low == right.low),
        _ => return None,
    })
}
