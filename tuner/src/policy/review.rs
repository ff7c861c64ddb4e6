//! When a program that keeps running is timed, and what follows if it is slow.

use vcl_generator::templates::estimate::{Demand, Hardware};
use vcl_generator::templates::workload::Engine;
use vcl_generator::{Elem, Family, templates};

use super::settings::Mode;
use crate::search::Budget;
use crate::tuner::is_trivial;
use crate::{Decision, Machine, Origin};

/// The seconds that a launch and a wait add to a call that is timed alone, on a GPU and on a CPU.
const OVERHEADS: [f64; 2] = [30e-6, 300e-6];

/// A program is first timed once its calls must have taken this many seconds.
const FIRST_LOOK: f64 = 0.1;

/// The user is told of a program that has taken this many seconds, at so many times its roofline.
const TOLD: (f64, f64) = (5.0, 3.0);

/// A program is searched once it has taken this many times a quick search's time, at so many times its roofline.
const SEARCHED: (f64, f64) = (10.0, 1.25);

/// What is known of how fast a decision runs. All times are in seconds.
#[derive(Clone, Debug)]
pub struct Review {
    /// A call's time at the roofline.
    pub floor: f64,
    /// The least that a call has taken.
    pub fastest: f64,
    /// A call that takes longer is slow.
    limit: f64,
    /// What slow calls may take in all before anything is done.
    patience: f64,
}

/// What to do about a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing, ever.
    Leave,
    /// Time the call of this number.
    TimeCall(u64),
    /// It is slow, and has run for long.
    Slow,
}

/// The seconds that each of a decision's steps takes at the roofline of the engine that it runs on.
pub(super) fn rooflines(decision: &Decision, hardware: &Hardware) -> impl Iterator<Item = f64> {
    decision.nests().map(|(nest, choice)| {
        let workload =
            choice.and_then(|it| templates::workload(&it.profile, nest, &decision.target).ok());
        1e-6 * hardware.roofline(
            &Demand::without_sparsity(nest),
            workload.map_or(Engine::Lanes, |it| it.engine),
        )
    })
}

impl Review {
    /// `None` if a search could change nothing, or if the roofline says nothing of its time.
    pub(super) fn of(decision: &Decision, machine: &Machine, mode: Mode) -> Option<Self> {
        if mode == Mode::Off || decision.is_bundled || !decision.plan.loops.is_empty() {
            return None;
        }
        let (target, mut untimed) = (&decision.target, 0);
        for (nest, choice) in decision.nests() {
            let (choice, body) = (choice?, &nest.body);
            let takes_many_passes = matches!(
                body.family(),
                Family::Sort | Family::Scatter | Family::Panel | Family::Pair
            );
            let has_slow_doubles = !machine.cpu && target.capabilities.f64_slowdown != Some(2);
            if takes_many_passes || body.elem() == Elem::F64 && has_slow_doubles {
                return None;
            }
            untimed += u32::from(
                matches!(choice.origin, Origin::Predicted | Origin::Generic) && !is_trivial(nest),
            );
        }
        let floor = rooflines(decision, &machine.hardware()).sum();
        let search = Budget::quick_time(machine).as_secs_f64() * f64::from(untimed);
        let (patience, factor) = match mode {
            Mode::Adapt => (SEARCHED.0 * search, SEARCHED.1),
            _ => TOLD,
        };
        let overhead = OVERHEADS[usize::from(machine.cpu)] * decision.plan.steps.len() as f64;
        (untimed > 0).then_some(Self {
            floor,
            fastest: f64::INFINITY,
            limit: factor * floor + overhead,
            patience,
        })
    }

    /// The same with every call slow, and no patience.
    pub fn impatient(self) -> Self {
        Self {
            limit: 0.0,
            patience: 0.0,
            ..self
        }
    }

    /// The number of the first call to time.
    pub fn first_look(&self) -> u64 {
        (FIRST_LOOK.min(self.patience) / self.limit) as u64
    }

    /// Learns the time of the call of some number. One timing alone convicts nothing.
    pub fn observe(&mut self, call: u64, seconds: f64) -> Verdict {
        let is_first = self.fastest.is_infinite();
        self.fastest = self.fastest.min(seconds);
        let due = (self.patience / self.fastest).ceil() as u64;
        if self.fastest < self.limit {
            Verdict::Leave
        } else if is_first || call < due {
            Verdict::TimeCall(due.max(call + 1))
        } else {
            Verdict::Slow
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Leave, Slow, TimeCall};
    use super::*;

    fn verdicts<const N: usize>(timings: [(u64, f64); N]) -> [Verdict; N] {
        let mut review = Review {
            floor: 0.125,
            fastest: f64::INFINITY,
            limit: 0.25,
            patience: 16.0,
        };
        timings.map(|(call, seconds)| review.observe(call, seconds))
    }

    #[test]
    fn only_a_program_that_is_slow_each_time_and_has_run_for_long_is_slow() {
        assert_eq!(verdicts([(8, 0.2)]), [Leave]);
        assert_eq!(verdicts([(8, 0.5), (32, 0.6)]), [TimeCall(32), Slow]);
        // The first timing was disturbed.
        assert_eq!(verdicts([(8, 9.0), (9, 0.2)]), [TimeCall(9), Leave]);
        assert_eq!(
            verdicts([(8, 9.0), (9, 0.5), (32, 0.5)]),
            [TimeCall(9), TimeCall(32), Slow]
        );
    }
}
