//! The program's own functions, and `let` with a tuple.

use vcl::{Device, Matrix, Program, Vector, vcl};
use vcl_generator::Elem;

use crate::agree::agree;
use crate::case::Case;

#[test]
fn functions_agree_with_the_plain_evaluator() {
    let texts = [
        "fn square(v) { v .* v } fn both(v) { let s = square(v); (s, sum(s)) } \
             let (a, mut total) = both(x); total += square(3); (square(A), a, total, square(x as i32))",
        // A body sees the `let` of its definition, and an operand as it stands at the call.
        "let c = 2 * x; fn shifted(v) { v + c + x } let c = 0; x = shifted(x); shifted(x) + c",
        "fn step(u, i) { u[i + 1] - u[i - 1] } fn at(u, i) { u[i] } |i| at(x, i) * step(wrap(x), i)",
        "let (x, y) = (A * x, x); let (x, y) = (y, x); (x, y)",
    ];
    agree(texts.map(|text| Case::new(text, Elem::F32, "A:19x37 x:37")));
}

#[test]
fn a_function_takes_any_rank_and_type_and_is_fused() -> vcl::Result<()> {
    let device = Device::host();
    let x = Vector::from_slice(&device, &[0.0f64, 1.0])?;
    let a = Matrix::from_row_major(&device, 1, 2, &[-30.0f32, 30.0])?;
    let (y, b) = vcl! {
        fn gelu(x) { 0.5 * x .* (1 + erf(0.70710678 * x)) }
        (gelu(x), gelu(a))
    }?;
    assert!((y.to_vec()?[1] - 0.841_344_746).abs() < 1e-8);
    assert_eq!(b.to_vec()?, [0.0, 30.0]);
    let program = vcl::program!(fn twice(x) { x + x } twice(twice(x) + 1))?;
    assert_eq!(program.cost()?.launches, 1);
    Ok(())
}

#[test]
fn mistakes_in_functions_are_named() -> vcl::Result<()> {
    let x = Vector::<f32>::zeros(&Device::host(), 2)?;
    let doubling = (1..30).map(|n| format!("fn f{n}(v) {{ f{0}(v) + f{0}(v) }} ", n - 1));
    let doubling = format!("fn f0(v) {{ v }} {} x", String::from_iter(doubling));
    for (text, expected) in [
        ("fn f(v) { f(v) } f(x)", "`f` cannot call itself"),
        (
            "fn f(v) { g(v) } fn g(v) { v } x",
            "there is no function `g`",
        ),
        ("fn f(v) { v } f(x, x)", "`f` takes 1 argument, not 2"),
        ("fn f(v, v) { v } x", "`v` is bound twice"),
        (
            "fn f(v) { v = 1 } x",
            "holds only `let`s and then its value",
        ),
        ("fn f(v) { (v, v) } f(x) + 1", "this gives a tuple"),
        ("let (a, b) = (x, x, x); a", "differ in number: 2 and 3"),
        (
            "fn f(v) { v * v } let y = x; y + f(y)",
            "cannot multiply two vectors",
        ),
        (
            "fn f(v) { v + x[1..] } let y = x; y + f(y)",
            "in `y + f(y)`",
        ),
        ("layers::gelu!(x)", "there is no function `layers::gelu!`"),
        (&doubling, "more than the limit of 20000 terms"),
    ] {
        let message = Program::parse(text, [("x", (&x).into())])
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
    Ok(())
}
