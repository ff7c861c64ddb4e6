//! Eigenvalues. The first two are `vcl-solvers`' own, and the rest are written out as statements.

use std::f64::consts::PI;

use anyhow::Result;
use vcl::{Device, Matrix, Vector, assert_close, vcl};
use vcl_solvers::{EigenOptions, End};

use crate::iterative::laplacian;

/// The `k`th least eigenvalue, from 1, of the matrix of `n` rows with 2 on its diagonal and -1 beside that.
fn eigenvalue(k: usize, n: usize) -> f64 {
    2.0 - 2.0 * (k as f64 * PI / (n + 1) as f64).cos()
}

fn tridiagonal(device: &Device, n: usize) -> Result<Matrix<f64>> {
    Ok(Matrix::from_fn(device, n, n, |i, j| {
        [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]
    })?)
}

pub fn power_iteration(device: &Device) -> Result<()> {
    let found = vcl_solvers::power_iteration(&laplacian(device, 6)?, &EigenOptions::default())?;
    println!("{} products find {}", found.products, found.values[0]);
    assert_close!(found.values, [2.0 * eigenvalue(6, 6)]);
    Ok(())
}

pub fn lanczos(device: &Device) -> Result<()> {
    let A = tridiagonal(device, 80)?;
    let found = vcl_solvers::lanczos(&A, 3, End::Greatest, &EigenOptions::default())?;
    println!("{} products find {:?}", found.products, found.values);
    assert_close!(found.values, [80, 79, 78].map(|k| eigenvalue(k, 80)));
    let values = Vector::from_slice(device, &found.values)?;
    assert_close!(
        vcl!(found.vectors * A)?,
        vcl!(diag(values) * found.vectors)?,
        0.0,
        1e-9
    );
    Ok(())
}

/// All the eigenvalues of a symmetric tridiagonal matrix, least first. Each has an interval, which is
/// halved by counting the negative pivots at its middle. `beside[i]` is to the left of `diagonal[i]`.
fn bisected(diagonal: &Vector<f64>, beside: &Vector<f64>) -> Result<Vector<f64>> {
    let n = diagonal.len();
    Ok(vcl! {
        let (zeros, radius) = (0 * diagonal, norm_inf(diagonal) + 2 * norm_inf(beside));
        let (mut low, mut high) = (zeros - radius, zeros + radius);
        for _ in 0..52 {
            let middle = (low + high) / 2;
            let (mut pivot, mut below) = (zeros + 1, zeros as u64);
            for i in 0..n {
                let next = diagonal[i] - middle - beside[i] * beside[i] / pivot;
                pivot = select(next == 0, -1e-300, next);
                below += (pivot < 0) as u64;
            }
            high[below > iota(n)] = middle;
            low[below <= iota(n)] = middle;
        }
        (low + high) / 2
    }?)
}

fn tridiagonal_values(device: &Device, n: usize) -> Result<Vector<f64>> {
    let beside = Vector::from_fn(device, n, |i| -f64::from(i > 0))?;
    bisected(&Vector::full(device, n, 2.0)?, &beside)
}

pub fn bisect(device: &Device) -> Result<()> {
    let values = tridiagonal_values(device, 20)?;
    assert_close!(values, Vec::from_iter((1..=20).map(|k| eigenvalue(k, 20))));
    Ok(())
}

/// The vectors too, by inverse iteration: a batch of solves, with one shift for each eigenvalue.
pub fn tridiagonal_vectors(device: &Device) -> Result<()> {
    let (n, A, values) = (
        10,
        tridiagonal(device, 10)?,
        tridiagonal_values(device, 10)?,
    );
    let V = vcl! {
        let shifted = |k, i, j| A[i, j] - select(i == j, values[k] + 1e-9, 0);
        let V = solve(shifted, solve(shifted, normal(n, n, 1)));
        V ./ as_cols(row_norm_2(V))
    }?;
    assert_close!(vcl!(V * A * V.t())?, vcl!(diag(values))?);
    Ok(())
}

/// The QR iteration, with no shifts, on a dense symmetric matrix.
pub fn qr_method(device: &Device) -> Result<()> {
    let (n, A) = (6, tridiagonal(device, 6)?);
    let (values, V) = vcl! {
        let (mut B, mut V) = (A, eye(n) as f64);
        for _ in 0..1000 {
            let (Q, R) = qr(B);
            B = R * Q;
            V = V * Q;
            if norm_frobenius(lower(B) - diag(diag(B))) < 1e-12 { break }
        }
        (diag(B), V)
    }?;
    assert_close!(values, [6, 5, 4, 3, 2, 1].map(|k| eigenvalue(k, n)));
    assert_close!(vcl!(V * diag(values) * V.t())?, A);
    Ok(())
}
