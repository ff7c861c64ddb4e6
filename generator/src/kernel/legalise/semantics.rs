//! The language's element-wise operations, spelt out in C's. Operands have one width.

use super::{functions, halves};
use crate::kernel::ir::{IntoVal, Val};
use crate::kernel::maths::philox;
use crate::{Binary, Elem, Number, Unary};

/// The language's function of one element.
pub(super) fn unary(op: Unary, x: Val<'_>) -> Val<'_> {
    let (float, zero) = (x.ty().elem.is_float(), 0.like(x));
    match op {
        Unary::Not => !x,
        Unary::IsNan => x.ne(x),
        Unary::Neg if float => -x,
        Unary::Neg => wrapping(zero, x, |a, b| a - b),
        Unary::Abs if float => Val::call("fabs", [x]),
        Unary::Abs => x.lt(zero).select(unary(Unary::Neg, x), x),
        Unary::Sign => {
            let [one, minus_one] = [1.0, -1.0].map(|value| value.like(x));
            let not_positive = x.lt(zero).select(minus_one, x.eq(zero).select(zero, x));
            x.gt(zero).select(one, not_positive)
        }
        Unary::Relu => x.lt(zero).select(zero, x),
        Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc if !float => x,
        Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Sqrt => Val::call(op.name(), [x]),
        _ => functions::unary(op, x),
    }
}

/// The language's function of two elements.
pub(super) fn binary<'k>(op: Binary, a: Val<'k>, b: Val<'k>) -> Val<'k> {
    let float = a.ty().elem.is_float();
    let or_if_nan = |mask: Val<'k>| if float { mask | a.ne(a) } else { mask };
    match op {
        Binary::Add => wrapping(a, b, |a, b| a + b),
        Binary::Sub => wrapping(a, b, |a, b| a - b),
        Binary::Mul => wrapping(a, b, |a, b| a * b),
        Binary::Div if float => a / b,
        Binary::Div => divide_integers(a, b),
        Binary::Pow if b.as_constant().map(Number::to_f64) == Some(2.0) => {
            binary(Binary::Mul, a, a)
        }
        Binary::Pow if !float => integer_power(a, b),
        Binary::Pow | Binary::Atan2 | Binary::Hypot => functions::binary(op, a, b),
        Binary::Min => or_if_nan(a.lt(b)).select(a, b),
        Binary::Max => or_if_nan(a.gt(b)).select(a, b),
        Binary::Lt => a.lt(b),
        Binary::Le => a.le(b),
        Binary::Gt => a.gt(b),
        Binary::Ge => a.ge(b),
        Binary::Eq => a.eq(b),
        Binary::Ne => a.ne(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Rem => {
            // Nothing is left by these divisors, and C defines neither for every dividend.
            let minus_one = if a.ty().elem.is_signed() { -1.0 } else { 0.0 };
            a % (b.eq(0) | b.eq(minus_one)).select(1.like(b), b)
        }
        Binary::Shl => wrapping(a, b & (8 * a.ty().elem.bytes() - 1), |a, b| a << b),
        Binary::Shr => a >> (b & (8 * a.ty().elem.bytes() - 1)),
        Binary::Philox => philox(a, b),
    }
}

/// The `u64` at a position in a seed's stream.
fn philox<'k>(position: Val<'k>, seed: Val<'k>) -> Val<'k> {
    let halves = |wide: Val<'k>| [wide, wide >> 32].map(|half| half.convert(Elem::U32));
    let ([first, second], zero) = (
        halves(position >> 1),
        position.builder().constant(Elem::U32, 0.0),
    );
    let words = philox::block(
        [first, second, zero, zero],
        halves(seed),
        |word, factor| halves(word.convert(Elem::U64) * factor as usize),
        |word, addend| word + addend as usize,
    );
    let is_later = (position & 1).ne(0);
    let [low, high] = [0, 1].map(|n| is_later.select(words[2 + n], words[n]).convert(Elem::U64));
    low | (high << 32)
}

/// `a * b + c`. Without the instruction, `fma` would be emulated slowly.
pub(super) fn mul_add([a, b, c]: [Val<'_>; 3]) -> Val<'_> {
    if a.ty().elem.is_float() && a.builder().target().capabilities.fma {
        Val::call("fma", [a, b, c])
    } else {
        binary(Binary::Add, binary(Binary::Mul, a, b), c)
    }
}

/// Does signed arithmetic in the unsigned type, where overflow is defined.
fn wrapping<'k>(a: Val<'k>, b: Val<'k>, op: impl Fn(Val<'k>, Val<'k>) -> Val<'k>) -> Val<'k> {
    let elem = a.ty().elem;
    let unsigned = match elem {
        Elem::I32 => Elem::U32,
        Elem::I64 => Elem::U64,
        _ => elem,
    };
    op(a.convert(unsigned), b.convert(unsigned)).convert(elem)
}

/// Truncates, gives 0 for a zero divisor, and wraps the least value over -1.
fn divide_integers<'k>(dividend: Val<'k>, divisor: Val<'k>) -> Val<'k> {
    let [zero, one] = [0, 1].map(|value: usize| value.like(dividend));
    let by_zero = divisor.eq(zero);
    let quotient = if dividend.ty().elem.is_signed() {
        let negates = divisor.eq(-1.0);
        negates.select(
            unary(Unary::Neg, dividend),
            dividend / (by_zero | negates).select(one, divisor),
        )
    } else {
        dividend / by_zero.select(one, divisor)
    };
    by_zero.select(zero, quotient)
}

/// Squares and multiplies over the exponent's bits. A negative exponent truncates, so only bases
/// of 1 and -1 survive it, and for those the low bit decides.
fn integer_power<'k>(base: Val<'k>, exponent: Val<'k>) -> Val<'k> {
    let (k, ty) = (base.builder(), base.ty());
    let bits = match exponent.known() {
        Some(known @ 0..) => 128 - known.leading_zeros() as usize,
        _ => 8 * ty.elem.bytes(),
    };
    let (power, square) = (k.var("power", k.constant(ty, 1.0)), k.var("square", base));
    k.for_step("bit", k.int(0)..k.int(bits), 1, |bit| {
        let set = ((exponent >> bit.convert(ty.elem)) & 1).ne(0);
        power.set(set.select(binary(Binary::Mul, power.get(), square.get()), power.get()));
        square.set(binary(Binary::Mul, square.get(), square.get()));
    });
    if !ty.elem.is_signed() {
        return power.get();
    }
    (exponent.lt(0) & base.ne(1) & base.ne(-1.0)).select(0.like(base), power.get())
}

/// Rust's `as`. A cast to a 16-bit float gives the rounded value as an `f32`.
pub(super) fn cast(x: Val<'_>, to: Elem) -> Val<'_> {
    let (k, from) = (x.builder(), x.ty().elem);
    if to.is_half() {
        halves::widen(halves::narrow(odd_f32(x), to), to)
    } else if from == to {
        x
    } else if from == Elem::Bool {
        x.select(k.constant(to, 1.0), 0)
    } else if to == Elem::Bool {
        x.ne(0)
    } else if from.is_float() && !to.is_float() {
        // Both bounds are powers of two or zero, and so exact in either float.
        let above = 2f64.powi(8 * to.bytes() as i32 - i32::from(to.is_signed()));
        let least = if to.is_signed() { -above } else { 0.0 };
        let inside = (x.gt(least) & x.lt(above)).select(x, 0).convert(to);
        let low = x.le(least).select(k.constant(to, least), inside);
        x.ge(above).select(k.constant(to, above), low)
    } else {
        x.convert(to)
    }
}

/// A number as an `f32`, rounded to odd: if it lies between two, the one whose last bit is set.
/// That is never a tie of a 16-bit float, so rounding it again rounds the number itself.
fn odd_f32(x: Val<'_>) -> Val<'_> {
    let (from, nearest) = (x.ty().elem, cast(x, Elem::F32));
    if matches!(from, Elem::F32 | Elem::Bool) {
        return nearest;
    }
    let (back, bits) = (cast(nearest, from), nearest.reinterpret(Elem::U32));
    let (above, below) = (back.gt(x), back.lt(x));
    let negative = nearest.lt(0);
    let overshoots = (above & !negative) | (below & negative);
    let odd = overshoots.select(bits - 1, bits) | 1;
    (above | below).select(odd, bits).reinterpret(Elem::F32)
}
