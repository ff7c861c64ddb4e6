//! Statements bound to their operands, to be run, printed or tuned later.

use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use vcl_generator::bind::Index;
use vcl_generator::{Elem, Nest};
use vcl_runtime::Replay;
use vcl_syntax::{Origin, Tree};
use vcl_tuner::{Decision, Purpose};

use crate::call::{Call, device_of};
use crate::handle::{Handle, with_subscripts};
use crate::prepared::Prepared;
use crate::trace::{self, Written};
use crate::virtual_device::VirtualDevice;
use crate::{Device, Dialect, DynArray, Error, Operand, Output, Result};

/// A graph costs about as much host time as two launches.
const MIN_REPLAYED_LAUNCHES: usize = 3;
/// A graph keeps its temporaries. Programs that need more are not bound by their launches.
const MAX_REPLAYED_BYTES: usize = 16 << 20;

/// Statements that have been checked against their operands, and can run any number of times.
///
/// A program keeps its operands' memory alive without borrowing it. Each run reads what the
/// operands hold then, and writes the targets. Rust numbers and bounds keep the values that
/// they had when it was made: use a [`Scalar`](crate::Scalar) for one that changes.
pub struct Program {
    device: Device,
    handles: Vec<Handle>,
    pub(crate) bound: vcl_generator::Program,
    pub(crate) written: Written,
    ready: Mutex<Option<Arc<Ready>>>,
}

/// The work in one run of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// Kernels launched, or passes on the host.
    pub launches: usize,
    /// The fewest bytes that its plan can move: each step reads and writes its arrays once.
    pub bytes: f64,
    /// Arithmetic operations, with a function counted as one.
    pub flops: f64,
}

/// A program that has been decided and compiled, and its graph once that is recorded.
struct Ready {
    prepared: Prepared,
    has_run: AtomicBool,
    replay: OnceLock<Option<Replay>>,
}

impl Program {
    #[track_caller]
    pub(crate) fn new(
        tree: &Tree,
        handles: Vec<Handle>,
        indices: &[Index],
        types: &[Elem],
    ) -> Result<Self> {
        Self::on(device_of(tree, &handles)?, tree, handles, indices, types)
    }

    /// The handles that have memory must lie on `device`.
    #[track_caller]
    pub(crate) fn on(
        device: Device,
        tree: &Tree,
        handles: Vec<Handle>,
        indices: &[Index],
        types: &[Elem],
    ) -> Result<Self> {
        let bound = Call::of(&handles).bind(tree, indices, types)?;
        Ok(Self {
            device,
            handles,
            bound,
            written: Written::Parsed(Location::caller()),
            ready: Mutex::new(None),
        })
    }

    /// A program from text that is known only at run time, with a value for each name in it.
    ///
    /// A target is given by mutable reference, and an index as a Rust integer. Names that the
    /// text does not use are ignored.
    ///
    /// ```
    /// use vcl::{Device, Program, Vector};
    ///
    /// let device = Device::host();
    /// let x = Vector::from_slice(&device, &[1.0f32, 2.0])?;
    /// let mut y = Vector::<f32>::zeros(&device, 2)?;
    /// let operands = [("a", 3.0f32.into()), ("x", (&x).into()), ("y", (&mut y).into())];
    /// Program::parse("y = a * x", operands)?.run()?;
    /// assert_eq!(y.to_vec()?, [3.0, 6.0]);
    /// # Ok::<(), vcl::Error>(())
    /// ```
    #[track_caller]
    pub fn parse<'a>(
        text: &str,
        operands: impl IntoIterator<Item = (&'a str, Operand)>,
    ) -> Result<Self> {
        let tree = vcl_syntax::parse(text, Origin::Text)?;
        let mut given = HashMap::new();
        for (name, operand) in operands {
            if given.insert(name, operand).is_some() {
                return Err(Error::Operand(format!("`{name}` is given twice")));
            }
        }
        let find = |name: &str| {
            let missing = || Error::Operand(format!("no operand is given for `{name}`"));
            given.get(name).ok_or_else(missing)
        };
        let handles = tree
            .operands
            .iter()
            .map(|used| find(&used.name)?.handle_for(used));
        let indices = tree
            .indices
            .iter()
            .map(|used| find(&used.name)?.subscript_for(&used.name));
        let subscripts = indices.collect::<Result<Vec<_>>>()?;
        let handles = handles.collect::<Result<Vec<_>>>()?;
        let (handles, indices) = with_subscripts(&handles, &subscripts);
        Self::new(&tree, handles.into_owned(), &indices, &[])
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Enqueues the statements. Closing expressions are computed and dropped.
    ///
    /// On CUDA, a program of several launches and no closing expression is replayed as one
    /// graph from its second run on, which costs the host less than `vcl!` does.
    pub fn run(&self) -> Result<()> {
        let ready = self.ready()?;
        match self.replay(&ready) {
            Some(replay) => {
                let enqueue = || ready.prepared.watched(|| Ok(replay.enqueue()?));
                let Some(sparse) = &ready.prepared.sparse else {
                    return enqueue();
                };
                // The graph holds the parts' buffers, but their contents may be out of date.
                let call = Call::of(&self.handles);
                ready.prepared.parts(&call)?;
                let enqueued = enqueue();
                sparse.finish(&call, &mut []);
                enqueued
            }
            None => ready.prepared.run(&Call::of(&self.handles), drop),
        }
    }

    /// Enqueues the statements, and gives their closing expressions in order.
    pub fn evaluate(&self) -> Result<Vec<Output>> {
        let (call, mut outputs) = (Call::of(&self.handles), Vec::new());
        let deliver = |result| outputs.push(DynArray(result));
        self.ready()?.prepared.run(&call, deliver)?;
        Ok(outputs)
    }

    fn replay<'a>(&self, ready: &'a Ready) -> Option<&'a Replay> {
        if trace::is_on() {
            return None;
        }
        let launches = &ready.prepared.launches;
        if ready.replay.get().is_none()
            && launches.len() >= MIN_REPLAYED_LAUNCHES
            && ready.has_run.swap(true, Ordering::Relaxed)
            && !self.device.runtime().is_held_here()
        {
            // A stream that cannot be recorded still takes launches, which report any fault.
            let record = || ready.prepared.record(&Call::of(&self.handles)).ok()?;
            let small = launches.borrowed_bytes() <= MAX_REPLAYED_BYTES;
            ready.replay.get_or_init(|| small.then(record).flatten());
        }
        ready.replay.get()?.as_ref()
    }

    /// What an earlier run prepared, unless the device's settings have changed since.
    fn current(&self) -> Option<Arc<Ready>> {
        let known = self.ready.lock().clone();
        known.filter(|ready| ready.prepared.epoch == self.device.epoch())
    }

    fn ready(&self) -> Result<Arc<Ready>> {
        if let Some(ready) = self.current() {
            return Ok(ready);
        }
        let ready = Arc::new(Ready {
            prepared: Prepared::new(&self.device, &self.bound, self.written)?,
            has_run: AtomicBool::new(false),
            replay: OnceLock::new(),
        });
        *self.ready.lock() = Some(ready.clone());
        Ok(ready)
    }

    /// The source of its kernels, nest after nest.
    ///
    /// In the device's own dialect this is what runs. In any other it is for a common GPU, with
    /// the forced profiles or else the generic ones.
    pub fn source(&self, dialect: Dialect) -> Result<String> {
        let configuration = self.device.configuration();
        let policy = &configuration.policy;
        if policy.tuner().is_some() && policy.target().dialect == dialect {
            return Ok(self.ready()?.prepared.decision.source()?);
        }
        let mut common = VirtualDevice::new(dialect);
        common.forced = configuration.preferences.forced.clone();
        Ok(common.decide(&self.bound)?.source()?)
    }

    /// The least work that a run does. This decides and compiles as a run would.
    pub fn cost(&self) -> Result<Cost> {
        let prepared = &self.ready()?.prepared;
        let nests = || prepared.decision.nests().map(|(nest, _)| nest);
        Ok(Cost {
            launches: prepared.launches.len(),
            bytes: nests().map(Nest::bytes).sum(),
            flops: nests().map(Nest::flops).sum(),
        })
    }

    /// Drops its compiled kernels, in memory and on disk, so that the next run compiles them.
    pub fn recompile(&self) -> Result<()> {
        for module in self.ready()?.prepared.launches.modules() {
            module.uncache();
        }
        self.device.forget_choices();
        Ok(())
    }

    /// Calls `read` with the decision that its next run follows. This stores nothing.
    pub(crate) fn inspect<R>(&self, read: impl FnOnce(&Decision) -> Result<R>) -> Result<R> {
        match self.current() {
            Some(ready) => read(&ready.prepared.decision),
            None => read(
                &self
                    .device
                    .configuration()
                    .decide(&self.bound, Purpose::Inspect)?,
            ),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statements = self.bound.statements.iter();
        let texts: Vec<_> = statements.map(|statement| &statement.text).collect();
        f.debug_struct("Program")
            .field("device", &self.device)
            .field("statements", &texts)
            .finish()
    }
}
