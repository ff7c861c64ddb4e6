//! Verifies and times compiled candidates of one group, on scratch operands.

use std::sync::Arc;
use std::time::Instant;

use vcl_generator::{Nest, Target};
use vcl_runtime::{Buffer, Device, Launches, Module};

use super::operands::Layout;
use super::reference::Reference;
use super::run;
use crate::{Error, Machine, Outcome, Result};

/// Launches rotate over operand sets that total this many last-level caches.
const CACHES: f64 = 4.0;
const MAX_ROTATION_BYTES: f64 = 256e6;
/// The most operand sets, and the most launches in a batch.
const MAX_BATCH: usize = 64;

/// How a type of device is timed, in microseconds.
struct Pace {
    /// What a batch should take, so that starting it does not count.
    batch: f64,
    /// What a candidate's first batches should take in all, and those of each later turn.
    first: f64,
    again: f64,
}

const GPU: Pace = Pace {
    batch: 200.0,
    first: 700.0,
    again: 1400.0,
};
/// A CPU's threads take long to wake and are often interrupted. Its later turns are many.
const CPU: Pace = Pace {
    batch: 700.0,
    first: 4000.0,
    again: 700.0,
};

/// A candidate this many times slower than the best is timed by a single launch.
const HOPELESS: f64 = 2.5;
/// Further single launches before it counts as hopeless, since other work can delay any one.
const SECOND_CHANCES: usize = 5;
/// What the host's clock may add to a single launch, in microseconds.
const SLACK: f64 = 150.0;
/// Operands that are updated in place drift towards zero or infinity, where a CPU's speed
/// differs. They are reset after this many launches.
const MAX_DRIFT: usize = 48;

pub(super) struct Rig {
    device: Device,
    cpu: bool,
    layout: Layout,
    reference: Reference,
    /// Each written array, with the contents that it starts with.
    pristine: Vec<(usize, Buffer)>,
    sets: Vec<Vec<Buffer>>,
    /// Timed launches since the operands were reset.
    launched: usize,
    /// The best time so far, in microseconds.
    best: f64,
}

impl Rig {
    pub fn new(device: &Device, machine: &Machine, nest: &Nest, target: &Target) -> Result<Self> {
        let layout = Layout::of(nest);
        let reference = Reference::new(&layout, device, target)?;
        let first = layout.fresh(device, reference.signs)?;
        let duplicate = |buffer: &Buffer| {
            let copy = device.alloc(buffer.bytes())?;
            copy.copy_from(buffer).map(|()| copy)
        };
        let stores = nest.body.stores.iter();
        let pristine = stores.map(|store| Ok((store.array, duplicate(&first[store.array])?)));
        let pristine = pristine.collect::<Result<_>>()?;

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
            layout,
            reference,
            pristine,
            sets,
            launched: 0,
            best: f64::INFINITY,
        })
    }

    /// Verifies a candidate, and times it if it is right.
    pub fn measure(&mut self, module: &Arc<Module>) -> Result<Outcome> {
        let launches = self.layout.launches(&self.device, module)?;
        self.reset(0)?;
        let mut once = self.clock(&launches, 0)?;
        if let Some(array) = self.reference.mismatch(&self.sets[0])? {
            let name = &self.layout.nest.arrays[array].name;
            return Ok(Outcome::Wrong(format!(
                "`{name}` or its guard band differs from the host's result"
            )));
        }
        // A first launch may load code and allocate.
        let hopeless = HOPELESS * self.best + SLACK;
        for turn in 1..=SECOND_CHANCES {
            if once <= if turn == 1 { SLACK } else { hopeless } {
                break;
            }
            once = once.min(self.clock(&launches, turn % self.sets.len())?);
        }
        if once > hopeless {
            return Ok(Outcome::timed(once));
        }
        let about = once.min(self.best);
        let mut time = self.time(&launches, about, self.pace().first)?;
        // The host's clock overstates a short kernel, whose batch was then too short to be fair.
        if 4 * self.batch(time) > 5 * self.batch(about) {
            time = self.time(&launches, time, self.pace().first)?;
        }
        let outcome = Outcome::timed(time);
        if let Outcome::Timed(time) = outcome {
            self.best = self.best.min(time);
        }
        Ok(outcome)
    }

    /// Times a candidate that took about `microseconds` before.
    pub fn remeasure(&mut self, module: &Arc<Module>, microseconds: f64) -> Result<f64> {
        let launches = self.layout.launches(&self.device, module)?;
        self.time(&launches, microseconds, self.pace().again)
    }

    fn pace(&self) -> &'static Pace {
        if self.cpu { &CPU } else { &GPU }
    }

    fn reset(&self, set: usize) -> Result<()> {
        for (array, pristine) in &self.pristine {
            self.sets[set][*array].copy_from(pristine)?;
        }
        Ok(())
    }

    /// The microseconds of one launch, by the host's clock.
    fn clock(&self, launches: &Launches, set: usize) -> Result<f64> {
        self.device.sync()?;
        let start = Instant::now();
        run(launches, &self.sets[set], &self.layout.numbers)?;
        self.device.sync()?;
        Ok(start.elapsed().as_secs_f64() * 1e6)
    }

    /// The launches in a batch, if one takes `about` microseconds. A GPU replays a batch as it was
    /// recorded, so there it goes round all the operand sets.
    fn batch(&self, about: f64) -> usize {
        let (sets, wanted) = (self.sets.len(), self.pace().batch / about);
        match self.cpu {
            true => (wanted.ceil() as usize).clamp(1, MAX_BATCH),
            false => (wanted as usize / sets).clamp(1, MAX_BATCH / sets) * sets,
        }
    }

    /// The microseconds of one launch among many, in the fastest of batches that take about
    /// `total` together.
    fn time(&mut self, launches: &Launches, about: f64, total: f64) -> Result<f64> {
        let (sets, batch) = (self.sets.len(), self.batch(about));
        let samples = (total / (about * batch as f64)).round() as usize;
        let fewest = if self.cpu || about > GPU.again { 1 } else { 2 };
        let samples = samples.clamp(fewest, 6);

        let body = &self.layout.nest.body;
        let drifts = self.pristine.iter().any(|(array, _)| body.reads(*array));
        if drifts && self.launched > MAX_DRIFT * sets {
            (0..sets).try_for_each(|set| self.reset(set))?;
            self.launched = 0;
        }
        let mut turns = self.sets.iter().cycle().skip(self.launched % sets);
        let times = self.device.time(samples, || -> Result<(), Error> {
            let mut turns = turns.by_ref().take(batch);
            turns.try_for_each(|set| run(launches, set, &self.layout.numbers))
        })?;
        self.launched += batch * (samples + 1);
        let fastest = times.into_iter().min().unwrap_or_default();
        Ok(fastest.as_secs_f64() * 1e6 / batch as f64)
    }
}
