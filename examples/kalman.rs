//! Tracks a batch of particles with one Kalman filter each, from noisy readings of their positions.
//!
//! A state is a position and a velocity in the plane. All the filters' gains come from one kernel.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, Tensor, vcl};

const PARTICLES: usize = 2000;
const STEPS: usize = 20;

/// Checks that each filter's errors are as large as its own covariance says.
pub fn run(device: &Device) -> vcl::Result<()> {
    let F = Matrix::from_fn(device, 4, 4, |i, j| f32::from(j == i || j == i + 2))?;
    let H = Matrix::from_fn(device, 2, 4, |i, j| f32::from(i == j))?;
    let mut x = Matrix::<f32>::zeros(device, PARTICLES, 4)?;
    let mut P = Tensor::<f32, 3>::zeros(device, [PARTICLES, 4, 4])?;
    let (mut truth, sigma) = vcl! {
        P = |m, i, j| select(i == j, 1, 0);
        (normal(PARTICLES, 4, 1), 0.2 + uniform(PARTICLES, 2))
    }?;
    vcl! {
        for step in 0..STEPS {
            let seed = 10 + 2 * (step as u64);
            truth = truth * F.t() + 0.1 * normal(PARTICLES, 4, seed);
            let z = truth * H.t() + as_cols(sigma) .* normal(PARTICLES, 2, seed + 1);

            x = x * F.t();
            P = F * P * F.t() + (|m, i, j| select(i == j, 0.01, 0));
            let R = |m, i, j| select(i == j, sigma[m] * sigma[m], 0);
            let K = solve(spd(H * P * H.t() + R), H * P).t();
            let surprise = z - x * H.t();
            x += |m, i| dot(K[m, i, ..], surprise[m, ..]);
            P -= K * H * P;
        }
    }?;

    // With a right covariance, this has the chi-squared distribution of four degrees of freedom.
    let distance = vcl!(let e = x - truth; mean(row_sum(e .* solve(spd(P), e))))?.get()?;
    println!("the mean squared error is {distance:.2} in units of the covariance, and should be 4");
    assert!((distance - 4.0).abs() < 0.25);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
