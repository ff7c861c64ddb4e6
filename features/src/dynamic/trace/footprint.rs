//! Reads and writes per address.

use rustc_hash::FxHashMap;

use super::{Direction, Histogram, LEVELS};

/// Addresses are kept in pages of 64 that lie 4 bytes apart, since most accesses are aligned words.
const SLOTS: usize = 64;
const SLOT_BITS: u64 = (SLOTS as u64 - 1) << 2;

/// The bytes that the widest bucket of addresses spans.
const BUCKET: u64 = 1 << (LEVELS - 1);

/// The low 32 bits of each address's reads and writes.
type Page = [[u32; 2]; SLOTS];

/// How often each address was read and written.
#[derive(Default)]
pub struct Footprint {
    /// The position in `pages` of the page with each first address.
    index: FxHashMap<u64, usize>,
    pages: Vec<Page>,
    /// The entry of `index` that was used last.
    recent: Option<(u64, usize)>,
    /// The rest of the counts that do not fit in their pages, by address.
    carries: FxHashMap<u64, [u64; 2]>,
}

/// The distributions that the memory metrics are read from.
#[derive(Default)]
pub struct Summary {
    /// Distinct addresses read, and written.
    pub unique: [u64; 2],
    /// Reads, and writes.
    pub total: [u64; 2],
    /// Accesses per bucket of addresses, by the number of low bits dropped.
    pub buckets: [Histogram; LEVELS],
}

impl Footprint {
    #[inline(always)]
    pub fn add(&mut self, address: u64, direction: Direction, times: u32) {
        let slot = (address & SLOT_BITS) as usize >> 2;
        let count = &mut self.page(address & !SLOT_BITS)[slot][direction as usize];
        let has_overflowed;
        (*count, has_overflowed) = count.overflowing_add(times);
        if has_overflowed {
            self.carry(address, direction as usize, 1 << u32::BITS);
        }
    }

    #[cold]
    fn carry(&mut self, address: u64, direction: usize, times: u64) {
        self.carries.entry(address).or_default()[direction] += times;
    }

    #[inline(always)]
    fn page(&mut self, first: u64) -> &mut Page {
        let position = match self.recent {
            Some((recent, position)) if recent == first => position,
            _ => match self.index.get(&first) {
                Some(position) => *position,
                None => self.add_page(first),
            },
        };
        self.recent = Some((first, position));
        &mut self.pages[position]
    }

    #[inline(never)]
    fn add_page(&mut self, first: u64) -> usize {
        self.index.insert(first, self.pages.len());
        self.pages.push([[0; 2]; SLOTS]);
        self.pages.len() - 1
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.pages.as_slice())
    }

    /// Moves the counts of `other` into this one.
    pub fn absorb(&mut self, other: &mut Self) {
        if self.pages.is_empty() {
            return std::mem::swap(self, other);
        }
        for (first, position) in other.index.drain() {
            let terms = other.pages[position].as_flattened();
            let sums = self.page(first).as_flattened_mut();
            let mut has_overflowed = false;
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum = sum.wrapping_add(*term);
                has_overflowed |= *sum < *term;
            }
            if has_overflowed {
                let sums = sums.to_vec();
                for at in (0..terms.len()).filter(|at| sums[*at] < terms[*at]) {
                    self.carry(first + 4 * (at as u64 / 2), at % 2, 1 << u32::BITS);
                }
            }
        }
        for (address, carries) in other.carries.drain() {
            super::add(self.carries.entry(address).or_default(), &carries);
        }
        other.pages.clear();
        other.recent = None;
    }

    pub fn summary(&self) -> Summary {
        let mut pages = Vec::from_iter(
            self.index
                .iter()
                .map(|(first, at)| (*first, &self.pages[*at])),
        );
        pages.sort_unstable_by_key(|(first, _)| *first);
        let buckets = Vec::from_iter(pages.chunk_by(|a, b| a.0 / BUCKET == b.0 / BUCKET));
        // Neighbouring buckets often have the same counts, and are then summarised once.
        let is_same = |a: &&[(u64, &Page)], b: &&[(u64, &Page)]| {
            let within = |(first, page): &(u64, _)| (first % BUCKET, *page);
            self.carries.is_empty() && a.iter().map(within).eq(b.iter().map(within))
        };
        let (mut summary, mut used) = (Summary::default(), Vec::new());
        for run in buckets.chunk_by(is_same) {
            let times = run.len() as u64;
            used.clear();
            for (first, page) in run[0] {
                for (address, counts) in (*first..).step_by(4).zip(page.iter()) {
                    let mut counts = counts.map(u64::from);
                    super::add(&mut counts, self.carries.get(&address).unwrap_or(&[0; 2]));
                    if counts != [0; 2] {
                        super::add(&mut summary.total, &counts.map(|n| n * times));
                        super::add(&mut summary.unique, &counts.map(|n| n.min(1) * times));
                        used.push((address, counts[0] + counts[1]));
                    }
                }
            }
            used.sort_unstable_by_key(|(address, _)| *address);
            summary.add_bucket(&mut used, times);
        }
        summary
    }
}

impl Summary {
    /// Enters one widest bucket at every level, `times` over. `used` has its addresses in order, each
    /// with its accesses.
    fn add_bucket(&mut self, used: &mut Vec<(u64, u64)>, times: u64) {
        for (level, histogram) in self.buckets.iter_mut().enumerate() {
            used.dedup_by(|next, kept| {
                let is_same = next.0 >> level == kept.0 >> level;
                kept.1 += if is_same { next.1 } else { 0 };
                is_same
            });
            for run in used.chunk_by(|a, b| a.1 == b.1) {
                histogram.add(run[0].1, run.len() as u64 * times);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_pass_32_bits_within_a_thread_and_between_threads() {
        let [mut one, mut other] = [2, 3].map(|repeats| {
            let mut footprint = Footprint::default();
            for _ in 0..repeats {
                footprint.add(9, Direction::Write, u32::MAX);
            }
            footprint.add(13, Direction::Read, 1 << 31);
            footprint
        });
        one.absorb(&mut other);
        let summary = one.summary();
        assert_eq!(summary.total, [1 << 32, 5 * u64::from(u32::MAX)]);
        assert_eq!((summary.unique, other.summary().total), ([1, 1], [0, 0]));
    }
}
