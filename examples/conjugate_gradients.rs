//! Solves `A * x = b` by conjugate gradients, in `f32` and in `f64`, in a loop that stops on the
//! device. The crate `vcl-solvers` has this method ready made, with others and with preconditioners.
//!
//! The argument, if any, is a symmetric positive definite matrix in a Matrix Market file
//! of the kind `coordinate real`.

#![allow(non_snake_case)]

use std::error::Error;
use std::path::Path;

use vcl::{Device, Float, Matrix, Scalar, Vector, vcl};

/// Gives `x`, and the number of iterations that brought the residual under `tolerance * |b|`.
fn solve<T: Float>(
    A: &Matrix<T>,
    b: &Vector<T>,
    tolerance: f64,
) -> Result<(Vector<T>, usize), Box<dyn Error>> {
    let mut x = Vector::zeros(A.device(), b.len())?;
    let mut count = Scalar::new(A.device(), 0i64)?;
    let (limit, share) = (20 * b.len(), T::from_f64(tolerance.powi(2)));
    let converged = vcl! {
        let goal = share * dot(b, b);
        let mut r = b;
        let mut p = b;
        let mut rr = dot(b, b);
        for k in 0..limit {
            if rr <= goal { break }
            let q = A * p;
            let alpha = rr / dot(p, q);
            x += alpha * p;
            r -= alpha * q;
            let next = dot(r, r);
            p = r + next / rr * p;
            rr = next;
            count += 1;
        }
        rr <= goal
    }?;
    if !converged.get()? {
        return Err("no convergence: is the matrix symmetric and positive definite?".into());
    }
    Ok((x, count.get()? as usize))
}

/// Solves for a right side whose solution is all ones.
fn check<T: Float>(A: &Matrix<T>) -> Result<(), Box<dyn Error>> {
    let b = vcl!(row_sum(A))?;
    let tolerance = 100.0 * T::EPSILON.to_f64();
    let (x, iterations) = solve(A, &b, tolerance)?;
    let (residual, error) = vcl!((norm_2(b - A * x) / norm_2(b), norm_inf(x - 1)))?;
    let (residual, error) = (residual.get()?.to_f64(), error.get()?.to_f64());
    println!(
        "{}: {iterations} iterations, residual {residual:.1e}, error {error:.1e}",
        T::TYPE
    );
    assert!(residual < 10.0 * tolerance);
    Ok(())
}

fn read(device: &Device, path: &Path) -> Result<Matrix<f64>, Box<dyn Error>> {
    let sparse = sprs::io::read_matrix_market::<f64, usize, _>(path)
        .map_err(|error| format!("{}: {error}", path.display()))?;
    let n = sparse.rows();
    if sparse.cols() != n || n > 1 << 15 {
        return Err("the matrix must be square, with at most 32,768 rows".into());
    }
    let mut dense = vec![0.0; n * n];
    for (value, (i, j)) in sparse.triplet_iter() {
        dense[i * n + j] += value;
    }
    Ok(Matrix::from_row_major(device, n, n, &dense)?)
}

/// Runs on a file's matrix, or on one whose entries decay away from the diagonal.
pub fn run(device: &Device, file: Option<&Path>) -> Result<(), Box<dyn Error>> {
    let A = match file {
        Some(path) => read(device, path)?,
        None => Matrix::from_fn(device, 256, 256, |i, j| 0.5f64.powi(i.abs_diff(j) as i32))?,
    };
    check(&vcl!(A as f32)?)?;
    check(&A)
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1);
    run(&Device::best()?, file.as_deref().map(Path::new))
}
