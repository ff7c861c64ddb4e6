//! The one place where a decision becomes launches, and where those are enqueued.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;
use vcl_generator::program::sparse::{Item, Part, arrangement};
use vcl_generator::{Program, Storage, View, bind};
use vcl_runtime::{Buffer, Launches, Observer, Replay};
use vcl_tuner::{Decision, Purpose};

use crate::array::Array;
use crate::call::Call;
use crate::handle::Handle;
use crate::sparse::SparseUse;
use crate::trace::{self, Traced, Written};
use crate::watch::Watch;
use crate::{Device, Result};

/// A program, decided and compiled for one [`Device::epoch`]. It holds no memory.
///
/// It must be run only on calls whose operands are those that the program was bound to.
pub(crate) struct Prepared {
    pub epoch: u64,
    pub decision: Decision,
    pub launches: Arc<Launches>,
    device: Device,
    /// The shape and type of each closing expression.
    results: Vec<View>,
    /// What it does with sparse operands, if it has any.
    pub sparse: Option<SparseUse>,
    watch: Watch,
    traced: Traced,
}

/// The launches that carry out a decision of the device's own policy.
fn launches(device: &Device, decision: &Decision) -> Result<Launches> {
    let mut launches = Launches::new(device.runtime(), &decision.plan.temporaries);
    let nests: Vec<_> = decision.nests().collect();
    launches.push_steps(&decision.plan, |launches, step| {
        let (nest, choice) = nests[step];
        // SAFETY: the nest is the planner's, and the policy has checked that the module's profile
        // fits it.
        unsafe {
            match choice.and_then(|choice| choice.module.as_ref()) {
                Some(module) => launches.push(module, nest),
                None => launches.push_host(nest),
            }
        }
    })?;
    Ok(launches)
}

impl Prepared {
    pub fn new(device: &Device, program: &Program, written: Written) -> Result<Self> {
        let (started, configuration) = (Instant::now(), device.configuration());
        let decision = configuration.decide(program, Purpose::Run)?;
        let targets = program.targets();
        let results = targets.filter(|target| matches!(target.storage, Storage::Result(_)));
        Ok(Self {
            epoch: configuration.epoch,
            launches: Arc::new(launches(device, &decision)?),
            sparse: SparseUse::of(program, &decision, device),
            watch: Watch::new(program, configuration.policy.mode()),
            decision,
            device: device.clone(),
            results: results.collect(),
            traced: Traced::new(written, started),
        })
    }

    /// Enqueues a call, and gives each of its results to `deliver`.
    pub fn run(&self, call: &Call<'_>, deliver: impl FnMut(Array)) -> Result<()> {
        let mut results = SmallVec::<[Array; 2]>::new();
        for view in &self.results {
            results.push(Array::alloc(&self.device, *view)?);
        }
        let parts = self.parts(call)?;
        let buffer = |storage| match storage {
            Storage::Operand(index) => call.buffers[index],
            Storage::Sparse(..) => &parts[&storage],
            Storage::Result(index) => &results[index].buffer,
            _ => unreachable!("the runtime has all other memory"),
        };
        let enqueue = |observer: Option<Observer<'_>>| {
            // SAFETY: a call's buffers are distinct, and the results are new.
            Ok(unsafe {
                self.launches
                    .enqueue_observed(buffer, &call.numbers, observer)
            }?)
        };
        let enqueued = match trace::is_on() {
            true => enqueue(Some(&self.traced.observer(&self.device, &self.decision))),
            false => self.watched(|| enqueue(None)),
        };
        if let Some(sparse) = &self.sparse {
            sparse.finish(call, &mut results);
        }
        enqueued?;
        results.into_iter().for_each(deliver);
        Ok(())
    }

    /// Enqueues its launches, or their replay, and now and then times that.
    #[inline]
    pub fn watched(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.watch.around(&self.device, &self.decision, enqueue)
    }

    /// The memory that a call needs of its sparse operands besides their values, up to date.
    #[inline]
    pub fn parts(&self, call: &Call<'_>) -> Result<BTreeMap<Storage, Buffer>> {
        let mut parts = BTreeMap::new();
        for &(matrix, part, written) in self.sparse.iter().flat_map(|it| &it.parts) {
            let buffer = part_of(call.matrix(matrix as usize), part, written)?;
            parts.insert(Storage::Sparse(matrix, part), buffer);
        }
        Ok(parts)
    }

    /// Records a call, if it has no results and the device can.
    pub fn record(&self, call: &Call<'_>) -> Result<Option<Replay>> {
        if !self.results.is_empty() {
            return Ok(None);
        }
        let parts = self.parts(call)?;
        let buffer = |storage| match storage {
            Storage::Operand(index) => call.buffers[index],
            Storage::Sparse(..) => &parts[&storage],
            _ => unreachable!("there are no results, and temporaries come from the pool"),
        };
        // SAFETY: a call's buffers are distinct.
        Ok(unsafe { self.launches.record(buffer, &call.numbers) }?)
    }
}

/// A part of a sparse matrix. It is made if it is new, and unless it is about to be `written`, it is
/// arranged anew if the values have changed.
fn part_of(matrix: &Array, part: Part, written: bool) -> Result<Buffer> {
    let sparse = matrix.sparse.as_ref().expect("it is sparse");
    let Item::Values(format) = part.item else {
        return sparse.indices(&matrix.device, part);
    };
    let copy = sparse.copy(&matrix.device, part, matrix.view.elem)?;
    let version = sparse.version();
    if !written && copy.version() != Some(version) {
        let handles = [Handle::from(matrix.clone())];
        let call = Call::of(&handles);
        let bind::Operand::Sparse(operand) = &call.operands()[0] else {
            unreachable!("it is sparse");
        };
        let program = arrangement(operand, part.transposed, format);
        Prepared::new(&matrix.device, &program, Written::Inside)?.run(&call, drop)?;
        copy.set_version(version);
    }
    Ok(copy.buffer.clone())
}
