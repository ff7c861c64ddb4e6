//! The product on any GPU's ordinary lanes.
//!
//! Both factors lie in shared memory with the outer axis contiguous. For each place in the
//! depth a lane reads a few 16-byte runs of each, and adds their outer product to its sums.

use super::epilogue::{self, Epilogue, Sums};
use super::factor::{Along, Factor};
use super::pipeline::{Arithmetic, Feed, Ring, Tile};
use super::tiling::{Rates, Tiling};
use super::{ACCESS_BYTES, Job, Template, affordable, cheapest, fits_device, powers_of_two};
use crate::ir::{Builder, Ptr, Val, Var};
use crate::profile::{Unfit, parameters};
use crate::{Elem, Routine, Workload};

/// The most 4-byte registers that a lane's sums may take.
const MAX_SUM_REGISTERS: usize = 128;

/// The most elements of the factors that a lane may copy in one step, and the deepest step.
const MAX_UNROLLED: usize = 64;

/// A tile's rows and columns, then a lane's. The last few suit devices with small groups.
const SHAPES: [[usize; 4]; 22] = [
    [128, 128, 8, 16],
    [128, 128, 16, 8],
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
        /// Elements in one load of a factor.
        width,
        /// Elements in one store of the result.
        store_width,
        /// Slices of the depth.
        splits,
    }
}

fn sum_type(job: Job<'_>) -> Elem {
    job.group.body.elem().compute()
}

/// Elements of the sums' type in the widest access.
fn run(job: Job<'_>) -> usize {
    ACCESS_BYTES / sum_type(job).bytes()
}

fn widest_load(job: Job<'_>) -> usize {
    let [a, b] = Factor::both(job.group).map(|factor| factor.widest(job.group));
    a.min(b).min(run(job))
}

/// Whether `cp.async` exists, and the factors need no conversion on their way.
fn copies_asynchronously(job: Job<'_>) -> bool {
    let factors = Factor::both(job.group);
    job.target.sm >= 80 && factors.iter().all(|factor| !factor.elem.is_half())
}

impl Simt {
    fn tiling(&self) -> Tiling {
        Tiling {
            rows: self.tile_rows,
            cols: self.tile_cols,
            step: self.tile_depth,
            splits: self.splits,
        }
    }

    fn lanes(&self) -> usize {
        self.tile_rows / self.lane_rows * (self.tile_cols / self.lane_cols)
    }

    fn tiles(&self, job: Job<'_>) -> [Tile; 2] {
        let tile = |factor: Factor| Tile {
            elem: sum_type(job),
            outer: [self.tile_rows, self.tile_cols][factor.outer as usize],
            depth: self.tile_depth,
            contiguous: Along::Outer,
            padding: match factor.contiguous {
                Along::Outer => 0,
                Along::Depth => run(job),
            },
        };
        Factor::both(job.group).map(tile)
    }

    fn shared_bytes(&self, job: Job<'_>) -> usize {
        let [a, b] = self.tiles(job);
        self.stages * (a.bytes() + b.bytes())
    }

    /// Elements of the factors that a lane copies in one step.
    fn copied(&self) -> usize {
        ((self.tile_rows + self.tile_cols) * self.tile_depth).div_ceil(self.lanes())
    }

    fn registers(&self, job: Job<'_>) -> usize {
        let held = self.copied() * (1 - self.asynchronous);
        let operands = 2 * (self.lane_rows + self.lane_cols);
        let elements = self.lane_rows * self.lane_cols + operands + held;
        elements * sum_type(job).bytes() / 4 + 24
    }

    /// Every snug shape with each of these depths, stages and ways of copying.
    fn candidates(job: Job<'_>, rings: &[[usize; 3]], pieces_per_unit: &[usize]) -> Vec<Self> {
        let mut candidates = Vec::new();
        for [tile_rows, tile_cols, lane_rows, lane_cols] in SHAPES {
            for &[tile_depth, stages, asynchronous] in rings {
                let whole = Self {
                    tile_rows,
                    tile_cols,
                    tile_depth,
                    lane_rows,
                    lane_cols,
                    stages,
                    asynchronous,
                    width: widest_load(job),
                    store_width: epilogue::widest_store(job.group).min(run(job)),
                    splits: 1,
                };
                let splits = whole.tiling().useful_splits(job, pieces_per_unit);
                candidates.extend(splits.into_iter().map(|splits| Self { splits, ..whole }));
            }
        }
        candidates.retain(|candidate| candidate.tiling().is_snug(job.group, [16, 16]));
        candidates
    }

    fn cost(&self, job: Job<'_>) -> f64 {
        let rates = Rates {
            load: 6.0,
            store: 16.0,
            launch: 4e5,
            pieces_to_fill: 256.0 / self.lanes() as f64,
        };
        let reads = 1.0 / self.lane_rows as f64 + 1.0 / self.lane_cols as f64;
        let barriers = 1.0 / self.tile_depth as f64;
        self.tiling().cost(job, rates) * (1.0 + 4.0 * reads * reads + 0.5 * barriers)
    }
}

impl Template for Simt {
    const NAME: &'static str = "simt";

    fn serves(job: Job<'_>) -> bool {
        job.group.body.factors().is_some() && !job.target.is_cpu()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let rings: &[_] = if copies_asynchronously(job) {
            &[[8, 4, 1], [16, 3, 1], [32, 3, 1], [8, 2, 0], [16, 2, 0]]
        } else {
            &[[8, 2, 0], [16, 2, 0], [32, 2, 0]]
        };
        let candidates = Self::candidates(job, rings, &[1, 2, 4]);
        affordable(job, candidates, 1.6, |profile| profile.cost(job))
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let rings: &[_] = if copies_asynchronously(job) {
            &[[16, 3, 1], [8, 3, 1]]
        } else {
            &[[16, 2, 0], [8, 2, 0]]
        };
        let mut candidates = Self::candidates(job, rings, &[1, 2, 4]);
        if job.target.sm == 0 {
            // An unknown GPU may have far fewer registers than CUDA's 255.
            candidates.retain(|profile| profile.registers(job) <= 144);
        }
        let one_lane = Self {
            tile_rows: 4,
            tile_cols: 4,
            tile_depth: 4,
            lane_rows: 4,
            lane_cols: 4,
            stages: 2,
            asynchronous: 0,
            width: 1,
            store_width: 1,
            splits: 1,
        };
        let mut best = cheapest(job, candidates, |profile| profile.cost(job));
        best.extend(best.is_empty().then_some(one_lane));
        best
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
        Unfit::unless(
            lane[0] * lane[1] * sum_type(job).bytes() <= 4 * MAX_SUM_REGISTERS,
            "a lane's sums outgrow its registers",
        )?;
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
            self.width.is_power_of_two() && self.width <= widest_load(job),
            "`width` is a power of two that divides the factors' lines and alignment",
        )?;
        epilogue::check_store_width(job.group, self.store_width)?;
        fits_device(job, self.lanes(), self.shared_bytes(job))?;
        self.tiling().check(job.group)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (group, tiling) = (job.group, self.tiling());
        let builder = Builder::new("product", self.lanes(), job.target);
        let k = &builder;
        k.follow_launch();
        let piece = tiling.piece(k, k.group_id());
        let (factors, tiles) = (Factor::both(group), self.tiles(job));
        let feeds = [0, 1].map(|n| Feed {
            source: factors[n].source(k, group),
            tile: tiles[n],
            width: self.width,
        });
        let lane = Lane::new(k, self, job);
        let ring = Ring {
            stages: self.stages,
            asynchronous: self.asynchronous == 1,
        };
        ring.run(&piece, feeds, &lane);
        let epilogue = Epilogue::new(k, group, tiling, &piece);
        let sides = [self.tile_rows, self.tile_cols];
        epilogue.write_tile(piece.origin, sides, lane.sums(), self.store_width);
        let routine = epilogue::start_routine(group, tiling);
        epilogue::end_routine(job, tiling, routine, builder.finish(tiling.pieces()))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let base = self.tiling().workload(job.group);
        let bytes = job.group.body.elem().bytes();
        let line = |factor: Factor| {
            let outer = [self.tile_rows, self.tile_cols][factor.outer as usize];
            factor.contiguous.last([outer, self.tile_depth])[1]
        };
        let [left, right] = Factor::both(job.group).map(line);
        let read = self.lane_rows + self.lane_cols;
        Workload {
            group_size: self.lanes() as f64,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: self.registers(job) as f64,
            access_bytes: (self.width * bytes) as f64,
            run_bytes: (left.min(right) * bytes) as f64,
            bytes_in_flight: (self.copied() * bytes * (self.stages - 1)) as f64,
            barriers: base.steps + 1.0,
            exchanges: base.steps * (self.copied() + read * self.tile_depth) as f64,
            reuse: (self.lane_rows * self.lane_cols) as f64 / read as f64,
            ..base
        }
    }
}

/// A lane's share of one axis of the tile: evenly spaced runs.
#[derive(Clone, Copy)]
struct Share<'k> {
    first: Val<'k>,
    count: usize,
    run: usize,
    spacing: usize,
}

impl<'k> Share<'k> {
    fn new(position: Val<'k>, count: usize, side: usize, widest: usize) -> Self {
        let run = count.min(widest);
        Self {
            first: position * run,
            count,
            run,
            spacing: side / count * run,
        }
    }

    /// Where each run starts, from `first`.
    fn starts(self) -> impl Iterator<Item = usize> {
        (0..self.count / self.run).map(move |n| n * self.spacing)
    }
}

/// One lane's part of the tile.
struct Lane<'k> {
    shares: [Share<'k>; 2],
    tiles: [Tile; 2],
    /// Row by row.
    sums: Vec<Var<'k>>,
}

impl<'k> Lane<'k> {
    fn new(k: &'k Builder, profile: &Simt, job: Job<'_>) -> Self {
        let across = profile.tile_cols / profile.lane_cols;
        // Shared memory serves 16-byte reads twice as fast when lanes ask in pairs. Here
        // neighbours read the same columns, and lanes two apart the same rows.
        let pair = (profile.tile_rows / profile.lane_rows).min(2);
        let row = k.lane() % pair + k.lane() / (pair * across) * pair;
        let col = k.lane() / pair % across;
        let zero = k.constant(sum_type(job), 0.0);
        let count = profile.lane_rows * profile.lane_cols;
        Self {
            shares: [
                Share::new(row, profile.lane_rows, profile.tile_rows, run(job)),
                Share::new(col, profile.lane_cols, profile.tile_cols, run(job)),
            ],
            tiles: profile.tiles(job),
            sums: (0..count).map(|_| k.var("sum", zero)).collect(),
        }
    }

    fn sums(&self) -> Sums<'k> {
        let [rows, cols] = self.shares;
        let values: Vec<_> = self.sums.iter().map(|sum| sum.get()).collect();
        let offsets = rows.starts().flat_map(|start| start..start + rows.run);
        Sums {
            rows: offsets.map(|offset| rows.first + offset).collect(),
            cols: cols.starts().map(|start| cols.first + start).collect(),
            runs: values.chunks(cols.run).map(Val::pack).collect(),
        }
    }
}

impl<'k> Arithmetic<'k> for Lane<'k> {
    fn parts(&self) -> usize {
        self.tiles[0].depth
    }

    fn read(&self, tiles: [Ptr<'k>; 2], part: usize) -> Vec<Val<'k>> {
        let mut operands = Vec::new();
        for ((share, layout), tile) in self.shares.into_iter().zip(self.tiles).zip(tiles) {
            for start in share.starts() {
                let place = tile.at(share.first).at(layout.distance(start, part));
                operands.extend(place.load(share.run).elements());
            }
        }
        operands
    }

    fn accumulate(&self, operands: &[Val<'k>]) {
        let (left, right) = operands.split_at(self.shares[0].count);
        for (row, a) in left.iter().enumerate() {
            for turn in 0..right.len() {
                // Going back and forth, each multiply-add shares an operand with the last.
                let col = [turn, right.len() - 1 - turn][row % 2];
                let sum = self.sums[row * right.len() + col];
                sum.set(a.mul_add(right[col], sum.get()));
            }
        }
    }
}
