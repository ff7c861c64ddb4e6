//! The groups of a cluster keep a row in their registers between them, where it is too long for one.
//!
//! The groups take turns along the row, so that only each lane's last access can pass its end. Each
//! warp sends its part of a reduction to every group, and so no group has a barrier of its own. A
//! cluster runs down some rows, and may load each while the one before is being reduced.

use super::accumulate::{Accumulator, CHAIN, Partial, Reducer};
use super::exchange::Teams;
use super::finish::{Stages, write_results};
use super::frame::Pass;
use crate::kernel::ir::{Builder, INDEX, Unroll, Val, Var};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Body, Level, Op, ValueId};
use crate::templates::UNIT_REGISTERS;
use crate::templates::WARP;
use crate::templates::cluster::Exchange;
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::{Operands, Values};
use crate::templates::workload::Pipeline;
use crate::templates::{Job, Template};
use crate::{Elem, Family, Routine, Workload};

/// The most groups in a cluster on every device that has clusters.
const MAX_CLUSTER: usize = 8;

/// The registers that a lane needs for addresses and arithmetic.
const OTHER_REGISTERS: usize = 32;

/// A row with its columns' values that takes more registers than this is too long for `resident`.
const ONE_GROUP: usize = UNIT_REGISTERS / 4 * 3;

/// The rows that a cluster takes if it keeps nothing for the columns, which repay setting it up.
const FEW_ROWS: usize = 4;

parameters! {
    Clustered {
        /// Elements in one access.
        width,
        /// Lanes in a group.
        lanes,
        /// Groups in a cluster.
        cluster,
        /// Accesses that a lane makes in each row: the fewest that cover it.
        unroll,
        /// 1 to load each row while the one before is being reduced.
        ahead,
        /// Clusters to aim at. With 0, each takes a few rows.
        clusters,
        /// Groups that the compiler leaves room for on a multiprocessor.
        resident,
    }
}

/// The type of all of a body's reductions of rows, if they are floats with no index.
fn exchanged(body: &Body) -> Option<Elem> {
    let reducers = Reducer::all(body, Level::Row);
    let elem = reducers.first()?.elem;
    let is_plain = |it: &Reducer| it.elem == elem && !it.has_index();
    (elem.is_float() && reducers.iter().all(is_plain)).then_some(elem)
}

/// The registers that a lane keeps for each of its columns.
fn words(job: Job<'_>, ahead: usize) -> usize {
    let loaded = |level| {
        job.nest
            .body
            .loads(level)
            .map(|it| it.compute().bytes().div_ceil(4))
            .sum::<usize>()
    };
    let states: usize = job
        .reducers(Level::Col)
        .iter()
        .map(|it| it.bytes() / 4)
        .sum();
    (1 + ahead) * loaded(Level::Cell).max(1) + loaded(Level::Col) + states
}

/// Whether a lane keeps anything for its columns from one row to the next.
fn keeps_columns(job: Job<'_>) -> bool {
    job.nest
        .body
        .values
        .iter()
        .any(|value| value.level == Level::Col)
}

impl Clustered {
    /// The columns that a cluster takes in one access of each lane.
    fn step(self) -> usize {
        self.cluster * self.lanes * self.width
    }

    fn registers(self, job: Job<'_>) -> usize {
        OTHER_REGISTERS + self.unroll * self.width * words(job, self.ahead)
    }

    /// The rows of each cluster. A sum down so few needs no blocks.
    fn part_rows(self) -> Size {
        match self.clusters {
            0 => Size::Extent(Axis::Row).div_ceil(CHAIN).at_most(FEW_ROWS),
            clusters => {
                let waves = Size::Extent(Axis::Row).div_ceil(clusters * CHAIN);
                Size::Extent(Axis::Row).div_ceil(waves.times(clusters))
            }
        }
    }

    fn parts(self) -> Size {
        Size::Extent(Axis::Row).div_ceil(self.part_rows())
    }

    fn of(job: Job<'_>, lanes: usize, ahead: usize) -> Self {
        let (cols, target) = (job.nest.cols, job.target);
        let mut profile = Self {
            width: 1 << (job.widest_aligned() | cols).trailing_zeros(),
            lanes,
            cluster: MAX_CLUSTER,
            unroll: 1,
            ahead,
            clusters: 0,
            resident: 1,
        };
        profile.unroll = cols.div_ceil(profile.step());
        profile.resident =
            (UNIT_REGISTERS / (profile.registers(job) * lanes)).clamp(1, 2048 / lanes);
        if keeps_columns(job) {
            // Units come in sets that clusters do not fill exactly, and a part of a wave costs a whole one.
            profile.clusters = (target.units / MAX_CLUSTER * 7 / 8).max(1) * profile.resident;
        }
        profile
    }
}

impl Template for Clustered {
    const NAME: &'static str = "clustered";

    fn serves(job: Job<'_>) -> bool {
        let body = &job.nest.body;
        job.target.capabilities.clusters
            && body.family() == Family::Resident
            && body.sweeps() > 1
            && !body.reduces_to(Level::Uniform)
            && body.crossing_arrays().next().is_none()
            && exchanged(body).is_some()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let shapes = [(256, 0), (256, 1), (512, 0), (512, 1)].into_iter();
        shapes
            .filter(|_| !Self::generic(job).is_empty())
            .map(|(lanes, ahead)| Self::of(job, lanes, ahead))
            .collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        // Groups that share a multiprocessor hide each other's waits. One that is alone must load ahead.
        let shared =
            Some(Self::of(job, 256, 0)).filter(|it| it.resident > 2 && !keeps_columns(job));
        // Rows of 16-bit floats are bound by their arithmetic, and gain nothing from being read once.
        let pays = job.nest.cols.saturating_mul(words(job, 0)) > ONE_GROUP
            && !job.nest.body.elem().is_half();
        let profiles = shared.into_iter().chain([Self::of(job, 512, 1)]);
        profiles.filter(|_| pays).collect()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let nest = job.nest;
        Unfit::unless(
            matches!(self.cluster, 2 | 4 | MAX_CLUSTER),
            "`cluster` is 2, 4 or 8",
        )?;
        Unfit::unless(
            self.lanes >= WARP && self.ahead <= 1,
            "a group has a warp or more, and `ahead` is 0 or 1",
        )?;
        job.check_launch(
            self.width,
            self.lanes,
            self.parts().times(self.cluster).eval(nest),
        )?;
        Unfit::unless(
            nest.rows > 0
                && nest.cols.is_multiple_of(self.width)
                && nest.cols.div_ceil(self.step()) == self.unroll,
            "a row is not a whole number of accesses, or `unroll` is not the fewest that cover it",
        )?;
        job.check_unrolling(self.unroll, self.width)?;
        let registers = self.registers(job);
        Unfit::unless(
            registers <= 255
                && (1..=16).contains(&self.resident)
                && (registers - OTHER_REGISTERS / 2) * self.lanes * self.resident <= UNIT_REGISTERS,
            "the row does not fit the cluster's registers",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (body, stages, k) = (
            &job.nest.body,
            Stages::new(job),
            &job.kernel("clustered", self.lanes),
        );
        k.leave_room_for(self.resident);
        k.follow_launch();
        let (operands, passes) = (Operands { k, nest: job.nest }, Pass::all(body));
        let (part, rank) = (
            (k.group_id() / self.cluster).named("part"),
            (k.group_id() % self.cluster).named("rank"),
        );
        let (elem, most) = (
            exchanged(body).expect("it is served"),
            passes.iter().map(|it| it.row_reducers.len()).max(),
        );
        let most = most.expect("it has a pass");
        let roots = Vec::from_iter(passes.iter().flat_map(|pass| pass.roots.clone()));
        let mut uniform = operands.uniform();
        uniform.hoist(&roots, Level::Uniform);
        let first_col = ((rank * self.lanes + k.lane()) * self.width).convert(INDEX);
        let column = |access: usize| {
            let col = first_col + access * self.step();
            let live = if access + 1 < self.unroll {
                k.always()
            } else {
                col.lt(k.extent(Axis::Col))
            };
            let mut values = uniform.in_cols(live.select(col, 0), self.width);
            values.hoist(&roots, Level::Col);
            let total = |reducer| Accumulator::new(k, reducer, self.width, CHAIN);
            Column {
                values,
                live,
                totals: job.reducers(Level::Col).into_iter().map(total).collect(),
            }
        };
        let kernel = Kernel {
            k,
            profile: *self,
            body,
            exchange: Exchange::new(rank, self.cluster, elem, most * self.lanes / WARP),
            most,
            columns: (0..self.unroll).map(column).collect(),
            leads: rank.eq(0) & k.lane().eq(0),
            round: k.var("round", k.int(0)),
            passes,
            uniform: uniform.clone(),
        };
        let part_rows = k.size("part_rows", &self.part_rows());
        let first = (part_rows * part).named("first_row");
        kernel.run(
            first,
            (first + part_rows)
                .at_most(k.extent(Axis::Row))
                .named("end_row"),
        );

        for (at, reducer) in job.reducers(Level::Col).into_iter().enumerate() {
            let spill = stages.spill(reducer, &self.parts());
            for column in &kernel.columns {
                k.when(column.live, || {
                    spill.store(part, column.values.col, column.totals[at].get())
                });
            }
        }
        stages.finish(Some(k.finish(self.parts().times(self.cluster))))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, body) = (job.nest, &job.nest.body);
        let [parts, rows] = [self.parts(), self.part_rows()].map(|size| size.eval(nest) as f64);
        let states: usize = job.reducers(Level::Col).iter().map(|it| it.bytes()).sum();
        let (bytes, reductions) = (body.elem().bytes(), job.reducers(Level::Row).len());
        Workload {
            launches: if states > 0 { 2.0 } else { 1.0 },
            groups: parts * self.cluster as f64,
            group_size: self.lanes as f64,
            shared_bytes: (2 * self.cluster * self.lanes / WARP * reductions * bytes) as f64,
            registers: self.registers(job) as f64,
            requested_bytes: nest.bytes()
                + parts * (nest.cols * body.loaded_bytes(Level::Col)) as f64,
            scratch_bytes: parts * (nest.cols * states) as f64,
            access_bytes: (self.width * bytes) as f64,
            run_bytes: (self.lanes * self.width * bytes) as f64,
            bytes_in_flight: (self.unroll * self.width * body.loaded_bytes(Level::Cell).max(bytes))
                as f64,
            steps: rows,
            barriers: rows * (body.sweeps() - 1) as f64,
            exchanges: rows * (reductions * 2 * WARP.ilog2() as usize) as f64,
            utilization: nest.cols as f64 / (self.unroll * self.step()) as f64,
            pipeline: Pipeline {
                stages: (1 + self.ahead) as f64,
                least_resident_groups: self.resident as f64,
                ..Pipeline::default()
            },
            ..Workload::default()
        }
    }
}

/// The columns of one of a lane's accesses.
struct Column<'k> {
    /// Past the end of a row, those of its first columns.
    values: Values<'k>,
    live: Val<'k>,
    totals: Vec<Accumulator<'k>>,
}

struct Kernel<'a, 'k> {
    k: &'k Builder,
    profile: Clustered,
    body: &'a Body,
    passes: Vec<Pass>,
    uniform: Values<'k>,
    columns: Vec<Column<'k>>,
    exchange: Exchange<'k>,
    /// The values that each warp sends in a round, and the number of the next round.
    most: usize,
    round: Var<'k>,
    /// Whether this lane writes what each row has once.
    leads: Val<'k>,
}

impl<'k> Kernel<'_, 'k> {
    fn run(&self, first: Val<'k>, end: Val<'k>) {
        let (k, body) = (self.k, self.body);
        let is_stream =
            |id: &ValueId| body[*id].level == Level::Cell && matches!(body[*id].op, Op::Load(_));
        let streams = Vec::from_iter((0..body.values.len()).map(ValueId).filter(is_stream));
        let load = |row: Val<'k>| -> Vec<_> {
            let cells = self.columns.iter().map(|column| column.values.in_row(row));
            cells
                .flat_map(|mut cell| streams.iter().map(move |&id| cell.get(id)))
                .collect()
        };
        let next = (self.profile.ahead == 1)
            .then(|| Vec::from_iter(load(first).into_iter().map(|it| k.var("next", it))));
        k.for_unrolled("row", first..end, 1, Unroll::By(1), |row| {
            let loaded = next.as_ref().map_or_else(
                || load(row),
                |next| next.iter().map(|it| it.get()).collect(),
            );
            if let Some(next) = &next {
                k.when((row + 1).lt(end), || {
                    next.iter()
                        .zip(load(row + 1))
                        .for_each(|(next, value)| next.set(value))
                });
            }
            let mut cells =
                Vec::from_iter(self.columns.iter().map(|column| column.values.in_row(row)));
            for (at, value) in loaded.into_iter().enumerate() {
                cells[at / streams.len()].set(streams[at % streams.len()], value);
            }
            self.row(self.uniform.in_row(row), &mut cells);
        });
    }

    fn row(&self, mut line: Values<'k>, cells: &mut [Values<'k>]) {
        let k = self.k;
        for pass in &self.passes {
            line.hoist(&pass.roots, Level::Row);
            cells.iter_mut().for_each(|cell| cell.learn(&line));
            let own = |&reducer: &Reducer| {
                let mut state = reducer.identity(k, self.profile.width);
                for (column, cell) in self.columns.iter().zip(&mut *cells) {
                    state = reducer
                        .step(state, cell)
                        .zip(state, |after, before| column.live.select(after, before));
                }
                (reducer, reducer.fold(state))
            };
            let shares = Vec::from_iter(pass.row_reducers.iter().map(own));
            for (column, cell) in self.columns.iter().zip(&mut *cells).filter(|_| pass.last) {
                column.totals.iter().for_each(|total| total.add(cell));
                k.when(column.live, || cell.clone().write_all(Level::Cell));
            }
            for (reducer, partial) in self.across_cluster(&shares) {
                line.set(reducer.id, partial.result());
            }
        }
        k.when(self.leads, || write_results(line, Level::Row, &[], &[]));
    }

    /// Gives every lane of the cluster the combination of all their states, with the same bits in each.
    ///
    /// A warp sends only once it has read the round before, so none can be two rounds ahead of another.
    fn across_cluster(&self, shares: &[(Reducer, Partial<'k>)]) -> Vec<(Reducer, Partial<'k>)> {
        if shares.is_empty() {
            return Vec::new();
        }
        let (k, Clustered { lanes, cluster, .. }, round) = (self.k, self.profile, self.round.get());
        let warps = Teams {
            group_size: lanes,
            members: WARP,
            stride: 1,
        };
        let (shares, lane, count) = (
            warps.combine(k, shares),
            k.lane() % WARP,
            cluster * lanes / WARP,
        );
        k.when(lane.lt(cluster), || {
            for (at, (_, partial)) in shares.iter().cycle().take(self.most).enumerate() {
                self.exchange
                    .send(round, lane, k.lane() / WARP * self.most + at, partial.value);
            }
        });
        let received = self.exchange.receive(round);
        self.round.set(round + 1);
        let gathered = shares.iter().enumerate().map(|(at, &(reducer, _))| {
            let part = |n: usize| Partial {
                value: received.at((lane % count + n) * self.most + at).load(1),
                index: None,
            };
            (
                reducer,
                reducer.merge_all(&Vec::from_iter((0..count).step_by(WARP).map(part))),
            )
        });
        Teams {
            members: count.min(WARP),
            ..warps
        }
        .combine(k, &Vec::from_iter(gathered))
    }
}
