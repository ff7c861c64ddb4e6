//! Adds integers atomically. If the target is one short column, as in a histogram, each group
//! counts in shared memory first, and adds its own totals at the end.

use crate::kernel::ir::{Builder, Ptr, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::{Operands, Values};
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Binary, Elem, Routine, Workload};

/// The most shared memory for a group's own copy, which leaves room for several groups on a unit.
const COPY_BYTES: usize = 16 << 10;

parameters! {
    Atomics {
        /// Lanes in a group.
        lanes,
        /// Cells whose loads a lane issues together.
        unroll,
        /// Groups to aim at for each unit.
        groups,
    }
}

fn elem(job: Job<'_>) -> Elem {
    job.nest.body.arrays[job.nest.body.stores[0].array].elem
}

/// The elements of a group's own copy of the target, if one fits and there are rows to repay it.
fn copy_len(job: Job<'_>) -> Option<usize> {
    let [rows, cols, depth] = job.class().log2_extents;
    let fits =
        1 << depth.min(32) <= COPY_BYTES.min(job.target.shared_bytes / 2) / elem(job).bytes();
    (cols == 0 && fits && rows > depth).then(|| 1 << depth)
}

impl Atomics {
    fn grid(self, job: Job<'_>) -> Size {
        let cells = Size::Extent(Axis::Row).times(Size::Extent(Axis::Col));
        let least = (self.lanes * self.unroll).max(copy_len(job).unwrap_or(0));
        cells
            .div_ceil(least)
            .at_most(self.groups * job.target.units)
    }

    /// Calls `body` for each of this lane's cells, once the loads of a few have been issued.
    fn for_cells<'k>(self, job: Job<'k>, k: &'k Builder, body: impl Fn(&mut Values<'k>)) {
        let (operands, roots) = (
            Operands { k, nest: job.nest },
            Vec::from_iter(job.nest.body.roots()),
        );
        let mut uniform = operands.uniform();
        uniform.hoist(&roots, Level::Uniform);
        let (cells, tile) = (
            k.extent(Axis::Row) * k.extent(Axis::Col),
            self.lanes * self.unroll,
        );
        // A class with no more than one column needs no division.
        let cols = if job.typical_extent(Axis::Col) == 1 {
            k.index(1)
        } else {
            k.extent(Axis::Col)
        };
        let step = k.size("groups", &self.grid(job)) * tile;
        k.for_unrolled(
            "first",
            k.index(tile) * k.group_id() + k.lane()..cells,
            step,
            Unroll::By(1),
            |first| {
                let fetch = |n: usize| {
                    let cell = (first + n * self.lanes).at_most(cells - 1);
                    let mut values = uniform.in_row(cell / cols).in_cols(cell % cols, 1);
                    values.fetch(&roots);
                    values
                };
                for (n, mut values) in Vec::from_iter((0..self.unroll).map(fetch))
                    .into_iter()
                    .enumerate()
                {
                    k.when((first + n * self.lanes).lt(cells), || body(&mut values));
                }
            },
        );
    }
}

/// Adds to shared memory, which a lane that is alone may do plainly.
fn count<'k>(place: Ptr<'k>, value: Val<'k>) {
    match value.builder().group_size() {
        1 => place.store(place.load(1).binary(Binary::Add, value)),
        _ => place.add(value),
    }
}

impl Template for Atomics {
    const NAME: &'static str = "atomics";
    const HANDLES: &'static [Extra] = &[Extra::Collective, Extra::Indirection];

    /// OpenCL has atomics of 64 bits only as an extension.
    fn serves(job: Job<'_>) -> bool {
        let widest = if job.target.capabilities.inline_ptx {
            8
        } else {
            4
        };
        job.nest.body.scatter.is_some_and(|it| it.sums)
            && !elem(job).is_float()
            && elem(job).bytes() <= widest
    }

    /// There are no others, since scratch operands hold no real indices to time them on.
    fn generic(job: Job<'_>) -> Vec<Self> {
        vec![match job.target.is_cpu() {
            true => Self {
                lanes: 1,
                unroll: 16,
                groups: 1,
            },
            false => Self {
                lanes: floor_power(job.target.max_group_size.min(256)),
                unroll: 8,
                groups: 8,
            },
        }]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        Unfit::unless(self.groups > 0, "`groups` is at least 1")?;
        job.check_launch(1, self.lanes, 0)?;
        job.check_unrolling(self.unroll, 1)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (k, body) = (&job.kernel("atomics", self.lanes), &job.nest.body);
        let (store, index) = (body.stores[0], body.scatter.expect("it is a scatter").index);
        k.overlap_launches();
        let copy =
            copy_len(job).map(|len| (k.shared("copy", elem(job), len), k.lane()..k.int(len)));
        if let Some((copy, bins)) = copy.clone() {
            k.for_step("bin", bins, self.lanes, |bin| {
                copy.at(bin).store(k.constant(elem(job), 0.0))
            });
            k.barrier();
        }
        self.for_cells(job, k, |values| {
            let (value, bin) = (
                values.get(store.value),
                values.get(index).convert(Elem::I32),
            );
            values.reach(store, |place| match copy {
                Some((copy, _)) => count(copy.at(bin), value),
                None => place.add(value),
            });
        });
        if let Some((copy, bins)) = copy {
            k.barrier();
            k.for_step("bin", bins, self.lanes, |bin| {
                let (total, mut values) = (
                    copy.at(bin).load(1),
                    Operands { k, nest: job.nest }.uniform(),
                );
                values.set(index, bin.convert(Elem::U64));
                k.when(total.ne(0), || {
                    values.reach(store, |place| place.add(total))
                });
            });
        }
        Routine {
            kernels: vec![k.finish(self.grid(job))],
            ..Routine::default()
        }
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, bytes) = (job.nest, elem(job).bytes() as f64);
        let (groups, tile) = (
            self.grid(job).eval(nest) as f64,
            (self.lanes * self.unroll) as f64,
        );
        Workload {
            launches: 1.0,
            groups,
            group_size: self.lanes as f64,
            shared_bytes: copy_len(job).unwrap_or(0) as f64 * bytes,
            requested_bytes: nest.bytes(),
            access_bytes: bytes,
            run_bytes: bytes * tile,
            bytes_in_flight: bytes * self.unroll as f64,
            steps: (nest.rows as f64 * nest.cols as f64 / (groups * tile)).ceil(),
            utilization: 1.0,
            ..Workload::default()
        }
    }
}
