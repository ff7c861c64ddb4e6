//! Chooses a nest's profile: forced, stored, predicted or tuned, else generic.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use vcl_generator::{Nest, Profile, Settings, Target, print, templates};
use vcl_runtime::{Device, Module};

use crate::lab::{DeviceLab, Workshop, nothing_worked};
use crate::search::{Budget, Search, finish};
use crate::store::Store;
use crate::{
    Archive, Candidate, Database, Effort, Entry, Event, Machine, Problem, Ranker, Result, Session,
    Space, lock,
};

/// What to do on first meeting a statement and a class of shapes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// The generic profile. Stored results are ignored, so bits never depend on history.
    Off,
    /// A stored result, else the variant that its features favour. Times nothing.
    #[default]
    Predict,
    /// A stored result, else a search of [`Effort::Quick`], whose winner is stored.
    Quick,
    /// A stored result, else a search of [`Effort::Full`], whose winner is stored.
    Full,
}

impl Mode {
    /// The search that it asks for.
    pub(crate) fn effort(self) -> Option<Effort> {
        match self {
            Self::Off | Self::Predict => None,
            Self::Quick => Some(Effort::Quick),
            Self::Full => Some(Effort::Full),
        }
    }
}

/// Where a choice came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user forced it.
    Forced,
    /// It won a search with timings, now or earlier.
    Tuned,
    /// Its features favoured it, now or earlier.
    Predicted,
    /// It is the template's default.
    Generic,
}

/// A profile that fits a nest, compiled.
#[derive(Clone)]
pub struct Choice {
    /// The profile.
    pub profile: Profile,
    /// Why this one.
    pub origin: Origin,
    /// Its kernels.
    pub module: Arc<Module>,
}

/// Chooses and tunes for one CUDA or OpenCL device.
pub struct Tuner {
    pub(crate) device: Device,
    pub(crate) machine: Machine,
    pub(crate) store: Store,
    ranker: OnceLock<Ranker>,
    /// Results that the application brought, which hold under any driver.
    embedded: Mutex<Vec<Entry>>,
}

/// A nest's space, with the profile of each candidate.
#[derive(Clone)]
pub(crate) struct Field {
    pub space: Space,
    pub profiles: Vec<Profile>,
    pub id: String,
}

impl Field {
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
        derived: (&templates::workload(profile, nest, target)?).into(),
        compiled: None,
        outcome: None,
    })
}

/// Whether a nest has so little to do that no profile is better than another.
pub(crate) fn is_trivial(nest: &Nest) -> bool {
    nest.body.rank == 0 || [nest.rows, nest.cols, nest.depth].contains(&0)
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
            device,
            store,
            ranker: OnceLock::new(),
            embedded: Mutex::default(),
        }
    }

    /// The same tuner, ranking by `ranker` in place of the nearest model.
    pub fn ranking_by(mut self, ranker: Ranker) -> Self {
        self.ranker = ranker.into();
        self
    }

    pub(crate) fn ranker(&self) -> &Ranker {
        self.ranker
            .get_or_init(|| Ranker::for_machine(&self.machine))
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

    /// Chooses and compiles a profile that fits the nest.
    pub fn choose(
        &self,
        nest: &Nest,
        target: &Target,
        mode: Mode,
        forced: Option<&Settings>,
    ) -> Result<Choice> {
        if let Some(settings) = forced {
            let profile = templates::resolve(settings, nest, target)?;
            return self.compile(profile, Origin::Forced, nest, target);
        }
        let generic = templates::generic(nest, target)?;
        if mode != Mode::Off && !is_trivial(nest) {
            let mut stored = self.stored(nest, target);
            stored.retain(|(_, origin)| *origin == Origin::Tuned || mode == Mode::Predict);
            for (profile, origin) in stored {
                if let Ok(choice) = self.compile(profile, origin, nest, target) {
                    return Ok(choice);
                }
            }
            let session = Session::default();
            let tuned = mode
                .effort()
                .map(|effort| self.search(nest, target, effort, &session));
            match tuned {
                Some(Ok((choice, _))) => return Ok(choice),
                Some(Err(error)) if self.device.is_lost() => return Err(error),
                // There may be no room for scratch operands, and the statement must still run.
                Some(Err(error)) => eprintln!("vcl: warning: not tuned: {error}"),
                None => {}
            }
            let mut field = self.field(nest, target)?;
            if let Some(choice) = self.predict(&mut field, nest, target, &session) {
                self.keep(&field.space.problem, &choice.profile, None);
                return Ok(choice);
            }
        }
        self.compile(generic, Origin::Generic, nest, target)
    }

    fn compile(
        &self,
        profile: Profile,
        origin: Origin,
        nest: &Nest,
        target: &Target,
    ) -> Result<Choice> {
        let routine = templates::build(&profile, nest, target)?;
        let module = self
            .device
            .compile_source(&routine, print(&routine, target))?;
        Ok(Choice {
            profile,
            origin,
            module,
        })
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

    /// The kept profiles that fit this call, the best claim first.
    pub(crate) fn stored(&self, nest: &Nest, target: &Target) -> Vec<(Profile, Origin)> {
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

    pub(crate) fn keep(&self, problem: &Problem, profile: &Profile, microseconds: Option<f64>) {
        let entry = self.entry(problem, profile.to_string(), microseconds);
        self.store.write(|database| database.put_entry(&entry));
    }

    /// The nest's space, with what earlier searches of these very sizes found.
    pub(crate) fn field(&self, nest: &Nest, target: &Target) -> Result<Field> {
        self.field_of(templates::space(nest, target), nest, target)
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
            machine: self.machine.clone(),
            problem: Problem::of(nest, target),
            candidates: candidates.collect::<Result<_>>()?,
        })
    }

    pub(crate) fn field_of(
        &self,
        profiles: Vec<Profile>,
        nest: &Nest,
        target: &Target,
    ) -> Result<Field> {
        let space = self.blank_space(&profiles, nest, target)?;
        Ok(self.recall(space, profiles))
    }

    /// Fills a blank space with what the store knows of its candidates.
    pub(crate) fn recall(&self, mut space: Space, profiles: Vec<Profile>) -> Field {
        let id = space.id();
        let tried = self
            .store
            .read(|database| database.samples(&id))
            .into_iter()
            .rev();
        let mut tried: HashMap<_, _> = tried.map(|known| (known.profile.clone(), known)).collect();
        for candidate in &mut space.candidates {
            if let Some(known) = tried.remove(&candidate.profile) {
                (candidate.compiled, candidate.outcome) = (known.compiled, known.outcome);
            }
        }
        Field {
            space,
            profiles,
            id,
        }
    }

    pub(crate) fn workshop<'a>(
        &'a self,
        nest: &'a Nest,
        target: &'a Target,
        session: &'a Session<'a>,
    ) -> Workshop<'a> {
        Workshop {
            device: &self.device,
            machine: &self.machine,
            store: &self.store,
            session,
            nest,
            target,
        }
    }

    /// The profile that features favour. Of earlier searches it heeds only the failures.
    pub(crate) fn predict(
        &self,
        field: &mut Field,
        nest: &Nest,
        target: &Target,
        session: &Session<'_>,
    ) -> Option<Choice> {
        let Field {
            space,
            profiles,
            id,
        } = field;
        for candidate in space.candidates.iter_mut().filter(|each| !each.failed()) {
            candidate.outcome = None;
        }
        let mut lab = DeviceLab::new(self.workshop(nest, target, session), profiles, id, false);
        let budget = Budget::predict(space);
        let index = Search::new(space, self.ranker()).predict(&mut lab, &budget)?;
        Some(Choice {
            profile: profiles[index].clone(),
            origin: Origin::Predicted,
            module: lab.module(index).ok()?,
        })
    }

    /// Searches with timings, and stores the winner.
    pub(crate) fn search(
        &self,
        nest: &Nest,
        target: &Target,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<(Choice, Field)> {
        templates::generic(nest, target)?;
        let mut field = self.field(nest, target)?;
        let stored = self.stored(nest, target);
        let incumbent = stored
            .first()
            .and_then(|(profile, _)| field.position(profile));
        let Field {
            space,
            profiles,
            id,
        } = &mut field;
        let mut lab = DeviceLab::new(self.workshop(nest, target, session), profiles, id, true);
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
            let mut search = Search::new(space, self.ranker());
            incumbent
                .map(|index| search.try_out(&mut lab, index))
                .transpose()?;
            search.explore(&mut lab, &budget)?;
        } else {
            lab.sweep(space, &untried, &|| true)?;
        }
        let winner = finish(space, &mut lab, incumbent)?.ok_or_else(|| nothing_worked(space))?;
        let profile = profiles[winner].clone();
        self.keep(
            &space.problem,
            &profile,
            space.candidates[winner].microseconds(),
        );
        let choice = self.compile(profile, Origin::Tuned, nest, target)?;
        drop(lab);
        Ok((choice, field))
    }

    /// The candidates not yet tried, the most promising first, so that slow ones are soon seen
    /// to be slow.
    pub(crate) fn untried_in_order(&self, space: &Space) -> Vec<usize> {
        let is_untried = |&index: &usize| space.candidates[index].outcome.is_none();
        self.favourites_first(space, (0..space.candidates.len()).filter(is_untried))
    }

    /// Sorts some of a space's candidates by their predicted times.
    pub(crate) fn favourites_first(
        &self,
        space: &Space,
        indices: impl Iterator<Item = usize>,
    ) -> Vec<usize> {
        let predicted = |index: usize| self.ranker().microseconds(space, &space.candidates[index]);
        let mut ranked: Vec<_> = indices.map(|index| (index, predicted(index))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranked.into_iter().map(|(index, _)| index).collect()
    }
}
