//! Fits the constants of the analytic estimate to timings.
//!
//! This is coordinate descent on the logarithms of the constants, so none changes sign, and one
//! that is 0 stays so. Each takes a Gauss-Newton step in turn, under the weights of [`residuals`]
//! and a penalty for leaving its built-in value. A constant on which no timing depends is unchanged.

use rayon::prelude::*;
use serde::Serialize;
use vcl_generator::templates::estimate::{Constants, Variant};

use crate::rank::CandidateView;
use crate::rank::loss::{removed_error, residuals};
use crate::{Space, Tiers};

/// How many steps each constant takes.
const ROUNDS: usize = 6;
/// The change in a constant's logarithm over which a slope is measured.
const PROBE: f64 = 0.02;
/// The greatest change in a constant's logarithm in one step.
const MAX_STEP: f64 = 0.5;
/// The weight of the squared logarithm of a constant over its built-in value. A whole space
/// weighs 20, so that a factor of 2 must save it an error of about 2%.
const PENALTY: f64 = 0.02;

/// One space's timings, seen through one set of tiers.
struct Timings<'a> {
    views: Vec<CandidateView<'a>>,
    /// The logarithm of each time.
    measured: Vec<f64>,
    weights: Vec<f64>,
}

impl<'a> Timings<'a> {
    fn of(space: &'a Space, tiers: Tiers) -> Self {
        let timing = |(index, time): (usize, f64)| {
            let candidate = &space.candidates[index];
            let view = CandidateView::new(space, candidate, tiers, &Constants::BUILT_IN);
            (view, time.ln())
        };
        let (views, measured) = space.timed().map(timing).unzip();
        Self {
            views,
            measured,
            weights: Vec::new(),
        }
    }

    /// The logarithm of each estimate.
    fn estimates(&self, constants: &Constants) -> Vec<f64> {
        let estimate = |view: &CandidateView<'_>| {
            let variant = Variant {
                constants,
                ..view.variant()
            };
            variant.microseconds().ln()
        };
        self.views.iter().map(estimate).collect()
    }

    fn reweigh(&mut self, constants: &Constants) {
        let residuals = residuals(&self.measured, &self.estimates(constants));
        self.weights = residuals.into_iter().map(|(_, weight)| weight).collect();
    }

    /// The error of each estimate, times the square root of its weight.
    fn errors(&self, constants: &Constants) -> Vec<f64> {
        let estimates = self.estimates(constants).into_iter().zip(&self.measured);
        let errors = estimates.map(|(estimate, measured)| estimate - measured);
        let errors = Vec::from_iter(errors.zip(self.weights.iter().copied()));
        let removed = removed_error(&errors);
        let scaled = |(error, weight): (f64, f64)| (error - removed) * weight.sqrt();
        errors.into_iter().map(scaled).collect()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The same constants, with the one at `index` multiplied by `exp(step)`.
fn moved(constants: &Constants, index: usize, step: f64) -> Constants {
    let mut constants = constants.clone();
    *constants.list()[index].value *= step.exp();
    constants
}

/// The constants that best fit the timings of one device, both before and after compiling.
pub fn refit(spaces: &[&Space]) -> Constants {
    let seen = |space| [Tiers::DERIVED, Tiers::ALL].map(|tiers| Timings::of(space, tiers));
    let mut timings = Vec::from_iter(spaces.iter().copied().flat_map(seen));
    timings.retain(|each| !each.views.is_empty());
    let mut constants = Constants::BUILT_IN;
    // Each constant that may still matter, with the logarithm of its ratio to the built-in value.
    let mut offsets = Vec::from_iter((0..constants.list().len()).map(|index| (index, 0.0)));
    for _ in 0..ROUNDS {
        timings.iter_mut().for_each(|each| each.reweigh(&constants));
        let errors_of = |constants: &Constants| -> Vec<f64> {
            let each = timings.par_iter();
            each.flat_map_iter(|each| each.errors(constants)).collect()
        };
        let loss = |errors: &[f64], offset: f64| dot(errors, errors) + PENALTY * offset * offset;
        let mut errors = errors_of(&constants);
        offsets.retain_mut(|(index, offset)| {
            let probed = errors_of(&moved(&constants, *index, PROBE));
            let slopes = probed.iter().zip(&errors).map(|(a, b)| (a - b) / PROBE);
            let slopes = Vec::from_iter(slopes);
            let curvature = dot(&slopes, &slopes);
            if curvature == 0.0 {
                return false;
            }
            let step = -(dot(&slopes, &errors) + PENALTY * *offset) / (curvature + PENALTY);
            let step = step.clamp(-MAX_STEP, MAX_STEP);
            let trial = moved(&constants, *index, step);
            let trial_errors = errors_of(&trial);
            if loss(&trial_errors, *offset + step) < loss(&errors, *offset) {
                (constants, errors, *offset) = (trial, trial_errors, *offset + step);
            }
            true
        });
    }
    constants
}

/// A constant that differs from its built-in value.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Its name, such as `sweep.batch_latency`.
    pub name: String,
    /// Its unit.
    pub unit: &'static str,
    /// The value that vcl ships with.
    pub built_in: f64,
    /// The new value.
    pub fitted: f64,
}

/// The constants that differ from the built-in ones.
pub fn changes(constants: &Constants) -> Vec<Change> {
    let (mut built_in, mut fitted) = (Constants::BUILT_IN, constants.clone());
    let pairs = built_in.list().into_iter().zip(fitted.list());
    let changed = pairs.filter(|(old, new)| old.value != new.value);
    changed
        .map(|(old, new)| Change {
            name: old.path(),
            unit: old.unit,
            built_in: *old.value,
            fitted: *new.value,
        })
        .collect()
}
