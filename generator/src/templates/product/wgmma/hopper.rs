//! The inline PTX of sm_90a, behind typed helpers: the tensor copy engine and `wgmma`.

use crate::Elem;
use crate::kernel::ir::{Builder, Effect, Ptr, Val, Var};
use crate::templates::cluster::{Barrier, run};
use crate::templates::product::factor::Along;
use crate::templates::product::ptx::{factor_type, operand_list};

/// Lanes that issue a `wgmma` together.
pub(super) const WARPGROUP: usize = 128;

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

/// This lane's warpgroup, in a form that the compiler knows to be the same across a warp.
pub(super) fn warpgroup(k: &Builder) -> Val<'_> {
    let number = k.output("warpgroup", Elem::I32);
    let text = "shfl.sync.idx.b32 %0, %1, 0, 31, 0xffffffff;";
    k.asm(text, Effect::Memory, &[number], &[k.lane() / WARPGROUP]);
    number.get()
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

/// Orders earlier uses of the sums' registers before the `wgmma`s that follow.
pub(super) fn begin_products<'k>(k: &'k Builder, sums: &[Var<'k>]) {
    let text = "wgmma.fence.sync.aligned;";
    k.asm(text, Effect::UpdateMemory, sums, &[]);
}

/// Starts to add one part of the product of a box and some boxes to a strip of sums.
pub(super) fn multiply_add<'k>(sums: &[Var<'k>], factors: [Boxes<'k>; 2], part: usize) {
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
    let descriptors = factors.map(|boxes| boxes.descriptor(part));
    let k = descriptors[0].builder();
    k.asm(text, Effect::UpdateMemory, sums, &descriptors);
}

/// Closes a batch of `wgmma`s.
pub(super) fn commit_products(k: &Builder) {
    run(k, "wgmma.commit_group.sync.aligned;", &[]);
}

/// Waits until at most `pending` batches are unfinished.
pub(super) fn await_products<'k>(k: &'k Builder, sums: &[Var<'k>], pending: usize) {
    let text = format!("wgmma.wait_group.sync.aligned {pending};");
    k.asm(text, Effect::UpdateMemory, sums, &[]);
}
