//! Times samples of spaces, as data for training and for evaluation.

use std::time::Instant;

use vcl_generator::{Group, Profile, Target, templates};

use crate::lab::DeviceLab;
use crate::search::{Lab, finish};
use crate::tuner::{Field, is_trivial};
use crate::{Error, Event, Result, Session, Space, Tuner};

/// A model learns most from the candidates that it might choose. One that is predicted to be
/// slower by this logarithm is `e` times less likely to be drawn.
const DRAW_SPREAD: f64 = 0.15;
/// A candidate this many times slower than the best is no contender, however noisy its timing.
const CONTENTION: f64 = 1.5;

/// Which of a space's candidates to try, and for how long.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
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

    /// A candidate's random number, which is the same at every shape.
    fn lot(&self, group: &Group, profile: &Profile) -> u64 {
        let text = format!("{} {:?} {profile}", self.seed, group.statements);
        xxhash_rust::xxh3::xxh3_64(text.as_bytes())
    }

    /// A candidate's place in the draw: its predicted time's logarithm, less Gumbel noise.
    fn place(&self, group: &Group, profile: &Profile, microseconds: f64) -> f64 {
        let uniform = (self.lot(group, profile) as f64 + 1.0) / u64::MAX as f64;
        microseconds.ln() + DRAW_SPREAD * (-uniform.ln()).ln()
    }
}

impl Tuner {
    fn sample(&self, group: &Group, target: &Target, sampling: &Sampling) -> Result<Field> {
        let profiles = match is_trivial(group) {
            true => Vec::new(),
            false => templates::space(group, target),
        };
        let generic = templates::generic(group, target)?;
        let space = self.blank_space(&profiles, group, target)?;
        let place = |(profile, candidate): (Profile, _)| {
            let time = self.ranker().microseconds(&space, candidate);
            let place = match profile == generic {
                true => f64::NEG_INFINITY,
                false => sampling.place(group, &profile, time),
            };
            (place, profile)
        };
        let mut drawn: Vec<_> = profiles
            .into_iter()
            .zip(&space.candidates)
            .map(place)
            .collect();
        drawn.sort_by(|a, b| a.0.total_cmp(&b.0));
        let drawn = drawn.into_iter().take(sampling.profiles);
        self.field_of(drawn.map(|(_, profile)| profile).collect(), group, target)
    }

    /// Tries and records a sample of a group's candidates, the generic one among them, leaving
    /// out those recorded before. Stores no winner. Returns how many it tried.
    pub fn collect(
        &self,
        group: &Group,
        target: &Target,
        sampling: &Sampling,
        session: &Session<'_>,
    ) -> Result<usize> {
        let Field {
            mut space,
            profiles,
            id,
        } = self.sample(group, target, sampling)?;
        let untried = self.untried_in_order(&space);
        if untried.is_empty() || !sampling.has_time() {
            return Ok(0);
        }
        (session.observer)(Event::Space {
            title: space.problem.title(),
            trials: untried.len(),
        });
        let mut lab = DeviceLab::new(self.workshop(group, target, session), &profiles, &id, true);
        lab.sweep(&mut space, &untried, &|| sampling.has_time())?;
        if sampling.thorough {
            retime_contenders(&mut space, &mut lab)?;
        }
        finish(&mut space, &mut lab, None)?;
        self.check_store()?;
        let tried = |&&index: &&usize| space.candidates[index].outcome.is_some();
        Ok(untried.iter().filter(tried).count())
    }

    /// Compiles part `shard[0]` of `shard[1]` of what [`Tuner::collect`] would try, and runs
    /// nothing. A profile falls in the same part at every shape. Returns how many it compiled.
    pub fn precompile(
        &self,
        group: &Group,
        target: &Target,
        sampling: &Sampling,
        [part, parts]: [u64; 2],
        session: &Session<'_>,
    ) -> Result<usize> {
        let Field {
            space,
            profiles,
            id,
        } = self.sample(group, target, sampling)?;
        let is_mine = |&index: &usize| {
            space.candidates[index].outcome.is_none()
                && sampling.lot(group, &profiles[index]) % parts == part
        };
        let mine: Vec<_> = (0..profiles.len()).filter(is_mine).collect();
        if !sampling.has_time() {
            return Ok(0);
        }
        let lab = DeviceLab::new(self.workshop(group, target, session), &profiles, &id, true);
        Ok(lab.warm(&mine, &|| sampling.has_time()))
    }

    fn check_store(&self) -> Result<()> {
        match self.store.is_durable() {
            true => Ok(()),
            false => Err(Error::Failed(
                "the measurements cannot be stored".to_owned(),
            )),
        }
    }
}

fn retime_contenders(space: &mut Space, lab: &mut impl Lab) -> Result<()> {
    let best = space.fastest().map_or(0.0, |(_, time)| time);
    let contenders = space.timed().filter(|&(_, time)| time <= CONTENTION * best);
    let batch: Vec<_> = contenders.map(|(index, _)| index).collect();
    for (&index, outcome) in batch.iter().zip(lab.retime(space, &batch)?) {
        space.candidates[index].outcome = Some(outcome);
    }
    Ok(())
}
