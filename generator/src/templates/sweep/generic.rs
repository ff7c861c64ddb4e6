//! The generic profiles of the sweeps.

use super::outline::{IN_FLIGHT, Outline, UNBOUNDED};
use super::profiles::{Crossing, Resident, Stream, Transpose};
use super::tiling::Residence;
use crate::Family;
use crate::templates::{Job, floor_power};

pub(super) fn stream(job: Job<'_>) -> Vec<Stream> {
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
        (true, _) => (job.member_share(4 * units), 512),
        (false, Family::Vector | Family::Matrix) => (usize::MAX, 1),
        (false, _) => (job.member_share(8 * units), 2),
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
            true if tiles >= job.member_share(4 * job.target.units)
                || rows <= 4 * row_lanes * lane_rows =>
            {
                0
            }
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
        outline
            .fits_registers(profile.tiling(), Residence::Registers)
            .then_some(profile)
    };
    [outline.width, 1].into_iter().filter_map(profile).collect()
}

pub(super) fn transpose(job: Job<'_>) -> Vec<Transpose> {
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

/// The rows of a CPU's tile, which make a cache line of `f32` in each column.
const CPU_ROWS: usize = 16;

pub(super) fn crossing(job: Job<'_>) -> Vec<Crossing> {
    let outline = Outline::new(job);
    let widths = outline.crossing_widths();
    // Smaller tiles are for nests whose many matrices would not fit in shared memory.
    [1, 4]
        .into_iter()
        .flat_map(|shrink| widths.iter().map(move |&width| (width, shrink)))
        .map(|(width, shrink)| divide_tiles(&outline, crossing_tile(&outline, width, shrink)))
        .collect()
}

/// A tile that is about square, unless the matrices are thinner, with no division of the work yet.
fn crossing_tile(outline: &Outline<'_>, width: usize, shrink: usize) -> Crossing {
    let size = (outline.group_size / shrink).max(1);
    let rows = match outline.job.target.is_cpu() {
        true if outline.rows > CPU_ROWS => CPU_ROWS,
        true => width,
        false => outline.accesses(width, 2 * IN_FLIGHT).min(8),
    };
    let rows = rows.max(width.div_ceil(size)).min(outline.rows);
    let cells = size * rows * width;
    let side = floor_power((2 * cells).isqrt()).max(cells / outline.rows);
    let lanes = (side.min(outline.cols) / width).clamp(1, size);
    Crossing {
        width,
        lanes,
        row_lanes: (size / lanes).min(outline.rows / rows),
        rows,
        split: 0,
        groups: 0,
    }
}

/// Shares the tiles among enough groups to fill the device several times.
fn divide_tiles(outline: &Outline<'_>, tile: Crossing) -> Crossing {
    let (job, tiling) = (outline.job, tile.tiling());
    let (down, across) = (outline.rows / tiling.block(), outline.cols / tiling.step());
    let per_unit = if job.target.is_cpu() { 4 } else { 16 };
    let split = match outline.reduces_cols {
        true => 1,
        false => floor_power(down.saturating_mul(across) / (per_unit * job.target.units)).min(4096),
    };
    let is_whole = split >= across || job.nest.body.sweeps() > 1;
    Crossing {
        split: if is_whole { 0 } else { split },
        groups: match outline.reduces_cols || job.target.is_cpu() {
            true => per_unit,
            false => UNBOUNDED,
        },
        ..tile
    }
}
