//! Times samples of spaces, as data for training and for evaluation.

use std::fs::File;
use std::io;
use std::time::Instant;

use vcl_generator::plan::Fusion;
use vcl_generator::{Family, Nest, Profile, Program, Target, plan, templates};

use crate::decision::nests;
use crate::measure::DeviceEvaluator;
use crate::search::{finish, retime};
use crate::space::digest;
use crate::tuner::{ProfileSpace, is_trivial};
use crate::{Error, Event, Policy, Result, Session, Tuner};

/// A model learns most from the candidates that it might choose, so those are drawn more often.
/// One whose predicted time has a logarithm greater by this is `e` times less likely to be drawn.
const DRAW_SPREAD: f64 = 0.15;
/// The most by which noise is taken to multiply a timing.
const NOISE: f64 = 2.0;
/// Among this many candidates with the best predictions, a slow timing is checked by another.
const TOP_RANKED: usize = 16;
/// A timing counts as slow if it is more than this many times the best.
const SLOW_RATIO: f64 = 1.25;

/// Which of a space's candidates to try, and for how long.
#[derive(Clone, Debug)]
pub struct Sampling {
    /// The families whose spaces are sampled; all of them if this is empty.
    pub families: Vec<Family>,
    /// With `[part, parts]`, only that part of the sample is compiled, and nothing is timed.
    /// Candidates that share code fall in one part.
    pub compile_only: Option<[u64; 2]>,
    /// The most candidates of a space.
    pub profiles: usize,
    /// Fixes which. Spaces of one statement draw the same ones, and so share their binaries.
    pub seed: u64,
    /// Whether to time every contender again, and not only the leaders.
    pub thorough: bool,
    /// No candidate is started after this.
    pub deadline: Option<Instant>,
}

impl Sampling {
    /// Whether the deadline is still ahead.
    pub fn has_time(&self) -> bool {
        self.deadline
            .is_none_or(|deadline| Instant::now() < deadline)
    }

    /// A candidate's place in the draw: its predicted time's logarithm, less Gumbel noise that
    /// is the same at every shape.
    fn place(&self, nest: &Nest, profile: &Profile, microseconds: f64) -> f64 {
        let text = format!("{} {:?} {profile}", self.seed, nest.statements);
        let lot = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        let uniform = (lot as f64 + 1.0) / u64::MAX as f64;
        microseconds.ln() + DRAW_SPREAD * (-uniform.ln()).ln()
    }
}

impl Policy {
    /// For each nest of a program's most fused plan, tries and records a sample of candidates: the
    /// generic one among them, and none that was recorded before. Stores no winner. Returns how
    /// many it tried in each space.
    pub fn collect(
        &self,
        program: &Program,
        sampling: &Sampling,
        session: &Session<'_>,
    ) -> Result<Vec<usize>> {
        let Some(tuner) = self.tuner() else {
            return Ok(Vec::new());
        };
        let (target, families) = (self.target(), &sampling.families);
        let is_wanted = |nest: &&Nest| {
            (families.is_empty() || families.contains(&nest.body.family()))
                && templates::generic(nest, target).is_ok()
        };
        let mut counts = Vec::new();
        for nest in nests(&plan(program, target, Fusion::Resident)).filter(is_wanted) {
            let count = match sampling.compile_only {
                Some(shard) => tuner.precompile(nest, target, sampling, shard, session),
                None => tuner.collect(nest, target, sampling, session),
            };
            match count {
                Err(Error::Runtime(error)) if !tuner.device.is_lost() => {
                    eprintln!(
                        "warning: leaving out `{}`: {error}",
                        nest.statements.join("; ")
                    );
                }
                count => counts.push(count?),
            }
        }
        Ok(counts)
    }
}

impl Tuner {
    fn sample(&self, nest: &Nest, target: &Target, sampling: &Sampling) -> Result<ProfileSpace> {
        let mut profiles = templates::space(nest, target);
        if is_trivial(nest) || profiles.len() < 2 {
            profiles.clear();
        }
        let mut space = self.blank_space(&profiles, nest, target)?;
        if profiles.len() > sampling.profiles {
            let ranker = self.ranker();
            let place = |candidate, profile| match space.is_generic(candidate) {
                true => f64::NEG_INFINITY,
                false => {
                    let time = ranker.microseconds(&space, candidate);
                    sampling.place(nest, profile, time)
                }
            };
            let mut drawn: Vec<_> = (space.candidates.iter().zip(&profiles))
                .map(|(candidate, profile)| (place(candidate, profile), candidate, profile))
                .collect();
            drawn.sort_by(|a, b| a.0.total_cmp(&b.0));
            let drawn = drawn.into_iter().take(sampling.profiles);
            (space.candidates, profiles) = drawn
                .map(|(_, candidate, profile)| (candidate.clone(), profile.clone()))
                .unzip();
        }
        Ok(self.recall(space, profiles))
    }

    /// Tries and records a sample of a nest's candidates. Returns how many it tried.
    fn collect(
        &self,
        nest: &Nest,
        target: &Target,
        sampling: &Sampling,
        session: &Session<'_>,
    ) -> Result<usize> {
        let ProfileSpace {
            mut space,
            profiles,
            id,
        } = self.sample(nest, target, sampling)?;
        let untried = self.untried_in_order(&space);
        if untried.is_empty() || !sampling.has_time() {
            return Ok(0);
        }
        (session.observer)(Event::Space {
            title: space.problem.title(),
            trials: untried.len(),
        });
        let mut evaluator =
            DeviceEvaluator::new(self.compiler(nest, target, session), &profiles, &id, true);
        let mut _turn = None;
        if !self.machine.cpu {
            evaluator.warm(&untried, &|| sampling.has_time())?;
            evaluator.set_up()?;
            _turn = self.take_turn().ok();
        }
        evaluator.sweep(&mut space, &untried, &|| sampling.has_time())?;
        let ranked = self.by_prediction(&space, space.timed().map(|(index, _)| index));
        let with_time = |index: usize| Some((index, space.candidates[index].microseconds()?));
        let ranked: Vec<_> = ranked.into_iter().filter_map(with_time).collect();
        retime(
            &mut space,
            &mut evaluator,
            &doubtful(&ranked, sampling.thorough),
        )?;
        if !sampling.thorough {
            finish(&mut space, &mut evaluator, None)?;
        }
        self.check_store()?;
        let tried = |&&index: &&usize| space.candidates[index].outcome.is_some();
        Ok(untried.iter().filter(tried).count())
    }

    /// Waits until no other process of this machine is collecting timings on the device, and keeps
    /// them waiting until the file is dropped.
    fn take_turn(&self) -> io::Result<File> {
        // A job's first GPU has the same id whichever the scheduler gives it.
        let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
        let name = digest(&format!("{} {visible}", self.machine.name));
        let path = std::env::temp_dir().join(format!("vcl-collect-{name}.lock"));
        let file = File::options().append(true).create(true).open(path)?;
        file.lock().map(|()| file)
    }

    /// Compiles one part of what [`Tuner::collect`] would try. Returns how many it compiled.
    fn precompile(
        &self,
        nest: &Nest,
        target: &Target,
        sampling: &Sampling,
        [part, parts]: [u64; 2],
        session: &Session<'_>,
    ) -> Result<usize> {
        let ProfileSpace {
            space,
            profiles,
            id,
        } = self.sample(nest, target, sampling)?;
        if !sampling.has_time() {
            return Ok(0);
        }
        let evaluator =
            DeviceEvaluator::new(self.compiler(nest, target, session), &profiles, &id, true);
        let is_mine = |&index: &usize| {
            space.candidates[index].outcome.is_none()
                && evaluator.code_number(index) % parts == part
        };
        let mine: Vec<_> = (0..profiles.len()).filter(is_mine).collect();
        evaluator.warm(&mine, &|| sampling.has_time())
    }

    pub(crate) fn check_store(&self) -> Result<()> {
        match self.store.is_durable() {
            true => Ok(()),
            false => Err(Error::Failed(
                "the measurements cannot be stored".to_owned(),
            )),
        }
    }
}

/// Which candidates to time again, given each one's position and time in order of prediction.
/// One delayed timing of a top-ranked candidate misleads training most. `thorough` adds all those
/// that noise may have kept from winning.
fn doubtful(ranked: &[(usize, f64)], thorough: bool) -> Vec<usize> {
    let best = ranked
        .iter()
        .map(|&(_, time)| time)
        .fold(f64::MAX, f64::min);
    let is_doubtful = |&(rank, &(_, time)): &(usize, &(usize, f64))| {
        (rank < TOP_RANKED && time > SLOW_RATIO * best) || (thorough && time <= NOISE * best)
    };
    let doubtful = ranked.iter().enumerate().filter(is_doubtful);
    doubtful.map(|(_, &(index, _))| index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_candidate_is_timed_again_only_if_it_ranks_well() {
        let mut ranked: Vec<_> = (0..=TOP_RANKED).map(|index| (index, 10.0)).collect();
        (ranked[2].1, ranked[TOP_RANKED].1) = (500.0, 500.0);
        assert_eq!(doubtful(&ranked, false), [2]);
        assert_eq!(doubtful(&ranked, true), Vec::from_iter(0..TOP_RANKED));
    }
}
