//! Compares candidates that are timed in turns.
//!
//! A shared CPU's speed wanders by a tenth within seconds, which is more than good candidates
//! differ. So there they take many turns in random order, and each timing is judged against
//! those just before and after it.

/// The turns that each candidate takes on a GPU, and the fewest on a CPU.
const FEWEST_ROUNDS: usize = 3;
/// The most turns on a CPU.
const MOST_ROUNDS: usize = 15;
/// On a CPU, a candidate takes as many turns as fit in this many microseconds.
const CPU_BUDGET: f64 = 500e3;
/// The timings on either side of one that tell the machine's speed at that moment.
const NEIGHBOURS: usize = 3;
/// How many times the candidates' speeds and the machine's are estimated from each other.
const PASSES: usize = 8;

/// An order of turns for some candidates, which are numbered from 0.
pub(super) struct Interleaving {
    pub order: Vec<usize>,
    candidates: usize,
    /// Whether the machine's speed changes while they are timed.
    wanders: bool,
}

impl Interleaving {
    /// The turns of candidates whose launches take about `microseconds`.
    pub fn new(candidates: usize, microseconds: f64, cpu: bool) -> Self {
        let rounds = match cpu {
            true => ((CPU_BUDGET / microseconds) as usize).clamp(FEWEST_ROUNDS, MOST_ROUNDS),
            false => FEWEST_ROUNDS,
        };
        let mut order: Vec<_> = (0..rounds).flat_map(|_| 0..candidates).collect();
        if cpu {
            let mut random = fastrand::Rng::with_seed(0);
            let rounds = order.chunks_mut(candidates.max(1));
            rounds.for_each(|round| random.shuffle(round));
        }
        Self {
            order,
            candidates,
            wanders: cpu,
        }
    }

    /// Each candidate's time at the machine's usual speed, from the times of the turns. Turns
    /// with no positive time are left out, and a candidate with only such gets NaN.
    pub fn settle(&self, times: &[f64]) -> Vec<f64> {
        let turns = self.order.iter().copied().zip(times.iter().copied());
        let turns: Vec<_> = turns.filter(|&(_, time)| time > 0.0).collect();
        let mut settled = self.typical(turns.iter().copied());
        for _ in 0..if self.wanders { PASSES } else { 0 } {
            let excess = |&(candidate, time): &(usize, f64)| time / settled[candidate];
            let excesses: Vec<_> = turns.iter().map(excess).collect();
            let slowness = |turn: usize| {
                let near = turn.saturating_sub(NEIGHBOURS)..turns.len().min(turn + NEIGHBOURS + 1);
                let others = near.filter(|&other| other != turn || turns.len() == 1);
                middle(others.map(|other| excesses[other]).collect())
            };
            let slownesses: Vec<_> = (0..turns.len()).map(slowness).collect();
            let usual = middle(slownesses.clone());
            let corrected = turns.iter().zip(slownesses);
            settled = self.typical(
                corrected.map(|(&(candidate, time), slow)| (candidate, time * usual / slow)),
            );
        }
        settled
    }

    fn typical(&self, turns: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut times = vec![Vec::new(); self.candidates];
        turns.for_each(|(candidate, time)| times[candidate].push(time));
        times.into_iter().map(middle).collect()
    }
}

/// The mean of the middle third, which of three values is their median. NaN of none.
fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let kept = &values[values.len() / 3..values.len() - values.len() / 3];
    kept.iter().sum::<f64>() / kept.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wandering_machine_hides_no_difference_of_a_percent() {
        let truth = |candidate: usize| 100.0 + candidate as f64;
        let turns = Interleaving::new(20, 100.0, true);
        let timing = |(turn, &candidate): (usize, &usize)| {
            let interruption = if turn % 17 == 0 { 3.0 } else { 1.0 };
            truth(candidate) * (1.2 + 0.2 * (turn as f64 / 25.0).sin()) * interruption
        };
        let times: Vec<_> = turns.order.iter().enumerate().map(timing).collect();
        assert!(turns.settle(&times).is_sorted());
        let uncorrected = Interleaving {
            wanders: false,
            ..turns
        };
        assert!(!uncorrected.settle(&times).is_sorted());
    }

    #[test]
    fn long_launches_take_few_turns() {
        let turns = |microseconds| Interleaving::new(2, microseconds, true).order.len();
        assert_eq!([100.0, 100e3, 2e6].map(turns), [30, 10, 6]);
    }

    #[test]
    fn a_steady_machine_gives_medians_and_failed_turns_are_left_out() {
        let nan = f64::NAN;
        let settled =
            Interleaving::new(3, 5.0, false).settle(&[5.0, 2.0, nan, 9.0, nan, 0.0, 4.0, 4.0, nan]);
        assert_eq!(settled[..2], [5.0, 3.0]);
        assert!(settled[2].is_nan());
    }
}
