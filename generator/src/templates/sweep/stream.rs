//! A group takes a few rows, or a stretch of a vector, and runs along them.
//!
//! Rows' reductions stay in registers. A row that is used twice is loaded again, from cache,
//! and columns' reductions accumulate in the group's own line of scratch. So this serves any
//! sweep of any size, and it is cache blocking on a CPU.

use std::ops::Range;

use super::accumulate::{Accumulator, BlockedLoop, Reducer};
use super::finish::{Spill, Stages};
use super::frame::{Frame, Line, Pass};
use super::profiles::Stream;
use super::tiling::{Residence, Tiling};
use super::{generic, shared, spaces};
use crate::kernel::ir::{Unroll, Val};
use crate::plan::nest::{Axis, Level};
use crate::templates::profile::Unfit;
use crate::templates::values::Values;
use crate::templates::{Extra, Job, Template};
use crate::{Family, Routine, Workload};

impl Template for Stream {
    const NAME: &'static str = "stream";
    const HANDLES: &'static [Extra] = &[Extra::Indirection, Extra::Batch];

    fn serves(job: Job<'_>) -> bool {
        !matches!(job.nest.body.family(), Family::Scalar | Family::Product) && !job.suits_windows()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        spaces::stream(job)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        generic::stream(job)
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        shared::stream(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let tiling = self.tiling(job);
        let own_scratch = tiling.most_blocks.is_none() || (self.row_lanes == 1 && self.groups > 0);
        Unfit::unless(
            own_scratch,
            "reducing columns needs `row_lanes` of 1 and `groups` above 0",
        )?;
        tiling.check(job)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (tiling, stages) = (self.tiling(job), Stages::new(job));
        let k = job.kernel("stream", tiling.group_size());
        let frame = Frame::new(&k, job, tiling, &stages);
        let kernel = Kernel::new(job, &frame, &stages);
        kernel.clear_columns();
        let totals = kernel.totals.all();
        frame.for_blocks(&totals, kernel.steps * self.unroll, |lines| {
            frame
                .passes
                .iter()
                .for_each(|pass| kernel.pass(pass, lines));
        });
        frame.close(&stages, &totals);
        stages.finish(Some(k.finish(frame.grid.groups())))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        self.tiling(job).workload(job, Residence::Caches)
    }
}

/// The accumulators of some reductions, for whole vectors and for the elements after them.
struct Bank<'k> {
    /// A CPU has a copy for each access of a step, so that its additions overlap.
    vectors: Vec<Vec<Accumulator<'k>>>,
    elements: Vec<Accumulator<'k>>,
}

impl<'k> Bank<'k> {
    /// Declares accumulators that each access of a step will add to about `terms` times.
    fn new(frame: &Frame<'k>, reducers: &[Reducer], terms: usize) -> Self {
        let (k, Tiling { width, unroll, .. }) = (frame.operands.k, frame.tiling);
        let copies = if k.target().is_cpu() { unroll } else { 1 };
        let declare = |width, terms| {
            reducers
                .iter()
                .map(|&reducer| Accumulator::new(k, reducer, width, terms))
                .collect()
        };
        Self {
            vectors: (0..copies)
                .map(|_| declare(width, terms * unroll / copies))
                .collect(),
            elements: if width > 1 {
                declare(1, terms)
            } else {
                Vec::new()
            },
        }
    }

    fn add(&self, access: usize, cell: &mut Values<'k>) {
        let lone = cell.width == 1 && !self.elements.is_empty();
        let accumulators = if lone {
            &self.elements
        } else {
            &self.vectors[access % self.vectors.len()]
        };
        accumulators
            .iter()
            .for_each(|accumulator| accumulator.add(cell));
    }

    fn all(&self) -> Vec<Accumulator<'k>> {
        [&self.vectors.concat()[..], &self.elements].concat()
    }
}

struct Kernel<'a, 'k> {
    frame: &'a Frame<'k>,
    cols: Range<Val<'k>>,
    /// About how many steps a group takes along a row.
    steps: usize,
    totals: Bank<'k>,
    col_spills: Vec<Spill>,
}

impl<'a, 'k> Kernel<'a, 'k> {
    fn new(job: Job<'_>, frame: &'a Frame<'k>, stages: &Stages<'_>) -> Self {
        let (tiling, first, cols) = (
            frame.tiling,
            frame.first_col(),
            frame.operands.extent(Axis::Col),
        );
        let end = tiling
            .part_cols
            .map_or(cols, |part| (first + part).at_most(cols).named("end_col"));
        let steps = tiling
            .part_cols
            .unwrap_or(usize::MAX)
            .min(job.typical_extent(Axis::Col))
            .div_ceil(tiling.step());
        let totals = Bank::new(
            frame,
            &Reducer::totals(&job.nest.body, Level::Cell),
            steps.saturating_mul(frame.lane_rows),
        );
        let col_spills = job
            .reducers(Level::Col)
            .into_iter()
            .map(|reducer| stages.spill(reducer, &frame.grid.row_parts));
        Self {
            frame,
            cols: first..end,
            steps,
            totals,
            col_spills: col_spills.collect(),
        }
    }

    /// Visits this lane's columns: in whole steps, then in vectors, then one by one.
    /// Each visit gets its columns and their width.
    fn for_cols(
        &self,
        live: Val<'k>,
        accumulators: &[Accumulator<'k>],
        visit: impl Fn(&[Val<'k>], usize),
    ) {
        let (k, lane, tiling) = (self.frame.operands.k, self.frame.lane, self.frame.tiling);
        let Tiling {
            width,
            lanes,
            unroll,
            rows,
            ..
        } = tiling;
        let Range { start, end } = self.cols;
        // Parts are whole steps, so only the last has anything left over.
        let end = live.select(end, start);
        let vectors_end = (end - end % width).named("vectors_end");
        let steps_end = if unroll > 1 {
            (end - end % tiling.step()).named("steps_end")
        } else {
            vectors_end
        };

        let steps = BlockedLoop {
            accumulators,
            terms: unroll * rows,
        };
        steps.run("j", start + lane * width..steps_end, tiling.step(), |j| {
            visit(
                &(0..unroll)
                    .map(|access| j + access * lanes * width)
                    .collect::<Vec<_>>(),
                width,
            );
        });
        if unroll > 1 {
            k.for_unrolled(
                "j",
                steps_end + lane * width..vectors_end,
                lanes * width,
                Unroll::By(1),
                |j| visit(&[j], width),
            );
        }
        if width > 1 {
            k.for_unrolled("j", vectors_end + lane..end, lanes, Unroll::By(1), |j| {
                visit(&[j], 1)
            });
        }
    }

    /// Starts the columns' reductions. Each lane goes on to update the places that it clears.
    fn clear_columns(&self) {
        let k = self.frame.operands.k;
        for spill in &self.col_spills {
            self.for_cols(k.always(), &[], |cols, width| {
                cols.iter().for_each(|&col| {
                    spill.store(self.frame.row_part, col, spill.reducer.identity(k, width))
                });
            });
        }
    }

    fn pass(&self, pass: &Pass, lines: &mut [Line<'k>]) {
        lines
            .iter_mut()
            .for_each(|line| line.values.hoist(&pass.roots, Level::Row));
        let banks: Vec<_> = lines
            .iter()
            .map(|_| Bank::new(self.frame, &pass.row_reducers, self.steps))
            .collect();
        let totals = if pass.last {
            self.totals.all()
        } else {
            Vec::new()
        };
        let accumulators: Vec<_> = banks.iter().flat_map(Bank::all).chain(totals).collect();

        self.for_cols(lines[0].live, &accumulators, |cols, width| {
            let mut step: Vec<_> = cols
                .iter()
                .map(|&col| self.fetch(pass, lines, col, width))
                .collect();
            for (access, cells) in step.iter_mut().enumerate() {
                banks
                    .iter()
                    .zip(&mut *cells)
                    .for_each(|(bank, cell)| bank.add(access, cell));
                if pass.last {
                    self.feed(access, cells);
                }
            }
        });

        let share = |bank: &Bank<'k>, index: usize| {
            let reducer = pass.row_reducers[index];
            let vectors: Vec<_> = bank.vectors.iter().map(|copy| copy[index].get()).collect();
            let folded = reducer.fold(reducer.merge_all(&vectors));
            (
                reducer,
                bank.elements
                    .get(index)
                    .map_or(folded, |rest| reducer.merge(folded, rest.get())),
            )
        };
        let shares = banks
            .iter()
            .flat_map(|bank| (0..pass.row_reducers.len()).map(move |index| share(bank, index)));
        self.frame.reduce_rows(lines, &shares.collect::<Vec<_>>());
    }

    /// Loads what a pass needs in some columns of each line.
    fn fetch(
        &self,
        pass: &Pass,
        lines: &[Line<'k>],
        col: Val<'k>,
        width: usize,
    ) -> Vec<Values<'k>> {
        let mut column = self.frame.uniform.in_cols(col, width);
        column.hoist(&pass.roots, Level::Col);
        let cell = |line: &Line<'k>| {
            let mut cell = line.values.in_cols(col, width);
            cell.learn(&column);
            cell.fetch(&pass.roots);
            cell
        };
        lines.iter().map(cell).collect()
    }

    /// Does the last pass's work on the cells of some columns.
    fn feed(&self, access: usize, cells: &mut [Values<'k>]) {
        let (part, col, width) = (self.frame.row_part, cells[0].col, cells[0].width);
        for spill in &self.col_spills {
            let (reducer, first) = (spill.reducer, spill.reducer.element(&mut cells[0], width));
            let block = cells[1..]
                .iter_mut()
                .fold(first, |state, cell| reducer.step(state, cell));
            spill.store(
                part,
                col,
                reducer.merge(spill.load(part, col, width), block),
            );
        }
        for cell in cells {
            self.totals.add(access, cell);
            cell.write_all(Level::Cell);
        }
    }
}
