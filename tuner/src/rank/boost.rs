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

/// Timings with their features.
#[derive(Default)]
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

    /// Grows trees, the same ones for the same table.
    pub fn boost(mut self) -> Vec<Vec<Node>> {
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
