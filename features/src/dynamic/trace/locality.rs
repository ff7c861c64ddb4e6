//! Parallel spatial locality: how widely the work-items of a group spread their t-th accesses.

use super::{Direction, Footprint, LEVELS};

/// Each group's result is summed in fixed point with this unit, so that order does not matter.
const UNIT: f64 = (1u64 << 60) as f64;

/// A trace that grew past this many accesses gives its memory back after the phase.
const KEPT_CAPACITY: usize = 1 << 12;

/// The accesses of the current phase, and the entropies of the finished ones.
#[derive(Default)]
pub struct Locality {
    /// Each work-item's accesses since the last barrier, as `address << 1 | direction`.
    traces: Vec<Vec<u64>>,
    /// `c log2 c` for every count up to the group's size, and one more.
    weights: Vec<f64>,
    /// The current group's phase entropies, each weighted by its steps.
    weighted: [f64; LEVELS],
    steps: u64,
    sums: [u128; LEVELS],
    groups: u64,
}

impl Locality {
    pub fn new(group_size: usize) -> Self {
        let weight = |count: usize| count as f64 * (count.max(1) as f64).log2();
        Self {
            traces: vec![Vec::new(); group_size],
            weights: (0..=group_size + 1).map(weight).collect(),
            ..Self::default()
        }
    }

    /// Returns how many accesses `item` has made in this phase.
    #[inline]
    pub fn record(&mut self, item: usize, address: u64, direction: Direction) -> u64 {
        let trace = &mut self.traces[item];
        trace.push(address << 1 | direction as u64);
        trace.len() as u64
    }

    /// The accesses that wait for the end of the phase.
    pub fn traced(&self) -> u64 {
        self.traces.iter().map(|trace| trace.len() as u64).sum()
    }

    /// Folds the phase's accesses into the entropies and into `footprint`.
    pub fn end_phase(&mut self, footprint: &mut Footprint) {
        let mut traces: Vec<&[u64]> = self.traces.iter().map(Vec::as_slice).collect();
        traces.retain(|trace| !trace.is_empty());
        let (mut step, mut buckets) = (Vec::new(), Vec::new());
        let mut entropies = [0.0; LEVELS];
        let mut steps = 0;
        while let Some(shortest) = traces.iter().map(|trace| trace.len()).min() {
            for t in steps..shortest {
                step.clear();
                step.extend(traces.iter().map(|trace| trace[t]));
                step.sort_unstable();
                buckets.clear();
                for run in step.chunk_by(u64::eq) {
                    let direction = [Direction::Read, Direction::Write][run[0] as usize & 1];
                    footprint.add(run[0] >> 1, direction, run.len() as u64);
                    buckets.push((run[0], run.len()));
                }
                self.add_step(&mut buckets, step.len(), &mut entropies);
            }
            steps = shortest;
            traces.retain(|trace| trace.len() > steps);
        }
        for (weighted, entropy) in self.weighted.iter_mut().zip(entropies) {
            *weighted += entropy / (steps + 1) as f64 * steps as f64;
        }
        self.steps += steps as u64;
        for trace in &mut self.traces {
            trace.clear();
            trace.shrink_to(KEPT_CAPACITY);
        }
    }

    /// Adds one step's entropy at each level. `buckets` holds its sorted entries with their counts;
    /// halving them drops first the direction and then one address bit at a time.
    fn add_step(&self, buckets: &mut Vec<(u64, usize)>, n: usize, entropies: &mut [f64; LEVELS]) {
        let scale = 1.0 / (n + 1) as f64;
        let spread = n as f64 * self.weights[n + 1] * scale;
        for entropy in entropies {
            buckets.dedup_by(|next, kept| {
                let same = next.0 >> 1 == kept.0 >> 1;
                kept.1 += if same { next.1 } else { 0 };
                same
            });
            let mut shared = 0.0;
            for (key, count) in buckets.iter_mut() {
                *key >>= 1;
                shared += self.weights[*count];
            }
            *entropy += (spread - shared) * scale;
        }
    }

    pub fn end_group(&mut self) {
        let steps = std::mem::take(&mut self.steps);
        for (sum, weighted) in self.sums.iter_mut().zip(std::mem::take(&mut self.weighted)) {
            *sum += (weighted / (steps + 1) as f64 * UNIT) as u128;
        }
        self.groups += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        super::add(&mut self.sums, &other.sums);
        self.groups += other.groups;
    }

    /// The mean over groups at each level, as a share of the most that a group can reach.
    pub fn normed(&self, group_size: u64) -> [f64; LEVELS] {
        let scale = UNIT * self.groups as f64 * ((group_size + 1) as f64).log2();
        self.sums.map(|sum| sum as f64 / scale)
    }
}
