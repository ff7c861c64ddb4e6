//! How `stream`, `resident` and `crossing` divide cells among groups and lanes, and what that costs.

use super::exchange::Teams;
use crate::Workload;
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level};
use crate::templates::Job;
use crate::templates::profile::Unfit;
use crate::templates::values::extent;
use crate::templates::workload::Streams;

/// Registers that a lane needs for addresses, counters and arithmetic.
const BASE_REGISTERS: usize = 16;

/// The cells that a group takes at a time, and the share of the domain that it takes in all.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub width: usize,
    pub lanes: usize,
    pub row_lanes: usize,
    pub rows: usize,
    pub unroll: usize,
    /// The columns that one group takes, if not all.
    pub part_cols: Option<usize>,
    /// Groups to aim at for each unit, by splitting rows; with 0, rows are not split.
    pub groups: usize,
    /// The most blocks of rows that one group takes, if there is a limit.
    pub most_blocks: Option<usize>,
}

/// The division of a domain into parts, one for each group.
pub(super) struct Grid {
    pub row_parts: Size,
    pub col_parts: Size,
    /// The rows in each part but the last.
    pub part_rows: Size,
}

impl Grid {
    pub fn groups(&self) -> Size {
        self.row_parts.times(&self.col_parts)
    }
}

/// Where a lane's data lie between its loads and their uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Residence {
    /// In caches: each sweep loads cells again, and each block loads columns again.
    Caches,
    /// In registers.
    Registers,
}

impl Tiling {
    pub fn group_size(self) -> usize {
        self.lanes * self.row_lanes
    }

    /// The rows that a group takes at a time.
    pub fn block(self) -> usize {
        self.row_lanes * self.rows
    }

    /// The columns that a group takes at a time.
    pub fn step(self) -> usize {
        self.lanes * self.unroll * self.width
    }

    /// The lanes that share a row.
    pub fn row_teams(self) -> Teams {
        Teams {
            group_size: self.group_size(),
            members: self.lanes,
            stride: 1,
        }
    }

    /// The lanes that share a column.
    pub fn col_teams(self) -> Teams {
        Teams {
            group_size: self.group_size(),
            members: self.row_lanes,
            stride: self.lanes,
        }
    }

    /// There is always a group, since a reduction of nothing has a result.
    pub fn grid(self, job: Job<'_>) -> Grid {
        let [rows, cols] = [Axis::Row, Axis::Col].map(|axis| extent(job.nest, axis));
        let col_parts = self
            .part_cols
            .map_or(Size::Fixed(1), |part| cols.div_ceil(part).at_least(1));
        if self.groups == 0 || rows == Size::Fixed(1) {
            return Grid {
                row_parts: Size::Fixed(1),
                col_parts,
                part_rows: rows,
            };
        }
        // Rounding down keeps the grid within the number aimed at, which may be one wave.
        let wanted = Size::Fixed(job.member_share(self.groups * job.target.units) + 1)
            .div_ceil(&col_parts)
            .minus(1)
            .at_least(1);
        let blocks = rows.div_ceil(self.block()).div_ceil(wanted).at_least(1);
        let part_rows = self
            .most_blocks
            .map_or(blocks.clone(), |most| blocks.at_most(most))
            .times(self.block());
        Grid {
            row_parts: rows.div_ceil(&part_rows).at_least(1),
            col_parts,
            part_rows,
        }
    }

    /// The rules that these templates share.
    pub fn check(self, job: Job<'_>) -> Result<(), Unfit> {
        job.check_unrolling(self.rows * self.unroll, self.width)?;
        job.check_launch(
            self.width,
            self.group_size(),
            self.grid(job).groups().eval(job.nest),
        )?;
        Unfit::unless(
            job.nest.body.rank == 2 || self.block() == 1,
            "a vector is one row, so `rows` and `row_lanes` are 1",
        )?;
        Unfit::unless(
            self.part_cols.is_none() || job.nest.body.sweeps() == 1,
            "a row that is used twice cannot be split",
        )?;
        Unfit::unless(
            self.shared_bytes(job) <= job.target.shared_bytes,
            "the reductions need more shared memory than the device has",
        )
    }

    /// The shared memory in which lanes combine their reductions.
    pub fn shared_bytes(self, job: Job<'_>) -> usize {
        let bytes = |teams: Teams, to: Level| -> usize {
            job.reducers(to)
                .into_iter()
                .map(|reducer| teams.shared_bytes(job.target, reducer))
                .sum()
        };
        // The loop over the rows that remain has slots of its own.
        bytes(self.row_teams(), Level::Row) * (self.rows + 1)
            + bytes(self.col_teams(), Level::Col) * self.unroll * self.width
            + bytes(Teams::whole(self.group_size()), Level::Uniform)
    }

    /// An estimate of the 4-byte registers that a lane keeps live.
    pub fn registers(self, job: Job<'_>, residence: Residence) -> usize {
        let words = |level| {
            job.nest
                .body
                .loads(level)
                .map(|elem| elem.compute().bytes().div_ceil(4))
                .sum::<usize>()
        };
        let states = |to| {
            job.reducers(to)
                .iter()
                .map(|reducer| reducer.bytes() / 4)
                .sum::<usize>()
        };
        let kept = if residence == Residence::Registers {
            states(Level::Col)
        } else {
            0
        };
        let columns =
            self.unroll * self.width * (self.rows * words(Level::Cell) + words(Level::Col) + kept);
        let rows = self.rows * (self.width * states(Level::Row) + words(Level::Row) + 2);
        BASE_REGISTERS + columns + rows + self.width * states(Level::Uniform)
    }

    /// Trips through the loops over the rows after the last whole block, and over the vectors
    /// and elements after a row's last whole step.
    fn tails(self, job: Job<'_>, residence: Residence) -> [usize; 2] {
        let (rows, cols) = (job.nest.rows, job.nest.cols);
        let vectors = match self.unroll {
            1 => 0,
            _ => (cols % self.step() / self.width).div_ceil(self.lanes),
        };
        let col_tail = match residence {
            Residence::Caches => vectors + (cols % self.width).div_ceil(self.lanes),
            Residence::Registers => 0,
        };
        [(rows % self.block()).div_ceil(self.row_lanes), col_tail]
    }

    pub fn workload(self, job: Job<'_>, residence: Residence) -> Workload {
        let (nest, body, grid) = (job.nest, &job.nest.body, self.grid(job));
        let [row_parts, col_parts, part_rows] =
            [&grid.row_parts, &grid.col_parts, &grid.part_rows].map(|size| size.eval(nest));
        let [rows, cols, groups] =
            [nest.rows, nest.cols, row_parts * col_parts].map(|count| count as f64);
        let blocks = part_rows.min(nest.rows).div_ceil(self.block()) as f64;
        let steps = self
            .part_cols
            .unwrap_or(nest.cols)
            .min(nest.cols)
            .div_ceil(self.step())
            .max(1) as f64;
        let [row_tail, col_tail] = self.tails(job, residence).map(|trips| trips as f64);
        let states = |to| {
            job.reducers(to)
                .iter()
                .map(|reducer| reducer.bytes())
                .sum::<usize>() as f64
        };
        let count = |to| job.reducers(to).len() as f64;
        let (sweeps, cached) = (body.sweeps() as f64, residence == Residence::Caches);
        let passes = if cached { sweeps } else { 1.0 };

        let splits_rows = cached || grid.row_parts != Size::Fixed(1);
        let spills = [
            if self.part_cols.is_some() {
                states(Level::Row) * rows * col_parts as f64
            } else {
                0.0
            },
            if splits_rows {
                states(Level::Col) * cols * row_parts as f64
            } else {
                0.0
            },
            if grid.groups() == Size::Fixed(1) {
                0.0
            } else {
                states(Level::Uniform) * groups
            },
        ];
        let col_bytes = body.loaded_bytes(Level::Col) as f64 * passes
            + if cached {
                2.0 * states(Level::Col)
            } else {
                0.0
            };
        let col_visits = if cached {
            rows / self.rows as f64
        } else {
            (row_parts * self.row_lanes) as f64
        };
        let reread = (passes - 1.0) * rows * cols * body.loaded_bytes(Level::Cell) as f64;

        let (row_teams, col_teams, whole) = (
            self.row_teams(),
            self.col_teams(),
            Teams::whole(self.group_size()),
        );
        let combines = [
            (row_teams, Level::Row, blocks, self.rows),
            (col_teams, Level::Col, 1.0, self.unroll * self.width),
            (whole, Level::Uniform, 1.0, 1),
        ];
        let barriers = combines.map(|(teams, to, times, _)| {
            times * count(to).min(sweeps) * teams.barriers(job.target) as f64
        });
        let exchanges = combines.map(|(teams, to, times, each)| {
            times * count(to) * (each * teams.exchanges(job.target)) as f64
        });
        let slots = groups * blocks * steps * (self.block() * self.step()) as f64;
        let elem_bytes = body.elem().bytes();
        Workload {
            launches: 1.0 + spills.iter().filter(|&&bytes| bytes > 0.0).count() as f64,
            groups,
            group_size: self.group_size() as f64,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: self.registers(job, residence) as f64,
            requested_bytes: nest.member_bytes() + reread + col_visits * cols * col_bytes,
            scratch_bytes: spills.iter().sum(),
            access_bytes: (self.width * elem_bytes) as f64,
            run_bytes: (self.step().min(nest.cols) * elem_bytes) as f64,
            bytes_in_flight: (self.rows
                * self.unroll
                * self.width
                * body.loaded_bytes(Level::Cell).max(elem_bytes))
                as f64,
            steps: blocks * steps * passes,
            tail_steps: (blocks * col_tail + row_tail * steps) * passes,
            barriers: barriers.iter().sum(),
            exchanges: exchanges.iter().sum(),
            utilization: if rows * cols > 0.0 {
                rows * cols / slots
            } else {
                1.0
            },
            streams: Streams {
                lane_rows: self.rows as f64,
                adjacent_lanes: self.lanes as f64,
                column_loads: if cached { self.unroll as f64 } else { 0.0 },
                ..Streams::default()
            },
            ..Workload::default()
        }
    }
}
