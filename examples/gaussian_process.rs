//! Gaussian-process regression by conjugate gradients. The kernel matrix is never stored, so memory
//! grows only as the samples do.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, vcl};

const SAMPLES: usize = 750;
const TESTS: usize = 200;

/// The standard deviation of the samples' noise.
const NOISE: f32 = 0.3;

/// Recovers a smooth function of two variables from noisy samples.
pub fn run(device: &Device) -> vcl::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let X = Matrix::from_fn(device, SAMPLES, 2, |_, _| 2.0 * random.f32() - 1.0)?;
    let T = Matrix::from_fn(device, TESTS, 2, |_, _| 1.8 * random.f32() - 0.9)?;

    let (residual, error) = vcl! {
        fn truth(P) { sin(2 * P[.., 0]) .* cos(P[.., 1]) }
        fn kernel(A, B) { exp(-(|i, j| sum(|k| pow(A[i, k] - B[j, k], 2))) / 2) }
        fn covariance_times(p) { kernel(X, X) * p + NOISE * NOISE * p }

        let y = truth(X) + NOISE * normal(SAMPLES, 7);
        let (mut weights, mut r, mut p, mut rr) = (0 * y, y, y, dot(y, y));
        for step in 0..100 {
            let q = covariance_times(p);
            let alpha = rr / dot(p, q);
            weights += alpha * p;
            r -= alpha * q;
            p = r + dot(r, r) / rr * p;
            rr = dot(r, r);
            if rr < 1e-4 * dot(y, y) { break }
        }
        let error = kernel(T, X) * weights - truth(T);
        (norm_2(covariance_times(weights) - y) / norm_2(y), sqrt(mean(error .* error)))
    }?;
    let (residual, error) = (residual.get()?, error.get()?);
    println!(
        "the residual is {residual:.1e}, and predictions are within {error:.3} under noise of {NOISE}"
    );
    assert!(residual < 0.011 && error < NOISE / 4.0);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
