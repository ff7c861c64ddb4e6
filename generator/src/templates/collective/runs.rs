//! Scatters with no atomics. The rows are sorted by their index, so those that reach one place form
//! a run.
//!
//! Where the last row wins, the end of each run is written. For sums, a lane takes a few columns of a
//! stretch of sorted rows, and adds each run that ends there to the target. It leaves its unfinished
//! run for a next launch, which does the same with those. So no two lanes add to one element at once,
//! and long sums are blocked.

use super::passes::{Line, Passes, Tiling};
use crate::kernel::ir::{Builder, INDEX, Unroll, Val};
use crate::kernel::routine::{Arg, Kernel, Scratch, Size};
use crate::plan::nest::{Axis, Scatter};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::{Operands, Values};
use crate::templates::{Extra, Job, Template};
use crate::{Binary, Elem, Family, Routine, Workload};

/// A stretch has 2 to this power of rows.
const LOG2_STRETCH: u8 = 6;
const STRETCH: usize = 1 << LOG2_STRETCH;
/// The rows whose loads a lane issues together.
const BATCH: usize = 8;
/// The cells that a group takes, or a lane if it is alone.
const CELLS: usize = 256;

parameters! {
    Runs {
        /// Lanes in a group: 1, or a power of two from 16 up.
        lanes,
        /// Indices that a lane takes of a tile, as they are sorted.
        items,
        /// Groups to aim at for each unit, likewise.
        groups,
        /// Columns that a lane sums.
        width,
    }
}

fn scatter(job: Job<'_>) -> Scatter {
    job.nest.body.scatter.expect("it serves scatters only")
}

impl Runs {
    fn passes(self, job: Job<'_>) -> Passes<'_> {
        let (
            Self {
                lanes,
                items,
                groups,
                ..
            },
            [log2_len, _, log2_depth],
        ) = (self, job.class().log2_extents);
        Passes {
            job,
            tiling: Tiling {
                lanes,
                items,
                groups,
            },
            extents: [Size::Fixed(1), Size::Extent(Axis::Row)],
            log2_len,
            elem: if log2_depth < 32 {
                Elem::U32
            } else {
                Elem::U64
            },
            // Every index that is out of range becomes the extent itself.
            key_bits: usize::from(log2_depth) + 1,
            has_positions: true,
        }
    }

    fn cells(self) -> usize {
        if self.lanes == 1 { CELLS } else { self.lanes }
    }

    /// The groups that take each column of so many items.
    fn grid(self, items: &Size) -> Size {
        items
            .times(Size::Extent(Axis::Col).div_ceil(self.width))
            .div_ceil(self.cells())
    }

    /// Calls `body` with each of this lane's items and first columns.
    fn for_cells<'k>(self, k: &'k Builder, items: Val<'k>, body: impl FnOnce(Val<'k>, Val<'k>)) {
        k.overlap_launches();
        let (cols, first) = (
            k.extent(Axis::Col) / self.width,
            k.index(self.cells()) * k.group_id(),
        );
        let own = first + k.lane()..(first + self.cells()).at_most(items * cols);
        k.for_unrolled("cell", own, self.lanes, Unroll::By(1), |cell| {
            let item = (cell / cols).named("item");
            body(item, ((cell - item * cols) * self.width).named("j"));
        });
    }

    fn write_last(self, job: Job<'_>) -> Kernel {
        let k = &job.kernel("write_last", self.lanes);
        let (
            rows,
            Line {
                elements,
                positions,
            },
        ) = (k.extent(Axis::Row), self.passes(job).sorted(k, k.index(0)));
        self.for_cells(k, rows, |at, col| {
            let next = elements.at((at + 1).at_most(rows - 1)).load(1);
            k.when((at + 1).eq(rows) | next.ne(elements.at(at).load(1)), || {
                let row = positions
                    .expect("they were sorted")
                    .at(at)
                    .load(1)
                    .convert(INDEX);
                Operands { k, nest: job.nest }
                    .at(row, col, self.width)
                    .write(job.nest.body.stores[0]);
            });
        });
        k.finish(self.grid(&Size::Extent(Axis::Row)))
    }

    /// Sums stretches of the rows, or else of what the scratch buffer `from` holds. A term there
    /// stands for [`Size::Launch`] sorted rows, and has the index of the last of them.
    fn sum_runs(self, job: Job<'_>, from: Option<usize>, to: usize) -> Kernel {
        let k = &job.kernel(
            if from.is_some() {
                "sum_rests"
            } else {
                "sum_runs"
            },
            self.lanes,
        );
        let (operands, store) = (Operands { k, nest: job.nest }, job.nest.body.stores[0]);
        let (elem, cols) = (job.nest.body[store.value].elem, k.extent(Axis::Col));
        let spacing = from.map_or(k.index(1), |_| k.size("spacing", &Size::Launch));
        let terms = match from {
            // Each launch before has left `(terms - 1) / STRETCH`.
            Some(_) => {
                ((k.extent(Axis::Row) - (spacing - 1) / (STRETCH - 1)) / spacing).named("terms")
            }
            None => k.extent(Axis::Row),
        };
        let Line {
            elements,
            positions,
        } = self.passes(job).sorted(k, k.index(0));
        let sorted = |term| ((terms - 1).at_most(term) + 1) * spacing - 1;
        self.for_cells(k, (terms + (STRETCH - 1)) / STRETCH, |stretch, col| {
            let (start, none) = (stretch * STRETCH, k.constant(elem, -0.0).splat(self.width));
            let (end, sum) = ((start + STRETCH).at_most(terms), k.var("sum", none));
            k.for_unrolled("batch", start..end, BATCH, Unroll::By(1), |batch| {
                let indices: Vec<_> = (0..=BATCH)
                    .map(|n| elements.at(sorted(batch + n)).load(1))
                    .collect();
                let load = |n: usize| {
                    let row = positions
                        .expect("they were sorted")
                        .at(sorted(batch + n))
                        .load(1)
                        .convert(INDEX);
                    let (mut values, term) = (
                        operands.at(row, col, self.width),
                        (batch + n).at_most(terms - 1),
                    );
                    let value = match from {
                        Some(from) => k
                            .scratch("terms", from, elem)
                            .at(term * cols + col)
                            .load(self.width),
                        None => values.get(store.value),
                    };
                    values.set(scatter(job).index, indices[n].convert(Elem::U64));
                    (values, value)
                };
                // Runs end at distinct places, so all of those can be read before the first is written.
                let read = |(n, (values, value)): (usize, _)| {
                    let (after, old) = (batch + (n + 1), k.var("old", none));
                    let ends = after.eq(terms) | (after.lt(end) & indices[n].ne(indices[n + 1]));
                    k.when(ends, || {
                        Values::clone(&values).reach(store, |place| old.set(place.load(self.width)))
                    });
                    (values, value, ends, old)
                };
                let rows = Vec::from_iter((0..BATCH).map(load)).into_iter().enumerate();
                for (mut values, value, ends, old) in Vec::from_iter(rows.map(read)) {
                    sum.set(sum.get().binary(Binary::Add, value));
                    k.when(ends, || {
                        values.reach(store, |place| {
                            place.store(old.get().binary(Binary::Add, sum.get()))
                        });
                        sum.set(none);
                    });
                }
            });
            k.when(end.lt(terms), || {
                k.scratch("rests", to, elem)
                    .at(stretch * cols + col)
                    .store(sum.get())
            });
        });
        k.finish(self.grid(&Size::Extent(Axis::Row).div_ceil(STRETCH)))
    }

    /// The most columns that lie side by side in every row of the target, aligned for one access.
    fn widest(job: Job<'_>) -> usize {
        let (body, store) = (&job.nest.body, job.nest.body.stores[0]);
        let is_by_row = [store.offset, store.guard]
            .into_iter()
            .flatten()
            .all(|id| !body[id].level.varies(Axis::Col));
        let is_contiguous = is_by_row && body.arrays[store.array].unit == Some(Axis::Col);
        match is_contiguous && body[store.value].elem != Elem::Bool {
            true => 1 << (job.widest_aligned() | job.nest.cols).trailing_zeros(),
            false => 1,
        }
    }

    /// The launches that follow the sort.
    fn levels(job: Job<'_>) -> usize {
        match scatter(job).sums {
            true => job.class().log2_extents[0]
                .div_ceil(LOG2_STRETCH)
                .max(1)
                .into(),
            false => 1,
        }
    }
}

impl Template for Runs {
    const NAME: &'static str = "runs";
    const HANDLES: &'static [Extra] = &[Extra::Collective, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.family() == Family::Scatter
    }

    /// There are no others, since scratch operands hold no real indices to time them on.
    fn generic(job: Job<'_>) -> Vec<Self> {
        let all = Tiling::choices(job)
            .into_iter()
            .filter(|_| !super::Atomics::serves(job));
        let mut all = all.map(
            |Tiling {
                 lanes,
                 items,
                 groups,
             }| Self {
                lanes,
                items,
                groups,
                width: Self::widest(job),
            },
        );
        all.find(|it| it.check(job).is_ok()).into_iter().collect()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        self.passes(job).check()?;
        Unfit::unless(
            self.width.is_power_of_two() && self.width <= Self::widest(job),
            "`width` is a power of two that divides the target's contiguous rows and their alignment",
        )?;
        job.check_launch(
            1,
            self.lanes,
            self.grid(&Size::Extent(Axis::Row)).eval(job.nest),
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (nest, passes) = (job.nest, self.passes(job));
        let mut routine = passes.routine(
            |operands, _, row| {
                let k = operands.k;
                let index = operands.at(row, k.index(0), 1).get(scatter(job).index);
                index
                    .at_most(k.size("extent", &Size::Depth).convert(Elem::U64))
                    .convert(passes.elem)
            },
            &|index| index,
        );
        if !scatter(job).sums {
            routine.kernels.push(self.write_last(job));
            return routine;
        }
        // A launch leaves a term for each of its stretches but the last, so at most these.
        let terms = |level: usize| {
            Size::Extent(Axis::Row)
                .div_ceil(STRETCH.pow(level as u32))
                .minus(1)
        };
        let (first, elem) = (
            routine.scratch.len(),
            nest.body[nest.body.stores[0].value].elem,
        );
        let rests = [1, 2].map(|level| Scratch {
            elem,
            len: terms(level).times(Size::Extent(Axis::Col)),
        });
        routine.scratch.extend(rests);
        routine.kernels.push(self.sum_runs(job, None, first));
        let later = self.sum_runs(job, Some(first), first + 1);
        for level in 1..Self::levels(job) {
            let mut replaced = vec![(
                Arg::Size(Size::Launch),
                Arg::Size(STRETCH.pow(level as u32).into()),
            )];
            replaced.extend([0, 1].map(|at| {
                (
                    Arg::Scratch(first + at),
                    Arg::Scratch(first + (at + level + 1) % 2),
                )
            }));
            routine
                .kernels
                .push(later.again(self.grid(&terms(level).div_ceil(STRETCH)), &replaced));
        }
        routine
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        self.passes(job).workload(Self::levels(job))
    }
}
