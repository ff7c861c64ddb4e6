//! `y = A * x` on the best device: the variants and their features, the choice, the verified
//! result and the speed. `make demo` runs this.

use std::time::Instant;

use vcl::{Device, Matrix, Vector, program};

const N: usize = 4096;
const CALLS: u32 = 50;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?;
    println!("Device: {} ({})\n", device.id(), device.name());

    let entry = |i: usize, j: usize| ((i * 31 + j * 17) % 101) as f32 / 50.0 - 1.0;
    let xs: Vec<f32> = (0..N).map(|j| (j as f32).sin()).collect();
    #[allow(non_snake_case)]
    let A = Matrix::from_fn(&device, N, N, entry)?;
    let x = Vector::from_slice(&device, &xs)?;
    let mut y = Vector::<f32>::zeros(&device, N)?;

    let program = program!(y = A * x)?;
    println!("{}", program.explain()?);
    program.run()?;

    // Each error is relative to the sum of its row's terms' magnitudes.
    let error = |(i, &result): (usize, &f32)| {
        let terms = || {
            xs.iter()
                .enumerate()
                .map(|(j, &x)| f64::from(entry(i, j)) * f64::from(x))
        };
        (f64::from(result) - terms().sum::<f64>()).abs() / terms().map(f64::abs).sum::<f64>()
    };
    let errors: Vec<_> = y.to_vec()?.iter().enumerate().map(error).collect();
    if !errors.iter().all(|&error| error < 1e-6) {
        return Err("the result differs from a plain loop in f64".into());
    }
    let largest = errors.into_iter().fold(0.0, f64::max);
    println!("Verified against a plain loop in f64: the largest error is {largest:.1e}.");

    let start = Instant::now();
    (0..CALLS).try_for_each(|_| program.run())?;
    device.sync()?;
    let seconds = (start.elapsed() / CALLS).as_secs_f64();
    let bytes = (size_of::<f32>() * (N * N + 2 * N)) as f64;
    println!(
        "Speed at {N} x {N}: {:.1} µs a call, {:.0} GB/s.",
        seconds * 1e6,
        bytes / seconds / 1e9
    );
    Ok(())
}
