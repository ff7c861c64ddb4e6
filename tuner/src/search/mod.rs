//! The search: cheap tiers shortlist, compiled tiers re-rank, and timings feed back.

mod belief;
mod budget;
mod replay;
mod score;

use std::sync::Arc;
use std::time::Duration;

use self::belief::Belief;
pub use self::budget::{Budget, Effort};
pub use self::replay::Replay;
pub use self::score::{Score, fixed_profile_shares, random_trials};
use crate::rank::roofline;
use crate::{Compiled, Outcome, Ranker, Result, Space};

/// How many deviations of benefit the doubt gets, when shortlisting and when timing.
const OPTIMISM: f64 = 1.0;
/// If compiling leaves the whole shortlist this far behind another candidate, in the logarithm of
/// the predicted time, as when all of it spills, a prediction draws up a second.
const LETDOWN: f64 = 0.1;
/// A challenger must be this much faster than the incumbent.
const MARGIN: f64 = 1.01;
/// At most this many candidates are timed again, if within [`CONTENTION`] of the fastest.
const FINALISTS: usize = 5;
/// On a GPU, and on a CPU, whose first timings are rougher.
const CONTENTION: [f64; 2] = [1.15, 1.5];

/// Where candidates are compiled and timed: a device, or a recording of one.
pub trait Lab {
    /// Compiles candidates in parallel. After `patience` it starts no more, and leaves out
    /// those not started.
    fn inspect(&mut self, space: &Space, batch: &[usize], patience: Duration) -> Vec<Inspection>;

    /// Verifies and times a candidate.
    fn time(&mut self, space: &Space, index: usize) -> Result<Outcome>;

    /// Times candidates again, in turns and with more care.
    fn retime(&mut self, space: &Space, finalists: &[usize]) -> Result<Vec<Outcome>>;

    /// The time spent so far.
    fn elapsed(&self) -> Duration;
}

/// A candidate's position, and its features or why it has none.
pub type Inspection = (usize, Result<Arc<Compiled>, Outcome>);

/// A search of one space, which it fills in with what it learns.
pub struct Search<'a> {
    space: &'a mut Space,
    ranker: &'a Ranker,
    /// The logarithm of each candidate's predicted time.
    predicted: Vec<f64>,
    inspected: Vec<bool>,
    belief: Belief,
    /// A time, in microseconds, that ends the search.
    enough: Option<f64>,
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
            belief: Belief::new(space, spread),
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
    pub fn predict(&mut self, lab: &mut impl Lab, budget: &Budget) -> Option<usize> {
        let mut favourite = None;
        for _ in 0..budget.rounds {
            self.shortlist(lab, budget);
            let usable = self.untried().filter(|&index| self.inspected[index]);
            favourite = self.most_hopeful(&self.belief, usable, 0.0);
            let holds_up = |index: usize| {
                let mut others = self.untried().map(|other| self.predicted[other]);
                others.all(|other| self.predicted[index] <= other + LETDOWN)
            };
            if favourite.is_some_and(holds_up) {
                break;
            }
        }
        favourite
    }

    /// Times the most hopeful candidates, one by one, until the roofline or the budget's end.
    pub fn explore(&mut self, lab: &mut impl Lab, budget: &Budget) -> Result<()> {
        let mut generic = self.generic();
        for round in 1..=budget.rounds {
            self.shortlist(lab, budget);
            while self.trials.len() < round * budget.timings / budget.rounds {
                let ready = self.untried().filter(|&index| self.inspected[index]);
                // Few cores may not have compiled enough of the shortlist.
                let others = self.untried().filter(|_| lab.elapsed() < budget.time);
                // However wrong the ranking is, the winner must not be slower than the default.
                let owed = generic
                    .take_if(|_| self.trials.len() + 1 >= round * budget.timings / budget.rounds);
                let owed = owed.filter(|&index| self.space.candidates[index].outcome.is_none());
                let next = owed.or_else(|| self.most_hopeful(&self.belief, ready, OPTIMISM));
                let Some(index) =
                    next.or_else(|| self.most_hopeful(&self.belief, others, OPTIMISM))
                else {
                    break;
                };
                self.try_out(lab, index)?;
                let time = self.space.candidates[index].microseconds();
                if time
                    .zip(self.enough)
                    .is_some_and(|(time, enough)| time <= enough)
                {
                    return Ok(());
                }
            }
            if lab.elapsed() > budget.time && self.space.fastest().is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Times one candidate, unless it has been tried.
    pub fn try_out(&mut self, lab: &mut impl Lab, index: usize) -> Result<()> {
        if !self.inspected[index] && self.space.candidates[index].outcome.is_none() {
            self.inspect(lab, &[index], Duration::MAX);
        }
        if self.space.candidates[index].outcome.is_none() {
            self.space.candidates[index].outcome = Some(lab.time(self.space, index)?);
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

    fn most_hopeful(
        &self,
        belief: &Belief,
        among: impl Iterator<Item = usize>,
        optimism: f64,
    ) -> Option<usize> {
        let hopes =
            among.map(|index| (index, self.predicted[index] + belief.hope(index, optimism)));
        let (index, _) = hopes.min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(index)
    }

    /// Compiles a batch of candidates that rank well and differ from each other, and the generic
    /// one if it will be timed.
    fn shortlist(&mut self, lab: &mut impl Lab, budget: &Budget) {
        let mut supposed = self.belief.clone();
        let mut batch = Vec::new();
        let generic = self
            .generic()
            .filter(|&index| budget.timings > 0 && !self.inspected[index]);
        batch.extend(generic);
        while batch.len() < budget.shortlist {
            let fresh = |index: &usize| !self.inspected[*index] && !batch.contains(index);
            let Some(index) = self.most_hopeful(&supposed, self.untried().filter(fresh), OPTIMISM)
            else {
                break;
            };
            supposed.suppose(index);
            batch.push(index);
        }
        self.inspect(lab, &batch, budget.patience);
    }

    fn inspect(&mut self, lab: &mut impl Lab, batch: &[usize], patience: Duration) {
        for (index, inspection) in lab.inspect(self.space, batch, patience) {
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
                .belief
                .observe(index, time.ln() - self.predicted[index]),
            None => self.belief.suppose(index),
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
    let sure = machine.bandwidth.is_some() && problem.bytes > machine.cache_bytes;
    sure.then(|| roofline(machine, problem, 2))
}

/// Replaces the outcomes of `batch` with those of a more careful timing.
pub(crate) fn retime(space: &mut Space, lab: &mut impl Lab, batch: &[usize]) -> Result<()> {
    for (&index, outcome) in batch.iter().zip(lab.retime(space, batch)?) {
        space.candidates[index].outcome = Some(outcome);
    }
    Ok(())
}

/// Times the leaders again, so that noise does not pick the winner, and returns the winner.
/// A near tie goes to the `incumbent`.
pub fn finish(
    space: &mut Space,
    lab: &mut impl Lab,
    incumbent: Option<usize>,
) -> Result<Option<usize>> {
    let contention = CONTENTION[usize::from(space.machine.cpu)];
    let mut finalists = Vec::new();
    // Finalists' second times are often slower than their lucky first, and then others lead.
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
            (rank < FINALISTS || Some(index) == incumbent) && time <= contention * best
        };
        let contenders = leaders.iter().enumerate().filter(contends);
        let batch: Vec<_> = contenders.map(|(_, &(index, _))| index).collect();
        retime(space, lab, &batch)?;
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
