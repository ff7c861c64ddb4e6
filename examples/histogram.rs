//! A histogram of normal deviates, and its distance from their distribution.

use vcl::{Device, Vector, vcl};

const SAMPLES: usize = 200_000;
const BINS: usize = 64;
/// The bins cover this many standard deviations on either side, and the two at the ends all the rest.
const REACH: f32 = 4.0;

/// Compares the running total of the counts with the normal distribution, as Kolmogorov's test does.
pub fn run(device: &Device) -> vcl::Result<()> {
    let (width, seed) = (2.0 * REACH / BINS as f32, 1);
    let mut counts = Vector::<u32>::zeros(device, BINS)?;

    let (total, distance, fullest) = vcl! {
        let z = normal(SAMPLES, seed);
        let bins = min(((z + REACH) / width) as u32, BINS as u32 - 1);
        counts[bins] += 1;

        let upper_edges = (iota(BINS) + 1) as f32 * width - REACH;
        let expected = 0.5 * erfc(-upper_edges / sqrt(2));
        let found = cumsum(counts) as f32 / SAMPLES as f32;
        (sum(counts), max(abs(found - expected)), sort(argtopk(counts, 2)))
    }?;

    println!("the distributions differ by {:.1e}", distance.get()?);
    assert_eq!(total.get()? as usize, SAMPLES);
    // A true sample passes 999 times in 1,000.
    assert!(distance.get()? < 1.95 / (SAMPLES as f32).sqrt());
    assert!(fullest.to_vec()?.iter().all(|bin| (30..34).contains(bin)));
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
