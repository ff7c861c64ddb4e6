//! The product on tensor cores, a warp at a time, with `mma.sync`.
//!
//! Factors lie in shared memory as they do in global memory, with their lines padded so that
//! a fragment's elements fall in distinct banks.

use super::epilogue::{self, Epilogue};
use super::factor::{Along, Factor};
use super::fragments::{BLOCK, Fragments};
use super::pipeline::{Arithmetic, Feed, Ring, Tile};
use super::ptx;
use super::repack::{self, Supply};
use super::rules::{MAX_SUM_REGISTERS, fits_device, fits_lane, powers_of_two, suits_tensor_cores};
use super::select::{GENERIC_PROFILES, fastest, for_step, is_wide, prefer};
use super::tiling::Tiling;
use super::wgmma::Wgmma;
use crate::kernel::ir::{Builder, Ptr, Val};
use crate::target::ACCESS_BYTES;
use crate::templates::WARP;
use crate::templates::profile::{Unfit, parameters};
use crate::templates::workload::{Engine, Pipeline, Transfer};
use crate::templates::{Extra, Job, Template};
use crate::{Elem, Routine, Workload};

/// The bytes of depth that one instruction sums.
const PART_BYTES: usize = 32;

/// The most copies that a lane may start in one step.
const MAX_COPIES: usize = 32;

/// A tile's rows and columns, then a warp's.
const SHAPES: [[usize; 4]; 16] = [
    [128, 256, 64, 64],
    [256, 128, 64, 64],
    [128, 128, 64, 64],
    [128, 128, 64, 32],
    [128, 128, 32, 64],
    [128, 64, 64, 32],
    [64, 128, 32, 64],
    [128, 64, 32, 32],
    [64, 64, 32, 32],
    [64, 32, 32, 16],
    [32, 64, 16, 32],
    [32, 32, 16, 16],
    [128, 16, 32, 16],
    [16, 128, 16, 32],
    [64, 16, 16, 16],
    [16, 64, 16, 16],
];

/// The same for the steps of factorisations, and then the stages.
const STEP_SHAPES: [[usize; 5]; 3] = [
    [128, 64, 64, 32, 3],
    [64, 64, 32, 32, 4],
    [32, 32, 16, 16, 4],
];

parameters! {
    /// Block and warp tiles over a ring of shared tiles.
    Mma {
        /// Rows of a group's tile.
        tile_rows,
        /// Columns of a group's tile.
        tile_cols,
        /// The depth of one step.
        tile_depth,
        /// Rows that a warp sums.
        warp_rows,
        /// Columns that a warp sums.
        warp_cols,
        /// Shared tiles of each factor.
        stages,
        /// Elements in one load of a factor.
        width,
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

impl Mma {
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
        self.tile_rows / self.warp_rows * (self.tile_cols / self.warp_cols) * WARP
    }

    fn supplies(&self, job: Job<'_>) -> [Supply; 2] {
        let repack = [self.repack_left, self.repack_right];
        Supply::both(job.nest, repack, |factor| factor.contiguous)
    }

    fn widest_load(&self, job: Job<'_>) -> usize {
        let [a, b] = self.supplies(job).map(|supply| supply.widest(job.nest));
        a.min(b)
    }

    fn tiles(&self, job: Job<'_>) -> [Tile; 2] {
        Factor::both(job.nest).map(|factor| Tile {
            elem: factor.elem,
            outer: [self.tile_rows, self.tile_cols][factor.outer as usize],
            depth: self.tile_depth,
            contiguous: factor.contiguous,
            padding: match (factor.elem, factor.contiguous) {
                (Elem::F64, _) | (Elem::F32, Along::Depth) => 4,
                _ => 8,
            },
        })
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
        self.warp_rows * self.warp_cols / WARP * job.nest.body.elem().compute().bytes() / 4
    }

    /// Every snug shape with each of these steps, in bytes, and stages.
    fn candidates(job: Job<'_>, rings: &[[usize; 2]], pieces_per_unit: &[usize]) -> Vec<Self> {
        let bytes = job.nest.body.elem().bytes();
        let unaligned =
            |factor: Factor| factor.is_plain && factor.widest(job.nest) * bytes < ACCESS_BYTES;
        let mut repacks = vec![
            [0, 0],
            Factor::both(job.nest).map(unaligned).map(usize::from),
        ];
        repacks.dedup();
        let mut candidates = Vec::new();
        for [tile_rows, tile_cols, warp_rows, warp_cols] in SHAPES {
            for &[step_bytes, stages] in rings {
                for &[repack_left, repack_right] in &repacks {
                    let mut whole = Self {
                        tile_rows,
                        tile_cols,
                        tile_depth: step_bytes / bytes,
                        warp_rows,
                        warp_cols,
                        stages,
                        width: 0,
                        store_width: epilogue::widest_store(job.nest),
                        splits: 1,
                        repack_left,
                        repack_right,
                    };
                    whole.width = whole.widest_load(job);
                    let splits = whole.tiling().useful_splits(job, pieces_per_unit);
                    candidates.extend(splits.into_iter().map(|splits| Self { splits, ..whole }));
                }
            }
        }
        candidates.retain(|candidate| candidate.tiling().is_snug(job.nest, [16, 16]));
        // The coordinates of an unfolded factor take registers, and are worked out anew for each step.
        if Factor::both(job.nest)
            .iter()
            .any(|factor| factor.is_unfolded)
        {
            prefer(job, &mut candidates, |it| {
                it.sum_registers(job) < MAX_SUM_REGISTERS
            });
            prefer(job, &mut candidates, |it| {
                it.tile_depth * bytes >= 128 && it.stages > 2
            });
            prefer(job, &mut candidates, |it| is_wide(job, it.tiling()));
        }
        candidates
    }
}

impl Template for Mma {
    const NAME: &'static str = "mma";
    const HANDLES: &'static [Extra] = &[Extra::Batch, Extra::Unfolding, Extra::Adjustment];

    fn serves(job: Job<'_>) -> bool {
        suits_tensor_cores(job)
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let rings =
            [64, 128, 256].map(|step_bytes| [2, 3, 4, 6].map(|stages| [step_bytes, stages]));
        let count = if Wgmma::serves(job) { 144 } else { 192 };
        fastest(
            job,
            Self::candidates(job, rings.as_flattened(), &[1, 2, 4]),
            count,
        )
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let mut candidates = Self::candidates(job, &[[128, 3], [64, 3]], &[1, 2]);
        prefer(job, &mut candidates, |profile| {
            is_wide(job, profile.tiling())
        });
        // A warp whose sums fill its registers cannot load far ahead, so a unit needs eight such.
        prefer(job, &mut candidates, |profile| {
            let pieces = profile
                .tiling()
                .all_pieces(job.nest)
                .div_ceil(job.target.units);
            profile.sum_registers(job) < MAX_SUM_REGISTERS
                || pieces.saturating_mul(profile.lanes()) >= 8 * WARP
        });
        fastest(job, candidates, GENERIC_PROFILES)
    }

    /// The first fits aligned factors, and the second all but 16-bit ones with odd lines.
    fn shared(job: Job<'_>) -> Vec<Self> {
        let bytes = job.nest.body.elem().bytes();
        if job.nest.body.is_step {
            let tile = |[tile_rows, tile_cols, warp_rows, warp_cols, stages]: [usize; 5]| {
                let tile_depth = 128 / bytes;
                let (width, store_width) = (1, epilogue::widest_store(job.nest));
                let it = Self {
                    tile_rows,
                    tile_cols,
                    tile_depth,
                    warp_rows,
                    warp_cols,
                    stages,
                    width,
                    store_width,
                    splits: 1,
                    repack_left: 0,
                    repack_right: 0,
                };
                Self {
                    width: it.widest_load(job),
                    ..it
                }
            };
            return for_step(job, &STEP_SHAPES.map(tile), |it, splits| Self {
                splits,
                ..it
            });
        }
        let loading = |load_bytes: usize| Self {
            tile_rows: 32,
            tile_cols: 32,
            tile_depth: 128 / bytes,
            warp_rows: 16,
            warp_cols: 16,
            stages: 4,
            width: load_bytes.div_ceil(bytes),
            store_width: 1,
            splits: 1,
            repack_left: 0,
            repack_right: 0,
        };
        vec![loading(ACCESS_BYTES), loading(4)]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let bytes = job.nest.body.elem().bytes();
        let tile = [self.tile_rows, self.tile_cols, self.tile_depth];
        powers_of_two(&tile, "a tile's sides are powers of two")?;
        let warp = [self.warp_rows, self.warp_cols];
        powers_of_two(&warp, "a warp's rows and columns are powers of two")?;
        Unfit::unless(
            (0..2).all(|n| (BLOCK[0]..=tile[n]).contains(&warp[n])),
            "a warp's sides are at least 16, and at most the tile's",
        )?;
        fits_lane(self.sum_registers(job))?;
        Unfit::unless(
            (2..=16).contains(&(self.tile_depth * bytes / PART_BYTES)),
            "a step spans 64 to 512 bytes",
        )?;
        Unfit::unless((2..=8).contains(&self.stages), "`stages` is 2 to 8")?;
        let switches = [self.repack_left, self.repack_right];
        repack::check(job, switches, self.supplies(job), self.tiling())?;
        Unfit::unless(
            self.width.is_power_of_two() && self.width <= self.widest_load(job),
            "`width` is a power of two that divides the factors' lines and alignment",
        )?;
        Unfit::unless(self.width * bytes >= 4, "a load takes at least 4 bytes")?;
        Unfit::unless(
            self.copied() <= MAX_COPIES * self.width,
            "a step is too deep for so few lanes",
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
        tiling.await_launch(k, nest);
        let piece = tiling.piece(k, k.group_id());
        let feeds = [0, 1].map(|n| Feed {
            nest,
            factor: supplies[n].factor,
            source: supplies[n].source(k, nest, &memories[n]),
            tile: tiles[n],
            width: self.width,
        });
        let warp = Warp::new(k, self, tiles);
        let ring = Ring {
            stages: self.stages,
            asynchronous: true,
        };
        tiling.if_needed(nest, &piece, || {
            ring.run(&piece, feeds, &warp);
            let sums = warp.sums.sums(warp.corner, BLOCK[0], self.store_width);
            let sides = [self.tile_rows, self.tile_cols];
            let epilogue = Epilogue::new(k, nest, tiling, &piece);
            epilogue.write_tile(piece.origin, sides, sums, self.store_width);
        });
        epilogue::end_routine(job, tiling, routine, builder.finish(tiling.pieces()))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let base = self.tiling().workload(job.nest);
        let bytes = job.nest.body.elem().bytes();
        let [left, right] = self.tiles(job).map(Tile::line);
        let sides = self.warp_rows + self.warp_cols;
        let main = Workload {
            group_size: self.lanes() as f64,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: (self.sum_registers(job) + sides / 2 + 32) as f64,
            access_bytes: (self.width * bytes) as f64,
            run_bytes: (left.min(right) * bytes) as f64,
            bytes_in_flight: (self.copied() * bytes * (self.stages - 1)) as f64,
            barriers: base.steps + 1.0,
            exchanges: base.steps * (self.copied() + sides * self.tile_depth / WARP) as f64,
            reuse: (self.warp_rows * self.warp_cols) as f64 / sides as f64,
            engine: Engine::Mma,
            tile: Some(self.tiling().tile(self.warp_rows, self.store_width)),
            pipeline: Pipeline {
                stages: self.stages as f64,
                transfer: Transfer::Asynchronous,
                ..Pipeline::default()
            },
            ..base
        };
        repack::with_copies(main, self.supplies(job), job.nest)
    }
}

/// One warp's part of the tile.
struct Warp<'k> {
    k: &'k Builder,
    corner: [Val<'k>; 2],
    sides: [usize; 2],
    tiles: [Tile; 2],
    sums: Fragments<'k>,
}

impl<'k> Warp<'k> {
    fn new(k: &'k Builder, profile: &Mma, tiles: [Tile; 2]) -> Self {
        let (rows, cols) = (profile.warp_rows, profile.warp_cols);
        let (warp, across) = (k.lane() / WARP, profile.tile_cols / cols);
        Self {
            k,
            corner: [warp / across * rows, warp % across * cols],
            sides: [rows, cols],
            tiles,
            sums: Fragments::new(k, tiles[0].elem, rows / BLOCK[0], cols),
        }
    }

    fn elem(&self) -> Elem {
        self.tiles[0].elem
    }

    /// The depth of one instruction.
    fn part_depth(&self) -> usize {
        PART_BYTES / self.elem().bytes()
    }

    /// Registers in a fragment of 16 rows or columns.
    fn fragment_len(&self) -> usize {
        if self.elem() == Elem::F64 { 2 } else { 4 }
    }

    /// Reads the fragment of 16 rows or columns that starts at `corner` of a factor's tile. Its
    /// registers cover halves of the outer axis and of the depth: for the left factor the first
    /// changes faster, and for the right factor the second.
    fn fragment(&self, factor: usize, corner: Ptr<'k>) -> Vec<Val<'k>> {
        let (k, tile, elem) = (self.k, self.tiles[factor], self.elem());
        let lane = k.lane() % WARP;
        let quarter = |n: Val<'k>| {
            let [outer, depth] = match factor {
                1 if elem != Elem::F64 => [n / 2, n % 2],
                _ => [n % 2, n / 2],
            };
            corner.at(tile.distance(outer * 8, depth * (self.part_depth() / 2)))
        };
        let round = |value: Val<'k>| match elem {
            Elem::F32 => ptx::round_to_tf32(value),
            _ => value,
        };
        match (elem, tile.contiguous) {
            (Elem::F64, _) | (Elem::F32, Along::Outer) => {
                let own = tile.distance(lane / 4, lane % 4);
                let load = |n| round(quarter(k.int(n)).at(own).load(1));
                (0..self.fragment_len()).map(load).collect()
            }
            (_, contiguous) => {
                let line = quarter(lane / 8).at(lane % 8 * tile.pitch());
                let words = ptx::load_matrices(line, contiguous == Along::Outer);
                match elem {
                    Elem::F32 => words.map(|word| round(word.reinterpret(elem))).to_vec(),
                    _ => words.to_vec(),
                }
            }
        }
    }
}

impl<'k> Arithmetic<'k> for Warp<'k> {
    fn parts(&self) -> usize {
        self.tiles[0].depth / self.part_depth()
    }

    fn read(&self, tiles: [Ptr<'k>; 2], part: usize) -> Vec<Val<'k>> {
        let mut operands = Vec::new();
        for (factor, layout) in self.tiles.into_iter().enumerate() {
            let corner = tiles[factor].at(layout.distance(self.corner[factor], self.k.int(0)));
            for outer in (0..self.sides[factor]).step_by(BLOCK[0]) {
                let distance = layout.distance(outer, part * self.part_depth());
                operands.extend(self.fragment(factor, corner.at(distance)));
            }
        }
        operands
    }

    fn accumulate(&self, operands: &[Val<'k>]) {
        let (len, strips) = (self.fragment_len(), &self.sums.strips);
        let (left, right) = operands.split_at(strips.len() * len);
        for (n, (strip, left)) in strips.iter().zip(left.chunks(len)).enumerate() {
            let mut blocks: Vec<_> = strip.chunks(4).zip(right.chunks(len / 2)).collect();
            if n % 2 == 1 {
                blocks.reverse();
            }
            for (sums, right) in blocks {
                ptx::multiply_add(self.elem(), self.part_depth(), sums, left, right);
            }
        }
    }
}
