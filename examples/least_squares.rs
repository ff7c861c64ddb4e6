//! Fits a polynomial of degree 9 to noisy samples. Its powers are so nearly dependent that the normal
//! equations would lose twelve digits, where `lstsq` loses six.

#![allow(non_snake_case)]

use vcl::{Device, Vector, vcl};

const SAMPLES: usize = 5000;
const TERMS: usize = 10;
const NOISE: f64 = 1e-9;

/// Recovers the coefficients that made the samples.
pub fn run(device: &Device) -> vcl::Result<()> {
    let truth = Vector::from_fn(device, TERMS, |k| (k as f64).cos())?;
    let (error, residual) = vcl! {
        let t = (iota(SAMPLES) as f64) / (SAMPLES as f64);
        let V = |i, k in 0..TERMS| pow(t[i], k as f64);
        let y = V * truth + NOISE * (normal(SAMPLES, 7) as f64);
        let fit = lstsq(V, y);
        (norm_inf(fit - truth), sqrt(mean(pow(V * fit - y, 2))))
    }?;
    let (error, residual) = (error.get()?, residual.get()?);
    println!("coefficients are within {error:.1e}, and the residual is {residual:.2e}");
    assert!(error < 1e-3 && (residual / NOISE - 1.0).abs() < 0.05);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
