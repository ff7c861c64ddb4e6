//! Clusters points by Lloyd's algorithm.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, Vector, vcl};

const POINTS: usize = 3000;
const CENTRES: [[f32; 2]; 3] = [[-4.0, 0.0], [4.0, 1.0], [0.0, 6.0]];

/// Finds the centres of three square blobs.
pub fn run(device: &Device) -> vcl::Result<()> {
    let (k, mut random) = (CENTRES.len(), fastrand::Rng::with_seed(1));
    let near_centre = |i: usize, j: usize| CENTRES[i % k][j] + 2.0 * random.f32() - 1.0;
    let X = Matrix::from_fn(device, POINTS, 2, near_centre)?;
    let mut C = vcl!(X[..k, ..])?;
    let mut sizes = Vector::<u32>::zeros(device, k)?;

    vcl! {
        for step in 0..5 {
            // A point's own length is the same for every centre, so it is left out.
            let nearest = row_argmin(as_rows(row_sum(C .* C)) - 2 * X * C.t());
            C = 0;
            sizes = 0;
            C[nearest, ..] += X;
            sizes[nearest] += 1;
            C ./= as_cols(sizes as f32);
        }
    }?;

    println!("centres {:.2?}", C.to_row_major()?);
    let truth = Matrix::from_row_major(device, k, 2, CENTRES.as_flattened())?;
    assert!(vcl!(max(abs(C - truth)))?.get()? < 0.06);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
