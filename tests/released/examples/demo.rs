//! `y = A * x` on the best device: the variants and their features, the choice, the verified
//! result and the speed. `make demo` runs this.

#![allow(non_snake_case)]

use std::error::Error;
use std::time::Instant;

use vcl::{Device, Matrix, Vector, program};

const CALLS: u32 = 50;

fn entry(i: usize, j: usize) -> f32 {
    ((i * 31 + j * 17) % 101) as f32 / 50.0 - 1.0
}

/// The error in row `i`, relative to the sum of its terms' magnitudes.
fn row_error(i: usize, x: &[f32], result: f32) -> f64 {
    let terms = (0..x.len()).map(|j| f64::from(entry(i, j)) * f64::from(x[j]));
    (f64::from(result) - terms.clone().sum::<f64>()).abs() / terms.map(f64::abs).sum::<f64>()
}

/// Explains, verifies and times the product of an `n` by `n` matrix.
pub fn run(device: &Device, n: usize) -> Result<(), Box<dyn Error>> {
    let xs: Vec<f32> = (0..n).map(|j| (j as f32).sin()).collect();
    let A = Matrix::from_fn(device, n, n, entry)?;
    let x = Vector::from_slice(device, &xs)?;
    let mut y = Vector::<f32>::zeros(device, n)?;

    let program = program!(y = A * x)?;
    println!("{}", program.explain()?);
    program.run()?;

    let ys = y.to_vec()?;
    let errors = (0..n).map(|i| row_error(i, &xs, ys[i]));
    if !errors.clone().all(|error| error < 1e-6) {
        return Err("the result differs from a plain loop in f64".into());
    }
    let largest = errors.fold(0.0, f64::max);
    println!("Verified against a plain loop in f64: the largest error is {largest:.1e}.");

    let start = Instant::now();
    (0..CALLS).try_for_each(|_| program.run())?;
    device.sync()?;
    let seconds = (start.elapsed() / CALLS).as_secs_f64();
    let bytes = (size_of::<f32>() * (n * n + 2 * n)) as f64;
    println!(
        "Speed at {n} x {n}: {:.1} µs a call, {:.0} GB/s.",
        seconds * 1e6,
        bytes / seconds / 1e9
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    run(&Device::best()?, 4096)
}
