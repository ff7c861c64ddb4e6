//! Trains a network of two layers to tell the quadrants of a plane apart, as XOR does.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, Vector, vcl};

const SAMPLES: usize = 256;
const HIDDEN: usize = 16;

/// Trains by gradient descent on the cross-entropy of a softmax.
pub fn run(device: &Device) -> vcl::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise =
        |rows, cols| Matrix::from_fn(device, rows, cols, |_, _| 2.0 * random.f32() - 1.0);
    let (X, mut W1, mut W2) = (noise(SAMPLES, 2)?, noise(2, HIDDEN)?, noise(HIDDEN, 2)?);
    let (mut b1, mut b2) = (Vector::zeros(device, HIDDEN)?, Vector::zeros(device, 2)?);
    let labels = vcl!((X[.., 0] .* X[.., 1] > 0) as u64)?;

    let rate = 1.0 / SAMPLES as f32;
    vcl! {
        for step in 0..200 {
            let H = relu(X * W1 + as_rows(b1));
            let Z = H * W2 + as_rows(b2);
            let E = exp(Z - as_cols(row_max(Z)));
            let D2 = E ./ as_cols(row_sum(E)) - (as_cols(labels) == as_rows(iota(2))) as f32;
            let D1 = select(H > 0, D2 * W2.t(), 0);
            W2 -= rate * H.t() * D2;
            b2 -= rate * col_sum(D2);
            W1 -= rate * X.t() * D1;
            b1 -= rate * col_sum(D1);
        }
    }?;

    let accuracy = vcl! {
        let Z = relu(X * W1 + as_rows(b1)) * W2 + as_rows(b2);
        mean((row_argmax(Z) == labels) as f32)
    }?;
    println!("accuracy {:.3}", accuracy.get()?);
    assert!(accuracy.get()? > 0.95);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
