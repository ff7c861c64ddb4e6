//! Fits gradient-boosted trees to the errors of the analytic estimate.
//!
//! Only the order within a space matters, and only near its top. So the trees grow in rounds,
//! and between rounds each space's common error is taken out, and the weight moves to the
//! candidates that are fast or are predicted to be.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Result, ensure};
use forust_ml::objective::ObjectiveType;
use forust_ml::{GradientBooster, Matrix};
use vcl_tuner::rank::{Model, Node, Stage, Subject};
use vcl_tuner::{Space, Tiers};

const ROUNDS: usize = 12;
const TREES_PER_ROUND: usize = 20;
const DEPTH: usize = 5;
const LEARNING_RATE: f32 = 0.1;
/// Fewer timings than this teach nothing.
const MIN_SAMPLES: usize = 32;
/// The greatest error that one round tries to mend, as a logarithm.
const MAX_ERROR: f64 = 0.3;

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

    /// The errors for the next round to fit, and their weights. The first round keeps the
    /// common errors, so that predictions remain times that plans can be compared by.
    fn targets(&self, centre: bool) -> (Vec<f64>, Vec<f64>) {
        let (mut errors, mut weights) = (Vec::new(), Vec::new());
        for rows in &self.spaces {
            let [measured, predicted] =
                [&self.measured, &self.predicted].map(|all| &all[rows.clone()]);
            let [fastest, favourite] =
                [measured, predicted].map(|times| times.iter().copied().fold(f64::MAX, f64::min));
            let pairs = || measured.iter().zip(predicted);
            let interest =
                |(m, p): (&f64, &f64)| 0.05 + (-6.0 * (m - fastest).min(p - favourite)).exp();
            let total: f64 = pairs().map(interest).sum();
            let mean = pairs()
                .map(|pair| interest(pair) * (pair.0 - pair.1))
                .sum::<f64>()
                / total;
            let common = if centre { 0.0 } else { mean };
            errors
                .extend(pairs().map(|(m, p)| common + (m - p - mean).clamp(-MAX_ERROR, MAX_ERROR)));
            // Every space weighs the same, however many of its candidates were timed.
            weights.extend(pairs().map(|pair| 100.0 * interest(pair) / total));
        }
        (errors, weights)
    }
}

fn booster(round: usize) -> GradientBooster {
    GradientBooster::default()
        .set_objective_type(ObjectiveType::SquaredLoss)
        .set_iterations(TREES_PER_ROUND)
        .set_learning_rate(LEARNING_RATE)
        .set_max_depth(DEPTH)
        .set_min_leaf_weight(15.0)
        .set_l2(10.0)
        .set_nbins(64)
        .set_colsample_bytree(0.25)
        .set_base_score(0.0)
        .set_initialize_base_score(false)
        .set_seed(round as u64)
}

fn trees_of(booster: &GradientBooster) -> impl Iterator<Item = Vec<Node>> {
    booster.trees.iter().map(|tree| {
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
    })
}

/// An ensemble over `tiers`, if most of the timings have them.
fn stage(spaces: &[&Space], tiers: Tiers) -> Result<Option<Stage>> {
    let mut table = Table::of(spaces, tiers);
    let (rows, columns) = (table.measured.len(), table.names.len());
    let timings: usize = spaces.iter().map(|space| space.timed().count()).sum();
    if rows < MIN_SAMPLES.max(timings / 2) || columns == 0 {
        return Ok(None);
    }
    ensure!(
        columns <= u16::MAX.into(),
        "the timings have {columns} features, which is too many"
    );
    let features = std::mem::take(&mut table.features);
    let matrix = Matrix::new(&features, rows, columns);
    let mut trees = Vec::new();
    for round in 0..ROUNDS {
        let (errors, weights) = table.targets(round > 0);
        let mut booster = booster(round);
        booster.fit(&matrix, &errors, &weights, None)?;
        for (predicted, step) in table
            .predicted
            .iter_mut()
            .zip(booster.predict(&matrix, true))
        {
            *predicted += step;
        }
        trees.extend(trees_of(&booster));
    }
    Ok(Some(Stage::new(tiers, table.names, trees)))
}

/// A model of the spaces of one device, with a stage for each of `tiers` that they have.
pub fn model(spaces: &[&Space], tiers: &[Tiers]) -> Result<Model> {
    let stages = tiers
        .iter()
        .filter_map(|&tiers| stage(spaces, tiers).transpose());
    let stages = stages.collect::<Result<Vec<_>>>()?;
    ensure!(
        !stages.is_empty(),
        "a model needs at least {MIN_SAMPLES} timings: run `vcl collect`"
    );
    let timed = spaces
        .iter()
        .flat_map(|space| space.timed().map(|(index, _)| &space.candidates[index]));
    let templates: BTreeSet<_> = timed.map(|candidate| candidate.template()).collect();
    Ok(Model {
        machine: spaces[0].machine.clone(),
        templates: templates.into_iter().map(str::to_owned).collect(),
        stages,
    })
}
