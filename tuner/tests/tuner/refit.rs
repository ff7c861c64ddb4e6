//! Fitting the estimate's constants to timings.

use std::sync::Arc;

use vcl_generator::templates::estimate::Constants;
use vcl_tuner::rank::Model;
use vcl_tuner::train::{changes, refit};
use vcl_tuner::{Outcome, Ranker, Space};

use crate::recorded::SPACES;

/// The estimate alone under these constants, by way of a model's file.
fn ranker(constants: Constants) -> Ranker {
    let model = Model {
        machine: SPACES[0].machine.clone(),
        stages: Vec::new(),
        constants,
    };
    Ranker {
        model: Some(Arc::new(Model::from_bytes(&model.to_bytes()).unwrap())),
        ..Ranker::ANALYTIC
    }
}

/// The mean, over the spaces, of the deviation of the logarithmic error within each.
fn error(ranker: &Ranker, spaces: &[Space]) -> f64 {
    let deviation = |space: &Space| {
        let error = |(index, time): (usize, f64)| {
            (ranker.microseconds(space, &space.candidates[index]) / time).ln()
        };
        let errors = Vec::from_iter(space.timed().map(error));
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        let squares = errors.iter().map(|error| (error - mean).powi(2));
        (squares.sum::<f64>() / errors.len() as f64).sqrt()
    };
    spaces.iter().map(deviation).sum::<f64>() / spaces.len() as f64
}

#[test]
fn every_constant_has_its_own_name_and_a_unit() {
    let mut constants = Constants::BUILT_IN;
    let mut names = std::collections::BTreeSet::new();
    for constant in constants.list() {
        assert!(!constant.unit.is_empty() && *constant.value >= 0.0);
        assert!(names.insert(constant.path()), "{}", constant.path());
    }
}

#[test]
fn refitting_learns_another_device_and_leaves_alone_what_it_cannot_see() {
    let mut slower = Constants::BUILT_IN;
    for constant in slower.list() {
        if ["sweep.batch_latency", "sweep.barrier_latency"].contains(&&*constant.path()) {
            *constant.value *= 3.0;
        }
    }
    let truth = ranker(slower);
    // Of the sweeps' candidates, every fourth is fitted to, and the next is held out.
    let [fitted_to, held_out] = [0, 1].map(|first| {
        let timed = |space: &Space| {
            let each = space.candidates.iter().skip(first).step_by(4);
            let candidates = each.map(|candidate| vcl_tuner::Candidate {
                outcome: Some(Outcome::Timed(truth.microseconds(space, candidate))),
                ..candidate.clone()
            });
            Space {
                candidates: candidates.collect(),
                ..space.clone()
            }
        };
        let sweeps = SPACES.iter().filter(|space| !space.problem.is_product());
        Vec::from_iter(sweeps.map(timed))
    });
    let fitted = refit(&Vec::from_iter(&fitted_to));
    for change in changes(&fitted) {
        let (table, _) = change.name.split_once('.').unwrap();
        let seen = ["overlap", "instructions", "sweep_grid", "sweep"];
        assert!(seen.contains(&table), "{change:?}");
    }
    let [before, after] = [Ranker::ANALYTIC, ranker(fitted)].map(|each| error(&each, &held_out));
    assert!(after < before / 2.0, "{before} became {after}");
}
