//! What changes when a CPU's lane has whole compressed rows to itself.
//!
//! No other lane waits while it walks a long row, so rows are not cut into pieces. Groups are few,
//! and so must hold equal work.

use std::ops::Range;

use vcl_sparse::layout::Table;

use super::cells::Cells;
use crate::Elem;
use crate::kernel::ir::{Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::templates::sweep::accumulate::{Accumulator, BlockedLoop};
use crate::templates::values::Values;

/// What starting and finishing a row costs, in entries.
const ROW_COST: usize = 4;

/// This group's rows, if all groups take about the same cost. Each end is found by bisection.
pub(super) fn even_rows<'k>(cells: &Cells<'k>, groups: &Size) -> Range<Val<'k>> {
    let k = cells.operands.k;
    let rows = cells.operands.extent(Axis::Row).convert(Elem::U32);
    let cost_before = |row: Val<'k>| {
        let entries = cells.table(Table::Starts, row).load(1);
        entries.convert(Elem::U64) + row.convert(Elem::U64) * ROW_COST
    };
    let (total, groups) = (
        cost_before(rows),
        k.size("groups", groups).convert(Elem::U64),
    );
    let group = k.group_id().convert(Elem::U64);
    let ends = [("first", group), ("last", group + 1)]
        .map(|(name, group)| (k.var(name, cells.word(0)), total * group / groups));
    k.for_unrolled(
        "halving",
        cells.word(0)..cells.word(31),
        1,
        Unroll::By(1),
        |halving| {
            for (row, cost) in ends {
                let later = (row.get() + (cells.word(1 << 30) >> halving)).at_most(rows);
                row.set(cost_before(later).le(cost).select(later, row.get()));
            }
        },
    );
    ends[0].0.get()..ends[1].0.get()
}

/// Adds a row's entries to its sums. Each run of `unroll` is summed apart first, so that runs overlap.
pub(super) fn walk<'k>(
    cells: &Cells<'k>,
    row: &Values<'k>,
    entries: Range<Val<'k>>,
    unroll: usize,
    sums: &[Accumulator<'k>],
) {
    let take = |entry, sums: &[Accumulator<'k>]| {
        let mut cell = cells.compressed_cell(row, entry);
        sums.iter().for_each(|sum| sum.add(&mut cell));
    };
    let rest = (entries.start + (entries.end - entries.start) / unroll * unroll).named("rest");
    let runs = BlockedLoop {
        accumulators: sums,
        terms: 1,
    };
    runs.run("run", entries.start..rest, unroll, |first| {
        let parts = cells.accumulators(unroll);
        (0..unroll).for_each(|nth| take(first + nth, &parts));
        sums.iter()
            .zip(parts)
            .for_each(|(sum, part)| sum.merge(part.get()));
    });
    let k = cells.operands.k;
    k.for_unrolled("entry", rest..entries.end, 1, Unroll::By(1), |entry| {
        take(entry, sums)
    });
}
