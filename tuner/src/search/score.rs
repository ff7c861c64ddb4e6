//! How well searches do on recorded spaces.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Budget, Evaluator, Replay, Search};
use crate::{Ranker, Result, Space};

/// The share of the best speed that counts as having found it.
const NEAR_BEST: f64 = 0.95;

/// A ranker's results on one space. Shares are of the best speed that was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Score {
    /// The share that the choice without timings reaches.
    pub predict: f64,
    /// The share that a quick search reaches.
    pub quick: f64,
    /// The share that a full search reaches.
    pub full: f64,
    /// Timings until one is within 0.95 of the best speed.
    pub trials: usize,
    /// The recorded compile times along the critical path of the choice without timings.
    pub predict_seconds: f64,
    /// The same for the quick search.
    pub quick_seconds: f64,
}

fn best(recorded: &Space) -> f64 {
    recorded.fastest().map_or(0.0, |(_, time)| time)
}

fn share(recorded: &Space, index: usize) -> f64 {
    let time = recorded.candidates[index].microseconds();
    time.map_or(0.0, |time| best(recorded) / time)
}

impl Score {
    /// Replays the searches on a machine that compiles `jobs` variants at once.
    pub fn of(recorded: &Space, ranker: &Ranker, jobs: usize) -> Result<Self> {
        let replay = || Replay::new(recorded, ranker.tiers, jobs);
        let explore = |budget: Budget, enough: f64| -> Result<_> {
            let (mut evaluator, mut space) = (replay(), replay().blank());
            let mut search = Search::new(&mut space, ranker);
            search.enough = Some(enough);
            search.explore(&mut evaluator, &budget)?;
            let shares = search.trials.iter().map(|&index| share(recorded, index));
            Ok((
                shares.fold(0.0, f64::max),
                search.trials.len(),
                evaluator.elapsed(),
            ))
        };
        let (mut evaluator, mut space) = (replay(), replay().blank());
        let predicted =
            Search::new(&mut space, ranker).predict(&mut evaluator, &Budget::predict(recorded));
        let (quick, _, quick_time) = explore(Budget::quick(recorded), best(recorded))?;
        let (full, ..) = explore(Budget::full(recorded), best(recorded))?;

        // The quick search, going on for as long as it takes.
        let mut endless = Budget::quick(recorded);
        endless.timings = endless.timings / endless.rounds * recorded.candidates.len();
        (endless.rounds, endless.time) = (recorded.candidates.len(), std::time::Duration::MAX);
        let (_, trials, _) = explore(endless, best(recorded) / NEAR_BEST)?;
        Ok(Self {
            predict: predicted.map_or(0.0, |index| share(recorded, index)),
            quick,
            full,
            trials,
            predict_seconds: evaluator.elapsed().as_secs_f64(),
            quick_seconds: quick_time.as_secs_f64(),
        })
    }
}

/// The timings that a random search needs on average to come within 0.95 of the best speed.
pub fn random_trials(recorded: &Space) -> f64 {
    let enough = best(recorded) / NEAR_BEST;
    let near = recorded.timed().filter(|&(_, time)| time <= enough).count();
    (recorded.candidates.len() + 1) as f64 / (near + 1) as f64
}

/// For each space, the shares of its generic profile and of the one profile that, in hindsight,
/// serves its family best. Where that one does not fit, the generic one stands in.
pub fn fixed_profile_shares(spaces: &[&Space]) -> Vec<[f64; 2]> {
    let table = |space: &&Space| -> BTreeMap<String, f64> {
        let best = best(space);
        let entry = |(index, time): (usize, f64)| {
            (space.candidates[index].profile.to_string(), best / time)
        };
        space.timed().map(entry).collect()
    };
    let tables: Vec<_> = spaces.iter().map(table).collect();
    let share = |index: usize, profile: &str| {
        let generic = || tables[index].get(&spaces[index].problem.generic);
        tables[index]
            .get(profile)
            .or_else(generic)
            .copied()
            .unwrap_or(0.0)
    };
    let mut families = BTreeMap::<&str, Vec<usize>>::new();
    for (index, space) in spaces.iter().enumerate() {
        families
            .entry(&space.problem.family)
            .or_default()
            .push(index);
    }
    let mut shares = vec![[0.0; 2]; spaces.len()];
    for members in families.values() {
        let profiles: BTreeSet<_> = members
            .iter()
            .flat_map(|&index| tables[index].keys())
            .collect();
        let merit = |profile: &str| -> f64 {
            members
                .iter()
                .map(|&index| share(index, profile).ln())
                .sum()
        };
        let fixed = profiles
            .into_iter()
            .max_by(|a, b| merit(a).total_cmp(&merit(b)));
        for &index in members {
            shares[index] = [
                share(index, ""),
                share(index, fixed.map_or("", String::as_str)),
            ];
        }
    }
    shares
}
