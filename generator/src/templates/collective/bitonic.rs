//! A group sorts a few short rows in shared memory, by a bitonic network. It compares each key
//! with its position, which makes the sort stable.

use super::key::{Sort, unsigned};
use crate::kernel::ir::{INDEX, Ptr, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::program::Sorted;
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::{Operands, extent};
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Elem, Family, Routine, Workload};

/// The longest row that a CPU sorts so. Past it, the passes of a radix sort cost less.
const CPU_ROW: usize = 64;

parameters! {
    Bitonic {
        /// Lanes in a group.
        lanes,
        /// Rows that a group sorts together.
        rows,
    }
}

/// The power of two to which rows are padded.
fn padded(job: Job<'_>) -> usize {
    job.typical_extent(Axis::Col)
}

impl Bitonic {
    fn grid(self, job: Job<'_>) -> Size {
        extent(job.nest, Axis::Row).div_ceil(self.rows)
    }

    fn shared_bytes(self, job: Job<'_>) -> usize {
        let sort = Sort::of(&job.nest.body);
        let copies = 1 + usize::from(sort.gives == Sorted::Values);
        (self.rows * (copies * sort.elem.bytes() + 4)).saturating_mul(padded(job))
    }

    fn sized(job: Job<'_>, lanes: usize, pairs: usize) -> Self {
        let (cols, rows) = (padded(job), job.typical_extent(Axis::Row));
        if job.target.is_cpu() {
            return Self {
                lanes: 1,
                rows: (256 / cols).clamp(1, rows),
            };
        }
        let rows = (2 * pairs * lanes / cols).clamp(1, rows);
        let lanes = lanes
            .min(job.target.max_group_size)
            .min(rows.saturating_mul(cols).div_ceil(2));
        Self {
            lanes: floor_power(lanes),
            rows,
        }
    }

    /// Sorts each stretch of `len` slots. Every merge starts by mirroring, so all of them ascend.
    fn network<'k>(self, keys: Ptr<'k>, positions: Ptr<'k>, lane: Val<'k>, len: usize) {
        let k = lane.builder();
        k.for_unrolled(
            "merge",
            k.int(0)..k.int(len.ilog2() as usize),
            1,
            Unroll::By(1),
            |merge| {
                k.for_unrolled("step", k.int(0)..merge + 1, 1, Unroll::By(1), |step| {
                    let half = k.int(1) << (merge - step);
                    let distance = step.eq(0).select(half * 2 - 1, half);
                    k.for_step(
                        "pair",
                        lane..k.int(self.rows * len / 2),
                        self.lanes,
                        |pair| {
                            let first = pair * 2 - (pair & (half - 1));
                            let slots = [first, first ^ distance];
                            let [[a, b], [i, j]] =
                                [keys, positions].map(|all| slots.map(|slot| all.at(slot).load(1)));
                            k.when(b.lt(a) | (a.eq(b) & j.lt(i)), || {
                                for (slot, key, position) in [(slots[0], b, j), (slots[1], a, i)] {
                                    keys.at(slot).store(key);
                                    positions.at(slot).store(position);
                                }
                            });
                        },
                    );
                    k.barrier();
                });
            },
        );
    }
}

impl Template for Bitonic {
    const NAME: &'static str = "bitonic";
    const HANDLES: &'static [Extra] = &[Extra::Collective, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.family() == Family::Sort && (!job.target.is_cpu() || padded(job) <= CPU_ROW)
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let vary = |lanes| [1, 2, 4].map(|pairs| Self::sized(job, lanes, pairs));
        [64, 128, 256, 512, 1024]
            .into_iter()
            .flat_map(vary)
            .collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let lanes = if padded(job) > 1024 { 1024 } else { 256 };
        [(lanes, 2), (64, 1)]
            .map(|(lanes, pairs)| Self::sized(job, lanes, pairs))
            .into()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        Unfit::unless(self.rows > 0, "`rows` is at least 1")?;
        job.check_launch(1, self.lanes, self.grid(job).eval(job.nest))?;
        Unfit::unless(
            self.shared_bytes(job)
                .saturating_add(3 * job.target.vector_bytes)
                <= job.target.shared_bytes.min(48 << 10),
            "the rows do not fit in shared memory",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (k, sort, len) = (
            &job.kernel("bitonic", self.lanes),
            Sort::of(&job.nest.body),
            padded(job),
        );
        k.overlap_launches();
        let (operands, slots, key) = (
            Operands { k, nest: job.nest },
            self.rows * len,
            unsigned(sort.elem),
        );
        let (keys, positions) = (
            k.shared("keys", key, slots),
            k.shared("positions", Elem::I32, slots),
        );
        let elements =
            (sort.gives == Sorted::Values).then(|| k.shared("elements", sort.elem, slots));
        let [rows, cols] = Axis::BOTH.map(|axis| operands.extent(axis));
        let place = |slot| {
            let slot: Val<'_> = slot;
            let (row, col) = (
                k.index(self.rows) * k.group_id() + slot / len,
                (slot % len).convert(INDEX),
            );
            (row.lt(rows) & col.lt(cols), operands.at(row, col, 1))
        };
        k.for_step("slot", k.lane()..k.int(slots), self.lanes, |slot| {
            let (is_inside, mut values) = place(slot);
            positions.at(slot).store(slot);
            let inside = || {
                let element = values.get(sort.operand);
                keys.at(slot).store(sort.key(element));
                elements.inspect(|elements| elements.at(slot).store(element));
            };
            k.branch(is_inside, inside, || {
                keys.at(slot).store(k.constant(key, f64::INFINITY))
            });
        });
        k.barrier();
        self.network(keys, positions, k.lane(), len);
        k.for_step("slot", k.lane()..k.int(slots), self.lanes, |slot| {
            let ((is_inside, values), first) = (place(slot), positions.at(slot).load(1));
            k.when(is_inside, || {
                sort.write(
                    values,
                    elements.map_or(first % len, |all| all.at(first).load(1)),
                )
            });
        });
        Routine {
            kernels: vec![k.finish(self.grid(job))],
            ..Routine::default()
        }
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, len) = (job.nest, padded(job));
        let (groups, slots) = (self.grid(job).eval(nest) as f64, (self.rows * len) as f64);
        let (bytes, stages) = (
            nest.body.elem().bytes() as f64,
            f64::from(len.ilog2() * (len.ilog2() + 1) / 2),
        );
        Workload {
            launches: 1.0,
            groups,
            group_size: self.lanes as f64,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: 32.0,
            requested_bytes: nest.bytes(),
            access_bytes: bytes,
            run_bytes: bytes * self.lanes as f64,
            bytes_in_flight: bytes,
            steps: slots / self.lanes as f64,
            barriers: stages,
            exchanges: 2.0 * stages * slots / self.lanes as f64,
            utilization: nest.rows as f64 * nest.cols as f64 / (groups * slots),
            ..Workload::default()
        }
    }
}
