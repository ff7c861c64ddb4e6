//! What simplifying saves, against the best spelling by hand.

use vcl_generator::{Elem, Family, Plan};

use crate::support::plan;

const SIDE: usize = 1000;
const OPERANDS: &str = "A=f32:1000x1000 B=f32:1000x1000 C=f32:1000x1000 a=f32 d=f32:1000 \
    e=f32:1000 u=f32:1000 v=f32:1000 x=f32:1000";

/// Its arithmetic, its bytes, and the elements of its temporaries.
fn costs(plan: &Plan) -> [f64; 3] {
    let nests = || plan.steps.iter().map(|step| &step.nest);
    [
        nests().map(|nest| nest.flops()).sum(),
        nests().map(|nest| nest.bytes()).sum(),
        plan.temporaries.iter().map(|it| it.len as f64).sum(),
    ]
}

#[test]
fn a_formula_costs_what_its_best_spelling_does() {
    for (written, by_hand) in [
        ("diag(A * B)", "row_sum(A .* B.t())"),
        ("diag(A * B, 3)", "row_sum(A[..997, ..] .* B[.., 3..].t())"),
        ("sum(diag(A * B))", "sum(row_sum(A .* B.t()))"),
        ("diag(A * B * C)", "row_sum((A * B) .* C.t())"),
        ("(A * B)[10..30, 5..;2]", "A[10..30, ..] * B[.., 5..;2]"),
        ("(A * B * C)[..8, ..]", "(A[..8, ..] * B) * C"),
        ("(A * B * C)[.., 7]", "A * (B * C[.., 7])"),
        ("(A * B)[3, 4]", "dot(A[3, ..], B[.., 4])"),
        (
            "exp(A * B + C)[..8, ..8]",
            "exp(A[..8, ..] * B[.., ..8] + C[..8, ..8])",
        ),
        ("(A * B).t()[..8, ..]", "B[.., ..8].t() * A.t()"),
        ("let P = A * B; diag(P)", "row_sum(A .* B.t())"),
        ("row_sum(A)[..10]", "row_sum(A[..10, ..])"),
        ("diag(d) * x", "d .* x"),
        ("diag(d) * A", "as_cols(d) .* A"),
        ("A * diag(d)", "A .* as_rows(d)"),
        ("diag(d) * A * diag(e) * x", "d .* (A * (e .* x))"),
        ("diag(d) * A * B", "as_cols(d) .* (A * B)"),
        ("A * diag(d) * B", "(A .* as_rows(d)) * B"),
        ("diag(d) * diag(e) * x", "d .* e .* x"),
        (
            "let D = diag(1 / d); D * A * D",
            "as_cols(1 / d) .* A .* as_rows(1 / d)",
        ),
        ("(2 * diag(d)).t() * A", "as_cols(2 * d) .* A"),
        ("diag(d)[5.., 5..] * x[5..]", "d[5..] .* x[5..]"),
        (
            "diag(1 / d)[..8, ..] * A",
            "as_cols(1 / d[..8]) .* A[..8, ..]",
        ),
        (
            "(diag(d) * A)[100..600;2, ..]",
            "as_cols(d[100..600;2]) .* A[100..600;2, ..]",
        ),
        (
            "(A * diag(d) * diag(e))[..9, 500..]",
            "A[..9, 500..] .* as_rows(d[500..] .* e[500..])",
        ),
        ("(diag(d) * A * B)[7, ..]", "d[7] * (A[7, ..] * B)"),
        (
            "((diag(d) + outer(u, v)) * B)[..8, ..]",
            "as_cols(d[..8]) .* B[..8, ..] + outer(u[..8], v * B)",
        ),
        ("(diag(d) * A * diag(e))[3, 5]", "d[3] * A[3, 5] * e[5]"),
        ("sum(diag(d))", "sum(d)"),
        ("diag(diag(d) * A)", "d .* diag(A)"),
        ("outer(u, v) * x", "u * dot(v, x)"),
        ("outer(u, v) * B", "outer(u, v * B)"),
        ("A * outer(u, v) * B", "outer(A * u, v * B)"),
        ("outer(u, v) * diag(d) * x", "u * dot(v .* d, x)"),
        ("outer(u, v)[..8, ..] * B", "outer(u[..8], v * B)"),
        ("sum(outer(u, v))", "sum(u) * sum(v)"),
        ("row_sum(outer(u, v))", "u * sum(v)"),
        ("diag(outer(u, v))", "u .* v"),
        ("(diag(d) + outer(u, v)) * x", "d .* x + u * dot(v, x)"),
        (
            "(diag(d) - outer(u, v) / a) * B",
            "as_cols(d) .* B - outer(u, v * B) / a",
        ),
        ("(A + outer(u, v)) * B", "A * B + outer(u, v * B)"),
        ("(A + diag(d)) * B", "A * B + as_cols(d) .* B"),
        ("C = as_rows(x) * B", "C = as_rows(x * B)"),
        ("sum(A * B)", "dot(col_sum(A), row_sum(B))"),
        ("|i, j| sum(|k| A[i, k] * B[k, j])", "A * B"),
        ("|i, j| sum(|k| B[k, j] * A[k, i])", "A.t() * B"),
    ] {
        let [found, best] = [written, by_hand].map(|text| costs(&plan(text, OPERANDS)));
        let near = |(found, best): (&f64, f64)| *found <= 1.02 * best + (8 * SIDE) as f64;
        // One more multiplication for each element is hidden by the traffic.
        let near =
            found[1..].iter().zip(best[1..].to_vec()).all(near) && found[0] <= 1.5 * best[0] + 8.0;
        assert!(
            near,
            "`{written}` costs {found:?}, and `{by_hand}` {best:?}"
        );
    }
}

#[test]
fn a_value_that_is_needed_whole_is_computed_once() {
    let plan = plan("let P = A * B; (P, diag(P), P[..8, ..])", OPERANDS);
    assert!(costs(&plan)[0] < 2.001 * (SIDE as f64).powi(3));
}

#[test]
fn a_chain_is_not_regrouped_through_16_bits() {
    let operands = |elem| format!("A={elem}:64x64 B={elem}:64x64 C={elem}:64x2 x={elem}:64");
    let first = |text, elem: Elem| plan(text, &operands(elem)).steps.remove(0).nest;
    assert_eq!(first("A * B * C", Elem::F32).cols, 2);
    for elem in [Elem::F16, Elem::Bf16] {
        assert_eq!(first("A * B * C", elem).cols, 64);
        assert_eq!(first("A * (B * C)", elem).cols, 2);
        assert_eq!(first("A * B * x", elem).body.family(), Family::Rows);
    }
}
