//! Multisets of counts.

use std::collections::BTreeMap;

/// How often each value occurred.
#[derive(Default)]
pub struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    pub fn add(&mut self, value: u64, times: u64) {
        if times > 0 {
            *self.0.entry(value).or_default() += times;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (value, times) in other.iter() {
            self.add(value, times);
        }
    }

    /// Each value with its multiplicity, smallest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> {
        self.0.iter().map(|(value, times)| (*value, *times))
    }

    pub fn len(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn sum(&self) -> u64 {
        self.iter().map(|(value, times)| value * times).sum()
    }

    pub fn min(&self) -> u64 {
        self.iter().next().map_or(0, |(value, _)| value)
    }

    pub fn max(&self) -> u64 {
        self.iter().next_back().map_or(0, |(value, _)| value)
    }

    /// The middle value, or the floor of the mean of the middle two.
    pub fn median(&self) -> u64 {
        let len = self.len();
        self.nth(len.saturating_sub(1) / 2)
            .midpoint(self.nth(len / 2))
    }

    fn nth(&self, rank: u64) -> u64 {
        let mut seen = 0;
        let found = self.iter().find(|(_, times)| {
            seen += times;
            seen > rank
        });
        found.map_or(0, |(value, _)| value)
    }

    pub fn mean(&self) -> f64 {
        self.sum() as f64 / self.len() as f64
    }

    /// The population's standard deviation.
    pub fn deviation(&self) -> f64 {
        let mean = self.mean();
        let square = |(value, times): (u64, u64)| (value as f64 - mean).powi(2) * times as f64;
        (self.iter().map(square).sum::<f64>() / self.len() as f64).sqrt()
    }

    /// The entropy in bits of the distribution that has these values as its weights.
    pub fn entropy(&self) -> f64 {
        let total = self.sum() as f64;
        self.iter().fold(0.0, |bits, (value, times)| {
            bits + times as f64 * surprise(value as f64 / total)
        })
    }

    /// The fewest values, largest first, that reach 90% of the sum: how many, and their sum.
    pub fn cover90(&self) -> (u64, u64) {
        let total = self.sum();
        let goal = total - total / 10;
        let (mut entries, mut covered) = (0, 0);
        for (value, times) in self.iter().rev() {
            if covered >= goal {
                break;
            }
            let taken = (goal - covered).div_ceil(value).min(times);
            entries += taken;
            covered += taken * value;
        }
        (entries, covered)
    }
}

/// Collects the values that are not zero.
impl FromIterator<u64> for Histogram {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut histogram = Self::default();
        for value in values.into_iter().filter(|value| *value > 0) {
            histogram.add(value, 1);
        }
        histogram
    }
}

/// `-p log2 p`, which is 0 at 0.
pub fn surprise(p: f64) -> f64 {
    if p > 0.0 { -p * p.log2() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_even_median_is_the_floor_of_the_middle_mean() {
        assert_eq!(Histogram::from_iter([1, 2, 5, 9]).median(), 3);
        assert_eq!(Histogram::from_iter([1, 5, 9]).median(), 5);
    }

    #[test]
    fn the_cover_rounds_its_goal_up() {
        assert_eq!(Histogram::from_iter([1; 11]).cover90(), (10, 10));
        assert_eq!(Histogram::from_iter([90, 5, 5]).cover90(), (1, 90));
        assert_eq!(Histogram::default().cover90(), (0, 0));
    }

    #[test]
    fn counts_pass_32_bits() {
        let mut histogram = Histogram::default();
        histogram.add(3, 1 << 33);
        assert_eq!((histogram.sum(), histogram.median()), (3 << 33, 3));
    }
}
