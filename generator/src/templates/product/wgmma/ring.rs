//! The ring of shared tiles, its barriers, and the order in which a group takes its work.

use std::ops::Range;

use super::Wgmma;
use super::hopper::{BOX_BYTES, BOX_LINES, SWIZZLE_BYTES};
use crate::Elem;
use crate::kernel::ir::{Builder, Ptr, Unroll, Val, Var};
use crate::kernel::routine::Size;
use crate::target::ACCESS_BYTES;
use crate::templates::Job;
use crate::templates::WARP;
use crate::templates::cluster::{Barrier, publish_barriers};
use crate::templates::product::tiling::Piece;
use crate::templates::warpgroup::{self, WARPGROUP};

/// A place in the ring, and how many times it has been passed, modulo 2.
pub(super) struct Cursor<'k> {
    pub slot: Var<'k>,
    pub parity: Var<'k>,
    stages: usize,
}

impl<'k> Cursor<'k> {
    pub fn new(k: &'k Builder, stages: usize) -> Self {
        Self {
            slot: k.var("slot", k.int(0)),
            parity: k.var("parity", k.int(0)),
            stages,
        }
    }

    pub fn advance(&self) {
        let (next, parity) = (self.slot.get() + 1, self.parity.get());
        let wraps = next.eq(self.stages);
        self.parity.set(wraps.select(parity ^ 1, parity));
        self.slot.set(wraps.select(next.builder().int(0), next));
    }
}

/// The ring of shared tiles, with the barriers that pass each from producers to consumers
/// (`full`) and back (`empty`).
pub(super) struct Ring<'k> {
    pub k: &'k Builder,
    pub profile: Wgmma,
    pub job: Job<'k>,
    /// Each stage holds the left factor's boxes, then the right's.
    boxes: Ptr<'k>,
    pub full: Ptr<'k>,
    pub empty: Ptr<'k>,
}

impl<'k> Ring<'k> {
    /// Sets up the barriers. Every lane of the cluster must get here.
    pub fn new(k: &'k Builder, profile: Wgmma, job: Job<'k>) -> Self {
        let (elem, stages) = (job.nest.body.elem(), profile.stages);
        let len = stages * profile.stage_bytes() / elem.bytes();
        let boxes = k.shared_aligned("boxes", elem, len, SWIZZLE_BYTES);
        let [full, empty] =
            ["full", "empty"].map(|name| k.shared_aligned(name, Elem::U64, stages, 8));
        let writers = 1 + WARPGROUP * usize::from(super::unfolds(job));
        let readers = profile.cluster * profile.consumers * WARPGROUP / WARP;
        k.when(k.lane().eq(0), || {
            for slot in 0..stages {
                Barrier::at(full.at(slot)).init(writers);
                Barrier::at(empty.at(slot)).init(readers);
            }
        });
        publish_barriers(k, profile.cluster);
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
    pub fn rank(&self) -> Val<'k> {
        self.k.group_id() % self.profile.cluster
    }

    /// The columns of this call's tiles.
    pub fn width(&self) -> Val<'k> {
        let width = self.profile.tiling(self.job).width(self.k);
        width.convert(Elem::I32)
    }

    /// The `n`th box of a factor in one stage.
    pub fn place(&self, slot: Val<'k>, factor: usize, n: Val<'k>) -> Ptr<'k> {
        let bytes = self.boxes.elem().bytes();
        let first = factor * self.profile.tile_rows / BOX_LINES;
        let stage = self.boxes.at(slot * (self.profile.stage_bytes() / bytes));
        stage.at((n + first) * (BOX_BYTES / bytes))
    }

    /// Runs `body` on this group's part of each piece that its cluster takes.
    pub fn for_pieces(&self, body: impl FnOnce(Piece<'k>)) {
        let (k, profile) = (self.k, self.profile);
        let tiling = profile.tiling(self.job);
        let pieces = k
            .size("pieces", &profile.pieces(self.job))
            .convert(Elem::I32);
        let clusters = k.size("clusters", &profile.clusters(self.job));
        let numbers = k.group_id() / profile.cluster..pieces;
        k.for_unrolled("piece", numbers, clusters, Unroll::By(1), |number| {
            let (member, number) = match self.job.nest.body.batch {
                0 => (k.int(0), number),
                _ => {
                    let each = k.size("member_pieces", &tiling.pieces()).convert(Elem::I32);
                    (number / each, number % each)
                }
            };
            let mut piece = tiling.piece(k, number);
            piece.origin[0] = piece.origin[0] + self.rank() * profile.tile_rows;
            piece.depth = piece.depth.start.convert(Elem::I32)..piece.depth.end.convert(Elem::I32);
            k.in_member(member, || body(piece));
        });
    }

    pub fn for_steps(&self, depth: Range<Val<'k>>, body: impl FnOnce(Val<'k>)) {
        let step = self.profile.tiling(self.job).step;
        self.k.for_unrolled("at", depth, step, Unroll::By(1), body);
    }

    /// The axes that the batch adds to an array's tensor map.
    pub fn batch_axes(&self, array: usize) -> impl Iterator<Item = [Size; 2]> {
        let least = ACCESS_BYTES / self.job.nest.body.arrays[array].elem.bytes();
        // An index that the array is repeated along has one place, and any stride that is allowed.
        (0..self.job.nest.body.batch).map(move |index| {
            let stride = Size::BatchStride(array, index);
            let extent = Size::Batch(index).times(stride.at_most(1)).at_least(1);
            [extent, stride.at_least(least)]
        })
    }

    /// The place along those axes of the member that is being worked on.
    pub fn member_place(&self, array: usize) -> Vec<Val<'k>> {
        let place = |(index, value): (usize, Val<'k>)| {
            let moves = Size::BatchStride(array, index).at_most(1);
            value * self.k.size("moves", &moves).convert(Elem::I32)
        };
        let indices = self.k.batch_indices().into_iter();
        indices.enumerate().map(place).collect()
    }

    /// Tells the cluster's producers that this warp has done with a stage, unless it is -1.
    pub fn release(&self, slot: Val<'k>) {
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

    /// Waits until every consumer of the cluster has done with the stage at a cursor.
    pub fn await_empty(&self, cursor: &Cursor<'k>) {
        Barrier::at(self.empty.at(cursor.slot.get())).wait(cursor.parity.get() ^ 1);
    }

    /// Waits until the stage at a cursor is filled.
    pub fn await_full(&self, cursor: &Cursor<'k>) {
        Barrier::at(self.full.at(cursor.slot.get())).wait(cursor.parity.get());
        if super::unfolds(self.job) {
            warpgroup::publish_to_engines(self.k);
        }
    }
}
