//! A group keeps a few columns in registers and runs down them.
//!
//! Each lane holds its columns' operands and reductions for the whole kernel. It loads each
//! cell once, and holds it while the row is reduced and for as long as it is needed after.
//! So `A.t() * f(A * x)` and a softmax read their matrix once, if a row fits the registers
//! of one group.

use super::accumulate::{Accumulator, Reducer};
use super::exchange::Share;
use super::finish::{Stages, write_results};
use super::frame::{Frame, Line, Pass};
use super::profiles::Resident;
use super::tiling::Residence;
use super::{generic, shared, spaces};
use crate::kernel::ir::Val;
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level};
use crate::templates::profile::Unfit;
use crate::templates::values::Values;
use crate::templates::{Extra, Job, Template, UNIT_REGISTERS};
use crate::{Elem, Family, Routine, Workload};

/// A compiler is never held to fewer registers for a lane than this.
const LEAST_REGISTERS: usize = 64;

impl Template for Resident {
    const NAME: &'static str = "resident";
    const HANDLES: &'static [Extra] = &[Extra::Batch];

    fn serves(job: Job<'_>) -> bool {
        let (body, family) = (&job.nest.body, job.nest.body.family());
        let is_transposes = body.batch > 0 && family == Family::Matrix;
        body.rank == 2 && family != Family::Product && !is_transposes && !job.target.is_cpu()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        spaces::resident(job)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        generic::resident(job)
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        shared::resident(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let (tiling, cols) = (self.tiling(), job.nest.cols);
        tiling.check(job)?;
        Unfit::unless(
            self.split <= 1 && self.ragged <= 1,
            "`split` and `ragged` are 0 or 1",
        )?;
        Unfit::unless(
            cols > 0 && cols.is_multiple_of(self.width),
            "a row is not a whole number of accesses of `width`",
        )?;
        Unfit::unless(
            self.split == 1 || cols <= tiling.step(),
            "a row is longer than a tile, and `split` is 0",
        )?;
        Unfit::unless(
            self.ragged == 1 || cols.is_multiple_of(tiling.step()),
            "a row ends inside a tile, and `ragged` is 0",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (tiling, stages) = (self.tiling(), Stages::new(job));
        let k = job.kernel("resident", tiling.group_size());
        // Left to itself, ptxas aims at another occupancy. It then saves registers by making
        // loads wait for each other, or takes so many that the grid needs a second wave.
        if self.is_one_wave(job) {
            k.leave_room_for(self.groups);
        }
        let frame = Frame::new(&k, job, tiling, &stages);
        let columns = (0..self.unroll)
            .map(|access| self.column(job, &frame, access))
            .collect();
        let total =
            |reducer| Accumulator::new(&k, reducer, self.width, frame.lane_rows * self.unroll);
        let totals = Reducer::totals(&job.nest.body, Level::Cell)
            .into_iter()
            .map(total)
            .collect();
        let kernel = Kernel {
            frame: &frame,
            columns,
            totals,
        };

        let accumulators = kernel
            .columns
            .iter()
            .flat_map(|column| &column.accumulators)
            .chain(&kernel.totals);
        let terms = if kernel.totals.is_empty() {
            1
        } else {
            self.unroll
        };
        frame.for_blocks(&accumulators.copied().collect::<Vec<_>>(), terms, |lines| {
            kernel.block(lines)
        });
        let col_totals = write_columns(&frame, &kernel.columns, &stages);
        frame.close(&stages, &[col_totals, kernel.totals].concat());
        stages.finish(Some(k.finish(frame.grid.groups())))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        self.tiling().workload(job, Residence::Registers)
    }
}

/// The columns of one of a lane's accesses.
pub(super) struct Column<'k> {
    /// Past the end of a row, those of the tile's first columns.
    pub values: Values<'k>,
    /// Whether the columns exist.
    pub live: Val<'k>,
    pub accumulators: Vec<Accumulator<'k>>,
}

impl Resident {
    /// Whether the device can hold all of the grid at once, with the registers that each lane needs.
    fn is_one_wave(&self, job: Job<'_>) -> bool {
        let tiling = self.tiling();
        // Each access that may be past the end of a row keeps a column of its own.
        let clamped = (0..self.unroll).filter(|&access| !self.is_inside(job, access));
        let registers = tiling.registers(job, Residence::Registers) + clamped.count();
        let lanes = self.groups.saturating_mul(tiling.group_size());
        job.small.is_none()
            && job.nest.body.batch == 0
            && (1..=UNIT_REGISTERS / registers.max(LEAST_REGISTERS)).contains(&lanes)
            && job.typical(&tiling.grid(job).groups()) <= self.groups * job.target.units
    }

    /// Whether one of a lane's accesses lies inside the row, in every group and every call of the class.
    fn is_inside(&self, job: Job<'_>, access: usize) -> bool {
        let end = (access + 1) * self.lanes * self.width;
        self.ragged == 0 || self.split == 0 && end <= job.least_cols()
    }

    fn column<'k>(&self, job: Job<'_>, frame: &Frame<'k>, access: usize) -> Column<'k> {
        let (k, first, span) = (frame.operands.k, frame.first_col(), self.lanes * self.width);
        let offset = frame.lane * self.width + access * span;
        let live = if self.is_inside(job, access) {
            k.always()
        } else {
            let left = (frame.operands.extent(Axis::Col) - first).at_most(frame.tiling.step());
            offset.lt(left.convert(Elem::I32)).named("live")
        };
        let mut values = frame
            .uniform
            .in_cols((first + live.select(offset, 0)).named("col"), self.width);
        frame
            .passes
            .iter()
            .for_each(|pass| values.hoist(&pass.roots, Level::Col));
        let accumulator = |reducer| Accumulator::new(k, reducer, self.width, frame.lane_rows);
        Column {
            values,
            live,
            accumulators: job
                .reducers(Level::Col)
                .into_iter()
                .map(accumulator)
                .collect(),
        }
    }
}

struct Kernel<'a, 'k> {
    frame: &'a Frame<'k>,
    columns: Vec<Column<'k>>,
    totals: Vec<Accumulator<'k>>,
}

impl<'k> Kernel<'_, 'k> {
    fn block(&self, lines: &mut [Line<'k>]) {
        let passes = &self.frame.passes;
        let roots: Vec<_> = passes.iter().flat_map(|pass| pass.roots.clone()).collect();
        let fetch = |line: &mut Line<'k>| -> Vec<_> {
            line.values.hoist(&roots, Level::Row);
            let cell = |column: &Column<'k>| {
                let mut cell = column.values.in_row(line.values.row);
                cell.learn(&line.values);
                cell.fetch(&roots);
                cell
            };
            self.columns.iter().map(cell).collect()
        };
        let mut block: Vec<_> = lines.iter_mut().map(fetch).collect();

        for pass in passes {
            let mut shares = Vec::new();
            for (line, cells) in lines.iter_mut().zip(&mut block) {
                line.values.hoist(&pass.roots, Level::Row);
                cells.iter_mut().for_each(|cell| cell.learn(&line.values));
                shares.extend(self.row_shares(pass, cells));
                if pass.last {
                    self.feed(line.live, cells);
                }
            }
            self.frame.reduce_rows(lines, &shares);
        }
    }

    /// This lane's part of a pass's reductions of one row.
    fn row_shares(&self, pass: &Pass, cells: &mut [Values<'k>]) -> Vec<Share<'k>> {
        let share = |&reducer: &Reducer| {
            let identity = reducer.identity(self.frame.operands.k, self.frame.tiling.width);
            let state =
                self.columns
                    .iter()
                    .zip(&mut *cells)
                    .fold(identity, |before, (column, cell)| {
                        reducer
                            .step(before, cell)
                            .zip(before, |after, before| column.live.select(after, before))
                    });
            (reducer, reducer.fold(state))
        };
        pass.row_reducers.iter().map(share).collect()
    }

    /// Does the last pass's work on one row.
    fn feed(&self, live_row: Val<'k>, cells: &mut [Values<'k>]) {
        let (k, body) = (self.frame.operands.k, &self.frame.operands.nest.body);
        for (column, cell) in self.columns.iter().zip(cells) {
            let live = live_row & column.live;
            column
                .accumulators
                .iter()
                .for_each(|accumulator| accumulator.add_if(live_row, cell));
            self.totals
                .iter()
                .for_each(|total| total.add_if(live, cell));
            if body.stores_at(Level::Cell).next().is_some() {
                k.when(live, || cell.clone().write_all(Level::Cell));
            }
        }
    }
}

/// Combines the columns' reductions across the group. If it took every row it writes the
/// columns' targets and gives their totals; otherwise it leaves both to a later kernel.
pub(super) fn write_columns<'k>(
    frame: &Frame<'k>,
    columns: &[Column<'k>],
    stages: &Stages<'_>,
) -> Vec<Accumulator<'k>> {
    let Frame {
        operands,
        tiling,
        grid,
        ..
    } = frame;
    let (k, width, reducers) = (
        operands.k,
        tiling.width,
        Reducer::all(&operands.nest.body, Level::Col),
    );
    if reducers.is_empty() {
        return Vec::new();
    }
    let elements = |accumulator: &Accumulator<'k>| {
        let (reducer, state) = (accumulator.reducer, accumulator.get());
        (0..width).map(move |element| (reducer, state.map(|part| part.slice(element, 1))))
    };
    let shares: Vec<_> = columns
        .iter()
        .flat_map(|column| &column.accumulators)
        .flat_map(elements)
        .collect();
    let shares: Vec<_> = tiling
        .col_teams()
        .combine(k, &shares)
        .chunks(width)
        .map(pack)
        .collect();

    let whole = grid.row_parts == Size::Fixed(1);
    let spills: Vec<_> = reducers
        .iter()
        .filter(|_| !whole)
        .map(|&reducer| stages.spill(reducer, &grid.row_parts))
        .collect();
    let totals = Reducer::totals(&operands.nest.body, Level::Col)
        .into_iter()
        .filter(|_| whole);
    let totals: Vec<_> = totals
        .map(|reducer| Accumulator::new(k, reducer, width, 1))
        .collect();
    for (column, shares) in columns.iter().zip(shares.chunks(reducers.len())) {
        k.when(frame.row_lane.eq(0) & column.live, || {
            if whole {
                write_results(column.values.clone(), Level::Col, shares, &totals);
            }
            for (spill, &(_, partial)) in spills.iter().zip(shares) {
                spill.store(frame.row_part, column.values.col, partial);
            }
        });
    }
    totals
}

/// One reduction's scalar states as a vector state.
fn pack<'k>(elements: &[Share<'k>]) -> Share<'k> {
    let (reducer, mut packed) = elements[0];
    packed.value = Val::pack(
        &elements
            .iter()
            .map(|(_, partial)| partial.value)
            .collect::<Vec<_>>(),
    );
    packed.index = elements
        .iter()
        .map(|(_, partial)| partial.index)
        .collect::<Option<Vec<_>>>()
        .map(|all| Val::pack(&all));
    (reducer, packed)
}
