//! Gradient boosting: trees that each remove some of the errors that those before them leave.

use std::ops::Range;

use fastrand::Rng;

use super::grow::{Grower, Sample};
use super::loss::residuals;
use super::model::{Node, leaf};

/// An ensemble has this many trees for each square root of its timings, up to a limit.
const TREES: f64 = 5.0;
const MAX_TREES: usize = 950;
/// The share of its errors that one tree removes.
const RATE: f32 = 0.08;
/// The share of the spaces that one tree sees.
const SPACE_SHARE: f64 = 0.5;
/// The least weight of a leaf, for each square root of the number of spaces.
const LEAF_WEIGHT: f32 = 0.3;

/// Spaces are held out in so many parts, if there are at least twice as many.
const FOLDS: usize = 3;
/// The standard errors by which trees must improve on the spaces that are held out.
const CONFIDENCE: f64 = 2.0;

/// Timings with their features.
#[derive(Clone, Default)]
pub(crate) struct Table {
    /// Each feature's values; NaN where it is absent.
    pub columns: Vec<Vec<f32>>,
    /// The logarithm of each row's time.
    pub measured: Vec<f64>,
    /// The logarithm of each row's predicted time, so far.
    pub predicted: Vec<f64>,
    /// Each space's rows, of which it has some.
    pub spaces: Vec<Range<usize>>,
}

impl Table {
    /// The errors of some of the spaces.
    fn draw(&self, random: &mut Rng) -> Vec<Sample> {
        let count = (SPACE_SHARE * self.spaces.len() as f64).ceil() as usize;
        let mut spaces = random.choose_multiple(self.spaces.iter().cloned(), count);
        spaces.sort_by_key(|rows| rows.start);
        let errors = |rows: Range<usize>| {
            let errors = residuals(&self.measured[rows.clone()], &self.predicted[rows.clone()]);
            rows.zip(errors).map(|(index, (error, weight))| Sample {
                index,
                error: (weight * error) as f32,
                weight: weight as f32,
            })
        };
        spaces.into_iter().flat_map(errors).collect()
    }

    /// The weighted size of a space's errors.
    fn loss(&self, rows: Range<usize>, predicted: &[f64]) -> f64 {
        let errors = residuals(&self.measured[rows.clone()], &predicted[rows]);
        errors
            .iter()
            .map(|(error, weight)| weight * error * error)
            .sum()
    }

    /// Whether trees that are grown on some of the spaces fail to improve on the others, as those
    /// of few or noisy timings do. Too few spaces cannot show that.
    pub fn is_misleading(&self) -> bool {
        if self.spaces.len() < 2 * FOLDS {
            return false;
        }
        let mut gains = Vec::new();
        for fold in 0..FOLDS {
            let part = |is_held: bool| {
                let spaces = self.spaces.iter().cloned().enumerate();
                spaces
                    .filter_map(move |(at, rows)| ((at % FOLDS == fold) == is_held).then_some(rows))
            };
            let mut rest = Self {
                spaces: part(false).collect(),
                ..self.clone()
            };
            rest.boost();
            gains.extend(part(true).map(|rows| {
                self.loss(rows.clone(), &self.predicted) - self.loss(rows, &rest.predicted)
            }));
        }
        let count = gains.len() as f64;
        let mean = gains.iter().sum::<f64>() / count;
        let variance = gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / (count - 1.0);
        mean <= CONFIDENCE * (variance / count).sqrt()
    }

    /// Grows trees, the same ones for the same table, and adds them to its predictions.
    pub fn boost(&mut self) -> Vec<Vec<Node>> {
        let mut random = Rng::with_seed(0);
        let count = ((TREES * (self.measured.len() as f64).sqrt()) as usize).min(MAX_TREES);
        let grower = Grower {
            least_weight: LEAF_WEIGHT * (self.spaces.len() as f32).sqrt(),
            rate: RATE,
        };
        let grow = |_| {
            let tree = grower.grow(&self.columns, &self.draw(&mut random), &mut random);
            for (row, predicted) in self.predicted.iter_mut().enumerate() {
                *predicted += f64::from(
                    tree[leaf(&tree, |feature| self.columns[feature][row], |_, _| {})].value,
                );
            }
            tree
        };
        (0..count).map(grow).collect()
    }
}
