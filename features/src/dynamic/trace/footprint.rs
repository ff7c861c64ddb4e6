//! Reads and writes per address.

use std::collections::BTreeMap;

use super::{Direction, Histogram, LEVELS};

/// Addresses are kept in pages of 64 that lie 4 bytes apart, since most accesses are aligned words.
const SLOTS: usize = 64;
const SLOT_BITS: u64 = (SLOTS as u64 - 1) << 2;

/// The bytes that the widest bucket of addresses spans.
const BUCKET: usize = 1 << (LEVELS - 1);

type Page = [[u64; 2]; SLOTS];

/// How often each address was read and written.
#[derive(Default)]
pub struct Footprint {
    /// The position in `pages` of the page with each first address.
    index: BTreeMap<u64, usize>,
    pages: Vec<Page>,
    /// The entry of `index` that was used last.
    recent: Option<(u64, usize)>,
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
    pub fn add(&mut self, address: u64, direction: Direction, times: u64) {
        let slot = (address & SLOT_BITS) as usize >> 2;
        self.page(address & !SLOT_BITS)[slot][direction as usize] += times;
    }

    fn page(&mut self, first: u64) -> &mut Page {
        let position = match self.recent {
            Some((recent, position)) if recent == first => position,
            _ => *self.index.entry(first).or_insert_with(|| {
                self.pages.push([[0; 2]; SLOTS]);
                self.pages.len() - 1
            }),
        };
        self.recent = Some((first, position));
        &mut self.pages[position]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.pages.as_slice())
    }

    /// Moves the counts of `other` into this one.
    pub fn absorb(&mut self, other: &mut Self) {
        for (first, position) in std::mem::take(&mut other.index) {
            let counts = other.pages[position].as_flattened();
            super::add(self.page(first).as_flattened_mut(), counts);
        }
        other.pages.clear();
        other.recent = None;
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        let mut counts = [0; BUCKET];
        let mut pages = self.index.iter().peekable();
        while let Some((first, position)) = pages.next() {
            let start = *first as usize % BUCKET;
            for (slot, accesses) in self.pages[*position].iter().enumerate() {
                counts[start + 4 * slot] = accesses[0] + accesses[1];
                super::add(&mut summary.total, accesses);
                super::add(&mut summary.unique, &accesses.map(|n| n.min(1)));
            }
            let bucket = |address: u64| address / BUCKET as u64;
            if pages
                .peek()
                .is_none_or(|(next, _)| bucket(**next) != bucket(*first))
            {
                summary.add_bucket(&mut counts);
            }
        }
        summary
    }
}

impl Summary {
    /// Enters one widest bucket at every level, and clears it.
    fn add_bucket(&mut self, counts: &mut [u64; BUCKET]) {
        let mut used: Vec<(usize, u64)> = counts.iter().copied().enumerate().collect();
        used.retain(|(_, count)| *count > 0);
        for histogram in &mut self.buckets {
            for run in used.chunk_by(|a, b| a.1 == b.1) {
                histogram.add(run[0].1, run.len() as u64);
            }
            let pairs = used.chunk_by(|a, b| a.0 / 2 == b.0 / 2);
            used = pairs
                .map(|pair| (pair[0].0 / 2, pair.iter().map(|(_, count)| count).sum()))
                .collect();
        }
        counts.fill(0);
    }
}
