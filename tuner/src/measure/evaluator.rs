//! The evaluator that a search uses on a real device.

use std::sync::Arc;
use std::time::{Duration, Instant};

use vcl_generator::Profile;
use vcl_runtime::{Buffer, Module};
use xxhash_rust::xxh3::xxh3_64;

use super::compiler::{Compiler, Variant, reason};
use super::harness::Harness;
use super::interleaving::Interleaving;
use super::operands::{ScratchOperands, Signs};
use super::session::{Event, Task};
use crate::search::{Evaluator, Inspection};
use crate::{Candidate, Compiled, Error, Outcome, Result, Space};

/// A candidate that is compiled for its features, and perhaps for the device.
struct Prepared {
    variant: Variant,
    compiled: Arc<Compiled>,
}

/// The candidates of a space, which any thread may compile.
#[derive(Clone, Copy)]
struct Candidates<'a> {
    compiler: Compiler<'a>,
    profiles: &'a [Profile],
    /// The space's id in the store.
    id: &'a str,
}

impl Candidates<'_> {
    fn name(self, index: usize) -> String {
        format!("{}/{}", self.id, self.profiles[index])
    }

    fn prepare(self, index: usize, for_device: bool) -> Result<Prepared, Outcome> {
        let (compiler, name) = (self.compiler, self.name(index));
        if compiler.session.skip.contains(&name) {
            return Err(Outcome::Lost);
        }
        compiler.session.watch(Task::Compile(name), || {
            let variant = compiler.variant(&self.profiles[index])?;
            let compiled = compiler.features(&variant)?;
            if for_device {
                compiler.module(&variant)?;
            }
            Ok(Prepared { variant, compiled })
        })
    }
}

/// Evaluates the candidates of one space.
pub(crate) struct DeviceEvaluator<'a> {
    candidates: Candidates<'a>,
    /// Whether what is inspected will probably be timed.
    timing: bool,
    /// Set up when the first candidate is timed.
    harness: Option<Harness>,
    best: Option<f64>,
    start: Instant,
}

impl<'a> DeviceEvaluator<'a> {
    /// An evaluator for the space `id`, whose candidates are `profiles`.
    pub fn new(compiler: Compiler<'a>, profiles: &'a [Profile], id: &'a str, timing: bool) -> Self {
        Self {
            candidates: Candidates {
                compiler,
                profiles,
                id,
            },
            timing,
            harness: None,
            best: None,
            start: Instant::now(),
        }
    }

    /// A candidate as the driver compiled it.
    pub fn module(&self, index: usize) -> Result<Arc<Module>, Outcome> {
        let Candidates {
            compiler, profiles, ..
        } = self.candidates;
        let task = Task::Compile(self.candidates.name(index));
        let compile = || compiler.module(&compiler.variant(&profiles[index])?);
        compiler.session.watch(task, compile)
    }

    /// Makes the scratch operands and their reference, if they are not made yet.
    pub fn set_up(&mut self) -> Result<()> {
        self.harness().map(drop)
    }

    /// Tries every one of `indices` while `go_on` holds. On a GPU the next are compiled
    /// meanwhile; on a CPU that would disturb the timings, so the two take turns.
    pub fn sweep(
        &mut self,
        space: &mut Space,
        indices: &[usize],
        go_on: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let candidates = self.candidates;
        let session = candidates.compiler.session;
        let (cpu, all) = (space.machine.cpu, indices.len().max(1));
        let prepare = |index| candidates.prepare(index, true);
        for turn in indices.chunks(if cpu { 8 * session.jobs.max(1) } else { all }) {
            session.in_parallel(turn, go_on, prepare, |ready| -> Result<()> {
                let mut ready: Box<dyn Iterator<Item = _>> = match cpu {
                    true => Box::new(ready.collect::<Vec<_>>().into_iter()),
                    false => Box::new(ready),
                };
                self.harness()?;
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
        let Candidates {
            compiler, profiles, ..
        } = self.candidates;
        let variant = compiler.variant(&profiles[index]);
        variant.map_or(0, |variant| xxh3_64(variant.code_id.as_bytes()))
    }

    /// Compiles `indices` while `go_on` holds, to fill the caches. Returns how many it compiled.
    pub fn warm(&self, indices: &[usize], go_on: &(dyn Fn() -> bool + Sync)) -> Result<usize> {
        let candidates = self.candidates;
        let Compiler {
            device,
            machine,
            nest,
            session,
            ..
        } = candidates.compiler;
        let operands = ScratchOperands::of(nest);
        // A CPU's driver generates a kernel's final code at its first launch.
        let buffers = machine.cpu.then(|| operands.fresh(device, Signs::Positive));
        let buffers = buffers.transpose()?;
        let launch = |module: &Arc<Module>, buffers: &[Buffer]| -> Result<()> {
            operands.launches(device, Some(module))?.run(buffers)?;
            Ok(device.sync()?)
        };
        let is_warm = |(index, prepared): &(usize, Result<Prepared, Outcome>)| {
            let module = prepared.as_ref().ok();
            let module =
                module.and_then(|prepared| candidates.compiler.module(&prepared.variant).ok());
            let (Some(module), Some(buffers)) = (&module, &buffers) else {
                return module.is_some();
            };
            let task = Task::Launch(candidates.name(*index));
            session.watch(task, || launch(module, buffers)).is_ok()
        };
        let prepare = |index| candidates.prepare(index, true);
        Ok(session.in_parallel(indices, go_on, prepare, |ready| {
            ready.filter(is_warm).count()
        }))
    }

    fn harness(&mut self) -> Result<&mut Harness> {
        let Compiler {
            device,
            machine,
            nest,
            target,
            ..
        } = self.candidates.compiler;
        Ok(match &mut self.harness {
            Some(harness) => harness,
            empty => empty.insert(Harness::new(device, machine, nest, target)?),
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
        let compiler = self.candidates.compiler;
        let module = prepared.map_err(Outcome::clone);
        let outcome = match module.and_then(|prepared| compiler.module(&prepared.variant)) {
            Ok(module) => {
                self.harness()?;
                // If this process dies, the next one finds this note and leaves the candidate out.
                self.record(space, index, prepared.ok(), &Outcome::Lost);
                self.launch(index, |harness| harness.measure(&module))?
            }
            Err(failure) => failure,
        };
        self.record(space, index, prepared.ok(), &outcome);
        if let Outcome::Timed(time) = outcome {
            self.best = Some(self.best.map_or(time, |best| best.min(time)));
        }
        (compiler.session.observer)(Event::Tried { best: self.best });
        Ok(outcome)
    }

    /// Runs a candidate. Its failure is an outcome, unless it takes the device with it.
    fn launch(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut Harness) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let Compiler {
            device, session, ..
        } = self.candidates.compiler;
        let task = Task::Launch(self.candidates.name(index));
        let harness = self.harness()?;
        (session.observer)(Event::Begin(task.clone()));
        let outcome = match work(harness) {
            Err(error) if device.is_lost() => return Err(error),
            result => result.unwrap_or_else(|error| Outcome::LaunchFailed(reason(error))),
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
        let store = self.candidates.compiler.store;
        store.write(|database| database.put_sample(space, &candidate, code_id));
    }
}

impl Evaluator for DeviceEvaluator<'_> {
    fn inspect(
        &mut self,
        space: &Space,
        batch: &[usize],
        compile_time: Duration,
    ) -> Vec<Inspection> {
        let (candidates, timing, start) = (self.candidates, self.timing, Instant::now());
        let session = candidates.compiler.session;
        let go_on = || start.elapsed() < compile_time;
        let prepare = |index| candidates.prepare(index, timing);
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
        self.measure(space, index, self.candidates.prepare(index, true).as_ref())
    }

    fn retime(&mut self, space: &Space, finalists: &[usize]) -> Result<Vec<Outcome>> {
        let module = |&index: &usize| {
            let skip = &self.candidates.compiler.session.skip;
            match skip.contains(&self.candidates.name(index)) {
                true => Err(Outcome::Lost),
                false => self.module(index),
            }
        };
        // Once a finalist fails, the failure replaces its module and it is not launched again.
        let mut modules: Vec<_> = finalists.iter().map(module).collect();
        let best = space.fastest().map_or(0.0, |(_, time)| time);
        let turns = Interleaving::new(finalists.len(), best, space.machine.cpu);
        let mut times = vec![f64::NAN; turns.order.len()];
        for (&finalist, time) in turns.order.iter().zip(&mut times) {
            let (index, Ok(module)) = (finalists[finalist], &modules[finalist]) else {
                continue;
            };
            let about = space.candidates[index].microseconds().unwrap_or(f64::MAX);
            match self.launch(index, |harness| {
                harness.remeasure(module, about).map(Outcome::timed)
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
