//! Reductions over matrices that run in both directions, as in `row_sum(A .* B.t())`.
//!
//! A group takes a tile at a time. It reads each matrix along that matrix's own direction, and
//! those that run down the columns pass through shared memory. Each lane then holds `width`
//! columns of a few rows. A group keeps its rows' reductions in registers while it runs along
//! them, and its columns' while it runs down a strip that is one tile wide.

use super::accumulate::{Accumulator, BlockedLoop, Partial, Reducer};
use super::finish::Stages;
use super::frame::{Edge, Frame, Line, Pass};
use super::profiles::Crossing;
use super::resident::{Column, write_columns};
use super::staging::Staging;
use super::tiling::Residence;
use super::{generic, spaces};
use crate::kernel::ir::{Builder, Val};
use crate::plan::nest::{Axis, Level, Op};
use crate::templates::profile::Unfit;
use crate::templates::values::Values;
use crate::templates::workload::Streams;
use crate::templates::{Job, Template};
use crate::{Elem, Routine, Workload};

/// A CPU takes unaligned accesses, so its tiles can overlap, and keep their width whatever the
/// extents. That is sound only if nothing is written for a column or a cell.
fn edge(job: Job<'_>) -> Edge {
    let stores_cells = job.nest.body.stores_at(Level::Cell).next().is_some();
    match job.target.is_cpu() && !stores_cells && job.reducers(Level::Col).is_empty() {
        true => Edge::Overlapped,
        false => Edge::Clamped,
    }
}

impl Crossing {
    fn shared_bytes(&self, job: Job<'_>) -> usize {
        self.tiling().shared_bytes(job) + Staging::shared_bytes(job, self.tiling())
    }
}

impl Template for Crossing {
    const NAME: &'static str = "crossing";

    fn serves(job: Job<'_>) -> bool {
        job.suits_crossing()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        spaces::crossing(job)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        generic::crossing(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let (tiling, nest) = (self.tiling(), job.nest);
        tiling.check(job)?;
        let is_whole = |len: usize| len > 0 && len.is_multiple_of(self.width);
        Unfit::unless(
            is_whole(tiling.block()),
            "`row_lanes * rows` is a multiple of `width`",
        )?;
        match edge(job) {
            Edge::Clamped => Unfit::unless(
                is_whole(nest.rows) && is_whole(nest.cols),
                "the matrices' sides are not multiples of `width`",
            ),
            Edge::Overlapped => Unfit::unless(
                nest.rows >= tiling.block() && nest.cols >= tiling.step(),
                "the matrices are smaller than a tile",
            ),
        }?;
        let one_tile_wide = self.split == 1 || nest.cols <= tiling.step();
        Unfit::unless(
            one_tile_wide || job.reducers(Level::Col).is_empty(),
            "reducing columns needs `split` of 1, or rows that fit a tile",
        )?;
        Unfit::unless(
            self.shared_bytes(job) <= job.target.shared_bytes,
            "the tiles need more shared memory than the device has",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (tiling, stages) = (self.tiling(), Stages::new(job));
        let k = job.kernel("crossing", tiling.group_size());
        // Neighbouring tiles share cache lines, so groups follow each other along the shorter side.
        let fastest = match job.typical_extent(Axis::Row) < job.typical_extent(Axis::Col) {
            true => Axis::Row,
            false => Axis::Col,
        };
        let frame = Frame::ordered(&k, job, tiling, &stages, fastest);
        let kernel = Kernel::new(job, &frame);
        let accumulators = [&kernel.strip.accumulators[..], &kernel.totals].concat();
        let terms = kernel.steps.max(self.rows);
        frame.for_ragged_blocks(kernel.edge, &accumulators, terms, |top, lines| {
            for pass in &frame.passes {
                kernel.pass(pass, top, lines);
            }
        });
        let col_totals = write_columns(&frame, &[kernel.strip], &stages);
        frame.close(&stages, &[col_totals, kernel.totals].concat());
        stages.finish(Some(k.finish(frame.grid.groups())))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (tiling, nest, body) = (self.tiling(), job.nest, &job.nest.body);
        let direct = tiling.workload(job, Residence::Registers);
        let sweeps = body.sweeps() as f64;
        let steps = direct.steps * sweeps;
        let cells = nest.rows as f64 * nest.cols as f64;
        let reread = (sweeps - 1.0) * cells * body.loaded_bytes(Level::Cell) as f64;
        let staged = 2 * self.rows * self.width * body.crossing_arrays().count();
        let run = |len: usize, extent: usize| match len < extent {
            true => len,
            // Whole lines follow each other in memory.
            false => tiling.block() * tiling.step(),
        };
        let shortest_run = run(tiling.block(), nest.rows).min(run(tiling.step(), nest.cols));
        Workload {
            shared_bytes: self.shared_bytes(job) as f64,
            requested_bytes: direct.requested_bytes + reread,
            run_bytes: (shortest_run * body.elem().bytes()) as f64,
            steps,
            tail_steps: 0.0,
            barriers: direct.barriers + 2.0 * steps * f64::from(tiling.group_size() > 1),
            exchanges: direct.exchanges + steps * staged as f64,
            streams: Streams {
                transposed_cells: (tiling.block() * tiling.step()) as f64,
                transposed_rows: tiling.block() as f64,
                ..direct.streams
            },
            ..direct
        }
    }
}

struct Kernel<'a, 'k> {
    frame: &'a Frame<'k>,
    staging: Staging<'k>,
    edge: Edge,
    /// About how many tiles a group takes along a row.
    steps: usize,
    /// This lane's columns in the group's first tile, with their reductions.
    strip: Column<'k>,
    totals: Vec<Accumulator<'k>>,
}

/// The first of a lane's columns in the tile that starts at `left`, and whether they exist.
/// Past the end of a row they are the tile's first columns.
fn lane_cols<'k>(frame: &Frame<'k>, left: Val<'k>) -> (Val<'k>, Val<'k>) {
    if frame.tiling.lanes == 1 {
        return (left, left.builder().always());
    }
    let offset = frame.lane * frame.tiling.width;
    let inside = (frame.operands.extent(Axis::Col) - left).at_most(frame.tiling.step());
    let live = offset.lt(inside.convert(Elem::I32)).named("live_cols");
    ((left + live.select(offset, 0)).named("col"), live)
}

/// The first column of a lone lane's tile that would start at `left`, and a mask of the columns
/// that the tile before it does not have.
fn overlapped_cols<'k>(frame: &Frame<'k>, left: Val<'k>) -> (Val<'k>, Val<'k>) {
    let (k, width) = (frame.operands.k, frame.tiling.width);
    let col = left
        .at_most(frame.operands.extent(Axis::Col) - width)
        .named("col");
    let counts: Vec<_> = (1..=width).map(|count| k.int(count)).collect();
    let shared = (left - col).convert(Elem::I32);
    (col, shared.lt(Val::pack(&counts)).named("live_cols"))
}

/// The width of the accumulators of rows and totals. A CPU adds whole vectors, while a GPU saves
/// registers by combining the cells of each access first.
fn state_width(k: &Builder, width: usize) -> usize {
    if k.target().is_cpu() { width } else { 1 }
}

/// The state of a reduction over the cells at one place, or over none unless they are `live`.
fn state_of<'k>(reducer: Reducer, live: Val<'k>, cell: &mut Values<'k>) -> Partial<'k> {
    let (k, state) = (live.builder(), reducer.element(cell, cell.width));
    let width = state_width(k, cell.width);
    let state = if width == 1 {
        reducer.fold(state)
    } else {
        state
    };
    state.zip(reducer.identity(k, width), |state, none| {
        live.select(state, none)
    })
}

impl<'a, 'k> Kernel<'a, 'k> {
    fn new(job: Job<'_>, frame: &'a Frame<'k>) -> Self {
        let (k, tiling) = (frame.operands.k, frame.tiling);
        let cols = job.typical_extent(Axis::Col);
        let steps = (tiling.part_cols.unwrap_or(cols).min(cols)).div_ceil(tiling.step());
        let declare = |reducers: Vec<Reducer>, width, terms| {
            let declare = |reducer| Accumulator::new(k, reducer, width, terms);
            reducers.into_iter().map(declare).collect()
        };
        let (col, live) = lane_cols(frame, frame.first_col());
        let tiles = steps.saturating_mul(frame.lane_rows.div_ceil(tiling.rows));
        Self {
            frame,
            staging: Staging::new(frame.operands, tiling),
            edge: edge(job),
            steps,
            strip: Column {
                values: frame.uniform.in_cols(col, tiling.width),
                live,
                accumulators: declare(job.reducers(Level::Col), tiling.width, frame.lane_rows),
            },
            totals: declare(
                Reducer::totals(&job.nest.body, Level::Cell),
                state_width(k, tiling.width),
                tiles,
            ),
        }
    }

    /// Runs along the block of rows that starts at `top`.
    fn pass(&self, pass: &Pass, top: Val<'k>, lines: &mut [Line<'k>]) {
        let (frame, k, tiling) = (self.frame, self.frame.operands.k, self.frame.tiling);
        lines
            .iter_mut()
            .for_each(|line| line.values.hoist(&pass.roots, Level::Row));
        let width = state_width(k, tiling.width);
        let declare = |&reducer: &Reducer| Accumulator::new(k, reducer, width, self.steps);
        let of_rows: Vec<Vec<_>> = lines
            .iter()
            .map(|_| pass.row_reducers.iter().map(declare).collect())
            .collect();

        let tile = |left: Val<'k>| {
            let (left, col, live) = match self.edge {
                Edge::Clamped => {
                    let (col, live) = lane_cols(frame, left);
                    (left, col, live)
                }
                Edge::Overlapped => {
                    let (col, live) = overlapped_cols(frame, left);
                    (col, col, live)
                }
            };
            let mut cells = self.fetch(pass, [top, left], lines, col);
            for (accumulators, cell) in of_rows.iter().zip(&mut cells) {
                for accumulator in accumulators {
                    accumulator.merge(state_of(accumulator.reducer, live, cell));
                }
            }
            if pass.last {
                self.feed(lines, live, &mut cells);
                self.staging.store([top, left], frame, &mut cells);
            }
        };
        let (first, cols) = (frame.first_col(), frame.operands.extent(Axis::Col));
        if tiling.part_cols == Some(tiling.step()) {
            tile(first);
        } else {
            let end = (tiling.part_cols).map_or(cols, |part| (first + part).at_most(cols));
            let tiles = BlockedLoop {
                accumulators: &[&of_rows.concat()[..], &self.totals].concat(),
                terms: 1,
            };
            tiles.run("left", first..end.named("end_col"), tiling.step(), tile);
        }

        let share = |accumulator: &Accumulator<'k>| {
            let reducer = accumulator.reducer;
            (reducer, reducer.fold(accumulator.get()))
        };
        let shares: Vec<_> = of_rows.iter().flatten().map(share).collect();
        frame.reduce_rows(lines, &shares);
    }

    /// Loads what a pass needs of this lane's cells in the tile at `corner`. Every load is
    /// issued before the group waits for any.
    fn fetch(
        &self,
        pass: &Pass,
        corner: [Val<'k>; 2],
        lines: &[Line<'k>],
        col: Val<'k>,
    ) -> Vec<Values<'k>> {
        let (body, width) = (&self.frame.operands.nest.body, self.frame.tiling.width);
        let (mut crossing, mut straight) = (Vec::new(), Vec::new());
        for id in pass.needs(body) {
            match body[id].op {
                Op::Load(array) if body.crosses(array) => crossing.push((id, array)),
                Op::Load(_) => straight.push(id),
                _ => {}
            }
        }
        let loaded = self.staging.load(corner, &crossing);
        let mut column = self.frame.uniform.in_cols(col, width);
        column.hoist(&pass.roots, Level::Col);
        let cell = |line: &Line<'k>| {
            let mut cell = line.values.in_cols(col, width);
            cell.learn(&column);
            cell.fetch(&straight);
            cell
        };
        let mut cells: Vec<_> = lines.iter().map(cell).collect();
        self.staging.deliver(loaded, self.frame, &mut cells);
        cells
    }

    /// Adds a tile's cells to the columns' reductions and the totals, and stores those that run
    /// along the rows.
    fn feed(&self, lines: &[Line<'k>], live_cols: Val<'k>, cells: &mut [Values<'k>]) {
        let (k, body) = (self.frame.operands.k, &self.frame.operands.nest.body);
        for total in &self.totals {
            let states: Vec<_> = (lines.iter().zip(&mut *cells))
                .map(|(line, cell)| state_of(total.reducer, line.live & live_cols, cell))
                .collect();
            total.merge(total.reducer.merge_all(&states));
        }
        for (line, cell) in lines.iter().zip(cells) {
            for accumulator in &self.strip.accumulators {
                accumulator.add_if(line.live, cell);
            }
            if body.stores_at(Level::Cell).next().is_none() {
                continue;
            }
            body.stores_at(Level::Cell)
                .for_each(|store| _ = cell.get(store.value));
            k.when(line.live & live_cols, || {
                body.stores_at(Level::Cell)
                    .filter(|store| !body.crosses(store.array))
                    .for_each(|store| cell.write(store));
            });
        }
    }
}
