//! Inline PTX for asynchronous copies, behind typed helpers.

use crate::Elem;
use crate::ir::{Builder, Effect, Ptr, Val};

/// What an asynchronous copy does where its mask does not hold.
#[derive(Clone, Copy)]
pub(super) enum Otherwise {
    Skip,
    Zero,
}

/// Starts to copy `width` elements, which make 4, 8 or 16 bytes, from global to shared memory.
pub(super) fn copy_async<'k>(
    to: Ptr<'k>,
    from: Ptr<'k>,
    width: usize,
    mask: Val<'k>,
    otherwise: Otherwise,
) {
    let k = mask.builder();
    let bytes = width * from.elem().bytes();
    // Only whole 16-byte copies may pass the first-level cache by.
    let cache = if bytes == 16 { "cg" } else { "ca" };
    let copy = format!("cp.async.{cache}.shared.global.L2::128B [%0], [%1], {bytes}");
    let text = match otherwise {
        Otherwise::Skip => format!("{{ .reg .pred p; setp.ne.u32 p, %2, 0; @p {copy}; }}"),
        Otherwise::Zero => format!("{copy}, %2;"),
    };
    let len = mask.select(k.constant(Elem::U32, bytes as f64), 0);
    k.asm(
        text,
        Effect::Memory,
        &[],
        &[to.address(), from.address(), len],
    );
}

/// Closes a batch of asynchronous copies.
pub(super) fn commit_copies(k: &Builder) {
    k.asm("cp.async.commit_group;", Effect::Memory, &[], &[]);
}

/// Waits until at most `pending` of this lane's batches are unfinished.
pub(super) fn await_copies(k: &Builder, pending: usize) {
    let text = format!("cp.async.wait_group {pending};");
    k.asm(text, Effect::Memory, &[], &[]);
}
