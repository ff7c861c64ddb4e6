//! Runs the kernels that are generated for some statements.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use vcl_generator::kernel::routine::{Arg, Kernel};
use vcl_generator::plan::Fusion;
use vcl_generator::{Nest, Plan, Shape, Storage, Target, templates};
use vcl_tuner::dynamic::{HostBuffers, compile};

use super::Args;
use super::report::Report;
use crate::emit::{self, Language};
use crate::operand::zeroed;
use crate::statements::Bound;

/// One report for each launch, in order.
pub fn characterize(args: &Args) -> Result<Vec<Report>> {
    let bound = args.statements.bind()?;
    let dialect = args
        .dialect
        .or(args.device.is_none().then_some(Language::Opencl));
    // A CUDA target of no architecture gets no inline PTX, which cannot be run here.
    let target = Target {
        capabilities: vcl_generator::target::Capabilities::PORTABLE,
        ..emit::target(dialect, None, args.device.as_deref(), &args.profile)?
    };
    let plan = vcl_generator::plan(&bound.program, &target, Fusion::Resident);
    let mut memory = memory(&bound, &plan)?;
    let (mut reports, mut transfers) = (Vec::new(), Transfers::default());
    for nest in plan.steps.iter().map(|step| &step.nest) {
        let routine = templates::build(&args.profile.choose(nest, &target)?, nest, &target)?;
        let program = compile(&routine, &target, &args.compile.options())?;
        for (kernel, launch) in memory.launches(&routine, nest, 0) {
            let run = args.launch(&program, &launch, memory.buffers())?;
            reports.push(Report {
                run,
                heading: routine.heading.clone(),
                host_to_device: transfers.note(&bound, nest, kernel, reports.len()),
                device_to_host: 0,
            });
        }
    }
    if reports.is_empty() {
        eprintln!("warning: the statements launch no kernel");
    }
    for launch in transfers.last_writers.into_values() {
        reports[launch].device_to_host += 1;
    }
    Ok(reports)
}

fn memory(bound: &Bound, plan: &Plan) -> Result<HostBuffers> {
    let mut memory = HostBuffers::new(&bound.numbers);
    for index in 0..bound.operands.len() - bound.numbers.len() {
        memory.insert(Storage::Operand(index), bound.storage(index).bytes()?);
    }
    for (_, view) in bound.results() {
        memory.insert(view.storage, zeroed(view.shape, view.elem)?);
    }
    for (index, temporary) in plan.temporaries.iter().enumerate() {
        memory.insert(
            Storage::Temporary(index),
            zeroed(Shape::Vector(temporary.len), temporary.elem)?,
        );
    }
    Ok(memory)
}

/// A given operand is sent for the first launch that takes it, and an output is fetched after the
/// last launch that writes it.
#[derive(Default)]
struct Transfers {
    sent: BTreeSet<usize>,
    last_writers: HashMap<Storage, usize>,
}

impl Transfers {
    /// Returns how many operands are sent for this launch.
    fn note(&mut self, bound: &Bound, nest: &Nest, kernel: &Kernel, launch: usize) -> u64 {
        let before = self.sent.len();
        for param in &kernel.params {
            let Arg::Array(array) = param.arg else {
                continue;
            };
            let storage = nest.arrays[array].storage;
            if let Storage::Operand(index) = storage
                && !bound.storage(index).is_blank()
            {
                self.sent.insert(index);
            }
            if param.written && !matches!(storage, Storage::Temporary(_)) {
                self.last_writers.insert(storage, launch);
            }
        }
        (self.sent.len() - before) as u64
    }
}
