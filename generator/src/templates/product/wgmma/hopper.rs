//! The inline PTX of sm_90a, behind typed helpers: the tensor copy engine and `wgmma`.

use crate::Elem;
use crate::kernel::ir::{Builder, Effect, Ptr, Val, Var};
use crate::target::ACCESS_BYTES;
use crate::templates::cluster::{Barrier, run};
use crate::templates::product::factor::Along;
use crate::templates::product::ptx::{factor_type, operand_list};

/// The copy engine moves boxes of this many lines, and a `wgmma` sums this many rows.
pub(super) const BOX_LINES: usize = 64;

/// The bytes in each line of a box, which is also the span of its swizzle.
pub(super) const LINE_BYTES: usize = 128;

/// The bytes in a box.
pub(super) const BOX_BYTES: usize = BOX_LINES * LINE_BYTES;

/// The swizzle repeats every 8 lines, and boxes are aligned to that.
pub(super) const SWIZZLE_BYTES: usize = 8 * LINE_BYTES;

/// How many `wgmma`s it takes to sum the depth of a box.
pub(super) const PARTS: usize = 4;

/// Starts to copy the box at a place in a tensor map, innermost axis first, to the same place in each of
/// `groups` groups of the cluster, and counts its bytes at their barriers. Elements outside the
/// matrix arrive as zeros.
pub(super) fn copy_box<'k>(
    to: Ptr<'k>,
    map: Val<'k>,
    place: &[Val<'k>],
    barrier: Barrier<'k>,
    groups: usize,
) {
    let rank = place.len();
    let copy =
        format!("cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes");
    let operands = format!("[%0], [%1, {}], [%{}]", operand_list(2, rank), 2 + rank);
    let text = match groups {
        1 => format!("{copy} {operands};"),
        _ => format!(
            "{{ .reg .b16 mask; mov.b16 mask, {}; {copy}.multicast::cluster {operands}, mask; }}",
            (1 << groups) - 1
        ),
    };
    let place: Vec<_> = place.iter().map(|at| at.convert(Elem::I32)).collect();
    let inputs = [&[to.address(), map], &place[..], &[barrier.0]].concat();
    run(map.builder(), text, &inputs);
}

/// Has the copy engine fetch a tensor map ahead of its use.
pub(super) fn prefetch_map(map: Val<'_>) {
    run(map.builder(), "prefetch.tensormap [%0];", &[map]);
}

/// Starts to copy a box to a place in a tensor map. Elements outside the matrix are left out.
pub(super) fn store_box<'k>(from: Ptr<'k>, map: Val<'k>, place: &[Val<'k>]) {
    let (rank, list) = (place.len(), operand_list(2, place.len()));
    let text =
        format!("cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group [%1, {list}], [%0];");
    let place = place.iter().map(|at| at.convert(Elem::I32));
    run(
        map.builder(),
        text,
        &Vec::from_iter([from.address(), map].into_iter().chain(place)),
    );
}

/// Closes a batch of such stores.
pub(super) fn commit_stores(k: &Builder) {
    run(k, "cp.async.bulk.commit_group;", &[]);
}

/// Waits until at most `pending` of this lane's batches still read their boxes.
pub(super) fn await_boxes_read(k: &Builder, pending: usize) {
    run(k, format!("cp.async.bulk.wait_group.read {pending};"), &[]);
}

/// Waits until all of this lane's batches are written.
pub(super) fn await_stores(k: &Builder) {
    run(k, "cp.async.bulk.wait_group 0;", &[]);
}

/// Waits for the whole warp, and orders its accesses to memory.
pub(super) fn meet_warp(k: &Builder) {
    run(k, "bar.warp.sync 0xffffffff;", &[]);
}

/// Where the 16 bytes that start at an element of a line lie in a box.
pub(super) fn swizzled<'k>(line: Val<'k>, along: Val<'k>, elem: Elem) -> Val<'k> {
    let run = ACCESS_BYTES / elem.bytes();
    line * (LINE_BYTES / elem.bytes()) + (along ^ (line % (SWIZZLE_BYTES / LINE_BYTES) * run))
}

/// Hands back this warpgroup's registers, down to `count` for each lane.
pub(super) fn shrink_registers(k: &Builder, count: usize) {
    run(k, format!("setmaxnreg.dec.sync.aligned.u32 {count};"), &[]);
}

/// Takes registers that were handed back, up to `count` for each lane.
pub(super) fn grow_registers(k: &Builder, count: usize) {
    run(k, format!("setmaxnreg.inc.sync.aligned.u32 {count};"), &[]);
}

/// Consecutive boxes in shared memory, as an operand of `wgmma`.
#[derive(Clone, Copy)]
pub(super) struct Boxes<'k> {
    pub first: Ptr<'k>,
    pub contiguous: Along,
}

impl<'k> Boxes<'k> {
    /// The descriptor of one part of the depth. Its fields count 16 bytes: the start in bits 0
    /// to 13, the distance between boxes from bit 16, and that between 8 lines from bit 32.
    fn descriptor(self, part: usize) -> Val<'k> {
        const SWIZZLE_128: usize = 1 << 62;
        let (part_bytes, box_distance) = match self.contiguous {
            Along::Depth => (LINE_BYTES / PARTS, 1),
            Along::Outer => (BOX_BYTES / PARTS, BOX_BYTES / 16),
        };
        let start = (self.first.address() & 0x3_ffff) >> 4;
        let low = start + (part * part_bytes / 16 + (box_distance << 16));
        low.convert(Elem::U64) | (SWIZZLE_128 | (SWIZZLE_BYTES / 16) << 32)
    }
}

/// Starts to add the product of a part of a box and a part of some boxes to a strip of sums.
pub(super) fn multiply_add<'k>(sums: &[Var<'k>], factors: [Boxes<'k>; 2], parts: [usize; 2]) {
    let elem = factors[0].first.elem();
    let (len, ty) = (sums.len(), factor_type(elem));
    let (cols, depth) = (2 * len, LINE_BYTES / PARTS / elem.bytes());
    let [left, right] = factors.map(|boxes| u8::from(boxes.contiguous == Along::Outer));
    let transposes = if elem.is_half() {
        format!(", {left}, {right}")
    } else {
        String::new()
    };
    let text = format!(
        "wgmma.mma_async.sync.aligned.m64n{cols}k{depth}.f32.{ty}.{ty} \
         {}, %{len}, %{}, 1, 1, 1{transposes};",
        operand_list(0, len),
        len + 1,
    );
    let descriptors = [0, 1].map(|n| factors[n].descriptor(parts[n]));
    let k = descriptors[0].builder();
    k.asm(text, Effect::UpdateMemory, sums, &descriptors);
}
