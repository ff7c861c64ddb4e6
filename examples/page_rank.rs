//! Ranks the pages of a random web by PageRank.

#![allow(non_snake_case)]

use vcl::{Device, SparseMatrix, Vector, vcl};

const PAGES: usize = 2000;
const DAMPING: f32 = 0.85;

/// Finds the ranks by power iteration, and checks that they are a fixed point.
pub fn run(device: &Device) -> vcl::Result<()> {
    // Early pages draw most of the links, and every tenth page has none of its own.
    let mut random = fastrand::Rng::with_seed(1);
    let mut links = Vec::new();
    for from in (0..PAGES).filter(|page| page % 10 != 9) {
        for _ in 0..random.usize(1..12) {
            links.push((from, (random.f32().powi(3) * PAGES as f32) as usize, 1.0f32));
        }
    }
    let Links = SparseMatrix::from_triplets(device, PAGES, PAGES, &links)?;

    let (d, n) = (DAMPING, PAGES as f32);
    let degree = vcl!(row_sum(Links))?;
    let mut rank = Vector::full(device, PAGES, 1.0 / n)?;
    vcl! {
        for step in 0..100 {
            // A surfer at a page with no links jumps to any page.
            let stranded = sum(select(degree == 0, rank, 0));
            let next = d * (Links.t() * (rank ./ max(degree, 1))) + (1 - d + d * stranded) / n;
            let change = norm_1(next - rank);
            rank = next;
            if change < 1e-6 { break }
        }
    }?;

    let best = vcl!(argmax(rank))?.get()? as usize;
    let (rank, degree) = (rank.to_vec()?, degree.to_vec()?);
    println!("page {best} ranks first, with {:.4}", rank[best]);

    let stranded: f32 = (9..PAGES).step_by(10).map(|page| rank[page]).sum();
    let mut expected = vec![(1.0 - d + d * stranded) / n; PAGES];
    for &(from, to, _) in &links {
        expected[to] += d * rank[from] / degree[from];
    }
    let error: f32 = rank.iter().zip(&expected).map(|(a, b)| (a - b).abs()).sum();
    assert_eq!(degree.iter().sum::<f32>(), links.len() as f32);
    assert!(best == 0 && error < 1e-5, "{error}");
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
