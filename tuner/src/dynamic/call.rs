//! Runs all the kernels of a decision on the host, in order.

use std::collections::{BTreeSet, HashMap};

use vcl_features::Options;
use vcl_features::dynamic::{Launch, Program, Run};
use vcl_generator::kernel::routine::Arg;
use vcl_generator::{Elem, Number, Storage};

use super::buffers::{HostBuffers, compile};
use crate::{Decision, Error};

/// The operands of one call, on the host.
pub struct HostCall {
    buffers: HostBuffers,
    operands: usize,
    /// The operands whose contents a device would still have to be sent.
    unsent: BTreeSet<Storage>,
    /// The parts of sparse operands that have a buffer, which later programs share.
    parts: BTreeSet<Storage>,
}

/// What one launch did.
pub struct Characterized {
    /// Its metrics.
    pub run: Run,
    /// The statements and the profile of its routine.
    pub heading: Vec<String>,
    /// The operands with contents that it is the first to take.
    pub host_to_device: u64,
    /// The operands and results that it is the last to write.
    pub device_to_host: u64,
}

fn zeroed(elem: Elem, len: usize) -> Result<Vec<u8>, Error> {
    let (count, mut bytes) = (len.saturating_mul(elem.bytes()), Vec::new());
    let no_room = |_| Error::Failed(format!("cannot allocate {count} bytes of host memory"));
    bytes.try_reserve_exact(count).map_err(no_room)?;
    bytes.resize(count, 0);
    Ok(bytes)
}

impl HostCall {
    /// A call with these numbers, and no other operands yet.
    pub fn new(numbers: &[Number]) -> Self {
        Self {
            buffers: HostBuffers::new(numbers),
            operands: 0,
            unsent: BTreeSet::new(),
            parts: BTreeSet::new(),
        }
    }

    /// Adds the next [`Storage::Operand`]. One without contents is a target that starts as zeros.
    pub fn push_operand(&mut self, bytes: Vec<u8>, has_contents: bool) {
        let storage = Storage::Operand(self.operands);
        self.operands += 1;
        self.buffers.insert(storage, bytes);
        self.unsent.extend(has_contents.then_some(storage));
    }

    /// Compiles each routine of a program's decision, and has `launch` run each kernel. The
    /// decision must be for a target without inline PTX.
    pub fn characterize<E: From<Error> + From<vcl_features::Error>>(
        &mut self,
        program: &vcl_generator::Program,
        decision: &Decision,
        options: &Options,
        mut launch: impl FnMut(&Program, &Launch, &mut [Vec<u8>]) -> Result<Run, E>,
    ) -> Result<Vec<Characterized>, E> {
        if let Some(head) = decision.plan.loops.first() {
            let text = &head.text;
            let problem = format!("`{text}` is a loop: characterize the statements of its body");
            return Err(Error::Failed(problem).into());
        }
        self.buffers.insert(Storage::Fault, zeroed(Elem::U64, 1)?);
        for view in program.targets() {
            if let Storage::Result(_) = view.storage {
                self.buffers
                    .insert(view.storage, zeroed(view.elem, view.shape.count())?);
            }
        }
        for (index, temporary) in decision.plan.temporaries.iter().enumerate() {
            let bytes = zeroed(temporary.elem, temporary.len)?;
            self.buffers.insert(Storage::Temporary(index), bytes);
        }
        // A sparse matrix's indices decide what its kernels do, and its copy of the values does not.
        for (storage, (elem, len)) in decision.plan.sparse_parts() {
            if self.parts.insert(storage) {
                let indices = program.indices(storage);
                self.unsent.extend(indices.as_ref().map(|_| storage));
                self.buffers
                    .insert(storage, indices.map_or_else(|| zeroed(elem, len), Ok)?);
            }
        }
        let (mut launches, mut last_writers) = (Vec::new(), HashMap::new());
        for (nest, _, routine) in decision.routines()? {
            let compiled = compile(&routine, &decision.target, options)?;
            for (kernel, geometry) in self.buffers.launches(&routine, nest, 0) {
                let mut host_to_device = 0;
                for param in &kernel.params {
                    let Arg::Array(array) = param.arg else {
                        continue;
                    };
                    let storage = nest.arrays[array].storage;
                    host_to_device += u64::from(self.unsent.remove(&storage));
                    if param.written && matches!(storage, Storage::Operand(_) | Storage::Result(_))
                    {
                        last_writers.insert(storage, launches.len());
                    }
                }
                launches.push(Characterized {
                    run: launch(&compiled, &geometry, self.buffers.buffers())?,
                    heading: routine.heading.clone(),
                    host_to_device,
                    device_to_host: 0,
                });
            }
        }
        for launch in last_writers.into_values() {
            launches[launch].device_to_host += 1;
        }
        Ok(launches)
    }
}
