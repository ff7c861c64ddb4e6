//! A sparse nest's values in a kernel. Rows, columns and entries are counted in `u32`.

use std::ops::Range;

use vcl_sparse::layout::Table;

use crate::Elem;
use crate::kernel::ir::{Builder, Effect, INDEX, Ptr, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level, Op, Order, ValueId};
use crate::templates::Job;
use crate::templates::sweep::accumulate::{Accumulator, BlockedLoop, Reducer};
use crate::templates::sweep::exchange::Share;
use crate::templates::sweep::finish::{Stages, write_results};
use crate::templates::values::{Operands, Values};

/// A place in an array, moved on by a `u32`.
pub(super) fn at<'k>(start: Ptr<'k>, distance: Val<'k>) -> Ptr<'k> {
    start.at(distance.convert(INDEX))
}

/// What a kernel reads of a pattern and computes at its entries.
pub(super) struct Cells<'k> {
    pub operands: Operands<'k>,
    /// The sums of each row.
    pub sums: Vec<Reducer>,
    /// The values that an entry needs.
    roots: Vec<ValueId>,
    uniform: Values<'k>,
    /// Whether the matrix is read so that caches let go of it first, and keep the vector.
    streaming: bool,
}

impl<'k> Cells<'k> {
    pub fn new(k: &'k Builder, job: Job<'k>, streaming: usize) -> Self {
        k.overlap_launches();
        let (operands, body) = (Operands { k, nest: job.nest }, &job.nest.body);
        let sums = Reducer::all(body, Level::Row);
        let stored = body.stores_at(Level::Cell).map(|store| store.value);
        let roots: Vec<_> = sums.iter().map(|sum| sum.operand).chain(stored).collect();
        let mut uniform = operands.uniform();
        uniform.hoist(&roots, Level::Uniform);
        let streaming = streaming > 0 && job.target.capabilities.inline_ptx;
        Self {
            operands,
            sums,
            roots,
            uniform,
            streaming,
        }
    }

    /// This lane's number in its group.
    pub fn lane(&self) -> Val<'k> {
        self.operands.k.lane().convert(Elem::U32)
    }

    pub fn word(&self, value: usize) -> Val<'k> {
        self.operands.k.constant(Elem::U32, value as f64)
    }

    /// An element of a table.
    pub fn table(&self, table: Table, position: Val<'k>) -> Ptr<'k> {
        at(
            self.operands.start(self.operands.nest.body.table(table)),
            position,
        )
    }

    /// The bits of an element that the kernel reads only once.
    pub fn read_once(&self, place: Ptr<'k>) -> Val<'k> {
        let (ty, elem) = match place.elem() {
            _ if !self.streaming => return place.load_bits(1),
            Elem::F32 => ("f32", Elem::F32),
            Elem::F64 => ("f64", Elem::F64),
            Elem::F16 | Elem::Bf16 => ("u16", Elem::U32),
            _ => ("u32", Elem::U32),
        };
        let (k, text) = (self.operands.k, format!("ld.global.cs.{ty} %0, [%1];"));
        let value = k.output("streamed", elem);
        k.asm(text, Effect::Memory, &[value], &[place.address()]);
        value.get()
    }

    /// Gives the place `offset` along each line of a dense factor, whose lines follow each other along
    /// an axis. That takes one multiplication of 32 bits.
    pub fn lines(
        &self,
        array: usize,
        axis: Axis,
        offset: Val<'k>,
    ) -> impl Fn(Val<'k>) -> Ptr<'k> + use<'k> {
        let wide = |value: Val<'k>| value.convert(Elem::U32).convert(Elem::U64);
        let (first, pitch) = (
            at(self.operands.start(array), offset),
            wide(self.operands.stride(array, axis)),
        );
        move |line| at(first, wide(line) * pitch)
    }

    /// The entries of a row.
    pub fn span(&self, row: Val<'k>) -> Range<Val<'k>> {
        let [start, end] = [row, row + 1].map(|row| self.table(Table::Starts, row).load(1));
        start.named("start")..end.named("end")
    }

    /// A row's values, with those that its entries share computed.
    pub fn row(&self, row: Val<'k>) -> Values<'k> {
        let mut values = self.bare_row(row);
        values.hoist(&self.roots, Level::Row);
        values
    }

    /// A row's values, with nothing computed yet.
    pub fn bare_row(&self, row: Val<'k>) -> Values<'k> {
        self.uniform.in_row(row.convert(INDEX))
    }

    /// Whether what an entry computes depends on its row.
    pub fn needs_rows(&self) -> bool {
        let body = &self.operands.nest.body;
        let mut needed = vec![false; body.values.len()];
        self.roots.iter().for_each(|root| needed[root.0] = true);
        let strided =
            |array: usize| body.arrays[array].level == Level::Cell && !body.holds_entries(array);
        let mut found = body
            .stores_at(Level::Cell)
            .any(|store| strided(store.array));
        for (at, value) in body.values.iter().enumerate().rev() {
            if needed[at] {
                found |= value.level == Level::Row
                    || matches!(value.op, Op::Dot { .. })
                    || value.op.arrays().into_iter().any(strided);
                value
                    .op
                    .operands()
                    .iter()
                    .for_each(|id| needed[id.0] = true);
            }
        }
        found
    }

    /// Whether computing an entry that does not exist could write, or read outside an array.
    pub fn has_effects(&self) -> bool {
        let body = &self.operands.nest.body;
        let mut ops = body.values.iter().map(|value| value.op);
        body.stores_at(Level::Cell).next().is_some()
            || ops.any(|op| matches!(op, Op::Check { .. } | Op::Entry(Order::Rows)))
    }

    /// The values at one entry of a row, with its loads issued. `position` gives its place in an order.
    pub fn cell(
        &self,
        row: &Values<'k>,
        col: Val<'k>,
        position: impl Fn(Order) -> Val<'k>,
    ) -> Values<'k> {
        let (body, mut cell) = (&self.operands.nest.body, row.in_cols(col.convert(INDEX), 1));
        for (id, value) in body.values.iter().enumerate() {
            match value.op {
                Op::Entry(order) => cell.set(ValueId(id), position(order).convert(Elem::U64)),
                Op::Gather { array, offset, .. }
                    if body.holds_entries(array) && !body.writes(array) =>
                {
                    let place = at(self.operands.start(array), cell.get(offset));
                    let bits = self.read_once(place);
                    cell.set(
                        ValueId(id),
                        if place.elem().is_half() {
                            bits.widen(place.elem())
                        } else {
                            bits
                        },
                    );
                }
                _ => {}
            }
        }
        cell.fetch(&self.roots);
        cell
    }

    /// [`Cells::cell`] in compressed rows.
    pub fn compressed_cell(&self, row: &Values<'k>, entry: Val<'k>) -> Values<'k> {
        let col = self.read_once(self.table(Table::Columns, entry));
        self.cell(row, col.named("col"), |_| entry)
    }

    /// Adds an entry to its row's sums, or stores it, if it is `live`.
    pub fn take(&self, live: Val<'k>, mut cell: Values<'k>, sums: &[Accumulator<'k>]) {
        sums.iter().for_each(|sum| sum.add_if(live, &mut cell));
        self.operands.k.when(live, || cell.write_all(Level::Cell));
    }

    /// Accumulators for a row's sums, in which a lane adds about `terms` terms.
    pub fn accumulators(&self, terms: usize) -> Vec<Accumulator<'k>> {
        let new = |&sum: &Reducer| Accumulator::new(self.operands.k, sum, 1, terms);
        self.sums.iter().map(new).collect()
    }

    /// Takes every `step`th of a compressed row's `entries`, `unroll` at a time.
    pub fn run_along(
        &self,
        row: &Values<'k>,
        entries: Range<Val<'k>>,
        [step, unroll]: [usize; 2],
        sums: &[Accumulator<'k>],
    ) {
        let trips = BlockedLoop {
            accumulators: sums,
            terms: unroll,
        };
        trips.run("entry", entries.clone(), step * unroll, |first| {
            let places = unrolled(first, entries.end, step, unroll);
            let cells: Vec<_> = places
                .map(|(live, entry)| (live, self.compressed_cell(row, entry)))
                .collect();
            for (live, mut cell) in cells {
                sums.iter().for_each(|sum| sum.add_if(live, &mut cell));
            }
        });
    }
}

/// The `count` places from `first` on that lie `step` apart, each with whether it is before `end`.
/// One that is not stands at `first`, so that it can be read all the same.
pub(super) fn unrolled<'k>(
    first: Val<'k>,
    end: Val<'k>,
    step: usize,
    count: usize,
) -> impl Iterator<Item = (Val<'k>, Val<'k>)> {
    (0..count).map(move |nth| {
        let place = first + nth * step;
        let live = if nth == 0 {
            first.builder().always()
        } else {
            place.lt(end)
        };
        (live, live.select(place, first))
    })
}

/// What each of some accumulators has taken in.
pub(super) fn shares<'k>(sums: &[Accumulator<'k>]) -> Vec<Share<'k>> {
    sums.iter().map(|sum| (sum.reducer, sum.get())).collect()
}

/// The work that follows a row's sums: its stores, and its part in the totals.
pub(super) struct Epilogue<'k> {
    operands: Operands<'k>,
    totals: Vec<Accumulator<'k>>,
}

impl<'k> Epilogue<'k> {
    /// For lanes that each finish about `rows` rows.
    pub fn new(cells: &Cells<'k>, rows: usize) -> Self {
        let operands = cells.operands;
        let totals = Reducer::totals(&operands.nest.body, Level::Row).into_iter();
        let totals = totals.map(|total| Accumulator::new(operands.k, total, 1, rows));
        Self {
            operands,
            totals: totals.collect(),
        }
    }

    /// Runs `visit` for every `step`th of some rows. Each visit finishes up to `each` in a lane.
    pub fn for_rows(
        &self,
        rows: Range<Val<'k>>,
        step: usize,
        each: usize,
        visit: impl FnOnce(Val<'k>),
    ) {
        BlockedLoop {
            accumulators: &self.totals,
            terms: each,
        }
        .run("top", rows, step, visit);
    }

    pub fn finish_row(&self, row: Values<'k>, sums: &[Share<'k>]) {
        write_results(row, Level::Row, sums, &self.totals);
    }

    /// Ends the kernel.
    pub fn close(&self, stages: &Stages<'_>, groups: &Size) {
        stages.close_totals(self.operands, &self.totals, groups);
    }
}
