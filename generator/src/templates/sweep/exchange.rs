//! Reductions across the lanes of a group.

use super::accumulate::{Partial, Reducer};
use crate::kernel::ir::{Builder, Ptr, Val};
use crate::{Elem, Target};

/// The most values that one lane combines from shared memory between two barriers.
const RADIX: usize = 8;

/// Teams of `members` lanes that lie `stride` apart. All three counts are powers of two.
#[derive(Clone, Copy)]
pub(in crate::templates) struct Teams {
    pub group_size: usize,
    pub members: usize,
    pub stride: usize,
}

/// A scalar state of a reduction.
pub(in crate::templates) type Share<'k> = (Reducer, Partial<'k>);

/// Shared memory for one state per slot.
struct Slots<'k> {
    values: Ptr<'k>,
    indices: Option<Ptr<'k>>,
}

impl<'k> Slots<'k> {
    fn new(k: &'k Builder, reducer: Reducer, len: usize) -> Self {
        let indices = reducer
            .has_index()
            .then(|| k.shared("shared_found", Elem::U64, len));
        Self {
            values: k.shared("shared_acc", reducer.elem, len),
            indices,
        }
    }

    fn load(&self, slot: Val<'k>) -> Partial<'k> {
        Partial {
            value: self.values.at(slot).load(1),
            index: self.indices.map(|indices| indices.at(slot).load(1)),
        }
    }

    fn store(&self, slot: Val<'k>, partial: Partial<'k>) {
        self.values.at(slot).store(partial.value);
        self.indices
            .zip(partial.index)
            .inspect(|(indices, index)| indices.at(slot).store(*index));
    }
}

impl Teams {
    /// The one team of a whole group.
    pub fn whole(group_size: usize) -> Self {
        Self {
            group_size,
            members: group_size,
            stride: 1,
        }
    }

    /// How many members of a team can combine by shuffling.
    fn shufflers(self, target: &Target) -> usize {
        let lanes = if self.group_size >= target.shuffle_lanes {
            target.shuffle_lanes
        } else {
            0
        };
        (lanes / self.stride).clamp(1, self.members)
    }

    /// Whether shuffles can also combine what the first shuffles leave.
    fn shuffles_twice(self, target: &Target) -> bool {
        self.stride == 1 && self.shufflers(target).pow(2) >= self.members
    }

    /// How many states of each team pass through shared memory, round by round.
    fn rounds(self, target: &Target) -> Vec<usize> {
        let first = Some(self.members / self.shufflers(target)).filter(|&states| states > 1);
        let next = |&states: &usize| {
            (states > RADIX && !self.shuffles_twice(target)).then_some(states / RADIX)
        };
        std::iter::successors(first, next).collect()
    }

    /// The shared memory that combining one state of `reducer` takes.
    pub fn shared_bytes(self, target: &Target, reducer: Reducer) -> usize {
        let bytes = |states: usize| {
            states * self.group_size / self.members * reducer.bytes() + 2 * target.vector_bytes
        };
        self.rounds(target).into_iter().map(bytes).sum()
    }

    /// The barriers in one [`Teams::combine`].
    pub fn barriers(self, target: &Target) -> usize {
        let rounds = self.rounds(target).len();
        rounds + usize::from(rounds == 1)
    }

    /// How often a lane sends or receives each state in one [`Teams::combine`].
    pub fn exchanges(self, target: &Target) -> usize {
        let through_memory: usize = self
            .rounds(target)
            .iter()
            .map(|&states| 1 + states.min(RADIX))
            .sum();
        self.shufflers(target).ilog2() as usize + through_memory
    }

    /// Gives every lane the combination of its team's states, with the same bits in each.
    /// The whole group must get here together, and may do so again at once.
    pub fn combine<'k>(self, k: &'k Builder, shares: &[Share<'k>]) -> Vec<Share<'k>> {
        let (shufflers, rounds) = (self.shufflers(k.target()), self.rounds(k.target()));
        let shares = butterfly(shares, shufflers, self.stride);
        if rounds.is_empty() || shares.is_empty() {
            return shares;
        }
        let member = k.lane() / self.stride % self.members;
        let teams = self.group_size / self.members;
        let slot = |states: usize, state: Val<'k>| {
            let block = if teams == self.stride {
                k.int(0)
            } else {
                k.lane() / (self.stride * self.members)
            };
            (block * states + state) * self.stride + k.lane() % self.stride
        };
        let allocate = |states: usize| -> Vec<_> {
            shares
                .iter()
                .map(|&(reducer, _)| Slots::new(k, reducer, teams * states))
                .collect()
        };
        // Combines `count` evenly spaced states of a round, from `first` on.
        let gather =
            |slots: &[Slots<'k>], states: usize, first: Val<'k>, count: usize| -> Vec<Share<'k>> {
                let gather = |(slots, &(reducer, _)): (&Slots<'k>, &Share<'k>)| {
                    let partials: Vec<_> = (0..count)
                        .map(|n| slots.load(slot(states, first + n * (states / count))))
                        .collect();
                    (reducer, reducer.merge_all(&partials))
                };
                slots.iter().zip(&shares).map(gather).collect()
            };
        let publish = |slots: &[Slots<'k>], at: Val<'k>, shares: &[Share<'k>]| {
            slots
                .iter()
                .zip(shares)
                .for_each(|(slots, &(_, partial))| slots.store(at, partial));
        };

        let mut states = rounds[0];
        let mut slots = allocate(states);
        k.when((member % shufflers).eq(0), || {
            publish(&slots, slot(states, member / shufflers), &shares)
        });
        k.barrier();
        for &fewer in &rounds[1..] {
            let next = allocate(fewer);
            k.when(member.lt(fewer), || {
                publish(
                    &next,
                    slot(fewer, member),
                    &gather(&slots, states, member, RADIX),
                )
            });
            k.barrier();
            (slots, states) = (next, fewer);
        }
        let combined = if states > 4 && self.shuffles_twice(k.target()) {
            butterfly(&gather(&slots, states, member % states, 1), states, 1)
        } else {
            gather(&slots, states, k.int(0), states)
        };
        // With two rounds or more, each round's barrier already guards the other's slots.
        if rounds.len() == 1 {
            k.barrier();
        }
        combined
    }
}

/// Combines the states of `members` lanes that lie `stride` apart, by shuffles.
fn butterfly<'k>(shares: &[Share<'k>], members: usize, stride: usize) -> Vec<Share<'k>> {
    (0..members.ilog2()).fold(shares.to_vec(), |shares, bit| {
        let exchange = |(reducer, own): Share<'k>| {
            (
                reducer,
                reducer.merge(own, own.map(|part| part.shuffle_xor(stride << bit))),
            )
        };
        shares.into_iter().map(exchange).collect()
    })
}
