//! Each lane computes a patch of results, and runs through all of their terms itself.
//!
//! Neighbouring lanes take neighbouring results along the last index, and a patch lies mostly along
//! the one before. A lane divides once for the indices of its patch, in 32 bits where the sizes
//! allow. Short indices of the reduction are unrolled, so an element that several results use is
//! loaded once and kept in a register.

use super::accumulate::{Accumulator, Reducer};
use super::linear::{Block, Place, Sum};
use crate::kernel::ir::{Builder, INDEX, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level, MergedIndex, Op};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::Operands;
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Elem, Family, Routine, Workload};

/// The most terms of one result that are unrolled together.
const MAX_TAPS: usize = 64;
/// The terms by which a long index is unrolled.
const CHUNK: usize = 8;
/// The most values that a patch evaluates in one block, before the equal ones are shared.
const MAX_VALUES: usize = 40_000;
/// Rows of fewer than 2 to this power of columns are too short to repay a division each.
const LOG2_SHORT_ROW: u8 = 6;

parameters! {
    Window {
        /// Lanes in a group.
        lanes,
        /// The results of a patch along the last index but one.
        down,
        /// Those along the last.
        across,
        /// Patches that a lane takes, one after another.
        patches,
    }
}

impl Job<'_> {
    /// The axis that is reduced, if one is.
    fn reduced_axis(self) -> Option<Axis> {
        match self.nest.body.family() {
            Family::Rows => Some(Axis::Col),
            Family::Columns => Some(Axis::Row),
            _ => None,
        }
    }

    /// Whether a sweep along its rows would compute offsets cell by cell, and it has results enough
    /// to give each lane its own.
    pub(super) fn suits_windows(self) -> bool {
        let (body, [rows, cols, _]) = (&self.nest.body, self.nest.class().log2_extents);
        let Some(merged) = &body.merged else {
            return false;
        };
        let (level, is_plenty) = match (body.family(), self.reduced_axis()) {
            (Family::Matrix, _) => (Level::Cell, true),
            (_, Some(Axis::Col)) => (Level::Row, rows >= cols),
            (_, Some(Axis::Row)) => (Level::Col, cols >= rows),
            _ => return false,
        };
        let gathers = body.values.iter().filter_map(|value| match value.op {
            Op::Gather { array, offset, .. } => Some((array, offset)),
            _ => None,
        });
        let stores = body
            .stores
            .iter()
            .filter_map(|it| Some((it.array, it.offset?)));
        let is_scattered = gathers.chain(stores).any(|(array, offset)| {
            let is_strided =
                body.arrays[array].unit != Some(Axis::Col) && !merged.is_still[array][1];
            body[offset].level.varies(Axis::Col) || is_strided
        });
        is_plenty
            && (is_scattered
                || cols < LOG2_SHORT_ROW
                || level == Level::Col && rows < LOG2_SHORT_ROW)
            && body.reductions(Level::Uniform).next().is_none()
            && body
                .stores
                .iter()
                .all(|store| body.arrays[store.array].level == level)
    }

    /// The indices of the results and those of the reduction, each with its axis.
    fn separate_indices(self) -> [Vec<(Axis, MergedIndex)>; 2] {
        let merged = self.nest.body.merged.as_ref().expect("it suits windows");
        let all = Axis::BOTH.into_iter().flat_map(|axis| {
            merged.indices[axis as usize]
                .iter()
                .map(move |&it| (axis, it))
        });
        let (terms, results) = all.partition(|&(axis, _)| Some(axis) == self.reduced_axis());
        [results, terms]
    }

    /// For each index of the reduction, how many of its values are unrolled, and whether that is all.
    fn unrolling(self) -> Vec<(usize, bool)> {
        let [_, indices] = self.separate_indices();
        let (mut unrolling, mut taps) = (vec![(1, false); indices.len()], 1);
        for (own, (_, index)) in unrolling.iter_mut().zip(&indices).rev() {
            if index.is_exact && taps * index.least <= MAX_TAPS {
                (*own, taps) = ((index.least, true), taps * index.least);
            }
        }
        // A patch runs down the last index but one, so that is where its results share elements.
        let mut long = [2, 1]
            .into_iter()
            .filter_map(|back| indices.len().checked_sub(back));
        if let Some(index) = long.find(|&index| !unrolling[index].1 && taps * CHUNK <= MAX_TAPS) {
            unrolling[index].0 = CHUNK;
        }
        unrolling
    }

    fn taps(self) -> usize {
        self.unrolling().iter().map(|&(count, _)| count).product()
    }
}

/// One of a patch's results.
struct Cell<'k> {
    /// For each axis, the values of those of its indices that are a result's.
    indices: [Vec<Sum<'k>>; 2],
    /// Whether it is this patch's to write.
    is_live: Val<'k>,
    accumulators: Vec<Accumulator<'k>>,
}

struct Patch<'k> {
    job: Job<'k>,
    operands: Operands<'k>,
    /// The extent of each index of each axis.
    extents: [Vec<Val<'k>>; 2],
    cells: Vec<Cell<'k>>,
}

impl<'k> Patch<'k> {
    fn place(&self, block: &Block<'k>, cell: &Cell<'k>, term: &[Sum<'k>]) -> Place<'k> {
        let own = |axis: Axis| match self.job.reduced_axis() {
            Some(reduced) if reduced == axis => term,
            _ => &cell.indices[axis as usize],
        };
        block.place(Axis::BOTH.map(own), &self.extents)
    }

    fn settle(&self) {
        self.cells
            .iter()
            .flat_map(|cell| &cell.accumulators)
            .for_each(|it| it.settle());
    }

    /// Runs through the reduction's indices after those whose first values and counts are `known`.
    fn reduce(&self, axis: Axis, known: &[(Val<'k>, usize)]) {
        let (k, unrolling) = (self.operands.k, self.job.unrolling());
        let Some(&(count, is_whole)) = unrolling.get(known.len()) else {
            return self.add_terms(known);
        };
        let go_on = |first, count| self.reduce(axis, &[known, &[(first, count)]].concat());
        if is_whole {
            return go_on(k.index(0), count);
        }
        // Sums are settled on each trip of the last loop but one, or of the only one.
        let loops =
            |indices: &[(usize, bool)]| indices.iter().filter(|(_, is_whole)| !is_whole).count();
        let settles = loops(&unrolling[known.len()..]) == loops(&unrolling).min(2);
        let extent = self.extents[axis as usize][known.len()];
        let whole = extent - extent % count;
        for (range, count) in [(k.index(0)..whole, count), (whole..extent, 1)]
            .into_iter()
            .take(count.min(2))
        {
            k.for_unrolled("term", range, count, Unroll::By(1), |first| {
                go_on(first, count);
                if settles {
                    self.settle();
                }
            });
        }
    }

    fn add_terms(&self, ranges: &[(Val<'k>, usize)]) {
        let (body, mut block) = (&self.job.nest.body, Block::new(self.operands));
        for tap in 0..ranges.iter().map(|&(_, count)| count).product() {
            let (mut term, mut rest) = (Vec::new(), tap);
            for &(first, count) in ranges.iter().rev() {
                term.insert(0, Sum::of(first).plus_constant((rest % count) as u64));
                rest /= count;
            }
            for cell in &self.cells {
                let mut place = self.place(&block, cell, &term);
                for accumulator in &cell.accumulators {
                    let Reducer { id, operand, .. } = accumulator.reducer;
                    let needed = body.summed_factors(id).map_or(vec![operand], Vec::from);
                    accumulator.add(&mut block.values(&mut place, None, &needed));
                }
            }
        }
    }

    /// Runs the epilogue. Every load comes before the first store.
    fn write(&self) {
        let (mut block, mut writes) = (Block::new(self.operands), Vec::new());
        for cell in &self.cells {
            let mut place = self.place(&block, cell, &[]);
            for accumulator in &cell.accumulators {
                place.set(accumulator.reducer.id, accumulator.get().result());
            }
            let stores = self.job.nest.body.stores.iter();
            writes.extend(
                stores.map(|&store| (cell.is_live, block.prepare(&mut place, store), store)),
            );
        }
        for (is_live, mut values, store) in writes {
            self.operands.k.when(is_live, || values.write(store));
        }
    }
}

impl Window {
    /// A patch's results along each of their indices.
    fn sides(self, job: Job<'_>) -> Vec<usize> {
        let count = job.separate_indices()[0].len();
        (0..count)
            .map(|index| {
                *[self.across, self.down]
                    .get(count - 1 - index)
                    .unwrap_or(&1)
            })
            .collect()
    }

    /// The patches along each index.
    fn counts(self, job: Job<'_>) -> Vec<Size> {
        let [indices, _] = job.separate_indices();
        let count = |((_, index), side): ((Axis, MergedIndex), usize)| {
            Size::Input(index.extent).div_ceil(side)
        };
        indices
            .into_iter()
            .zip(self.sides(job))
            .map(count)
            .collect()
    }

    fn total(self, job: Job<'_>) -> Size {
        self.counts(job)
            .iter()
            .fold(Size::Fixed(1), |total, count| total.times(count))
    }

    fn grid(self, job: Job<'_>) -> Size {
        self.total(job).div_ceil(self.lanes * self.patches)
    }

    /// The results of the patch with this number. One that would pass an end moves back until it fits.
    fn patch<'k>(self, job: Job<'k>, k: &'k Builder, mut number: Val<'k>) -> Patch<'k> {
        let merged = job.nest.body.merged.as_ref().expect("it suits windows");
        let extent = |index: &MergedIndex| match index.is_exact {
            true => k.index(index.least),
            false => k.size("extent", &Size::Input(index.extent)),
        };
        let ([indices, _], mut cells) = (
            job.separate_indices(),
            vec![([Vec::new(), Vec::new()], k.always())],
        );
        let along = indices
            .into_iter()
            .zip(self.sides(job))
            .zip(self.counts(job));
        for (at, (((axis, index), side), count)) in along.enumerate().rev() {
            let count = k.size("patches", &count).convert(number.ty().elem);
            let (own, rest) = if at == 0 {
                (number, number)
            } else {
                (number % count, number / count)
            };
            let wanted = own.convert(INDEX) * side;
            let first = if side == 1 {
                wanted
            } else {
                wanted.at_most(extent(&index) - side)
            };
            let step = |(n, (indices, is_live)): (usize, &([Vec<Sum<'k>>; 2], Val<'k>))| {
                let mut indices = indices.clone();
                indices[axis as usize].insert(0, Sum::of(first).plus_constant(n as u64));
                (
                    indices,
                    if n + 1 == side {
                        *is_live
                    } else {
                        *is_live & (first + n).ge(wanted)
                    },
                )
            };
            cells = (0..side)
                .flat_map(|n| cells.iter().map(move |cell| (n, cell)))
                .map(step)
                .collect();
            number = rest;
        }
        let reducers = job
            .reduced_axis()
            .map_or(Vec::new(), |axis| job.reducers(axis.other().level()));
        let terms = job
            .reduced_axis()
            .map_or(1, |axis| job.typical_extent(axis));
        let cell = |(indices, is_live)| {
            let accumulators = reducers
                .iter()
                .map(|&it| Accumulator::new(k, it, 1, terms))
                .collect();
            Cell {
                indices,
                is_live,
                accumulators,
            }
        };
        Patch {
            job,
            operands: Operands { k, nest: job.nest },
            extents: merged
                .indices
                .each_ref()
                .map(|all| all.iter().map(extent).collect()),
            cells: cells.into_iter().map(cell).collect(),
        }
    }

    /// The profile with at most these sides that the nest and the device allow.
    fn sized(job: Job<'_>, down: usize, across: usize) -> Self {
        let [indices, _] = job.separate_indices();
        let least = |back: usize| {
            indices
                .len()
                .checked_sub(back)
                .map_or(1, |at| indices[at].1.least.max(1))
        };
        let most = MAX_VALUES / (job.taps().max(1) * job.nest.body.values.len());
        let down = floor_power(down.min(least(2)).min(most));
        let (lanes, patches) = match job.target.is_cpu() {
            true => (1, 256),
            false => (floor_power(job.target.max_group_size.min(128)), 1),
        };
        Self {
            lanes,
            down,
            across: floor_power(across.min(least(1)).min(most / down)),
            patches,
        }
    }
}

impl Template for Window {
    const NAME: &'static str = "window";
    const HANDLES: &'static [Extra] = &[Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.suits_windows()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        [(4, 1), (4, 2), (8, 2)]
            .map(|(down, across)| Self::sized(job, down, across))
            .into()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        // Few results need every lane that they can get.
        let results = Axis::BOTH
            .into_iter()
            .filter(|&axis| Some(axis) != job.reduced_axis());
        let results = results.fold(1, |count, axis| {
            job.typical_extent(axis).saturating_mul(count)
        });
        let lanes = job.target.units * if job.target.is_cpu() { 256 } else { 1024 };
        vec![Self::sized(job, (results / lanes).min(8), 1)]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let ([indices, _], cells) = (job.separate_indices(), self.down * self.across);
        Unfit::unless(
            cells * self.patches > 0,
            "`down`, `across` and `patches` are at least 1",
        )?;
        let fits = |((_, index), side): (&(Axis, MergedIndex), usize)| side <= index.least.max(1);
        Unfit::unless(
            indices.iter().zip(self.sides(job)).all(fits) && (indices.len() > 1 || self.down == 1),
            "a side of the patch is longer than its index, or than 8",
        )?;
        Unfit::unless(
            cells == 1 || cells * job.taps() * job.nest.body.values.len() <= MAX_VALUES,
            "the loop is unrolled too far",
        )?;
        job.check_launch(1, self.lanes, self.grid(job).eval(job.nest))
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let k = &job.kernel("window", self.lanes);
        k.overlap_launches();
        // Left to itself, the assembler saves registers by issuing one load at a time.
        k.leave_room_for((512 / self.lanes).clamp(1, 16));
        let reduced = job.reduced_axis();
        let results = Axis::BOTH.into_iter().filter(|&axis| Some(axis) != reduced);
        let log2_results: u8 = results
            .map(|axis| job.class().log2_extents[axis as usize])
            .sum();
        let counter = if log2_results < 32 { Elem::U32 } else { INDEX };
        let (share, total) = (self.lanes * self.patches, k.size("total", &self.total(job)));
        let first = k.index(share) * k.group_id();
        let run = |number| {
            let patch = self.patch(job, k, Val::convert(number, counter));
            reduced.inspect(|&axis| patch.reduce(axis, &[]));
            patch.write();
        };
        match (self.patches, first + k.lane()) {
            (1, own) => k.when(own.lt(total), || run(own)),
            (_, own) => k.for_unrolled(
                "patch",
                own..(first + share).at_most(total),
                self.lanes,
                Unroll::By(1),
                run,
            ),
        }
        Routine {
            kernels: vec![k.finish(self.grid(job))],
            ..Routine::default()
        }
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, cells) = (job.nest, (self.down * self.across) as f64);
        let (groups, total) = (
            self.grid(job).eval(nest) as f64,
            self.total(job).eval(nest) as f64,
        );
        let (taps, bytes) = (job.taps().max(1) as f64, nest.body.elem().bytes() as f64);
        let terms = job
            .reduced_axis()
            .map_or(1.0, |axis| nest.extent(axis) as f64);
        // The taps are taken for a square, whose border a patch loads besides its own elements.
        let loads = [self.down, self.across]
            .map(|side| side as f64 + taps.sqrt() - 1.0)
            .iter()
            .product::<f64>();
        let in_flight = loads * nest.body.loaded_bytes(Level::Cell) as f64;
        Workload {
            launches: 1.0,
            groups,
            group_size: self.lanes as f64,
            registers: (24.0 + 2.0 * cells + loads).min(128.0),
            requested_bytes: nest.bytes().max(total * in_flight * terms / taps),
            access_bytes: bytes,
            run_bytes: bytes * (self.lanes * self.across) as f64,
            bytes_in_flight: in_flight,
            steps: self.patches as f64 * (terms / taps).ceil(),
            utilization: nest.rows as f64 * nest.cols as f64
                / terms
                / (groups * (self.lanes * self.patches) as f64 * cells),
            ..Workload::default()
        }
    }
}
