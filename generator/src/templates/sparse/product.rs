//! The product of compressed rows with a dense matrix.
//!
//! A few lanes share a row of the result, each with a vector of its columns, and all read the same
//! entry. Groups that run together take the same columns, so that the dense factor's part of them
//! stays in cache.

use std::ops::Range;

use vcl_sparse::layout::Table;

use super::cells::{Cells, at, unrolled};
use super::grid::{Partition, even_unroll};
use super::pieces::{Piece, Pieces};
use crate::kernel::ir::{Builder, INDEX, Unroll, Val};
use crate::kernel::routine::{Kernel, Size};
use crate::plan::nest::{Axis, Level, Op, ValueId};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::sweep::accumulate::{Accumulator, BlockedLoop, Partial, Reducer};
use crate::templates::sweep::finish::Stages;
use crate::templates::{Extra, Job, Template};
use crate::{Elem, Routine, Workload};

parameters! {
    CsrProduct {
        /// Columns that a lane takes.
        width,
        /// Lanes along a row of the result.
        lanes,
        /// Lanes down its rows. A group has `lanes * row_lanes`.
        row_lanes,
        /// Entries that a lane takes at a time.
        unroll,
        /// Groups to aim at for each unit and each tile of columns; with 0, each lane takes one row.
        groups,
    }
}

/// One lane's columns.
struct Columns<'a, 'k> {
    cells: Cells<'k>,
    profile: &'a CsrProduct,
    product: Reducer,
    col: Val<'k>,
}

fn product(job: Job<'_>) -> Reducer {
    let body = &job.nest.body;
    let id = body
        .values
        .iter()
        .position(|it| matches!(it.op, Op::Product { .. }));
    Reducer::product(body, ValueId(id.expect("it is a product")))
}

impl<'k> Columns<'_, 'k> {
    /// The sum over some entries, of which there are at most about `terms`.
    fn sum(&self, entries: Range<Val<'k>>, terms: usize) -> Accumulator<'k> {
        let (operands, CsrProduct { width, unroll, .. }) = (self.cells.operands, *self.profile);
        let [a, b] = operands.nest.body.factors().expect("it is a product");
        let sum = Accumulator::new(operands.k, self.product, width, terms);
        let trips = BlockedLoop {
            accumulators: &[sum],
            terms: unroll,
        };
        trips.run("entry", entries.clone(), unroll, |first| {
            let read = |(live, entry): (Val<'k>, Val<'k>)| {
                let depth = self
                    .cells
                    .table(Table::Columns, entry)
                    .load(1)
                    .convert(INDEX);
                let row = operands.element(b, depth, self.col).load(width);
                (live, [at(operands.start(a), entry).load(1), row])
            };
            let read: Vec<_> = unrolled(first, entries.end, 1, unroll).map(read).collect();
            read.into_iter()
                .for_each(|(live, factors)| sum.add_product_if(live, factors));
        });
        sum
    }

    /// The position of these columns in the sums of a piece.
    fn in_piece(&self, slot: Val<'k>) -> Val<'k> {
        slot.convert(INDEX) * self.cells.operands.extent(Axis::Col) + self.col
    }

    fn row(&self, row: Val<'k>, pieces: Option<&Pieces>, longest: usize) {
        let (operands, width) = (self.cells.operands, self.profile.width);
        let (k, entries) = (operands.k, self.cells.span(row));
        let is_long = pieces.map(|pieces| pieces.is_long(&entries));
        let end = is_long.map_or(entries.end, |is_long| {
            is_long.select(entries.start, entries.end)
        });
        let sum = self.sum(entries.start..end, longest);
        if let Some((pieces, is_long)) = pieces.zip(is_long) {
            k.when(is_long, || {
                k.for_unrolled("slot", pieces.slots(&entries), 1, Unroll::By(4), |slot| {
                    let value = pieces.sum(0, self.in_piece(slot)).load(width);
                    sum.merge(Partial { value, index: None });
                });
            });
        }
        let mut values = operands.at(row.convert(INDEX), self.col, width);
        values.set(self.product.id, sum.get().value);
        values.write_all(Level::Cell);
    }
}

impl CsrProduct {
    fn tiles(&self) -> Size {
        Size::Extent(Axis::Col).div_ceil(self.lanes * self.width)
    }

    fn rows(&self, job: Job<'_>) -> Partition {
        Partition::new(job, Size::Extent(Axis::Row), self.row_lanes, self.groups)
    }

    /// A kernel that visits each item of a partition, in each lane that has columns.
    fn kernel(
        &self,
        job: Job<'_>,
        name: &str,
        items: &Partition,
        visit: impl for<'k> FnOnce(&Columns<'_, 'k>, Val<'k>),
    ) -> Kernel {
        let k: &Builder = &job.kernel(name, self.lanes * self.row_lanes);
        let cells = Cells::new(k, job, false);
        let parts = k.size("parts", &items.groups()).convert(Elem::I32);
        let (tile, own) = (k.group_id() / parts, items.range(k, k.group_id() % parts));
        let col =
            ((tile.convert(INDEX) * self.lanes + k.lane() % self.lanes) * self.width).named("col");
        let own = own.start + cells.lane() / self.lanes..own.end;
        let columns = Columns {
            cells,
            profile: self,
            product: product(job),
            col,
        };
        k.when(col.lt(columns.cells.operands.extent(Axis::Col)), || {
            k.for_unrolled("row", own, self.row_lanes, Unroll::By(1), |item| {
                visit(&columns, item)
            });
        });
        k.finish(items.groups().times(self.tiles()))
    }

    /// A profile whose lanes cover at most `tile_bytes` of a row, in vectors of `width`.
    fn covering(job: Job<'_>, width: usize, tile_bytes: usize, entries: usize) -> Self {
        let cols =
            (1usize << job.class().log2_extents[1]).min(tile_bytes / job.nest.body.elem().bytes());
        let group_size = job.group_lanes(128);
        let lanes = (cols / width).clamp(1, group_size);
        Self {
            width,
            lanes,
            row_lanes: group_size / lanes,
            unroll: if job.target.is_cpu() {
                1
            } else {
                even_unroll(job.encoding().length, entries)
            },
            groups: if job.target.is_cpu() { 4 } else { 0 },
        }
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
        let shapes = [128, 256, 512]
            .into_iter()
            .flat_map(|bytes| [4, 9].map(|entries| (bytes, entries)));
        let bases =
            shapes.map(|(bytes, entries)| Self::covering(job, Self::widest(job), bytes, entries));
        let vary = |it: Self| {
            let groups = [it.groups, 32];
            Self::grid(&[
                &[it.width],
                &[it.lanes],
                &[it.row_lanes],
                &[it.unroll],
                &groups,
            ])
        };
        bases.flat_map(vary).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        [8, 1]
            .map(|entries| Self::covering(job, Self::widest(job), 256, entries))
            .into()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let (nest, group_size) = (job.nest, self.lanes * self.row_lanes);
        let groups = self.rows(job).groups().times(self.tiles());
        job.check_launch(self.width, group_size, groups.eval(nest))?;
        job.check_unrolling(self.unroll, self.width)?;
        Unfit::unless(
            nest.cols.is_multiple_of(self.width),
            "`width` must divide the columns",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (stages, longest) = (Stages::new(job), job.encoding().longest());
        let pieces = Pieces::new(job, &stages, &[product(job).elem], &Size::Extent(Axis::Col));
        let first = pieces.as_ref().map(|pieces| {
            let items = Partition::new(job, Pieces::count(job), self.row_lanes, 0);
            self.kernel(job, "pieces", &items, |columns, number| {
                let piece = Piece::read(&columns.cells, number);
                let sum = columns.sum(piece.entries, usize::MAX).get().value;
                pieces.sum(0, columns.in_piece(piece.slot)).store(sum);
            })
        });
        let main = self.kernel(job, "csr_product", &self.rows(job), |columns, row| {
            columns.row(row, pieces.as_ref(), longest);
        });
        stages.finish(first.into_iter().chain([main]))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, groups) = (job.nest, self.rows(job).groups().times(self.tiles()));
        let base = job.sparse_workload(
            &groups,
            self.lanes * self.row_lanes,
            self.lanes * self.width,
            self.unroll,
        );
        let access_bytes = base.access_bytes * self.width as f64;
        Workload {
            requested_bytes: nest.bytes() + nest.flops() / 2.0 * base.access_bytes,
            access_bytes,
            bytes_in_flight: access_bytes * self.unroll as f64,
            steps: base.steps * (nest.cols / self.width) as f64,
            ..base
        }
    }
}
