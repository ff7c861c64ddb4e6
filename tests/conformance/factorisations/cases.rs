//! Known answers, faults and mistakes, through the macro.

use vcl::{Device, Error, Matrix, Program, Tensor, Vector, vcl};

use super::is_slow;
use crate::devices::{self, each};

fn matrix<const N: usize>(device: &Device, rows: &[[f64; N]]) -> vcl::Result<Matrix<f64>> {
    Matrix::from_row_major(device, rows.len(), N, rows.as_flattened())
}

#[track_caller]
fn assert_near(found: Vec<f64>, expected: &[f64]) {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-14 * b.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?}"
    );
}

#[test]
fn small_systems_have_their_known_answers() {
    each(|device| {
        let (a, b) = (
            matrix(device, &[[0.0, 2.0], [3.0, 1.0]])?,
            Vector::from_slice(device, &[4.0, 5.0])?,
        );
        assert_eq!(vcl!(solve(a, b))?.to_vec()?, [1.0, 2.0]);
        let (l, c) = (
            matrix(device, &[[2.0, f64::NAN], [1.0, 4.0]])?,
            Vector::from_slice(device, &[4.0, 8.0])?,
        );
        assert_eq!(vcl!(solve(lower(l).t(), c))?.to_vec()?, [1.0, 2.0]);
        let (f, p, d) = vcl!(let (f, p) = lu(a); (f, p, det(a)))?;
        assert_eq!(
            (f.to_vec()?, p.to_vec()?, d.get()?),
            (vec![3.0, 1.0, 0.0, 2.0], vec![1, 0], -6.0)
        );

        let z = matrix(device, &[[0.0, 3.0], [0.0, 4.0]])?;
        let (q, r) = vcl!(qr(z))?;
        let (q, r) = (q.to_vec()?, r.to_vec()?);
        assert_near(
            vec![
                q[0].hypot(q[2]),
                q[1].hypot(q[3]),
                q[0] * q[1] + q[2] * q[3],
            ],
            &[1.0, 1.0, 0.0],
        );
        assert_near(
            vec![
                r[0],
                r[2],
                q[0] * r[1] + q[1] * r[3],
                q[2] * r[1] + q[3] * r[3],
            ],
            &[0.0, 0.0, 3.0, 4.0],
        );
        Ok(())
    });
}

#[test]
fn work_on_each_factor_of_an_oblong_qr_keeps_to_its_shape() {
    each(|device| {
        let a = matrix(device, &[[3.0, 1.0, 2.0], [4.0, 2.0, 0.0]])?;
        let mut square = matrix(device, &[[1.0; 3]; 3])?;
        let r = vcl!(let (q, r) = qr(a); square[..2, ..2] += q; 2 * r)?;
        assert_near(r.to_row_major()?, &[10.0, 4.4, 2.4, 0.0, 0.8, -3.2]);
        assert_near(
            square.to_row_major()?,
            &[1.6, 0.2, 1.0, 1.8, 1.6, 1.0, 1.0, 1.0, 1.0],
        );
        let a = matrix(device, &[[3.0, 1.0], [4.0, 2.0], [0.0, 0.0]])?;
        let q = vcl!(let (q, r) = qr(a); square[..2, ..2] = r + eye(2); -q)?;
        assert_near(q.to_row_major()?, &[-0.6, 0.8, -0.8, -0.6, 0.0, 0.0]);
        assert_near(
            square.to_row_major()?,
            &[6.0, 2.2, 1.0, 0.0, 1.4, 1.0, 1.0, 1.0, 1.0],
        );
        Ok(())
    });
}

#[test]
fn work_before_and_after_a_solve_is_fused_rightly() {
    each(|device| {
        let a = Tensor::from_slice(device, [2, 2, 2], &[1.0, 2.0, 3.0, 0.0, 4.0, 0.0, 1.0, 1.0])?;
        let mut x = matrix(device, &[[2.0, 2.5], [2.5, 2.5]])?;
        vcl!(x = x - solve(|m, i, j| a[m, i, j] + select(i == j, 1, 0), 2 * x))?;
        assert_near(x.to_vec()?, &[0.5, 2.0, 1.5, 0.5]);
        if is_slow(device) {
            return Ok(());
        }
        let (mut m, v) = (
            matrix(device, &[[1.0, 2.0], [3.0, 4.0]])?,
            Vector::from_slice(device, &[5.0, 11.0])?,
        );
        assert_near(vcl!(inv(m) * v)?.to_vec()?, &[1.0, 2.0]);
        assert_near(vcl!(v * inv(m))?.to_vec()?, &[6.5, -0.5]);
        assert_near(vcl!(m.t() * inv(m))?.to_vec()?, &[2.5, -0.5, 2.0, 0.0]);
        assert_near(
            vcl!(|k in 1..3| det((k as f64) * m))?.to_vec()?,
            &[-2.0, -8.0],
        );
        assert_near(
            vcl!(solve(m as f16, v as f16) as f64)?.to_vec()?,
            &[1.0, 2.0],
        );
        vcl!(m = inv(m) * det(m))?;
        assert_near(m.to_vec()?, &[4.0, -2.0, -3.0, 1.0]);
        vcl!(m = cholesky(m.t() * m))?;
        assert_near(m.to_vec()?, &[5.0, 0.0, -2.2, 0.4]);
        Ok(())
    });
}

#[test]
fn a_determinant_overflows_only_if_its_value_does() {
    each(|device| {
        for n in [4, 40].into_iter().filter(|_| !is_slow(device)) {
            let scales: Vec<_> = (0..n)
                .map(|i| 2f64.powi(if 2 * i < n { 1000 } else { -1000 }))
                .collect();
            let d = Vector::from_slice(device, &scales)?;
            let (whole, half) = vcl!((det(diag(d)), det(diag(max(d, 1)))))?;
            assert_eq!([whole.get()?, half.get()?], [1.0, f64::INFINITY]);
            let (zero, logarithm) = vcl!(let m = outer(d, d) .* 0 + 49; (det(m[n / 2.., n / 2..]), log_abs_det(diag(d) * 0)))?;
            assert_eq!(
                [zero.get()?.to_bits(), logarithm.get()?.to_bits()],
                [0.0, f64::NEG_INFINITY].map(f64::to_bits)
            );
        }
        Ok(())
    });
}

#[test]
fn a_bad_pivot_is_reported_once_with_its_place() {
    // A fault goes to whoever reads next, so the other tests must not be running.
    if !devices::is_alone("factorisations::cases::a_bad_pivot_is_reported_once_with_its_place") {
        return;
    }
    each(|device| {
        let reports = |words: &str| {
            let Err(Error::Singular(message)) = device.sync() else {
                panic!("there is no fault that says `{words}`");
            };
            assert!(message.contains(words), "{message}");
            device.sync()
        };
        let batch =
            Tensor::from_slice(device, [2, 2, 2], &[4.0, 2.0, 2.0, 2.0, 4.0, 2.0, 2.0, 1.0])?;
        vcl!(cholesky(batch))?;
        reports(
            "member 1 of the batch is not positive definite: pivot 1 is not positive\n  in `cholesky(batch)`",
        )?;
        for n in [2, 40].into_iter().filter(|_| !is_slow(device)) {
            let last = n - 1;
            let diagonal = |at: usize| {
                if at == last * (n + 1) {
                    0.0
                } else {
                    f64::from(at.is_multiple_of(n + 1))
                }
            };
            let (a, b) = (
                Matrix::from_row_major(device, n, n, &Vec::from_iter((0..n * n).map(diagonal)))?,
                Vector::<f64>::zeros(device, n)?,
            );
            vcl!(cholesky(a))?;
            reports(&format!(
                "the matrix is not positive definite: pivot {last} "
            ))?;
            vcl!(solve(spd(a), b))?;
            reports(&format!("not positive definite: pivot {last} "))?;
            vcl!(solve(a, b))?;
            reports(&format!(
                "singular: pivot {last} is zero\n  in `solve(a, b)`"
            ))?;
            vcl!(solve(upper(0 * a), b))?;
            reports("singular: pivot 0 is zero")?;
            vcl!(inv(|p in 0..2, q in 0..3, i, j| a[i, j] + select((i == j) & ((p != 1) | (q != 2)), 1, 0)))?;
            reports(&format!(
                "member [1, 2] of the batch is singular: pivot {last} "
            ))?;
            vcl!(let m = normal(n, n, 1) as f64; lstsq(concat(1, m[.., ..last], m[.., ..1] * 3), b))?;
            reports(&format!("rank-deficient: column {last} "))?;
            vcl!(lstsq(concat(1, a, a), b))?;
            reports(&format!("rank-deficient: row {last} "))?;
            let (_, _, zero) = vcl!(let (f, p) = lu(a); (f, solve(unit_lower(a), b[p]), det(a)))?;
            assert_eq!(zero.get()?, 0.0);
        }
        Ok(())
    });
}

#[test]
fn mistakes_in_systems_are_found_before_launch() -> vcl::Result<()> {
    let device = Device::open("host")?;
    let (a, b) = (
        Matrix::<f32>::zeros(&device, 3, 2)?,
        Vector::<f32>::zeros(&device, 2)?,
    );
    let mistakes = [
        (
            "solve(a, b)",
            "`solve` takes a square matrix, and `lstsq` any other: `a` is a 3x2 matrix",
        ),
        (
            "lstsq(a, b)",
            "differ in their rows or their batch: `a` is a 3x2 matrix and `b` is a vector of 2",
        ),
        ("det(a) * b", "`det` takes a square matrix"),
        ("solve(b, a)", "takes a matrix, and then right sides"),
        ("qr(a) * b", "this gives a tuple"),
        ("let f = lu(a); f * b", "differ in number: 1 and 2"),
        ("inv(a as i32) * b", "`inv` takes a float"),
    ];
    for (text, words) in mistakes {
        let error = Program::parse(text, [("a", (&a).into()), ("b", (&b).into())]).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    Ok(())
}
