//! Calls to a dialect's maths library, mended where it may not give the language's values.

use crate::kernel::ir::{Expr, IntoVal, Val};
use crate::{Binary, Elem, Unary};

/// A function of one float.
pub(super) fn unary(op: Unary, x: Val<'_>) -> Val<'_> {
    if op == Unary::Round {
        return Val::call("rint", [x]);
    }
    if op == Unary::Sigmoid {
        // The exponential of the magnitude would overflow before the result underflows.
        let small = call("exp", [-Val::call("fabs", [x])]);
        return x.lt(0).select(small, 1.like(x)) / (small + 1);
    }
    let value = call(op.name(), [x]);
    if x.builder().target().dialect.library_saturates() {
        return value;
    }
    // OpenCL allows an error of a few units anywhere, so a limit may never be reached. Past these
    // magnitudes, the limit is the nearest float.
    let beyond = |single: f64, double: f64| match x.ty().elem {
        Elem::F64 => double,
        _ => single,
    };
    let saturated = |from: f64| {
        let unit = Val::call("copysign", [1.like(x), x]);
        Val::call("fabs", [x]).gt(from).select(unit, value)
    };
    match op {
        Unary::Tanh => saturated(beyond(9.02, 19.07)),
        Unary::Erf => saturated(beyond(3.92, 5.93)),
        Unary::Erfc => x.lt(beyond(-3.84, -5.87)).select(2.like(x), value),
        _ => value,
    }
}

/// A transcendental function of two floats.
pub(super) fn binary<'k>(op: Binary, a: Val<'k>, b: Val<'k>) -> Val<'k> {
    call(op.name(), [a, b])
}

/// Calls a function on each element alone, so that an element has the same bits in a vector as
/// after the last whole one. In PoCL's vector forms, one element can even spoil another: a large
/// angle spoils a small one's sine in 3.1, and `pow` can give a neighbour's result in 5.0.
fn call<'k, const N: usize>(name: &'static str, operands: [Val<'k>; N]) -> Val<'k> {
    let operands = operands.map(rounded);
    let element = |n| Val::call(name, operands.map(|operand| operand.slice(n, 1)));
    Val::pack(&Vec::from_iter((0..operands[0].ty().width).map(element)))
}

/// The same value, with which the compiler cannot fuse the first operation of a function.
fn rounded(value: Val<'_>) -> Val<'_> {
    let contracts = value.builder().target().dialect.contracts_across_calls();
    if contracts && may_end_in_a_product(value) {
        // Adding minus zero changes no float.
        value + -0.0
    } else {
        value
    }
}

/// Whether a library function's last multiplication may be all that stands behind a value.
fn may_end_in_a_product(value: Val<'_>) -> bool {
    match value.expr() {
        Expr::Call("fabs" | "sqrt" | "fma" | "floor" | "ceil" | "rint" | "trunc", _) => false,
        Expr::Call(..) => true,
        Expr::Negate(negated) => may_end_in_a_product(value.sibling(negated)),
        _ => false,
    }
}
