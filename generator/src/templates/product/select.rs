//! Narrows a template's candidates to those worth trying, and to its generic profiles.
//!
//! The estimate orders them. It is rough before anything is compiled, so generic profiles are first
//! limited to the kinds that are seldom far from the fastest.

use super::tiling::Tiling;
use crate::templates::estimate::{Constants, Demand, Hardware, Report, Variant};
use crate::templates::{Job, Template};

/// How many profiles a template offers as generic.
pub(super) const GENERIC_PROFILES: usize = 3;

/// Keeps only the candidates that pass a test, unless none of those fits.
pub(super) fn prefer<T: Template>(
    job: Job<'_>,
    candidates: &mut Vec<T>,
    test: impl Fn(&T) -> bool,
) {
    let is_usable = |candidate: &T| test(candidate) && candidate.check(job).is_ok();
    if candidates.iter().any(is_usable) {
        candidates.retain(test);
    }
}

/// Whether a product is deep enough to repay a cost that does not grow with the depth, such as a
/// cluster's synchronisation or another launch.
pub(super) fn is_deep(job: Job<'_>) -> bool {
    job.nest.depth >= 2048
}

/// Whether a GPU's tile is wide along each long side of the result. Narrow tiles give many groups,
/// but re-read the other factor most often. A batch gives many groups already.
pub(super) fn is_wide(job: Job<'_>, tiling: Tiling) -> bool {
    let (rows, cols) = (job.nest.rows, job.nest.cols);
    let least = if rows.min(cols) <= 32 { 128 } else { 64 };
    let sides = [(tiling.rows, rows), (tiling.cols, cols)];
    sides.iter().all(|&(side, extent)| {
        side >= least || extent < (1024 / job.nest.members().isqrt().max(1)).max(least)
    })
}

/// The profiles for a step of a factorisation, best first: a few tiles, each whole or in a few
/// numbers of slices. Every one that is used has to be compiled.
pub(super) fn for_step<T: Template + Copy>(
    job: Job<'_>,
    tiles: &[T],
    split: impl Fn(T, usize) -> T,
) -> Vec<T> {
    let (nest, mut candidates) = (job.nest, Vec::new());
    let is_worthwhile = |&splits: &usize| {
        splits == 1 || nest.depth > 2 * nest.rows.min(nest.cols) && nest.depth >= 64 * splits
    };
    for splits in [1, 8, 64].into_iter().filter(is_worthwhile) {
        candidates.extend(tiles.iter().map(|&tile| split(tile, splits)));
    }
    fastest(job, candidates, 1)
}

/// The `count` candidates that fit and are estimated to be fastest, the fastest first.
pub(super) fn fastest<T: Template>(job: Job<'_>, candidates: Vec<T>, count: usize) -> Vec<T> {
    let (demand, hardware) = (Demand::of(job.nest), Hardware::nominal(job.target));
    let microseconds = |candidate: &T| {
        let variant = Variant {
            demand: &demand,
            workload: &candidate
                .workload(job)
                .repeated(job.nest.members())
                .finite(),
            report: &Report::default(),
            hardware: &hardware,
            constants: &Constants::BUILT_IN,
        };
        variant.microseconds()
    };
    let mut fitting: Vec<_> = candidates
        .into_iter()
        .filter(|candidate| candidate.check(job).is_ok())
        .map(|candidate| (microseconds(&candidate), candidate))
        .collect();
    fitting.sort_by(|a, b| a.0.total_cmp(&b.0));
    fitting.truncate(count);
    fitting.into_iter().map(|(_, profile)| profile).collect()
}
