//! Scans across the lanes of a group.

use crate::Binary;
use crate::kernel::ir::{Builder, Val};

/// The most values that a lane combines from shared memory between two barriers.
const RADIX: usize = 16;

/// The value that leaves any other as it is, be that minus zero.
pub(super) fn identity(k: &Builder, op: Binary, elem: crate::Elem) -> Val<'_> {
    let value = match op {
        Binary::Add => -0.0,
        Binary::Mul => 1.0,
        Binary::Min => f64::INFINITY,
        _ => f64::NEG_INFINITY,
    };
    k.constant(elem, value)
}

/// The most shared memory that one [`prefix`] of 8-byte values takes in a group of this size.
pub(super) const fn prefix_bytes(group_size: usize) -> usize {
    (group_size + group_size / (RADIX / 2) + 8) * 8
}

/// In teams of `members` adjacent lanes, combines the values of the lanes before each, and of its
/// whole team. The whole group must get here together, and may do so again at once.
pub(super) fn prefix<'k>(op: Binary, own: Val<'k>, members: usize) -> [Val<'k>; 2] {
    prefix_of_runs(op, own, 1, members)
}

/// [`prefix`], where each run of `span` lanes has one value, which counts once.
pub(super) fn prefix_of_runs<'k>(
    op: Binary,
    own: Val<'k>,
    mut span: usize,
    members: usize,
) -> [Val<'k>; 2] {
    let (k, elem) = (own.builder(), own.ty().elem);
    let (lane, none) = (k.lane(), identity(k, op, elem));
    let warp = Some(k.target().shuffle_lanes).filter(|&lanes| lanes <= k.group_size());
    // `total` covers the `span` lanes around this one, and `before` the earlier of them.
    let (mut before, mut total, mut rounds) = (none, own, 0);
    while span < members.min(warp.unwrap_or(0)) {
        let (other, is_later) = (total.shuffle_xor(span), (lane & span).ne(0));
        before = is_later.select(other.binary(op, before), before);
        total = is_later
            .select(other, total)
            .binary(op, is_later.select(total, other));
        span *= 2;
    }
    while span < members {
        let (count, slots) = (
            RADIX.min(members / span),
            k.shared("totals", elem, k.group_size() / span),
        );
        let (slot, mut earlier) = (lane / span, none);
        k.when((lane % span).eq(0), || slots.at(slot).store(total));
        k.barrier();
        total = none;
        for sibling in 0..count {
            earlier = (slot % count).eq(sibling).select(total, earlier);
            total = total.binary(op, slots.at(slot / count * count + sibling).load(1));
        }
        (before, span, rounds) = (earlier.binary(op, before), span * count, rounds + 1);
    }
    // With two rounds or more, each round's barrier already guards the other's slots.
    if rounds == 1 {
        k.barrier();
    }
    [before, total]
}
