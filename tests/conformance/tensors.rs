//! Reshapes, permutations, joins, reversed views, borders, and the operations on batches.

use vcl::{Device, Matrix, Program, Tensor, Vector, vcl};
use vcl_generator::Elem;

use crate::agree::{agree, agree_on};
use crate::case::Case;
use crate::devices::{compiles, each, is_brief};
use crate::runner::{Pick, Runner};

const OPERANDS: &str = "T:3x4x10 U:3x10x5 V:2x3x5x4 A:12x10 B:10x12:col x:10 y:10";

#[test]
fn reshapes_and_permutations_agree_with_the_plain_evaluator() {
    agree_on(
        OPERANDS,
        &[
            (
                Elem::F32,
                "(reshape(T, 12, -1) + A, flatten(B), reshape(A[.., 2..8], 3, 4, 2, 3), flatten(2 * T + 1)[7..;9])",
            ),
            // A temporary that is reshaped keeps its order, though its nest runs down the columns.
            (
                Elem::I32,
                "let S = B + as_cols(row_sum(B)); (flatten(S), reshape(B * A, 4, 25), reshape(sum(x), 1, 1))",
            ),
            (
                Elem::F16,
                "reshape(A, 3, 4, 10) += T; permute(T, 2, 0, 1) = permute(reshape(A, 3, 10, 4), 1, 0, -1); permute(V, 0, 2, 3, 1)",
            ),
            (Elem::F32, "|i| sum(reshape(T[i, .., ..], 8, 5)[1.., 2])"),
        ],
    );
}

#[test]
fn permutations_agree_with_the_plain_evaluator_as_batches_of_transposes() {
    let operands = "X:2x20x5x7 Y:2x5x7x20 T:3x33x2x17 b:20";
    let cases = [
        (Elem::F32, "Y += |n, y, x, c| relu(X[n, c, y, x] + b[c])"),
        (
            Elem::Bf16,
            "permute(X, 0, 2, 3, 1) = 2 * Y; X + permute(Y, 0, 3, 1, 2)",
        ),
        (Elem::I64, "permute(T, 2, 3, 0, 1) + 1"),
    ];
    let cases = cases.map(|(elem, text)| Case::new(text, elem, operands));
    for case in &cases {
        let steps = Runner::generic(&Device::host()).plan(case).steps;
        assert!(steps.iter().all(|it| !it.nest.body.is_indirect()), "{case}");
    }
    agree(cases);
}

#[test]
fn joins_and_reversals_agree_with_the_plain_evaluator() {
    agree_on(
        OPERANDS,
        &[
            (
                Elem::F32,
                "(concat(0, x, 2 * y, x[..0], x[3..]), concat(1, A, B.t()) * concat(0, x, y), concat(-2, T, U.t()))",
            ),
            (
                Elem::I64,
                "x = x[..;-1]; y[1..8;-3] += x[..3]; A[..;-1, 2..;-2] = B.t()[.., ..4]; T[..;-2, 1, 9..;-1]",
            ),
        ],
    );
}

#[test]
fn borders_agree_with_the_plain_evaluator() {
    agree_on(
        OPERANDS,
        &[
            (
                Elem::F32,
                "|i| sum(|d in -1..=1| wrap(x)[i + d] + edge(y)[i + 12 * d]) - 3 * x[i] + pad(x, 5)[2 * i - 3]",
            ),
            (
                Elem::F32,
                "T = |c, i in 0..4, j in 0..10| sum(|r in 0..3, s in 0..3| pad(T, 0)[c, i + r - 1, j + s - 1] * U[c, r, s])",
            ),
            (
                Elem::I32,
                "(wrap(x)[-23..4], pad(A + 1, x[0])[-1..13, -2..12;3], edge(A)[99, ..], pad(x, -1)[y], wrap(A)[y, ..])",
            ),
        ],
    );
}

#[test]
fn batches_agree_with_the_plain_evaluator() {
    agree_on(
        OPERANDS,
        &[
            (
                Elem::I32,
                "(T * U, A * U, V * T, T * x, x * U, U.t() * B * A * y)",
            ),
            (
                Elem::F32,
                "(row_sum(T), col_max(V), row_argmin(T), trace(V), lower(T), T - as_cols(row_mean(T)), row_softmax(V))",
            ),
        ],
    );
}

#[test]
fn batches_of_reductions_agree_with_the_plain_evaluator() {
    let operands = "T:3x70x40 C:70x2x3x40 V:2x3x33x64 q:3x40 p:3x70 Y:3x40 w:2x3x64";
    let cases = [
        (
            Elem::F32,
            "Y += |h, d| relu(sum(|j| p[h, j] * C[j, 1, h, d]) - q[h, d])",
        ),
        (
            Elem::Bf16,
            "|h, j| select(j <= 50, dot(C[j, 0, h, ..], q[h, ..]), -1)",
        ),
        (
            Elem::I32,
            "let S = |a, b, i| sum(|k| V[a, b, i, k] * w[a, b, k]); (S + 1, col_max(T), col_argmin(V))",
        ),
        (Elem::F64, "Y = col_mean(T .* T) + Y; q = 2 * Y"),
    ];
    let cases = cases.map(|(elem, text)| Case::new(text, elem, operands));
    for case in &cases {
        let steps = Runner::generic(&Device::host()).plan(case).steps;
        assert!(steps.iter().all(|it| !it.nest.body.is_indirect()), "{case}");
    }
    assert_eq!(
        Runner::generic(&Device::host()).plan(&cases[0]).steps.len(),
        1
    );
    agree(cases);
    // What follows such a batch and cannot join it.
    agree_on(
        operands,
        &[
            (
                Elem::F32,
                "let m = col_max(T); (|b, i, j| T[b, i, j] - m[b, j], sum(m), row_sum(m), col_sum(T), |b, j| m[b, j] + b as f32)",
            ),
            (
                Elem::I64,
                "T[.., 0, ..] = col_sum(T); p[.., ..40] += col_min(T) + Y[0, 0]; Y[0, 0] = 1",
            ),
        ],
    );
}

#[test]
fn work_on_the_rows_of_a_slice_stays_one_pass() {
    for text in [
        "row_softmax(T[.., ..40, ..])",
        "(row_max(T[.., ..40, ..]), row_sum(T[.., ..40, ..]))",
    ] {
        let case = Case::new(text, Elem::F32, "T:3x50x64");
        assert_eq!(
            Runner::generic(&Device::host()).plan(&case).steps.len(),
            1,
            "{case}"
        );
    }
}

#[test]
fn windows_agree_with_the_plain_evaluator() {
    let operands =
        "X:2x3x11x13 Y:2x3x11x13 W:3x3x3 K:2x3x3x2 L:19x18 I:40x37 b:3 A:50x4x3 B:50x3x4";
    let cases = [
        "Y += relu(|n, c, y in 0..11, x in 0..13| sum(|r, s| pad(X, 0)[n, c, y + r - 1, x + s - 1] * W[c, r, s]) + b[c])",
        "|n, k, y in 0..5, x in 0..12| sum(|c, r, s| X[n, c, 2 * y + r, x + s] * K[k, c, r, s])",
        "|y in 0..22, x in 0..24| sum(|r, s| edge(I)[y + r - 3, x - s] * L[r, s])",
        "|n, y, x| argmax(|c| X[n, c, y, x] + X[1 - n, c, y, 12 - x])",
        "let P = wrap(X[0, .., .., ..]); |i, j, k| P[i - 1, j, k] + P[i, j + 1, k] + P[i, j - 1, k] + P[i, j, k + 1] - P[i, j, k]",
        "(permute(X, 0, 2, 3, 1), A * B)",
    ];
    let cases = cases.map(|text| Case::new(text, Elem::F32, operands));
    agree(cases.clone());
    // Calls so small take one result a lane, so patches must be asked for.
    each(|device| {
        let mut runner = Runner::generic(device).like_a_gpu();
        runner.pick = Pick::Preferred("template=window,down=4,across=2");
        for case in cases
            .iter()
            .take(if is_brief(device) { 1 } else { cases.len() })
            .filter(|_| compiles(device))
        {
            let reached = runner.check(case).reached;
            assert!(
                reached.keys().any(|name| name.contains("/window/")),
                "{case}: {reached:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_pooled_convolution_may_have_more_indices_than_one_nest() {
    let text = "let Y = relu(|n, k, y in 0..4, x in 0..6| sum(|c, r, s| pad(X, 0)[n, c, y + r - 1, x + s - 1] * K[k, c, r, s])); \
                |n, k, y in 0..2, x in 0..3| max(|r in 0..2, s in 0..2| Y[n, k, 2 * y + r, 2 * x + s])";
    agree([Case::new(text, Elem::F32, "X:2x3x4x6 K:2x3x3x2")]);
}

#[test]
fn an_empty_axis_may_have_a_border_if_nothing_is_read() {
    agree([Case::new(
        "|i in 0..3, j in 0..0| edge(A)[i - 1, j]",
        Elem::F32,
        "A:3x0",
    )]);
}

#[test]
fn contractions_of_several_axes_agree_with_the_plain_evaluator_as_products() {
    let cases = [
        "|a, b, c, d| sum(|e, f| P[a, e, b, f] * Q[d, f, c, e])",
        "|n, i, j| sum(|e, f| (R[n, i, e, f] + 1) * R[n, j, e, f])",
    ];
    let cases = cases.map(|text| Case::new(text, Elem::F32, "P:3x4x5x2 Q:3x2x4x4 R:2x17x3x2"));
    for case in &cases {
        assert!(
            Runner::generic(&Device::host())
                .plan(case)
                .steps
                .iter()
                .any(|it| it.nest.body.factors().is_some())
        );
    }
    agree(cases);
}

#[test]
fn a_factor_with_no_batch_serves_every_member() {
    each(|device| {
        let a = Matrix::from_row_major(device, 2, 2, &[1.0f32, 2.0, 3.0, 4.0])?;
        let b = Tensor::from_slice(
            device,
            [2, 2, 2],
            &[1.0f32, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0],
        )?;
        let (product, sums): (Tensor<f32, 3>, Matrix<f32>) = vcl!((a * b, row_sum(b.t() * a)))?;
        assert_eq!(product.to_vec()?, [1.0, 2.0, 3.0, 4.0, 2.0, 1.0, 4.0, 3.0]);
        assert_eq!(sums.to_vec()?, [3.0, 7.0, 7.0, 3.0]);
        Ok(())
    });
}

#[test]
fn views_from_rust_are_operands_and_targets() {
    each(|device| {
        let mut t = Tensor::from_fn(device, [2, 2, 2, 3], |[n, i, j, k]| {
            (1000 * n + 100 * i + 10 * j + k) as i32
        })?;
        assert_eq!(
            t.view([1..2, 0..2, 1..2, 1..3])?.to_vec()?,
            [1011, 1012, 1111, 1112]
        );
        assert_eq!(
            t.permute([3, 0, 1, 2])?.at(2)?.at(1)?.to_vec()?,
            [1002, 1012, 1102, 1112]
        );
        let first = t.at(0)?.try_clone()?;
        vcl!({ t.at_mut(1)?.slice_mut(2, 1..)? } = -{ first.slice(2, ..2)? })?;
        t.slice_mut(3, ..1)?.copy_from_slice(&[7; 8])?;
        assert_eq!(t.at(1)?.at(1)?.to_vec()?, [7, -100, -101, 7, -110, -111]);
        for error in [
            t.slice(4, ..).err(),
            t.slice(3, ..4).err(),
            t.permute([0, 1, 2, 2]).err(),
        ] {
            assert!(matches!(error, Some(vcl::Error::Range(_))));
        }
        Ok(())
    });
}

#[test]
fn padding_may_be_uneven_under_a_stride() {
    each(|device| {
        let x = Vector::from_slice(device, &[1, 2, 3, 4])?;
        let w = Vector::from_slice(device, &[1, 10, 100])?;
        for (before, expected) in [(0, [321, 43]), (1, [210, 432])] {
            let y = vcl!(|i in 0..2| sum(|r| pad(x, 0)[2 * i + r - before] * w[r]))?;
            assert_eq!(y.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn a_reshape_that_strides_allow_copies_nothing() -> vcl::Result<()> {
    let t = Tensor::<f32, 3>::zeros(&Device::host(), [2, 3, 4])?;
    let n = 6;
    for program in [
        vcl::program!(row_sum(reshape(exp(t) + 1, n, 4)))?,
        vcl::program!(sum(flatten(t[.., .., ..;2])))?,
        vcl::program!(2 * concat(0, t, t) + 1)?,
    ] {
        assert_eq!(program.cost()?.launches, 1);
    }
    Ok(())
}

#[test]
fn mistakes_in_shapes_are_found_before_launch() -> vcl::Result<()> {
    let device = Device::host();
    let (mut a, t) = (
        Matrix::<f32>::zeros(&device, 2, 3)?,
        Tensor::<f32, 3>::zeros(&device, [2, 3, 3])?,
    );
    for (text, expected) in [
        ("reshape(A, 4, 2)", "it has 8 elements in place of 6"),
        (
            "reshape(A, -1, 4)",
            "6 elements do not divide into parts of 4",
        ),
        ("reshape(A, -1, -1)", "-1 is not a length"),
        (
            "reshape(A, 1, 1, 1, 1, 1, 1, 6)",
            "nothing has more than 6 axes",
        ),
        ("flatten(A.t()) = 0", "without a copy"),
        ("permute(T, 0, 1, 1)", "names the axis 1 twice"),
        ("permute(T, 0, 1, 3)", "there is no axis 3 among 3"),
        ("permute(T, 1, 0)", "takes a matrix"),
        (
            "concat(0, A, A.t())",
            "the shapes differ along another axis than 0",
        ),
        ("concat(0, A, T)", "of one rank"),
        (
            "T * T[..1, .., ..]",
            "the leading extents of a product differ",
        ),
        ("pad(A, 1)", "subscripts must follow it"),
        ("pad(A, A)[0, 0]", "pads with a scalar"),
        ("wrap(A[.., ..0])[0, 1]", "has no element to repeat"),
        ("A[..;0, ..]", "not 0"),
        ("uniform(3, 0.5)", "takes u64"),
    ] {
        let operands = [("A", (&mut a).into()), ("T", (&t).into())];
        let message = Program::parse(text, operands).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
    Ok(())
}

/// The host reads such terms from one padded copy, if they agree about its borders.
#[test]
fn filters_of_every_reach_agree_with_the_plain_evaluator_on_the_host() {
    let runner = Runner::generic(&vcl::Device::open("host").unwrap());
    let check = |elem, sum: &str| {
        let text = format!("|y in 0..7, x in 0..21| sum({sum})");
        runner.check(&Case::new(&text, elem, "I:9x23 W:3x5 L:3x47 V:3x5x21"));
    };
    for term in [
        "W[r, s] * pad(I, 0)[y - 3 * r + 4, x + 5 * s - 9]",
        "pad(I, 0)[y + s - 2, x + r - 1] * W[r, s]",
        "pad(I, 0)[2 * y + r - 1, x + s] * W[r, s]",
        "pad(I, 0)[y + r + s - 8, x + r - s + 20] * W[r, s]",
        "pad(I, 0)[y + 20 * r - 20, x + 11 * s - 25] * W[r, s]",
        "pad(I, 0)[y + r - 1, x + s - 23] * L[r, s]",
        "pad(I, 0)[r + 1, x + s - 2] * W[r, s]",
        "pad(I, 0)[y + r - 1, x + s - 2] * pad(I, 0)[y - r, x] + W[r, s]",
        "pad(I, 0)[y + r - 1, x + s - 2] * V[r, s, x]",
    ] {
        check(Elem::F32, &format!("|r, s| {term}"));
    }
    for elem in [Elem::F32, Elem::F64, Elem::F16] {
        check(elem, "|r, s| pad(I, 0)[y + r - 1, x + s - 2] * W[r, s]");
        check(elem, "|r in 0..3, s in 0..3| I[y + r, x + s]");
    }
}
