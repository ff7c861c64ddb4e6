//! Index notation, indices from data, and sums over segments.

use vcl::{Device, Error, Matrix, Program, Scalar, Tensor, Vector, vcl};
use vcl_generator::Elem;

use crate::agree::{agree, agree_on, check};
use crate::case::Case;
use crate::devices::{self, each};
use crate::plain::Cell;
use crate::runner::Runner;

fn counting<const N: usize>(device: &Device, shape: [usize; N]) -> vcl::Result<Tensor<f32, N>> {
    let elements: Vec<_> = (0..shape.iter().product())
        .map(|at| (at % 13) as f32)
        .collect();
    Tensor::from_slice(device, shape, &elements)
}

#[test]
fn closures_agree_with_the_plain_evaluator() {
    let operands = "A:19x37 B:37x21:col W:3x3 x:37 y:19 s:scalar";
    let texts = [
        "|i in 1..36| sum(|d in -1..=1| x[i + d]) - 3 * x[i]",
        "|i in 0..17, j in 0..35| sum(|r, c| A[i + r, j + c] * W[r, c])",
        "|i in 0..9, j in 0..18| max(|r in 0..2, c in 0..2| A[2 * i + r, 2 * j + c])",
        "A = |i, j| select(abs(i - j) <= 1, A[i, j], x[36 - j])",
        "|i| argmin(|j| sum(|d| abs(A[i, d] - B[d, j]))) as f32 + dot(A[i, ..], x)",
        "|i in 0..17, j in 0..19| max(|b in 0..3| sum(|k in 0..35| A[i + b, k] * B[k + b, j]))",
        "|i| pad(x, y[i])[i + 30]",
        "let v = (|i, j| B[j, i]) * x; (v, (|i, j| A[j, i]) * y)",
        "for k in 1..3 { s += sum(|j in 0..k| x[j + 1]) }",
    ];
    agree(texts.map(|text| Case::new(text, Elem::F32, operands)));
}

#[test]
fn gathers_agree_with_the_plain_evaluator() {
    let cases = [
        (
            Elem::F32,
            "(2 * x[ids] + 1, sum(|e| A[ids[e], ids[e] + 1]), A[argmax(x), ..])",
        ),
        (Elem::F16, "(A[ids, ..], row_sum(A.t()[.., ids]))"),
        (
            Elem::I64,
            "x[..30] = x[ids][..30]; select((x > 0)[ids], x[ids], 7)",
        ),
    ];
    agree(cases.map(|(elem, text)| {
        Case::new(text, elem, "A:40x48 x:40 ids:70:i32")
            .with("ids", |at| Cell::Int(at as i128 * 17 % 40))
    }));
}

#[test]
fn one_guard_serves_a_vector_of_offsets() {
    for text in [
        "|i| sum(|j, k in 0..16| T[ids[i], j, k])",
        "|i| sum(|j, k| T[ids[i], k, j] * W[j, k])",
        "let n = argmax(v); U[n, .., .., 0..16] = |i, j, k| B[i, j, k] - max(|a, b| B[i, a, b])",
    ] {
        let case = Case::new(
            text,
            Elem::F32,
            "T:5x32x32 W:32x32 ids:7:i32 v:3 U:3x9x16x32 B:9x16x16",
        );
        crate::agree::agree([case.with("ids", |at| Cell::Int(at as i128 * 3 % 5))]);
    }
}

#[test]
fn a_gather_and_the_layer_norm_of_its_rows_are_one_nest() {
    let text = "let X = E[ids, ..]; let D = X - as_cols(row_mean(X)); \
                D .* as_cols(rsqrt(row_mean(D .* D) + 1e-5)) .* as_rows(g)";
    let case = Case::new(text, Elem::F32, "E:40x48 g:48 ids:70:i32")
        .with("ids", |at| Cell::Int(at as i128 * 17 % 40));
    let steps = Runner::generic(&Device::host()).plan(&case).steps;
    assert_eq!((steps.len(), steps[0].nest.body.elem()), (1, Elem::F32));
    crate::agree::agree([case]);
}

#[test]
fn targets_take_a_scalar_from_data_or_a_mask() {
    agree_on(
        "A:40x48 x:40 m:40:bool",
        &[
            (
                Elem::F32,
                "let k = argmax(x); A[k, ..] = 2 * A[0, ..]; x[k] = x[k] - 9; A[.., k] += x; swap(A[k, ..], A[1, ..])",
            ),
            (
                Elem::Bf16,
                "x[x < 0] = 7; A[(A > 1) | is_nan(A)] *= 2; x[m] -= x; let low = x < 1; x[low & !m] = 3",
            ),
        ],
    );
    each(|device| {
        let mut a = Matrix::from_row_major(device, 2, 2, &[1, -2, 3, -4])?;
        let large = vcl!(a > 2)?;
        vcl!(a[large] = 9; a[a < -3] += 1; a[0, ..][!{large.row(1)?}] = 0)?;
        assert_eq!(a.to_vec()?, [1, 0, 9, -3]);
        Ok(())
    });
}

#[test]
fn segmented_sums_agree_with_the_plain_evaluator() {
    let operands = "starts:34:u32 columns:1100:u32 values:1100 p:33 q:33";
    each(|device| {
        for text in [
            "q = |i in 0..33| sum(|k in starts[i]..starts[i + 1]| values[k] * p[columns[k]]); dot(p, q)",
            "let last = argmax(p); (|i in 0..33| max(|k in 0..=i| p[k]), sum(|k in 0..last| p[k]))",
        ] {
            // The first rows are empty, and the last are long.
            let case = Case::new(text, Elem::F32, operands)
                .with("starts", |at| Cell::Int((at * at * at / 33) as i128))
                .with("columns", |at| Cell::Int(at as i128 * 7 % 33));
            check(device, &case);
        }
        Ok(())
    });
}

#[test]
fn a_closure_of_three_indices_is_a_tensor() {
    each(|device| {
        let t = Tensor::from_slice(device, [2, 2, 3], &Vec::from_iter(0..12))?;
        assert_eq!(
            vcl!(|i, j| t[i, i, j])?.to_row_major()?,
            [0, 1, 2, 9, 10, 11]
        );
        let mut u = vcl!(|k, i, j| t[i, j, k] + 100 * k as i32)?;
        assert_eq!(u.shape(), [3, 2, 2]);
        assert_eq!(
            u.to_vec()?,
            [0, 3, 6, 9, 101, 104, 107, 110, 202, 205, 208, 211]
        );
        let total = vcl!(u[1.., .., ..1] = -u[1.., .., 1..]; sum(u))?;
        assert_eq!(
            u.to_vec()?,
            [0, 3, 6, 9, -104, 104, -110, 110, -205, 205, -211, 211]
        );
        assert_eq!(total.get()?, 18);
        Ok(())
    });
}

#[test]
fn batched_products_take_a_factor_with_no_batch_and_an_epilogue() {
    each(|device| {
        let [members, rows, cols, depth] = [3, 20, 33, 9];
        let (a, b) = (
            counting(device, [members, rows, depth])?,
            counting(device, [members, depth, cols])?,
        );
        let w = vcl!(a[1, .., ..])?;
        let program = vcl::program!(|n, i, j| sum(|k| a[n, i, k] * b[n, k, j]) + a[n, 0, 0])?;
        let both = program
            .evaluate()?
            .remove(0)
            .into_tensor::<f32, 3>()?
            .to_vec()?;
        let shared = vcl!(|n, j, i| sum(|k| w[i, k] * b[n, k, j]))?.to_vec()?;
        let (a, b) = (a.to_vec()?, b.to_vec()?);
        assert_eq!(both.len(), members * rows * cols);
        for (at, found) in both.into_iter().enumerate() {
            let (n, i, j) = (at / (rows * cols), at / cols % rows, at % cols);
            let term =
                |m: usize, k: usize| a[(m * rows + i) * depth + k] * b[(n * depth + k) * cols + j];
            let product = |m: usize| (0..depth).map(|k| term(m, k)).sum::<f32>();
            assert_eq!(found, product(n) + a[n * rows * depth]);
            assert_eq!(shared[(n * cols + j) * rows + i], product(1));
        }
        Ok(())
    });
}

#[test]
fn an_index_is_read_as_it_stands_at_its_statement() {
    each(|device| {
        let x = Vector::from_slice(device, &[10.0f32, 20.0, 30.0])?;
        let mut k = Scalar::new(device, 0u64)?;
        assert_eq!(vcl!(k = argmax(x); x[k])?.get()?, 30.0);
        k.set(0)?;
        let operands = [("x", (&x).into()), ("k", (&mut k).into())];
        let mut found = Program::parse("k = argmax(x); x[k]", operands)?.evaluate()?;
        assert_eq!(found.remove(0).into_scalar::<f32>()?.get()?, 30.0);
        let (ids, shift) = (Vector::from_slice(device, &[2, 0])?, 1usize);
        assert_eq!(vcl!(x[ids])?.to_vec()?, [30.0, 10.0]);
        assert_eq!(vcl!(|i in 0..2| x[i + shift])?.to_vec()?, [20.0, 30.0]);
        Ok(())
    });
}

#[test]
fn an_index_out_of_range_reads_zero_and_is_reported_once() {
    // A fault goes to whoever reads next, so the other tests must not be running.
    if !devices::is_alone("indices::an_index_out_of_range_reads_zero_and_is_reported_once") {
        return;
    }
    each(|device| {
        let x = Vector::from_slice(device, &[10.0f32, 20.0, 30.0])?;
        let (ids, mut y) = (Vector::from_slice(device, &[2, -1, 3])?, x.try_clone()?);
        vcl!(y = x[ids])?;
        let Err(Error::Range(message)) = device.sync() else {
            panic!("there is no fault");
        };
        assert!(message.contains("y = x[ids]"), "{message}");
        assert_eq!(y.to_vec()?, [30.0, 0.0, 0.0]);

        let past = Scalar::new(device, 3u32)?;
        vcl!(y[past] = 5)?;
        assert!(matches!(device.sync(), Err(Error::Range(_))));
        assert_eq!(y.to_vec()?, [30.0, 0.0, 0.0]);

        let starts = Vector::from_slice(device, &[0u32, 2, 1, 9])?;
        vcl!(y = |i| sum(|k in starts[i + 0]..starts[i + 1]| x[k]))?;
        assert!(matches!(y.to_vec(), Err(Error::Range(_))));
        assert_eq!(y.to_vec()?, [30.0, 0.0, 0.0]);
        Ok(())
    });
}

#[test]
fn mistakes_in_indices_are_found_before_launch() -> vcl::Result<()> {
    let device = Device::host();
    let (a, x) = (
        Matrix::<f32>::zeros(&device, 2, 3)?,
        Vector::<f32>::zeros(&device, 2)?,
    );
    let (mut y, ids) = (x.try_clone()?, Vector::<u32>::zeros(&device, 2)?);
    for (text, expected) in [
        (
            "|i| x[i] + x[i + 1]",
            "`i + 1` reaches 2, which is outside the 2 elements",
        ),
        ("|i| x[i] * A[0, i]", "`i` has the extent 2 elsewhere"),
        ("|i| x[2 * i]", "nothing fixes the extent of `i`"),
        ("|i| A[i, ..]", "needs a scalar for each element"),
        ("|i, i| x[i]", "`i` is bound twice"),
        ("|i in 3..1| 1", "the range 3..1 is reversed"),
        ("|i| x[x[i]]", "a subscript takes an integer"),
        ("x[x]", "a subscript is an integer or a vector of them"),
        ("A[ids, ids]", "only one subscript can be a vector"),
        ("y[ids][1..] = 1", "must be in a target's last brackets"),
        ("y[ids][x > 1] += x", "must be in a target's last brackets"),
        ("x[x > 0]", "a subscript takes an integer"),
        ("y[A > 0] = 1", "the ranks differ"),
        (
            "let k = argmax(x); x[k..]",
            "must be known before the program runs",
        ),
        (
            "|i| mean(|k in 0..ids[i]| x[k])",
            "right inside `sum`, `min` or `max`",
        ),
        (
            "|i| sum(|k in 0..ids[i]| x[k] * sum(|d| A[i, d] * A[k, d]))",
            "no other index",
        ),
    ] {
        let operands = [
            ("A", (&a).into()),
            ("x", (&x).into()),
            ("y", (&mut y).into()),
            ("ids", (&ids).into()),
        ];
        let message = Program::parse(text, operands).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
    Ok(())
}
