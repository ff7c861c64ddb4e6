//! The scores of an evaluation, and their tables.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::Space;
use crate::search::{Score, fixed_profile_shares, random_trials};

/// The rankers that have columns in the table of families: the estimate, the model without compiled
/// features, and the model with all.
const BY_FAMILY: [&str; 3] = ["estimate, all tiers", "model, derived", "model, all tiers"];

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

impl Evaluation {
    pub(super) fn tabulate(
        device: String,
        rankers: Vec<&'static str>,
        judged: &[&Space],
        scores: Vec<Vec<Score>>,
    ) -> Self {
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
            rankers,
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
            "\n| Family | spaces | generic | best fixed | estimate | model, derived | model | worst | model, quick |"
        )?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|--:|--:|--:|")?;
        let position = |name| {
            self.rankers
                .iter()
                .position(|it| *it == name)
                .expect("every evaluation has it")
        };
        let [estimate, derived, model] = BY_FAMILY.map(position);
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
                "| {family} | {} | {:.3} | {:.3} | {:.3} | {:.3} | {} | {:.3} |",
                some.0.len(),
                some.geomean(|space| space.generic),
                some.geomean(|space| space.fixed),
                some.geomean(|space| space.scores[estimate].predict),
                some.geomean(|space| space.scores[derived].predict),
                some.shares(|space| space.scores[model].predict),
                some.geomean(|space| space.scores[model].quick),
            )?;
        }
        writeln!(f)
    }
}
