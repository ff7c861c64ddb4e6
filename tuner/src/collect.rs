//! Times samples of spaces, as data for training and for evaluation.

use std::time::Instant;

use vcl_generator::{Group, Profile, Target, templates};

use crate::lab::DeviceLab;
use crate::search::finish;
use crate::space::digest;
use crate::tuner::{Field, is_trivial};
use crate::{Error, Event, Result, Session, Tuner};

/// Which of a space's candidates to try, and for how long.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// The most candidates of a space.
    pub profiles: usize,
    /// Fixes which. Spaces of one statement draw the same ones, and so share their binaries.
    pub seed: u64,
    /// No candidate is started after this.
    pub deadline: Option<Instant>,
}

impl Sampling {
    /// Whether the deadline is still ahead.
    pub fn has_time(&self) -> bool {
        self.deadline
            .is_none_or(|deadline| Instant::now() < deadline)
    }

    /// A candidate's place in the draw.
    fn lot(&self, group: &Group, profile: &Profile) -> String {
        digest(&format!("{} {:?} {profile}", self.seed, group.statements))
    }
}

impl Tuner {
    fn sample(&self, group: &Group, target: &Target, sampling: &Sampling) -> Result<Field> {
        let mut profiles = match is_trivial(group) {
            true => Vec::new(),
            false => templates::space(group, target),
        };
        let generic = templates::generic(group, target)?;
        profiles.sort_by_cached_key(|profile| (*profile != generic, sampling.lot(group, profile)));
        profiles.truncate(sampling.profiles);
        self.field_of(profiles, group, target)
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
            let lot = sampling.lot(group, &profiles[index]);
            let number = u128::from_str_radix(&lot, 16).unwrap_or(0);
            space.candidates[index].outcome.is_none()
                && number % u128::from(parts) == u128::from(part)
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
