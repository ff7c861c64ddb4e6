//! The heat equation in a periodic cube, by a seven-point stencil.

#![allow(non_snake_case)]

use std::f32::consts::TAU;

use vcl::{Device, Tensor, vcl};

const N: usize = 16;
const STEPS: i32 = 20;
const RATE: f32 = 0.1;

/// Starts from one Fourier mode, which keeps its shape and decays by a known factor.
pub fn run(device: &Device) -> vcl::Result<()> {
    let angle = TAU / N as f32;
    let decay = (1.0 - 6.0 * RATE * (1.0 - angle.cos())).powi(STEPS);
    let mut U = Tensor::<f32, 3>::zeros(device, [N; 3])?;

    let error = vcl! {
        fn laplacian(U) {
            let P = wrap(U);
            |i, j, k| P[i - 1, j, k] + P[i + 1, j, k] + P[i, j - 1, k] + P[i, j + 1, k]
                + P[i, j, k - 1] + P[i, j, k + 1] - 6 * U[i, j, k]
        }
        U = |i, j, k| sin(angle * (i + j + k) as f32);
        let Start = U;
        for step in 0..STEPS {
            U += RATE * laplacian(U);
        }
        max(abs(U - decay * Start))
    }?;

    println!(
        "decayed to {decay:.4} of the start, within {:.1e}",
        error.get()?
    );
    assert!(error.get()? < 1e-5);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
