//! One layer of a graph convolutional network, as Kipf and Welling define it.

#![allow(non_snake_case)]

use vcl::{Device, Matrix, SparseMatrix, Vector, vcl};

const NODES: usize = 500;
const INPUTS: usize = 24;
const OUTPUTS: usize = 16;

/// Runs the layer on a random graph, and checks it against a sum over the edges.
pub fn run(device: &Device) -> vcl::Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = Vec::from_iter(
        (0..4 * NODES).map(|_| (random.usize(..NODES), random.usize(..NODES), 1.0f32)),
    );
    let loops = Vec::from_iter((0..NODES).map(|node| (node, node, 1.0)));
    let mut noise = || random.f32() - 0.5;
    let X = Matrix::from_fn(device, NODES, INPUTS, |_, _| noise())?;
    let W = Matrix::from_fn(device, INPUTS, OUTPUTS, |_, _| noise())?;
    let bias = Vector::from_fn(device, OUTPUTS, |_| noise())?;

    // Each edge runs both ways, and each node is its own neighbour.
    let Edges = SparseMatrix::from_triplets(device, NODES, NODES, &edges)?;
    let Loops = SparseMatrix::from_triplets(device, NODES, NODES, &loops)?;
    let mut A = Edges.add(&Edges.transpose()?)?.add(&Loops)?;

    let H = vcl! {
        // The outer product is computed only where `A` has entries.
        let scale = rsqrt(row_sum(A));
        A = A .* outer(scale, scale);
        relu(A * (X * W) + as_rows(bias))
    }?;

    let reversed = edges.iter().map(|&(from, to, weight)| (to, from, weight));
    let all = Vec::from_iter(edges.iter().chain(&loops).copied().chain(reversed));
    let mut degree = [0.0f32; NODES];
    all.iter().for_each(|&(node, ..)| degree[node] += 1.0);
    let (messages, mut expected) = (vcl!(X * W)?.to_row_major()?, bias.to_vec()?.repeat(NODES));
    for (i, j, _) in all {
        for k in 0..OUTPUTS {
            expected[i * OUTPUTS + k] += messages[j * OUTPUTS + k] / (degree[i] * degree[j]).sqrt();
        }
    }
    let Expected = Matrix::from_row_major(device, NODES, OUTPUTS, &expected)?;
    let error = vcl!(max(abs(H - relu(Expected))))?.get()?;
    println!(
        "{NODES} nodes, {} entries; the largest error is {error:.1e}",
        A.nnz()
    );
    assert!(error < 1e-5);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
