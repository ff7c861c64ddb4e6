//! The host time of a warm call, and of a solver's iteration with and without replay.
//!
//! Run `cargo bench --bench warm_call`. `VCL_DEVICE` picks the device.

#![allow(non_snake_case)]

use std::time::Instant;

use vcl::{Device, Matrix, Result, Scalar, Vector, vcl};

/// Few enough for the driver's queue, so that enqueueing never waits for the device.
const CALLS: u32 = 100;
const SAMPLES: usize = 101;

/// Prints the median time per call: to enqueue a batch, and to finish it.
fn report(device: &Device, name: &str, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    let (mut enqueued, mut finished) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        enqueued.push(start.elapsed() / CALLS);
        device.sync()?;
        finished.push(start.elapsed() / CALLS);
    }
    let [enqueued, finished] = [enqueued, finished].map(|mut times| {
        times.sort();
        times[SAMPLES / 2]
    });
    println!("{name:<44}{enqueued:>12.2?}{finished:>12.2?}");
    Ok(())
}

fn product(device: &Device, name: &str, rows: usize) -> Result<()> {
    let A = Matrix::full(device, rows, 64, 1.0f32)?;
    let (x, mut y) = (Vector::full(device, 64, 1.0)?, Vector::zeros(device, rows)?);
    let launches = vcl::program!(y = A * x)?.launches()?.len();
    let name = format!("{name} ({launches} launches)");
    report(device, &name, || vcl!(y = A * x))
}

/// More shapes than a call site remembers, so that each call is planned again.
fn changing_shapes(device: &Device) -> Result<()> {
    let A = Matrix::full(device, 64, 64, 1.0f32)?;
    let (x, mut y) = (Vector::full(device, 64, 1.0)?, Vector::zeros(device, 64)?);
    let mut rows = 64;
    report(device, "y = A * x, planned each time", || {
        rows = 33 + rows % 32;
        vcl!(y[..rows] = A[..rows, ..] * x)
    })
}

/// A step of conjugate gradients. Its speed does not depend on the values.
fn solver(device: &Device, n: usize) -> Result<()> {
    let A = Matrix::<f32>::identity(device, n)?;
    let ones = || Vector::full(device, n, 1.0f32);
    let (mut x, mut r, mut p) = (ones()?, ones()?, ones()?);
    let mut rr = Scalar::new(device, n as f32)?;
    macro_rules! step {
        ($form:ident) => {
            vcl::$form! {
                let q = A * p;
                let alpha = rr / dot(p, q);
                x += alpha * p;
                r -= alpha * q;
                let next = dot(r, r);
                p = r + next / rr * p;
                rr = next
            }
        };
    }
    let program = step!(program)?;
    let launches = program.launches()?.len();
    let name = |form| format!("CG step, n = {n}, {form} ({launches} launches)");
    report(device, &name("vcl!"), || step!(vcl))?;
    report(device, &name("Program"), || program.run())
}

fn main() -> Result<()> {
    let device = Device::best()?;
    println!("{device}\n{:<44}{:>12}{:>12}", "", "enqueued", "finished");
    // With no rows there is nothing to launch, which leaves the time that vcl itself takes.
    product(&device, "y = A * x, no rows", 0)?;
    product(&device, "y = A * x, 64 rows", 64)?;
    changing_shapes(&device)?;
    solver(&device, 1024)
}
