//! The heat equation on a square with cold edges, by a five-point stencil.

#![allow(non_snake_case)]

use std::f32::consts::PI;

use vcl::{Device, Matrix, vcl};

const N: usize = 64;
const STEPS: i32 = 100;
const RATE: f32 = 0.2;

/// Starts from the slowest mode, which keeps its shape and decays by a known factor.
pub fn run(device: &Device) -> vcl::Result<()> {
    let angle = PI / (N + 1) as f32;
    let wave = |i: usize| (angle * i as f32).sin();
    let start = Matrix::from_fn(device, N + 2, N + 2, |i, j| wave(i) * wave(j))?;
    let mut U = start.try_clone()?;

    let inner = 1..N + 1;
    vcl! {
        for step in 0..STEPS {
            let Around = U[..N, inner] + U[2.., inner] + U[inner, ..N] + U[inner, 2..];
            U[inner, inner] = (1 - 4 * RATE) * U[inner, inner] + RATE * Around;
        }
    }?;

    let decay = (1.0 - 4.0 * RATE * (1.0 - angle.cos())).powi(STEPS);
    let error = vcl!(max(abs(U - decay * start)))?.get()?;
    println!("decayed to {decay:.4} of the start, within {error:.1e}");
    assert!(error < 1e-4);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
