//! Each group takes an equal share of the entries, in whole rows.
//!
//! Its lanes first compute the terms side by side, whatever rows they belong to, and leave them in
//! shared memory. Then the rows divide the lanes among themselves, and add up their terms.

use vcl_sparse::layout::{Format, SHARE_ENTRIES, SHARE_ROWS, Table};

use super::cells::{Cells, Epilogue, at, shares, unrolled};
use super::grid::BUSY_LANES;
use super::pieces::Pieces;
use super::walk::Walk;
use crate::kernel::ir::{Ptr, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Level;
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::sweep::accumulate::{Accumulator, Partial, Reducer};
use crate::templates::sweep::finish::Stages;
use crate::templates::{Extra, Job, Template};
use crate::{Elem, Routine, Workload};

/// The most lanes that add up the terms of one row.
const LOG2_TEAM: usize = 5;

/// The most starts of rows that a lane keeps in registers.
const EARLY_BOUNDS: usize = 4;

parameters! {
    Shares {
        /// Lanes in a group.
        lanes,
        /// Entries that a lane takes at a time.
        unroll,
        /// 1 if CUDA reads the matrix so that caches let go of it first.
        streaming,
        /// The registers that a CUDA compiler may give a lane; with 0, it decides.
        registers,
    }
}

/// One group's share.
struct Share<'a, 'k> {
    cells: &'a Cells<'k>,
    profile: &'a Shares,
    first_row: Val<'k>,
    rows: Val<'k>,
    first_entry: Val<'k>,
    entries: Val<'k>,
    /// Where each row's terms start, and where the last one's end.
    bounds: Ptr<'k>,
    /// For each of a row's sums.
    terms: Vec<Ptr<'k>>,
}

fn merge_from<'k>(sums: &[Accumulator<'k>], arrays: &[Ptr<'k>], position: Val<'k>) {
    for (sum, &array) in sums.iter().zip(arrays) {
        sum.merge(Partial {
            value: at(array, position).load(1),
            index: None,
        });
    }
}

impl<'k> Share<'_, 'k> {
    /// Runs `visit` for each number below `count`, in some lane.
    fn each(&self, count: Val<'k>, visit: impl FnOnce(Val<'k>)) {
        let (k, lane) = (self.cells.operands.k, self.cells.lane());
        k.for_unrolled("n", lane..count, self.profile.lanes, Unroll::By(1), visit);
    }

    /// Starts to read where the rows begin among so many terms, and gives the code that stores that
    /// in `bounds`. A GPU can compute the terms in between, and so waits for memory once less.
    fn read_bounds(&self, terms: Val<'k>) -> impl Fn() {
        let (cells, lanes) = (self.cells, self.profile.lanes);
        let read = move |row: Val<'k>| cells.table(Table::Starts, self.first_row + row).load(1);
        let store = move |row: Val<'k>, start: Val<'k>| {
            at(self.bounds, row).store(start - self.first_entry);
        };
        let early = (0..SHARE_ROWS)
            .step_by(lanes)
            .filter(|_| lanes >= SHARE_ROWS / EARLY_BOUNDS);
        let early = early.map(|first| cells.lane() + first);
        let early: Vec<_> = early
            .map(|row| (row, read(row.at_most(self.rows))))
            .collect();
        move || {
            let k = cells.operands.k;
            for &(row, start) in &early {
                k.when(row.lt(self.rows), || store(row, start));
            }
            if early.is_empty() {
                self.each(self.rows, |row| store(row, read(row)));
            }
            k.when(k.lane().eq(0), || at(self.bounds, self.rows).store(terms));
        }
    }

    /// The number within the share of the row that a term belongs to.
    fn row_of(&self, term: Val<'k>) -> Val<'k> {
        (0..SHARE_ROWS.ilog2())
            .rev()
            .fold(self.cells.word(0), |row, bit| {
                let later = (row + (1usize << bit)).at_most(self.rows - 1);
                at(self.bounds, later).load(1).le(term).select(later, row)
            })
    }

    fn compute_terms(&self, count: Val<'k>) {
        let (cells, Shares { lanes, unroll, .. }) = (self.cells, *self.profile);
        let (k, needs_rows) = (cells.operands.k, cells.needs_rows());
        k.for_unrolled(
            "term",
            cells.lane()..count,
            lanes * unroll,
            Unroll::By(1),
            |first| {
                let read = |(_, term): (Val<'k>, Val<'k>)| {
                    let row = if needs_rows {
                        self.first_row + self.row_of(term)
                    } else {
                        cells.word(0)
                    };
                    (
                        term,
                        cells.compressed_cell(&cells.bare_row(row), self.first_entry + term),
                    )
                };
                let read: Vec<_> = unrolled(first, count, lanes, unroll).map(read).collect();
                for (term, mut cell) in read {
                    // A place that is not live repeats this lane's first term.
                    for (sum, &terms) in cells.sums.iter().zip(&self.terms) {
                        at(terms, term).store(cell.get(sum.operand));
                    }
                }
            },
        );
    }

    /// Adds up each row's terms, and finishes the rows.
    fn sum_rows(&self, epilogue: &Epilogue<'k>) {
        let (cells, k) = (self.cells, self.cells.operands.k);
        let doublings =
            (1..=LOG2_TEAM).map(|log2| self.rows.le(SHARE_ROWS >> log2).cast(Elem::U32));
        let log2_team = doublings.fold(cells.word(0), |sum, one| sum + one);
        let team = (cells.word(1) << log2_team).named("team");
        let partials = cells
            .sums
            .iter()
            .map(|sum| k.shared("partials", sum.elem, SHARE_ROWS));
        let partials: Vec<_> = partials.collect();
        k.barrier();
        self.each(self.rows << log2_team, |member| {
            let (row, sums) = (member >> log2_team, cells.accumulators(1));
            let [start, end] = [row, row + 1].map(|row| at(self.bounds, row).load(1));
            let terms = start + (member & (team - 1))..end;
            k.for_unrolled("term", terms, team, Unroll::By(4), |term| {
                merge_from(&sums, &self.terms, term)
            });
            for (sum, &partials) in sums.iter().zip(&partials) {
                at(partials, member).store(sum.get().value);
            }
        });
        k.barrier();
        self.each(self.rows, |row| {
            let (first, sums) = (row << log2_team, cells.accumulators(1));
            k.for_unrolled("member", first..first + team, 1, Unroll::By(4), |member| {
                merge_from(&sums, &partials, member)
            });
            epilogue.finish_row(cells.bare_row(self.first_row + row), &shares(&sums));
        });
    }
}

impl Shares {
    /// A matrix of no rows has none. Its one group then finds both ends in the table's one item.
    fn count(job: Job<'_>) -> Size {
        job.table_len(Table::Shares).div_ceil(2).minus(1)
    }

    fn of(job: Job<'_>, lanes: usize) -> Self {
        let lanes = job.group_lanes(lanes);
        let unroll = if job.target.is_cpu() {
            1
        } else {
            (SHARE_ENTRIES / lanes).min(8)
        };
        Self {
            lanes,
            unroll,
            streaming: job.streaming(),
            registers: 0,
        }
    }

    fn shared_bytes(job: Job<'_>) -> usize {
        let sums = Reducer::all(&job.nest.body, Level::Row);
        let bytes: usize = sums.iter().map(|sum| sum.bytes()).sum();
        (SHARE_ENTRIES + SHARE_ROWS) * bytes + 8 * SHARE_ROWS
    }
}

impl Template for Shares {
    const NAME: &'static str = "shares";
    const HANDLES: &'static [Extra] = &[Extra::Pattern, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.sweeps_format(&[Format::Balanced])
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let vary = |lanes| {
            let it = Self::of(job, lanes);
            Self::grid(&[
                &[it.lanes],
                &[1, it.unroll],
                job.on_cuda(&[0, 1]),
                job.on_cuda(&[0, 64]),
            ])
        };
        [128, 256, 512].into_iter().flat_map(vary).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let mut first = Self::of(job, 256);
        // A large matrix is bound by its scattered reads, which doubles keep up with one at a time.
        if first.streaming > 0 && job.nest.body.elem().bytes() > 4 {
            first.unroll = 1;
        } else if job.class_rows() >= job.target.units * BUSY_LANES / 2 {
            first.registers = job.registers();
        }
        vec![first, Self::of(job, 256), Self::of(job, 32)]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        job.check_sparse(self.lanes, &Self::count(job), self.unroll)?;
        Unfit::unless(
            Self::shared_bytes(job) + self.lanes * job.exchange_bytes() <= job.target.shared_bytes,
            "the group needs more shared memory than the device has",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let stages = Stages::new(job);
        let (pieces, first) = Pieces::of_sums(job, &stages, self.streaming).unzip();
        let k = job.roomy_kernel("shares", self.lanes, self.registers);
        let cells = Cells::new(&k, job, self.streaming);
        let epilogue = Epilogue::new(&cells, 1);
        let (number, count) = (
            k.group_id().convert(Elem::U32),
            k.size("shares", &Self::count(job)),
        );
        let ends = [number, (number + 1).at_most(count.convert(Elem::U32))];
        let [start, end] = ends.map(|end| cells.table(Table::Shares, end * 2).load(2).elements());
        let terms = cells
            .sums
            .iter()
            .map(|sum| k.shared("terms", sum.elem, SHARE_ENTRIES));
        let share = Share {
            cells: &cells,
            profile: self,
            first_row: start[0].named("first_row"),
            rows: (end[0] - start[0]).named("rows"),
            first_entry: start[1].named("first_entry"),
            entries: (end[1] - start[1]).named("entries"),
            bounds: k.shared("bounds", Elem::U32, SHARE_ROWS + 1),
            terms: terms.collect(),
        };

        // A long row is a share by itself, whose terms are the sums of its pieces.
        let (span, mut computed, mut terms) = (start[1]..end[1], share.entries, share.entries);
        if let Some(pieces) = &pieces {
            let (is_long, slots) = (pieces.is_long(&span), pieces.slots(&span));
            computed = is_long.select(cells.word(0), share.entries);
            terms = is_long.select(slots.end - slots.start, share.entries);
            share.each(terms - computed, |piece| {
                for (nth, &terms) in share.terms.iter().enumerate() {
                    at(terms, piece).store(pieces.sum(nth, slots.start + piece).load(1));
                }
            });
        }
        let store_bounds = share.read_bounds(terms);
        if cells.needs_rows() {
            store_bounds();
            k.barrier();
            share.compute_terms(computed);
        } else {
            share.compute_terms(computed);
            store_bounds();
        }
        share.sum_rows(&epilogue);
        let groups = Self::count(job).at_least(1);
        epilogue.close(&stages, &groups);
        stages.finish(first.into_iter().chain([k.finish(groups)]))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let walk = Walk {
            groups: Self::count(job),
            group_size: self.lanes,
            adjacent: self.lanes,
            unroll: self.unroll,
            row_lanes: 0,
            streaming: self.streaming,
            registers: self.registers,
        };
        Workload {
            shared_bytes: Self::shared_bytes(job) as f64,
            barriers: 2.0,
            exchanges: (2 * SHARE_ENTRIES / self.lanes) as f64,
            ..walk.workload(job)
        }
    }
}
