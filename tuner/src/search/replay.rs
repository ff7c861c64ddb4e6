//! An evaluator that answers from a recorded space, so that searches are judged without a device.

use std::time::Duration;

use super::{Evaluator, Inspection};
use crate::{Candidate, Compiled, Outcome, Result, Space, Tiers};

/// Plays a recorded space back, and keeps the time that the real thing would have taken.
pub struct Replay<'a> {
    recorded: &'a Space,
    tiers: Tiers,
    jobs: usize,
    seconds: f64,
}

impl<'a> Replay<'a> {
    /// An evaluator that compiles for `tiers`, `jobs` candidates at a time.
    pub fn new(recorded: &'a Space, tiers: Tiers, jobs: usize) -> Self {
        Self {
            recorded,
            tiers,
            jobs: jobs.max(1),
            seconds: 0.0,
        }
    }

    /// The space as a search first meets it: nothing compiled, and nothing timed.
    pub fn blank(&self) -> Space {
        let forget = |candidate: &Candidate| Candidate {
            compiled: None,
            outcome: None,
            ..candidate.clone()
        };
        Space {
            machine: self.recorded.machine.clone(),
            problem: self.recorded.problem.clone(),
            candidates: self.recorded.candidates.iter().map(forget).collect(),
        }
    }

    /// Clang runs beside the driver's compiler, which a timing needs whatever the tiers.
    fn cost(&self, compiled: &Compiled) -> f64 {
        let statics = compiled.statics.as_ref().filter(|_| self.tiers.statics);
        let tiers = [statics, compiled.resources.as_ref()].into_iter().flatten();
        tiers.map(|tier| tier.seconds).fold(0.0, f64::max)
    }
}

impl Evaluator for Replay<'_> {
    fn inspect(&mut self, _: &Space, batch: &[usize], _: Duration) -> Vec<Inspection> {
        let inspect = |&index: &usize| {
            let candidate = &self.recorded.candidates[index];
            match &candidate.outcome {
                Some(failure @ Outcome::BuildFailed(_)) => (index, Err(failure.clone())),
                _ => (index, Ok(candidate.compiled.clone().unwrap_or_default())),
            }
        };
        let inspections: Vec<_> = batch.iter().map(inspect).collect();
        for together in inspections.chunks(self.jobs) {
            let built = together
                .iter()
                .filter_map(|(_, built)| built.as_deref().ok());
            self.seconds += built.map(|built| self.cost(built)).fold(0.0, f64::max);
        }
        inspections
    }

    fn time(&mut self, _: &Space, index: usize) -> Result<Outcome> {
        let outcome = self.recorded.candidates[index].outcome.clone();
        Ok(outcome.unwrap_or(Outcome::Lost))
    }

    fn retime(&mut self, space: &Space, finalists: &[usize]) -> Result<Vec<Outcome>> {
        finalists
            .iter()
            .map(|&index| self.time(space, index))
            .collect()
    }

    fn elapsed(&self) -> Duration {
        Duration::try_from_secs_f64(self.seconds).unwrap_or(Duration::MAX)
    }
}
