//! The statements that vcl is built to run fast, in both layouts and under many profiles.

use vcl_generator::Elem;
use vcl_generator::target::Precision;

use crate::case::{Case, Fill};
use crate::devices::{self, setting};
use crate::runner::Runner;

/// Rows, columns and depth: ragged, aligned, tall, wide, and over one tile each way.
const SIZES: &[[usize; 3]] = &[
    [37, 53, 19],
    [64, 128, 32],
    [1031, 7, 5],
    [3, 4099, 9],
    [130, 264, 8],
    [1, 1, 1],
    [2, 1185, 3],
];

/// Checks statements in several rounds, which differ in sizes, layout, type, data and profile.
/// In `operands`, `m`, `n` and `k` stand for sizes, and `:any` for the round's layout.
fn rounds(text: &str, operands: &str) {
    devices::each(|device| {
        // With one round each, the statements share out the layouts and the kinds of profile.
        let only = operands.len() % 2;
        let rounds = match devices::compiles(device) {
            true if devices::is_brief(device) => only..only + 1,
            true => 0..setting("VCL_TEST_PROFILES").unwrap_or(2),
            false => 0..2 * SIZES.len(),
        };
        for round in rounds {
            let turn = text.len() + round;
            let [m, n, k] = SIZES[turn % SIZES.len()].map(|size| size.to_string());
            let sized = |spec: &str| {
                let (name, rest) = spec.split_once(':').unwrap();
                let rest = rest.replace("any", ["row", "col"][round % 2]);
                let rest = match rest.as_str() {
                    "number" => rest,
                    _ => rest.replace('m', &m).replace('n', &n).replace('k', &k),
                };
                format!("{name}:{rest} ")
            };
            let operands: String = operands.split_whitespace().map(sized).collect();
            let elem = [Elem::F32, Elem::F32, Elem::F64][turn % 3];
            let fill = if turn.is_multiple_of(5) {
                Fill::Noise
            } else {
                Fill::Grid
            };
            let seed = (text.len() + round + round / 2) as u64;
            Runner::drawn(device, seed).check(&Case::filled(text, elem, &operands, fill));
        }
        Ok(())
    });
}

/// Matrix units take these types. Numbers on the grid lose nothing as halves or as TF32.
#[test]
fn products_of_narrow_floats() {
    devices::each(|device| {
        for round in 0..setting("VCL_TEST_PROFILES").unwrap_or(2) {
            let elem = [Elem::F16, Elem::Bf16, Elem::F32][round % 3];
            let [m, n, k] = [[65, 67, 69], [136, 72, 80], [8, 264, 200]][round / 3 % 3];
            let [a, b] = [round, round / 2].map(|turn| ["row", "col"][turn % 2]);
            let operands = format!("C:{m}x{n} A:{m}x{k}:{a} B:{k}x{n}:{b} b:{n}");
            let mut runner = Runner::drawn(device, round as u64);
            runner.target.precision = Precision::Tf32;
            runner.check(&Case::new("C += A * B + as_rows(b)", elem, &operands));
        }
        Ok(())
    });
}

macro_rules! statements {
    ($($name:ident: $text:literal, $operands:literal;)*) => {$(
        #[test]
        fn $name() {
            rounds($text, $operands);
        }
    )*};
}

statements! {
    vector_arithmetic: "w = 2*x + 3*y - z; z = -x / a + b * z; y += a * x",
        "w:n x:n y:n z:n a:number b:scalar";
    dots_and_sums: "s = dot(x + y, x - y); (dot(x, y), sum(x))", "s:scalar x:n y:n";
    conjugate_gradient_update: "x += a*p; r -= a*q; s = dot(r, r)",
        "x:n p:n r:n q:n a:scalar s:scalar";
    matrix_vector: "y = A * x", "y:m A:mxn:any x:n";
    transposed_matrix_vector: "y = A.t() * x", "y:n A:mxn:any x:m";
    scaled_matrix_vector: "y = a * A * x + b * y", "y:m A:mxn:any x:n a:number b:scalar";
    two_matrices: "y = 2*A*x + 3*B*x; z = (A + B) * x", "y:m z:m A:mxn:any B:mxn:any x:n";
    transposed_sum: "C = A + B.t()", "C:mxn:any A:mxn B:nxm";
    row_and_column_extremes: "(row_max(A), col_min(A), row_argmin(A), col_argmax(A), sum(A))",
        "A:mxn:any";
    bicg: "q = A * p; s = A.t() * r", "q:m A:mxn:any p:n s:n r:m";
    atax: "y = A.t() * (A * x)", "y:n A:mxn:any x:n";
    logistic_gradient: "let e = sigmoid(X * w / 64) - t; g = X.t() * e; dot(e, e)",
        "g:n X:mxn:any w:n t:m";
    softmax: "let E = exp(Z - as_cols(row_max(Z))); P = E ./ as_cols(row_sum(E))",
        "P:mxn:any Z:mxn:any";
    layer_norm: "let D = X - as_cols(row_mean(X)); \
        Y = D .* as_cols(rsqrt(row_mean(D .* D) + 1)) .* as_rows(g)", "Y:mxn:any X:mxn:any g:n";
    gemver: "A += outer(u, v); x += b * A.t() * y; w = A * x",
        "A:mxn:any u:m v:n x:n y:m w:m b:number";
    dense_layer: "C = relu(A * B + as_rows(b))", "C:mxn A:mxk:any B:kxn b:n";
    product_by_a_transpose: "C = 2 * A * B.t() - C", "C:mxn A:mxk:any B:nxk";
}
