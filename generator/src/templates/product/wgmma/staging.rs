//! Hands 16-bit results to the copy engine, which writes them while the next tile is summed.
//!
//! Each warp has two boxes of 16 rows in shared memory, and fills one while the other drains.
//! It has only one if it writes an odd number for each tile.

use super::Wgmma;
use super::hopper::{self, BOX_LINES, LINE_BYTES, SWIZZLE_BYTES};
use super::ring::Ring;
use crate::Elem;
use crate::kernel::ir::{Builder, Ptr, Unroll, Val};
use crate::kernel::routine::{Arg, Size, TensorMap};
use crate::plan::nest::{Axis, Level};
use crate::target::ACCESS_BYTES;
use crate::templates::Job;
use crate::templates::WARP;
use crate::templates::product::epilogue::Epilogue;
use crate::templates::product::fragments::{BLOCK, Fragments};
use crate::templates::values::Operands;
use crate::templates::warpgroup::{self, WARPGROUP};

/// The rows and columns of a box.
const SIDES: [usize; 2] = [BLOCK[0], LINE_BYTES / 2];
const BOX_LEN: usize = SIDES[0] * SIDES[1];

/// The results in 16 bytes.
const RUN: usize = ACCESS_BYTES / 2;

/// The boxes of a group's warps.
pub(super) struct Staging<'k> {
    array: usize,
    boxes: Ptr<'k>,
    /// The boxes that each warp has.
    count: usize,
}

impl Wgmma {
    /// The array that can be written through boxes: a lone, aligned one of 16-bit floats. Further
    /// matrices are better read in the long runs that an ordinary epilogue has.
    fn staged_array(&self, job: Job<'_>) -> Option<usize> {
        let body = &job.nest.body;
        let [store] = body.stores[..] else {
            return None;
        };
        let array = body.arrays[store.array];
        let is_aligned = array.unit == Some(Axis::Col) && self.store_width == RUN;
        let is_plain = self.splits == 1 && body.loaded_bytes(Level::Cell) == 0;
        (array.elem.is_half() && is_aligned && is_plain).then_some(store.array)
    }

    fn boxes_of_warp(&self) -> usize {
        let boxes = self.tile_rows / self.consumers / BOX_LINES * (self.tile_cols / SIDES[1]);
        2 - boxes % 2
    }

    /// The shared memory that the boxes would take.
    pub(super) fn staging_bytes(&self, job: Job<'_>) -> usize {
        let boxes = self.consumers * WARPGROUP / WARP * self.boxes_of_warp();
        self.staged_array(job)
            .map_or(0, |_| boxes * SIDES[0] * LINE_BYTES)
    }
}

impl<'k> Staging<'k> {
    /// `None` unless the nest suits it, and the ring leaves room.
    pub fn new(k: &'k Builder, profile: Wgmma, job: Job<'k>) -> Option<Self> {
        let array = profile.staged_array(job)?;
        let (elem, bytes) = (job.nest.body.arrays[array].elem, profile.staging_bytes(job));
        (profile.shared_bytes(job) > profile.ring_bytes()).then(|| Self {
            array,
            boxes: k.shared_aligned("results", elem, bytes / elem.bytes(), SWIZZLE_BYTES),
            count: profile.boxes_of_warp(),
        })
    }

    fn tensor_map(&self, ring: &Ring<'k>) -> Val<'k> {
        let [rows, len] = Axis::BOTH.map(Size::Extent);
        let own = [[rows, Size::Stride(self.array, Axis::Row).at_least(&len)]].into_iter();
        let map = TensorMap {
            memory: Arg::Array(self.array),
            elem: self.boxes.elem(),
            len,
            axes: own.chain(ring.batch_axes(self.array)).collect(),
            box_extents: SIDES,
        };
        let name = &ring.job.nest.arrays[self.array].name;
        ring.k.tensor_map(&format!("{name}_map"), map)
    }

    /// Writes a warp's sums, whose first strip starts at the row `top` of the tile at `origin`.
    pub fn write(
        &self,
        ring: &Ring<'k>,
        epilogue: &Epilogue<'k>,
        origin: [Val<'k>; 2],
        top: Val<'k>,
        fragments: &Fragments<'k>,
    ) {
        let (k, elem, width) = (ring.k, self.boxes.elem(), ring.width());
        let (lane, map) = (k.lane() % WARP, self.tensor_map(ring));
        let own = self.boxes.at(k.lane() / WARP * (self.count * BOX_LEN));
        let sums = fragments.sums([top, k.int(0)], BOX_LINES, 2);
        let mut result = epilogue.results(origin, &sums);
        let (member, blocks) = (ring.member_place(self.array), SIDES[1] / BLOCK[1]);
        let widths = ring.profile.tiling(ring.job).widths();
        let across = 0..ring.profile.tile_cols / SIDES[1];
        let all = across.flat_map(|n| (0..fragments.strips.len()).map(move |strip| (n, strip)));
        for (turn, (n, strip)) in all.enumerate() {
            let room = own.at(turn % self.count * BOX_LEN);
            k.when(lane.eq(0), || hopper::await_boxes_read(k, self.count - 1));
            hopper::meet_warp(k);
            for block in 0..blocks {
                let place =
                    hopper::swizzled(lane / 4, k.int(block * BLOCK[1]), elem) + lane % 4 * 2;
                for half in 0..2 {
                    let pair = result(2 * strip + half, n * blocks + block);
                    room.at(place + half * BOX_LEN / 2).store(pair);
                }
            }
            warpgroup::publish_to_engines(k);
            hopper::meet_warp(k);
            let (first, end) = (n * SIDES[1], (n + 1) * SIDES[1]);
            let corner = [origin[0] + top + strip * BOX_LINES, origin[1] + first];
            k.when(lane.eq(0), || {
                let place = [&[corner[1], corner[0]], &member[..]].concat();
                k.when(width.ge(end), || hopper::store_box(room, map, &place));
                hopper::commit_stores(k);
            });
            if widths.iter().any(|&width| first < width && width < end) {
                k.when(width.gt(first) & width.lt(end), || {
                    self.write_part(ring, room, corner, width - first);
                });
            }
        }
    }

    /// Writes the first columns of a box, whose others belong to the next tile.
    fn write_part(&self, ring: &Ring<'k>, room: Ptr<'k>, corner: [Val<'k>; 2], cols: Val<'k>) {
        let (k, nest, runs) = (ring.k, ring.job.nest, SIDES[1] / RUN);
        let (operands, lane) = (Operands { k, nest }, k.lane() % WARP);
        let (lines, along) = (lane / runs..k.int(SIDES[0]), lane % runs * RUN);
        k.for_unrolled("line", lines, WARP / runs, Unroll::By(1), |line| {
            let (row, col) = (corner[0] + line, corner[1] + along);
            let inside = row.lt(k.extent(Axis::Row)) & col.lt(k.extent(Axis::Col));
            k.when(inside & along.lt(cols), || {
                let from = room.at(hopper::swizzled(line, along, room.elem()));
                let words = from.load_as(Elem::U32, ACCESS_BYTES / 4);
                operands
                    .element(self.array, row, col)
                    .store_as(Elem::U32, words);
            });
        });
    }
}
