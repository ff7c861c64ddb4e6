//! The product on Hopper's tensor cores, with `wgmma` and the tensor copy engine.
//!
//! One group stays on each multiprocessor and takes pieces in turn. One lane of its last
//! warpgroup, the producer, keeps a ring of shared tiles full, running ahead into the next piece
//! while the other warpgroups, the consumers, write the last. The two groups of a cluster take
//! tiles one above the other, and each fetches half of the right factor for both.

mod hopper;
mod ring;

use self::hopper::{BOX_LINES, LINE_BYTES, WARPGROUP};
use self::ring::Ring;
use super::epilogue;
use super::factor::{Along, Factor};
use super::repack::{self, Supply};
use super::rules::{MAX_SUM_REGISTERS, fits_device, fits_lane, powers_of_two, suits_tensor_cores};
use super::select::{GENERIC_PROFILES, fastest, is_deep, prefer};
use super::tiling::Tiling;
use crate::kernel::routine::{Size, TensorMap};
use crate::target::{ACCESS_BYTES, MatrixUnits};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::workload::{Engine, Pipeline, Tile, Transfer};
use crate::templates::{Extra, Job, Template};
use crate::{Elem, Nest, Routine, Workload};

const MAX_STAGES: usize = 8;

/// The copy engine takes only shorter strides.
const MAX_STRIDE_BYTES: usize = 1 << 40;

/// How a producer and two consumers share a multiprocessor's registers, for each lane.
const PRODUCER_REGISTERS: usize = 40;
const CONSUMER_REGISTERS: usize = 232;

/// A tile's rows and columns, and its consumers.
const SHAPES: [[usize; 3]; 9] = [
    [128, 256, 2],
    [256, 128, 2],
    [128, 128, 2],
    [128, 128, 1],
    [64, 256, 1],
    [256, 64, 2],
    [128, 64, 2],
    [64, 128, 1],
    [64, 64, 1],
];

parameters! {
    /// A persistent grid of producers and consumers.
    Wgmma {
        /// Rows of a group's tile.
        tile_rows,
        /// Columns of a group's tile.
        tile_cols,
        /// Warpgroups that share the tile's rows.
        consumers,
        /// Shared tiles of each factor.
        stages,
        /// Groups in a cluster.
        cluster,
        /// Elements in one store of the result.
        store_width,
        /// Slices of the depth.
        splits,
        /// 1 to read the left factor from an aligned copy.
        repack_left,
        /// 1 to read the right factor from an aligned copy.
        repack_right,
    }
}

/// Whether the copy engine can fetch a factor where it lies, in a form that `wgmma` takes.
fn is_readable(factor: Factor, nest: &Nest) -> bool {
    let bytes = factor.elem.bytes();
    let (pitch, len) = (factor.pitch().eval(nest), factor.lines()[1].eval(nest));
    nest.alignment_of(factor.array) * bytes >= ACCESS_BYTES
        && (len..MAX_STRIDE_BYTES / bytes).contains(&pitch)
        && nest.arrays[factor.array]
            .batch_strides
            .iter()
            .all(|&stride| stride < MAX_STRIDE_BYTES / bytes)
        && (factor.elem.is_half() || factor.contiguous == Along::Depth)
}

impl Wgmma {
    /// The pieces that clusters take.
    fn tiling(&self, job: Job<'_>) -> Tiling {
        Tiling {
            rows: self.tile_rows * self.cluster,
            cols: self.tile_cols,
            step: LINE_BYTES / job.nest.body.elem().bytes(),
            splits: self.splits,
        }
    }

    /// Those of all the batch's members.
    fn pieces(&self, job: Job<'_>) -> Size {
        self.tiling(job)
            .pieces()
            .times(Size::members(job.nest.body.batch))
    }

    fn clusters(&self, job: Job<'_>) -> Size {
        let resident = (job.target.units / self.cluster).max(1);
        self.pieces(job).at_most(resident)
    }

    fn lanes(&self) -> usize {
        (self.consumers + 1) * WARPGROUP
    }

    fn sums(&self) -> usize {
        self.tile_rows * self.tile_cols / (self.consumers * WARPGROUP)
    }

    fn stage_bytes(&self) -> usize {
        (self.tile_rows + self.tile_cols) * LINE_BYTES
    }

    fn shared_bytes(&self) -> usize {
        self.stages * (self.stage_bytes() + 2 * size_of::<u64>())
    }

    fn supplies(&self, job: Job<'_>) -> [Supply; 2] {
        let repack = [self.repack_left, self.repack_right];
        Supply::both(job.nest, repack, |factor| match factor.elem {
            Elem::F32 => Along::Depth,
            _ => factor.contiguous,
        })
    }

    /// Every snug shape, with as many stages as fit but no more than each of `most_stages`.
    fn candidates(job: Job<'_>, most_stages: &[usize]) -> Vec<Self> {
        let factors = Factor::both(job.nest);
        let [repack_left, repack_right] = factors.map(|f| usize::from(!is_readable(f, job.nest)));
        let mut candidates = Vec::new();
        for [tile_rows, tile_cols, consumers] in SHAPES {
            for (cluster, &most) in most_stages.iter().flat_map(|most| [(2, most), (1, most)]) {
                let mut whole = Self {
                    tile_rows,
                    tile_cols,
                    consumers,
                    stages: 1,
                    cluster,
                    store_width: epilogue::widest_store(job.nest),
                    splits: 1,
                    repack_left,
                    repack_right,
                };
                whole.stages = most.min(job.target.shared_bytes / whole.shared_bytes());
                let alone = Self {
                    cluster: 1,
                    ..whole
                };
                let splits = alone.tiling(job).useful_splits(job, &[1, 2]);
                candidates.extend(splits.into_iter().map(|splits| Self { splits, ..whole }));
            }
        }
        candidates.retain(|profile| profile.tiling(job).is_snug(job.nest, [BOX_LINES; 2]));
        candidates
    }
}

impl Template for Wgmma {
    const NAME: &'static str = "wgmma";
    const HANDLES: &'static [Extra] = &[Extra::Batch];

    fn serves(job: Job<'_>) -> bool {
        let has = job.target.capabilities;
        has.matrix_units == MatrixUnits::Warpgroup
            && has.bulk_copies
            && has.clusters
            && suits_tensor_cores(job)
            && job.nest.body.elem() != Elem::F64
            && job.nest.body.batch <= TensorMap::MAX_BATCH
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        fastest(job, Self::candidates(job, &[3, 4, MAX_STAGES]), 64)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let Nest {
            rows, cols, depth, ..
        } = *job.nest;
        let mut candidates = Self::candidates(job, &[MAX_STAGES]);
        // A copy that `mma` could do without pays only in a large product.
        let large = rows.min(cols).min(depth) >= 512;
        let unaligned = |factor: &Factor| factor.elem.is_half() && factor.widest(job.nest) == 1;
        let copies = large || Factor::both(job.nest).iter().any(unaligned);
        let direct = |profile: &Self| profile.repack_left + profile.repack_right == 0;
        candidates.retain(|profile| copies || direct(profile));
        prefer(job, &mut candidates, |profile| {
            profile.cluster == 1 || is_deep(job)
        });
        fastest(job, candidates, GENERIC_PROFILES)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let nest = job.nest;
        let tile = [self.tile_rows, self.tile_cols];
        powers_of_two(&tile, "a tile's sides are powers of two")?;
        Unfit::unless(
            matches!((self.consumers, self.cluster), (1 | 2, 1 | 2)),
            "`consumers` and `cluster` are 1 or 2",
        )?;
        Unfit::unless(
            tile[0] >= BOX_LINES * self.consumers && tile[1] >= BOX_LINES * self.cluster,
            "a tile has 64 rows for each consumer, and 64 columns for each group of a cluster",
        )?;
        fits_lane(self.sums())?;
        Unfit::unless(
            (2..=MAX_STAGES).contains(&self.stages),
            "`stages` is 2 to 8",
        )?;
        let extents = [nest.rows, nest.cols, nest.depth, nest.members()];
        Unfit::unless(
            extents.iter().all(|extent| (1..1 << 30).contains(extent)),
            "the copy engine takes extents from 1 to 2^30",
        )?;
        Unfit::unless(
            nest.body.batch == 0 || self.repack_left + self.repack_right == 0,
            "the factors of a batch are read where they lie",
        )?;
        let supplies = self.supplies(job);
        repack::check(
            job,
            [self.repack_left, self.repack_right],
            supplies,
            self.tiling(job),
        )?;
        let readable = |supply: &Supply| supply.copy.is_some() || is_readable(supply.factor, nest);
        Unfit::unless(
            supplies.iter().all(readable),
            "a factor must be repacked: it is unaligned, or TF32 and not contiguous in depth",
        )?;
        epilogue::check_store_width(nest, self.store_width)?;
        fits_device(job, self.lanes(), self.shared_bytes())?;
        self.tiling(job).check(nest)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let tiling = self.tiling(job);
        let mut routine = epilogue::start_routine(job.nest, tiling);
        let memories = self
            .supplies(job)
            .map(|supply| supply.prepare(job, &mut routine));
        let builder = job.kernel("product", self.lanes());
        let k = &builder;
        k.deal_members();
        k.leave_room_for(1);
        k.form_clusters(self.cluster);
        let ring = Ring::new(k, *self, job);
        if 2 * self.shared_bytes() > job.target.shared_bytes {
            k.overlap_launches();
        } else {
            k.follow_launch();
        }
        let warpgroup = hopper::warpgroup(k);
        let shares_registers = self.consumers == 2 && self.sums() == MAX_SUM_REGISTERS;
        let produce = || {
            if shares_registers {
                hopper::shrink_registers(k, PRODUCER_REGISTERS);
            }
            k.when((k.lane() % WARPGROUP).eq(0), || ring.produce(memories));
        };
        let consume = || {
            if shares_registers {
                hopper::grow_registers(k, CONSUMER_REGISTERS);
            }
            ring.consume(warpgroup);
        };
        k.branch(warpgroup.eq(self.consumers), produce, consume);
        let main = builder.finish(self.clusters(job).times(self.cluster));
        epilogue::end_routine(job, tiling, routine, main)
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let base = self.tiling(job).workload(job.nest);
        let clusters = self.clusters(job).eval(job.nest) as f64;
        let members = job.nest.members() as f64;
        let steps = base.steps * (base.groups * members / clusters).ceil();
        let rows = self.tile_rows / self.consumers;
        let main = Workload {
            // A workload is that of one member.
            groups: clusters * self.cluster as f64 / members,
            group_size: self.lanes() as f64,
            shared_bytes: self.shared_bytes() as f64,
            registers: (self.sums() + 40) as f64,
            access_bytes: ACCESS_BYTES as f64,
            run_bytes: LINE_BYTES as f64,
            bytes_in_flight: ((self.stages - 1) * self.stage_bytes() / self.lanes()) as f64,
            steps,
            barriers: steps,
            utilization: base.utilization * base.groups * members * base.steps / (steps * clusters),
            reuse: (rows * self.tile_cols) as f64 / (rows + self.tile_cols) as f64,
            engine: Engine::Wgmma,
            tile: Some(Tile {
                sides: [self.tile_rows as f64, self.tile_cols as f64],
                cluster: self.cluster as f64,
                ..self.tiling(job).tile(self.store_width)
            }),
            pipeline: Pipeline {
                stages: self.stages as f64,
                transfer: Transfer::Bulk,
                ..Pipeline::default()
            },
            ..base
        };
        repack::with_copies(main, self.supplies(job), job.nest)
    }
}
