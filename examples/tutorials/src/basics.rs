//! Scalars, vectors, matrices, their ranges, and sparse matrices.

use anyhow::Result;
use vcl::{Device, Matrix, Scalar, SparseMatrix, Vector, assert_close, vcl};

pub fn blas1(device: &Device) -> Result<()> {
    let mut s = Scalar::new(device, 2.0f32)?;
    vcl!(s = (s + 1) * s)?;
    let mut x = Vector::from_slice(device, &[3.0f32, 0.0, -4.0])?;
    let mut y = Vector::linspace(device, 1.0, 3.0, 3)?;
    assert_close!(vcl!(dot(x, y))?, -9.0);
    let (one, two, greatest, at) = vcl!((norm_1(x), norm_2(x), norm_inf(x), index_norm_inf(x)))?;
    println!("{x} has the norms {one}, {two} and {greatest}, and its greatest element at {at}");
    assert_eq!(
        (one.get()?, two.get()?, greatest.get()?, at.get()?),
        (7.0, 5.0, 4.0, 2)
    );

    // A rotation in a plane, which reads both vectors before it writes either.
    let (c, d) = (0.6, 0.8);
    vcl!(let (u, v) = (c * x + d * y, c * y - d * x); x = u; y = v)?;
    assert_close!(x, [2.6, 1.6, 0.0]);

    vcl!(x = s * x + y / 2; swap(x, y))?;
    assert_close!(y, [14.7, 10.2, 2.5]);
    // Swapping the owners moves no element.
    std::mem::swap(&mut x, &mut y);
    x.set(0, 1.0)?;
    assert_close!(x, [1.0, 10.2, 2.5]);
    Ok(())
}

pub fn blas2(device: &Device) -> Result<()> {
    let A = Matrix::from_row_major(device, 2, 3, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let (x, y) = (
        Vector::full(device, 3, 1.0)?,
        Vector::from_slice(device, &[1.0, -1.0])?,
    );
    assert_close!(vcl!(A * x)?, [6.0, 15.0]);
    assert_close!(vcl!(A.t() * y)?, [-3.0; 3]);

    let (B, mut b) = (vcl!(A[.., ..2])?, Vector::from_slice(device, &[5.0, 10.0])?);
    assert_close!(vcl!(solve(upper(B), b))?, [1.0, 2.0]);
    vcl!(let (F, p) = lu(B); b = solve(upper(F), solve(unit_lower(F), b[p])))?;
    println!("the solution by LU is {b:.3}");
    assert_close!(vcl!(B * b)?, [5.0, 10.0]);
    Ok(())
}

/// Two factors, and their product as the host's own loops give it.
fn factors(device: &Device, n: usize) -> Result<(Matrix<f32>, Matrix<f32>, Vec<f32>)> {
    let (a, b) = (
        |i, k| ((i + 2 * k) % 7) as f32,
        |k, j| ((3 * k + j) % 5) as f32,
    );
    let product = (0..n * n).map(|at| (0..n).map(|k| a(at / n, k) * b(k, at % n)).sum());
    Ok((
        Matrix::from_fn(device, n, n, a)?,
        Matrix::from_fn(device, n, n, b)?,
        product.collect(),
    ))
}

pub fn blas3(device: &Device) -> Result<()> {
    let (A, B, expected) = factors(device, 100)?;
    let mut C = vcl!(A * B)?;
    assert_close!(C, expected);
    let time = device.time(1, || vcl!(C = A * B))?[0];
    println!("the product took {time:.1?}:\n{C}");
    Ok(())
}

pub fn blas3_range(device: &Device) -> Result<()> {
    let (n, (A, B, expected)) = (30, factors(device, 30)?);
    let mut X = Matrix::<f32>::zeros(device, 3 * n, 3 * n)?;
    vcl! {
        X[..n, n..2 * n] = A;
        X[n..;2, ..2 * n;2] = B;
        X[..n, 2 * n..] = X[..n, n..2 * n] * X[n..;2, ..2 * n;2];
    }?;
    assert_close!(X.view(..n, 2 * n..)?, expected);
    Ok(())
}

pub fn vector_range(device: &Device) -> Result<()> {
    let mut x = Vector::linspace(device, 1.0f32, 6.0, 6)?;
    x.view_mut(..2)?.copy_from_slice(&[10.0, 20.0])?;
    vcl!(x[3..] += x[..3])?;
    println!("the tail of {x} is {}", x.view(3..)?);
    assert_close!(x, [10.0, 20.0, 3.0, 14.0, 25.0, 9.0]);
    Ok(())
}

pub fn matrix_range(device: &Device) -> Result<()> {
    let mut A = Matrix::from_fn(device, 4, 4, |i, j| (4 * i + j) as f32)?;
    A.view_mut(..2, ..2)?
        .copy_from_slice(&[1.0, 0.0, 0.0, 1.0])?;
    vcl!(A[2.., 2..] += A[..2, ..2]; A[..2, 2..] = A[..2, ..2] * A[2.., 2..])?;
    println!("{A}");
    assert_close!(A.view(..2, 2..)?, [11.0, 11.0, 14.0, 16.0]);
    Ok(())
}

/// What ViennaCL's shared library is shown doing. vcl has no interface for C.
pub fn strided_swap(device: &Device) -> Result<()> {
    let (mut x, mut y) = (
        Vector::full(device, 6, 1.0f32)?,
        Vector::full(device, 6, 2.0)?,
    );
    vcl!(swap(x[1..;2], y[..3]))?;
    assert_close!(x, [1.0, 2.0, 1.0, 2.0, 1.0, 2.0]);
    assert_close!(y, [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]);
    Ok(())
}

pub fn sparse(device: &Device) -> Result<()> {
    let entries = [
        (0, 0, 2.0f32),
        (0, 1, -1.0),
        (1, 0, -1.0),
        (1, 1, 2.0),
        (2, 2, 3.0),
    ];
    let mut S = SparseMatrix::from_triplets(device, 3, 3, entries)?;
    S.set(2, 2, 4.0)?;
    let x = Vector::linspace(device, 1.0, 3.0, 3)?;
    println!("{S:?}");
    assert_close!(vcl!(S * x)?, [0.0, 3.0, 12.0]);
    assert_eq!(S.to_csr()?.get(2, 2), Some(4.0));
    Ok(())
}
