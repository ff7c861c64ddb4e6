//! The profiles of the sweeps that are worth trying.

use super::outline::{IN_FLIGHT, Outline, POWERS, UNBOUNDED, UNROLLED};
use super::profiles::{Crossing, Resident, Stream, Transpose};
use super::tiling::{Residence, Tiling};
use crate::Family;
use crate::templates::Job;
use crate::templates::profile::Parameters;

pub(super) fn stream(job: Job<'_>) -> Vec<Stream> {
    if job.suits_transposing() || needs_tiles(job) {
        return Vec::new();
    }
    let outline = Outline::new(job);
    let (cpu, matrix) = (job.target.is_cpu(), job.nest.body.rank == 2);
    let (lanes, row_lanes): (&[_], &[_]) = match (cpu, matrix) {
        (true, _) => (&[1], &[1]),
        (false, false) => (&POWERS[5..], &[1]),
        (false, true) => (&POWERS[3..], &POWERS[..6]),
    };
    let rows: &[_] = if matrix { &[1, 2, 4, 8] } else { &[1] };
    let splits: &[_] = match (cpu, matrix) {
        (true, false) => &[0, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096],
        (true, true) => &[0, 128, 1024],
        (false, false) => &[0, 1, 2, 4, 8, 16, 32, 64],
        (false, true) => &[0, 1, 4, 16],
    };
    let groups: &[_] = match (cpu, matrix, outline.reduces_cols) {
        (_, false, _) => &[0],
        (true, ..) => &[1, 4, 16],
        (false, _, true) => &[2, 4],
        (false, _, false) => &[UNBOUNDED],
    };
    let mut space = Stream::grid(&[
        &outline.widths(),
        lanes,
        row_lanes,
        rows,
        &[1, 2, 4, 8],
        splits,
        groups,
    ]);
    space.retain(|profile| {
        let tiling = profile.tiling(job);
        let fills = tiling.step()
            <= outline.cols.max(if matrix {
                tiling.width
            } else {
                64 * tiling.width
            });
        fills
            && tiling.part_cols.is_none_or(|part| part < outline.cols)
            && if cpu {
                suits_cpu(&outline, tiling)
            } else {
                streams_on_gpu(&outline, tiling)
            }
    });
    space
}

fn suits_cpu(outline: &Outline<'_>, tiling: Tiling) -> bool {
    let (job, vectors) = (outline.job, tiling.rows * tiling.unroll);
    let small = outline.rows.saturating_mul(outline.cols) <= 1 << 16;
    vectors <= 16
        && vectors * outline.operations <= UNROLLED.max(outline.operations)
        && tiling.rows <= outline.rows
        && (small || job.typical(&tiling.grid(job).groups()) >= job.member_share(job.target.units))
        && (small || outline.small_scratch(tiling))
}

fn streams_on_gpu(outline: &Outline<'_>, tiling: Tiling) -> bool {
    let job = outline.job;
    if job.nest.body.rank == 1 {
        let in_flight = tiling.unroll * tiling.width * outline.cell_bytes;
        let alone = tiling.part_cols.is_none() && outline.cols <= 8 * tiling.step();
        return (alone || outline.suits_gpu(tiling, Residence::Caches))
            && (tiling.unroll == 1 || in_flight <= 4 * IN_FLIGHT);
    }
    // Splitting rows adds a launch, which pays only if there are too few to fill the device.
    let few_rows =
        outline.rows < job.member_share(8 * job.target.units) || outline.family == Family::Matrix;
    let steps = tiling.part_cols.unwrap_or(outline.cols) / tiling.step();
    (tiling.part_cols.is_none() || few_rows)
        && (tiling.lanes >= 32 || steps <= 2)
        && (tiling.row_lanes == 1 || matches!(tiling.group_size(), 128 | 256))
        && (!outline.reduces_cols || (job.nest.body.sweeps() > 1 && steps > 4))
        && tiling.rows * tiling.unroll <= 16
        // Loading a row again pays only if it is too long for registers.
        && (outline.family != Family::Resident || outline.cols > 8192 || (tiling.rows == 1 && tiling.width == outline.width))
        && outline.suits_gpu(tiling, Residence::Caches)
}

pub(super) fn resident(job: Job<'_>) -> Vec<Resident> {
    if job.suits_transposing() || needs_tiles(job) {
        return Vec::new();
    }
    let (outline, cols) = (Outline::new(job), job.nest.cols);
    let sweeps = job.nest.body.sweeps();
    let groups: &[_] = if outline.reduces_cols {
        &[0, 1, 2, 4, 8, 32]
    } else {
        &[16, UNBOUNDED]
    };
    let width = (outline.width.ilog2()).min(cols.trailing_zeros());
    let blank = Resident::grid(&[
        &[1 << width],
        &POWERS,
        &POWERS,
        &[1, 2, 4, 8, 16],
        &[0, 1, 2, 4],
        &[0],
        &[0],
        groups,
    ]);
    let complete = |mut profile: Resident| {
        let span = profile.lanes * profile.width;
        let whole = profile.unroll == 0;
        if whole {
            profile.unroll = cols.div_ceil(span);
        }
        let tile = span * profile.unroll;
        (profile.split, profile.ragged) = (
            usize::from(!whole),
            usize::from(!cols.is_multiple_of(tile.max(1))),
        );
        // Narrow tiles waste bandwidth, but may fill the device with no second launch.
        let least_run = if profile.groups == 0 { 32 } else { 128 };
        let coalesced = span * outline.bytes >= least_run.min(cols * outline.bytes / 4)
            || cols * outline.bytes <= 32;
        let sensible = match outline.family {
            _ if whole => {
                (1..=32).contains(&profile.unroll)
                    && span < 2 * cols
                    && (profile.unroll <= 8 || outline.family != Family::Columns)
            }
            Family::Columns => {
                tile < cols && (profile.unroll == 1 || (profile.lanes >= 128 && profile.rows <= 4))
            }
            Family::Resident => tile < cols && sweeps == 1 && tile >= 1024,
            _ => false,
        };
        let size = profile.lanes * profile.row_lanes;
        let resident_lanes = profile.groups == 0
            || !outline.reduces_cols
            || (profile.groups > 8 && size <= 256 && outline.family == Family::Columns)
            || (512..=2048).contains(&(profile.groups * size));
        let useful = coalesced && sensible && size >= 128.min(outline.group_size) && resident_lanes;
        (useful && outline.suits_gpu(profile.tiling(), Residence::Registers)).then_some(profile)
    };
    blank.into_iter().filter_map(complete).collect()
}

pub(super) fn transpose(job: Job<'_>) -> Vec<Transpose> {
    let outline = Outline::new(job);
    let mut widths = outline.widths();
    widths.extend((outline.width > 2).then_some(1));
    let (lanes, sides): (&[_], &[_]) = if job.target.is_cpu() {
        (&[1], &[16, 32, 64, 128, 256])
    } else {
        (&[64, 128, 256, 512], &[32, 64, 128])
    };
    let mut space = Transpose::grid(&[&widths, lanes, sides, sides, &[1, 2, 4, 8]]);
    space.retain(|profile| {
        let each = profile.tile_rows * profile.tile_cols / (profile.width * profile.lanes);
        let batched = if job.target.is_cpu() {
            profile.unroll <= 2
        } else {
            profile.unroll == each
        };
        batched && profile.unroll * profile.width * outline.operations <= UNROLLED
    });
    space
}

/// A side of a tile keeps a GPU's memory busy if it has this many bytes, or this many accesses.
const SIDE_BYTES: usize = 128;
const SIDE_ACCESSES: usize = 32;

/// A matrix with a shorter side, or with fewer cells, may be as fast to read with a stride.
const THIN_SIDE: usize = 32;
const FEW_CELLS: usize = 1 << 18;

/// Whether `crossing` serves a nest so much better than the other templates that their spaces are
/// not worth ranking.
fn needs_tiles(job: Job<'_>) -> bool {
    job.suits_crossing() && !job.target.is_cpu() && {
        let Outline { rows, cols, .. } = Outline::new(job);
        rows.min(cols) > THIN_SIDE
            && rows.saturating_mul(cols) > FEW_CELLS
            && job.nest.body.sweeps() == 1
    }
}

pub(super) fn crossing(job: Job<'_>) -> Vec<Crossing> {
    let outline = Outline::new(job);
    let Outline { rows, cols, .. } = outline;
    let widths = outline.crossing_widths();
    let splits: &[_] = match (outline.reduces_cols, job.target.is_cpu()) {
        (true, _) => &[0, 1],
        (false, true) => &[0, 128, 1024],
        (false, false) => &[0, 1, 2, 4, 8, 16, 64],
    };
    let mut space = if job.target.is_cpu() {
        Crossing::grid(&[&widths, &[1], &[1], &[4, 8, 16], splits, &[4, 16]])
    } else {
        let groups: &[_] = match outline.reduces_cols {
            true => &[0, 4, 8, 16, 32],
            false => &[UNBOUNDED],
        };
        let divides = |width: &usize| (job.nest.rows | job.nest.cols).is_multiple_of(*width);
        let widest = Vec::from_iter(widths.into_iter().find(divides));
        let rows = [1, 2, 4, 8];
        Crossing::grid(&[&widest, &POWERS, &POWERS, &rows, splits, groups])
    };
    space.retain(|profile| {
        let tiling = profile.tiling();
        let fills = tiling.block() <= rows
            && tiling.step() <= cols
            && tiling.part_cols.is_none_or(|part| part < cols);
        if job.target.is_cpu() {
            return fills && profile.rows * outline.operations <= UNROLLED;
        }
        let least_side = (SIDE_BYTES / outline.bytes).min(SIDE_ACCESSES * profile.width);
        let is_long = |side: usize, extent: usize| side >= least_side.min(extent);
        let sizes = outline.group_size / 2..=outline.group_size;
        fills
            && is_long(tiling.block(), rows)
            && is_long(tiling.step(), cols)
            && sizes.contains(&tiling.group_size())
            && outline.suits_gpu(tiling, Residence::Registers)
    });
    space
}
