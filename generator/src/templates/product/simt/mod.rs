//! The product on any GPU's ordinary lanes.

mod lane;

use self::lane::Lane;
use super::epilogue::{self, Epilogue};
use super::factor::{Along, Factor};
use super::pipeline::{Feed, Ring, Tile};
use super::repack::{self, Supply};
use super::rules::{fits_device, fits_lane, powers_of_two, suits_tensor_cores, sum_type};
use super::select::{GENERIC_PROFILES, fastest, for_step, is_deep, is_wide, prefer};
use super::tiling::Tiling;
use crate::target::ACCESS_BYTES;
use crate::templates::profile::{Unfit, parameters};
use crate::templates::small::LOG2_SHORT;
use crate::templates::workload::{self, Pipeline, Transfer};
use crate::templates::{Extra, Job, Template};
use crate::{Routine, Workload};

/// The most elements of the factors that a lane may copy in one step, and the deepest step.
const MAX_UNROLLED: usize = 64;

/// Lanes that a multiprocessor holds when each has 128 registers.
const RESIDENT_LANES: usize = 512;

/// A tile's rows and columns, then a lane's. The last few suit devices with small groups.
const SHAPES: [[usize; 4]; 22] = [
    [128, 128, 16, 8],
    [128, 128, 8, 16],
    [128, 128, 8, 8],
    [256, 128, 16, 8],
    [128, 256, 8, 16],
    [128, 64, 8, 8],
    [64, 128, 8, 8],
    [128, 64, 8, 4],
    [64, 64, 8, 8],
    [64, 64, 8, 4],
    [64, 64, 4, 4],
    [128, 32, 8, 4],
    [32, 128, 4, 8],
    [128, 16, 8, 4],
    [128, 16, 4, 4],
    [16, 128, 4, 4],
    [64, 16, 4, 4],
    [16, 64, 4, 4],
    [128, 4, 4, 1],
    [4, 128, 1, 4],
    [32, 32, 4, 4],
    [16, 16, 2, 2],
];

/// Those for the steps of factorisations.
const STEP_SHAPES: [[usize; 4]; 3] = [[128, 128, 8, 8], [64, 64, 4, 4], [32, 32, 2, 4]];

parameters! {
    /// Block, lane and register tiles over a ring of shared tiles.
    Simt {
        /// Rows of a group's tile.
        tile_rows,
        /// Columns of a group's tile.
        tile_cols,
        /// The depth of one step.
        tile_depth,
        /// Rows that a lane sums.
        lane_rows,
        /// Columns that a lane sums.
        lane_cols,
        /// Shared tiles of each factor.
        stages,
        /// 1 to copy with `cp.async`; 0 to copy through registers.
        asynchronous,
        /// Groups for which a CUDA compiler must leave registers on a multiprocessor.
        resident,
        /// Elements in one load of a factor.
        width,
        /// Elements in one store of the result.
        store_width,
        /// Slices of the depth.
        splits,
        /// 1 to read the left factor from an aligned copy whose columns are contiguous.
        repack_left,
        /// 1 to read the right factor from an aligned copy whose rows are contiguous.
        repack_right,
    }
}

/// The profile that fits any device and layout.
const ONE_LANE: Simt = Simt {
    tile_rows: 4,
    tile_cols: 4,
    tile_depth: 4,
    lane_rows: 4,
    lane_cols: 4,
    stages: 2,
    asynchronous: 0,
    resident: 1,
    width: 1,
    store_width: 1,
    splits: 1,
    repack_left: 0,
    repack_right: 0,
};

/// Elements of the sums' type in the widest access.
fn run(job: Job<'_>) -> usize {
    ACCESS_BYTES / sum_type(job).bytes()
}

/// Whether `cp.async` exists, and the factors need no conversion on their way.
fn copies_asynchronously(job: Job<'_>) -> bool {
    let factors = Factor::both(job.nest);
    job.target.capabilities.async_copies && factors.iter().all(|factor| !factor.elem.is_half())
}

/// Whether an unfolded factor runs along the depth. An asynchronous copy would turn it element by
/// element, and test its borders for each.
fn turns_patches(job: Job<'_>) -> bool {
    let turns = |factor: &Factor| factor.contiguous == Along::Depth && factor.widest(job.nest) > 1;
    Factor::both(job.nest)
        .iter()
        .any(|factor| factor.is_unfolded && turns(factor))
}

/// Whether asynchronous copies are worth trying. An adjusted factor would be read back from shared memory.
fn gains_from_copies(job: Job<'_>) -> bool {
    copies_asynchronously(job) && !turns_patches(job) && !job.nest.body.is_adjusted()
}

impl Simt {
    fn tiling(&self) -> Tiling {
        Tiling {
            rows: self.tile_rows,
            cols: self.tile_cols,
            step: self.tile_depth,
            splits: self.splits,
            narrowing: None,
        }
    }

    fn lanes(&self) -> usize {
        self.tile_rows / self.lane_rows * (self.tile_cols / self.lane_cols)
    }

    fn supplies(&self, job: Job<'_>) -> [Supply; 2] {
        let repack = [self.repack_left, self.repack_right];
        Supply::both(job.nest, repack, |_| Along::Outer)
    }

    fn widest_load(&self, job: Job<'_>) -> usize {
        let [a, b] = self.supplies(job).map(|supply| supply.widest(job.nest));
        a.min(b).min(run(job))
    }

    fn tiles(&self, job: Job<'_>) -> [Tile; 2] {
        let tile = |supply: Supply| Tile {
            elem: sum_type(job),
            outer: [self.tile_rows, self.tile_cols][supply.factor.outer as usize],
            depth: self.tile_depth,
            contiguous: Along::Outer,
            padding: match supply.contiguous() {
                Along::Outer => 0,
                Along::Depth => run(job),
            },
        };
        self.supplies(job).map(tile)
    }

    fn shared_bytes(&self, job: Job<'_>) -> usize {
        let [a, b] = self.tiles(job);
        self.stages * (a.bytes() + b.bytes())
    }

    /// Elements of the factors that a lane copies in one step.
    fn copied(&self) -> usize {
        ((self.tile_rows + self.tile_cols) * self.tile_depth).div_ceil(self.lanes())
    }

    fn sum_registers(&self, job: Job<'_>) -> usize {
        self.lane_rows * self.lane_cols * sum_type(job).bytes() / 4
    }

    fn registers(&self, job: Job<'_>) -> usize {
        let held = self.copied() * (1 - self.asynchronous);
        let operands = 2 * (self.lane_rows + self.lane_cols);
        self.sum_registers(job) + (operands + held) * sum_type(job).bytes() / 4 + 24
    }

    /// The multiply-adds that the main loop spells out, on which compile time depends.
    fn unrolled(&self) -> usize {
        self.lane_rows * self.lane_cols * self.tile_depth
    }

    /// This profile with each useful choice of copies and of splits.
    fn variations(self, job: Job<'_>) -> Vec<Self> {
        let awkward = |factor: Factor| {
            factor.is_plain
                && (factor.contiguous == Along::Depth || factor.widest(job.nest) < run(job))
        };
        let mut repacks = vec![[0, 0]];
        if turns_patches(job) && job.nest.rows.max(job.nest.cols) >= 2048 {
            repacks.insert(0, Factor::both(job.nest).map(awkward).map(usize::from));
            repacks.dedup();
        } else if job.nest.rows.min(job.nest.cols) >= 2048 {
            repacks.push(Factor::both(job.nest).map(awkward).map(usize::from));
            repacks.dedup();
        }
        let mut variations = Vec::new();
        for [repack_left, repack_right] in repacks {
            let mut whole = Self {
                repack_left,
                repack_right,
                ..self
            };
            whole.width = whole.widest_load(job);
            let splits = whole.tiling().useful_splits(job, &[1, 2, 4, 8]);
            variations.extend(splits.into_iter().map(|splits| Self { splits, ..whole }));
        }
        variations
    }

    /// Left alone, the compiler gives 256 lanes of 64 sums a few registers too many for a
    /// second group. This caps them, if there are groups to take the room.
    fn with_room(self, job: Job<'_>) -> Self {
        let crowded = self.tiling().all_pieces(job.nest) > job.target.units;
        let tight = self.asynchronous == 1 && self.sum_registers(job) == 64 && self.lanes() == 256;
        let resident = match crowded {
            true if tight => 2,
            true if turns_patches(job) && self.sum_registers(job) == 64 && self.lanes() == 128 => 3,
            _ => 1,
        };
        Self { resident, ..self }
    }

    fn of_step(job: Job<'_>, [tile_rows, tile_cols, lane_rows, lane_cols]: [usize; 4]) -> Self {
        let asynchronous = usize::from(copies_asynchronously(job));
        // Doubles take half the rows, so that their sums fit the same registers.
        let share = if lane_rows > 4 {
            sum_type(job).bytes() / 4
        } else {
            1
        };
        let it = Self {
            tile_rows: tile_rows / share,
            tile_cols,
            tile_depth: 16,
            lane_rows: lane_rows / share,
            lane_cols,
            stages: 2 + asynchronous,
            asynchronous,
            resident: if asynchronous == 1 && lane_rows == 8 {
                2
            } else {
                1
            },
            store_width: epilogue::widest_store(job.nest).min(run(job)),
            ..ONE_LANE
        };
        Self {
            width: it.widest_load(job),
            ..it
        }
    }

    /// Every snug shape with each of these depths, stages and ways of copying.
    fn candidates(job: Job<'_>, rings: &[[usize; 3]]) -> Vec<Self> {
        let mut candidates = Vec::new();
        for [tile_rows, tile_cols, lane_rows, lane_cols] in SHAPES {
            for &[tile_depth, stages, asynchronous] in rings {
                let base = Self {
                    tile_rows,
                    tile_cols,
                    tile_depth,
                    lane_rows,
                    lane_cols,
                    stages,
                    asynchronous,
                    store_width: epilogue::widest_store(job.nest).min(run(job)),
                    ..ONE_LANE
                };
                if base.unrolled() <= 2048 && base.tiling().is_snug(job.nest, [16, 16]) {
                    let variations = base.variations(job).into_iter();
                    candidates.extend(variations.map(|profile| profile.with_room(job)));
                }
            }
        }
        candidates
    }
}

impl Template for Simt {
    const NAME: &'static str = "simt";
    const HANDLES: &'static [Extra] = &[Extra::Batch, Extra::Unfolding, Extra::Adjustment];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.factors().is_some() && !job.target.is_cpu()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let mut rings = vec![[8, 2, 0], [16, 2, 0], [32, 2, 0]];
        if gains_from_copies(job) {
            rings.extend(
                [
                    [8, 3],
                    [8, 4],
                    [16, 2],
                    [16, 3],
                    [16, 4],
                    [32, 2],
                    [32, 3],
                    [64, 2],
                ]
                .map(|[depth, stages]| [depth, stages, 1]),
            );
        }
        // Beside tensor cores, ordinary lanes win only the smallest and thinnest products.
        let count = if suits_tensor_cores(job) { 24 } else { 224 };
        fastest(job, Self::candidates(job, &rings), count)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let rings: &[_] = match gains_from_copies(job) {
            true => &[[32, 3, 1], [16, 3, 1], [8, 3, 1]],
            false => &[[16, 2, 0], [8, 2, 0]],
        };
        let mut candidates = Self::candidates(job, rings);
        // Some registers are left for addresses. An unknown GPU may have far fewer than CUDA's.
        let registers = job
            .target
            .capabilities
            .lane_registers
            .map_or(144, |most| most - 31);
        candidates.retain(|profile| profile.registers(job) <= registers);
        candidates.retain(|profile| profile.tile_depth <= 16 || profile.unrolled() <= 1024);
        prefer(job, &mut candidates, |profile| {
            (profile.repack_left + profile.repack_right > 0) == (is_deep(job) || turns_patches(job))
        });
        prefer(job, &mut candidates, |profile| {
            is_wide(job, profile.tiling())
        });
        let mut best = fastest(job, candidates, GENERIC_PROFILES);
        best.extend(best.is_empty().then_some(ONE_LANE));
        best
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        if job.nest.body.is_step {
            return for_step(
                job,
                &STEP_SHAPES.map(|shape| Self::of_step(job, shape)),
                |it, splits| Self { splits, ..it },
            );
        }
        // Single elements come faster through registers than by asynchronous copies.
        let tile = |side: usize| Self {
            tile_rows: 16,
            tile_cols: side,
            tile_depth: side,
            lane_rows: 2,
            lane_cols: 2,
            ..ONE_LANE
        };
        let mut profiles = vec![tile(32), tile(16), ONE_LANE];
        // Slices fit only a result that is small beside the factors, which is when they pay.
        if job.nest.depth >= 1 << LOG2_SHORT {
            profiles.insert(
                0,
                Self {
                    splits: 6,
                    ..profiles[0]
                },
            );
        }
        profiles
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let tile = [self.tile_rows, self.tile_cols, self.tile_depth];
        powers_of_two(&tile, "a tile's sides are powers of two")?;
        let lane = [self.lane_rows, self.lane_cols];
        powers_of_two(&lane, "a lane's rows and columns are powers of two")?;
        Unfit::unless(
            tile.iter().all(|&side| side >= 4) && lane[0] <= tile[0] && lane[1] <= tile[1],
            "a tile's sides are at least 4, and at least a lane's",
        )?;
        fits_lane(self.sum_registers(job))?;
        Unfit::unless(
            self.copied().max(self.tile_depth) <= MAX_UNROLLED,
            "a step is too deep for so few lanes",
        )?;
        match self.asynchronous {
            0 => Unfit::unless(self.stages == 2, "copies through registers take 2 stages")?,
            1 => Unfit::unless(
                copies_asynchronously(job) && (2..=8).contains(&self.stages),
                "asynchronous copies take sm_80, elements of 4 or 8 bytes, and 2 to 8 stages",
            )?,
            _ => return Err(Unfit::new("`asynchronous` is 0 or 1")),
        }
        Unfit::unless(
            self.resident == 1 || (1..=RESIDENT_LANES / self.lanes()).contains(&self.resident),
            "`resident` is 1, or so many groups have at most 512 lanes",
        )?;
        let switches = [self.repack_left, self.repack_right];
        repack::check(job, switches, self.supplies(job), self.tiling())?;
        Unfit::unless(
            self.width.is_power_of_two() && self.width <= self.widest_load(job),
            "`width` is a power of two that divides the factors' lines and alignment",
        )?;
        epilogue::check_store_width(job.nest, self.store_width)?;
        fits_device(job, self.lanes(), self.shared_bytes(job))?;
        self.tiling().check(job.nest)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (nest, tiling) = (job.nest, self.tiling());
        let mut routine = epilogue::start_routine(nest, tiling);
        let (supplies, tiles) = (self.supplies(job), self.tiles(job));
        let memories = supplies.map(|supply| supply.prepare(job, &mut routine));
        let builder = job.kernel("product", self.lanes());
        let k = &builder;
        if self.resident > 1 {
            k.leave_room_for(self.resident);
        }
        tiling.await_launch(k, nest);
        let piece = tiling.piece(k, k.group_id());
        let feeds = [0, 1].map(|n| Feed {
            nest,
            factor: supplies[n].factor,
            source: supplies[n].source(k, nest, &memories[n]),
            tile: tiles[n],
            width: self.width,
        });
        let lane = Lane::new(k, tiles, [self.lane_rows, self.lane_cols]);
        let ring = Ring {
            stages: self.stages,
            asynchronous: self.asynchronous == 1,
        };
        tiling.if_needed(nest, &piece, || {
            ring.run(&piece, feeds, &lane);
            let epilogue = Epilogue::new(k, nest, tiling, &piece);
            let sides = [self.tile_rows, self.tile_cols];
            epilogue.write_tile(piece.origin, sides, lane.sums(), self.store_width);
        });
        epilogue::end_routine(job, tiling, routine, builder.finish(tiling.pieces()))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let base = self.tiling().workload(job.nest);
        let bytes = job.nest.body.elem().bytes();
        let line = |supply: Supply| {
            let outer = [self.tile_rows, self.tile_cols][supply.factor.outer as usize];
            supply.contiguous().last([outer, self.tile_depth])[1]
        };
        let [left, right] = self.supplies(job).map(line);
        let read = self.lane_rows + self.lane_cols;
        let main = Workload {
            group_size: self.lanes() as f64,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: self.registers(job) as f64,
            access_bytes: (self.width * bytes) as f64,
            run_bytes: (left.min(right) * bytes) as f64,
            bytes_in_flight: (self.copied() * bytes * (self.stages - 1)) as f64,
            barriers: base.steps + 1.0,
            exchanges: base.steps * (self.copied() + read * self.tile_depth) as f64,
            reuse: (self.lane_rows * self.lane_cols) as f64 / read as f64,
            tile: Some(workload::Tile {
                repacked_across: [self.repack_left == 1, self.repack_right == 1],
                ..self.tiling().tile(self.lane_rows, self.store_width)
            }),
            pipeline: Pipeline {
                stages: self.stages as f64,
                transfer: match self.asynchronous {
                    0 => Transfer::Registers,
                    _ => Transfer::Asynchronous,
                },
                least_resident_groups: self.resident as f64,
            },
            ..base
        };
        repack::with_copies(main, self.supplies(job), job.nest)
    }
}
