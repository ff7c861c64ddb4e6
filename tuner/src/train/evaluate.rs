//! Judges rankers on spaces whose programs and shapes their training has not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::fit::{ConstantsFit, fit_tiers};
use crate::rank::Model;
use crate::search::{Score, fixed_profile_shares, random_trials};
use crate::{Error, Ranker, Result, Space, Tiers};

/// The cores that replayed compilations are spread over.
const JOBS: usize = 16;

/// The ablation: each ranker's name, whether it has a model, and its tiers.
const RANKERS: [(&str, bool, Tiers); 7] = [
    ("estimate, derived", false, Tiers::DERIVED),
    ("estimate, all tiers", false, Tiers::ALL),
    ("model, parameters", true, Tiers::NONE),
    ("model, derived", true, Tiers::DERIVED),
    ("model, derived + static", true, Tiers::STATIC),
    ("model, derived + resource", true, Tiers::RESOURCE),
    ("model, all tiers", true, Tiers::ALL),
];

/// How well each ranker chose on one device. It prints as Markdown tables.
#[derive(Serialize)]
pub struct Evaluation {
    device: String,
    rankers: Vec<&'static str>,
    spaces: Vec<Judged>,
}

#[derive(Serialize)]
struct Judged {
    id: String,
    title: String,
    family: String,
    profiles: usize,
    best_microseconds: f64,
    /// The share of the best speed that the generic profile reaches.
    generic: f64,
    /// That of the family's best single profile, in hindsight.
    fixed: f64,
    random_trials: f64,
    /// One for each ranker.
    scores: Vec<Score>,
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

/// Deals the programs of `tests` into folds, each family's in turn.
fn folds<'a>(tests: &[&'a Space], count: usize) -> Vec<Vec<&'a Space>> {
    let program = |space: &'a Space| (&space.problem.family, &space.problem.statements);
    let programs: BTreeSet<_> = tests.iter().map(|space| program(space)).collect();
    let mut folds = vec![Vec::new(); count];
    for space in tests {
        folds[programs.range(..program(space)).count() % count].push(*space);
    }
    folds.retain(|fold| !fold.is_empty());
    folds
}

impl Evaluation {
    /// Splits `tests` into `count` folds, and judges each by models of the rest of `training`.
    /// Each back end gets an evaluation of its own. Spaces of under `least` timings are left out.
    pub fn of(
        training: &[&Space],
        tests: &[&Space],
        count: usize,
        least: usize,
        constants: ConstantsFit,
    ) -> Result<Vec<Self>> {
        let large = tests
            .iter()
            .filter(|space| space.timed().count() >= least.max(1));
        let tests: Vec<_> = large.copied().collect();
        if tests.is_empty() {
            return Err(Error::Failed(format!(
                "no space to judge has {least} timings"
            )));
        }
        let mut devices = BTreeMap::<String, (Vec<_>, Vec<_>)>::new();
        for fold in folds(&tests, count) {
            let tiers = [
                Tiers::ALL,
                Tiers::RESOURCE,
                Tiers::STATIC,
                Tiers::DERIVED,
                Tiers::NONE,
            ];
            let model = Arc::new(fit_tiers(&apart(training, &fold), &tiers, constants)?);
            // A model with no stages is the estimate alone, under the same constants.
            let estimate = (constants == ConstantsFit::Refit).then(|| {
                Arc::new(Model {
                    machine: model.machine.clone(),
                    stages: Vec::new(),
                    constants: model.constants.clone(),
                })
            });
            let rankers = RANKERS.map(|(_, learnt, tiers)| Ranker {
                model: learnt.then(|| Arc::clone(&model)).or(estimate.clone()),
                tiers,
            });
            let score = |space: &&Space| {
                rankers
                    .iter()
                    .map(|ranker| Score::of(space, ranker, JOBS))
                    .collect()
            };
            let scores = fold
                .par_iter()
                .map(score)
                .collect::<Result<Vec<Vec<_>>, _>>()?;
            for judged in fold.into_iter().zip(scores) {
                devices
                    .entry(judged.0.machine.device_key())
                    .or_default()
                    .extend([judged]);
            }
        }
        let tabulate =
            |(device, (judged, scores)): (_, (Vec<_>, _))| Self::tabulate(device, &judged, scores);
        Ok(devices.into_iter().map(tabulate).collect())
    }

    fn tabulate(device: String, judged: &[&Space], scores: Vec<Vec<Score>>) -> Self {
        let rows = judged.iter().zip(fixed_profile_shares(judged)).zip(scores);
        let spaces = rows.map(|((space, [generic, fixed]), scores)| Judged {
            id: space.id(),
            title: space.problem.title(),
            family: space.problem.family.clone(),
            profiles: space.timed().count(),
            best_microseconds: space.fastest().map_or(0.0, |(_, time)| time),
            generic,
            fixed,
            random_trials: random_trials(space),
            scores,
        });
        Self {
            device,
            rankers: RANKERS.map(|(name, ..)| name).to_vec(),
            spaces: spaces.collect(),
        }
    }
}

/// Statistics of a figure over some spaces.
struct Over<'a>(Vec<&'a Judged>);

impl Over<'_> {
    fn mean(&self, figure: impl Fn(&Judged) -> f64) -> f64 {
        self.0.iter().map(|space| figure(space)).sum::<f64>() / self.0.len() as f64
    }

    fn geomean(&self, figure: impl Fn(&Judged) -> f64) -> f64 {
        self.mean(|space| figure(space).ln()).exp()
    }

    /// The geometric mean and the worst, as two cells.
    fn shares(&self, figure: impl Fn(&Judged) -> f64) -> String {
        let worst = self.0.iter().map(|space| figure(space)).fold(1.0, f64::min);
        format!("{:.3} | {worst:.2}", self.geomean(figure))
    }
}

impl Display for Evaluation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let all = Over(self.spaces.iter().collect());
        let profiles = all.mean(|space| space.profiles as f64);
        writeln!(
            f,
            "{}: {} spaces, of {profiles:.0} profiles on average\n",
            self.device,
            all.0.len()
        )?;
        writeln!(
            f,
            "| Ranked by | predict | worst | quick | worst | full | timings to 0.95 | predict, s | quick, s |"
        )?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|--:|--:|--:|")?;
        writeln!(
            f,
            "| chance | | | | | | {:.1} | | |",
            all.mean(|space| space.random_trials)
        )?;
        writeln!(
            f,
            "| the generic profile | {} | | | | | | |",
            all.shares(|space| space.generic)
        )?;
        writeln!(
            f,
            "| the best fixed profile | {} | | | | | | |",
            all.shares(|space| space.fixed)
        )?;
        for (index, name) in self.rankers.iter().enumerate() {
            writeln!(
                f,
                "| {name} | {} | {} | {:.3} | {:.1} | {:.2} | {:.2} |",
                all.shares(|space| space.scores[index].predict),
                all.shares(|space| space.scores[index].quick),
                all.geomean(|space| space.scores[index].full),
                all.mean(|space| space.scores[index].trials as f64),
                all.mean(|space| space.scores[index].predict_seconds),
                all.mean(|space| space.scores[index].quick_seconds),
            )?;
        }
        writeln!(
            f,
            "\n| Family | spaces | generic | best fixed | estimate | model | model, quick |"
        )?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|--:|")?;
        let (estimate, model) = (1, RANKERS.len() - 1);
        for family in self
            .spaces
            .iter()
            .map(|space| &space.family)
            .collect::<BTreeSet<_>>()
        {
            let some = Over(
                self.spaces
                    .iter()
                    .filter(|space| space.family == *family)
                    .collect(),
            );
            writeln!(
                f,
                "| {family} | {} | {:.3} | {:.3} | {:.3} | {:.3} | {:.3} |",
                some.0.len(),
                some.geomean(|space| space.generic),
                some.geomean(|space| space.fixed),
                some.geomean(|space| space.scores[estimate].predict),
                some.geomean(|space| space.scores[model].predict),
                some.geomean(|space| space.scores[model].quick),
            )?;
        }
        writeln!(f)
    }
}
