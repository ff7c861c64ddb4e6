//! Element-wise work on matrices that run in both directions, as in `A + B.t()`.
//!
//! A group copies a tile of each matrix that runs down the columns into shared memory, along
//! that matrix's own direction. It then works along the rows, as the other matrices run.

use super::profiles::Transpose;
use super::{generic, shared, spaces};
use crate::kernel::ir::{Builder, Ptr, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level, ValueId};
use crate::templates::profile::Unfit;
use crate::templates::values::Operands;
use crate::templates::workload::Streams;
use crate::templates::{Extra, Job, Template};
use crate::{Elem, Routine, Workload};

impl Transpose {
    fn tiles(&self) -> [Size; 2] {
        [
            Size::Extent(Axis::Row).div_ceil(self.tile_rows),
            Size::Extent(Axis::Col).div_ceil(self.tile_cols),
        ]
    }

    fn groups(&self) -> Size {
        let [down, across] = self.tiles();
        down.times(across)
    }

    /// A shared tile holds one column after another. On a GPU the pitch is odd, so that a row
    /// crosses all the banks; on a CPU, so that it crosses all the cache's sets.
    fn pitch(&self) -> usize {
        self.tile_rows + 1
    }

    fn shared_bytes(&self, job: Job<'_>) -> usize {
        let bytes = |(_, array): (_, usize)| {
            self.tile_cols * self.pitch() * job.nest.body.arrays[array].elem.bytes()
                + job.target.vector_bytes
        };
        job.crossing_loads().into_iter().map(bytes).sum()
    }

    fn accesses(&self) -> usize {
        self.tile_rows * self.tile_cols / self.width
    }

    /// Visits this lane's accesses in a tile whose lines are `len` long, `unroll` at a time.
    /// Each is given as its line and its place in the line.
    fn for_accesses<'k>(
        &self,
        k: &'k Builder,
        len: usize,
        visit: impl Fn(Vec<(Val<'k>, Val<'k>)>),
    ) {
        let per_line = len / self.width;
        let batch = |first: Val<'k>| {
            let access = |n: usize| first + k.lane() + n * self.lanes;
            visit(
                (0..self.unroll)
                    .map(access)
                    .map(|access| (access / per_line, access % per_line * self.width))
                    .collect(),
            );
        };
        match self.lanes * self.unroll {
            step if step == self.accesses() => batch(k.int(0)),
            step => k.for_unrolled(
                "access",
                k.int(0)..k.int(self.accesses()),
                step,
                Unroll::By(1),
                batch,
            ),
        }
    }
}

impl Template for Transpose {
    const NAME: &'static str = "transpose";
    const HANDLES: &'static [Extra] = &[Extra::Batch];

    fn serves(job: Job<'_>) -> bool {
        job.suits_transposing()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        spaces::transpose(job)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        generic::transpose(job)
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        shared::transpose(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        job.check_unrolling(self.unroll, self.width)?;
        job.check_launch(self.width, self.lanes, self.groups().eval(job.nest))?;
        let divides = |lens: [usize; 2]| {
            lens.iter()
                .all(|&len| len > 0 && len.is_multiple_of(self.width))
        };
        Unfit::unless(
            divides([self.tile_rows, self.tile_cols]),
            "a tile's sides are multiples of `width`",
        )?;
        Unfit::unless(
            divides([job.nest.rows, job.nest.cols]),
            "the matrices' sides are not multiples of `width`",
        )?;
        Unfit::unless(
            self.accesses().is_multiple_of(self.lanes * self.unroll),
            "a tile is a multiple of `lanes * unroll * width`",
        )?;
        Unfit::unless(
            self.shared_bytes(job) <= job.target.shared_bytes,
            "the tiles need more shared memory than the device has",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let k = &job.kernel("transpose", self.lanes);
        k.overlap_launches();
        let (body, width) = (&job.nest.body, self.width);
        let operands = Operands { k, nest: job.nest };
        let roots: Vec<_> = body.stores.iter().map(|store| store.value).collect();
        let mut uniform = operands.uniform();
        uniform.hoist(&roots, Level::Uniform);
        let across = k.size("tiles_across", &self.tiles()[1]).convert(Elem::I32);
        let top = (k.index(self.tile_rows) * (k.group_id() / across)).named("top");
        let left = (k.index(self.tile_cols) * (k.group_id() % across)).named("left");
        let [rows, cols] = [Axis::Row, Axis::Col].map(|axis| operands.extent(axis));
        // Places beyond an edge read the tile's first row or column, and write nothing.
        let place = |i, j| {
            let (row, col): (Val<'_>, Val<'_>) = (top + i, left + j);
            (
                row.lt(rows).select(row, top),
                col.lt(cols).select(col, left),
                row.lt(rows) & col.lt(cols),
            )
        };

        let tile = |(id, array): (_, usize)| {
            (
                id,
                array,
                k.shared(
                    "tile",
                    job.nest.body.arrays[array].elem,
                    self.tile_cols * self.pitch(),
                ),
            )
        };
        let tiles: Vec<(ValueId, usize, Ptr<'_>)> =
            job.crossing_loads().into_iter().map(tile).collect();
        self.for_accesses(k, self.tile_rows, |accesses| {
            let mut loaded = Vec::new();
            for (j, i) in accesses {
                let (row, col, _) = place(i, j);
                for &(_, array, tile) in &tiles {
                    loaded.push((
                        tile.at(j * self.pitch() + i),
                        operands.element(array, row, col).load_bits(width),
                    ));
                }
            }
            for (slot, bits) in loaded {
                let pieces = if job.target.is_cpu() {
                    vec![bits]
                } else {
                    bits.elements()
                };
                pieces
                    .into_iter()
                    .enumerate()
                    .for_each(|(n, piece)| slot.at(n).store_bits(piece));
            }
        });
        k.barrier();
        self.for_accesses(k, self.tile_cols, |accesses| {
            let fetch = |(i, j)| {
                let (row, col, live) = place(i, j);
                let mut cell = uniform.in_row(row).in_cols(col, width);
                for &(id, _, tile) in &tiles {
                    cell.set(
                        id,
                        tile.at(j * self.pitch() + i)
                            .gather(width, k.int(self.pitch())),
                    );
                }
                cell.fetch(&roots);
                (cell, live)
            };
            for (mut cell, live) in accesses.into_iter().map(fetch).collect::<Vec<_>>() {
                k.when(live, || cell.write_all(Level::Cell));
            }
        });
        Routine {
            kernels: vec![k.finish(self.groups())],
            ..Routine::default()
        }
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, bytes) = (job.nest, job.nest.body.elem().bytes());
        let groups = self.groups().eval(nest) as f64;
        let each = self.accesses() / self.lanes;
        Workload {
            launches: 1.0,
            groups,
            group_size: self.lanes as f64,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: (24 + self.unroll * self.width * job.nest.body.loaded_bytes(Level::Cell) / 4)
                as f64,
            requested_bytes: nest.member_bytes(),
            access_bytes: (self.width * bytes) as f64,
            run_bytes: (self.tile_rows.min(self.tile_cols) * bytes) as f64,
            bytes_in_flight: (self.unroll * self.width * bytes) as f64,
            steps: (2 * each / self.unroll) as f64,
            barriers: f64::from(self.lanes > 1),
            exchanges: (2 * each * self.width * job.crossing_loads().len()) as f64,
            utilization: nest.rows as f64 * nest.cols as f64
                / (groups * (self.tile_rows * self.tile_cols) as f64),
            streams: Streams {
                adjacent_lanes: self.lanes as f64,
                transposed_cells: (self.tile_rows * self.tile_cols) as f64,
                transposed_rows: self.tile_rows as f64,
                ..Streams::default()
            },
            ..Workload::default()
        }
    }
}
