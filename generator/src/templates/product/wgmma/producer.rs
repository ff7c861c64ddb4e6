//! Keeps the ring full. One lane has the copy engine fetch the factors that have strides, and the whole
//! warpgroup gathers those that are unfolded.

use super::hopper::{self, BOX_BYTES, BOX_LINES, LINE_BYTES};
use super::ring::{Cursor, Ring};
use crate::Elem;
use crate::kernel::ir::Val;
use crate::kernel::routine::{Arg, TensorMap};
use crate::target::ACCESS_BYTES;
use crate::templates::cluster::Barrier;
use crate::templates::product::factor::{Along, Factor};
use crate::templates::product::ptx;
use crate::templates::product::repack::Supply;
use crate::templates::product::tiling::Piece;
use crate::templates::product::unfolded::{Coordinates, Patches};
use crate::templates::warpgroup::WARPGROUP;

/// The lanes that gather one line of a box.
const LINE_LANES: usize = LINE_BYTES / ACCESS_BYTES;

/// One access that a lane makes to an unfolded factor in each step.
struct Gathered<'k> {
    factor: usize,
    patches: Patches<'k>,
    /// The coordinates of its outer position at depth 0.
    line: Coordinates<'k>,
    /// Its depth within the step.
    depth: Val<'k>,
    /// Its box, and its place there.
    place: (usize, Val<'k>),
}

pub(super) struct Producer<'a, 'k> {
    ring: &'a Ring<'k>,
    supplies: [Supply; 2],
    /// The tensor map of each factor that is not unfolded.
    maps: [Option<Val<'k>>; 2],
}

impl<'a, 'k> Producer<'a, 'k> {
    /// The producer of the factors in `memories`. It touches no global memory yet.
    pub fn new(ring: &'a Ring<'k>, memories: [Arg; 2]) -> Self {
        let (k, supplies) = (ring.k, ring.profile.supplies(ring.job));
        let map = |supply: Supply| {
            let Factor { array, elem, .. } = supply.factor;
            let [lines, len] = supply.lines();
            let own = [[lines, supply.pitch()]].into_iter();
            let map = TensorMap {
                memory: memories[supply.factor.outer as usize].clone(),
                elem,
                len: if supply.parts > 1 {
                    supply.pitch()
                } else {
                    len
                },
                axes: own.chain(ring.batch_axes(array)).collect(),
                box_extents: [BOX_LINES, LINE_BYTES / elem.bytes()],
            };
            k.tensor_map(&format!("{}_map", ring.job.nest.arrays[array].name), map)
        };
        let maps = supplies.map(|supply| (!supply.factor.is_unfolded).then(|| map(supply)));
        k.when(k.lane().eq(0), || {
            maps.into_iter().flatten().for_each(hopper::prefetch_map);
        });
        Self {
            ring,
            supplies,
            maps,
        }
    }

    /// Fetches every step of this group's pieces. For one warpgroup.
    pub fn run(&self) {
        let (k, ring) = (self.ring.k, self.ring);
        let leads = (k.lane() % WARPGROUP).eq(0);
        let gathers = super::unfolds(ring.job);
        let [takes_part, fetches] = match gathers {
            true => [k.always(), leads],
            false => [leads, k.always()],
        };
        k.when(takes_part, || {
            let cursor = Cursor::new(k, ring.profile.stages);
            ring.for_pieces(|piece| {
                let members = self.supplies.map(|it| ring.member_place(it.factor.array));
                let gathered = self.gathered(&piece);
                ring.for_steps(piece.depth.clone(), |at| {
                    ring.await_empty(&cursor);
                    let slot = cursor.slot.get();
                    k.when(fetches, || self.fetch(&piece, &members, at, slot));
                    if gathers {
                        self.gather(&gathered, at..piece.depth.end, slot);
                    }
                    cursor.advance();
                });
            });
            if ring.profile.cluster > 1 || gathers {
                k.comment("The group must outlive all arrivals at its barriers.");
                k.for_step("stage", k.int(0)..k.int(ring.profile.stages), 1, |_| {
                    ring.await_empty(&cursor);
                    cursor.advance();
                });
            }
        });
    }

    /// Has the copy engine fetch the boxes of the step at a depth.
    fn fetch(&self, piece: &Piece<'k>, members: &[Vec<Val<'k>>; 2], at: Val<'k>, slot: Val<'k>) {
        let (k, ring, profile) = (self.ring.k, self.ring, self.ring.profile);
        let full = Barrier::at(ring.full.at(slot));
        let sides = [k.int(profile.tile_rows), ring.width()];
        let shares = [(profile.tile_rows, 1), (profile.tile_cols, profile.cluster)];
        let mapped = (0..2).filter_map(|factor| Some((factor, self.maps[factor]?)));
        let boxes = mapped
            .clone()
            .map(|(factor, _)| (sides[factor] + (BOX_LINES - 1)) / BOX_LINES);
        full.expect(boxes.fold(k.int(0), |all, each| all + each) * BOX_BYTES);
        for (factor, map) in mapped {
            let (supply, (most, groups)) = (self.supplies[factor], shares[factor]);
            for n in (0..most / BOX_LINES).step_by(groups) {
                let n = ring.rank() % groups + n;
                let outer = piece.origin[factor] + n * BOX_LINES;
                let [line, along] = supply.contiguous().last([outer, at * supply.parts]);
                let from = [&[along, line], &members[factor][..]].concat();
                k.when((n * BOX_LINES).lt(sides[factor]), || {
                    hopper::copy_box(ring.place(slot, factor, n), map, &from, full, groups);
                });
            }
        }
    }

    /// This lane's accesses to a piece's unfolded factors. Those past an edge read the edge again.
    fn gathered(&self, piece: &Piece<'k>) -> Vec<Gathered<'k>> {
        let (k, profile, mut all) = (self.ring.k, self.ring.profile, Vec::new());
        let lane = k.lane() % WARPGROUP;
        for (factor, side) in [profile.tile_rows, profile.tile_cols]
            .into_iter()
            .enumerate()
        {
            if self.maps[factor].is_some() {
                continue;
            }
            let source = self.supplies[factor].factor.source(k, self.ring.job.nest);
            let patches = source.patches.expect("it is unfolded");
            let width = ACCESS_BYTES / source.start.elem().bytes();
            let last = source.extent - source.contiguous.last([1, width])[0];
            for n in 0..side / BOX_LINES {
                for first in (0..BOX_LINES).step_by(WARPGROUP / LINE_LANES) {
                    let (line, along) = (lane / LINE_LANES, lane % LINE_LANES * width);
                    let [outer, depth] = source.contiguous.last([line + first, along]);
                    let position = (piece.origin[factor] + n * BOX_LINES + outer).at_most(last);
                    let within = hopper::swizzled(line, along, source.start.elem());
                    all.push(Gathered {
                        factor,
                        patches,
                        line: patches.moved(&patches.origin(), Along::Outer, position),
                        depth,
                        place: (n, within + first * LINE_LANES * width),
                    });
                }
            }
        }
        all
    }

    /// Starts this lane's copies for the first step of the depth that remains.
    fn gather(&self, accesses: &[Gathered<'k>], depth: std::ops::Range<Val<'k>>, slot: Val<'k>) {
        let (k, ring) = (self.ring.k, self.ring);
        for access in accesses {
            let (patches, at) = (access.patches, depth.start + access.depth);
            let coordinates = patches.moved(&access.line, Along::Depth, at.convert(Elem::U32));
            let (from, inside) = patches.element(&coordinates);
            let to = ring.place(slot, access.factor, k.int(access.place.0));
            let (width, reads) = (ACCESS_BYTES / to.elem().bytes(), inside & at.lt(depth.end));
            ptx::copy_async(to.at(access.place.1), from, width, k.always(), reads);
        }
        Barrier::at(ring.full.at(slot)).arrive_after_copies();
    }
}
