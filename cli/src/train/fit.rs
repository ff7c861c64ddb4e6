//! Fits gradient-boosted trees to the errors of the analytic estimate.
//!
//! Only the order within a space matters, and only near its top. So before each tree, most of
//! each space's common error is taken out, and the weight moves to the candidates that are fast
//! or are predicted to be. Sweeps and products have little in common, and get their own trees.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, ensure};
use forust_ml::Matrix;
use forust_ml::binning::bin_matrix;
use forust_ml::gradientbooster::GrowPolicy;
use forust_ml::sampler::SampleMethod;
use forust_ml::splitter::MissingImputerSplitter;
use forust_ml::tree::Tree;
use rayon::prelude::*;
use vcl_tuner::rank::{Model, Node, Stage, Subject};
use vcl_tuner::{Space, Tiers};

/// An ensemble has this many trees for each square root of its timings, up to a limit.
const TREES: f64 = 2.5;
const MAX_TREES: usize = 560;
const LEAVES: usize = 32;
const DEPTH: usize = 8;
const BINS: u16 = 63;
/// The share of the features that one tree may use.
const FEATURE_SHARE: f64 = 0.15;
/// Fewer timings than this teach nothing.
const MIN_SAMPLES: usize = 32;

/// The total weight of each space, however many of its candidates were timed.
const SPACE_WEIGHT: f64 = 20.0;
/// The least weight of a leaf, for each square root of the number of spaces.
const LEAF_WEIGHT: f32 = 0.6;
/// A candidate's weight falls by a factor of e for each such step of the logarithm of its time.
const INTEREST: f64 = 0.2;
/// The weight that even a slow candidate keeps, beside the fastest's 1.
const LEAST_INTEREST: f64 = 0.03;
/// Errors beyond this logarithm count in proportion to their size, and not its square.
const LARGE_ERROR: f64 = 0.05;
/// The part of a space's common error that is mended, so that plans can be compared by time.
const COMMON_SHARE: f64 = 0.05;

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
    fn of(spaces: &[&Space], tiers: Tiers) -> Self {
        let mut columns = BTreeMap::<String, Vec<f64>>::new();
        let (mut measured, mut predicted, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
        for space in spaces {
            let start = measured.len();
            for (index, time) in space.timed() {
                let candidate = &space.candidates[index];
                if !Tiers::of(candidate).covers(tiers) {
                    continue;
                }
                let subject = Subject::new(space, candidate, tiers);
                for (name, value) in subject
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
                predicted.push(subject.baseline().ln());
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
            let [fastest, favourite] =
                [measured, predicted].map(|times| times.iter().copied().fold(f64::MAX, f64::min));
            let error_and_interest = |(m, p): (&f64, &f64)| {
                let lag = (m - fastest).min(p - favourite);
                (p - m, LEAST_INTEREST + (-lag / INTEREST).exp())
            };
            let mut errors: Vec<_> = measured
                .iter()
                .zip(predicted)
                .map(error_and_interest)
                .collect();
            let (rough, total) = mean(&errors);
            for (error, weight) in &mut errors {
                *weight *= SPACE_WEIGHT / total / ((*error - rough) / LARGE_ERROR).hypot(1.0);
            }
            let (common, _) = mean(&errors);
            for (error, weight) in errors {
                gradients.push((weight * (error - (1.0 - COMMON_SHARE) * common)) as f32);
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
        let binned = bin_matrix(&matrix, &vec![1.0; rows], BINS, f64::NAN, false)?;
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

/// The weighted mean of pairs of a value and a weight, and their total weight.
fn mean(pairs: &[(f64, f64)]) -> (f64, f64) {
    let total: f64 = pairs.iter().map(|(_, weight)| weight).sum();
    let sum: f64 = pairs.iter().map(|(value, weight)| value * weight).sum();
    (sum / total, total)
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
fn stage(spaces: &[&Space], tiers: Tiers) -> Result<Option<Stage>> {
    let mut table = Table::of(spaces, tiers);
    let timed = || {
        let each = spaces.iter();
        each.flat_map(|space| space.timed().map(|(index, _)| &space.candidates[index]))
    };
    let columns = table.names.len();
    if table.measured.len() < MIN_SAMPLES.max(timed().count() / 2) || columns == 0 {
        return Ok(None);
    }
    ensure!(
        columns <= u16::MAX.into(),
        "the timings have {columns} features, which is too many"
    );
    let trees = table.boost()?;
    let templates: BTreeSet<_> = timed().map(|candidate| candidate.template()).collect();
    let templates = templates.into_iter().map(str::to_owned).collect();
    Ok(Some(Stage::new(tiers, templates, table.names, trees)))
}

/// A model of the spaces of one device, with stages for each of `tiers` that they have.
pub fn model(spaces: &[&Space], tiers: &[Tiers]) -> Result<Model> {
    let (products, sweeps): (Vec<_>, Vec<_>) =
        spaces.iter().partition(|space| space.problem.is_product());
    let wanted: Vec<_> = tiers
        .iter()
        .flat_map(|&tiers| [(&sweeps, tiers), (&products, tiers)])
        .collect();
    let stages = wanted
        .into_par_iter()
        .filter_map(|(spaces, tiers)| stage(spaces, tiers).transpose());
    let stages = stages.collect::<Result<Vec<_>>>()?;
    ensure!(
        !stages.is_empty(),
        "a model needs at least {MIN_SAMPLES} timings: run `vcl collect`"
    );
    Ok(Model {
        machine: spaces[0].machine.clone(),
        stages,
    })
}
