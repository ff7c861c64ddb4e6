//! Launch lists: all of a call that does not depend on its buffers and numbers.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;
use vcl_generator::kernel::routine::Arg;
use vcl_generator::plan::{Plan, Temporary, Timing};
use vcl_generator::program::fault::Suspect;
use vcl_generator::program::number::Input;
use vcl_generator::{Nest, Number, Storage};

use crate::block::Block;
use crate::driver::{Driver, Grid, Handle, MapLayout, Urgency, Word};
use crate::graph::Graph;
use crate::steps::{Call, Observer, Slot, Step, count};
use crate::{Backend, Buffer, Device, Error, Module, Result};

/// Grids have at most this many groups.
const MAX_GROUPS: usize = i32::MAX as usize;

/// Nests to run in order, with their sizes fixed.
#[derive(Debug)]
pub struct Launches {
    device: Device,
    steps: Vec<Step>,
    /// The memory that the steps use, with the bytes that each must have.
    needs: Vec<(Owner, usize)>,
    /// Where each owner stands in `needs`.
    positions: HashMap<Owner, usize>,
    /// The temporaries before this one come from the pool.
    temporaries: usize,
    /// How many numbers a call must give.
    numbers: usize,
    modules: Vec<Arc<Module>>,
    /// The faults that the steps may report.
    suspects: Vec<Suspect>,
    /// That of the nests being appended.
    urgency: Urgency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Owner {
    Caller(Storage),
    Temporary(usize),
    /// The `n`th scratch buffer of each routine in turn.
    Scratch(usize),
    /// The same for the routines that run aside.
    SideScratch(usize),
    /// The device's own word for faults.
    Fault(Handle),
}

/// The memory of one call: a handle for each need, and the blocks that it has borrowed.
#[derive(Default)]
struct CallMemory {
    handles: SmallVec<[Handle; 32]>,
    blocks: SmallVec<[Block; 8]>,
}

impl Drop for CallMemory {
    /// The pool hands out its latest blocks first. Giving them back in reverse lets the next call
    /// have the same memory for each need, and so replay its loops' graphs.
    fn drop(&mut self) {
        while self.blocks.pop().is_some() {}
    }
}

impl Launches {
    /// An empty list. Each call takes `temporaries`, and its scratch, from the device's pool.
    pub fn new(device: &Device, temporaries: &[Temporary]) -> Self {
        let mut launches = Self {
            device: device.clone(),
            steps: Vec::new(),
            needs: Vec::new(),
            positions: HashMap::new(),
            temporaries: temporaries.len(),
            numbers: 0,
            modules: Vec::new(),
            suspects: Vec::new(),
            urgency: Urgency::Ordinary,
        };
        for (index, Temporary { elem, len }) in temporaries.iter().enumerate() {
            launches.need(Owner::Temporary(index), len.saturating_mul(elem.bytes()));
        }
        launches
    }

    /// The number of kernels launched, or of nests run on the host, counting one trip of a loop.
    pub fn len(&self) -> usize {
        count(&self.steps, false) as usize
    }

    /// Calls `push` with the position of each of a plan's steps, and repeats what it appends as
    /// the plan's loops say. Steps that may run aside overlap those after them.
    pub fn push_steps<E>(
        &mut self,
        plan: &Plan,
        mut push: impl FnMut(&mut Self, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut loops, mut open) = (plan.loops.iter().peekable(), Vec::new());
        // Where the steps that run aside start, and those beside them.
        let mut starts = [0; 2];
        for step in 0..plan.steps.len() {
            while let Some(head) = loops.next_if(|head| head.steps.start == step) {
                self.end_overlap(starts);
                open.push((head, self.steps.len()));
            }
            match (plan.steps[step].timing, self.urgency) {
                (Timing::Aside, Urgency::Aside) | (Timing::InOrder, Urgency::Ordinary) => {}
                (Timing::Aside, _) => {
                    self.end_overlap(starts);
                    (self.urgency, starts[0]) = (Urgency::Aside, self.steps.len());
                }
                (Timing::InOrder, _) => self.urgency = Urgency::Urgent,
                (Timing::AfterAside, _) => self.end_overlap(starts),
            }
            self.steps.push(Step::Starts(step));
            push(self, step)?;
            if self.urgency == Urgency::Aside {
                starts[1] = self.steps.len();
            }
            while let Some((head, first)) = open.pop_if(|(head, _)| head.steps.end == step + 1) {
                self.end_overlap(starts);
                let stop = head.stop.map(|flag| self.need(Owner::Temporary(flag), 1));
                let (trips, body) = (head.trips, self.steps.split_off(first));
                self.steps
                    .extend((count(&body, false) > 0).then(|| Step::repeating(trips, stop, body)));
            }
        }
        self.end_overlap(starts);
        Ok(())
    }

    /// Gathers the steps that run aside, if any do, and those beside them, which start at these positions.
    fn end_overlap(&mut self, [aside, beside]: [usize; 2]) {
        if std::mem::replace(&mut self.urgency, Urgency::Ordinary) != Urgency::Ordinary {
            let beside = self.steps.split_off(beside);
            let aside = self.steps.split_off(aside);
            self.steps.push(Step::Overlap([aside, beside]));
        }
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The modules that were pushed.
    pub fn modules(&self) -> &[Arc<Module>] {
        &self.modules
    }

    fn need(&mut self, owner: Owner, bytes: usize) -> usize {
        let position = *self.positions.entry(owner).or_insert_with(|| {
            self.needs.push((owner, 0));
            self.needs.len() - 1
        });
        self.needs[position].1 = self.needs[position].1.max(bytes);
        position
    }

    /// Notes what a nest needs, and gives the position of each array's memory.
    fn admit(&mut self, nest: &Nest) -> Result<Vec<usize>> {
        for (input, _) in &nest.inputs {
            if let Input::Given(index) = input {
                self.numbers = self.numbers.max(index + 1);
            }
        }
        let position = |(index, array): (usize, &vcl_generator::plan::nest::Array)| {
            let owner = match array.storage {
                Storage::Temporary(n) if n < self.temporaries => Owner::Temporary(n),
                Storage::Fault => {
                    self.suspects.extend_from_slice(&nest.suspects);
                    Owner::Fault(self.device.fault_word()?)
                }
                storage => Owner::Caller(storage),
            };
            Ok(self.need(owner, reach(nest, index)))
        };
        nest.arrays.iter().enumerate().map(position).collect()
    }

    /// Appends a nest, to be run by a module.
    ///
    /// # Safety
    /// At the nest's sizes, the module's kernels must touch only the nest's arrays and their own
    /// scratch, and must not race. That holds if the nest is the planner's, and a template built
    /// the module, for this device, from a nest of the same body and class and from a profile that
    /// `templates::check` accepts for this nest.
    pub unsafe fn push(&mut self, module: &Arc<Module>, nest: &Nest) -> Result<()> {
        if module.device != self.device {
            return Err(Error::Invalid("the module is another device's".into()));
        }
        let arrays = self.admit(nest)?;
        let mut scratch = Vec::new();
        for (index, wanted) in module.scratch.iter().enumerate() {
            let bytes = wanted.len.eval(nest).saturating_mul(wanted.elem.bytes());
            let owner = match self.urgency {
                Urgency::Aside => Owner::SideScratch(index),
                _ => Owner::Scratch(index),
            };
            scratch.push(self.need(owner, bytes));
        }
        let fixed = |bits, bytes| Slot::Fixed(Word { bits, bytes });
        let slot = |(arg, bytes): &(Arg, usize)| match (arg, 4.max(*bytes)) {
            (Arg::Array(array), _) => Slot::Memory(arrays[*array]),
            (Arg::Scratch(index), _) => Slot::Memory(scratch[*index]),
            (Arg::TensorMap(map), _) => Slot::Memory(match map.memory {
                Arg::Array(array) => arrays[array],
                Arg::Scratch(index) => scratch[index],
                _ => unreachable!("a tensor map describes an array or scratch"),
            }),
            (Arg::Size(size), _) => fixed(size.eval(nest) as u64, 8),
            (Arg::Input(input), bytes) => match nest.inputs[*input].0 {
                Input::Given(index) => Slot::Number { index, bytes },
                Input::Derived(number) => fixed(number.bits, bytes),
            },
        };
        self.modules.push(module.clone());
        for function in &module.functions {
            match function.groups.eval(nest) {
                0 => {}
                groups @ 1..=MAX_GROUPS => {
                    let grid = Grid {
                        groups: groups as u32,
                        urgency: self.urgency,
                        ..function.grid
                    };
                    let slots = function.params.iter().map(slot).collect();
                    let maps = map_layouts(&function.params, nest);
                    self.steps.push(Step::Kernel(grid, slots, maps));
                }
                groups => {
                    return Err(Error::Invalid(format!(
                        "a launch of {groups} groups is over the limit of {MAX_GROUPS}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Appends a nest, to be run by the host.
    ///
    /// # Safety
    /// The nest must be well formed, as the planner's are: an array that it writes has no two
    /// elements in one place, and overlaps another array only element for element.
    pub unsafe fn push_host(&mut self, nest: &Nest) -> Result<()> {
        if self.device.info().backend != Backend::Host {
            return Err(Error::Invalid("only the host runs without a module".into()));
        }
        let nest = nest.without_tables();
        let arrays = self.admit(&nest)?;
        self.steps.push(Step::Host(nest, arrays));
        Ok(())
    }

    /// Enqueues every step on the buffer that `buffer` gives for each storage.
    /// [`Input::Given`] indexes `numbers`. If memory runs out, nothing is enqueued.
    ///
    /// # Safety
    /// A storage that is written must not share its buffer with another storage, since kernels
    /// take them to be apart. The buffers' sizes and devices are checked.
    pub unsafe fn enqueue<'a>(
        &self,
        buffer: impl Fn(Storage) -> &'a Buffer,
        numbers: &[Number],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_observed(buffer, numbers, None) }
    }

    /// Like [`Launches::enqueue`], and tells any observer of each step, unless a graph is being recorded.
    ///
    /// # Safety
    /// As for [`Launches::enqueue`].
    pub unsafe fn enqueue_observed<'a>(
        &self,
        buffer: impl Fn(Storage) -> &'a Buffer,
        numbers: &[Number],
        observer: Option<Observer<'_>>,
    ) -> Result<()> {
        let _span = tracing::trace_span!("launch", launches = self.len()).entered();
        let mut memory = CallMemory::default();
        self.gather(buffer, numbers, &mut memory)?;
        self.device.enqueue(|_| {
            let observer = observer.filter(|_| !self.device.is_recording());
            self.issue(&memory.handles, numbers, observer)
        })
    }

    /// Records one call so that it can be enqueued again cheaply, if the device can.
    ///
    /// # Safety
    /// As for [`Launches::enqueue`].
    pub unsafe fn record<'a>(
        self: &Arc<Self>,
        buffer: impl Fn(Storage) -> &'a Buffer,
        numbers: &[Number],
    ) -> Result<Option<Replay>> {
        let driver = self.device.driver();
        // A loop ends sooner if the host can look at its flag, and it keeps graphs of its own.
        let looks = self
            .steps
            .iter()
            .any(|step| matches!(step, Step::Loop { .. }));
        if looks || driver.graphs().is_none_or(|graphs| graphs.is_recording()) {
            return Ok(None);
        }
        let mut memory = CallMemory::default();
        self.gather(&buffer, numbers, &mut memory)?;
        let issue = || self.issue(&memory.handles, numbers, None);
        let graph = self
            .device
            .undisturbed(|| Graph::record(&self.device, issue))?;
        let given = self.needs.iter().filter_map(|need| match need.0 {
            Owner::Caller(storage) => Some(buffer(storage).clone()),
            _ => None,
        });
        Ok(Some(Replay {
            graph,
            launches: self.clone(),
            memory,
            numbers: numbers.to_vec(),
            _buffers: given.collect(),
        }))
    }

    /// The bytes of temporaries and scratch that a call borrows.
    pub fn borrowed_bytes(&self) -> usize {
        let needs = self.needs.iter();
        let borrowed = needs.filter(|need| {
            matches!(
                need.0,
                Owner::Temporary(_) | Owner::Scratch(_) | Owner::SideScratch(_)
            )
        });
        borrowed.fold(0, |sum, need| sum.saturating_add(need.1))
    }

    fn gather<'a>(
        &self,
        buffer: impl Fn(Storage) -> &'a Buffer,
        numbers: &[Number],
        memory: &mut CallMemory,
    ) -> Result<()> {
        if numbers.len() < self.numbers {
            return Err(Error::Invalid("too few numbers are given".into()));
        }
        for &(owner, bytes) in &self.needs {
            if let Owner::Caller(storage) = owner {
                let given = buffer(storage);
                if given.bytes() < bytes || *given.device() != self.device {
                    let device = &self.device.info().id;
                    return Err(Error::Invalid(format!(
                        "{storage:?} needs a buffer of {bytes} bytes on {device}"
                    )));
                }
                memory.handles.push(given.handle());
            } else if let Owner::Fault(word) = owner {
                memory.handles.push(word);
            } else {
                let block = Block::new(&self.device, bytes)?;
                memory.handles.push(block.memory);
                memory.blocks.push(block);
            }
        }
        Ok(())
    }

    fn issue(
        &self,
        memory: &[Handle],
        numbers: &[Number],
        observer: Option<Observer<'_>>,
    ) -> Result<()> {
        let device = &self.device;
        device.suspect(&self.suspects);
        let call = Call {
            device,
            memory,
            numbers,
            observer,
        };
        call.issue(&self.steps)
    }
}

/// The tensor maps among a kernel's parameters, with one call's sizes.
fn map_layouts(params: &[(Arg, usize)], nest: &Nest) -> Vec<MapLayout> {
    let layout = |(argument, (arg, _)): (usize, &(Arg, usize))| {
        let Arg::TensorMap(map) = arg else {
            return None;
        };
        Some(MapLayout {
            argument,
            elem: map.elem,
            offset: match map.memory {
                Arg::Array(array) => nest.arrays[array].offset,
                _ => 0,
            },
            len: map.len.eval(nest),
            axes: map
                .axes
                .iter()
                .map(|axis| axis.each_ref().map(|size| size.eval(nest)))
                .collect(),
            box_extents: map.box_extents,
        })
    };
    params.iter().enumerate().filter_map(layout).collect()
}

/// The bytes from the start of an array's storage to the end of its last element.
fn reach(nest: &Nest, array: usize) -> usize {
    let len = match nest.span(array) {
        0 => 0,
        span => span.saturating_add(nest.arrays[array].offset),
    };
    len.saturating_mul(nest.body.arrays[array].elem.bytes())
}

/// One call of a launch list, recorded as a CUDA graph. It keeps all of its memory.
pub struct Replay {
    graph: Graph,
    launches: Arc<Launches>,
    memory: CallMemory,
    numbers: Vec<Number>,
    _buffers: Vec<Buffer>,
}

impl Replay {
    /// Enqueues the call again.
    pub fn enqueue(&self) -> Result<()> {
        let _span = tracing::trace_span!("launch", launches = self.launches.len()).entered();
        let issue = |_: &dyn Driver| {
            if self.graph.replay()? {
                self.launches.device.suspect(&self.launches.suspects);
                return Ok(());
            }
            self.launches
                .issue(&self.memory.handles, &self.numbers, None)
        };
        self.launches.device.enqueue(issue)
    }
}
