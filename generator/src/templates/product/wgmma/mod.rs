//! The product on Hopper's tensor cores, with `wgmma` and the tensor copy engine.
//!
//! One group stays on each multiprocessor and takes pieces in turn. Its last
//! warpgroup, the producer, keeps a ring of shared tiles full, running ahead into the next piece
//! while the other warpgroups, the consumers, write the last. The two groups of a cluster take
//! tiles one above the other, and each fetches half of the right factor for both.

mod consumer;
mod hopper;
mod producer;
mod ring;
mod staging;

use self::consumer::Consumer;
use self::hopper::{BOX_LINES, LINE_BYTES};
use self::producer::Producer;
use self::ring::Ring;
use self::staging::Staging;
use super::epilogue;
use super::factor::{Along, Factor};
use super::repack::{self, Supply};
use super::rules::{MAX_SUM_REGISTERS, fits_device, fits_lane, suits_tensor_cores};
use super::select::{GENERIC_PROFILES, fastest, is_deep, prefer};
use super::tiling::{Narrowing, Tiling};
use crate::kernel::routine::{Size, TensorMap};
use crate::target::{ACCESS_BYTES, MatrixUnits, Precision};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::warpgroup::{self, WARPGROUP};
use crate::templates::workload::{Engine, Pipeline, Tile, Transfer};
use crate::templates::{Extra, Job, Template};
use crate::{Elem, Nest, Routine, Workload};

const MAX_STAGES: usize = 8;

/// The copy engine takes only shorter strides.
const MAX_STRIDE_BYTES: usize = 1 << 40;

/// How a producer and two consumers share a multiprocessor's registers, for each lane.
const REGISTERS: [usize; 2] = [40, 232];
/// The same where the producer keeps the coordinates of an unfolded factor.
const UNFOLDING_REGISTERS: [usize; 2] = [104, 200];

/// Tiles narrow by so many columns at a time, from a depth of 2 to this power on. The copy engine is slow on
/// lines that start inside 64 bytes. A shallower product is bound by its stores, which want whole boxes.
const GRANULE: usize = 32;
const LOG2_NARROWED_DEPTH: u8 = 9;

/// A shallower product of `f32`s is more accurate on ordinary lanes than split.
const LEAST_SPLIT_DEPTH: usize = 512;

/// The shapes of a split product, whose lanes have two sets of sums.
const SPLIT_SHAPES: [[usize; 3]; 3] = [[128, 192, 2], [128, 128, 2], [128, 64, 2]];
const MAX_SPLIT_SUMS: usize = 96;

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

/// Whether the factors are `f32`s that are multiplied as their TF32 halves.
fn splits_factors(job: Job<'_>) -> bool {
    let body = &job.nest.body;
    let is_single = |array: usize| body.arrays[array].elem == Elem::F32;
    job.target.precision == Precision::Split
        && body
            .factors()
            .is_some_and(|both| both.into_iter().all(is_single))
        && !body.is_step
}

fn unfolds(job: Job<'_>) -> bool {
    job.nest.body.unfolded.iter().any(Option::is_some)
}

/// Whether the producer can fetch a factor where it lies, in a form that `wgmma` takes.
fn is_readable(factor: Factor, job: Job<'_>) -> bool {
    let (nest, bytes) = (job.nest, factor.elem.bytes());
    if factor.is_unfolded || splits_factors(job) {
        return factor.elem.is_half() && factor.widest(nest) * bytes == ACCESS_BYTES;
    }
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
        let is_deep = job.class().log2_extents[2] >= LOG2_NARROWED_DEPTH;
        let narrowing = Narrowing {
            wave: self.wave(job),
            batch: job.nest.body.batch,
            granule: if is_deep { GRANULE } else { BOX_LINES },
        };
        let narrows = self.tile_cols > BOX_LINES && job.nest.body.unfolded[1].is_none();
        Tiling {
            narrowing: narrows.then_some(narrowing),
            rows: self.tile_rows * self.cluster,
            cols: self.tile_cols,
            step: LINE_BYTES / job.nest.body.elem().bytes() / self.supplies(job)[0].parts,
            splits: self.splits,
        }
    }

    /// Those of all the batch's members.
    fn pieces(&self, job: Job<'_>) -> Size {
        self.tiling(job)
            .pieces()
            .times(Size::members(job.nest.body.batch))
    }

    /// The clusters that the device holds.
    fn wave(&self, job: Job<'_>) -> usize {
        (job.target.units / self.cluster).max(1)
    }

    fn clusters(&self, job: Job<'_>) -> Size {
        self.pieces(job).at_most(self.wave(job))
    }

    fn lanes(&self) -> usize {
        (self.consumers + 1) * WARPGROUP
    }

    fn sums(&self) -> usize {
        self.tile_rows * self.tile_cols / (self.consumers * WARPGROUP)
    }

    fn sum_registers(&self, job: Job<'_>) -> usize {
        self.sums() * if splits_factors(job) { 2 } else { 1 }
    }

    fn stage_bytes(&self) -> usize {
        (self.tile_rows + self.tile_cols) * LINE_BYTES
    }

    fn ring_bytes(&self) -> usize {
        self.stages * (self.stage_bytes() + 2 * size_of::<u64>())
    }

    /// Results are staged only if the ring leaves room.
    fn shared_bytes(&self, job: Job<'_>) -> usize {
        let both = self.ring_bytes() + self.staging_bytes(job);
        if both <= job.target.shared_bytes {
            both
        } else {
            self.ring_bytes()
        }
    }

    fn supplies(&self, job: Job<'_>) -> [Supply; 2] {
        let repack = [self.repack_left, self.repack_right];
        let both = Supply::both(job.nest, repack, |factor| match factor.elem {
            Elem::F32 => Along::Depth,
            _ => factor.contiguous,
        });
        let parts = if splits_factors(job) { 2 } else { 1 };
        both.map(|supply| Supply { parts, ..supply })
    }

    /// Every snug shape, with as many stages as fit but no more than each of `most_stages`.
    fn candidates(job: Job<'_>, most_stages: &[usize]) -> Vec<Self> {
        let factors = Factor::both(job.nest);
        let [repack_left, repack_right] = factors.map(|f| usize::from(!is_readable(f, job)));
        let mut candidates = Vec::new();
        let shapes: &[_] = match splits_factors(job) {
            true if job.nest.rows.min(job.nest.cols) < 2 * BOX_LINES => &[],
            true => &SPLIT_SHAPES,
            false => &SHAPES,
        };
        for &[tile_rows, tile_cols, consumers] in shapes {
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
                let room = job
                    .target
                    .shared_bytes
                    .saturating_sub(whole.staging_bytes(job));
                whole.stages = most.min(room / whole.ring_bytes());
                let alone = Tiling {
                    rows: tile_rows,
                    narrowing: None,
                    ..whole.tiling(job)
                };
                let splits = alone.useful_splits(job, &[1, 2]);
                candidates.extend(splits.into_iter().map(|splits| Self { splits, ..whole }));
            }
        }
        candidates.retain(|profile| profile.tiling(job).is_snug(job.nest, [BOX_LINES; 2]));
        candidates
    }
}

impl Template for Wgmma {
    const NAME: &'static str = "wgmma";
    const HANDLES: &'static [Extra] = &[Extra::Batch, Extra::Unfolding];

    fn serves(job: Job<'_>) -> bool {
        let has = job.target.capabilities;
        has.matrix_units == MatrixUnits::Warpgroup
            && has.bulk_copies
            && has.clusters
            && (suits_tensor_cores(job) || splits_factors(job))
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
            profile.cluster == 1 || is_deep(job) || profile.tile_cols == 256 && depth >= 512
        });
        fastest(job, candidates, GENERIC_PROFILES)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let nest = job.nest;
        let tile = [self.tile_rows, self.tile_cols];
        Unfit::unless(
            tile[0].is_power_of_two() && tile[1].is_multiple_of(BOX_LINES) && tile[1] <= 256,
            "a tile's rows are a power of two, and its columns 64, 128, 192 or 256",
        )?;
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
            !splits_factors(job)
                || self.sums() <= MAX_SPLIT_SUMS && nest.depth >= LEAST_SPLIT_DEPTH,
            "a split product is at least 512 deep, with at most 96 sums in a lane",
        )?;
        Unfit::unless(
            self.cluster == 1 || nest.body.unfolded[1].is_none(),
            "a cluster cannot share an unfolded factor",
        )?;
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
        let readable = |supply: &Supply| supply.copy.is_some() || is_readable(supply.factor, job);
        Unfit::unless(
            supplies.iter().all(readable),
            "a factor must be repacked: it is unaligned, split, or TF32 and not contiguous in depth",
        )?;
        epilogue::check_store_width(nest, self.store_width)?;
        fits_device(job, self.lanes(), self.shared_bytes(job))?;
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
        let staging = Staging::new(k, *self, job);
        let ring = Ring::new(k, *self, job);
        let producer = Producer::new(&ring, memories);
        if 2 * self.shared_bytes(job) > job.target.shared_bytes {
            k.overlap_launches();
        } else {
            k.follow_launch();
        }
        let warpgroup = warpgroup::number(k);
        let shares_registers = self.consumers == 2 && self.sum_registers(job) >= MAX_SUM_REGISTERS;
        let registers = if unfolds(job) {
            UNFOLDING_REGISTERS
        } else {
            REGISTERS
        };
        let produce = || {
            if shares_registers {
                hopper::shrink_registers(k, registers[0]);
            }
            producer.run();
        };
        let consume = || {
            if shares_registers {
                hopper::grow_registers(k, registers[1]);
            }
            Consumer::new(&ring, warpgroup).run(staging);
        };
        k.branch(warpgroup.eq(self.consumers), produce, consume);
        let main = builder.finish(self.clusters(job).times(self.cluster));
        epilogue::end_routine(job, tiling, routine, main)
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let tiling = self.tiling(job).narrowed(job.nest);
        let base = tiling.workload(job.nest);
        let clusters = self.clusters(job).eval(job.nest) as f64;
        let members = job.nest.members() as f64;
        let steps = base.steps * (base.groups * members / clusters).ceil();
        let rows = self.tile_rows / self.consumers;
        let main = Workload {
            // A workload is that of one member.
            groups: clusters * self.cluster as f64 / members,
            group_size: self.lanes() as f64,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: (self.sum_registers(job) + 40) as f64,
            access_bytes: ACCESS_BYTES as f64,
            run_bytes: LINE_BYTES as f64,
            bytes_in_flight: ((self.stages - 1) * self.stage_bytes() / self.lanes()) as f64,
            steps,
            barriers: steps,
            utilization: base.utilization * base.groups * members * base.steps / (steps * clusters),
            reuse: (rows * tiling.cols) as f64 / (rows + tiling.cols) as f64,
            engine: Engine::Wgmma,
            tile: Some(Tile {
                sides: [self.tile_rows as f64, tiling.cols as f64],
                cluster: self.cluster as f64,
                ..tiling.tile(rows, self.store_width)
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
