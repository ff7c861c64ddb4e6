//! A run's accesses and branches, summarised as they happen so that no whole trace is kept.
//!
//! Every total is an integer, so that merging the threads' totals in any order gives the same bits.

mod branches;
mod footprint;
mod histogram;
mod locality;
mod warps;

pub(super) use branches::{Branches, HISTORY};
pub(super) use footprint::Footprint;
pub(super) use histogram::Histogram;
pub(super) use locality::Locality;
pub(super) use warps::{Request, WARP_SIZE, Warps};

/// Entropies are taken with 0 to 10 low address bits dropped.
pub(super) const LEVELS: usize = 11;

/// Whether an access reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Read = 0,
    Write = 1,
}

/// The totals of some work-groups.
#[derive(Default)]
pub(super) struct Totals {
    pub work_items: u64,
    pub barriers: u64,
    /// Executions of each straight-line segment of the kernel.
    pub segments: Vec<u64>,
    /// Instructions in each stretch between barriers.
    pub stretches: Histogram,
    /// Instructions in each work-item.
    pub lengths: Histogram,
    /// Instructions up to each work-item's last load or store, summed.
    pub before_last_access: u64,
    /// Accesses to global, local and constant memory.
    pub accesses: [u64; 3],
    pub footprint: Footprint,
    pub locality: Locality,
    pub branches: Branches,
    pub warps: Warps,
}

impl Totals {
    pub fn merge(&mut self, mut other: Self) {
        self.work_items += other.work_items;
        self.barriers += other.barriers;
        self.before_last_access += other.before_last_access;
        let segments = self.segments.len().max(other.segments.len());
        self.segments.resize(segments, 0);
        add(&mut self.segments, &other.segments);
        add(&mut self.accesses, &other.accesses);
        self.stretches.merge(&other.stretches);
        self.lengths.merge(&other.lengths);
        self.footprint.absorb(&mut other.footprint);
        self.locality.merge(&other.locality);
        self.warps.merge(&other.warps);
        self.branches.merge(other.branches);
    }
}

fn add<T: Copy + std::ops::AddAssign>(sums: &mut [T], terms: &[T]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += *term;
    }
}
