//! The main loop of the `simt` and `mma` templates: factors flow from global memory through a
//! ring of shared tiles into registers, each move running ahead of the arithmetic.
//!
//! The loop checks no bounds. Places past a factor's outer edge read the edge again, and feed
//! sums that are never written. The last step of the depth, the only one that can be ragged, is
//! taken first, ahead of the loop, and filled with zeros. Only an unfolded factor's borders are tested
//! at each load.

use std::ops::Range;

use super::adjust::Adjuster;
use super::factor::{Along, Factor, Source};
use super::ptx;
use super::tiling::Piece;
use super::unfolded::{Coordinates, Patches};
use crate::kernel::ir::{Builder, Ptr, Unroll, Val, Var};
use crate::templates::WARP;
use crate::{Elem, Nest};

/// Neighbouring lanes of a transposing copy cover this much of the depth. With rows padded by
/// 16 bytes, a warp's stores then fall in distinct banks.
const TRANSPOSED_RUN: usize = 8;

/// Each batch of copies costs a few instructions of its own.
const MAX_BATCHES: usize = 4;

/// The layout of one step of one factor in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub elem: Elem,
    pub outer: usize,
    pub depth: usize,
    pub contiguous: Along,
    /// Unused elements after each line.
    pub padding: usize,
}

impl Tile {
    /// The length of its lines.
    pub fn line(self) -> usize {
        self.contiguous.last([self.outer, self.depth])[1]
    }

    /// The distance between its lines.
    pub fn pitch(self) -> usize {
        self.line() + self.padding
    }

    fn len(self) -> usize {
        self.contiguous.last([self.outer, self.depth])[0] * self.pitch()
    }

    /// Its size in memory.
    pub fn bytes(self) -> usize {
        self.len() * self.elem.bytes()
    }

    /// The distance covered by these steps along the outer axis and the depth.
    pub fn distance<T>(self, outer: T, depth: T) -> T
    where
        T: std::ops::Mul<usize, Output = T> + std::ops::Add<Output = T>,
    {
        let [line, along] = self.contiguous.last([outer, depth]);
        line * self.pitch() + along
    }
}

/// One factor's way into shared memory.
#[derive(Clone, Copy)]
pub(super) struct Feed<'k> {
    pub nest: &'k Nest,
    pub factor: Factor,
    pub source: Source<'k>,
    pub tile: Tile,
    /// Elements in one load.
    pub width: usize,
}

/// The arithmetic of one step, cut along the depth into parts.
pub(super) trait Arithmetic<'k> {
    /// Parts in a step.
    fn parts(&self) -> usize;

    /// Reads this lane's operands of one part from the two shared tiles.
    fn read(&self, tiles: [Ptr<'k>; 2], part: usize) -> Vec<Val<'k>>;

    /// Adds the product of one part's operands to the sums.
    fn accumulate(&self, operands: &[Val<'k>]);
}

/// The ring of shared tiles.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    /// Tiles of each factor: 2, or with asynchronous copies 2 or more.
    pub stages: usize,
    /// Whether `cp.async` fills them, and not loads and stores.
    pub asynchronous: bool,
}

/// What a copy does where its mask does not hold.
#[derive(Clone, Copy)]
enum Otherwise {
    Skip,
    Zero,
}

/// Where a load reads from.
enum Origin<'k> {
    /// Its place in the step at depth 0.
    Place(Ptr<'k>),
    /// The coordinates of its line's first element.
    Line(Patches<'k>, Coordinates<'k>),
}

/// One load of each step that falls to this lane.
struct Chunk<'k> {
    feed: Feed<'k>,
    /// Whether this lane has such a load: small tiles leave some lanes without.
    active: Val<'k>,
    /// Its depth within the step.
    depth: Val<'k>,
    from: Origin<'k>,
    /// Its place in the ring's first tile.
    to: Ptr<'k>,
    /// Where it waits between its load and its store, unless it is copied asynchronously.
    held: Option<Var<'k>>,
    adjuster: Option<Adjuster<'k>>,
}

/// A step whose loads are about to be read.
struct Arrival<'k> {
    /// Its tile in the ring.
    slot: Val<'k>,
    /// From its first depth to one at which its loads had ended.
    depth: Range<Val<'k>>,
}

impl<'k> Feed<'k> {
    fn transposes(self) -> bool {
        self.source.contiguous != self.tile.contiguous
    }

    /// Deals one step's loads out to the lanes.
    fn chunks(self, origin: Val<'k>, ring: Ptr<'k>, asynchronous: bool) -> Vec<Chunk<'k>> {
        let k = origin.builder();
        let Self { source, tile, .. } = self;
        let width = if asynchronous && self.transposes() {
            1
        } else {
            self.width
        };
        let [lines, len] = source.contiguous.last([tile.outer, tile.depth]);
        let run = if self.transposes() {
            len.min(TRANSPOSED_RUN.max(k.group_size() * width / lines))
        } else if source.patches.is_some() && source.contiguous == Along::Outer {
            // Each depth that a lane loads from costs it divisions, so it takes few, and several lines.
            len.min(WARP.max(k.group_size() / lines) * width)
        } else {
            len
        };
        let along = (run / width).min(k.group_size());
        let across = k.group_size() / along;
        let (first_line, first) = (k.lane() / along, k.lane() % along * width);
        let active = if across > lines {
            first_line.lt(lines)
        } else {
            k.always()
        };
        let [first_outer, first_depth] = source.contiguous.last([first_line, first]);
        let [outer_width, _] = source.contiguous.last([1, width]);
        let last = (source.extent - origin - outer_width).at_most(tile.outer);
        let last = last.convert(Elem::I32);
        let mut adjuster: Option<Adjuster<'k>> = None;
        let chunk = |place: [usize; 2]| {
            let [outer, depth] = source.contiguous.last(place);
            let to = ring.at(tile.distance(first_outer, first_depth));
            let line = origin + (first_outer + outer).at_most(last);
            let from = match source.patches {
                Some(patches) => Origin::Line(
                    patches,
                    patches.moved(&patches.origin(), Along::Outer, line),
                ),
                None => Origin::Place(
                    source
                        .at(line, first_depth)
                        .at(source.distance(k.int(0), k.int(depth))),
                ),
            };
            let zero = k.constant(tile.elem, 0.0).splat(width);
            let known = adjuster
                .take()
                .filter(|it| it.outer.serial() == line.serial());
            adjuster = known.or_else(|| Adjuster::new(k, self.nest, self.factor, line, width));
            Chunk {
                feed: Self { width, ..self },
                active,
                depth: first_depth + depth,
                from,
                to: to.at(tile.distance(outer, depth)),
                held: (!asynchronous).then(|| k.var("held", zero)),
                adjuster: adjuster.clone(),
            }
        };
        let starts = move |line| (0..len).step_by(along * width).map(move |at| [line, at]);
        let places = (0..lines).step_by(across).flat_map(starts);
        places.map(chunk).collect()
    }
}

impl<'k> Chunk<'k> {
    /// Starts to move the step at `depth` towards the ring's tile `slot`, where `mask` holds.
    fn start(&self, depth: Val<'k>, slot: Val<'k>, mask: Val<'k>, otherwise: Otherwise) {
        let k = depth.builder();
        let Feed {
            source,
            tile,
            width,
            ..
        } = self.feed;
        let (from, inside) = match &self.from {
            Origin::Place(place) => (place.at(source.distance(k.int(0), depth)), k.always()),
            Origin::Line(patches, line) => {
                patches.element(&patches.moved(line, Along::Depth, depth + self.depth))
            }
        };
        let to = self.to.at(slot * tile.len());
        match (self.held, otherwise) {
            (Some(held), _) => k.when(mask & self.active, || {
                k.branch(
                    inside,
                    || held.set(from.load(width)),
                    || held.set(k.constant(tile.elem, 0.0)),
                );
            }),
            (None, Otherwise::Skip) => {
                ptx::copy_async(to, from, width, mask & self.active, inside);
            }
            (None, Otherwise::Zero) => k.when(self.active, || {
                ptx::copy_async(to, from, width, k.always(), mask & inside);
            }),
        }
    }

    /// Adjusts what was loaded, and stores it if it is held in registers. The zeros that fill a ragged
    /// step stay zeros.
    fn land(&self, arrival: &Arrival<'k>) {
        let (k, Feed { tile, width, .. }) = (arrival.slot.builder(), self.feed);
        if self.held.is_none() && self.adjuster.is_none() {
            return;
        }
        let to = self.to.at(arrival.slot * tile.len());
        if let Some(adjuster) = &self.adjuster {
            let depth = arrival.depth.start + self.depth;
            k.when(self.active & depth.lt(arrival.depth.end), || {
                match self.held {
                    Some(held) => held.set(adjuster.adjusted(held.get(), depth)),
                    None => to.store(adjuster.adjusted(to.load(width), depth)),
                }
            });
        }
        let Some(held) = self.held else { return };
        k.when(self.active, || {
            if self.feed.transposes() {
                to.scatter(held.get(), k.int(tile.pitch()));
            } else {
                to.store(held.get());
            }
        });
    }
}

impl Ring {
    /// Sums a piece's slice of the depth.
    pub fn run<'k>(self, piece: &Piece<'k>, feeds: [Feed<'k>; 2], math: &impl Arithmetic<'k>) {
        let k = piece.slice.builder();
        let step = feeds[0].tile.depth;
        let rings = [("left", feeds[0].tile), ("right", feeds[1].tile)]
            .map(|(name, tile)| k.shared(name, tile.elem, self.stages * tile.len()));
        let chunks: Vec<_> = (0..2)
            .flat_map(|n| feeds[n].chunks(piece.origin[n], rings[n], self.asynchronous))
            .collect();
        let tiles = |slot: Val<'k>| [0, 1].map(|n| rings[n].at(slot * feeds[n].tile.len()));
        let (start, end) = (piece.depth.start, piece.depth.end);
        let last = (start + (end - start - 1) / step * step).named("last_step");

        self.fill(&chunks, start..last, end);
        let (slot, depth) = (k.int(0), last..end);
        self.publish(&chunks, Arrival { slot, depth }, start, last);
        let first = math.read(tiles(k.int(0)), 0);
        let carried: Vec<_> = first.iter().map(|&val| k.var("operand", val)).collect();
        let reading = k.var("reading", k.int(0));
        let writing = k.var("writing", k.int(self.stages - 1));
        k.for_unrolled("at", start..end, step, Unroll::By(1), |at| {
            let (slot, free) = (reading.get(), writing.get());
            let next = slot.eq(self.stages - 1).select(k.int(0), slot + 1);
            let ahead = at + (self.stages - 2) * step;
            let mut operands: Vec<_> = carried.iter().map(|var| var.get()).collect();
            let mut batches = self.batches(&chunks, math.parts()).into_iter();
            for part in 1..=math.parts() {
                for chunk in batches.next().unwrap_or_default() {
                    chunk.start(ahead, free, ahead.lt(last), Otherwise::Skip);
                }
                let following = if part < math.parts() {
                    math.read(tiles(slot), part)
                } else {
                    self.commit(k);
                    let (slot, depth) = (if self.asynchronous { next } else { free }, at..last);
                    self.publish(&chunks, Arrival { slot, depth }, at + step, last);
                    math.read(tiles(next), 0)
                };
                math.accumulate(&std::mem::replace(&mut operands, following));
            }
            for (var, value) in carried.iter().zip(operands) {
                var.set(value);
            }
            writing.set(slot);
            reading.set(next);
        });
    }

    /// Starts all but one of the ring's tiles: the ragged step, then the first of the whole ones.
    fn fill<'k>(self, chunks: &[Chunk<'k>], whole: Range<Val<'k>>, end: Val<'k>) {
        let k = end.builder();
        let remaining = (end - whole.end).convert(Elem::I32);
        for chunk in chunks {
            let inside = chunk.depth.lt(remaining);
            chunk.start(whole.end, k.int(0), inside, Otherwise::Zero);
        }
        self.commit(k);
        for slot in 1..self.stages - 1 {
            let at = whole.start + (slot - 1) * chunks[0].feed.tile.depth;
            for chunk in chunks {
                chunk.start(at, k.int(slot), at.lt(whole.end), Otherwise::Skip);
            }
            self.commit(k);
        }
    }

    /// The asynchronous copies that start with each part. A deep ring has the slack to spread
    /// them out.
    fn batches<'a, 'k>(self, chunks: &'a [Chunk<'k>], parts: usize) -> Vec<&'a [Chunk<'k>]> {
        if !self.asynchronous {
            return Vec::new();
        }
        let spread = self.stages > 2;
        let count = if spread { parts.min(MAX_BATCHES) } else { 1 };
        chunks.chunks(chunks.len().div_ceil(count)).collect()
    }

    fn commit(self, k: &Builder) {
        if self.asynchronous {
            ptx::commit_copies(k);
        }
    }

    /// Makes the oldest tile that is on its way readable by every lane.
    ///
    /// Copies through registers then load the step at `next` if that is before
    /// `last`. Loads that come ahead of the barrier cannot be put off by the compiler.
    fn publish<'k>(self, chunks: &[Chunk<'k>], arrival: Arrival<'k>, next: Val<'k>, last: Val<'k>) {
        let k = next.builder();
        if self.asynchronous {
            ptx::await_copies(k, self.stages - 2);
        }
        chunks.iter().for_each(|chunk| chunk.land(&arrival));
        if !self.asynchronous {
            k.when(next.lt(last), || {
                for chunk in chunks {
                    chunk.start(next, arrival.slot, k.always(), Otherwise::Skip);
                }
            });
        }
        k.barrier();
    }
}
