//! Fits gradient-boosted trees to the errors of the analytic estimate.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use forust_ml::Matrix;
use forust_ml::binning::bin_matrix;
use forust_ml::gradientbooster::GrowPolicy;
use forust_ml::sampler::SampleMethod;
use forust_ml::splitter::MissingImputerSplitter;
use forust_ml::tree::Tree;
use vcl_generator::templates::estimate::Constants;

use super::loss::residuals;
use crate::rank::{CandidateView, Node, Stage};
use crate::{Error, Result, Space, Tiers};

/// An ensemble has this many trees for each square root of its timings, up to a limit.
const TREES: f64 = 2.5;
const MAX_TREES: usize = 560;
const LEAVES: usize = 32;
const DEPTH: usize = 8;
const BINS: u16 = 63;
/// The share of the features that one tree may use.
const FEATURE_SHARE: f64 = 0.15;
/// Fewer timings than this teach nothing.
pub(super) const MIN_SAMPLES: usize = 32;

/// The least weight of a leaf, for each square root of the number of spaces.
const LEAF_WEIGHT: f32 = 0.6;

/// Timings with their features.
struct Table {
    names: Vec<String>,
    /// Column by column; NaN where a feature is absent.
    features: Vec<f64>,
    /// The logarithm of each row's time.
    measured: Vec<f64>,
    /// The logarithm of each row's predicted time, so far.
    predicted: Vec<f64>,
    /// Each space's rows.
    spaces: Vec<Range<usize>>,
}

impl Table {
    fn of(spaces: &[&Space], tiers: Tiers, constants: &Constants) -> Self {
        let mut columns = BTreeMap::<String, Vec<f64>>::new();
        let (mut measured, mut predicted, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
        for space in spaces {
            let start = measured.len();
            for (index, time) in space.timed() {
                let candidate = &space.candidates[index];
                if !Tiers::of(candidate).covers(tiers) {
                    continue;
                }
                let view = CandidateView::new(space, candidate, tiers, constants);
                for (name, value) in view
                    .features()
                    .iter()
                    .filter(|(_, value)| value.is_finite())
                {
                    let column = columns.entry(name.to_owned()).or_default();
                    column.resize(measured.len(), f64::NAN);
                    // Models compare in single precision.
                    column.push(f64::from(value as f32));
                }
                measured.push(time.ln());
                predicted.push(view.baseline().ln());
            }
            ranges.push(start..measured.len());
        }
        columns
            .values_mut()
            .for_each(|column| column.resize(measured.len(), f64::NAN));
        columns.retain(|_, column| {
            column
                .iter()
                .any(|value| value.to_bits() != column[0].to_bits())
        });
        ranges.retain(|rows| !rows.is_empty());
        Self {
            names: columns.keys().cloned().collect(),
            features: columns.into_values().flatten().collect(),
            measured,
            predicted,
            spaces: ranges,
        }
    }

    /// The gradient of the loss for each row, and its weight.
    fn gradients(&self) -> (Vec<f32>, Vec<f32>) {
        let (mut gradients, mut weights) = (Vec::new(), Vec::new());
        for rows in &self.spaces {
            let [measured, predicted] =
                [&self.measured, &self.predicted].map(|all| &all[rows.clone()]);
            for (error, weight) in residuals(measured, predicted) {
                gradients.push((weight * error) as f32);
                weights.push(weight as f32);
            }
        }
        (gradients, weights)
    }

    /// Grows trees, each on the errors that those before it leave.
    fn boost(&mut self) -> Result<Vec<Vec<Node>>> {
        let (rows, columns) = (self.measured.len(), self.names.len());
        let features = std::mem::take(&mut self.features);
        let matrix = Matrix::new(&features, rows, columns);
        let binned = bin_matrix(&matrix, &vec![1.0; rows], BINS, f64::NAN, false)
            .map_err(|error| Error::Failed(error.to_string()))?;
        let bins = Matrix::new(&binned.binned_data, rows, columns);
        let splitter = MissingImputerSplitter {
            l1: 0.0,
            l2: 2.0,
            max_delta_step: 0.0,
            gamma: 0.0,
            min_leaf_weight: LEAF_WEIGHT * (self.spaces.len() as f32).sqrt(),
            learning_rate: 0.08,
            allow_missing_splits: true,
            constraints_map: Default::default(),
        };
        let mut random = fastrand::Rng::with_seed(0);
        let mut grow = |_| {
            let (gradients, weights) = self.gradients();
            let mut chosen = random
                .choose_multiple(0..columns, (FEATURE_SHARE * columns as f64).ceil() as usize);
            chosen.sort_unstable();
            let mut tree = Tree::new();
            tree.fit(
                &bins,
                (0..rows).collect(),
                &chosen,
                &binned.cuts,
                &gradients,
                &weights,
                &splitter,
                LEAVES,
                DEPTH,
                false,
                &SampleMethod::None,
                &GrowPolicy::LossGuide,
            );
            for (predicted, step) in
                self.predicted
                    .iter_mut()
                    .zip(tree.predict(&matrix, false, &f64::NAN))
            {
                *predicted += step;
            }
            nodes_of(&tree)
        };
        let count = ((TREES * (rows as f64).sqrt()) as usize).min(MAX_TREES);
        Ok((0..count).map(&mut grow).collect())
    }
}

fn nodes_of(tree: &Tree) -> Vec<Node> {
    let nodes = tree.nodes.iter().map(|node| {
        let children = [node.left_child, node.right_child, node.missing_node];
        let split = (
            node.split_feature as u16,
            node.split_value as f32,
            children.map(|child| child as u16),
        );
        Node {
            value: node.weight_value,
            split: (!node.is_leaf).then_some(split),
        }
    });
    nodes.collect()
}

/// An ensemble over `tiers`, if most of the timings have them.
pub(super) fn stage(
    spaces: &[&Space],
    tiers: Tiers,
    constants: &Constants,
) -> Result<Option<Stage>> {
    let mut table = Table::of(spaces, tiers, constants);
    let timed = || {
        let each = spaces.iter();
        each.flat_map(|space| space.timed().map(|(index, _)| &space.candidates[index]))
    };
    let columns = table.names.len();
    if table.measured.len() < MIN_SAMPLES.max(timed().count() / 2) || columns == 0 {
        return Ok(None);
    }
    if columns > u16::MAX.into() {
        return Err(Error::Failed(format!(
            "the timings have {columns} features, which is too many"
        )));
    }
    let trees = table.boost()?;
    let templates: BTreeSet<_> = timed().map(|candidate| candidate.template()).collect();
    let templates = templates.into_iter().map(str::to_owned).collect();
    Ok(Some(Stage::new(tiers, templates, table.names, trees)))
}
