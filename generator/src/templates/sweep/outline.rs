//! The facts and limits from which the sweeps draw up their profiles.
//!
//! A list of generic profiles depends on a call's class alone, apart from which of its entries fit.

use super::tiling::{Residence, Tiling};
use crate::Family;
use crate::plan::nest::{Axis, Level};
use crate::templates::UNIT_REGISTERS;
use crate::templates::{Job, floor_power};

/// A value of `groups` so large that each group takes only one block of rows.
pub(super) const UNBOUNDED: usize = 4096;

/// The most operations in a main loop that is still worth compiling.
pub(super) const UNROLLED: usize = 1024;

/// The most registers that one lane can have.
const LANE_REGISTERS: usize = 255;

/// The bytes that a GPU's lane should ask for at a time to keep memory busy.
pub(super) const IN_FLIGHT: usize = 64;

/// The number of partial results that fits in any GPU's cache.
const FEW_PARTIALS: usize = 1 << 20;

/// With narrower vectors, a CPU does better to gather wide ones in `stream`.
const CPU_WIDTH: usize = 4;

/// With so few columns, neighbouring lanes take neighbouring rows, and so read a matrix that runs
/// down the columns well enough without tiles.
const FEW_COLS: usize = 8;

pub(super) const POWERS: [usize; 11] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024];

/// What the choice of a profile depends on.
pub(super) struct Outline<'a> {
    pub job: Job<'a>,
    pub family: Family,
    /// Of the largest call of the class.
    pub rows: usize,
    pub cols: usize,
    pub width: usize,
    pub bytes: usize,
    /// Bytes loaded for each cell, or the size of one if none are.
    pub cell_bytes: usize,
    pub operations: usize,
    pub reduces_cols: bool,
    /// The group size to use where nothing speaks for another.
    pub group_size: usize,
}

impl<'a> Outline<'a> {
    pub fn new(job: Job<'a>) -> Self {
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
            reduces_cols: body.reduces_to(Level::Col),
            group_size: if target.is_cpu() {
                1
            } else {
                floor_power(target.max_group_size.min(256))
            },
        }
    }

    pub fn widths(&self) -> Vec<usize> {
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

    /// The widths of `crossing` that may fit a call of this class, widest first. There are none
    /// where tiles do not pay.
    pub fn crossing_widths(&self) -> Vec<usize> {
        let least = if self.job.target.is_cpu() {
            CPU_WIDTH
        } else {
            1
        };
        let fitting = least..=self.width.min(self.rows);
        let pays = |width: &usize| fitting.contains(width) && self.cols > FEW_COLS;
        POWERS.into_iter().rev().filter(pays).collect()
    }

    /// The accesses that a lane should make at a time to have `bytes` in flight.
    pub fn accesses(&self, width: usize, bytes: usize) -> usize {
        let copies = if self.job.target.is_cpu() { 1 } else { width };
        floor_power(
            (bytes / (width * self.cell_bytes))
                .min(UNROLLED / 4 / (copies * self.operations))
                .min(16),
        )
    }

    /// Whether a GPU can give a group the registers that it is likely to need.
    pub fn fits_registers(&self, tiling: Tiling, residence: Residence) -> bool {
        let limit = (UNIT_REGISTERS / tiling.group_size()).min(LANE_REGISTERS);
        tiling.registers(self.job, residence) <= limit
    }

    /// The tests that both `stream` and `resident` put a profile to on a GPU.
    pub fn suits_gpu(&self, tiling: Tiling, residence: Residence) -> bool {
        let (target, size) = (self.job.target, tiling.group_size());
        let in_flight = tiling.rows * tiling.unroll * tiling.width * self.cell_bytes;
        let cells = self.rows.saturating_mul(self.cols);
        let mut lanes_wanted =
            (cells / (32 * self.width)).min(self.job.member_share(target.units * 192));
        if self.job.nest.body.sweeps() > 1 {
            lanes_wanted = lanes_wanted.min(self.rows.saturating_mul(self.group_size));
        }
        (64.min(cells).min(self.group_size)..=target.max_group_size).contains(&size)
            && tiling.block() <= self.rows
            && (tiling.rows == 1 || in_flight <= 4 * IN_FLIGHT)
            && (in_flight >= IN_FLIGHT / 4 || cells < 1 << 18)
            && self.fits_registers(tiling, residence)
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
    pub fn small_scratch(&self, tiling: Tiling) -> bool {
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
