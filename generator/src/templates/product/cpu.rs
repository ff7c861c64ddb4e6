//! The product on a CPU, in groups of one lane.
//!
//! For each step of the depth, a group packs its part of the right factor into panels that
//! stay in the second-level cache. It then packs a few rows of the left factor at a time, and
//! sweeps them across the panels with a tile of sums in vector registers.

use super::epilogue::{self, Epilogue};
use super::factor::{Along, Factor, Source};
use super::rules::{fits_device, sum_type};
use super::select::{GENERIC_PROFILES, fastest};
use super::tiling::{Piece, Tiling};
use super::unfolded::Patches;
use crate::kernel::ir::{Builder, Ptr, Ty, Unroll, Val};
use crate::templates::floor_power;
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::{Extra, Job, Template};
use crate::{Routine, Workload};

/// The most vectors of sums in the register tile.
const MAX_SUMS: usize = 32;

parameters! {
    /// Packed panels and a register tile.
    Cpu {
        /// Rows of a group's tile.
        tile_rows,
        /// Columns of a group's tile.
        tile_cols,
        /// The depth of one step.
        tile_depth,
        /// Rows of the register tile.
        panel_rows,
        /// Vectors in each row of the register tile.
        panel_vectors,
        /// Elements in a vector.
        width,
        /// Slices of the depth.
        splits,
    }
}

fn native_width(job: Job<'_>) -> usize {
    floor_power(job.target.vector_bytes / sum_type(job).bytes()).min(16)
}

/// The rows and vectors of the register tile. It fills the 16 registers of a CPU with short
/// vectors, or the 32 of one with 64-byte vectors, unless the result is too narrow for that.
fn register_tile(job: Job<'_>, cols: usize) -> [usize; 2] {
    let most = if job.target.vector_bytes >= 64 { 4 } else { 2 };
    let needed = cols.div_ceil(native_width(job)).clamp(1, most);
    match needed.next_power_of_two() {
        1 => [8, 1],
        vectors => [6, vectors],
    }
}

impl Cpu {
    fn tiling(&self) -> Tiling {
        Tiling {
            rows: self.tile_rows,
            cols: self.tile_cols,
            step: self.tile_depth,
            splits: self.splits,
            narrowing: None,
        }
    }

    fn panel_cols(&self) -> usize {
        self.panel_vectors * self.width
    }

    /// Elements of the left panel, the right panels and the sums.
    fn lens(&self) -> [usize; 3] {
        [
            self.panel_rows * self.tile_depth,
            self.tile_depth * self.tile_cols,
            self.tile_rows.next_multiple_of(self.panel_rows) * self.tile_cols,
        ]
    }

    fn shared_bytes(&self, job: Job<'_>) -> usize {
        let bytes = |len: usize| (len * sum_type(job).bytes()).next_multiple_of(128);
        self.lens().into_iter().map(bytes).sum()
    }

    /// Every snug tile with each of these depths. Heights divide the rows evenly.
    fn candidates(job: Job<'_>, depths: &[usize]) -> Vec<Self> {
        let (sides, width) = ([16, 32, 64, 128, 256, 512], native_width(job));
        let ([rows, vectors], extent) = (register_tile(job, job.nest.cols), job.nest.rows.max(1));
        let even = |side: usize| extent.div_ceil(extent.div_ceil(side));
        let mut heights = sides.map(|side| even(side).next_multiple_of(rows)).to_vec();
        heights.dedup();
        let mut candidates = Vec::new();
        for whole in Self::grid(&[
            &heights,
            &sides,
            depths,
            &[rows],
            &[vectors],
            &[width],
            &[1],
        ]) {
            let splits = whole.tiling().useful_splits(job, &[2]);
            candidates.extend(splits.into_iter().map(|splits| Self { splits, ..whole }));
        }
        candidates.retain(|profile| {
            let least = [16, profile.panel_cols().max(16)];
            profile.tiling().is_snug(job.nest, least) && profile.check(job).is_ok()
        });
        candidates
    }
}

impl Template for Cpu {
    const NAME: &'static str = "panels";
    const HANDLES: &'static [Extra] = &[Extra::Batch, Extra::Unfolding];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.factors().is_some() && job.target.is_cpu()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        fastest(job, Self::candidates(job, &[64, 128, 256, 512]), 72)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let candidates = Self::candidates(job, &[16, 64, 128, 256]);
        fastest(job, candidates, GENERIC_PROFILES)
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        let [panel_rows, panel_vectors] = register_tile(job, usize::MAX);
        let tile = |[tile_rows, tile_cols, tile_depth]: [usize; 3]| Self {
            tile_rows,
            tile_cols,
            tile_depth,
            panel_rows,
            panel_vectors,
            width: native_width(job),
            splits: 1,
        };
        [[96, 128, 256], [48, 64, 64], [24, 64, 16]]
            .map(tile)
            .to_vec()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        Unfit::unless(!self.values().contains(&0), "every parameter is at least 1")?;
        Unfit::unless(
            self.width.is_power_of_two() && self.width <= 16,
            "`width` is 1, 2, 4, 8 or 16",
        )?;
        Unfit::unless(
            self.panel_rows * self.panel_vectors <= MAX_SUMS,
            "the register tile has more than 32 vectors",
        )?;
        Unfit::unless(
            self.tile_cols.is_multiple_of(self.panel_cols()),
            "`tile_cols` is a multiple of `panel_vectors` times `width`",
        )?;
        fits_device(job, 1, self.shared_bytes(job))?;
        self.tiling().check(job.nest)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (nest, tiling) = (job.nest, self.tiling());
        let builder = job.kernel("product", 1);
        let k = &builder;
        let piece = tiling.piece(k, k.group_id());
        let block = Block::new(k, *self, job, &piece);
        tiling.if_needed(nest, &piece, || {
            block.sum(&piece);
            block.write(&Epilogue::new(k, nest, tiling, &piece));
        });
        let routine = epilogue::start_routine(nest, tiling);
        epilogue::end_routine(job, tiling, routine, builder.finish(tiling.pieces()))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, bytes) = (job.nest, sum_type(job).bytes());
        let (rows, cols) = (self.panel_rows, self.panel_cols());
        let filled = |extent: usize, tile: usize, panel: usize| {
            let whole = extent / tile * tile.next_multiple_of(panel);
            extent.max(1) as f64 / (whole + (extent % tile).next_multiple_of(panel)).max(1) as f64
        };
        let base = self.tiling().workload(nest);
        let [left, right, sums] = self.lens();
        let packed = left * self.tile_rows.div_ceil(rows) + right;
        Workload {
            group_size: 1.0,
            shared_bytes: self.shared_bytes(job) as f64,
            registers: (((rows + 1) * cols + self.width) * bytes / 4) as f64,
            access_bytes: (self.width * bytes) as f64,
            run_bytes: (self.tile_cols.min(self.tile_depth) * bytes) as f64,
            bytes_in_flight: (cols * bytes) as f64,
            exchanges: base.steps * (packed + 2 * sums) as f64,
            utilization: filled(nest.rows, self.tile_rows, rows)
                * filled(nest.cols, self.tile_cols, cols),
            reuse: (rows * cols) as f64 / (rows + cols) as f64,
            tile: Some(self.tiling().tile(rows, 1)),
            ..base
        }
    }
}

/// One group's tile and its buffers.
struct Block<'k> {
    k: &'k Builder,
    profile: Cpu,
    sources: [Source<'k>; 2],
    origin: [Val<'k>; 2],
    /// The tile's rows and columns that lie inside the result.
    live: [Val<'k>; 2],
    /// `panel_rows` rows of one step, contiguous as the factor is.
    left: Ptr<'k>,
    /// One panel after another, each with its columns contiguous.
    right: Ptr<'k>,
    /// Row by row.
    sums: Ptr<'k>,
}

impl<'k> Block<'k> {
    fn new(k: &'k Builder, profile: Cpu, job: Job<'k>, piece: &Piece<'k>) -> Self {
        let mut sources = Factor::both(job.nest).map(|factor| factor.source(k, job.nest));
        if sources[0].patches.is_some() {
            sources[0].contiguous = Along::Depth;
        }
        let sides = [profile.tile_rows, profile.tile_cols];
        let live = |n: usize, name| {
            let rest = sources[n].extent - piece.origin[n];
            rest.at_most(sides[n]).named(name)
        };
        let [left, right, sums] = profile.lens();
        let buffer = |name, len| k.shared_aligned(name, sum_type(job), len, 64);
        Self {
            k,
            profile,
            sources,
            origin: piece.origin,
            live: [live(0, "live_rows"), live(1, "live_cols")],
            left: buffer("left", left),
            right: buffer("right", right),
            sums: buffer("sums", sums),
        }
    }

    fn vector(&self) -> Ty {
        Ty::new(self.sums.elem(), self.profile.width)
    }

    /// Runs `body` on whole vectors of `0..len`, then on the elements that remain.
    fn along(&self, name: &'static str, len: Val<'k>, body: impl Fn(Val<'k>, usize)) {
        let (k, width) = (self.k, self.profile.width);
        let whole = len / width * width;
        k.for_step(name, k.index(0)..whole, width, |at| body(at, width));
        k.for_unrolled(name, whole..len, 1, Unroll::By(1), |at| body(at, 1));
    }

    fn sum(&self, piece: &Piece<'k>) {
        let (k, profile) = (self.k, self.profile);
        // The first step stores its sums, so they need clearing only if there is none.
        k.when(piece.depth.start.ge(piece.depth.end), || {
            let len = self.live[0] * profile.tile_cols;
            k.for_step("cell", k.index(0)..len, profile.width, |cell| {
                self.sums.at(cell).store(k.constant(self.vector(), 0.0));
            });
        });
        k.for_step("at", piece.depth.clone(), profile.tile_depth, |at| {
            let len = (piece.depth.end - at).at_most(profile.tile_depth);
            self.pack_right(at, len.named("len"));
            k.for_step("row", k.index(0)..self.live[0], profile.panel_rows, |row| {
                let left = self.left_panel(row, at, len);
                let cols = k.index(0)..self.live[1];
                k.for_step("col", cols, profile.panel_cols(), |col| {
                    self.multiply(&left, [row, col], len, at.gt(piece.depth.start));
                });
            });
        });
    }

    /// A place in the tile along one factor's outer axis. Past the edge, it is the edge.
    fn clamped(&self, factor: usize, place: Val<'k>) -> Val<'k> {
        self.origin[factor] + place.at_most(self.live[factor] - 1)
    }

    fn pack_right(&self, at: Val<'k>, len: Val<'k>) {
        let (k, profile, source) = (self.k, self.profile, self.sources[1]);
        let (cols, zero) = (profile.panel_cols(), k.index(0));
        let panel =
            |col: Val<'k>, depth: Val<'k>| self.right.at(col * profile.tile_depth).at(depth * cols);
        if let Some(patches) = source.patches {
            return k.for_step("col", zero..self.live[1], cols, |col| {
                let live = (self.live[1] - col).at_most(cols);
                k.for_unrolled("d", zero..len, 1, Unroll::By(1), |depth| {
                    let (line, place) = (panel(col, depth), [self.origin[1] + col, at + depth]);
                    k.when(live.lt(cols), || {
                        for n in (0..cols).step_by(profile.width) {
                            line.at(n).store(k.constant(self.vector(), 0.0));
                        }
                    });
                    patches.read_line(Along::Outer, place, live, profile.width, |n, values| {
                        line.at(n).store(values)
                    });
                });
            });
        }
        let whole = match source.contiguous {
            Along::Outer => self.live[1] / cols * cols,
            Along::Depth => zero,
        };
        if source.contiguous == Along::Outer {
            k.for_step("d", zero..len, 1, |depth| {
                k.for_step("col", zero..whole, cols, |col| {
                    let from = source.at(self.origin[1] + col, at + depth);
                    for n in (0..cols).step_by(profile.width) {
                        let vector = from.at(n).load(profile.width);
                        panel(col, depth).at(n).store(vector);
                    }
                });
            });
        }
        k.for_step("col", whole..self.live[1], cols, |col| {
            k.for_step("n", zero..k.index(cols), profile.width, |n| {
                let lines: Vec<_> = (0..profile.width)
                    .map(|element| source.at(self.clamped(1, col + n + element), at))
                    .collect();
                k.for_unrolled("d", zero..len, 1, Unroll::By(1), |depth| {
                    let load = |line: &Ptr<'k>| line.at(source.distance(zero, depth)).load(1);
                    let elements: Vec<_> = lines.iter().map(load).collect();
                    panel(col, depth).at(n).store(Val::pack(&elements));
                });
            });
        });
    }

    fn left_at(&self, row: usize, depth: Val<'k>) -> Ptr<'k> {
        match self.sources[0].contiguous {
            Along::Depth => self.left.at(depth).at(row * self.profile.tile_depth),
            Along::Outer => self.left.at(depth * self.profile.panel_rows).at(row),
        }
    }

    /// Where each of a few rows of the left factor has its element at a depth within the step. They
    /// are packed first, unless only one right panel will meet them.
    fn left_panel(
        &self,
        row: Val<'k>,
        at: Val<'k>,
        len: Val<'k>,
    ) -> impl Fn(usize, Val<'k>) -> Ptr<'k> {
        let (zero, source) = (self.k.index(0), self.sources[0]);
        let lines: Vec<_> = (0..self.profile.panel_rows)
            .map(|n| source.at(self.clamped(0, row + n), at))
            .collect();
        let packs = self.profile.tile_cols > self.profile.panel_cols() || lines[0].elem().is_half();
        let packs = packs || source.patches.is_some();
        match source.patches {
            Some(patches) => self.unfold_left(patches, [row, at], len),
            None if packs => self.pack_left(&lines, len),
            None => {}
        }
        move |n, depth| match packs {
            true => self.left_at(n, depth),
            false => lines[n].at(source.distance(zero, depth)),
        }
    }

    fn unfold_left(&self, patches: Patches<'k>, [row, at]: [Val<'k>; 2], len: Val<'k>) {
        let (k, profile) = (self.k, self.profile);
        k.for_unrolled(
            "line",
            k.index(0)..k.index(profile.panel_rows),
            1,
            Unroll::By(1),
            |n| {
                let (line, place) = (
                    self.left.at(n * profile.tile_depth),
                    [self.clamped(0, row + n), at],
                );
                patches.read_line(Along::Depth, place, len, profile.width, |depth, values| {
                    line.at(depth).store(values)
                });
            },
        );
    }

    fn pack_left(&self, lines: &[Ptr<'k>], len: Val<'k>) {
        let (k, source) = (self.k, self.sources[0]);
        let copy = |depth: Val<'k>, width| {
            for (n, line) in lines.iter().enumerate() {
                let from = line.at(source.distance(k.index(0), depth));
                self.left_at(n, depth).store(from.load(width));
            }
        };
        match source.contiguous {
            Along::Depth => self.along("d", len, copy),
            Along::Outer => k.for_unrolled("d", k.index(0)..len, 1, Unroll::By(1), |d| copy(d, 1)),
        }
    }

    /// Multiplies the left panel by one right panel. That is added to their sums where `adds`
    /// holds, and else starts them.
    fn multiply(
        &self,
        left: impl Fn(usize, Val<'k>) -> Ptr<'k>,
        [row, col]: [Val<'k>; 2],
        len: Val<'k>,
        adds: Val<'k>,
    ) {
        let (k, profile) = (self.k, self.profile);
        let (vectors, width) = (profile.panel_vectors, profile.width);
        let zero = k.constant(self.vector(), 0.0);
        let sums: Vec<_> = (0..profile.panel_rows * vectors)
            .map(|_| k.var("sum", zero))
            .collect();
        let panel = self.right.at(col * profile.tile_depth);
        k.for_unrolled("d", k.index(0)..len, 1, Unroll::By(4), |depth| {
            let line = panel.at(depth * profile.panel_cols());
            let right: Vec<_> = (0..vectors)
                .map(|n| line.at(n * width).load(width))
                .collect();
            for (n, sums) in sums.chunks(vectors).enumerate() {
                let left = left(n, depth).load(1).splat(width);
                for (sum, &right) in sums.iter().zip(&right) {
                    sum.set(left.mul_add(right, sum.get()));
                }
            }
        });
        let corner = self.sums.at(row * profile.tile_cols + col);
        let store = |total: fn(Ptr<'k>, Val<'k>) -> Val<'k>| {
            for (n, sum) in sums.iter().enumerate() {
                let place = corner.at(n / vectors * profile.tile_cols + n % vectors * width);
                place.store(total(place, sum.get()));
            }
        };
        k.branch(
            adds,
            || store(|place, sum| place.load(sum.ty().width).binary(crate::Binary::Add, sum)),
            || store(|_, sum| sum),
        );
    }

    fn write(&self, epilogue: &Epilogue<'k>) {
        let k = self.k;
        let write = |row: Val<'k>, col: Val<'k>, width| {
            let sums = self.sums.at(row * self.profile.tile_cols + col);
            epilogue.write_run(self.origin[0] + row, self.origin[1] + col, sums.load(width));
        };
        let (width, rows) = (self.profile.width, k.index(0)..self.live[0]);
        let whole = self.live[1] / width * width;
        k.when(whole.gt(0), || {
            k.for_step("row", rows.clone(), 1, |row| {
                k.for_step("col", k.index(0)..whole, width, |col| {
                    write(row, col, width)
                });
            });
        });
        // The columns that remain are few, so the inner loop runs down them.
        k.for_unrolled("col", whole..self.live[1], 1, Unroll::By(1), |col| {
            k.for_unrolled("row", rows, 1, Unroll::By(1), |row| write(row, col, 1));
        });
    }
}
