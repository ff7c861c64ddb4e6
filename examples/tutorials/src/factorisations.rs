//! QR, least squares, and non-negative factors.

use anyhow::Result;
use vcl::{Device, Matrix, Vector, assert_close, vcl};

pub fn qr(device: &Device) -> Result<()> {
    let A = Matrix::from_fn(device, 60, 40, |i, j| {
        ((i * i + 3 * j * j + i * j) % 17) as f64 + f64::from(i == j)
    })?;
    let (Q, R) = vcl!(qr(A))?;
    assert_close!(vcl!(Q * R)?, A);
    assert_close!(vcl!(Q.t() * Q)?, Matrix::identity(device, 40)?);
    Ok(())
}

/// The line that lies nearest to four points.
pub fn least_squares(device: &Device) -> Result<()> {
    let A = Matrix::from_fn(device, 4, 2, |i, j| (i as f64 + 1.0).powi(j as i32))?;
    let b = Vector::from_slice(device, &[6.0, 5.0, 7.0, 10.0])?;
    assert_close!(vcl!(lstsq(A, b))?, [3.5, 1.4]);
    assert_close!(vcl!(let (Q, R) = qr(A); solve(R, Q.t() * b))?, [3.5, 1.4]);
    Ok(())
}

/// Lee and Seung's multiplicative updates, on a matrix that has non-negative factors of rank 3.
pub fn non_negative(device: &Device) -> Result<()> {
    let (mut W, mut H) = (
        Matrix::<f64>::zeros(device, 12, 3)?,
        Matrix::zeros(device, 3, 10)?,
    );
    let V = vcl!(W = uniform(12, 3, 1); H = uniform(3, 10, 2); W * H)?;
    let error = vcl! {
        W = uniform(12, 3, 3);
        H = uniform(3, 10, 4);
        for _ in 0..5000 {
            H .*= (W.t() * V) ./ (W.t() * W * H);
            W .*= (V * H.t()) ./ (W * (H * H.t()));
            if norm_frobenius(V - W * H) < 5e-3 * norm_frobenius(V) { break }
        }
        norm_frobenius(V - W * H) / norm_frobenius(V)
    }?;
    println!("the factors leave {error:.4} of the matrix:\n{H:.2}");
    assert!(vcl!((error < 5e-3) & (min(W) >= 0) & (min(H) >= 0))?.get()?);
    Ok(())
}
