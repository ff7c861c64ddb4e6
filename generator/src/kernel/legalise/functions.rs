//! The functions that are more than an instruction: our own on a CPU, where they vectorise, and else the library's.

use super::library;
use crate::kernel::ir::{Expr, Infix, IntoVal, Unroll, Val};
use crate::kernel::maths::{self, Float};
use crate::{Binary, Elem, Number, Unary};

fn uses_own(x: Val<'_>) -> bool {
    let target = x.builder().target();
    target.is_cpu() && target.capabilities.fma
}

/// Whether an angle is certainly within a few turns, as one that is made from random bits is.
fn is_small_angle(x: Val<'_>) -> bool {
    const RADIANS: f64 = 64.0;
    const OPERATIONS: usize = 4;
    x.builder().target().capabilities.fma && greatest_magnitude(x, OPERATIONS) <= RADIANS
}

/// A bound on a number's magnitude, but for rounding, that so many levels of operations show.
fn greatest_magnitude(x: Val<'_>, levels: usize) -> f64 {
    let of = |id| greatest_magnitude(x.sibling(id), levels - 1);
    let elem = x.ty().elem;
    match (x.as_constant(), x.expr()) {
        (Some(number), _) => number.to_f64().abs(),
        _ if !elem.is_float() => 2f64.powi(8 * elem.bytes() as i32),
        _ if levels == 0 => f64::INFINITY,
        (_, Expr::Convert(a)) => of(a),
        (_, Expr::Infix(Infix::Add, a, b)) => of(a) + of(b),
        (_, Expr::Infix(Infix::Mul, a, b)) => of(a) * of(b),
        _ => f64::INFINITY,
    }
}

pub(super) fn unary(op: Unary, x: Val<'_>) -> Val<'_> {
    match op {
        // OpenCL has no `erfinv`, and promises nothing of its `lgamma`.
        Unary::Erfinv => maths::erfinv(x),
        Unary::Lgamma => maths::lgamma(x),
        // Ours share their reduction with each other, and have no branch for huge angles.
        Unary::Sin if is_small_angle(x) => maths::sin(x),
        Unary::Cos if is_small_angle(x) => maths::cos(x),
        _ if !uses_own(x) => library::unary(op, x),
        Unary::Exp => maths::exp(x),
        Unary::Exp2 => maths::exp2(x),
        Unary::Exp10 => maths::exp10(x),
        Unary::Expm1 => maths::expm1(x),
        Unary::Sigmoid => maths::sigmoid(x),
        Unary::Log => maths::log(x),
        Unary::Log2 => maths::log2(x),
        Unary::Log10 => maths::log10(x),
        Unary::Log1p => maths::log1p(x),
        Unary::Sin => with_huge_angles(op, x, maths::sin(x)),
        Unary::Cos => with_huge_angles(op, x, maths::cos(x)),
        Unary::Tan => with_huge_angles(op, x, maths::tan(x)),
        Unary::Asin => maths::asin(x),
        Unary::Acos => maths::acos(x),
        Unary::Atan => maths::atan(x),
        Unary::Sinh => maths::sinh(x),
        Unary::Cosh => maths::cosh(x),
        Unary::Tanh => maths::tanh(x),
        Unary::Asinh => maths::asinh(x),
        Unary::Acosh => maths::acosh(x),
        Unary::Atanh => maths::atanh(x),
        Unary::Erf => maths::erf(x),
        Unary::Erfc => maths::erfc(x),
        Unary::Round => maths::round(x),
        Unary::Rsqrt => x.lit(1.0) / x.root(),
        _ => library::unary(op, x),
    }
}

pub(super) fn binary<'k>(op: Binary, a: Val<'k>, b: Val<'k>) -> Val<'k> {
    match op {
        Binary::Pow if uses_own(a) => maths::pow(a, b),
        Binary::Atan2 if uses_own(a) => maths::atan2(a, b),
        Binary::Hypot if uses_own(a) => maths::hypot(a, b),
        _ => library::binary(op, a, b),
    }
}

/// Replaces a function's value by the library's where the angle is too large for ours.
fn with_huge_angles<'k>(op: Unary, angles: Val<'k>, values: Val<'k>) -> Val<'k> {
    let (k, width) = (angles.builder(), angles.ty().width);
    let mut any = maths::is_huge_angle(angles);
    while let half @ 1.. = any.ty().width / 2 {
        any = any.slice(0, half) | any.slice(half, half);
    }
    let results = k.var(op.name(), values);
    k.when(any, || {
        // Rotating both vectors brings each element to the front, so one call serves them all.
        let angles = k.var("angles", angles);
        let rotated = |all: Val<'k>, last| Val::pack(&[&all.elements()[1..], &[last]].concat());
        k.for_unrolled("n", k.int(0)..k.int(width), 1, Unroll::By(1), |_| {
            let (waiting, known) = (angles.get(), results.get());
            let (angle, ours) = (waiting.slice(0, 1), known.slice(0, 1));
            let value = ours.unless(maths::is_huge_angle(angle), library::unary(op, angle));
            results.set(rotated(known, value));
            angles.set(rotated(waiting, angle));
        });
    });
    results.get()
}

impl Float for Val<'_> {
    type Mask = Self;
    type Bits = Self;

    fn is_double(self) -> bool {
        self.ty().elem == Elem::F64
    }

    fn lit(self, value: f64) -> Self {
        value.like(self)
    }

    fn pattern(self, bits: u64) -> Self {
        let number = Number::from_i128(unsigned(self), bits.into());
        self.builder().number(number)
    }

    fn bits(self) -> Self {
        self.reinterpret(unsigned(self))
    }

    fn of_bits(bits: Self) -> Self {
        bits.reinterpret(match bits.ty().elem {
            Elem::U64 => Elem::F64,
            _ => Elem::F32,
        })
    }

    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::call("fma", [self, factor, addend])
    }

    fn magnitude(self) -> Self {
        Self::call("fabs", [self])
    }

    fn root(self) -> Self {
        Self::call("sqrt", [self])
    }

    fn below(self, other: Self) -> Self {
        self.lt(other)
    }

    fn equals(self, other: Self) -> Self {
        self.eq(other)
    }

    fn unless(self, mask: Self, then: Self) -> Self {
        mask.select(then, self)
    }
}

/// The type of a float's bits.
fn unsigned(float: Val<'_>) -> Elem {
    if float.is_double() {
        Elem::U64
    } else {
        Elem::U32
    }
}
