//! The inline PTX that orders the `wgmma`s of a warpgroup on sm_90a.

use super::cluster::run;
use crate::Elem;
use crate::kernel::ir::{Builder, Effect, Val, Var};

/// Lanes that issue a `wgmma` together.
pub(super) const WARPGROUP: usize = 128;

/// This lane's warpgroup, in a form that the compiler knows to be the same across a warp.
pub(super) fn number(k: &Builder) -> Val<'_> {
    let number = k.output("warpgroup", Elem::I32);
    let text = "shfl.sync.idx.b32 %0, %1, 0, 31, 0xffffffff;";
    k.asm(text, Effect::Memory, &[number], &[k.lane() / WARPGROUP]);
    number.get()
}

/// Lets the copy engine and the tensor cores see what lanes have put in shared memory.
pub(super) fn publish_to_engines(k: &Builder) {
    run(k, "fence.proxy.async.shared::cta;", &[]);
}

/// Orders earlier uses of the sums' registers before the `wgmma`s that follow.
pub(super) fn begin_products<'k>(k: &'k Builder, sums: &[Var<'k>]) {
    let text = "wgmma.fence.sync.aligned;";
    k.asm(text, Effect::UpdateMemory, sums, &[]);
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
