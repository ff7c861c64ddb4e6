//! Finds a pivot among the lanes of a team.

use super::powers::format;
use crate::kernel::ir::{Effect, Val};
use crate::{Binary, Elem, Unary};

/// The most candidates that a lane reads from shared memory between two barriers, with no shuffles.
const RADIX: usize = 16;

/// A row's claim to be the pivot. The greatest size wins, which a NaN's is, and then the least position.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'k> {
    /// The bits of a magnitude.
    pub size: Val<'k>,
    /// An `i32` that is not negative.
    pub position: Val<'k>,
}

impl<'k> Candidate<'k> {
    pub fn new(value: Val<'k>, position: Val<'k>) -> Self {
        let size = value
            .unary(Unary::Abs)
            .reinterpret(format(value.ty().elem).0);
        Self { size, position }
    }

    pub fn or(self, other: Self) -> Self {
        let wins = other.size.gt(self.size)
            | (other.size.eq(self.size) & other.position.lt(self.position));
        Self {
            size: wins.select(other.size, self.size),
            position: wins.select(other.position, self.position),
        }
    }

    /// The best in each run of `count` lanes of a warp. With `is_repeated`, all its runs are alike.
    pub fn in_warp(mut self, count: usize, is_repeated: bool) -> Self {
        let target = self.size.builder().target();
        if target.capabilities.warp_reductions && (count == target.shuffle_lanes || is_repeated) {
            return self.by_reductions();
        }
        for bit in 0..count.ilog2() {
            self = self.or(Self {
                size: self.size.shuffle_xor(1 << bit),
                position: self.position.shuffle_xor(1 << bit),
            });
        }
        self
    }

    /// One in each run of `count` lanes of a warp whose size is within 2^-14 of the best's, and is not zero
    /// unless that is. Positions must be below 32, or else belong to sizes of zero. Only its position means anything.
    ///
    /// That is as stable, and takes a third of the shuffles, since a size and a position then fit one word.
    pub fn nearly_best(self, count: usize) -> Self {
        let (k, elem) = (self.size.builder(), self.size.ty().elem);
        let leading = (self.size >> (8 * elem.bytes() - 32)).convert(Elem::U32) >> 5 << 6;
        let is_nonzero = self.size.ne(0).cast(Elem::U32) << 5;
        let mut key =
            leading | is_nonzero | (k.int(31) - self.position.at_most(31)).convert(Elem::U32);
        if k.target().capabilities.warp_reductions && count == k.target().shuffle_lanes {
            key = reduce("max", key);
        } else {
            (0..count.ilog2())
                .for_each(|bit| key = key.binary(Binary::Max, key.shuffle_xor(1 << bit)));
        }
        Self {
            position: k.int(31) - (key & 31).convert(Elem::I32),
            ..self
        }
    }

    /// The best of a whole warp, a word at a time.
    fn by_reductions(self) -> Self {
        let (k, elem) = (self.size.builder(), self.size.ty().elem);
        let (mut is_tied, mut size) = (k.always(), k.constant(elem, 0.0));
        for shift in (0..elem.bytes() / 4).rev().map(|word| 32 * word) {
            let word = (self.size >> shift).convert(Elem::U32);
            let greatest = reduce("max", is_tied.select(word, 0));
            (is_tied, size) = (
                is_tied & word.eq(greatest),
                size | greatest.convert(elem) << shift,
            );
        }
        Self {
            size,
            position: reduce("min", is_tied.select(self.position, i32::MAX as usize)),
        }
    }

    /// The best in each team of `lanes`. The whole group must get here together, and must pass a barrier
    /// before it does so again.
    pub fn in_team(self, lanes: usize) -> Self {
        let (k, lane) = (self.size.builder(), self.size.builder().lane());
        let warp = k.target().shuffle_lanes;
        let mut span = lanes.min(warp).max(1);
        let mut best = self.in_warp(span, false);
        while span < lanes {
            let (count, len) = ((lanes / span).min(warp.max(RADIX)), k.group_size() / span);
            let (sizes, positions) = (
                k.shared("sizes", self.size.ty().elem, len),
                k.shared("positions", Elem::I32, len),
            );
            k.when((lane % span).eq(0), || {
                sizes.at(lane / span).store(best.size);
                positions.at(lane / span).store(best.position);
            });
            k.barrier();
            let first = lane / (span * count) * count;
            let read = |at: Val<'k>| Self {
                size: sizes.at(first + at).load(1),
                position: positions.at(first + at).load(1),
            };
            best = match warp {
                0 => tournament((0..count).map(|at| read(k.int(at))).collect()),
                _ => read(lane % count).in_warp(count, true),
            };
            span *= count;
        }
        best
    }
}

/// The best of some candidates, whose number is a power of two.
pub(super) fn tournament(mut all: Vec<Candidate<'_>>) -> Candidate<'_> {
    while all.len() > 1 {
        all = all.chunks(2).map(|pair| pair[0].or(pair[1])).collect();
    }
    all[0]
}

/// The `min` or `max` of a warp's words, none of which is negative.
fn reduce<'k>(op: &str, word: Val<'k>) -> Val<'k> {
    let k = word.builder();
    let result = k.output("best", word.ty().elem);
    k.asm(
        format!("redux.sync.{op}.u32 %0, %1, 0xffffffff;"),
        Effect::Memory,
        &[result],
        &[word],
    );
    result.get()
}
