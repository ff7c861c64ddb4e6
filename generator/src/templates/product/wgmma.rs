//! The product on Hopper's tensor cores, with `wgmma` and the tensor copy engine.
//!
//! One group stays on each multiprocessor and takes pieces in turn. One lane of its last
//! warpgroup, the producer, keeps a ring of shared tiles full, running ahead into the next piece
//! while the other warpgroups, the consumers, write the last. The two groups of a cluster take
//! tiles one above the other, and each fetches half of the right factor for both.

use super::epilogue::{self, Epilogue};
use super::factor::{Along, Factor};
use super::fragments::{BLOCK, Fragments, WARP};
use super::hopper::{
    self, BOX_BYTES, BOX_LINES, Barrier, Boxes, LINE_BYTES, PARTS, SWIZZLE_BYTES, WARPGROUP,
};
use super::repack::{self, Supply};
use super::tiling::{Piece, Rates, Tiling};
use super::{
    ACCESS_BYTES, Job, Template, affordable, cheapest, fits_device, powers_of_two,
    suits_tensor_cores,
};
use crate::ir::{Builder, Ptr, Unroll, Val, Var};
use crate::profile::{Unfit, parameters};
use crate::routine::{Arg, Size, TensorMap};
use crate::workload::Engine;
use crate::{Elem, Group, Routine, Workload};

/// The most sums that a lane may hold.
const MAX_SUMS: usize = 128;

const MAX_STAGES: usize = 8;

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
fn is_readable(factor: Factor, group: &Group) -> bool {
    let bytes = factor.elem.bytes();
    let (pitch, len) = (factor.pitch().eval(group), factor.lines()[1].eval(group));
    group.alignment_of(factor.array) * bytes >= ACCESS_BYTES
        && (len..(1 << 40) / bytes).contains(&pitch)
        && (factor.elem.is_half() || factor.contiguous == Along::Depth)
}

impl Wgmma {
    /// The pieces that clusters take.
    fn tiling(&self, job: Job<'_>) -> Tiling {
        Tiling {
            rows: self.tile_rows * self.cluster,
            cols: self.tile_cols,
            step: LINE_BYTES / job.group.body.elem().bytes(),
            splits: self.splits,
        }
    }

    fn clusters(&self, job: Job<'_>) -> Size {
        let resident = (job.target.units / self.cluster).max(1);
        self.tiling(job).pieces().at_most(resident)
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
        Factor::both(job.group).map(|factor| Supply {
            factor,
            copy: (repack[factor.outer as usize] == 1).then_some(match factor.elem {
                Elem::F32 => Along::Depth,
                _ => factor.contiguous,
            }),
        })
    }

    /// Every snug shape, with as many stages as fit but no more than each of `most_stages`.
    fn candidates(job: Job<'_>, most_stages: &[usize]) -> Vec<Self> {
        let factors = Factor::both(job.group);
        let [repack_left, repack_right] = factors.map(|f| usize::from(!is_readable(f, job.group)));
        let mut candidates = Vec::new();
        for [tile_rows, tile_cols, consumers] in SHAPES {
            for (cluster, &most) in [2, 1]
                .into_iter()
                .flat_map(|n| most_stages.iter().map(move |m| (n, m)))
            {
                let mut whole = Self {
                    tile_rows,
                    tile_cols,
                    consumers,
                    stages: 1,
                    cluster,
                    store_width: epilogue::widest_store(job.group),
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
        candidates.retain(|profile| profile.tiling(job).is_snug(job.group, [BOX_LINES; 2]));
        candidates
    }

    fn cost(&self, job: Job<'_>) -> f64 {
        let bytes = job.group.body.elem().bytes() as f64;
        let fetched = self.tile_rows + self.tile_cols / self.cluster;
        let rates = Rates {
            load: 48.0 * fetched as f64 / (self.tile_rows + self.tile_cols) as f64,
            store: 800.0 / bytes,
            launch: 3e7 / bytes,
            pieces_to_fill: 1.0,
        };
        let tiling = Tiling {
            rows: self.tile_rows,
            ..self.tiling(job)
        };
        let meeting = (self.cluster - 1) as f64 * rates.launch / 2.0;
        tiling.cost(job, rates) + meeting
    }
}

impl Template for Wgmma {
    const NAME: &'static str = "wgmma";

    fn serves(job: Job<'_>) -> bool {
        job.target.sm == 90 && suits_tensor_cores(job) && job.group.body.elem() != Elem::F64
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let candidates = Self::candidates(job, &[4, MAX_STAGES]);
        affordable(job, candidates, 2.0, |profile| profile.cost(job))
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let Group {
            rows, cols, depth, ..
        } = *job.group;
        let mut candidates = Self::candidates(job, &[MAX_STAGES]);
        // A copy that `mma` could do without pays only in a large product.
        let large = rows.min(cols).min(depth) >= 1024;
        let direct = |profile: &Self| profile.repack_left + profile.repack_right == 0;
        candidates.retain(|profile| large || direct(profile));
        cheapest(job, candidates, |profile| profile.cost(job))
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let group = job.group;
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
        Unfit::unless(
            self.sums() <= MAX_SUMS,
            "a lane's sums outgrow its registers",
        )?;
        Unfit::unless(
            (2..=MAX_STAGES).contains(&self.stages),
            "`stages` is 2 to 8",
        )?;
        let extents = [group.rows, group.cols, group.depth];
        Unfit::unless(
            extents.iter().all(|extent| (1..1 << 30).contains(extent)),
            "the copy engine takes extents from 1 to 2^30",
        )?;
        let supplies = self.supplies(job);
        repack::check(job, [self.repack_left, self.repack_right], supplies)?;
        let readable = |supply: &Supply| supply.copy.is_some() || is_readable(supply.factor, group);
        Unfit::unless(
            supplies.iter().all(readable),
            "a factor must be repacked: it is unaligned, or TF32 and not contiguous in depth",
        )?;
        epilogue::check_store_width(group, self.store_width)?;
        fits_device(job, self.lanes(), self.shared_bytes())?;
        self.tiling(job).check(group)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let tiling = self.tiling(job);
        let mut routine = epilogue::start_routine(job.group, tiling);
        let memories = self
            .supplies(job)
            .map(|supply| supply.prepare(job, &mut routine));
        let builder = Builder::new("product", self.lanes(), job.target);
        let k = &builder;
        k.leave_room_for(1);
        k.form_clusters(self.cluster);
        let ring = Ring::new(k, *self, job);
        if 2 * self.shared_bytes() > job.target.shared_bytes {
            k.overlap_launches();
        } else {
            k.follow_launch();
        }
        let warpgroup = hopper::warpgroup(k);
        let shares_registers = self.consumers == 2 && self.sums() == MAX_SUMS;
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
        let base = self.tiling(job).workload(job.group);
        let clusters = self.clusters(job).eval(job.group) as f64;
        let steps = base.steps * (base.groups / clusters).ceil();
        let rows = self.tile_rows / self.consumers;
        let main = Workload {
            groups: clusters * self.cluster as f64,
            group_size: self.lanes() as f64,
            shared_bytes: self.shared_bytes() as f64,
            registers: (self.sums() + 40) as f64,
            access_bytes: ACCESS_BYTES as f64,
            run_bytes: LINE_BYTES as f64,
            bytes_in_flight: ((self.stages - 1) * self.stage_bytes() / self.lanes()) as f64,
            steps,
            barriers: steps,
            utilization: base.utilization * base.groups * base.steps / (steps * clusters),
            reuse: (rows * self.tile_cols) as f64 / (rows + self.tile_cols) as f64,
            engine: Engine::Wgmma,
            ..base
        };
        repack::with_copies(main, self.supplies(job), job.group)
    }
}

/// A place in the ring, and how many times it has been passed, modulo 2.
struct Cursor<'k> {
    slot: Var<'k>,
    parity: Var<'k>,
    stages: usize,
}

impl<'k> Cursor<'k> {
    fn new(k: &'k Builder, stages: usize) -> Self {
        Self {
            slot: k.var("slot", k.int(0)),
            parity: k.var("parity", k.int(0)),
            stages,
        }
    }

    fn advance(&self) {
        let (next, parity) = (self.slot.get() + 1, self.parity.get());
        let wraps = next.eq(self.stages);
        self.parity.set(wraps.select(parity ^ 1, parity));
        self.slot.set(wraps.select(next.builder().int(0), next));
    }
}

/// The ring of shared tiles, with the barriers that pass each from producers to consumers
/// (`full`) and back (`empty`).
struct Ring<'k> {
    k: &'k Builder,
    profile: Wgmma,
    job: Job<'k>,
    /// Each stage holds the left factor's boxes, then the right's.
    boxes: Ptr<'k>,
    full: Ptr<'k>,
    empty: Ptr<'k>,
}

impl<'k> Ring<'k> {
    fn new(k: &'k Builder, profile: Wgmma, job: Job<'k>) -> Self {
        let (elem, stages) = (job.group.body.elem(), profile.stages);
        let len = stages * profile.stage_bytes() / elem.bytes();
        let boxes = k.shared_aligned("boxes", elem, len, SWIZZLE_BYTES);
        let [full, empty] =
            ["full", "empty"].map(|name| k.shared_aligned(name, Elem::U64, stages, 8));
        let readers = profile.cluster * profile.consumers * WARPGROUP / WARP;
        k.when(k.lane().eq(0), || {
            for slot in 0..stages {
                Barrier::at(full.at(slot)).init(1);
                Barrier::at(empty.at(slot)).init(readers);
            }
        });
        hopper::publish_barriers(k, profile.cluster);
        Self {
            k,
            profile,
            job,
            boxes,
            full,
            empty,
        }
    }

    /// This group's place in its cluster.
    fn rank(&self) -> Val<'k> {
        self.k.group_id() % self.profile.cluster
    }

    /// The `n`th box of a factor in one stage.
    fn place(&self, slot: Val<'k>, factor: usize, n: Val<'k>) -> Ptr<'k> {
        let bytes = self.boxes.elem().bytes();
        let first = factor * self.profile.tile_rows / BOX_LINES;
        let stage = self.boxes.at(slot * (self.profile.stage_bytes() / bytes));
        stage.at((n + first) * (BOX_BYTES / bytes))
    }

    /// Runs `body` on this group's part of each piece that its cluster takes.
    fn for_pieces(&self, body: impl FnOnce(Piece<'k>)) {
        let (k, profile) = (self.k, self.profile);
        let tiling = profile.tiling(self.job);
        let pieces = k.size("pieces", &tiling.pieces()).convert(Elem::I32);
        let clusters = k.size("clusters", &profile.clusters(self.job));
        let numbers = k.group_id() / profile.cluster..pieces;
        k.for_unrolled("piece", numbers, clusters, Unroll::By(1), |number| {
            let mut piece = tiling.piece(k, number);
            piece.origin[0] = piece.origin[0] + self.rank() * profile.tile_rows;
            body(piece);
        });
    }

    fn for_steps(&self, piece: &Piece<'k>, body: impl FnOnce(Val<'k>)) {
        let [start, end] = [piece.depth.start, piece.depth.end].map(|at| at.convert(Elem::I32));
        let step = self.profile.tiling(self.job).step;
        self.k
            .for_unrolled("at", start..end, step, Unroll::By(1), body);
    }

    fn tensor_map(&self, supply: Supply, memory: Arg) -> Val<'k> {
        let Factor { array, elem, .. } = supply.factor;
        let map = TensorMap {
            memory,
            elem,
            extents: supply.lines(),
            pitch: supply.pitch(),
            box_extents: [BOX_LINES, LINE_BYTES / elem.bytes()],
        };
        let name = &self.job.group.arrays[array].name;
        self.k.tensor_map(&format!("{name}_map"), map)
    }

    fn produce(&self, memories: [Arg; 2]) {
        let (k, profile) = (self.k, self.profile);
        let supplies = profile.supplies(self.job);
        let maps = [0, 1].map(|n| self.tensor_map(supplies[n], memories[n].clone()));
        let cursor = Cursor::new(k, profile.stages);
        let await_empty = || {
            Barrier::at(self.empty.at(cursor.slot.get())).wait(cursor.parity.get() ^ 1);
        };
        let shares = [(profile.tile_rows, 1), (profile.tile_cols, profile.cluster)];
        self.for_pieces(|piece| {
            self.for_steps(&piece, |at| {
                await_empty();
                let slot = cursor.slot.get();
                let full = Barrier::at(self.full.at(slot));
                full.expect(profile.stage_bytes());
                for (factor, (side, groups)) in shares.into_iter().enumerate() {
                    for n in (0..side / BOX_LINES).step_by(groups) {
                        let n = self.rank() % groups + n;
                        let outer = piece.origin[factor] + n * BOX_LINES;
                        let from = supplies[factor].contiguous().last([outer, at]);
                        let to = self.place(slot, factor, n);
                        hopper::copy_box(to, maps[factor], from, full, groups);
                    }
                }
                cursor.advance();
            });
        });
        if profile.cluster > 1 {
            k.comment("The group must outlive the other group's arrivals at its barriers.");
            k.for_step("stage", k.int(0)..k.int(profile.stages), 1, |_| {
                await_empty();
                cursor.advance();
            });
        }
    }

    /// Tells the cluster's producers that this warp has done with a stage, unless it is -1.
    fn release(&self, slot: Val<'k>) {
        let (k, cluster) = (self.k, self.profile.cluster);
        let rank = k.lane() % WARP;
        k.when(slot.ge(0) & rank.lt(cluster), || {
            let empty = Barrier::at(self.empty.at(slot));
            if cluster == 1 {
                empty.arrive();
            } else {
                empty.arrive_in(rank);
            }
        });
    }

    fn consume(&self, warpgroup: Val<'k>) {
        let (k, profile) = (self.k, self.profile);
        let strips = profile.tile_rows / profile.consumers / BOX_LINES;
        let cursor = Cursor::new(k, profile.stages);
        self.for_pieces(|piece| {
            let fragments = Fragments::new(k, Elem::F32, strips, profile.tile_cols);
            let registers = fragments.strips.concat();
            let previous = k.var("previous", k.int(0) - 1);
            self.for_steps(&piece, |_| {
                let slot = cursor.slot.get();
                Barrier::at(self.full.at(slot)).wait(cursor.parity.get());
                hopper::begin_products(k, &registers);
                self.multiply(slot, warpgroup * strips, &fragments);
                hopper::commit_products(k);
                hopper::await_products(k, &[], 1);
                self.release(previous.get());
                previous.set(slot);
                cursor.advance();
            });
            hopper::await_products(k, &registers, 0);
            self.release(previous.get());
            let top = warpgroup * (strips * BOX_LINES) + k.lane() % WARPGROUP / WARP * BLOCK[0];
            let sums = fragments.sums([top, k.int(0)], BOX_LINES, profile.store_width);
            let sides = [profile.tile_rows, profile.tile_cols];
            let epilogue = Epilogue::new(k, self.job.group, profile.tiling(self.job), &piece);
            epilogue.write_tile(piece.origin, sides, sums, profile.store_width);
        });
    }

    /// Starts the products of one stage, for the left factor's boxes from `first` on.
    fn multiply(&self, slot: Val<'k>, first: Val<'k>, fragments: &Fragments<'k>) {
        let supplies = self.profile.supplies(self.job);
        let boxes = |factor: usize, n| Boxes {
            first: self.place(slot, factor, n),
            contiguous: supplies[factor].contiguous(),
        };
        for part in 0..PARTS {
            for (n, strip) in fragments.strips.iter().enumerate() {
                let factors = [boxes(0, first + n), boxes(1, self.k.int(0))];
                hopper::multiply_add(strip, factors, part);
            }
        }
    }
}
