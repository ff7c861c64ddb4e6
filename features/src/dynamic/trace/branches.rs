//! The outcomes of conditional branches, seen through a sliding window.

use super::Histogram;
use super::histogram::surprise;

/// The outcomes in a window.
pub const HISTORY: u32 = u16::BITS;

const WORDS: usize = (1 << HISTORY) / 64;

/// One conditional `br` instruction.
#[derive(Clone, Default)]
struct Site {
    executions: u64,
    /// What `executions` will be when the current group has filled its first window.
    full_at: u64,
    window: u16,
    /// The ones in `window`. Counting them anew is slow without a `popcnt` instruction.
    ones: u8,
    /// A bit for each window seen. Empty until the first is.
    seen: Vec<u64>,
}

impl Site {
    #[cold]
    fn start_seeing(&mut self) {
        self.seen = vec![0; WORDS];
    }
}

/// The history of every branch site.
#[derive(Default)]
pub struct Branches {
    sites: Vec<Site>,
    windows: u64,
    /// The occurrences of each window's rarer outcome, summed.
    minority: u64,
}

impl Branches {
    pub fn new(sites: usize) -> Self {
        Self {
            sites: vec![Site::default(); sites],
            ..Self::default()
        }
    }

    pub fn start_group(&mut self) {
        for site in &mut self.sites {
            site.full_at = site.executions + u64::from(HISTORY);
        }
    }

    #[inline]
    pub fn record(&mut self, site: usize, condition: bool) {
        let site = &mut self.sites[site];
        site.executions += 1;
        site.ones = site.ones + u8::from(!condition) - (site.window >> (HISTORY - 1)) as u8;
        site.window = site.window << 1 | u16::from(!condition);
        if site.executions >= site.full_at {
            if site.seen.is_empty() {
                site.start_seeing();
            }
            site.seen[usize::from(site.window / 64)] |= 1 << (site.window % 64);
            let ones = u32::from(site.ones);
            self.windows += 1;
            self.minority += u64::from(ones.min(HISTORY - ones));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.windows += other.windows;
        self.minority += other.minority;
        if self.sites.is_empty() {
            self.sites = other.sites;
            return;
        }
        let sites = self.sites.len().max(other.sites.len());
        self.sites.resize(sites, Site::default());
        for (site, other) in self.sites.iter_mut().zip(other.sites) {
            site.executions += other.executions;
            site.seen.resize(site.seen.len().max(other.seen.len()), 0);
            for (word, other) in site.seen.iter_mut().zip(other.seen) {
                *word |= other;
            }
        }
    }

    /// The executions of each site that ran.
    pub fn executions(&self) -> Histogram {
        self.sites.iter().map(|site| site.executions).collect()
    }

    /// `-p log2 p` summed over each site's distinct windows, where `p` is the share of ones.
    pub fn yokota_entropy(&self) -> f64 {
        let words = self
            .sites
            .iter()
            .flat_map(|site| site.seen.iter().enumerate());
        let mut entropy = 0.0;
        for (high, word) in words.filter(|(_, word)| **word != 0) {
            for low in (0..64usize).filter(|low| word >> low & 1 == 1) {
                let ones = high.count_ones() + low.count_ones();
                entropy += surprise(f64::from(ones) / f64::from(HISTORY));
            }
        }
        entropy
    }

    /// The mean of `2 min(p, 1 - p)` over all windows.
    pub fn linear_entropy(&self) -> f64 {
        2.0 * self.minority as f64 / (f64::from(HISTORY) * self.windows.max(1) as f64)
    }
}
