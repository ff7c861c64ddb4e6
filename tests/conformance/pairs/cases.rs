//! Statements over pairs, with their operands.

use vcl_generator::Elem;
use vcl_generator::Elem::{Bf16, F16, F32, F64, I32};

use crate::case::Case;
use crate::plain::Cell;

const POINTS: &str = "X:83x5 Z:71x5 v:71 w:83 V:71x3 W:83x2";
const ALIGNED: &str = "X:83x8 Z:136x8 v:136 w:83 V:136x8 M:83x136 t:220";
const HEADS: &str = "Q:2x2x70x8 K:2x2x90x8 V:2x2x90x8 B:70x90 n:2:i64";

/// What the pair templates take, with the number of nests that they need for it.
#[rustfmt::skip]
pub const FUSED: [(Elem, &str, &str, usize); 27] = [
    (F32, POINTS, "let D = |i, j| sum(|k| (X[i, k] - Z[j, k]) * (X[i, k] - Z[j, k])); (row_argmin(D), sqrt(row_min(D)), exp(-D) * v)", 1),
    (F32, ALIGNED, "row_softmax(X * Z.t()) * V", 1),
    (F32, POINTS, "row_min(as_rows(row_sum(Z .* Z)) - 2 * X * Z.t())", 1),
    (F32, POINTS, "w += exp(0.1 * (X * Z.t())) * v", 1),
    (F32, POINTS, "let S = X * Z.t(); (row_max(S), col_argmax(S), sum(abs(S)))", 2),
    (F32, POINTS, "row_logsumexp(X * Z.t())", 1),
    (F32, POINTS, "row_var(X * Z.t())", 2),
    (F32, POINTS, "row_softmax(X * Z.t()) * v", 2),
    (F32, POINTS, "col_softmax(X * Z.t()).t() * W", 1),
    (F32, POINTS, "relu(X * Z.t()) * V", 1),
    (F32, POINTS, "V.t() * tanh(Z * X.t())", 1),
    (F32, POINTS, "let S = X * Z.t(); Z = 0; let E = exp(S - as_cols(row_max(S))); E * (2 * V) ./ as_cols(row_sum(E))", 1),
    (F32, POINTS, "let E = exp(X * Z.t() - as_cols(row_max(X * Z.t()))); (E ./ as_cols(row_sum(E))) * (V + 1)", 1),
    (F32, POINTS, "for k in 0..3 { w = 0.5 * w + row_max(X * Z.t() + as_cols(w)); if w[0] > 1000 { break } }", 1),
    (F32, ALIGNED, "X = row_softmax(X * Z.t() + M) * V", 1),
    (F32, ALIGNED, "lower(X * Z.t()) * V", 1),
    (F32, ALIGNED, "let S = X * Z.t(); row_max(|i, j| S[i, j] + t[i - j + 135])", 1),
    (F32, "X:5x40 Z:150x5:col", "row_argmax(X.t() * Z.t())", 1),
    (F32, HEADS, "let S = Q * K.t(); permute(row_softmax(|b, h, i, j| S[b, h, i, j] + B[i, j] - ((h * (i - j)) as f32) / 8) * V, 0, 2, 1, 3)", 1),
    (F32, "Q:3x40x4 K:3x50x4", "|b| max(Q[b, .., ..] * K[b, .., ..].t())", 1),
    (F32, "Q:3x40x4 K:50x4 V:50x2", "row_softmax(Q * K.t()) * V", 1),
    (F64, POINTS, "row_softmax(X * Z.t()) * V", 1),
    (F64, POINTS, "row_argmin(|i, j| max(|k| abs(X[i, k] - Z[j, k])))", 1),
    (I32, POINTS, "let S = X * Z.t(); (row_argmax(S), row_sum(S % 3), any(S > 100))", 1),
    (Bf16, ALIGNED, "let S = X * Z.t(); (row_argmin(S), row_max(S + M))", 1),
    (Bf16, HEADS, "relu(Q * K.t() * 0.25) * V", 1),
    (F16, POINTS, "(X * Z.t() + 1) * V", 1),
];

/// What only panels serve.
#[rustfmt::skip]
pub const IN_PANELS: [(Elem, &str, &str); 14] = [
    (F32, POINTS, "let S = X * Z.t(); let D = S - max(S) - as_rows(col_min(S)); (sum(abs(D)), row_norm_2(D))"),
    (F32, POINTS, "row_norm_2(X * Z.t())"),
    (F32, POINTS, "let S = X * Z.t(); (norm_frobenius(S), col_argmin(S), col_max(S), row_sum(abs(S)), abs(S).t() * W)"),
    (F32, "X:83x5 Z:300x5", "let D = X * Z.t(); (row_argtopk(D, 3), row_topk(D, 3))"),
    (F32, POINTS, "row_max(row_cumsum(X * Z.t()))"),
    (F32, POINTS, "row_sum((X * Z.t()) .* exp(W * V[.., ..2].t()))"),
    (F32, POINTS, "let S = X * X[..;-1, ..].t(); row_max(S + S.t())"),
    (F32, POINTS, "exp(-abs(as_cols(w) - as_rows(v))) * V"),
    (F32, POINTS, "row_argmin(|i, j| sum(|k| v[k + 0 * i] * abs(X[i, k] - Z[j, k])))"),
    (F32, POINTS, "row_max(X * Z.t() + (|i, j| norm_2(X[i, ..] - Z[j, ..])))"),
    (F32, POINTS, "for k in 0..3 { w = row_norm_2(X * Z.t() + as_cols(w)) / 64; if w[0] > 0 { break } }"),
    (F64, "X:600x2 Z:500x2", "let S = abs(X * Z.t()); (row_norm_2(S), col_sum(S))"),
    (Bf16, POINTS, "row_norm_2(((X / 3) as bf16) * Z.t())"),
    (F32, "Q:3x2x60x2 K:3x2x70x2", "row_norm_2(Q * K.t())"),
];

/// A case of which some elements are given, by their operand and row-major position.
fn spoilt(text: &str, elem: Elem, operands: &str, elements: &[(&str, usize, f64)]) -> Case {
    let mut case = Case::new(text, elem, operands);
    for &(name, at, value) in elements {
        let operand = case.operands.iter_mut().find(|it| it.name == name).unwrap();
        operand.value.cells[at] = Cell::real(value);
    }
    case
}

const LONG: &str = "Q:150x4 K:400x4 V:400x4 B:150x400";

/// Rows that are masked from their start, in their middle or altogether, NaNs, infinities and ties.
#[rustfmt::skip]
pub const HOSTILE: [fn(Elem) -> Case; 8] = [
    // The first 20 rows have no cell at all, and the rest a band that starts late.
    |elem| spoilt("let P = Q * K.t(); let S = |i, j| select((j <= 3 * i - 60) & (j > 3 * i - 130), P[i, j], -1 / 0); \
        (row_softmax(S) * V, row_argmax(S))", elem, LONG, &[("Q", 4 * 77, f64::NAN), ("K", 4 * 390, f64::NAN)]),
    // A value that is NaN reaches even the rows that mask it out.
    |elem| spoilt("let P = Q * K.t(); row_softmax(|i, j| select(j > i, -1 / 0, P[i, j])) * V",
        elem, LONG, &[("V", 4 * 399 + 1, f64::NAN)]),
    // A finite fill masks nothing in a row that has no other cell.
    |elem| spoilt("let P = Q * K.t(); row_softmax(|i, j| select(j < i - 5, P[i, j], -1e30)) * V", elem, LONG, &[]),
    |elem| biased("row_softmax(Q * K.t() + B) * V", elem),
    |elem| biased("row_logsumexp(Q * K.t() + B)", elem),
    |elem| biased("let S = Q * K.t() + B; (row_argmin(S), row_argmax(S), row_min(S), row_max(S), col_argmax(S))", elem),
    // Scores this large leave only the greatest of each row, and its ties.
    |elem| spoilt("row_softmax(Q * K.t() * 1e12) * V", elem, LONG, &[]),
    // An unsigned difference wraps, so the mask holds on one side of the diagonal only.
    |elem| spoilt("let P = Q * K.t(); row_max(select(as_cols(iota(150)) - as_rows(iota(400)) > 9, P, -1 / 0))", elem, LONG, &[]),
];

/// A case whose bias makes a row all minus infinity, another so at first, and gives others infinities and NaNs.
fn biased(text: &str, elem: Elem) -> Case {
    Case::new(text, elem, LONG).with("B", |at| {
        Cell::real(match (at / 400, at % 400) {
            (3, _) | (4, ..300) | (5, 10..) => f64::NEG_INFINITY,
            (6, 200) | (7, _) | (9, 5) => f64::INFINITY,
            (8, 130 | 399) | (9, 301) => f64::NAN,
            (10, col) => col as f64 / 2.0,
            _ => 0.0,
        })
    })
}
