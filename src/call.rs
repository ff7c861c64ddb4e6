//! One call of some statements: its operands, and the launches that it needs.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;
use vcl_generator::bind::{self, Index};
use vcl_generator::{Elem, Number, Program, Storage, View};
use vcl_runtime::{Buffer, Launches, Replay};
use vcl_syntax::{Tree, abbreviate};

use crate::array::Array;
use crate::site::{Handle, Held};
use crate::{Device, Error, Result};

/// Past this many buffers, a table finds repeats faster than a scan.
const SCANNED_BUFFERS: usize = 32;

/// Operands, sorted into what decides the launches and what is only passed to them.
#[derive(Default)]
pub(crate) struct Call<'a> {
    /// One for each handle. Those that share a buffer share a storage.
    pub operands: SmallVec<[bind::Operand; 12]>,
    buffers: SmallVec<[&'a Buffer; 12]>,
    numbers: SmallVec<[Number; 8]>,
}

/// The one device on which the handles lie. With only numbers, it is the best.
pub(crate) fn device_of(tree: &Tree, handles: &[Handle]) -> Result<Device> {
    let mut arrays = (0..)
        .zip(handles)
        .filter_map(|(at, handle)| match &handle.0 {
            Held::Array(array) => Some((at, array)),
            Held::Number(..) => None,
        });
    let Some(first) = arrays.next() else {
        return Device::best();
    };
    let Some(stray) = arrays.find(|(_, array)| array.device != first.1.device) else {
        return Ok(first.1.device.clone());
    };
    let [first, stray] = [first, stray].map(|(at, array): (usize, &Array)| {
        let name = abbreviate(&tree.operands[at].name, 60);
        format!("{name} is {} on {}", array.describe(), array.device.id())
    });
    let statements = abbreviate(&tree.text, 200);
    Err(Error::DeviceMismatch(format!(
        "the operands are on different devices\n  in `{statements}`, where {first}, {stray}"
    )))
}

impl<'a> Call<'a> {
    /// Sorts handles that are all on one device.
    pub fn of(handles: &'a [Handle]) -> Self {
        let (mut call, mut later) = (Self::default(), None);
        for handle in handles {
            let operand = match &handle.0 {
                Held::Array(array) => bind::Operand::View(View {
                    storage: Storage::Operand(call.storage_of(&array.buffer, &mut later)),
                    ..array.view
                }),
                Held::Number(elem, number) => {
                    call.numbers.push(*number);
                    bind::Operand::Number(*elem)
                }
            };
            call.operands.push(operand);
        }
        call
    }

    /// `later` has the storages of the buffers that are not scanned.
    fn storage_of(
        &mut self,
        buffer: &'a Buffer,
        later: &mut Option<HashMap<vcl_runtime::Handle, usize>>,
    ) -> usize {
        let (handle, next) = (buffer.handle(), self.buffers.len());
        let mut scanned = self.buffers.iter().take(SCANNED_BUFFERS);
        let storage = match scanned.position(|known| known.handle() == handle) {
            Some(storage) => storage,
            None if next < SCANNED_BUFFERS => next,
            None => *later.get_or_insert_default().entry(handle).or_insert(next),
        };
        if storage == next {
            self.buffers.push(buffer);
        }
        storage
    }

    pub fn bind(&self, tree: &Tree, indices: &[Index], types: &[Elem]) -> Result<Program> {
        Ok(bind::bind(tree, &self.operands, indices, types)?)
    }
}

/// A program, planned and compiled for one [`Device::epoch`]. It holds no memory.
pub(crate) struct Prepared {
    pub epoch: u64,
    pub launches: Arc<Launches>,
    device: Device,
    /// The shape and type of each closing expression.
    results: Vec<View>,
}

impl Prepared {
    pub fn new(device: &Device, program: &Program) -> Result<Self> {
        let choices = device.choices();
        let plan = choices.plan(device, program)?;
        let mut launches = Launches::new(device.runtime(), &plan.temporaries);
        for nest in plan.steps.iter().map(|step| &step.nest) {
            match device.tuner() {
                Some(tuner) => {
                    launches.push(&choices.variant(device, tuner, nest)?.module, nest)?
                }
                None => launches.push_host(nest)?,
            }
        }
        let statements = program.statements.iter();
        let targets = statements.filter_map(|statement| statement.target);
        let results = targets.filter(|target| matches!(target.storage, Storage::Result(_)));
        Ok(Self {
            epoch: choices.epoch,
            launches: Arc::new(launches),
            device: device.clone(),
            results: results.collect(),
        })
    }

    /// Enqueues a call, and gives each of its results to `deliver`.
    pub fn run(&self, call: &Call<'_>, deliver: impl FnMut(Array)) -> Result<()> {
        let mut results = SmallVec::<[Array; 2]>::new();
        for view in &self.results {
            results.push(Array::alloc(&self.device, *view)?);
        }
        let buffer = |storage| match storage {
            Storage::Operand(index) => call.buffers[index],
            Storage::Result(index) => &results[index].buffer,
            Storage::Temporary(_) => unreachable!("temporaries come from the pool"),
        };
        self.launches.enqueue(buffer, &call.numbers)?;
        results.into_iter().for_each(deliver);
        Ok(())
    }

    /// Records a call, if it has no results and the device can.
    pub fn record(&self, call: &Call<'_>) -> Result<Option<Replay>> {
        if !self.results.is_empty() {
            return Ok(None);
        }
        let buffer = |storage| match storage {
            Storage::Operand(index) => call.buffers[index],
            _ => unreachable!("there are no results, and temporaries come from the pool"),
        };
        Ok(self.launches.record(buffer, &call.numbers)?)
    }
}
