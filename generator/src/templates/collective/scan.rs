//! Reduce, then scan. A team of lanes takes a part of a row, a tile at a time, and each lane scans a
//! few elements of the tile. If rows have several parts, a first kernel totals each.

use super::prefix::{identity, prefix, prefix_bytes, prefix_of_runs};
use crate::kernel::ir::{Builder, Ptr, Unroll, Val, Var};
use crate::kernel::routine::{Kernel, Scratch, Size};
use crate::plan::nest::{Axis, Level, ValueId};
use crate::program::LineOp;
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::is_finite;
use crate::templates::values::{Operands, Values, extent};
use crate::templates::workload::Streams;
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Binary, Elem, Family, Routine, Workload};

/// The fewest elements in a part, which repays the first kernel.
const LEAST_PART: usize = 1 << 13;
/// The most parts of a row, all of whose totals each of its teams reads.
const MAX_PARTS: usize = 2048;

parameters! {
    Scan {
        /// Elements in one access.
        width,
        /// Accesses that a lane makes in a tile.
        unroll,
        /// Lanes along a row.
        lanes,
        /// Lanes down the rows. A group has `lanes * row_lanes`.
        row_lanes,
        /// Groups to aim at for each unit, by cutting rows into parts; with 0 they are not cut.
        groups,
    }
}

/// All that precedes a tile. A sum of floats keeps what its rounding has lost.
struct Carry<'k> {
    op: Binary,
    value: Var<'k>,
    lost: Option<Var<'k>>,
}

impl<'k> Carry<'k> {
    fn new(op: Binary, first: Val<'k>) -> Self {
        let (k, elem) = (first.builder(), first.ty().elem);
        let compensates = op == Binary::Add && elem.is_float();
        let lost = compensates.then(|| k.var("lost", identity(k, op, elem)));
        Self {
            op,
            value: k.var("carry", first),
            lost,
        }
    }

    fn take(&self, more: Val<'k>) {
        let (before, more) = (
            self.value.get(),
            self.lost.map_or(more, |lost| more + lost.get()),
        );
        let after = before.binary(self.op, more);
        if let Some(lost) = self.lost {
            lost.set(is_finite(after).select(more - (after - before), 0));
        }
        self.value.set(after);
    }
}

/// A team's place in one of the two kernels.
struct Team<'k> {
    profile: Scan,
    op: Binary,
    operand: ValueId,
    none: Val<'k>,
    /// Those of its row, or past the last row, of that one.
    values: Values<'k>,
    is_live: Val<'k>,
    member: Val<'k>,
    part: Val<'k>,
    columns: std::ops::Range<Val<'k>>,
    /// The totals of its row's parts, if it has several.
    totals: Option<Ptr<'k>>,
}

impl<'k> Team<'k> {
    fn new(k: &'k Builder, job: Job<'k>, profile: Scan) -> Self {
        k.overlap_launches();
        let (op, operand, elem) = operation(job);
        let (operands, [part_len, parts]) = (Operands { k, nest: job.nest }, profile.parts(job));
        let (parts, group) = (k.size("parts", &parts).convert(Elem::I32), k.group_id());
        let (rows, part) = (operands.extent(Axis::Row), (group % parts).named("part"));
        let row = k.index(profile.row_lanes) * (group / parts) + k.lane() / profile.lanes;
        let (is_live, row) = (row.lt(rows), row.at_most(rows - 1).named("i"));
        let part_len = k.size("part_len", &part_len);
        let mut values = operands.at(row, k.index(0), 1);
        values.hoist(&Vec::from_iter(job.nest.body.roots()), Level::Row);
        Self {
            profile,
            op,
            operand,
            none: identity(k, op, elem),
            values,
            is_live,
            member: k.lane() % profile.lanes,
            part,
            columns: part_len * part..(part_len * (part + 1)).at_most(operands.extent(Axis::Col)),
            totals: profile
                .is_cut(job)
                .then(|| k.scratch("totals", 0, elem).at(row * parts)),
        }
    }

    /// The lanes whose accesses are neighbours in memory: a warp, which can scan each of its accesses by shuffles.
    fn stripe(&self) -> usize {
        let k = self.none.builder();
        let warp = Some(k.target().shuffle_lanes).filter(|&lanes| lanes <= k.group_size());
        self.profile.lanes.min(warp.unwrap_or(0)).max(1)
    }

    /// Calls `body` for each tile, with this lane's accesses and whether each is inside the part,
    /// and with the scan of each one's elements.
    fn for_tiles(&self, body: impl FnOnce(Vec<(Values<'k>, Val<'k>)>, Vec<Vec<Val<'k>>>)) {
        let (k, Scan { width, unroll, .. }) = (self.none.builder(), self.profile);
        let (stripe, member) = (self.stripe(), self.member);
        k.for_unrolled(
            "tile",
            self.columns.clone(),
            self.profile.tile(),
            Unroll::By(1),
            |tile| {
                let (mut accesses, mut running) = (Vec::new(), Vec::new());
                for access in 0..unroll {
                    let col = tile
                        + ((member / stripe * unroll + access) * stripe + member % stripe) * width;
                    let mut values = self
                        .values
                        .in_cols(col.at_most(self.columns.end - width), width);
                    values.fetch(&[self.operand]);
                    accesses.push((values, col.lt(self.columns.end)));
                }
                for (values, is_inside) in &mut accesses {
                    let mut own = Vec::<Val<'k>>::new();
                    for element in values.get(self.operand).splat(width).elements() {
                        let element = is_inside.select(element, self.none);
                        own.push(
                            own.last()
                                .map_or(element, |last| last.binary(self.op, element)),
                        );
                    }
                    running.push(own);
                }
                body(accesses, running);
            },
        );
    }

    fn total_part(&self) {
        let (k, own) = (self.none.builder(), Carry::new(self.op, self.none));
        self.for_tiles(|_, running| {
            let totals = running.iter().map(|access| access[access.len() - 1]);
            own.take(
                totals
                    .reduce(|a, b| a.binary(self.op, b))
                    .expect("it makes an access"),
            );
        });
        let [_, total] = prefix(self.op, own.value.get(), self.profile.lanes);
        let place = self.totals.expect("rows are cut").at(self.part);
        k.when(self.is_live & self.member.eq(0), || place.store(total));
    }

    fn scan_part(&self, scanned: ValueId) {
        let (k, op, Scan { width, lanes, .. }) = (self.none.builder(), self.op, self.profile);
        let earlier = self.totals.map_or(self.none, |totals| {
            let own = Carry::new(op, self.none);
            k.for_step("earlier", self.member..self.part, lanes, |part| {
                own.take(totals.at(part).load(1))
            });
            prefix(op, own.value.get(), lanes)[1]
        });
        let carry = Carry::new(op, earlier);
        self.for_tiles(|accesses, running| {
            let (mut starts, mut so_far) = (Vec::new(), self.none);
            for own in &running {
                let [before, total] = prefix(op, own[width - 1], self.stripe());
                starts.push(so_far.binary(op, before));
                so_far = so_far.binary(op, total);
            }
            let [before, total] = prefix_of_runs(op, so_far, self.stripe(), lanes);
            let before = carry.value.get().binary(op, before);
            for (((mut values, is_inside), own), start) in
                accesses.into_iter().zip(running).zip(starts)
            {
                values.set(
                    scanned,
                    before.binary(op, start).binary(op, Val::pack(&own)),
                );
                k.when(self.is_live & is_inside, || values.write_all(Level::Cell));
            }
            carry.take(total);
        });
    }
}

/// The operation, its operand and their type.
fn operation(job: Job<'_>) -> (Binary, ValueId, Elem) {
    match job.nest.body.line_op() {
        Some((id, LineOp::Scan(op), operand)) => (op, operand, job.nest.body[id].elem),
        _ => unreachable!("it serves scans only"),
    }
}

/// Whether most of a nest's matrices are contiguous down the columns.
fn runs_down(job: Job<'_>) -> bool {
    let streams = job
        .nest
        .body
        .arrays
        .iter()
        .filter(|it| it.level == Level::Cell);
    let across = streams
        .clone()
        .filter(|it| it.unit == Some(Axis::Col))
        .count();
    2 * across < streams.count()
}

impl Scan {
    const fn tile(self) -> usize {
        self.lanes * self.unroll * self.width
    }

    fn row_groups(self, job: Job<'_>) -> Size {
        extent(job.nest, Axis::Row).div_ceil(self.row_lanes)
    }

    /// The fewest elements of each row that a part takes.
    fn least_part(self) -> usize {
        (LEAST_PART / self.row_lanes).max(4 * self.tile())
    }

    /// Whether rows of this class are so few and so long that they are cut.
    fn is_cut(self, job: Job<'_>) -> bool {
        let [rows, cols] = Axis::BOTH.map(|axis| job.typical_extent(axis));
        2 * rows.div_ceil(self.row_lanes) <= self.groups * job.target.units
            && cols > 2 * self.least_part()
    }

    /// The columns in a part, and the parts of a row.
    fn parts(self, job: Job<'_>) -> [Size; 2] {
        let cols = extent(job.nest, Axis::Col);
        if !self.is_cut(job) {
            return [cols, Size::Fixed(1)];
        }
        let wanted = Size::Fixed(self.groups * job.target.units).div_ceil(self.row_groups(job));
        let len = cols.div_ceil(wanted.at_most(MAX_PARTS.min(64 * self.lanes)));
        let len = len.at_least(self.least_part()).round_up(self.tile());
        [len.clone(), cols.div_ceil(len)]
    }

    fn grid(self, job: Job<'_>) -> Size {
        self.row_groups(job).times(&self.parts(job)[1])
    }

    /// The profile with groups of about `size` lanes, each of which scans `items` elements at a time.
    fn sized(job: Job<'_>, width: usize, items: usize, size: usize, groups: usize) -> Self {
        let size = if job.target.is_cpu() {
            1
        } else {
            floor_power(size.min(job.target.max_group_size))
        };
        let [rows, cols] = Axis::BOTH.map(|axis| job.typical_extent(axis));
        let items = items.min(cols).max(width);
        let lanes = match runs_down(job) {
            true => size / rows.min(size),
            false => floor_power(cols / items).min(size),
        };
        Self {
            width,
            unroll: items / width,
            lanes,
            row_lanes: size / lanes,
            groups,
        }
    }

    fn widths(job: Job<'_>) -> [usize; 2] {
        [
            if runs_down(job) {
                1
            } else {
                job.widest_aligned()
            },
            1,
        ]
    }
}

impl Template for Scan {
    const NAME: &'static str = "scan";
    const HANDLES: &'static [Extra] = &[Extra::Collective, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.family() == Family::Scan
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let width = Self::generic(job)
            .into_iter()
            .find(|it| it.check(job).is_ok())
            .map_or(1, |it| it.width);
        let groups = if job.target.is_cpu() {
            [1, 4, 16]
        } else {
            [4, 8, 16]
        };
        let shapes = [4, 8, 16]
            .into_iter()
            .flat_map(|items| [128, 256, 512].map(|size| (items, size)));
        let vary =
            |(items, size)| groups.map(|groups| Self::sized(job, width, items, size, groups));
        shapes.flat_map(vary).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let groups = if job.target.is_cpu() { 1 } else { 8 };
        Self::widths(job)
            .map(|width| {
                Self::sized(
                    job,
                    width,
                    if job.target.shuffle_lanes > 0 { 16 } else { 8 },
                    256,
                    groups,
                )
            })
            .into()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let size = self.lanes * self.row_lanes;
        Unfit::unless(
            self.tile() > 0 && size > 0,
            "lanes and `unroll` are at least 1",
        )?;
        job.check_launch(self.width, size, self.grid(job).eval(job.nest))?;
        job.check_unrolling(self.unroll, self.width)?;
        Unfit::unless(
            job.nest.cols.is_multiple_of(self.width),
            "rows are not a multiple of `width`",
        )?;
        Unfit::unless(
            self.lanes == 1 || 2 * prefix_bytes(size) <= job.target.shared_bytes,
            "the group needs more shared memory than the device has",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let kernel = |name: &str, work: &dyn Fn(&Team<'_>)| -> Kernel {
            let k = job.kernel(name, self.lanes * self.row_lanes);
            work(&Team::new(&k, job, *self));
            k.finish(self.grid(job))
        };
        let (scanned, ..) = job.nest.body.line_op().expect("it is a scan");
        let mut routine = Routine::default();
        if self.is_cut(job) {
            let len = extent(job.nest, Axis::Row).times(&self.parts(job)[1]);
            routine.scratch.push(Scratch {
                elem: operation(job).2,
                len,
            });
            routine
                .kernels
                .push(kernel("total_parts", &|team| team.total_part()));
        }
        routine
            .kernels
            .push(kernel("scan", &|team| team.scan_part(scanned)));
        routine
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, is_cut) = (job.nest, self.is_cut(job));
        let [part_len, parts] = self.parts(job).map(|size| size.eval(nest) as f64);
        let (groups, steps) = (
            self.grid(job).eval(nest) as f64,
            (part_len / self.tile() as f64).ceil(),
        );
        let (cells, loaded) = (
            nest.rows as f64 * nest.cols as f64,
            nest.body.loaded_bytes(Level::Cell) as f64,
        );
        let (items, bytes) = (self.unroll * self.width, nest.body.elem().bytes());
        let run = if runs_down(job) {
            self.row_lanes
        } else {
            self.tile()
        };
        Workload {
            main_kernel: is_cut.into(),
            launches: 1.0 + f64::from(is_cut),
            groups,
            group_size: (self.lanes * self.row_lanes) as f64,
            registers: (24 + 2 * items) as f64,
            requested_bytes: nest.bytes() + f64::from(is_cut) * cells * loaded,
            scratch_bytes: f64::from(is_cut) * nest.rows as f64 * parts * bytes as f64,
            access_bytes: (self.width * bytes) as f64,
            run_bytes: (run * bytes) as f64,
            bytes_in_flight: items as f64 * loaded,
            steps,
            barriers: if self.lanes > job.target.shuffle_lanes.max(1) {
                2.0 * steps
            } else {
                0.0
            },
            exchanges: f64::from(self.lanes.ilog2()) * steps,
            utilization: cells / (groups * steps * (self.row_lanes * self.tile()) as f64),
            streams: Streams {
                adjacent_lanes: if runs_down(job) {
                    self.row_lanes
                } else {
                    self.lanes
                } as f64,
                ..Streams::default()
            },
            ..Workload::default()
        }
    }
}
