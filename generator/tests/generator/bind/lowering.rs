//! What the language's forms become.

use vcl_generator::bind::{Described, infer};
use vcl_generator::program::Expr;
use vcl_generator::program::expand::expand;
use vcl_generator::program::simplify::simplify;
use vcl_generator::{Elem, Shape, Storage, View};
use vcl_syntax::{Origin, parse};

use super::{bound, lowered};

fn assert_lowered(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(lowered(text), *expected, "{text}");
    }
}

#[test]
fn forms_become_primitives() {
    assert_lowered(&[
        ("y -= a * x + z", "sub(y, add(mul(a, x), z))"),
        ("dot(x, y)", "Sum(mul(x, y))"),
        ("A * x", "Sum(mul(A, AsRows(x)))"),
        ("x * (A + B)", "Sum(mul(Transpose(add(A, B)), AsRows(x)))"),
        ("outer(x, long)", "mul(AsCols(x), AsRows(long))"),
        ("col_mean(Tall)", "div(Sum(Tall), <8>)"),
        ("norm_inf(none)", "max(Max(abs(none)), 0f32)"),
        ("all(m)", "ne(Min(u32(m)), 0u32)"),
        ("clamp(x, 0, s)", "min(max(x, 0f32), s)"),
        ("floor(pow(i, 2))", "mul(i, i)"),
        (
            "diag(x)",
            "Select(eq(AsCols(iota), AsRows(iota)), AsRows(x), 0f32)",
        ),
    ]);
}

#[test]
fn literals_take_the_type_of_their_context() {
    assert_lowered(&[
        ("d = 1 / 2", "div(1f64, 2f64)"),
        ("let c = 0.1; d * c", "mul(d, 0.1f64)"),
        ("h + 0.1", "add(h, 0.10000000149011612f16)"),
        ("h + 0.1f16", "add(h, 0.0999755859375f16)"),
        ("i = -2147483648", "-2147483648i32"),
        ("u + 0xf32", "add(u, 3890u32)"),
        ("select(m, 1, 0)", "Select(m, 1i32, 0i32)"),
        ("select(m, 1, 0.5)", "Select(m, 1f32, 0.5f32)"),
        ("5_000_000_000 as u64", "5000000000u64"),
        ("1e10 as i32", "2147483647i32"),
        ("(0.1 * 3) as f64", "mul(0.1f64, 3f64)"),
        ("(h + h) as f16", "f16(add(h, h))"),
    ]);
}

#[test]
fn chains_are_regrouped_and_parentheses_bind() {
    assert_lowered(&[
        ("2 * A * x", "mul(2f32, Sum(mul(A, AsRows(x))))"),
        ("a * A * b * B", "mul(mul(a, b), Product(A, B))"),
        ("(a * A) * B", "Product(mul(a, A), B)"),
        ("A * B * x", "Sum(mul(A, AsRows(Sum(mul(B, AsRows(x))))))"),
        ("(A * B) * x", "Sum(mul(Product(A, B), AsRows(x)))"),
        ("prod(A * B, x)", "Sum(mul(Product(A, B), AsRows(x)))"),
        // `A * (x * B)` would be another value.
        ("A * x * B", "Sum(mul(B, AsRows(Sum(mul(A, AsRows(x))))))"),
        ("A * B * C", "Product(Product(A, B), C)"),
        ("Tall * Wide * Tall", "Product(Tall, Product(Wide, Tall))"),
        ("Wide * Tall * Wide", "Product(Product(Wide, Tall), Wide)"),
    ]);
}

#[test]
fn a_long_chain_keeps_its_order_and_avoids_large_products() {
    let factors = ["Tall", "A", "B", "Wide"].repeat(10);
    let text = format!("{} * Tall", factors.join(" * "));
    let order = lowered(&text).replace("Product(", "").replace(')', "");
    assert_eq!(order.replace(',', " *"), text);
    let nodes = simplify(&bound(&text)).nodes;
    assert!(nodes.iter().all(|node| node.shape != Shape::Matrix(8, 8)));
}

#[test]
fn a_view_of_a_let_reads_the_snapshot() {
    assert_lowered(&[
        ("let t = x; x = 0; y = t; t[1..]", "x"),
        ("let T = A; A = 0; T.t()", "Transpose(A)"),
        (
            "let T = A; A = 0; x * T",
            "Sum(mul(Transpose(A), AsRows(x)))",
        ),
    ]);
}

#[test]
fn a_free_extent_comes_from_anywhere() {
    for text in [
        "Wide = as_cols(x)",
        "as_cols(x) + as_rows(long)",
        "let R = as_cols(x); R * long",
        "let R = exp(as_rows(x)); y = x; Wide = R.t()",
    ] {
        let program = bound(text);
        let broadcasts = program.nodes.iter();
        let mut broadcasts = broadcasts.filter(|n| matches!(n.expr, Expr::Broadcast(..)));
        assert_eq!(broadcasts.next().unwrap().shape.count(), 24, "{text}");
    }
}

#[test]
fn closing_expressions_go_to_dense_results() {
    let program = bound("(Wide.t(), argmax(x), x > 0)");
    let targets: Vec<_> = program.targets().map(Some).collect();
    let result = |n, elem, shape| Some(View::dense(Storage::Result(n), elem, shape));
    let expected = [
        result(0, Elem::F32, Shape::Matrix(8, 3)),
        result(1, Elem::U64, Shape::Scalar),
        result(2, Elem::Bool, Shape::Vector(3)),
    ];
    assert_eq!(targets, expected);
}

#[test]
fn untyped_and_missing_operands_are_inferred() {
    let tree = parse(
        "y = a * A * x; k = argmax(y) + n; z = c; y[0] = 1",
        Origin::Text,
    )
    .unwrap();
    let untyped = |shape| Described::Untyped {
        shape,
        fractional: false,
    };
    let (scalar, matrix) = (Shape::Scalar, Shape::Matrix(2, 3));
    let (described, expected): (Vec<_>, Vec<_>) = [
        (Described::Missing, (Elem::F64, Shape::Vector(2))),
        (untyped(scalar), (Elem::F64, scalar)),
        (Described::Typed(Elem::F64, matrix), (Elem::F64, matrix)),
        (untyped(Shape::Vector(3)), (Elem::F64, Shape::Vector(3))),
        (Described::Missing, (Elem::U64, scalar)),
        (untyped(scalar), (Elem::U64, scalar)),
        (Described::Missing, (Elem::F32, scalar)),
        (untyped(scalar), (Elem::F32, scalar)),
    ]
    .into_iter()
    .unzip();
    assert_eq!(
        infer(&tree, &described, &[]).unwrap(),
        Vec::from_iter(
            expected
                .into_iter()
                .map(|(elem, shape)| (elem, shape, None))
        )
    );

    let tree = parse("y += 1", Origin::Text).unwrap();
    let error = infer(&tree, &[Described::Missing], &[]).unwrap_err();
    assert_eq!(error.message, "the operand `y` is not given");
}

#[test]
fn long_programs_fit_a_small_stack() {
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    let checks = thread.spawn(|| {
        let names: Vec<_> = (0..4000).map(|n| format!("x{n}")).collect();
        assert_eq!(bound(&names.join(" + ")).nodes.len(), 7999);
        let chain = expand(
            &simplify(&bound(&["A"; 3000].join(" * "))),
            &vcl_generator::Target::opencl_gpu(),
        );
        assert_eq!(chain.nodes.len(), 5999);
        let viewed = simplify(&bound(&format!("({})[1]", names.join(" + "))));
        assert!(viewed.nodes.iter().all(|node| node.shape == Shape::Scalar));
    });
    checks.unwrap().join().unwrap();
}
