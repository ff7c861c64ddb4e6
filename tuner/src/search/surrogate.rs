//! What timings so far say about the candidates that have not been timed.
//!
//! A Gaussian process models the error of the ranker's logarithmic predictions, which is alike
//! for candidates of like parameters. Each timing moves its neighbours' predictions, and makes
//! them less worth trying for their own sake.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Space;

/// The standard deviation of the error that all of a space's candidates share.
const SHARED_ERROR: f64 = 0.5;
/// The standard deviation of the noise in one observation, as a share of the spread.
const NOISE: f64 = 0.25;
/// An observation is clipped to this many standard deviations from its expected value.
const OUTLIER: f64 = 3.0;
/// The kernel's length scale, in standard deviations of each coordinate.
const LENGTH_SCALE: f64 = 1.0;

#[derive(Clone)]
pub(super) struct Surrogate {
    points: Arc<Points>,
    /// The deviation of the error between candidates.
    spread: f64,
    mean: Vec<f64>,
    variance: Vec<f64>,
    /// One row of the covariance's Cholesky factor for each observation.
    factors: Vec<Arc<[f64]>>,
}

/// Candidates as standardised coordinates, `width` for each.
struct Points {
    width: usize,
    coordinates: Vec<f32>,
}

impl Points {
    fn of(space: &Space) -> Self {
        let count = space.candidates.len();
        let mut columns = BTreeMap::<&str, Vec<f64>>::new();
        for (index, candidate) in space.candidates.iter().enumerate() {
            let derived = &candidate.derived;
            let params = candidate.profile.params.iter();
            let named = params
                .map(|(key, value)| (key.as_str(), *value as f64))
                .chain([
                    (candidate.template(), 1.0),
                    (" groups", derived.groups),
                    (" bytes in flight", derived.bytes_in_flight),
                    (" run bytes", derived.run_bytes),
                    (" launches", derived.launches),
                ]);
            for (name, value) in named {
                columns.entry(name).or_insert_with(|| vec![0.0; count])[index] = value.ln_1p();
            }
        }
        let columns: Vec<_> = columns.into_values().filter_map(standardised).collect();
        let point = |index| columns.iter().map(move |column: &Vec<f32>| column[index]);
        Self {
            width: columns.len(),
            coordinates: (0..count).flat_map(point).collect(),
        }
    }

    /// From 1 for the same point, down towards 0.
    fn correlation(&self, a: usize, b: usize) -> f64 {
        let point = |index: usize| &self.coordinates[index * self.width..][..self.width];
        let gaps = point(a).iter().zip(point(b)).map(|(a, b)| (a - b).abs());
        (-f64::from(gaps.sum::<f32>()) / (LENGTH_SCALE * self.width.max(1) as f64)).exp()
    }
}

/// The column in units of its deviation; `None` if it is constant.
fn standardised(column: Vec<f64>) -> Option<Vec<f32>> {
    let count = column.len() as f64;
    let mean = column.iter().sum::<f64>() / count;
    let squares: f64 = column.iter().map(|value| (value - mean).powi(2)).sum();
    let deviation = (squares / count).sqrt();
    let scaled = column.iter().map(|value| (value / deviation) as f32);
    (deviation > 1e-6).then(|| scaled.collect())
}

impl Surrogate {
    pub(super) fn new(space: &Space, spread: f64) -> Self {
        let count = space.candidates.len();
        Self {
            points: Arc::new(Points::of(space)),
            spread,
            mean: vec![0.0; count],
            variance: vec![spread.powi(2) + SHARED_ERROR.powi(2); count],
            factors: Vec::new(),
        }
    }

    /// The error that a candidate's prediction is expected to have, less `exploration` deviations.
    pub(super) fn lower_bound(&self, index: usize, exploration: f64) -> f64 {
        self.mean[index] - exploration * self.variance[index].max(0.0).sqrt()
    }

    /// Learns that a candidate's prediction had this error.
    pub(super) fn observe(&mut self, index: usize, error: f64) {
        let variance = self.variance[index].max(0.0) + (NOISE * self.spread).powi(2);
        let deviation = variance.sqrt();
        let prior = |other| {
            SHARED_ERROR.powi(2) + self.spread.powi(2) * self.points.correlation(index, other)
        };
        let mut row: Vec<f64> = (0..self.mean.len()).map(prior).collect();
        for factor in &self.factors {
            let weight = factor[index];
            for (covariance, entry) in row.iter_mut().zip(factor.iter()) {
                *covariance -= weight * entry;
            }
        }
        let limit = OUTLIER * deviation.max(self.spread);
        let innovation = (error - self.mean[index]).clamp(-limit, limit) / deviation;
        for (other, entry) in row.iter_mut().enumerate() {
            *entry /= deviation;
            self.mean[other] += *entry * innovation;
            self.variance[other] -= *entry * *entry;
        }
        self.factors.push(row.into());
    }

    /// Assumes that a candidate turns out as expected, so that the next pick differs from it.
    pub(super) fn assume_mean(&mut self, index: usize) {
        self.observe(index, self.mean[index]);
    }
}
