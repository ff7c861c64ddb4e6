//! The profiles of the sweeps that serve a whole small class.
//!
//! A small call on a GPU takes as long as its longest chain of dependent loads, plus its launches.
//! So these give each lane a few guarded loads that go out together, and avoid both remainder loops
//! and finishing kernels where they can.

use super::generic;
use super::outline::{Outline, UNBOUNDED};
use super::profiles::{Resident, Stream, Transpose};
use super::tiling::Residence;
use crate::Family;
use crate::plan::nest::Level;
use crate::templates::small::{LOG2_ONE_GROUP, LOG2_SHORT};
use crate::templates::{Job, floor_power};

/// The elements of a vector that one group takes on a CPU.
const CPU_PART: usize = 1 << 14;

/// The lanes of a group that reduces a whole vector, or whole columns, on its own.
fn large_group(job: Job<'_>) -> usize {
    floor_power(job.target.max_group_size.min(512))
}

pub(super) fn stream(job: Job<'_>) -> Vec<Stream> {
    let mut profiles = generic::stream(job);
    if job.nest.body.rank == 2 {
        return profiles;
    }
    let (outline, best) = (Outline::new(job), profiles[0]);
    let reduces = !job.reducers(Level::Uniform).is_empty();
    let (lanes, unroll, split) = if job.target.is_cpu() {
        (
            1,
            best.unroll,
            (CPU_PART / (best.unroll * best.width)).min(4096),
        )
    } else if outline.cols > 1 << LOG2_ONE_GROUP {
        let unroll = outline.accesses(best.width, 16).min(4);
        (outline.group_size, unroll, 1 + usize::from(reduces))
    } else if reduces {
        (large_group(job), best.unroll.min(4), 0)
    } else {
        (outline.group_size, 1, 1)
    };
    let first = Stream {
        lanes,
        unroll,
        split,
        ..best
    };
    profiles.insert(0, first);
    profiles
}

pub(super) fn resident(job: Job<'_>) -> Vec<Resident> {
    let outline = Outline::new(job);
    let (width, vectors) = (outline.width, outline.cols / outline.width);
    let profile = if outline.family == Family::Columns {
        // Narrow tiles give enough groups without splitting a few hundred rows among them.
        let lanes = large_group(job).min(8);
        Resident {
            width,
            lanes,
            row_lanes: large_group(job) / lanes,
            rows: 2,
            unroll: 1,
            split: 1,
            ragged: 1,
            groups: usize::from(outline.rows > 1 << LOG2_SHORT),
        }
    } else {
        let lanes = (vectors / 4).min(outline.group_size);
        Resident {
            width,
            lanes,
            row_lanes: outline.group_size / lanes,
            rows: 1,
            unroll: vectors / lanes,
            split: 0,
            ragged: 1,
            groups: if outline.reduces_cols { 1 } else { UNBOUNDED },
        }
    };
    let fits = outline.fits_registers(profile.tiling(), Residence::Registers);
    Vec::from_iter(fits.then_some(profile))
}

/// On a CPU this fits only sides that are multiples of a vector. `stream` is faster on the others
/// than tiles of scalars are, so it takes them.
pub(super) fn transpose(job: Job<'_>) -> Vec<Transpose> {
    let mut profiles = generic::transpose(job);
    match job.target.is_cpu() {
        true => profiles.retain(|profile| profile.width > 1),
        false => profiles.retain(|profile| profile.width == 1 && profile.tile_rows <= 32),
    }
    profiles
}
