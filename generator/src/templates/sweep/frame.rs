//! The part of a main kernel that `stream`, `resident` and `crossing` share: the loop over blocks
//! of rows, and all that happens once for each row.

use std::collections::BTreeSet;
use std::ops::Range;

use super::accumulate::{Accumulator, BlockedLoop, Reducer};
use super::exchange::Share;
use super::finish::{Spill, Stages, write_results};
use super::tiling::{Grid, Tiling};
use crate::kernel::ir::{Builder, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Body, Level, Op, Store, ValueId};
use crate::templates::Job;
use crate::templates::values::{Operands, Values};

/// One visit to each cell of a row.
pub(super) struct Pass {
    /// The reductions of the row that it completes.
    pub row_reducers: Vec<Reducer>,
    /// Whether it is the last, which also stores cells and feeds columns and totals.
    pub last: bool,
    /// The values that it needs at each cell.
    pub roots: Vec<ValueId>,
}

impl Pass {
    pub fn all(body: &Body) -> Vec<Self> {
        let (phases, count) = (body.phases(), body.sweeps());
        let pass = |index: usize| {
            let mut row_reducers = Reducer::all(body, Level::Row);
            row_reducers.retain(|reducer| phases[reducer.operand.0] == index);
            let mut roots: Vec<_> = row_reducers.iter().map(|reducer| reducer.operand).collect();
            let last = index + 1 == count;
            if last {
                let others = Reducer::all(body, Level::Col)
                    .into_iter()
                    .chain(Reducer::totals(body, Level::Cell));
                roots.extend(others.map(|reducer| reducer.operand));
                roots.extend(body.stores_at(Level::Cell).flat_map(Store::operands));
            }
            Self {
                row_reducers,
                last,
                roots,
            }
        };
        (0..count).map(pass).collect()
    }

    /// Its roots and all that they are computed from, short of the reductions of earlier passes.
    pub fn needs(&self, body: &Body) -> BTreeSet<ValueId> {
        let (mut needed, mut pending) = (BTreeSet::new(), self.roots.clone());
        while let Some(id) = pending.pop() {
            if !matches!(body[id].op, Op::Reduce { .. }) && needed.insert(id) {
                pending.extend(body[id].op.operands());
            }
        }
        needed
    }
}

/// One of the rows that a lane is working on.
pub(super) struct Line<'k> {
    /// Past the last row, those of the last row.
    pub values: Values<'k>,
    /// Whether the row exists, and is this lane's to work on.
    pub live: Val<'k>,
    /// This group's part of the row's reductions.
    shares: Vec<Share<'k>>,
}

/// What becomes of a tile that would reach past the last row or column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    /// Its places outside the domain read others that are inside, and are left out.
    Clamped,
    /// It moves back until it fits, and the places that it shares with its neighbour are left out.
    Overlapped,
}

/// A main kernel's place in the grid.
pub(super) struct Frame<'k> {
    pub operands: Operands<'k>,
    pub tiling: Tiling,
    pub grid: Grid,
    pub passes: Vec<Pass>,
    /// With the uniform values hoisted.
    pub uniform: Values<'k>,
    /// This lane's place among those that share its rows, and among those that share its columns.
    pub lane: Val<'k>,
    pub row_lane: Val<'k>,
    pub row_part: Val<'k>,
    pub col_part: Val<'k>,
    /// About how many rows a lane takes in all.
    pub lane_rows: usize,
    row_spills: Vec<Spill>,
    row_totals: Vec<Accumulator<'k>>,
}

impl<'k> Frame<'k> {
    pub fn new(k: &'k Builder, job: Job<'k>, tiling: Tiling, stages: &Stages<'_>) -> Self {
        Self::ordered(k, job, tiling, stages, Axis::Col)
    }

    /// A frame in which consecutive groups take consecutive parts of the axis `fastest`.
    pub fn ordered(
        k: &'k Builder,
        job: Job<'k>,
        tiling: Tiling,
        stages: &Stages<'_>,
        fastest: Axis,
    ) -> Self {
        k.overlap_launches();
        let (body, grid) = (&job.nest.body, tiling.grid(job));
        let operands = Operands { k, nest: job.nest };
        let passes = Pass::all(body);
        let mut uniform = operands.uniform();
        passes
            .iter()
            .for_each(|pass| uniform.hoist(&pass.roots, Level::Uniform));

        let (row_part, col_part) = match (&grid.row_parts, &grid.col_parts) {
            (Size::Fixed(1), Size::Fixed(1)) => (k.int(0), k.int(0)),
            (Size::Fixed(1), _) => (k.int(0), k.group_id()),
            (row_parts, _) if fastest == Axis::Row => {
                let row_parts = k.size("row_parts", row_parts).convert(crate::Elem::I32);
                (k.group_id() % row_parts, k.group_id() / row_parts)
            }
            (_, col_parts) => {
                let col_parts = k.size("col_parts", col_parts).convert(crate::Elem::I32);
                (k.group_id() / col_parts, k.group_id() % col_parts)
            }
        };
        let (lane, row_lane) = match tiling.row_lanes {
            1 => (k.lane(), k.int(0)),
            _ => (
                (k.lane() % tiling.lanes).named("col_lane"),
                (k.lane() / tiling.lanes).named("row_lane"),
            ),
        };
        let lane_rows = job.typical(&grid.part_rows).div_ceil(tiling.row_lanes);
        let (row_spills, row_totals) = if tiling.part_cols.is_some() {
            (
                job.reducers(Level::Row)
                    .into_iter()
                    .map(|reducer| stages.spill(reducer, &grid.col_parts))
                    .collect(),
                Vec::new(),
            )
        } else {
            let totals = Reducer::totals(body, Level::Row).into_iter();
            (
                Vec::new(),
                totals
                    .map(|reducer| Accumulator::new(k, reducer, 1, lane_rows))
                    .collect(),
            )
        };
        Self {
            operands,
            tiling,
            grid,
            passes,
            uniform,
            lane,
            row_lane,
            row_part,
            col_part,
            lane_rows,
            row_spills,
            row_totals,
        }
    }

    /// The first column of this group's part.
    pub fn first_col(&self) -> Val<'k> {
        (self.operands.k.index(self.tiling.part_cols.unwrap_or(0)) * self.col_part)
            .named("first_col")
    }

    fn rows(&self) -> Range<Val<'k>> {
        let (k, rows) = (self.operands.k, self.operands.extent(Axis::Row));
        if self.grid.row_parts == Size::Fixed(1) {
            return k.index(0)..rows;
        }
        let part_rows = k.size("part_rows", &self.grid.part_rows);
        let first = (part_rows * self.row_part).named("first_row");
        first..(first + part_rows).at_most(rows).named("end_row")
    }

    fn line(&self, row: Val<'k>, live: Val<'k>) -> Line<'k> {
        Line {
            values: self.uniform.in_row(row),
            live,
            shares: Vec::new(),
        }
    }

    /// Runs `visit` on each block of this group's rows, and then writes the rows' results.
    /// Whole blocks come first, with no test of bounds; the rest go one row to a lane.
    /// `visit` adds `terms` terms for each row to `accumulators`, or settles them itself.
    pub fn for_blocks(
        &self,
        accumulators: &[Accumulator<'k>],
        terms: usize,
        visit: impl Fn(&mut [Line<'k>]),
    ) {
        let (k, tiling) = (self.operands.k, self.tiling);
        let block = |rows: Vec<(Val<'k>, Val<'k>)>| {
            let line = |(row, live)| self.line(row, live);
            let mut lines: Vec<_> = rows.into_iter().map(line).collect();
            visit(&mut lines);
            self.write_rows(lines);
        };
        if self.operands.nest.body.rank < 2 {
            return block(vec![(k.index(0), k.always())]);
        }

        let Range { start, end } = self.rows();
        let whole_end = (end - end % tiling.block()).named("whole_end");
        let accumulators = &[accumulators, &self.row_totals].concat();
        BlockedLoop {
            accumulators,
            terms: terms * tiling.rows,
        }
        .run("i", start..whole_end, tiling.block(), |i| {
            let row = |n: usize| {
                (
                    (i + self.row_lane + n * tiling.row_lanes).named("row"),
                    k.always(),
                )
            };
            block((0..tiling.rows).map(row).collect());
        });
        if tiling.block() > 1 {
            k.for_unrolled("i", whole_end..end, tiling.row_lanes, Unroll::By(1), |i| {
                let row = i + self.row_lane;
                let live = if tiling.row_lanes == 1 {
                    k.always()
                } else {
                    row.lt(end).named("live")
                };
                block(vec![(live.select(row, end - 1).named("row"), live)]);
            });
        }
    }

    /// [`Frame::for_blocks`] for a group that works on whole tiles: every block has all its lines,
    /// though some may not be live. `visit` also gets the block's first row, and adds `terms`
    /// terms in all.
    pub fn for_ragged_blocks(
        &self,
        edge: Edge,
        accumulators: &[Accumulator<'k>],
        terms: usize,
        visit: impl Fn(Val<'k>, &mut [Line<'k>]),
    ) {
        let (tiling, rows) = (self.tiling, self.rows());
        let blocks = BlockedLoop {
            accumulators: &[accumulators, &self.row_totals].concat(),
            terms,
        };
        blocks.run("top", rows.clone(), tiling.block(), |top| {
            let height = (rows.end - top).at_most(tiling.block());
            let height = height.convert(crate::Elem::I32);
            let missing = self.operands.k.int(tiling.block()) - height;
            let top = match edge {
                Edge::Clamped => top,
                Edge::Overlapped => top - missing,
            };
            let line = |n: usize| {
                let i = self.row_lane + n * tiling.row_lanes;
                let (i, live) = match edge {
                    Edge::Clamped => (i.lt(height).select(i, height - 1), i.lt(height)),
                    Edge::Overlapped => (i, missing.lt(i + 1)),
                };
                self.line((top + i).named("row"), live.named("live"))
            };
            let mut lines: Vec<_> = (0..tiling.rows).map(line).collect();
            visit(top, &mut lines);
            for line in lines {
                self.write_rows(vec![line]);
            }
        });
    }

    /// Completes a pass's reductions from this lane's `shares` of them, given line by line.
    pub fn reduce_rows(&self, lines: &mut [Line<'k>], shares: &[Share<'k>]) {
        let combined = self.tiling.row_teams().combine(self.operands.k, shares);
        let each = shares.len() / lines.len();
        for (index, (reducer, partial)) in combined.into_iter().enumerate() {
            let line = &mut lines[index / each];
            line.values.set(reducer.id, partial.result());
            line.shares.push((reducer, partial));
        }
    }

    fn write_rows(&self, mut lines: Vec<Line<'k>>) {
        let (k, body) = (self.operands.k, &self.operands.nest.body);
        if !body.reduces_to(Level::Row) {
            return;
        }
        // A block is either one line, or several that are all live.
        k.when(self.lane.eq(0) & lines[0].live, || {
            if self.tiling.part_cols.is_some() {
                for line in &lines {
                    for (spill, &(_, partial)) in self.row_spills.iter().zip(&line.shares) {
                        spill.store(self.col_part, line.values.row, partial);
                    }
                }
                return;
            }
            let targets: Vec<_> = body
                .stores_at(Level::Row)
                .map(|store| store.value)
                .collect();
            lines
                .iter_mut()
                .for_each(|line| line.values.fetch(&targets));
            for line in lines {
                write_results(line.values, Level::Row, &[], &self.row_totals);
            }
        });
    }

    /// Ends the kernel, whose lanes also hold these totals.
    pub fn close(&self, stages: &Stages<'_>, totals: &[Accumulator<'k>]) {
        stages.close_totals(
            self.operands,
            &[totals, &self.row_totals].concat(),
            &self.grid.groups(),
        );
    }
}
