//! Which candidates a search compiles and times, and in what order.

use std::time::Duration;

use super::surrogate::Surrogate;
use super::{Budget, Evaluator};
use crate::rank::roofline;
use crate::{Ranker, Result, Space};

/// Candidates are shortlisted and timed in order of their lower confidence bound: the predicted
/// logarithm of the time, less this many standard deviations.
const EXPLORATION: f64 = 1.0;
/// A prediction compiles a second shortlist if the best of the first, once compiled, ranks this
/// far behind another candidate, in the logarithm of the time. That happens when all of it spills.
const SECOND_SHORTLIST_GAP: f64 = 0.1;
/// A candidate replaces the stored choice only if it is faster by this factor.
const MARGIN: f64 = 1.01;
/// The most candidates that are timed again to settle the winner.
const FINALISTS: usize = 5;
/// A finalist's first time is within this factor of the fastest: on a GPU, and on a CPU, whose
/// timings are noisier.
const FINALIST_RATIO: [f64; 2] = [1.15, 1.5];

/// A search of one space, which it fills in with what it learns.
pub struct Search<'a> {
    space: &'a mut Space,
    ranker: &'a Ranker,
    /// The logarithm of each candidate's predicted time.
    predicted: Vec<f64>,
    inspected: Vec<bool>,
    surrogate: Surrogate,
    /// A time, in microseconds, that ends the search.
    pub(super) enough: Option<f64>,
    /// The candidates that this search timed, in order.
    pub trials: Vec<usize>,
}

impl<'a> Search<'a> {
    /// Ranks a space by what is known of it, earlier timings included.
    pub fn new(space: &'a mut Space, ranker: &'a Ranker) -> Self {
        let predict = |candidate| ranker.microseconds(space, candidate).ln();
        let spread = if ranker.model.is_some() { 0.1 } else { 0.2 };
        let mut search = Self {
            predicted: space.candidates.iter().map(predict).collect(),
            inspected: vec![false; space.candidates.len()],
            surrogate: Surrogate::new(space, spread),
            enough: floor(space),
            trials: Vec::new(),
            space,
            ranker,
        };
        let mut known: Vec<_> = search.space.timed().collect();
        known.sort_by(|a, b| a.1.total_cmp(&b.1));
        // Each observation costs a pass over all earlier ones.
        for (index, _) in known.into_iter().take(200) {
            search.learn(index);
        }
        search
    }

    /// The candidate that features alone favour, of a shortlist that is compiled for them.
    pub fn predict(&mut self, evaluator: &mut impl Evaluator, budget: &Budget) -> Option<usize> {
        let mut best = None;
        for _ in 0..budget.rounds {
            self.shortlist(evaluator, budget);
            let usable = self.untried().filter(|&index| self.inspected[index]);
            best = self.most_promising(&self.surrogate, usable, 0.0);
            let holds_up = |index: usize| {
                let mut others = self.untried().map(|other| self.predicted[other]);
                others.all(|other| self.predicted[index] <= other + SECOND_SHORTLIST_GAP)
            };
            if best.is_some_and(holds_up) {
                break;
            }
        }
        best
    }

    /// Times the most promising candidates, one by one, until the roofline or the budget's end.
    pub fn explore(&mut self, evaluator: &mut impl Evaluator, budget: &Budget) -> Result<()> {
        let mut generic = self.generic();
        for round in 1..=budget.rounds {
            self.shortlist(evaluator, budget);
            while self.trials.len() < round * budget.timings / budget.rounds {
                let ready = self.untried().filter(|&index| self.inspected[index]);
                // With few cores, part of the shortlist may not have been compiled in time.
                let others = self.untried().filter(|_| evaluator.elapsed() < budget.time);
                // However wrong the ranking is, the winner must not be slower than the default.
                let due = generic
                    .take_if(|_| self.trials.len() + 1 >= round * budget.timings / budget.rounds);
                let due = due.filter(|&index| self.space.candidates[index].outcome.is_none());
                let next = due.or_else(|| self.most_promising(&self.surrogate, ready, EXPLORATION));
                let Some(index) =
                    next.or_else(|| self.most_promising(&self.surrogate, others, EXPLORATION))
                else {
                    break;
                };
                self.try_out(evaluator, index)?;
                let time = self.space.candidates[index].microseconds();
                if time
                    .zip(self.enough)
                    .is_some_and(|(time, enough)| time <= enough)
                {
                    return Ok(());
                }
            }
            if evaluator.elapsed() > budget.time && self.space.fastest().is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Times one candidate, unless it has been tried.
    pub fn try_out(&mut self, evaluator: &mut impl Evaluator, index: usize) -> Result<()> {
        if !self.inspected[index] && self.space.candidates[index].outcome.is_none() {
            self.inspect(evaluator, &[index], Duration::MAX);
        }
        if self.space.candidates[index].outcome.is_none() {
            self.space.candidates[index].outcome = Some(evaluator.time(self.space, index)?);
            self.trials.push(index);
            self.learn(index);
        }
        Ok(())
    }

    /// The generic profile, if it is still to be tried.
    fn generic(&self) -> Option<usize> {
        let is_generic = |&index: &usize| self.space.is_generic(&self.space.candidates[index]);
        self.untried().find(is_generic)
    }

    fn untried(&self) -> impl Iterator<Item = usize> {
        let candidates = &self.space.candidates;
        (0..candidates.len()).filter(|&index| candidates[index].outcome.is_none())
    }

    fn most_promising(
        &self,
        surrogate: &Surrogate,
        among: impl Iterator<Item = usize>,
        exploration: f64,
    ) -> Option<usize> {
        let bounds = among.map(|index| {
            (
                index,
                self.predicted[index] + surrogate.lower_bound(index, exploration),
            )
        });
        let (index, _) = bounds.min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(index)
    }

    /// Compiles a batch of candidates that rank well and differ from each other, and the generic
    /// one if it will be timed.
    fn shortlist(&mut self, evaluator: &mut impl Evaluator, budget: &Budget) {
        let mut assumed = self.surrogate.clone();
        let mut batch = Vec::new();
        let generic = self
            .generic()
            .filter(|&index| budget.timings > 0 && !self.inspected[index]);
        batch.extend(generic);
        while batch.len() < budget.shortlist {
            let fresh = |index: &usize| !self.inspected[*index] && !batch.contains(index);
            let Some(index) =
                self.most_promising(&assumed, self.untried().filter(fresh), EXPLORATION)
            else {
                break;
            };
            assumed.assume_mean(index);
            batch.push(index);
        }
        self.inspect(evaluator, &batch, budget.compile_time);
    }

    fn inspect(&mut self, evaluator: &mut impl Evaluator, batch: &[usize], compile_time: Duration) {
        for (index, inspection) in evaluator.inspect(self.space, batch, compile_time) {
            self.inspected[index] = true;
            match inspection {
                Ok(compiled) => self.space.candidates[index].compiled = Some(compiled),
                Err(failure) => self.space.candidates[index].outcome = Some(failure),
            }
            let candidate = &self.space.candidates[index];
            self.predicted[index] = self.ranker.microseconds(self.space, candidate).ln();
        }
    }

    fn learn(&mut self, index: usize) {
        match self.space.candidates[index].microseconds() {
            Some(time) => self
                .surrogate
                .observe(index, time.ln() - self.predicted[index]),
            None => self.surrogate.assume_mean(index),
        }
    }
}

/// The time at which the memory's peak leaves nothing to gain. There is none if the peak is a
/// guess, or if the problem is small enough for the cache to beat it.
fn floor(
    Space {
        machine, problem, ..
    }: &Space,
) -> Option<f64> {
    let sure = machine.bandwidth.is_some() && problem.demand.bytes > machine.cache_bytes;
    sure.then(|| roofline(machine, problem))
}

/// Replaces the outcomes of `batch` with those of a more careful timing.
pub(crate) fn retime(
    space: &mut Space,
    evaluator: &mut impl Evaluator,
    batch: &[usize],
) -> Result<()> {
    for (&index, outcome) in batch.iter().zip(evaluator.retime(space, batch)?) {
        space.candidates[index].outcome = Some(outcome);
    }
    Ok(())
}

/// Times the leaders again, so that noise does not pick the winner, and returns the winner.
/// A near tie goes to the `incumbent`.
pub fn finish(
    space: &mut Space,
    evaluator: &mut impl Evaluator,
    incumbent: Option<usize>,
) -> Result<Option<usize>> {
    let ratio = FINALIST_RATIO[usize::from(space.machine.cpu)];
    let mut finalists = Vec::new();
    // The least of many noisy timings is biased low, so others may lead after a second timing.
    for _ in 0..3 {
        let mut leaders: Vec<_> = space.timed().collect();
        leaders.sort_by(|a, b| a.1.total_cmp(&b.1));
        let Some(&(_, best)) = leaders
            .first()
            .filter(|(index, _)| !finalists.contains(index))
        else {
            break;
        };
        let contends = |&(rank, &(index, time)): &(usize, &(usize, f64))| {
            (rank < FINALISTS || Some(index) == incumbent) && time <= ratio * best
        };
        let contenders = leaders.iter().enumerate().filter(contends);
        let batch: Vec<_> = contenders.map(|(_, &(index, _))| index).collect();
        retime(space, evaluator, &batch)?;
        finalists.extend(batch);
    }
    let handicapped = finalists.into_iter().filter_map(|index| {
        let margin = if Some(index) == incumbent {
            1.0
        } else {
            MARGIN
        };
        Some((index, margin * space.candidates[index].microseconds()?))
    });
    let winner = handicapped.min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(winner.map(|(index, _)| index))
}
