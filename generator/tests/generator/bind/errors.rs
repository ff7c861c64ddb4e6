//! Statements that do not suit their operands.

use vcl_generator::bind::ErrorKind::{Range, Shape, Type};

use super::try_bind;

#[test]
fn an_error_quotes_its_statement_with_names_and_shapes() {
    let error = try_bind("x = 0; y = a * Wide * x; z = 1").unwrap_err();
    assert_eq!(
        error.to_string(),
        "the inner extents of a product differ: `a * Wide` is a 3x8 matrix and `x` is a vector \
         of 3\n  in `y = a * Wide * x`, where y is f32:3, a is f32, Wide is f32:3x8, x is f32:3"
    );
}

#[test]
fn a_list_of_operands_is_cut_short_only_if_some_are_left_out() {
    let operands = |count: usize| {
        let terms: String = (1..count).map(|n| format!("x{n} + ")).collect();
        let text = format!("{terms}long + x1");
        try_bind(&text).unwrap_err().operands
    };
    assert!(operands(12).ends_with("long is f32:8"));
    assert!(operands(13).ends_with("x12 is f32:3, …"));
}

#[test]
fn mistakes_have_a_kind_and_a_cause() {
    for (text, kind, message) in [
        ("x * y", Type, "`dot(x, y)`, `x .* y` or `outer(x, y)`"),
        ("x / y", Type, "`./`"),
        ("x *= y", Type, "`.*=`"),
        ("A + x", Type, "`as_rows`"),
        ("s = x", Type, "the ranks differ"),
        ("norm_2(A)", Type, "takes a vector"),
        ("diag(x) = 1", Type, "takes a matrix"),
        ("x + d", Type, "`x` is f32 and `d` is f64"),
        ("0.5 * i", Type, "`0.5` is a float and `i` is i32"),
        ("mean(i)", Type, "takes a float"),
        ("sum(m)", Type, "`m` is a mask"),
        ("select(x, x, y)", Type, "takes a mask"),
        ("u > -1", Type, "`-1` is out of the range of u32"),
        ("x = 1e39", Type, "out of the range of f32"),
        ("a = 1", Type, "plain number"),
        ("x + long", Shape, "the shapes differ"),
        ("Wide = Tall", Shape, "the shapes differ"),
        ("A = as_rows(long)", Shape, "is a 3x8 matrix"),
        ("sum(as_rows(x))", Shape, "`as_rows(x)` has an extent"),
        ("max(none)", Shape, "empty"),
        ("col_argmin(A[..0, ..])", Shape, "empty"),
        ("outer(iota(99999999), iota(99999999))", Shape, "limit"),
        ("x[k + 1]", Range, "the index 3 is outside the 3 elements"),
        ("x[-1]", Range, "the index -1"),
        ("Wide[.., 2..=8]", Range, "2..9 is outside the 8 columns"),
        ("x[4..]", Range, "4.. is outside"),
        ("x[2..1]", Range, "reversed"),
        ("x[..;0]", Range, "step must be positive"),
        ("x[1 / 0]", Range, "divides by zero"),
        ("diag(A, 4)", Range, "outside a 3x3 matrix"),
        ("iota(-1)", Range, "not a length"),
        ("swap(x[1..], x[..2])", Range, "partly overlap"),
        ("swap(A, A.t())", Range, "partly overlap"),
    ] {
        let error = try_bind(text).expect_err(text);
        assert_eq!((error.kind, &*error.statement), (kind, text), "{error}");
        assert!(error.message.contains(message), "{error}");
    }
}
