//! Statements bound to their operands, to be run, printed or tuned later.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use vcl_generator::bind::Index;
use vcl_generator::plan::Fusion;
use vcl_generator::{Elem, Nest, Plan, Target, templates};
use vcl_runtime::Replay;
use vcl_syntax::{Origin, Tree};

use crate::call::{Call, Prepared, device_of};
use crate::site::Handle;
use crate::{Device, Dialect, Error, Operand, Output, Result};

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
    bound: vcl_generator::Program,
    ready: Mutex<Option<Arc<Ready>>>,
}

struct Ready {
    prepared: Prepared,
    has_run: AtomicBool,
    replay: OnceLock<Option<Replay>>,
}

impl Program {
    pub(crate) fn new(
        tree: &Tree,
        handles: Vec<Handle>,
        indices: &[Index],
        types: &[Elem],
    ) -> Result<Self> {
        let device = device_of(tree, &handles)?;
        let bound = Call::of(&handles).bind(tree, indices, types)?;
        Ok(Self {
            device,
            handles,
            bound,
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
            .map(|used| find(&used.name)?.index_for(&used.name));
        let indices = indices.collect::<Result<Vec<_>>>()?;
        Self::new(&tree, handles.collect::<Result<_>>()?, &indices, &[])
    }

    /// A program from a parsed text, with a value for each of its operands and indices.
    #[doc(hidden)]
    pub fn from_tree(tree: &Tree, operands: &[Operand], indices: &[Index]) -> Result<Self> {
        let pairs = operands.iter().zip(&tree.operands);
        let handles = pairs.map(|(operand, used)| operand.handle_for(used));
        Self::new(tree, handles.collect::<Result<_>>()?, indices, &[])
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
            Some(replay) => Ok(replay.enqueue()?),
            None => ready.prepared.run(&Call::of(&self.handles), drop),
        }
    }

    /// Enqueues the statements, and gives their closing expressions in order.
    pub fn evaluate(&self) -> Result<Vec<Output>> {
        let (call, mut outputs) = (Call::of(&self.handles), Vec::new());
        let deliver = |result| outputs.push(Output(result));
        self.ready()?.prepared.run(&call, deliver)?;
        Ok(outputs)
    }

    fn replay<'a>(&self, ready: &'a Ready) -> Option<&'a Replay> {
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

    fn ready(&self) -> Result<Arc<Ready>> {
        let known = self.ready.lock().clone();
        if let Some(ready) = &known
            && ready.prepared.epoch == self.device.epoch()
        {
            return Ok(ready.clone());
        }
        let ready = Arc::new(Ready {
            prepared: Prepared::new(&self.device, &self.bound)?,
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
        let choices = self.device.choices();
        let tuner = self.device.tuner();
        let tuner = tuner.filter(|_| choices.target.dialect == dialect);
        let (target, plan) = match tuner {
            Some(_) => (choices.target.clone(), self.plan()?),
            None => {
                let target = Target::portable(dialect);
                let plan = vcl_generator::plan(&self.bound, &target, Fusion::Resident);
                (target, plan)
            }
        };
        let print = |nest: &Nest| -> Result<String> {
            let profile = match (tuner, choices.forced(nest)) {
                (Some(tuner), _) => Ok(choices.variant(&self.device, tuner, nest)?.profile),
                (None, Some(settings)) => templates::resolve(settings, nest, &target),
                (None, None) => templates::generic(nest, &target),
            };
            let routine = profile.and_then(|profile| templates::build(&profile, nest, &target));
            let routine = routine.map_err(|unfit| choices.refusal(nest, &unfit))?;
            Ok(vcl_generator::print(&routine, &target))
        };
        let sources = plan.steps.iter().map(|step| print(&step.nest));
        Ok(sources.collect::<Result<Vec<_>>>()?.join("\n"))
    }

    /// Drops its compiled kernels, in memory and on disk, so that the next run compiles them.
    pub fn recompile(&self) -> Result<()> {
        for module in self.ready()?.prepared.launches.modules() {
            module.uncache();
        }
        self.device.forget_choices();
        Ok(())
    }

    /// The statements, with every size known.
    #[doc(hidden)]
    pub fn bound(&self) -> &vcl_generator::Program {
        &self.bound
    }

    /// The plan that a run follows.
    #[doc(hidden)]
    pub fn plan(&self) -> Result<Plan> {
        self.device.choices().plan(&self.device, &self.bound)
    }

    /// Compiles what a run needs, and gives its launches.
    #[doc(hidden)]
    pub fn launches(&self) -> Result<Arc<vcl_runtime::Launches>> {
        Ok(self.ready()?.prepared.launches.clone())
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
