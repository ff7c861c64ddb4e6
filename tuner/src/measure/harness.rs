//! Verifies and times compiled candidates of one nest, on scratch operands.

use std::sync::Arc;
use std::time::Instant;

use vcl_generator::{Nest, Target};
use vcl_runtime::{Buffer, Device, Module};

use super::operands::{ScratchLaunches, ScratchOperands};
use super::reference::Reference;
use crate::{Error, Machine, Outcome, Result};

/// Launches rotate over copies of the operands that total this many times the last-level cache.
const CACHES: f64 = 4.0;
/// The most bytes that those copies total.
const MAX_ROTATION_BYTES: f64 = 256e6;
/// The most operand sets, and the most launches in a batch.
const MAX_BATCH: usize = 64;

/// How long timings take on a type of device, in microseconds.
struct Durations {
    /// One batch of launches, which is long enough to hide the cost of starting it.
    batch: f64,
    /// All the batches of a candidate's first timing.
    first: f64,
    /// All the batches of each later timing.
    again: f64,
}

const GPU: Durations = Durations {
    batch: 200.0,
    first: 700.0,
    again: 1400.0,
};
/// A CPU's threads are slow to wake and often interrupted, so its batches are longer. Its later
/// timings are short, because there are many of them.
const CPU: Durations = Durations {
    batch: 700.0,
    first: 4000.0,
    again: 700.0,
};

/// A candidate this many times slower than the best is timed by a single launch.
const EARLY_STOP_RATIO: f64 = 2.5;
/// Further single launches before it counts as that slow, since other work can delay any one.
const EARLY_STOP_RETRIES: usize = 5;
/// What the host's clock may add to a single launch, in microseconds.
const SLACK: f64 = 150.0;
/// Operands that are updated in place drift towards zero or infinity, where a CPU's speed
/// differs. They are reset after this many launches.
const MAX_DRIFT: usize = 48;

/// Scratch operands for a nest, with the results that every candidate must give on them.
pub(super) struct Harness {
    device: Device,
    cpu: bool,
    operands: ScratchOperands,
    reference: Reference,
    /// Each written array, with the contents that it starts with.
    initial: Vec<(usize, Buffer)>,
    sets: Vec<Vec<Buffer>>,
    /// Timed launches since the operands were reset.
    launched: usize,
    /// The best time so far, in microseconds.
    best: f64,
}

impl Harness {
    pub fn new(device: &Device, machine: &Machine, nest: &Nest, target: &Target) -> Result<Self> {
        let operands = ScratchOperands::of(nest);
        let reference = Reference::new(&operands, device, target)?;
        let first = operands.fresh(device, reference.signs)?;
        let duplicate = |buffer: &Buffer| {
            let copy = device.alloc(buffer.bytes())?;
            copy.copy_from(buffer).map(|()| copy)
        };
        let stores = nest.body.stores.iter();
        let initial = stores.map(|store| Ok((store.array, duplicate(&first[store.array])?)));
        let initial = initial.collect::<Result<_>>()?;

        let rotation = (CACHES * machine.cache_bytes).min(MAX_ROTATION_BYTES);
        let bytes: usize = first.iter().map(Buffer::bytes).sum();
        let mut wanted = (rotation / bytes as f64).ceil() as usize;
        if wanted > 2 * MAX_BATCH {
            // So few bytes stay in the cache however they rotate, as they will for the user.
            wanted = 1;
        }
        let mut sets = vec![first];
        while sets.len() < wanted.min(MAX_BATCH) {
            match sets[0].iter().map(duplicate).collect() {
                Ok(set) => sets.push(set),
                Err(vcl_runtime::Error::OutOfMemory { .. }) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self {
            device: device.clone(),
            cpu: machine.cpu,
            operands,
            reference,
            initial,
            sets,
            launched: 0,
            best: f64::INFINITY,
        })
    }

    /// Verifies a candidate, and times it if it is right.
    pub fn measure(&mut self, module: &Arc<Module>) -> Result<Outcome> {
        let launches = self.operands.launches(&self.device, Some(module))?;
        self.reset(0)?;
        let mut once = self.clock(&launches, 0)?;
        if let Some(array) = self.reference.mismatch(&self.sets[0])? {
            let name = &self.operands.nest.arrays[array].name;
            return Ok(Outcome::Wrong(format!(
                "`{name}` or its guard band differs from the reference"
            )));
        }
        // A first launch may load code and allocate.
        let cutoff = EARLY_STOP_RATIO * self.best + SLACK;
        for turn in 1..=EARLY_STOP_RETRIES {
            if once <= if turn == 1 { SLACK } else { cutoff } {
                break;
            }
            once = once.min(self.clock(&launches, turn % self.sets.len())?);
        }
        if once > cutoff {
            return Ok(Outcome::timed(once));
        }
        let about = once.min(self.best);
        let mut time = self.time(&launches, about, self.durations().first)?;
        // The host's clock overstates a short kernel, whose batch was then too short to be fair.
        if 4 * self.batch(time) > 5 * self.batch(about) {
            time = self.time(&launches, time, self.durations().first)?;
        }
        let outcome = Outcome::timed(time);
        if let Outcome::Timed(time) = outcome {
            self.best = self.best.min(time);
        }
        Ok(outcome)
    }

    /// Times a candidate that took about `microseconds` before.
    pub fn remeasure(&mut self, module: &Arc<Module>, microseconds: f64) -> Result<f64> {
        let launches = self.operands.launches(&self.device, Some(module))?;
        self.time(&launches, microseconds, self.durations().again)
    }

    fn durations(&self) -> &'static Durations {
        if self.cpu { &CPU } else { &GPU }
    }

    fn reset(&self, set: usize) -> Result<()> {
        for (array, initial) in &self.initial {
            self.sets[set][*array].copy_from(initial)?;
        }
        Ok(())
    }

    /// The microseconds of one launch, by the host's clock.
    fn clock(&self, launches: &ScratchLaunches, set: usize) -> Result<f64> {
        self.device.sync()?;
        let start = Instant::now();
        launches.run(&self.sets[set])?;
        self.device.sync()?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
    }

    /// The launches in a batch, if one takes `about` microseconds. A GPU replays a batch as it was
    /// recorded, so there it goes round all the operand sets.
    fn batch(&self, about: f64) -> usize {
        let (sets, wanted) = (self.sets.len(), self.durations().batch / about);
        match self.cpu {
            true => (wanted.ceil() as usize).clamp(1, MAX_BATCH),
            false => (wanted as usize / sets).clamp(1, MAX_BATCH / sets) * sets,
        }
    }

    /// The microseconds of one launch among many, in the fastest of batches that take about
    /// `total` together.
    fn time(&mut self, launches: &ScratchLaunches, about: f64, total: f64) -> Result<f64> {
        let (sets, batch) = (self.sets.len(), self.batch(about));
        let samples = (total / (about * batch as f64)).round() as usize;
        let fewest = if self.cpu || about > GPU.again { 1 } else { 2 };
        let samples = samples.clamp(fewest, 6);

        let body = &self.operands.nest.body;
        let drifts = self.initial.iter().any(|(array, _)| body.reads(*array));
        if drifts && self.launched > MAX_DRIFT * sets {
            (0..sets).try_for_each(|set| self.reset(set))?;
            self.launched = 0;
        }
        let mut turns = self.sets.iter().cycle().skip(self.launched % sets);
        let times = self.device.time(samples, || -> Result<(), Error> {
            let mut turns = turns.by_ref().take(batch);
            turns.try_for_each(|set| launches.run(set))
        })?;
        self.launched += batch * (samples + 1);
        let fastest = times.into_iter().min().unwrap_or_default();
        Ok(fastest.as_secs_f64() * 1e6 / batch as f64)
    }
}
