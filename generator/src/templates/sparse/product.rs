//! The product of compressed rows with a dense matrix.
//!
//! A team shares a row of the result. Its `lanes` each take a vector of the columns and read the
//! same entry, and its `ways` take the entries in turn. Groups that run together take the same
//! columns, so that the dense factor's part of them stays in cache.

use std::ops::Range;

use vcl_sparse::layout::{Encoding, Table};

use super::cells::{Cells, at, unrolled};
use super::grid::{BUSY_LANES, Partition, even_unroll};
use super::pieces::{Piece, Pieces};
use super::walk::Walk;
use crate::kernel::ir::{Builder, INDEX, Ptr, Unroll, Val};
use crate::kernel::routine::{Kernel, Size};
use crate::plan::nest::{Axis, Level};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::sweep::accumulate::{Accumulator, BlockedLoop, Partial, Reducer};
use crate::templates::sweep::exchange::Teams;
use crate::templates::sweep::finish::Stages;
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Elem, Routine, Workload};

parameters! {
    CsrProduct {
        /// Columns that a lane takes.
        width,
        /// Lanes along a row of the result.
        lanes,
        /// Lanes that take a row's entries in turn.
        ways,
        /// Lanes down the rows. A group has `lanes * ways * row_lanes`.
        row_lanes,
        /// Entries that a lane takes at a time.
        unroll,
        /// Groups to aim at for each unit and each tile of columns; with 0, each team takes one row.
        groups,
        /// The registers that a CUDA compiler may give a lane; with 0, it decides.
        registers,
    }
}

/// One lane's place in its team.
struct Member<'a, 'k> {
    cells: Cells<'k>,
    profile: &'a CsrProduct,
    product: Reducer,
    /// Its first column, or 0 if it has none.
    col: Val<'k>,
    way: Val<'k>,
}

fn product(job: Job<'_>) -> Reducer {
    let body = &job.nest.body;
    Reducer::product(body, body.product().expect("it is a product"))
}

impl<'k> Member<'_, 'k> {
    /// Its part of the sum over some entries, of which there are at most about `terms`.
    fn sum(&self, entries: Range<Val<'k>>, terms: usize) -> Accumulator<'k> {
        let (
            operands,
            CsrProduct {
                width,
                ways,
                unroll,
                ..
            },
        ) = (self.cells.operands, *self.profile);
        let [a, b] = operands.nest.body.factors().expect("it is a product");
        let sum = Accumulator::new(operands.k, self.product, width, terms / ways);
        let lines = self.cells.lines(b, Axis::Row, self.col);
        let trips = BlockedLoop {
            accumulators: &[sum],
            terms: unroll,
        };
        trips.run(
            "entry",
            entries.start + self.way..entries.end,
            ways * unroll,
            |first| {
                let read = |(live, entry): (Val<'k>, Val<'k>)| {
                    let row = lines(self.cells.table(Table::Columns, entry).load(1));
                    (
                        live,
                        [at(operands.start(a), entry).load(1), row.load(width)],
                    )
                };
                let read: Vec<_> = unrolled(first, entries.end, ways, unroll)
                    .map(read)
                    .collect();
                read.into_iter()
                    .for_each(|(live, factors)| sum.add_product_if(live, factors));
            },
        );
        sum
    }

    /// Adds up the team's parts of a sum. The whole group must get here together.
    fn combine(&self, sum: Accumulator<'k>) -> Val<'k> {
        let (k, CsrProduct { lanes, ways, .. }) = (self.cells.operands.k, *self.profile);
        let own = sum.get().value;
        if ways == 1 {
            return own;
        }
        let share = |value| (self.product, Partial { value, index: None });
        let shares: Vec<_> = own.elements().into_iter().map(share).collect();
        let teams = Teams {
            group_size: k.group_size(),
            members: ways,
            stride: lanes,
        };
        let sums = teams
            .combine(k, &shares)
            .into_iter()
            .map(|(_, sum)| sum.value);
        Val::pack(&sums.collect::<Vec<_>>())
    }

    /// These columns of the sums of a piece.
    fn in_piece(&self, pieces: &Pieces, slot: Val<'k>) -> Ptr<'k> {
        pieces.sum(
            0,
            slot.convert(INDEX) * self.cells.operands.extent(Axis::Col) + self.col,
        )
    }

    /// These columns of a row of the product.
    fn row(&self, row: Val<'k>, pieces: Option<&Pieces>, encoding: Encoding) -> Val<'k> {
        let (k, entries) = (self.cells.operands.k, self.cells.span(row));
        let is_long = pieces.map(|pieces| pieces.is_long(&entries));
        let end = is_long.map_or(entries.end, |is_long| {
            is_long.select(entries.start, entries.end)
        });
        let sum = self.sum(entries.start..end, encoding.reach.min(encoding.longest()));
        if let Some((pieces, is_long)) = pieces.zip(is_long) {
            let (slots, CsrProduct { width, ways, .. }) = (pieces.slots(&entries), *self.profile);
            k.when(is_long, || {
                k.for_unrolled(
                    "slot",
                    slots.start + self.way..slots.end,
                    ways,
                    Unroll::By(4),
                    |slot| {
                        sum.merge(Partial {
                            value: self.in_piece(pieces, slot).load(width),
                            index: None,
                        });
                    },
                );
            });
        }
        self.combine(sum)
    }
}

impl CsrProduct {
    fn group_size(&self) -> usize {
        self.lanes * self.ways * self.row_lanes
    }

    fn tiles(&self) -> Size {
        Size::Extent(Axis::Col).div_ceil(self.lanes * self.width)
    }

    fn rows(&self, job: Job<'_>) -> Partition {
        Partition::new(job, Size::Extent(Axis::Row), self.row_lanes, self.groups)
    }

    /// A kernel whose teams each `visit` items of a partition, and are told whether to write them.
    fn kernel(
        &self,
        job: Job<'_>,
        name: &str,
        items: &Partition,
        visit: impl for<'k> FnOnce(&Member<'_, 'k>, Val<'k>, Val<'k>),
    ) -> Kernel {
        let k: &Builder = &job.roomy_kernel(name, self.group_size(), self.registers);
        let cells = Cells::new(k, job, 0);
        let parts = k.size("parts", &items.groups()).convert(Elem::I32);
        let (tile, own) = (k.group_id() / parts, items.range(k, k.group_id() % parts));
        let col = (tile.convert(INDEX) * self.lanes + k.lane() % self.lanes) * self.width;
        let has_columns = col.lt(cells.operands.extent(Axis::Col));
        let (way, team) = (
            cells.lane() / self.lanes % self.ways,
            cells.lane() / (self.lanes * self.ways),
        );
        let col = has_columns.select(col, 0).named("col");
        let member = Member {
            cells,
            profile: self,
            product: product(job),
            col,
            way,
        };
        k.for_unrolled("top", own.clone(), self.row_lanes, Unroll::By(1), |top| {
            let exists = if self.row_lanes == 1 {
                k.always()
            } else {
                (top + team).lt(own.end)
            };
            visit(
                &member,
                exists.select(top + team, top).named("row"),
                exists & has_columns & way.eq(0),
            );
        });
        k.finish(items.groups().times(self.tiles()))
    }

    /// A profile whose lanes cover at most `tile_bytes` of a row, with this many ways.
    fn covering(job: Job<'_>, tile_bytes: usize, ways: impl FnOnce(usize) -> usize) -> Self {
        let (width, group_size) = (Self::widest(job), job.group_lanes(128));
        let cols =
            (1usize << job.class().log2_extents[1]).min(tile_bytes / job.nest.body.elem().bytes());
        let lanes = (cols / width).clamp(1, group_size);
        let ways = floor_power(ways(lanes)).min(group_size / lanes);
        let Encoding { length, reach, .. } = job.encoding();
        let is_small = Self::spare_lanes(job) > 1;
        let (entries, most) = if is_small {
            (reach, (32 / ways).clamp(4, 8))
        } else {
            (length, 4)
        };
        // Many teams with short rows hide the wait for memory by their number.
        let needs_room = is_small || length >= 12 || lanes < 8;
        Self {
            width,
            lanes,
            ways,
            row_lanes: group_size / lanes / ways,
            unroll: if job.target.is_cpu() {
                1
            } else {
                even_unroll(entries.div_ceil(ways), most)
            },
            groups: job.groups(),
            registers: job.registers() * usize::from(needs_room),
        }
    }

    /// How many times over the device has the lanes for every vector of the result.
    fn spare_lanes(job: Job<'_>) -> usize {
        let vectors = (1usize << job.class().log2_extents[1]).div_ceil(Self::widest(job));
        2 * job.target.units * BUSY_LANES / job.class_rows().saturating_mul(vectors)
    }

    /// The widest vectors that suit this call.
    fn widest(job: Job<'_>) -> usize {
        match job.target.is_cpu() {
            true => 1 << (16 | job.nest.cols).trailing_zeros(),
            false => job.widest().min(job.class().alignment.into()),
        }
    }
}

impl Template for CsrProduct {
    const NAME: &'static str = "csr_product";
    const HANDLES: &'static [Extra] = &[Extra::Pattern];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.pattern.is_some() && job.nest.body.factors().is_some()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let ways = [1, 2, 4, 8, 16]
            .into_iter()
            .filter(|&ways| ways == 1 || 2 * ways <= job.encoding().reach);
        let vary = |ways: usize| {
            let it = Self::covering(job, 256, |_| ways);
            let unrolls = [it.unroll, it.unroll.div_ceil(2)];
            Self::grid(&[
                &[it.width],
                &[it.lanes],
                &[it.ways],
                &[it.row_lanes],
                &unrolls,
                &[it.groups],
                job.on_cuda(&[0, 64]),
            ])
        };
        ways.flat_map(vary).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let Encoding { length, reach, .. } = job.encoding();
        // A narrow team reads a long row's entries side by side, and lanes that would be idle shorten
        // the longest row.
        let has_few_rows = job.class_rows() * 8 <= job.target.units * BUSY_LANES;
        let spare = Self::spare_lanes(job).max(if has_few_rows && reach > 64 { 4 } else { 0 });
        let ways = |lanes: usize| {
            (length / 6)
                .min(8 / lanes)
                .max(spare.min(reach / 8).min(32 / lanes).min(8))
        };
        let (first, single) = (
            Self::covering(job, 256, ways),
            Self::covering(job, 256, |_| 1),
        );
        let unroll = first.unroll.div_ceil(2);
        vec![
            first,
            Self { unroll, ..first },
            Self {
                unroll: 1,
                registers: 0,
                ..single
            },
        ]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let (nest, groups) = (job.nest, self.rows(job).groups().times(self.tiles()));
        job.check_launch(self.width, self.group_size(), groups.eval(nest))?;
        job.check_unrolling(self.unroll, self.width)?;
        job.check_pitches()?;
        Unfit::unless(
            2 * self.group_size() * self.width * product(job).bytes() <= job.target.shared_bytes,
            "the group needs more shared memory than the device has",
        )?;
        Unfit::unless(
            nest.cols.is_multiple_of(self.width),
            "`width` must divide the columns",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let stages = Stages::new(job);
        let pieces = Pieces::new(job, &stages, &[product(job).elem], &Size::Extent(Axis::Col));
        let first = pieces.as_ref().map(|pieces| {
            let whole_group = Self {
                ways: self.ways * self.row_lanes,
                row_lanes: 1,
                unroll: 4,
                ..*self
            };
            let items = Partition::new(job, Pieces::count(job), 1, 0);
            whole_group.kernel(job, "pieces", &items, |member, number, writes| {
                let piece = Piece::read(&member.cells, number);
                let sum = member.combine(member.sum(piece.entries, usize::MAX));
                number
                    .builder()
                    .when(writes, || member.in_piece(pieces, piece.slot).store(sum));
            })
        });
        let main = self.kernel(
            job,
            "csr_product",
            &self.rows(job),
            |member, row, writes| {
                let (operands, sum) = (
                    member.cells.operands,
                    member.row(row, pieces.as_ref(), job.encoding()),
                );
                operands.k.when(writes, || {
                    let mut values = operands.at(row.convert(INDEX), member.col, self.width);
                    values.set(member.product.id, sum);
                    values.write_all(Level::Cell);
                });
            },
        );
        stages.finish(first.into_iter().chain([main]))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let walk = Walk {
            groups: self.rows(job).groups().times(self.tiles()),
            group_size: self.group_size(),
            adjacent: self.lanes,
            unroll: self.unroll,
            row_lanes: self.ways,
            streaming: 0,
            registers: self.registers,
        };
        let (nest, base) = (job.nest, walk.workload(job));
        let (access_bytes, accesses) = (
            base.access_bytes * self.width as f64,
            nest.cols.div_ceil(self.width) as f64,
        );
        let (entries, lanes) = (
            nest.flops() / 2.0 / nest.cols as f64,
            base.groups * base.group_size,
        );
        let rows_each = (nest.rows as f64 * accesses * self.ways as f64 / lanes).ceil();
        Workload {
            registers: base.registers + (1 + self.unroll) as f64 * access_bytes / 4.0,
            requested_bytes: nest.bytes() + entries * accesses * access_bytes,
            access_bytes,
            run_bytes: access_bytes * self.lanes as f64,
            bytes_in_flight: access_bytes * self.unroll as f64,
            steps: (entries * accesses / (base.utilization * lanes * self.unroll as f64)).max(1.0),
            exchanges: rows_each * f64::from(self.ways.ilog2()) * self.width as f64,
            ..base
        }
    }
}
