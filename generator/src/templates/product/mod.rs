//! Matrix products. Every template cuts the result into tiles ([`tiling`]), sums each over a
//! slice of the depth, and hands the sums to one [`epilogue`].

mod cpu;
mod epilogue;
mod factor;
mod pipeline;
mod ptx;
mod simt;
mod tiling;

pub(super) use cpu::Cpu;
pub(super) use simt::Simt;

use super::{Job, Template};
use crate::profile::Unfit;

/// The most that a GPU lane moves in one access.
const ACCESS_BYTES: usize = 16;

/// How many profiles a template offers as generic.
const GENERIC_PROFILES: usize = 3;

/// Refuses unless every one of `values` is a power of two.
fn powers_of_two(values: &[usize], reason: &'static str) -> Result<(), Unfit> {
    Unfit::unless(values.iter().all(|value| value.is_power_of_two()), reason)
}

/// Refuses a group that the device cannot hold.
fn fits_device(job: Job<'_>, lanes: usize, shared_bytes: usize) -> Result<(), Unfit> {
    Unfit::unless(
        lanes <= job.target.max_group_size,
        "the group has more lanes than the device allows",
    )?;
    Unfit::unless(
        shared_bytes <= job.target.shared_bytes,
        "the tiles outgrow the device's shared memory",
    )
}

/// The few candidates that fit and cost least, cheapest first.
fn cheapest<T: Template>(
    job: Job<'_>,
    candidates: impl IntoIterator<Item = T>,
    cost: impl Fn(&T) -> f64,
) -> Vec<T> {
    let mut fitting: Vec<_> = candidates
        .into_iter()
        .filter(|candidate| candidate.check(job).is_ok())
        .map(|candidate| (cost(&candidate), candidate))
        .collect();
    fitting.sort_by(|a, b| a.0.total_cmp(&b.0));
    fitting.truncate(GENERIC_PROFILES);
    fitting.into_iter().map(|(_, profile)| profile).collect()
}
