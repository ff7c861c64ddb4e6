//! The inline PTX by which the groups of a cluster wait for each other, and trade values.

use crate::Elem;
use crate::kernel::ir::{Builder, Effect, Ptr, Val};

pub(super) fn run<'k>(k: &'k Builder, text: impl Into<String>, inputs: &[Val<'k>]) {
    k.asm(text, Effect::Memory, &[], inputs);
}

/// A barrier in shared memory. A phase ends when its arrivals and expected bytes are all in.
#[derive(Clone, Copy)]
pub(super) struct Barrier<'k>(pub Val<'k>);

impl<'k> Barrier<'k> {
    /// The barrier in this `u64`.
    pub fn at(place: Ptr<'k>) -> Self {
        Self(place.address())
    }

    /// Sets how many arrivals end each phase.
    pub fn init(self, arrivals: usize) {
        let text = format!("mbarrier.init.shared::cta.b64 [%0], {arrivals};");
        run(self.0.builder(), text, &[self.0]);
    }

    /// Waits for the end of the phase of this parity. At first, parity 1 has just ended.
    pub fn wait(self, parity: Val<'k>) {
        let text = "{ .reg .pred p; again: \
                    mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }";
        run(self.0.builder(), text, &[self.0, parity]);
    }

    /// Arrives, and has the phase also wait for this many bytes of copies.
    pub fn expect(self, bytes: Val<'k>) {
        let text = "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;";
        run(self.0.builder(), text, &[self.0, bytes]);
    }

    /// Arrives once this lane's asynchronous copies have landed.
    pub fn arrive_after_copies(self) {
        let text = "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];";
        run(self.0.builder(), text, &[self.0]);
    }

    /// Arrives.
    pub fn arrive(self) {
        let text = "mbarrier.arrive.shared::cta.b64 _, [%0];";
        run(self.0.builder(), text, &[self.0]);
    }

    /// Arrives at the same barrier of the cluster's group of this rank.
    pub fn arrive_in(self, rank: Val<'k>) {
        let text = "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1; \
                    mbarrier.arrive.shared::cluster.b64 _, [remote]; }";
        run(self.0.builder(), text, &[self.0, rank]);
    }
}

/// Makes new barriers usable by the copy engine and by every lane of the cluster.
pub(super) fn publish_barriers(k: &Builder, cluster: usize) {
    run(k, "fence.mbarrier_init.release.cluster;", &[]);
    k.barrier();
    if cluster > 1 {
        run(k, "barrier.cluster.arrive; barrier.cluster.wait;", &[]);
    }
}

/// Rounds in each of which every group of a cluster gives a few values to all.
///
/// A round has a barrier of the group before its first `send`. No group can then be more than one
/// round ahead of another, so two sets of slots are enough.
#[derive(Clone, Copy)]
pub(super) struct Exchange<'k> {
    groups: usize,
    /// The values that each group gives.
    len: usize,
    rank: Val<'k>,
    slots: Ptr<'k>,
    barriers: Ptr<'k>,
}

impl<'k> Exchange<'k> {
    /// Makes the kernel run in clusters of so many groups, among which this one has that rank.
    pub fn new(rank: Val<'k>, groups: usize, elem: Elem, len: usize) -> Self {
        let k = rank.builder();
        k.form_clusters(groups);
        let (slots, barriers) = (
            k.shared("received", elem, 2 * groups * len),
            k.shared("arrived", Elem::U64, 2),
        );
        k.when(k.lane().eq(0), || {
            (0..2).for_each(|n| Barrier::at(barriers.at(n)).init(1))
        });
        publish_barriers(k, groups);
        Self {
            groups,
            len,
            rank,
            slots,
            barriers,
        }
    }

    fn slots(self, round: Val<'k>) -> Ptr<'k> {
        self.slots.at((round & 1) * (self.groups * self.len))
    }

    /// Gives one of this group's values to the group of rank `to`.
    pub fn send(self, round: Val<'k>, to: Val<'k>, index: Val<'k>, value: Val<'k>) {
        let place = self.slots(round).at(self.rank * self.len + index);
        let text = format!(
            "{{ .reg .b32 place, barrier; mapa.shared::cluster.u32 place, %0, %2; \
             mapa.shared::cluster.u32 barrier, %1, %2; \
             st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.{} [place], %3, [barrier]; }}",
            value.ty().elem
        );
        run(
            to.builder(),
            text,
            &[
                place.address(),
                self.barriers.at(round & 1).address(),
                to,
                value,
            ],
        );
    }

    /// Waits for a round's values, which lie group after group.
    pub fn receive(self, round: Val<'k>) -> Ptr<'k> {
        let (k, barrier) = (round.builder(), Barrier::at(self.barriers.at(round & 1)));
        k.when(k.lane().eq(0), || {
            barrier.expect(k.int(self.groups * self.len * self.slots.elem().bytes()))
        });
        barrier.wait((round >> 1) & 1);
        self.slots(round)
    }
}
