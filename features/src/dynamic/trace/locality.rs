//! Parallel spatial locality: how widely the work-items of a group spread their t-th accesses.

use super::{Direction, Footprint, LEVELS};

/// Each group's result is summed in fixed point with this unit, so that order does not matter.
const UNIT: f64 = (1u64 << 60) as f64;

/// A trace that grew past this many accesses gives its memory back after the phase.
const KEPT_CAPACITY: usize = 1 << 12;

/// The end of a bucket among a step's sorted accesses.
#[derive(Clone, Copy, Default)]
struct End {
    position: u32,
    /// The fewest low address bits to drop for the bucket to merge with the next.
    level: u32,
}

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
        let (mut step, mut ends) = (Vec::new(), vec![End::default(); traces.len()]);
        let mut entropies = [0.0; LEVELS];
        let mut steps = 0;
        while let Some(shortest) = traces.iter().map(|trace| trace.len()).min() {
            for t in steps..shortest {
                step.clear();
                step.extend(traces.iter().map(|trace| trace[t]));
                step.sort_unstable();
                self.add_step(&step, &mut ends, footprint, &mut entropies);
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

    /// Adds one step's entropy at each level, and its accesses to `footprint`. `step` is sorted, and
    /// `ends` is scratch of at least its length.
    #[inline(always)]
    fn add_step(
        &self,
        step: &[u64],
        ends: &mut [End],
        footprint: &mut Footprint,
        entropies: &mut [f64; LEVELS],
    ) {
        let (mut buckets, mut position, mut merges) = (0, 0, 1u32);
        for run in step.chunk_by(u64::eq) {
            let direction = [Direction::Read, Direction::Write][run[0] as usize & 1];
            footprint.add(run[0] >> 1, direction, run.len() as u32);
            position += run.len();
            let level = step.get(position).map_or(LEVELS as u32, |next| {
                (next ^ run[0]).ilog2().min(LEVELS as u32)
            });
            ends[buckets] = End {
                position: position as u32,
                level,
            };
            buckets += 1;
            merges |= 1 << level;
        }
        let scale = 1.0 / (step.len() + 1) as f64;
        let spread = step.len() as f64 * self.weights[step.len() + 1] * scale;
        let mut entropy = 0.0;
        for (level, sum) in (0..).zip(entropies) {
            // A level at which no buckets merge has the entropy of the one before.
            if merges >> level & 1 == 1 {
                let (mut kept, mut start, mut shared) = (0, 0, 0.0);
                for index in 0..buckets {
                    let end = ends[index];
                    ends[kept] = end;
                    kept += usize::from(end.level > level);
                }
                for end in &ends[..kept] {
                    shared += self.weights[(end.position - start) as usize];
                    start = end.position;
                }
                (buckets, entropy) = (kept, (spread - shared) * scale);
            }
            *sum += entropy;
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
