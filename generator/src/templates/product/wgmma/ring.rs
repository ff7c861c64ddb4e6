//! The producer's and the consumers' loops, and the barriers between them.

use super::Wgmma;
use super::hopper::{
    self, BOX_BYTES, BOX_LINES, Boxes, LINE_BYTES, PARTS, SWIZZLE_BYTES, WARPGROUP,
};
use crate::Elem;
use crate::kernel::ir::{Builder, Ptr, Unroll, Val, Var};
use crate::kernel::routine::{Arg, Size, TensorMap};
use crate::target::ACCESS_BYTES;
use crate::templates::Job;
use crate::templates::cluster::{Barrier, publish_barriers};
use crate::templates::product::epilogue::Epilogue;
use crate::templates::product::factor::Factor;
use crate::templates::product::fragments::{BLOCK, Fragments, WARP};
use crate::templates::product::repack::Supply;
use crate::templates::product::tiling::Piece;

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
pub(super) struct Ring<'k> {
    k: &'k Builder,
    profile: Wgmma,
    job: Job<'k>,
    /// Each stage holds the left factor's boxes, then the right's.
    boxes: Ptr<'k>,
    full: Ptr<'k>,
    empty: Ptr<'k>,
}

impl<'k> Ring<'k> {
    /// Sets up the barriers. Every lane of the cluster must get here.
    pub fn new(k: &'k Builder, profile: Wgmma, job: Job<'k>) -> Self {
        let (elem, stages) = (job.nest.body.elem(), profile.stages);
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
            k.in_member(member, || body(piece));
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
        let [lines, len] = supply.lines();
        // An index that the factor is repeated along has one place, and any stride that is allowed.
        let batch = (0..self.job.nest.body.batch).map(|index| {
            let stride = Size::BatchStride(array, index);
            let extent = Size::Batch(index).times(stride.at_most(1)).at_least(1);
            [extent, stride.at_least(ACCESS_BYTES / elem.bytes())]
        });
        let map = TensorMap {
            memory,
            elem,
            len,
            axes: [[lines, supply.pitch()]].into_iter().chain(batch).collect(),
            box_extents: [BOX_LINES, LINE_BYTES / elem.bytes()],
        };
        let name = &self.job.nest.arrays[array].name;
        self.k.tensor_map(&format!("{name}_map"), map)
    }

    /// The place in a factor's tensor map of the member that is being worked on.
    fn member_place(&self, array: usize) -> Vec<Val<'k>> {
        let place = |(index, value): (usize, Val<'k>)| {
            let moves = Size::BatchStride(array, index).at_most(1);
            value * self.k.size("moves", &moves).convert(Elem::I32)
        };
        self.k
            .batch_indices()
            .into_iter()
            .enumerate()
            .map(place)
            .collect()
    }

    /// Fetches every step of this group's pieces from the factors in `memories`. For one lane.
    pub fn produce(&self, memories: [Arg; 2]) {
        let (k, profile) = (self.k, self.profile);
        let supplies = profile.supplies(self.job);
        let maps = [0, 1].map(|n| self.tensor_map(supplies[n], memories[n].clone()));
        let cursor = Cursor::new(k, profile.stages);
        let await_empty = || {
            Barrier::at(self.empty.at(cursor.slot.get())).wait(cursor.parity.get() ^ 1);
        };
        let shares = [(profile.tile_rows, 1), (profile.tile_cols, profile.cluster)];
        self.for_pieces(|piece| {
            let members = supplies.map(|supply| self.member_place(supply.factor.array));
            self.for_steps(&piece, |at| {
                await_empty();
                let slot = cursor.slot.get();
                let full = Barrier::at(self.full.at(slot));
                full.expect(profile.stage_bytes());
                for (factor, (side, groups)) in shares.into_iter().enumerate() {
                    for n in (0..side / BOX_LINES).step_by(groups) {
                        let n = self.rank() % groups + n;
                        let outer = piece.origin[factor] + n * BOX_LINES;
                        let [line, along] = supplies[factor].contiguous().last([outer, at]);
                        let from = [&[along, line], &members[factor][..]].concat();
                        let to = self.place(slot, factor, n);
                        hopper::copy_box(to, maps[factor], &from, full, groups);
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

    /// Sums and writes one warpgroup's rows of each of this group's pieces.
    pub fn consume(&self, warpgroup: Val<'k>) {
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
            let epilogue = Epilogue::new(k, self.job.nest, profile.tiling(self.job), &piece);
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
