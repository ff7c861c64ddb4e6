//! Judges rankers on spaces that their training has not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::fit::{ConstantsFit, fit_tiers};
use super::report::Evaluation;
use crate::rank::{Ceilings, Lesson, Model};
use crate::search::Score;
use crate::{Error, Ranker, Result, Space, Tiers};

/// The cores that replayed compilations are spread over.
const JOBS: usize = 16;

/// What a ranker has of a model.
#[derive(Clone, Copy, PartialEq)]
enum Knowledge {
    /// Its constants alone.
    Estimate,
    /// All of it, but nothing of a device that it was not fitted on.
    Uncalibrated,
    Whole,
}

/// The ablation: each ranker's name, what it knows, and its tiers.
const RANKERS: [(&str, Knowledge, Tiers); 7] = [
    ("estimate, derived", Knowledge::Estimate, Tiers::DERIVED),
    ("estimate, all tiers", Knowledge::Estimate, Tiers::ALL),
    ("model, not calibrated", Knowledge::Uncalibrated, Tiers::ALL),
    ("model, derived", Knowledge::Whole, Tiers::DERIVED),
    ("model, derived + static", Knowledge::Whole, Tiers::STATIC),
    (
        "model, derived + resource",
        Knowledge::Whole,
        Tiers::RESOURCE,
    ),
    ("model, all tiers", Knowledge::Whole, Tiers::ALL),
];

/// What training sees nothing of. It never sees a judged program or shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    /// The judged programs, in so many parts.
    Programs(usize),
    /// Each family in turn.
    Family,
    /// The judged device and back end, whose other timings only calibrate the model.
    Device,
}

/// How to judge.
#[derive(Clone, Debug)]
pub struct Judge {
    /// What is held out in turn.
    pub left_out: LeftOut,
    /// Spaces of fewer timings are not judged.
    pub least: usize,
    /// What training does with the estimate's constants.
    pub constants: ConstantsFit,
    /// A model to judge as it is, in place of fitting any.
    pub model: Option<Model>,
}

/// The spaces of `all` that share neither a program nor a shape with any of `tests`.
fn apart<'a>(all: &[&'a Space], tests: &[&Space]) -> Vec<&'a Space> {
    let differs = |space: &Space, test: &Space| {
        let (a, b) = (&space.problem, &test.problem);
        a.statements != b.statements && a.body != b.body && a.demand.extents != b.demand.extents
    };
    let kept = all
        .iter()
        .filter(|space| tests.iter().all(|test| differs(space, test)));
    kept.copied().collect()
}

impl Judge {
    /// Judges `tests` by models of the devices of their type in `stored`. Each back end gets an evaluation of its own.
    pub fn evaluate(&self, stored: &[&Space], tests: &[&Space]) -> Result<Vec<Evaluation>> {
        let large = tests
            .iter()
            .filter(|space| space.timed().count() >= self.least.max(1));
        let tests: Vec<_> = large.copied().collect();
        if tests.is_empty() {
            return Err(Error::Failed(format!(
                "no space to judge has {} timings",
                self.least
            )));
        }
        let is_listed = |it: &&(_, Knowledge, _)| {
            it.1 != Knowledge::Uncalibrated || self.left_out == LeftOut::Device
        };
        let rankers = Vec::from_iter(RANKERS.iter().filter(is_listed).copied());
        let mut devices = BTreeMap::<String, (Vec<_>, Vec<_>)>::new();
        for fold in self.folds(&tests) {
            let scores = self.score(&apart(stored, &fold), &fold, &rankers)?;
            for judged in fold.into_iter().zip(scores) {
                devices
                    .entry(judged.0.machine.device_key())
                    .or_default()
                    .extend([judged]);
            }
        }
        let names = Vec::from_iter(rankers.iter().map(|(name, ..)| *name));
        let tabulate = |(device, (judged, scores)): (_, (Vec<_>, _))| {
            Evaluation::tabulate(device, names.clone(), &judged, scores)
        };
        Ok(devices.into_iter().map(tabulate).collect())
    }

    /// The parts of `tests` that are held out together.
    fn folds<'a>(&self, tests: &[&'a Space]) -> Vec<Vec<&'a Space>> {
        let program = |space: &'a Space| (&space.problem.family, &space.problem.statements);
        let programs: BTreeSet<_> = tests.iter().map(|space| program(space)).collect();
        let mut folds = BTreeMap::<String, Vec<_>>::new();
        for space in tests {
            let fold = match self.left_out {
                // Programs are dealt out, each family's in turn.
                LeftOut::Programs(count) => {
                    (programs.range(..program(space)).count() % count).to_string()
                }
                LeftOut::Family => space.problem.family.clone(),
                LeftOut::Device => space.machine.device_key(),
            };
            folds.entry(fold).or_default().push(*space);
        }
        folds.into_values().collect()
    }

    /// Each ranker's score on each space of a fold.
    fn score(
        &self,
        stored: &[&Space],
        fold: &[&Space],
        rankers: &[(&str, Knowledge, Tiers)],
    ) -> Result<Vec<Vec<Score>>> {
        let Space {
            machine, problem, ..
        } = fold[0];
        let is_own = |space: &&Space| space.machine.device_key() == machine.device_key();
        let is_left_out = |space: &&Space| match self.left_out {
            LeftOut::Programs(_) => false,
            LeftOut::Family => space.problem.family == problem.family,
            LeftOut::Device => is_own(space),
        };
        let trains = |space: &&Space| space.machine.cpu == machine.cpu && !is_left_out(space);
        let tiers: &[_] = match machine.cpu {
            true => &[Tiers::STATIC, Tiers::DERIVED],
            false => &[Tiers::ALL, Tiers::RESOURCE, Tiers::STATIC, Tiers::DERIVED],
        };
        let fitted = match &self.model {
            Some(model) => model.clone(),
            None => fit_tiers(
                &Vec::from_iter(stored.iter().copied().filter(trains)),
                tiers,
                self.constants,
            )?,
        };
        let (mut taught, mut ceilings) = (fitted.clone(), Ceilings::default());
        if self.left_out == LeftOut::Device {
            let own = Vec::from_iter(stored.iter().copied().filter(is_own));
            ceilings = Ceilings::of(&own);
            Lesson::fit(&fitted, &own, ceilings).teach(&mut taught);
        }
        // A model with no stages is the estimate alone, under the same constants.
        let estimate = Model {
            stages: Vec::new(),
            ..fitted.clone()
        };
        let models = [estimate, fitted, taught].map(Arc::new);
        let score = |space: &&Space| {
            let mut described = Space::clone(space);
            ceilings.describe(&mut described.machine);
            let score = |&(_, knowledge, tiers): &(_, Knowledge, _)| {
                let model = Some(models[knowledge as usize].clone());
                let space = if knowledge == Knowledge::Uncalibrated {
                    *space
                } else {
                    &described
                };
                Score::of(space, &Ranker { model, tiers }, JOBS)
            };
            rankers.iter().map(score).collect()
        };
        fold.par_iter().map(score).collect()
    }
}
