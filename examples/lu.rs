//! Factors `A = L * U` in place, by rank-1 updates.
//!
//! Bounds are kernel arguments, so kernels are compiled for each class of size and
//! alignment, and not for each column.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, vcl};

const N: usize = 48;

/// Factors a diagonally dominant matrix, which needs no pivoting.
pub fn run(device: &Device) -> vcl::Result<()> {
    let mut original = Matrix::from_fn(device, N, N, |i, j| ((3 * i + j) as f32).sin())?;
    vcl!(diag(original) = N as f32)?;

    let mut A = original.try_clone()?;
    vcl! {
        for k in 0..N - 1 {
            A[k+1.., k] /= A[k, k];
            A[k+1.., k+1..] -= outer(A[k+1.., k], A[k, k+1..]);
        }
    }?;

    let error = vcl! {
        let below = as_cols(iota(N)) > as_rows(iota(N));
        let U = select(below, 0, A);
        norm_frobenius(select(below, A, 0) * U + U - original) / norm_frobenius(original)
    }?;
    println!("|L * U - A| / |A| = {:.1e}", error.get()?);
    assert!(error.get()? < 1e-6);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
