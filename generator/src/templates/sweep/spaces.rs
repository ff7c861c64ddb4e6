//! The profiles of the sweeps that are worth trying, and the generic ones.
//!
//! A generic list depends on a call's class alone, apart from which of its entries fit.

use super::tiling::{Residence, Tiling};
use super::{Resident, Stream, Transpose};
use crate::Family;
use crate::plan::nest::{Axis, Level};
use crate::templates::profile::Parameters;
use crate::templates::{Job, Template, floor_power};

/// So many groups for each unit that each group takes one block of rows.
const UNBOUNDED: usize = 4096;

/// The most operations that a main loop worth compiling holds.
const UNROLLED: usize = 1024;

/// A multiprocessor's 4-byte registers, and the most that one lane can have.
const UNIT_REGISTERS: usize = 65536;
const LANE_REGISTERS: usize = 255;

/// The bytes that a GPU's lane should ask for at a time to keep memory busy.
const IN_FLIGHT: usize = 64;

/// So many partial results stay in any GPU's cache.
const FEW_PARTIALS: usize = 1 << 20;

const POWERS: [usize; 11] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024];

/// What the choice of a profile depends on.
struct Outline<'a> {
    job: Job<'a>,
    family: Family,
    /// Of the largest call of the class.
    rows: usize,
    cols: usize,
    width: usize,
    bytes: usize,
    /// Bytes loaded for each cell, or the size of one if none are.
    cell_bytes: usize,
    operations: usize,
    reduces_cols: bool,
    /// The group size to use where nothing speaks for another.
    group_size: usize,
}

impl<'a> Outline<'a> {
    fn new(job: Job<'a>) -> Self {
        let (body, target) = (&job.nest.body, job.target);
        let (cols, bytes) = (job.typical_extent(Axis::Col), body.elem().bytes());
        Self {
            job,
            family: body.family(),
            rows: job.typical_extent(Axis::Row),
            cols,
            width: job.widest_aligned().min(cols),
            bytes,
            cell_bytes: body.loaded_bytes(Level::Cell).max(bytes),
            operations: body.values.len(),
            reduces_cols: body.reductions(Level::Col).next().is_some(),
            group_size: if target.is_cpu() {
                1
            } else {
                floor_power(target.max_group_size.min(256))
            },
        }
    }

    fn widths(&self) -> Vec<usize> {
        let wider = self.job.target.is_cpu() && self.cols >= 4 * self.width && self.width < 16;
        let other = if wider {
            2 * self.width
        } else {
            self.width / 2
        };
        [self.width, other]
            .into_iter()
            .filter(|width| (1..=self.cols.min(16)).contains(width))
            .collect()
    }

    /// The accesses that a lane should make at a time to have `bytes` in flight.
    fn accesses(&self, width: usize, bytes: usize) -> usize {
        let copies = if self.job.target.is_cpu() { 1 } else { width };
        floor_power(
            (bytes / (width * self.cell_bytes))
                .min(UNROLLED / 4 / (copies * self.operations))
                .min(16),
        )
    }

    /// The tests that both `stream` and `resident` put a profile to on a GPU.
    fn suits_gpu(&self, tiling: Tiling, residence: Residence) -> bool {
        let (target, size) = (self.job.target, tiling.group_size());
        let in_flight = tiling.rows * tiling.unroll * tiling.width * self.cell_bytes;
        let cells = self.rows.saturating_mul(self.cols);
        let mut lanes_wanted = (cells / (32 * self.width)).min(target.units * 192);
        if self.job.nest.body.sweeps() > 1 {
            lanes_wanted = lanes_wanted.min(self.rows.saturating_mul(self.group_size));
        }
        let registers = tiling.registers(self.job, residence);
        (64.min(cells).min(self.group_size)..=target.max_group_size).contains(&size)
            && tiling.block() <= self.rows
            && (tiling.rows == 1 || in_flight <= 4 * IN_FLIGHT)
            && (in_flight >= IN_FLIGHT / 4 || cells < 1 << 18)
            && registers <= (UNIT_REGISTERS / size).min(LANE_REGISTERS)
            && tiling.rows * tiling.unroll * tiling.width * self.operations
                <= UNROLLED.max(tiling.width * self.operations)
            && self
                .job
                .typical(&tiling.grid(self.job).groups())
                .saturating_mul(size)
                >= lanes_wanted
            && self.small_scratch(tiling)
    }

    /// Whether partial results are few, or few beside the cells.
    fn small_scratch(&self, tiling: Tiling) -> bool {
        let grid = tiling.grid(self.job);
        let most = (self.rows.saturating_mul(self.cols) / 16).max(FEW_PARTIALS);
        let few = |to: Level, parts, len: usize| {
            let parts = self.job.typical(parts);
            self.job.reducers(to).is_empty() || parts == 1 || parts.saturating_mul(len) <= most
        };
        few(Level::Row, &grid.col_parts, self.rows.saturating_mul(16))
            && few(Level::Col, &grid.row_parts, self.cols)
    }
}

pub(super) fn stream(job: Job<'_>) -> Vec<Stream> {
    if Transpose::serves(job) {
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
        && (small || job.typical(&tiling.grid(job).groups()) >= job.target.units)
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
    let few_rows = outline.rows < 8 * job.target.units || outline.family == Family::Matrix;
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

pub(super) fn generic_stream(job: Job<'_>) -> Vec<Stream> {
    let outline = Outline::new(job);
    let Outline {
        rows, cols, width, ..
    } = outline;
    let units = job.target.units;
    let mut best = if job.target.is_cpu() {
        let block = outline.accesses(width, if outline.reduces_cols { 256 } else { 128 });
        let lane_rows = if matches!(
            outline.family,
            Family::Rows | Family::Columns | Family::Resident
        ) {
            block.min(rows)
        } else {
            1
        };
        let unroll = (block / lane_rows).min(cols / width);
        Stream {
            width,
            lanes: 1,
            row_lanes: 1,
            rows: lane_rows,
            unroll,
            split: 0,
            groups: 4,
        }
    } else {
        let unroll = outline
            .accesses(width, IN_FLIGHT)
            .min((cols / width / 32).max(1));
        let lanes = (cols / width / unroll).clamp(1, outline.group_size);
        let row_lanes = if outline.reduces_cols {
            1
        } else {
            (outline.group_size / lanes).min(rows)
        };
        Stream {
            width,
            lanes,
            row_lanes,
            rows: 1,
            unroll,
            split: 0,
            groups: if outline.reduces_cols { 2 } else { UNBOUNDED },
        }
    };

    let tiling = best.tiling(job);
    let (steps, blocks) = (cols / tiling.step(), rows.div_ceil(tiling.block()));
    let (wanted, least_steps) = match (job.target.is_cpu(), outline.family) {
        (true, _) => (4 * units, 512),
        (false, Family::Vector | Family::Matrix) => (usize::MAX, 1),
        (false, _) => (8 * units, 2),
    };
    let wide = job.target.is_cpu() && outline.family == Family::Columns && cols > 16 * rows;
    if job.nest.body.sweeps() == 1 && steps > 2 * least_steps - 1 && (blocks < wanted / 2 || wide) {
        let parts = if wide { wanted } else { wanted / blocks };
        best.split = floor_power(steps / parts).clamp(least_steps, 4096);
    }
    if job.nest.body.rank == 1 {
        best.groups = 0;
    }
    // The last needs no shared memory, and so fits any device.
    vec![
        best,
        Stream {
            width: 1,
            lanes: 1,
            row_lanes: 1,
            rows: 1,
            unroll: 1,
            ..best
        },
    ]
}

pub(super) fn resident(job: Job<'_>) -> Vec<Resident> {
    if Transpose::serves(job) {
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

pub(super) fn generic_resident(job: Job<'_>) -> Vec<Resident> {
    let outline = Outline::new(job);
    let Outline {
        rows,
        cols,
        group_size,
        ..
    } = outline;
    let twice = job.nest.body.sweeps() > 1;
    let most_lanes = floor_power(job.target.max_group_size);
    let profile = |width: usize| {
        let (accesses, vectors) = (outline.accesses(width, IN_FLIGHT), cols / width);
        let (lanes, unroll) = match outline.family {
            Family::Resident if twice => {
                let lanes = (vectors / accesses).max(vectors.min(32)).min(most_lanes);
                (lanes, vectors / lanes)
            }
            Family::Resident => (
                vectors.min(group_size),
                (vectors / group_size).clamp(1, accesses),
            ),
            Family::Columns => (vectors.min(if rows < 256 { group_size } else { 32 }), 1),
            _ if vectors <= 32 => (vectors, 1),
            _ => return None,
        };
        let row_lanes = (group_size / lanes).clamp(1, rows);
        let lane_rows = (accesses / unroll).clamp(1, rows / row_lanes);
        let tiles = vectors / (lanes * unroll);
        let groups = match outline.reduces_cols {
            true if tiles >= 4 * job.target.units || rows <= 4 * row_lanes * lane_rows => 0,
            true => (1024 / (lanes * row_lanes)).min(8),
            false => UNBOUNDED,
        };
        let profile = Resident {
            width,
            lanes,
            row_lanes,
            rows: lane_rows,
            unroll,
            split: usize::from(tiles > 1),
            ragged: 1,
            groups,
        };
        let registers = profile.tiling().registers(job, Residence::Registers);
        (registers <= (UNIT_REGISTERS / (lanes * row_lanes)).min(LANE_REGISTERS)).then_some(profile)
    };
    [outline.width, 1].into_iter().filter_map(profile).collect()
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

pub(super) fn generic_transpose(job: Job<'_>) -> Vec<Transpose> {
    let outline = Outline::new(job);
    let profile = |(width, side): (usize, usize)| {
        let lanes = outline.group_size.min(side * side / width);
        let unroll = if job.target.is_cpu() {
            1
        } else {
            outline
                .accesses(width, 2 * IN_FLIGHT)
                .min(side * side / (width * lanes))
        };
        Transpose {
            width,
            lanes,
            tile_rows: side,
            tile_cols: side,
            unroll,
        }
    };
    [(outline.width, 64), (outline.width, 32), (1, 32), (1, 16)]
        .map(profile)
        .to_vec()
}
