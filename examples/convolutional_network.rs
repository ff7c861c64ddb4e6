//! A small convolutional network that tells stripes of four directions apart, under noise.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, Tensor, vcl};

const IMAGES: usize = 64;
const SIDE: usize = 12;
/// The step along each kind of stripe.
const DIRECTIONS: [[i32; 2]; 4] = [[0, 1], [1, 0], [1, 1], [1, -1]];

/// Makes the images, applies fixed filters, and trains the last layer, all in one call.
pub fn run(device: &Device) -> vcl::Result<()> {
    let steps = Matrix::from_row_major(device, 4, 2, DIRECTIONS.as_flattened())?;
    // Each filter responds to a line through its centre.
    let W = Tensor::from_fn(device, [4, 1, 3, 3], |[k, _, r, s]| {
        let [down, across] = DIRECTIONS[k];
        let is_on_line = (r as i32 - 1) * across == (s as i32 - 1) * down;
        if is_on_line { 1.0f32 / 3.0 } else { -1.0 / 6.0 }
    })?;
    let mut V = Matrix::<f32>::zeros(device, 4 * (SIDE / 2) * (SIDE / 2), 4)?;

    let accuracy = vcl! {
        let labels = iota(IMAGES) % 4;
        fn images(seed) {
            let Stripes = |n in 0..IMAGES, c in 0..1, y in 0..SIDE, x in 0..SIDE|
                ((y * steps[n % 4, 1] as i64 - x * steps[n % 4, 0] as i64 + n) % 3 == 0) as f32;
            Stripes + 0.2 * normal(IMAGES, 1, SIDE, SIDE, seed)
        }
        fn features(X) {
            let Y = relu(|n, k, y in 0..SIDE, x in 0..SIDE|
                sum(|c, r, s| pad(X, 0)[n, c, y + r - 1, x + s - 1] * W[k, c, r, s]) - 0.1);
            let Pooled = |n, k, y in 0..SIDE / 2, x in 0..SIDE / 2|
                max(|r in 0..2, s in 0..2| Y[n, k, 2 * y + r, 2 * x + s]);
            reshape(Pooled, IMAGES, -1)
        }
        let F = features(images(1));
        let Wanted = eye(4)[labels, ..];
        for step in 0..30 {
            V -= 0.005 * F.t() * (row_softmax(F * V) - Wanted);
        }
        // Other noise makes other images.
        mean((row_argmax(features(images(2)) * V) == labels) as f32)
    }?;

    println!("accuracy {:.3}", accuracy.get()?);
    assert!(accuracy.get()? > 0.95);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
