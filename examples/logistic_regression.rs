//! Fits a logistic regression by gradient descent. Each step reads the data once, for the
//! predictions, the loss and the gradient together.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, Scalar, Vector, vcl};

const SAMPLES: usize = 2000;
const TRUTH: [f32; 4] = [1.5, -2.0, 0.5, 0.0];

/// Recovers the weights that made the targets.
pub fn run(device: &Device) -> vcl::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let noise = |_, _| 4.0 * random.f32() - 2.0;
    let X = Matrix::from_fn(device, SAMPLES, TRUTH.len(), noise)?;
    let truth = Vector::from_slice(device, &TRUTH)?;
    let t = vcl!(sigmoid(X * truth))?;

    let mut w = Vector::<f32>::zeros(device, TRUTH.len())?;
    let mut loss = Scalar::new(device, 0.0f32)?;
    vcl! {
        for step in 0..200 {
            let z = X * w;
            loss = mean(log1p(exp(z)) - t .* z);
            w -= 4.0 / SAMPLES as f32 * X.t() * (sigmoid(z) - t);
        }
    }?;

    println!("loss {:.4}, weights {:.3?}", loss.get()?, w.to_vec()?);
    assert!(vcl!(norm_inf(w - truth))?.get()? < 1e-3);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
