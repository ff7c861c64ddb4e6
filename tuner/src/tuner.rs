//! The sources of a choice on one device: its store, a prediction and a search.
//!
//! [`crate::Policy`] says which of them is asked, and in what order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use vcl_generator::{Nest, Profile, Settings, Target, templates};
use vcl_runtime::Device;

use crate::measure::{Compiler, DeviceEvaluator, compile, nothing_worked};
use crate::rank::Ceilings;
use crate::search::{Budget, Search, finish};
use crate::store::Store;
use crate::{
    Archive, Candidate, Choice, Database, Effort, Entry, Event, Machine, Origin, Problem, Ranker,
    Result, Session, Space, lock,
};

/// Stores, predicts and searches for one CUDA or OpenCL device.
pub struct Tuner {
    pub(crate) device: Device,
    /// What code is generated for, with TF32 off.
    pub(crate) target: Target,
    pub(crate) machine: Machine,
    pub(crate) store: Store,
    /// These two are read from the store when first needed, and again after each lesson.
    pub(crate) ranker: Mutex<Option<Arc<Ranker>>>,
    pub(crate) ceilings: Mutex<Option<Ceilings>>,
    /// Results that the application brought, which hold under any driver.
    embedded: Mutex<Vec<Entry>>,
}

/// A nest's space, with the profile of each candidate.
pub(crate) struct ProfileSpace {
    pub space: Space,
    pub profiles: Vec<Profile>,
    /// What the store knows the space by.
    pub id: String,
}

impl ProfileSpace {
    pub fn position(&self, profile: &Profile) -> Option<usize> {
        self.profiles.iter().position(|each| each == profile)
    }
}

pub(crate) fn candidate_of(profile: &Profile, nest: &Nest, target: &Target) -> Result<Candidate> {
    let params = profile.params().map(|(key, value)| (key.to_owned(), value));
    Ok(Candidate {
        profile: Settings {
            template: Some(profile.template.to_owned()),
            params: params.collect(),
        },
        derived: templates::workload(profile, nest, target)?,
        compiled: None,
        outcome: None,
    })
}

/// Whether a nest keeps its generic profile. It has so little to do that no profile is better than
/// another, or it is part of a factorisation, whose many sizes are to share a few kernels.
pub(crate) fn is_trivial(nest: &Nest) -> bool {
    let body = &nest.body;
    body.rank == 0
        || body.is_step
        || body.panel().is_some()
        || [nest.rows, nest.cols, nest.depth].contains(&0)
}

/// The candidates that were compiled, or that failed to be.
fn examined(space: Space) -> Vec<Candidate> {
    let was_compiled = |candidate: &Candidate| candidate.compiled.is_some() || candidate.failed();
    let mut candidates = space.candidates;
    candidates.retain(was_compiled);
    candidates.shrink_to_fit();
    candidates
}

impl Tuner {
    /// A tuner that keeps its results in the user's cache. It opens nothing yet.
    pub fn new(device: Device) -> Self {
        Self::with_store(device, Store::in_cache())
    }

    /// A tuner that keeps its results in `database`.
    pub fn with_database(device: Device, database: Database) -> Self {
        Self::with_store(device, Store::of(database))
    }

    fn with_store(device: Device, store: Store) -> Self {
        Self {
            machine: Machine::of(device.info()),
            target: device.info().target.clone(),
            device,
            store,
            ranker: Mutex::default(),
            ceilings: Mutex::default(),
            embedded: Mutex::default(),
        }
    }

    /// The same tuner, which ranks and stores as `machine` and generates code for `target` in place
    /// of its device's own. Tests use this to take up what another machine recorded.
    ///
    /// # Safety
    /// Kernels for `target` must be right on the device. Those for a CPU, for one, make unaligned
    /// vector accesses.
    pub unsafe fn standing_in_for(mut self, machine: Machine, target: Target) -> Self {
        (self.machine, self.target) = (machine, target);
        self
    }

    /// This device's tuned winners.
    pub fn winners(&self) -> Archive {
        let mut choices = self.store.read(Database::all_entries);
        choices.retain(|entry| self.is_winner(entry));
        Archive {
            choices,
            ..Archive::default()
        }
    }

    fn is_winner(&self, entry: &Entry) -> bool {
        entry.device == self.machine.device_key() && entry.microseconds.is_some()
    }

    /// Takes up exported winners for this process, and returns how many are for this device.
    pub fn embed(&self, archive: Archive) -> usize {
        let mut entries = archive.choices;
        entries.retain(|entry| self.is_winner(entry));
        let count = entries.len();
        let mut embedded = lock(&self.embedded);
        embedded.retain(|known| !entries.contains(known));
        embedded.extend(entries);
        count
    }

    /// Compiles a profile that has been chosen.
    pub(crate) fn compile(
        &self,
        profile: Profile,
        origin: Origin,
        nest: &Nest,
        target: &Target,
    ) -> Result<Choice> {
        Ok(Choice {
            module: Some(compile(&self.device, &profile, nest, target)?),
            profile,
            origin,
            replaces: None,
            examined: Vec::new(),
        })
    }

    /// Compiles the generic profile. A compiler may leave a kernel less room than the device's
    /// limits promise, and then this takes the generic profile of ever tighter limits.
    pub(crate) fn compile_generic(&self, nest: &Nest, target: &Target) -> Result<Choice> {
        let is_over_limits = |outcome: &Result<Choice>| {
            use vcl_runtime::Error::Build;
            matches!(
                outcome,
                Err(crate::Error::Runtime(Build {
                    over_limits: true,
                    ..
                }))
            )
        };
        let generic = templates::generic(nest, target)?;
        let first = self.compile(generic.clone(), Origin::Generic, nest, target);
        let mut tighter = target.clone();
        while is_over_limits(&first) && tighter.max_group_size > 1 {
            tighter.max_group_size /= 2;
            tighter.shared_bytes /= 2;
            let Ok(profile) = templates::generic(nest, &tighter) else {
                continue;
            };
            let outcome = self.compile(profile, Origin::Generic, nest, &tighter);
            if !is_over_limits(&outcome) {
                let replaces = Some(generic);
                return outcome.map(|choice| Choice { replaces, ..choice });
            }
        }
        first
    }

    /// What is kept under a key: tuned before predicted, then for this very shape first.
    pub(crate) fn entries(&self, key: &str, shape: &str) -> Vec<Entry> {
        let machine = self.machine.key();
        let mut entries = self.store.read(|database| database.entries(&machine, key));
        entries.extend(
            lock(&self.embedded)
                .iter()
                .filter(|entry| entry.key == key)
                .cloned(),
        );
        entries.sort_by_key(|entry| (entry.microseconds.is_none(), entry.shape != shape));
        entries
    }

    /// The stored profiles that fit a nest, in the order in which they are preferred.
    pub fn stored(&self, nest: &Nest, target: &Target) -> Vec<(Profile, Origin)> {
        let problem = Problem::of(nest, target);
        let fitting = |entry: Entry| {
            let profile = templates::resolve(&entry.choice.parse().ok()?, nest, target).ok()?;
            let origin = entry
                .microseconds
                .map_or(Origin::Predicted, |_| Origin::Tuned);
            Some((profile, origin))
        };
        let entries = self.entries(&problem.class_key(), &problem.shape());
        entries.into_iter().filter_map(fitting).collect()
    }

    pub(crate) fn entry(
        &self,
        problem: &Problem,
        choice: String,
        microseconds: Option<f64>,
    ) -> Entry {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        Entry {
            device: self.machine.device_key(),
            machine: self.machine.key(),
            key: problem.class_key(),
            shape: problem.shape(),
            statements: problem.statements.clone(),
            elem: problem.elem.clone(),
            choice,
            microseconds,
            made: now.unwrap_or_default().as_millis() as i64,
        }
    }

    /// Stores a profile for a class of problems. One with no time is a prediction.
    pub(crate) fn keep(&self, problem: &Problem, profile: &Profile, microseconds: Option<f64>) {
        let entry = self.entry(problem, profile.to_string(), microseconds);
        self.store.write(|database| database.put_entry(&entry));
    }

    /// The nest's space, with what earlier searches of these very sizes found.
    pub(crate) fn profile_space(&self, nest: &Nest, target: &Target) -> Result<ProfileSpace> {
        let profiles = templates::space(nest, target);
        Ok(self.recall(self.blank_space(&profiles, nest, target)?, profiles))
    }

    /// The space of `profiles`, with nothing compiled or timed.
    pub(crate) fn blank_space(
        &self,
        profiles: &[Profile],
        nest: &Nest,
        target: &Target,
    ) -> Result<Space> {
        let candidates = profiles
            .iter()
            .map(|profile| candidate_of(profile, nest, target));
        Ok(Space {
            machine: self.described(),
            problem: Problem::of(nest, target),
            candidates: candidates.collect::<Result<_>>()?,
        })
    }

    /// Fills a blank space with what the store knows of its candidates.
    pub(crate) fn recall(&self, mut space: Space, profiles: Vec<Profile>) -> ProfileSpace {
        let id = space.id();
        let tried = self
            .store
            .read(|database| database.samples(&space))
            .into_iter()
            .rev();
        let mut tried: HashMap<_, _> = tried.map(|known| (known.profile.clone(), known)).collect();
        for candidate in &mut space.candidates {
            if let Some(known) = tried.remove(&candidate.profile) {
                (candidate.compiled, candidate.outcome) = (known.compiled, known.outcome);
            }
        }
        ProfileSpace {
            space,
            profiles,
            id,
        }
    }

    pub(crate) fn compiler<'a>(
        &'a self,
        nest: &'a Nest,
        target: &'a Target,
        session: &'a Session<'a>,
    ) -> Compiler<'a> {
        Compiler {
            device: &self.device,
            machine: &self.machine,
            store: &self.store,
            session,
            nest,
            target,
            with_statics: true,
        }
    }

    /// The profile that features favour, if any candidate compiles. Earlier timings are ignored,
    /// but a candidate that failed before is left out.
    pub(crate) fn predict(
        &self,
        candidates: ProfileSpace,
        nest: &Nest,
        target: &Target,
        session: &Session<'_>,
    ) -> Option<Choice> {
        let ProfileSpace {
            mut space,
            profiles,
            id,
        } = candidates;
        for candidate in space.candidates.iter_mut().filter(|each| !each.failed()) {
            candidate.outcome = None;
        }
        let ranker = self.ranker();
        let compiler = Compiler {
            // An explanation shows the static tier even where no prediction reads it.
            with_statics: ranker.reads_statics() || session.is_read_only(),
            ..self.compiler(nest, target, session)
        };
        let mut evaluator = DeviceEvaluator::new(compiler, &profiles, &id, false);
        let budget = Budget::predict(&space);
        let index = Search::new(&mut space, &ranker).predict(&mut evaluator, &budget)?;
        Some(Choice {
            profile: profiles[index].clone(),
            origin: Origin::Predicted,
            module: Some(evaluator.module(index).ok()?),
            replaces: None,
            examined: examined(space),
        })
    }

    /// Searches with timings, and stores the winner. Returns it, with its time in microseconds.
    pub(crate) fn search(
        &self,
        nest: &Nest,
        target: &Target,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<(Choice, f64)> {
        templates::generic(nest, target)?;
        let mut candidates = self.profile_space(nest, target)?;
        let stored = self.stored(nest, target);
        let incumbent = stored
            .first()
            .and_then(|(profile, _)| candidates.position(profile));
        let ProfileSpace {
            space,
            profiles,
            id,
        } = &mut candidates;
        let mut evaluator =
            DeviceEvaluator::new(self.compiler(nest, target, session), profiles, id, true);
        let budget = match effort {
            Effort::Quick => Some(Budget::quick(space)),
            Effort::Full => Some(Budget::full(space)),
            Effort::Exhaustive => None,
        };
        let untried = self.untried_in_order(space);
        let trials = budget.map_or(untried.len(), |budget| budget.timings.min(untried.len()));
        (session.observer)(Event::Space {
            title: space.problem.title(),
            trials,
        });
        if let Some(budget) = budget {
            let ranker = self.ranker();
            let mut search = Search::new(space, &ranker);
            incumbent
                .map(|index| search.try_out(&mut evaluator, index))
                .transpose()?;
            search.explore(&mut evaluator, &budget)?;
        } else {
            evaluator.sweep(space, &untried, &|| true)?;
        }
        let winner =
            finish(space, &mut evaluator, incumbent)?.ok_or_else(|| nothing_worked(space))?;
        let profile = profiles[winner].clone();
        let microseconds = space.candidates[winner].microseconds();
        self.keep(&space.problem, &profile, microseconds);
        self.learn();
        let mut choice = self.compile(profile, Origin::Tuned, nest, target)?;
        choice.examined = examined(candidates.space);
        Ok((choice, microseconds.unwrap_or(0.0)))
    }

    /// The least predicted time among a nest's candidates, none of which is compiled for it.
    pub(crate) fn estimate(&self, nest: &Nest, target: &Target) -> Result<f64> {
        let space = self.profile_space(nest, target)?.space;
        let usable = space.candidates.iter().filter(|each| !each.failed());
        let ranker = self.ranker();
        let times = usable.map(|candidate| ranker.microseconds(&space, candidate));
        Ok(times.fold(f64::INFINITY, f64::min))
    }

    /// The candidates not yet tried, the most promising first, so that slow ones are soon seen
    /// to be slow.
    pub(crate) fn untried_in_order(&self, space: &Space) -> Vec<usize> {
        let is_untried = |&index: &usize| space.candidates[index].outcome.is_none();
        self.by_prediction(space, (0..space.candidates.len()).filter(is_untried))
    }

    /// Sorts some of a space's candidates by their predicted times.
    pub(crate) fn by_prediction(
        &self,
        space: &Space,
        indices: impl Iterator<Item = usize>,
    ) -> Vec<usize> {
        let ranker = self.ranker();
        let predicted = |index: usize| ranker.microseconds(space, &space.candidates[index]);
        let mut ranked: Vec<_> = indices.map(|index| (index, predicted(index))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranked.into_iter().map(|(index, _)| index).collect()
    }
}
