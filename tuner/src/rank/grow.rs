//! Grows one extremely randomised tree.
//!
//! A tree draws some features. Each node tries them at one random threshold each, and keeps the
//! best. The sum of many such trees is smoother than that of trees with the best thresholds, and so
//! holds up better on statements and sizes that training has not seen.

use std::array::from_fn;

use fastrand::Rng;

use super::model::Node;

const LEAVES: usize = 48;
const DEPTH: usize = 12;
/// The features that a tree draws.
const DRAWN: usize = 48;
/// The rows that are filled in together, and meanwhile stay in the cache.
const BLOCK: usize = 128;
/// The weight that pulls a leaf's value towards 0.
const SHRINKAGE: f32 = 2.0;

/// A timing, as boosting sees it.
pub(super) struct Sample {
    /// Its place in each column.
    pub index: usize,
    /// The error of its prediction, times its weight.
    pub error: f32,
    pub weight: f32,
}

/// How a tree is fitted.
#[derive(Clone, Copy)]
pub(super) struct Grower {
    /// The least weight of a leaf.
    pub least_weight: f32,
    /// The share of its errors that a leaf removes.
    pub rate: f32,
}

/// A sample with the drawn features alone. An absent one is infinite.
struct Row {
    values: [f32; DRAWN],
    sums: [f32; 2],
}

/// A leaf that may yet be split, and its best split.
struct Open<'a> {
    node: usize,
    depth: usize,
    rows: Vec<&'a Row>,
    gain: f32,
    drawn: usize,
    threshold: f32,
}

impl Grower {
    /// Splits the leaf that gains most, again and again. Each column has a feature's values, with
    /// NaN where it is absent.
    pub fn grow(self, columns: &[Vec<f32>], samples: &[Sample], random: &mut Rng) -> Vec<Node> {
        let features: [_; DRAWN] = from_fn(|_| random.usize(..columns.len()));
        let absent: [_; DRAWN] = from_fn(|_| {
            if random.bool() {
                f32::INFINITY
            } else {
                f32::NEG_INFINITY
            }
        });
        let blank = |sample: &Sample| Row {
            values: absent,
            sums: [sample.error, sample.weight],
        };
        let mut rows = Vec::from_iter(samples.iter().map(blank));
        for (rows, samples) in rows.chunks_mut(BLOCK).zip(samples.chunks(BLOCK)) {
            for (at, column) in features
                .iter()
                .map(|&feature| &columns[feature])
                .enumerate()
            {
                for (row, sample) in rows.iter_mut().zip(samples) {
                    let value = column[sample.index];
                    row.values[at] = if value.is_nan() { absent[at] } else { value };
                }
            }
        }
        let (mut nodes, mut open) = (Vec::new(), Vec::<Open<'_>>::new());
        open.extend(self.add(rows.iter().collect(), 0, &mut nodes, random));
        for _ in 1..LEAVES {
            let best = (0..open.len()).max_by(|&a, &b| open[a].gain.total_cmp(&open[b].gain));
            let Some(leaf) = best.map(|at| open.swap_remove(at)) else {
                break;
            };
            let (below, rest) = leaf
                .rows
                .iter()
                .partition(|row| row.values[leaf.drawn] < leaf.threshold);
            let first = nodes.len() as u16;
            let children = [
                first,
                first + 1,
                first + u16::from(absent[leaf.drawn] > 0.0),
            ];
            nodes[leaf.node].split = Some((features[leaf.drawn] as u16, leaf.threshold, children));
            for rows in [below, rest] {
                open.extend(self.add(rows, leaf.depth + 1, &mut nodes, random));
            }
        }
        nodes
    }

    /// Adds a leaf, and gives its best split if it has any.
    fn add<'a>(
        self,
        rows: Vec<&'a Row>,
        depth: usize,
        nodes: &mut Vec<Node>,
        random: &mut Rng,
    ) -> Option<Open<'a>> {
        let all: [f32; 2] = from_fn(|at| rows.iter().map(|row| row.sums[at]).sum());
        nodes.push(Node {
            value: -self.rate * all[0] / (all[1] + SHRINKAGE),
            split: None,
        });
        if depth == DEPTH || all[1] < 2.0 * self.least_weight {
            return None;
        }
        let thresholds = from_fn(|at| threshold(&rows, at, random));
        let [errors, weights] = sums_below(&rows, &thresholds);
        let merit = |error: f32, weight: f32| error * error / (weight + SHRINKAGE);
        let gain = |at: usize| {
            merit(errors[at], weights[at]) + merit(all[0] - errors[at], all[1] - weights[at])
                - merit(all[0], all[1])
        };
        let even =
            (0..DRAWN).filter(|&at| weights[at].min(all[1] - weights[at]) >= self.least_weight);
        let (drawn, gain) = even
            .map(|at| (at, gain(at)))
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        (gain > 0.0).then(|| Open {
            node: nodes.len() - 1,
            depth,
            rows,
            gain,
            drawn,
            threshold: thresholds[drawn],
        })
    }
}

/// A random place between the values that two rows have of a drawn feature.
fn threshold(rows: &[&Row], at: usize, random: &mut Rng) -> f32 {
    let mut draw = || rows[random.usize(..rows.len())].values[at];
    let first = draw();
    let second = (0..8)
        .map(|_| draw())
        .find(|&other| other != first)
        .unwrap_or(first);
    match (first.min(second), first.max(second)) {
        (f32::NEG_INFINITY, _) => f32::MIN,
        (_, f32::INFINITY) => f32::MAX,
        (low, high) => (low + (high - low) * random.f32()).max(low.next_up()),
    }
}

/// For each drawn feature, the errors and the weights of the rows below its threshold. Nearly all of
/// training's time is spent here, and masks in place of branches let it be vectorised.
fn sums_below(rows: &[&Row], thresholds: &[f32; DRAWN]) -> [[f32; DRAWN]; 2] {
    let (mut errors, mut weights) = ([0.0; DRAWN], [0.0; DRAWN]);
    for row in rows {
        let [error, weight] = [row.sums[0].to_bits(), row.sums[1].to_bits()];
        for at in 0..DRAWN {
            let mask = u32::from(row.values[at] < thresholds[at]).wrapping_neg();
            errors[at] += f32::from_bits(error & mask);
            weights[at] += f32::from_bits(weight & mask);
        }
    }
    [errors, weights]
}
