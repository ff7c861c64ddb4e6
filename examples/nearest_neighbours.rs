//! Classifies points by the labels of their nearest neighbours. The distances of all pairs are never stored.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, Vector, vcl};

const KNOWN: usize = 1500;
const QUERIES: usize = 600;
const DIMENSIONS: usize = 3;
const K: usize = 5;

/// Learns the inside of a ball, and compares some queries' neighbours with those of a plain search.
pub fn run(device: &Device) -> vcl::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let [known, queries] = [KNOWN, QUERIES]
        .map(|count| Vec::from_iter((0..count * DIMENSIONS).map(|_| 2.0 * random.f32() - 1.0)));
    let X = Matrix::from_row_major(device, KNOWN, DIMENSIONS, &known)?;
    let Q = Matrix::from_row_major(device, QUERIES, DIMENSIONS, &queries)?;
    let labels: Vector<u32> = vcl!((row_norm_2(X) < 1) as u32)?;

    let (neighbours, accuracy) = vcl! {
        // A query's own length is the same for every point, so it is left out.
        let neighbours = row_argtopk(2 * Q * X.t() - as_rows(row_sum(X .* X)), K);
        let votes = |i| sum(|k| labels[neighbours[i, k]]);
        (neighbours, 1 - mean(((2 * votes > K as u32) ^ (row_norm_2(Q) < 1)) as f32))
    }?;
    let (neighbours, accuracy) = (neighbours.to_row_major()?, accuracy.get()?);
    println!(
        "{:.1}% of {QUERIES} queries are classified right",
        100.0 * accuracy
    );
    // The rest lie so near the surface that their neighbours are on both sides of it.
    assert!(accuracy > 0.85);

    for (query, found) in queries
        .chunks(DIMENSIONS)
        .zip(neighbours.chunks(K))
        .step_by(37)
    {
        let distance = |point: &[f32]| point.iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum();
        let distances: Vec<f32> = known.chunks(DIMENSIONS).map(distance).collect();
        let mut least = distances.clone();
        least.sort_by(f32::total_cmp);
        let mut pairs = found.iter().zip(least);
        assert!(pairs.all(|(&point, least)| (distances[point as usize] - least).abs() < 1e-5));
    }
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
