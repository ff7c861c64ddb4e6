//! Each lane takes one entry of compressed rows, finds its row, and stores its value.
//!
//! Where that needs a dot product, a team of neighbours takes its members' entries together. Each
//! member reads a vector of every entry's lines, so that a line is read whole, and the members then
//! exchange their parts of the sums through shared memory.

use vcl_sparse::layout::{SLICE, Table};

use super::cells::{Cells, at};
use super::grid::Partition;
use super::walk::Walk;
use crate::kernel::ir::{Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::sweep::accumulate::{Accumulator, BlockedLoop, Partial, Reducer};
use crate::templates::workload::Streams;
use crate::templates::{Extra, Job, Template};
use crate::{Elem, Routine, Workload};

parameters! {
    Entries {
        /// Lanes in a group.
        lanes,
        /// Lanes that share their dot products.
        team,
        /// Elements of the depth in one access.
        width,
        /// 1 if a team whose entries lie in at most two rows reads each of those only once.
        reuse,
        /// Groups to aim at for each unit; with 0, each lane takes one entry.
        groups,
        /// The registers that a CUDA compiler may give a lane; with 0, it decides.
        registers,
    }
}

/// The row of an entry: the last that starts at or before it.
fn row_of<'k>(cells: &Cells<'k>, entry: Val<'k>) -> Val<'k> {
    let (k, chunk) = (
        cells.operands.k,
        cells
            .table(Table::Chunks, entry / SLICE * 2)
            .load(2)
            .elements(),
    );
    let (row, halvings) = (k.var("row", chunk[0]), chunk[1]);
    let last = cells.operands.extent(Axis::Row).convert(Elem::U32) - 1;
    k.for_unrolled(
        "halving",
        cells.word(0)..halvings,
        1,
        Unroll::By(1),
        |halving| {
            let later = (row.get() + (cells.word(1) << (halvings - halving - 1))).at_most(last);
            row.set(
                cells
                    .table(Table::Starts, later)
                    .load(1)
                    .le(entry)
                    .select(later, row.get()),
            );
        },
    );
    row.get()
}

impl Entries {
    fn partition(&self, job: Job<'_>) -> Partition {
        Partition::new(job, job.table_len(Table::Columns), self.lanes, self.groups)
    }

    /// This lane's part of the dot product at each of some rows and columns.
    fn parts<'k>(
        &self,
        job: Job<'_>,
        cells: &Cells<'k>,
        places: &[[Val<'k>; 2]],
        reducer: Reducer,
    ) -> Vec<Val<'k>> {
        let (k, Self { team, width, .. }) = (cells.operands.k, *self);
        let (_, [a, b]) = job.nest.body.dot().expect("it has a dot product");
        let terms = (1 << job.class().log2_extents[2]) / (team * width);
        // A GPU has no use for a sum in each element of a vector.
        let held = if job.target.is_cpu() { width } else { 1 };
        let sums: Vec<_> = places
            .iter()
            .map(|_| Accumulator::new(k, reducer, held, terms * width / held))
            .collect();
        let (first, last) = (places[0][0], places[team - 1][0]);
        let run = |reuses: bool| {
            let depths = k.index(width) * (k.lane() % team)..k.size("depth", &Size::Depth);
            let trips = BlockedLoop {
                accumulators: &sums,
                terms: width / held,
            };
            trips.run("k", depths, team * width, |depth| {
                let (left, right) = (
                    cells.lines(a, Axis::Row, depth),
                    cells.lines(b, Axis::Col, depth),
                );
                let ends = reuses.then(|| [first, last].map(|row| left(row).load(width)));
                let read = |&[row, col]: &[Val<'k>; 2]| match ends {
                    Some([of_first, of_last]) => [
                        row.eq(first).select(of_first, of_last),
                        right(col).load(width),
                    ],
                    None => [left(row).load(width), right(col).load(width)],
                };
                for (sum, factors) in sums.iter().zip(Vec::from_iter(places.iter().map(read))) {
                    for start in (0..width).step_by(held) {
                        sum.add_product_if(k.always(), factors.map(|it| it.slice(start, held)));
                    }
                }
            });
        };
        if self.reuse > 0 && team > 2 {
            k.branch((last - first).le(1), || run(true), || run(false));
        } else {
            run(false);
        }
        sums.iter()
            .map(|sum| reducer.fold(sum.get()).value)
            .collect()
    }

    /// The dot product at this lane's row and column. The whole group must get here together.
    fn dot<'k>(
        &self,
        job: Job<'_>,
        cells: &Cells<'k>,
        own: [Val<'k>; 2],
        reducer: Reducer,
    ) -> Val<'k> {
        let (k, team) = (cells.operands.k, self.team);
        if team == 1 {
            return self.parts(job, cells, &[own], reducer)[0];
        }
        let (lane, member) = (cells.lane(), cells.lane() % team);
        let places = k.shared("places", Elem::U32, 2 * self.lanes);
        at(places, lane * 2).store(Val::pack(&own));
        k.barrier();
        let place = |nth: usize| {
            let words = at(places, (lane - member + nth) * 2).load(2).elements();
            [words[0], words[1]]
        };
        let parts = self.parts(job, cells, &Vec::from_iter((0..team).map(place)), reducer);
        // The odd pitch spreads a team's stores, and the lanes' loads, over the banks.
        let (pitch, exchange) = (
            team + 1,
            k.shared("parts", reducer.elem, self.lanes * (team + 1)),
        );
        for (nth, part) in parts.into_iter().enumerate() {
            at(exchange, (lane - member + nth) * pitch + member).store(part);
        }
        k.barrier();
        let part = |nth: usize| Partial {
            value: at(exchange, lane * pitch + nth).load(1),
            index: None,
        };
        reducer
            .merge_all(&Vec::from_iter((0..team).map(part)))
            .value
    }

    /// A profile whose teams have up to `team` members.
    fn of(job: Job<'_>, team: usize, reuse: usize) -> Self {
        let (lanes, has_dot) = (job.group_lanes(128), job.nest.body.dot().is_some());
        let width = match has_dot {
            true if job.target.is_cpu() => job
                .widest()
                .min(1 << (16 | job.nest.depth).trailing_zeros()),
            true => job.widest().min(job.class().alignment.into()),
            false => 1,
        };
        let depth: usize = 1 << job.class().log2_extents[2];
        Self {
            lanes,
            team: team.min(depth.div_ceil(width)).min(lanes),
            width,
            reuse: reuse * usize::from(has_dot),
            groups: job.groups(),
            registers: job.registers() * usize::from(has_dot),
        }
    }

    fn shared_bytes(&self) -> usize {
        self.lanes * (self.team + 2) * 8 * usize::from(self.team > 1)
    }
}

impl Template for Entries {
    const NAME: &'static str = "entries";
    const HANDLES: &'static [Extra] = &[Extra::Pattern, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.pattern.is_some_and(|it| it.located)
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let vary = |(team, reuse)| {
            let it = Self::of(job, team, reuse);
            let registers = job.on_cuda(&[0, 64, 128]);
            Self::grid(&[
                &[it.lanes],
                &[it.team],
                &[it.width],
                &[it.reuse],
                &[it.groups],
                registers,
            ])
        };
        let shapes = [2, 4, 8]
            .into_iter()
            .flat_map(|team| [(team, 0), (team, 1)]);
        shapes.flat_map(vary).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        // A small team keeps few registers, and a larger one reads a long line in longer runs.
        let line_bytes = job.nest.body.elem().bytes() << job.class().log2_extents[2];
        let is_double = job.nest.body.elem().bytes() == 8;
        let first = match line_bytes {
            ..=128 => Self::of(job, 4, 1),
            ..=256 if is_double => Self::of(job, 4, 1),
            _ => Self::of(job, 8, usize::from(!is_double)),
        };
        let roomy = Self {
            registers: 2 * first.registers,
            ..first
        };
        // A team that spills a few registers is still far faster than lanes that work alone.
        match (first.check(job), is_double) {
            (Err(_), _) => vec![Self::of(job, 1, 0)],
            (_, true) if first.team > 4 => vec![roomy],
            (_, true) => vec![first],
            _ => vec![first, roomy],
        }
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        job.check_sparse(self.lanes, &self.partition(job).groups(), 1)?;
        job.check_pitches()?;
        Unfit::unless(
            self.team.is_power_of_two() && self.team <= self.lanes.min(32),
            "`team` is a power of two, up to `lanes` and 32",
        )?;
        let aligned = if job.target.is_cpu() {
            16 | job.nest.depth
        } else {
            job.nest.factor_alignment()
        };
        Unfit::unless(
            self.width.is_power_of_two() && aligned.is_multiple_of(self.width),
            "the factors are not aligned to `width`",
        )?;
        Unfit::unless(
            self.shared_bytes() <= job.target.shared_bytes,
            "the group needs more shared memory than the device has",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (body, partition) = (&job.nest.body, self.partition(job));
        let k = job.roomy_kernel("entries", self.lanes, self.registers);
        let cells = Cells::new(&k, job, 0);
        let own = partition.range(&k, k.group_id());
        k.for_unrolled("top", own.clone(), self.lanes, Unroll::By(1), |top| {
            let live = (top + cells.lane()).lt(own.end);
            let entry = (top + cells.lane()).at_most(own.end - 1).named("entry");
            let col = cells.table(Table::Columns, entry).load(1).named("col");
            let row = if cells.needs_rows() {
                row_of(&cells, entry)
            } else {
                cells.word(0)
            };
            let mut cell = cells.cell(&cells.bare_row(row), col, |_| entry);
            if let Some((id, _)) = body.dot() {
                cell.set(
                    id,
                    self.dot(job, &cells, [row, col], Reducer::product(body, id)),
                );
            }
            k.when(live, || cell.write_all(Level::Cell));
        });
        Routine {
            kernels: vec![k.finish(partition.groups())],
            ..Routine::default()
        }
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let walk = Walk {
            groups: self.partition(job).groups(),
            group_size: self.lanes,
            adjacent: self.lanes,
            unroll: 1,
            row_lanes: 0,
            streaming: 0,
            registers: self.registers,
        };
        let (nest, base) = (job.nest, walk.workload(job));
        if nest.body.dot().is_none() {
            return base;
        }
        // A team reads a line of each factor for each of its entries, or only two lines of the left.
        let lines = (self.team
            + if self.reuse > 0 {
                self.team.min(2)
            } else {
                self.team
            }) as f64;
        let access_bytes = base.access_bytes * self.width as f64;
        let steps = base.steps * nest.depth.div_ceil(self.team * self.width) as f64;
        Workload {
            shared_bytes: self.shared_bytes() as f64,
            registers: base.registers + lines * access_bytes / 4.0,
            requested_bytes: base.requested_bytes
                + base.groups * base.group_size * steps * lines * access_bytes,
            access_bytes,
            run_bytes: access_bytes * self.team as f64,
            bytes_in_flight: access_bytes * lines,
            steps,
            barriers: if self.team > 1 { 2.0 * base.steps } else { 0.0 },
            exchanges: base.steps * 2.0 * (self.team - 1) as f64,
            streams: Streams {
                adjacent_lanes: self.team as f64,
                ..base.streams
            },
            ..base
        }
    }
}
