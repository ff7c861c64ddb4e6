//! The `host` device: runs a nest on the processor, with nothing to compile.
//!
//! A body is scheduled as passes, each of which applies one operation at a time to a tile
//! that fits in cache. The domain is halved recursively into tasks at points that depend on
//! its sizes alone, and partial reductions are merged on the way back, so long sums are
//! pairwise and the bits do not depend on the number of threads.

mod elementwise;
mod fused;
#[cfg(target_arch = "x86_64")]
mod gemm;
mod indirect;
mod lane;
mod lines;
mod math;
#[cfg(target_arch = "x86_64")]
mod matvec;
mod memory;
mod panel;
mod pass;
mod product;
mod reduce;
mod registers;
mod scatter;
mod schedule;
mod simd;
mod sort;
mod sparse;
#[cfg(test)]
mod tests;
mod threads;
mod tile;
mod unfolded;
#[cfg(target_arch = "x86_64")]
mod vector;
mod window;

use std::ops::Range;

use vcl_generator::plan::nest::{ArrayType, Axis, Body, Level, Op, ValueId};
use vcl_generator::{Nest, Number};
use vcl_sparse::layout::Structure;

use memory::{Places, Slot};
use pass::Pass;
use schedule::Schedule;
use threads::Threads;
use tile::Extent;
use window::Windows;

/// Cells in a tile: enough to repay interpreting it, and few enough to stay near the core.
const TILE: usize = 4096;
/// The tile where an operand is transposed, with long runs both ways. Its width is not a power
/// of two, so that a column spreads over the cache's sets.
const CROSSWISE: Extent = Extent {
    height: 128,
    width: 144,
};
/// Cells that repay the cost of a task.
const TASK: usize = 1 << 16;
/// The most cells of a brief nest.
const BRIEF: usize = 1 << 20;
/// Cells of a block of rows that stays in the second-level cache between sweeps.
const RESIDENT: usize = 1 << 14;

/// Carries out a nest. `arrays` has the start of the storage of each of
/// [`Nest::arrays`], and `inputs` the value of each of [`Nest::inputs`].
///
/// # Safety
///
/// Each storage must be aligned for its type and hold every element that the nest reaches,
/// initialised if it is read. Until this returns, nothing else may write those elements, nor
/// read those that the nest stores. The body must keep the planner's guarantees.
pub unsafe fn run(nest: &Nest, arrays: &[*mut u8], inputs: &[Number]) {
    // SAFETY: passed on from the caller.
    unsafe { run_on(Threads::Pool, nest, arrays, inputs) }
}

/// [`run`] for a nest that [`is_brief`], in up to `shares` parts, on the calling thread and a pool's.
///
/// # Safety
///
/// As for [`run`].
pub unsafe fn run_brief(
    pool: &rayon::ThreadPool,
    shares: usize,
    nest: &Nest,
    arrays: &[*mut u8],
    inputs: &[Number],
) {
    let threads = Threads::Shares(shares, pool);
    // SAFETY: passed on from the caller.
    unsafe { run_on(threads, nest, arrays, inputs) }
}

/// Whether handing this nest to a pool, and sleeping until it is done, would be much of its cost.
pub fn is_brief(nest: &Nest) -> bool {
    let entries = nest.pattern.as_ref().map(|it| it.entries + nest.rows);
    let cells = nest
        .rows
        .saturating_mul(nest.cols)
        .saturating_mul(nest.members());
    nest.body.line_op().is_none()
        && nest.body.panel().is_none()
        && nest.body.factors().is_none()
        && entries.unwrap_or(cells) <= BRIEF
}

unsafe fn run_on(threads: Threads<'_>, nest: &Nest, arrays: &[*mut u8], inputs: &[Number]) {
    // SAFETY: a flag is one initialised byte.
    let stopped = |array: usize| unsafe { *arrays[array].add(nest.arrays[array].offset) != 0 };
    if nest.body.guard_arrays().any(stopped) {
        return;
    }
    if nest.body.line_op().is_some() {
        // SAFETY: the caller's promises cover the nests that it makes of this one, with their scratch.
        return unsafe {
            lines::run(nest, arrays, |part, arrays| {
                run_on(threads, part, arrays, inputs)
            })
        };
    }
    if nest.body.panel().is_some() {
        // SAFETY: the caller's promises cover the nests that it makes of this one, with their scratch.
        return unsafe {
            panel::run(nest, arrays, inputs, |part, arrays| {
                run_on(threads, part, arrays, inputs)
            })
        };
    }
    let starts = Starts(arrays);
    // SAFETY: the caller's promises are those that `Places::new` asks for.
    let places = |member| unsafe { Places::new(nest, member, starts.get(), inputs) };
    if let Some(windows) = Windows::of(nest, inputs) {
        return (0..nest.members()).for_each(|member| windows.run(threads, &places(member)));
    }
    let schedule = Schedule::of(&nest.body);
    let structure = nest.pattern.as_ref().map(|it| it.structure.get());
    let work = Work {
        nest,
        structure: structure.as_deref(),
        schedule: &schedule,
        blocking: &Blocking::of(nest),
        threads,
    };
    work.members(0..nest.members(), &places);
}

/// The start of each array's storage.
struct Starts<'a>(&'a [*mut u8]);

// SAFETY: they are only addresses, and each member of a batch writes elements of its own.
unsafe impl Sync for Starts<'_> {}

impl Starts<'_> {
    fn get(&self) -> &[*mut u8] {
        self.0
    }
}

/// How many members of a batch repay the cost of a task.
fn task_members(nest: &Nest) -> usize {
    // A product's multiply-adds are far cheaper than cells that are interpreted.
    let cells = nest
        .rows
        .saturating_mul(nest.cols)
        .saturating_mul(1 + nest.depth / 16);
    (TASK / cells.max(1)).max(1)
}

/// Whether [`run`] may divide this nest among the threads of the current rayon pool.
pub fn is_parallel(nest: &Nest) -> bool {
    if nest.body.panel().is_some() {
        return panel::is_parallel(nest)
            || nest.rows.saturating_mul(nest.cols.max(nest.depth)) > TASK;
    }
    let task = Blocking::of(nest).task;
    if nest.members() > task_members(nest)
        || nest.body.line_op().is_some() && lines::is_parallel(nest)
    {
        return true;
    }
    if nest.pattern.is_some() && nest.body.factors().is_none() {
        return nest.rows > task.height || nest.cols > TASK;
    }
    nest.rows > task.height || nest.cols > task.width || nest.depth > product::TASK_DEPTH
}

/// A rectangle of the domain.
#[derive(Clone, Debug)]
struct Region {
    rows: Range<usize>,
    cols: Range<usize>,
}

impl Region {
    /// The positions that values of a level have within it.
    fn at(&self, level: Level) -> Self {
        let span = |axis, range: &Range<usize>| {
            if level.varies(axis) {
                range.clone()
            } else {
                0..1
            }
        };
        Self {
            rows: span(Axis::Row, &self.rows),
            cols: span(Axis::Col, &self.cols),
        }
    }

    fn extent(&self) -> Extent {
        Extent {
            height: self.rows.len(),
            width: self.cols.len(),
        }
    }

    /// The positions that are in both.
    fn shared_with(&self, other: &Self) -> Self {
        let shared = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        Self {
            rows: shared(&self.rows, &other.rows),
            cols: shared(&self.cols, &other.cols),
        }
    }

    /// Cuts an axis, which is longer than `unit`, near its middle at a multiple of `unit`.
    fn halves(&self, axis: Axis, unit: usize) -> [Self; 2] {
        let cut = |range: &Range<usize>| {
            let middle = range.start + range.len().div_ceil(unit) / 2 * unit;
            [range.start..middle, middle..range.end]
        };
        match axis {
            Axis::Row => cut(&self.rows).map(|rows| Self {
                rows,
                cols: self.cols.clone(),
            }),
            Axis::Col => cut(&self.cols).map(|cols| Self {
                rows: self.rows.clone(),
                cols,
            }),
        }
    }
}

/// Consecutive pieces of a range, all but the last of this length.
fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range
        .step_by(len)
        .map(move |start| start..end.min(start + len))
}

/// How a domain is cut up.
struct Blocking {
    /// The most that one task takes.
    task: Extent,
    /// The cells that an operation takes at once.
    tile: Extent,
    /// Rows are halved at multiples of this many.
    cut: usize,
}

impl Blocking {
    fn of(nest: &Nest) -> Self {
        let cols = nest.cols.max(1);
        let entries = nest
            .pattern
            .as_ref()
            .filter(|_| nest.body.factors().is_none());
        // An entry costs several times what a cell does, since its column is read and followed.
        let cells = entries.map(|it| (4 + nest.depth / 8) * it.entries.max(1));
        if let Some(cells) = cells.or(nest.body.segment.map(|_| cols)) {
            // A task takes as many rows as hold its share of the cells, at their mean length.
            let height = (TASK / cells.div_ceil(nest.rows.max(1))).clamp(1, TILE);
            let [task, tile] =
                [(height, TASK), (1, TILE)].map(|(height, width)| Extent { height, width });
            return Self { task, tile, cut: 1 };
        }
        let crosswise =
            |array: &ArrayType| array.level == Level::Cell && array.unit == Some(Axis::Row);
        let is_product = nest.body.factors().is_some();
        let (cells, widest) = if !is_product && nest.body.arrays.iter().any(crosswise) {
            (CROSSWISE.area(), CROSSWISE.width)
        } else {
            (TILE, TILE / nest.rows.clamp(1, 4) / 32 * 32)
        };
        let width = cols.min(widest);
        // A pass that fills no registers needs no small tiles to stay in cache.
        let cells = if width == cols && only_reduces_rows(&nest.body) {
            4 * cells
        } else {
            cells
        };
        let height = (cells / width).min(256);
        let tile = Extent {
            height: (height - height % reduce::BAND).max(height % reduce::BAND),
            width,
        };
        let reduces_columns = nest.body.reduces_to(Level::Col);
        let task = if is_product {
            product::task(nest)
        } else {
            // A task pays for its own partial columns, so it needs enough rows to repay them.
            let least = if reduces_columns { 64 } else { 1 };
            let height = (TASK / cols).max(least).next_multiple_of(tile.height);
            let width = (TASK / height.min(nest.rows).max(1)).max(2 * TILE);
            Extent { height, width }
        };
        let cut = if is_product || reduces_columns {
            task.height
        } else {
            tile.height
        };
        // The rows of a scatter take effect in order.
        let whole = Extent {
            height: usize::MAX,
            width: usize::MAX,
        };
        let task = if nest.body.scatter.is_some() {
            whole
        } else {
            task
        };
        Self { task, tile, cut }
    }
}

/// Whether all that a body does with cells is to reduce rows of them, or of their products, as
/// they lie in memory.
fn only_reduces_rows(body: &Body) -> bool {
    let is_borrowed = |id: ValueId| match body[id].op {
        Op::Load(array) => {
            let ArrayType { elem, unit, .. } = body.arrays[array];
            !elem.is_half() && unit == Some(Axis::Col)
        }
        _ => false,
    };
    let needs_no_register = |id: ValueId| match (body[id].op, body.summed_factors(id)) {
        (
            Op::Reduce {
                over: Level::Cell, ..
            },
            _,
        ) if body[id].level != Level::Row => false,
        (_, Some(factors)) => factors.into_iter().all(is_borrowed),
        (Op::Reduce { value, .. }, _) => is_borrowed(value),
        _ => true,
    };
    let mut ids = (0..body.values.len()).map(ValueId);
    body.stores_at(Level::Cell).next().is_none() && ids.all(needs_no_register)
}

/// One call, as one of its threads sees it.
#[derive(Clone, Copy)]
struct Work<'a> {
    nest: &'a Nest,
    /// That of its pattern.
    structure: Option<&'a Structure>,
    schedule: &'a Schedule,
    blocking: &'a Blocking,
    threads: Threads<'a>,
}

impl Work<'_> {
    /// Runs some members of the batch, whose memory `places` gives.
    fn members<'p>(&self, members: Range<usize>, places: &(impl Fn(usize) -> Places<'p> + Sync)) {
        if members.len() <= task_members(self.nest) {
            return members.for_each(|member| self.member(&places(member)));
        }
        let middle = members.start + members.len() / 2;
        self.threads.join(
            |threads| Self { threads, ..*self }.members(members.start..middle, places),
            |threads| Self { threads, ..*self }.members(middle..members.end, places),
        );
    }

    /// Runs one member of the batch.
    fn member(&self, operands: &Places<'_>) {
        let whole = Region {
            rows: 0..self.nest.rows,
            cols: 0..self.nest.cols,
        };
        let memory = operands.with_fresh(&self.schedule.kept_throughout, &whole);
        for pass in &self.schedule.before {
            self.sweep(pass, &memory, whole.at(pass.level));
        }
        self.rows(&memory, whole.clone());
        for pass in &self.schedule.after {
            self.sweep(pass, &memory, whole.at(pass.level));
        }
    }

    /// Runs the row and cell passes over whole rows.
    fn rows(&self, memory: &Places<'_>, region: Region) {
        let schedule = self.schedule;
        let idle = |pass: &Pass| pass.is_empty() || region.at(pass.level).extent().area() == 0;
        // A matrix of no columns may have any number of rows.
        if schedule.per_block.iter().all(idle) {
            return;
        }
        if region.rows.len() > self.blocking.task.height {
            let halves = region.halves(Axis::Row, self.blocking.cut);
            return self.in_parallel(
                memory,
                halves,
                &schedule.across_rows,
                |work, memory, half| {
                    work.rows(memory, half);
                },
            );
        }
        // A block of rows goes through all its sweeps together.
        let block_rows = match schedule.sweeps() {
            1 => TILE,
            _ => (RESIDENT / region.cols.len().max(1)).clamp(1, TILE),
        };
        for rows in pieces(region.rows, block_rows) {
            let block = Region {
                rows,
                cols: region.cols.clone(),
            };
            let own = memory.with_fresh(&schedule.kept_per_block, &block);
            for pass in &schedule.per_block {
                let (body, rows) = (&self.nest.body, block.rows.clone());
                let entries = self.structure.filter(|_| body.factors().is_none());
                match (pass.level, body.segment, entries) {
                    (Level::Cell, Some(ends), _) => self.segments(pass, &own, rows, ends),
                    (Level::Cell, _, Some(structure)) => {
                        sparse::sweep(pass, &own, structure, self.nest.depth, rows)
                    }
                    _ => self.sweep(pass, &own, block.at(pass.level)),
                }
            }
            memory.merge(&own, &schedule.totals, &block);
        }
    }

    /// Runs a pass over each row's own columns.
    fn segments(&self, pass: &Pass, memory: &Places<'_>, rows: Range<usize>, ends: [ValueId; 2]) {
        for row in rows {
            let (rows, cols) = (row..row + 1, 0..1);
            let mut region = Region { rows, cols };
            let place = |end| memory.place(Slot::Value(end)).start(&region).cast::<u64>();
            // SAFETY: the ends are `u64` values of the row, which a pass before has kept.
            let [start, end] = ends.map(|end| unsafe { place(end).read() } as usize);
            region.cols = start..end;
            self.sweep(pass, memory, region);
        }
    }

    /// Runs one pass over a region.
    fn sweep(&self, pass: &Pass, memory: &Places<'_>, region: Region) {
        let is_outside = match self.nest.body.triangle.filter(|_| pass.product.is_some()) {
            Some(Axis::Row) => region.rows.end <= region.cols.start,
            Some(Axis::Col) => region.cols.end <= region.rows.start,
            None => false,
        };
        if pass.is_empty() || is_outside || region.extent().area() == 0 {
            return;
        }
        let (task_width, tile) = match pass.level {
            Level::Cell => (self.blocking.task.width, self.blocking.tile),
            _ => (TASK, region.extent().clipped(TILE)),
        };
        if region.cols.len() > task_width {
            let halves = region.halves(Axis::Col, task_width);
            return self.in_parallel(
                memory,
                halves,
                &pass.across_columns,
                |work, memory, half| {
                    work.sweep(pass, memory, half);
                },
            );
        }
        let Some(value) = pass.product else {
            return pass.run(memory, &region, tile);
        };
        let multiply = |memory: &Places<'_>, out| match self.structure {
            Some(structure) => sparse::multiply(memory, structure.pattern(), out, &region),
            None => product::multiply(self.nest, memory, value, out, &region),
        };
        if let Some(array) = product::destination(self.nest) {
            return multiply(memory, memory.place(Slot::Array(array)));
        }
        let own = memory.with_fresh(&[value], &region);
        multiply(&own, own.place(Slot::Value(value)));
        pass.run(&own, &region, tile);
    }

    /// Works on two halves of a region at once. The second gets its own partial results for the
    /// reductions that span both.
    fn in_parallel(
        &self,
        memory: &Places<'_>,
        [first, second]: [Region; 2],
        reductions: &[ValueId],
        work: impl Fn(Self, &Places<'_>, Region) + Sync,
    ) {
        let partial = self.threads.join(
            |threads| work(Self { threads, ..*self }, memory, first),
            |threads| {
                let own = memory.with_fresh(reductions, &second);
                work(Self { threads, ..*self }, &own, second.clone());
                own
            },
        );
        memory.merge(&partial, reductions, &second);
    }
}
