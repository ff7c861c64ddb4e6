//! Each lane takes one line of a slice: a row, or a row of blocks.
//!
//! Neighbouring lanes read neighbouring values, and no lanes exchange anything. Padding reads
//! column 0 and its term is dropped, so that it never meets a NaN.

use vcl_sparse::layout::{Encoding, Format, SLICE, Table};

use super::cells::{Cells, Epilogue, shares, unrolled};
use super::grid::{Partition, even_unroll};
use super::walk::Walk;
use crate::kernel::ir::Val;
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Order};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::sweep::accumulate::BlockedLoop;
use crate::templates::sweep::finish::Stages;
use crate::templates::{Extra, Job, Template};
use crate::{Routine, Workload};

parameters! {
    Slices {
        /// Lanes in a group.
        lanes,
        /// Steps that a lane takes at a time.
        unroll,
        /// Groups to aim at for each unit; with 0, each lane takes one line.
        groups,
        /// 1 if CUDA reads the matrix so that caches let go of it first.
        streaming,
        /// The registers that a CUDA compiler may give a lane; with 0, it decides.
        registers,
    }
}

/// One lane's line.
struct Line<'a, 'k> {
    cells: &'a Cells<'k>,
    encoding: Encoding,
    /// Its number among the lines, and its place in its slice.
    number: Val<'k>,
    place: Val<'k>,
}

impl<'k> Line<'_, 'k> {
    /// Whether it has an entry or a block at a step, and the column of that in blocks.
    fn column(&self, step: Val<'k>) -> (Val<'k>, Val<'k>) {
        let own = |table| {
            self.cells
                .read_once(self.cells.table(table, step * SLICE + self.place))
        };
        if self.encoding.format == Format::Diagonals {
            let words = self
                .cells
                .table(Table::Diagonals, step * 2)
                .load(2)
                .elements();
            (((words[1] >> self.place) & 1).ne(0), self.number + words[0])
        } else if self.encoding.narrow {
            let (offset, base) = (
                own(Table::Offsets),
                self.cells.table(Table::Bases, step).load(1),
            );
            (offset.ne(usize::from(u16::MAX)), base + offset)
        } else {
            let index = own(Table::Indices);
            (index.ne(u32::MAX as usize), index)
        }
    }

    fn run(&self, slice: Val<'k>, unroll: usize, epilogue: &Epilogue<'k>) {
        let (cells, k, block) = (self.cells, self.cells.operands.k, self.encoding.block);
        let [first, end] =
            [slice, slice + 1].map(|slice| cells.table(Table::Slices, slice).load(1));
        let numbers: Vec<_> = (0..block).map(|row| self.number * block + row).collect();
        let rows: Vec<_> = numbers.iter().map(|&row| cells.row(row)).collect();
        let sums: Vec<_> = rows
            .iter()
            .map(|_| cells.accumulators(self.encoding.reach * block))
            .collect();
        let taken = cells.has_effects().then(|| k.var("taken", cells.word(0)));
        let read = |step: Val<'k>, column: Val<'k>| {
            let cell = |at: usize| {
                let (row, col) = (at / block, at % block);
                let position = |order| match (order, taken) {
                    (Order::Rows, Some(taken)) => {
                        cells.span(numbers[row]).start + taken.get() + col
                    }
                    _ => (step * (block * block) + at) * SLICE + self.place,
                };
                (row, cells.cell(&rows[row], column * block + col, position))
            };
            (0..block * block).map(cell).collect::<Vec<_>>()
        };

        let trips = BlockedLoop {
            accumulators: &sums.concat(),
            terms: unroll * block,
        };
        trips.run("step", first..end, unroll, |top| {
            let column = |(live, step): (Val<'k>, Val<'k>)| {
                let (exists, column) = self.column(step);
                (live & exists, step, exists.select(column, 0).named("col"))
            };
            let steps: Vec<_> = unrolled(top, end, 1, unroll).map(column).collect();
            let Some(taken) = taken else {
                let read = |&(live, step, column): &(Val<'k>, _, _)| (live, read(step, column));
                for (live, entries) in Vec::from_iter(steps.iter().map(read)) {
                    entries
                        .into_iter()
                        .for_each(|(row, cell)| cells.take(live, cell, &sums[row]));
                }
                return;
            };
            for (live, step, column) in steps {
                k.when(live, || {
                    for (row, cell) in read(step, column) {
                        cells.take(k.always(), cell, &sums[row]);
                    }
                    taken.set(taken.get() + block);
                });
            }
        });
        for (row, sums) in rows.iter().zip(&sums) {
            epilogue.finish_row(row.clone(), &shares(sums));
        }
    }
}

impl Slices {
    fn lines(job: Job<'_>) -> Size {
        Size::Extent(Axis::Row).div_ceil(job.encoding().block)
    }

    fn partition(&self, job: Job<'_>) -> Partition {
        Partition::new(job, Self::lines(job), self.lanes, self.groups)
    }

    /// The steps that keep about `entries` in flight in a lane.
    fn unroll(job: Job<'_>, entries: usize) -> usize {
        let Encoding { block, length, .. } = job.encoding();
        even_unroll(length, entries.div_ceil(block * block))
    }
}

impl Template for Slices {
    const NAME: &'static str = "slices";
    const HANDLES: &'static [Extra] = &[Extra::Pattern, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.sweeps_format(&[Format::Sliced, Format::Blocks, Format::Diagonals])
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let unrolls = [4, 9, 18, 36].map(|entries| Self::unroll(job, entries));
        let (lanes, groups) = ([job.group_lanes(256)], [job.groups()]);
        Self::grid(&[
            &lanes,
            &unrolls,
            &groups,
            job.on_cuda(&[0, 1]),
            job.on_cuda(&[0, 64]),
        ])
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        // Blocks leave fewer lanes, each of which must keep more in flight. There are lanes enough
        // that the fewest registers serve best.
        let unroll = Self::unroll(job, if job.encoding().block > 1 { 36 } else { 9 });
        let lanes = [256, 32].map(|lanes| job.group_lanes(lanes));
        Self::grid(&[
            &lanes,
            &[unroll, 1],
            &[job.groups()],
            &[job.streaming()],
            &[0],
        ])
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let copies = self.unroll * job.encoding().block.pow(2);
        job.check_sparse(self.lanes, &self.partition(job).groups(), copies)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (stages, partition, encoding) = (Stages::new(job), self.partition(job), job.encoding());
        let k = job.roomy_kernel("slices", self.lanes, self.registers);
        let cells = Cells::new(&k, job, self.streaming);
        let epilogue = Epilogue::new(&cells, partition.typical(job) / self.lanes * encoding.block);
        let own = partition.range(&k, k.group_id());
        epilogue.for_rows(
            own.start + cells.lane()..own.end,
            self.lanes,
            encoding.block,
            |position| {
                let number = match encoding.sorted {
                    true => cells.table(Table::Order, position).load(1),
                    false => position,
                };
                let line = Line {
                    cells: &cells,
                    encoding,
                    number: number.named("line"),
                    place: position % SLICE,
                };
                line.run(position / SLICE, self.unroll, &epilogue);
            },
        );
        epilogue.close(&stages, &partition.groups());
        stages.finish([k.finish(partition.groups())])
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let walk = Walk {
            groups: self.partition(job).groups(),
            group_size: self.lanes,
            adjacent: self.lanes.min(SLICE),
            unroll: self.unroll * job.encoding().block.pow(2),
            row_lanes: 1,
            streaming: self.streaming,
            registers: self.registers,
        };
        walk.workload(job)
    }
}
