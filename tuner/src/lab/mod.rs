//! The lab of a real device: compiles, verifies, times and records the candidates of one group.

mod extract;
pub(crate) mod operands;
mod reference;
mod rig;
mod session;
mod turns;
mod variant;

use std::sync::Arc;
use std::time::{Duration, Instant};

use vcl_generator::{Number, Profile, Storage};
use vcl_runtime::{Buffer, Launches, Module};
use xxhash_rust::xxh3::xxh3_64;

use self::operands::{Layout, Signs};
use self::rig::Rig;
pub use self::session::{Event, Observer, Rewrite, Session, Task};
use self::turns::Turns;
use self::variant::Variant;
pub(crate) use self::variant::Workshop;
use crate::search::{Inspection, Lab};
use crate::{Candidate, Compiled, Error, Outcome, Result, Space};

/// Enqueues launches whose operands are `buffers`.
fn run(launches: &Launches, buffers: &[Buffer], numbers: &[Number]) -> Result<()> {
    let buffer = |storage| match storage {
        Storage::Operand(index) | Storage::Result(index) | Storage::Temporary(index) => {
            &buffers[index]
        }
    };
    Ok(launches.enqueue(buffer, numbers)?)
}

/// A candidate that is compiled for its features, and perhaps for the device.
struct Prepared {
    variant: Variant,
    compiled: Arc<Compiled>,
}

/// The candidates of a space, which any thread may make ready.
#[derive(Clone, Copy)]
struct Roster<'a> {
    workshop: Workshop<'a>,
    profiles: &'a [Profile],
    /// The space's.
    id: &'a str,
}

impl Roster<'_> {
    fn name(self, index: usize) -> String {
        format!("{}/{}", self.id, self.profiles[index])
    }

    fn prepare(self, index: usize, for_device: bool) -> Result<Prepared, Outcome> {
        let (workshop, name) = (self.workshop, self.name(index));
        if workshop.session.skip.contains(&name) {
            return Err(Outcome::Lost);
        }
        workshop.session.watch(Task::Compile(name), || {
            let variant = workshop.variant(&self.profiles[index])?;
            let compiled = workshop.features(&variant)?;
            if for_device {
                workshop.module(&variant)?;
            }
            Ok(Prepared { variant, compiled })
        })
    }
}

pub(crate) struct DeviceLab<'a> {
    roster: Roster<'a>,
    /// Whether what is inspected will probably be timed.
    timing: bool,
    /// Set up when the first candidate is timed.
    rig: Option<Rig>,
    best: Option<f64>,
    start: Instant,
}

impl<'a> DeviceLab<'a> {
    /// A lab for the space `id`, whose candidates are `profiles`.
    pub fn new(workshop: Workshop<'a>, profiles: &'a [Profile], id: &'a str, timing: bool) -> Self {
        Self {
            roster: Roster {
                workshop,
                profiles,
                id,
            },
            timing,
            rig: None,
            best: None,
            start: Instant::now(),
        }
    }

    /// A candidate as the driver compiled it.
    pub fn module(&self, index: usize) -> Result<Arc<Module>, Outcome> {
        let Roster {
            workshop, profiles, ..
        } = self.roster;
        let task = Task::Compile(self.roster.name(index));
        let compile = || workshop.module(&workshop.variant(&profiles[index])?);
        workshop.session.watch(task, compile)
    }

    /// Tries every one of `indices` while `go_on` holds. On a GPU the next are compiled
    /// meanwhile; on a CPU that would disturb the timings, so the two take turns.
    pub fn sweep(
        &mut self,
        space: &mut Space,
        indices: &[usize],
        go_on: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let roster = self.roster;
        let session = roster.workshop.session;
        let (cpu, all) = (space.machine.cpu, indices.len().max(1));
        let prepare = |index| roster.prepare(index, true);
        for turn in indices.chunks(if cpu { 8 * session.jobs.max(1) } else { all }) {
            session.in_parallel(turn, go_on, prepare, |ready| -> Result<()> {
                let mut ready: Box<dyn Iterator<Item = _>> = match cpu {
                    true => Box::new(ready.collect::<Vec<_>>().into_iter()),
                    false => Box::new(ready),
                };
                self.rig()?;
                ready.try_for_each(|(index, prepared)| self.try_out(space, index, prepared))
            })?;
            if !go_on() {
                break;
            }
        }
        Ok(())
    }

    /// A number that candidates with the same code share; 0 for one that has none.
    pub fn code_number(&self, index: usize) -> u64 {
        let Roster {
            workshop, profiles, ..
        } = self.roster;
        let variant = workshop.variant(&profiles[index]);
        variant.map_or(0, |variant| xxh3_64(variant.code_id.as_bytes()))
    }

    /// Compiles `indices` while `go_on` holds, for the caches' sake. Returns how many it did.
    pub fn warm(&self, indices: &[usize], go_on: &(dyn Fn() -> bool + Sync)) -> Result<usize> {
        let roster = self.roster;
        let Workshop {
            device,
            machine,
            nest,
            session,
            ..
        } = roster.workshop;
        let layout = Layout::of(nest);
        // A CPU's driver generates a kernel's final code at its first launch.
        let operands = machine.cpu.then(|| layout.fresh(device, Signs::Positive));
        let operands = operands.transpose()?;
        let launch = |module: &Arc<Module>, operands: &[Buffer]| -> Result<()> {
            run(&layout.launches(device, module)?, operands, &layout.numbers)?;
            Ok(device.sync()?)
        };
        let is_warm = |(index, prepared): &(usize, Result<Prepared, Outcome>)| {
            let module = prepared.as_ref().ok();
            let module = module.and_then(|prepared| roster.workshop.module(&prepared.variant).ok());
            let (Some(module), Some(operands)) = (&module, &operands) else {
                return module.is_some();
            };
            let task = Task::Launch(roster.name(*index));
            session.watch(task, || launch(module, operands)).is_ok()
        };
        let prepare = |index| roster.prepare(index, true);
        Ok(session.in_parallel(indices, go_on, prepare, |ready| {
            ready.filter(is_warm).count()
        }))
    }

    fn rig(&mut self) -> Result<&mut Rig> {
        let Workshop {
            device,
            machine,
            nest,
            target,
            ..
        } = self.roster.workshop;
        Ok(match &mut self.rig {
            Some(rig) => rig,
            empty => empty.insert(Rig::new(device, machine, nest, target)?),
        })
    }

    fn try_out(
        &mut self,
        space: &mut Space,
        index: usize,
        prepared: Result<Prepared, Outcome>,
    ) -> Result<()> {
        let outcome = self.measure(space, index, prepared.as_ref())?;
        let candidate = &mut space.candidates[index];
        candidate.compiled = prepared.ok().map(|prepared| prepared.compiled);
        candidate.outcome = Some(outcome);
        Ok(())
    }

    fn measure(
        &mut self,
        space: &Space,
        index: usize,
        prepared: Result<&Prepared, &Outcome>,
    ) -> Result<Outcome> {
        let workshop = self.roster.workshop;
        let module = prepared.map_err(Outcome::clone);
        let outcome = match module.and_then(|prepared| workshop.module(&prepared.variant)) {
            Ok(module) => {
                self.rig()?;
                // If this process dies, the next one finds this note and leaves the candidate out.
                self.record(space, index, prepared.ok(), &Outcome::Lost);
                self.launch(index, |rig| rig.measure(&module))?
            }
            Err(failure) => failure,
        };
        self.record(space, index, prepared.ok(), &outcome);
        if let Outcome::Timed(time) = outcome {
            self.best = Some(self.best.map_or(time, |best| best.min(time)));
        }
        (workshop.session.observer)(Event::Tried { best: self.best });
        Ok(outcome)
    }

    /// Runs a candidate. Its failure is an outcome, unless it takes the device with it.
    fn launch(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Rig) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let Workshop {
            device, session, ..
        } = self.roster.workshop;
        let task = Task::Launch(self.roster.name(index));
        let rig = self.rig()?;
        (session.observer)(Event::Begin(task.clone()));
        let outcome = match work(rig) {
            Err(error) if device.is_lost() => return Err(error),
            result => result.unwrap_or_else(|error| Outcome::LaunchFailed(variant::reason(error))),
        };
        (session.observer)(Event::End(task));
        Ok(outcome)
    }

    fn record(&self, space: &Space, index: usize, prepared: Option<&Prepared>, outcome: &Outcome) {
        let candidate = Candidate {
            compiled: prepared.map(|prepared| Arc::clone(&prepared.compiled)),
            outcome: Some(outcome.clone()),
            ..space.candidates[index].clone()
        };
        let code_id = prepared.map(|prepared| prepared.variant.code_id.as_str());
        let store = self.roster.workshop.store;
        store.write(|database| database.put_sample(space, &candidate, code_id));
    }
}

impl Lab for DeviceLab<'_> {
    fn inspect(&mut self, space: &Space, batch: &[usize], patience: Duration) -> Vec<Inspection> {
        let (roster, timing, start) = (self.roster, self.timing, Instant::now());
        let session = roster.workshop.session;
        let go_on = || start.elapsed() < patience;
        let prepare = |index| roster.prepare(index, timing);
        let ready: Vec<_> = session.in_parallel(batch, go_on, prepare, |ready| ready.collect());
        let inspection = |(index, prepared): (usize, Result<Prepared, Outcome>)| {
            if timing && let Err(failure) = &prepared {
                self.record(space, index, None, failure);
            }
            (index, prepared.map(|prepared| prepared.compiled))
        };
        ready.into_iter().map(inspection).collect()
    }

    fn time(&mut self, space: &Space, index: usize) -> Result<Outcome> {
        self.measure(space, index, self.roster.prepare(index, true).as_ref())
    }

    fn retime(&mut self, space: &Space, finalists: &[usize]) -> Result<Vec<Outcome>> {
        let module = |&index: &usize| {
            let skip = &self.roster.workshop.session.skip;
            match skip.contains(&self.roster.name(index)) {
                true => Err(Outcome::Lost),
                false => self.module(index),
            }
        };
        // A finalist's first failure takes the place of its module.
        let mut modules: Vec<_> = finalists.iter().map(module).collect();
        let best = space.fastest().map_or(0.0, |(_, time)| time);
        let turns = Turns::new(finalists.len(), best, space.machine.cpu);
        let mut times = vec![f64::NAN; turns.order.len()];
        for (&finalist, time) in turns.order.iter().zip(&mut times) {
            let (index, Ok(module)) = (finalists[finalist], &modules[finalist]) else {
                continue;
            };
            let about = space.candidates[index].microseconds().unwrap_or(f64::MAX);
            match self.launch(index, |rig| {
                rig.remeasure(module, about).map(Outcome::timed)
            })? {
                Outcome::Timed(microseconds) => *time = microseconds,
                failure => modules[finalist] = Err(failure),
            }
        }
        let outcome = |(module, time): (Result<_, _>, f64)| {
            module.err().unwrap_or_else(|| Outcome::timed(time))
        };
        let outcomes = modules.into_iter().zip(turns.settle(&times)).map(outcome);
        let outcomes: Vec<_> = outcomes.collect();
        for (&index, outcome) in finalists.iter().zip(&outcomes) {
            self.record(space, index, None, outcome);
        }
        Ok(outcomes)
    }

    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }
}

/// The error for a search in which no candidate was both right and timed.
pub(crate) fn nothing_worked(space: &Space) -> Error {
    let failure = space
        .candidates
        .iter()
        .find_map(|candidate| candidate.outcome.as_ref());
    let example = failure.map_or_else(String::new, |failure| format!(" (the first: {failure})"));
    Error::Failed(format!(
        "no variant of `{}` could be verified and timed{example}",
        space.problem.statements
    ))
}
