//! Compiles a routine for the host, and lists its launches on buffers there.

use std::collections::HashMap;

use vcl_features::dynamic::{Argument, Launch, Program, Run, Settings};
use vcl_features::{Language, Options, Result};
use vcl_generator::kernel::routine::{Arg, Kernel, Param};
use vcl_generator::program::number::Input;
use vcl_generator::{Dialect, Nest, Number, Routine, Storage, Target, print};

/// Compiles a routine, which must have been built for a target without inline PTX.
pub fn compile(routine: &Routine, target: &Target, options: &Options) -> Result<Program> {
    let language = match target.dialect {
        Dialect::Cuda => Language::Cuda,
        _ => Language::OpenCl,
    };
    Program::from_source(&print(routine, target), language, options)
}

/// The storages and numbers of one call, on the host.
#[derive(Clone, Default)]
pub struct HostBuffers {
    buffers: Vec<Vec<u8>>,
    positions: HashMap<Storage, usize>,
    numbers: Vec<Number>,
}

impl HostBuffers {
    /// No storages yet, and a value for each [`Input::Given`].
    pub fn new(numbers: &[Number]) -> Self {
        Self {
            numbers: numbers.to_vec(),
            ..Self::default()
        }
    }

    /// Adds a storage. Each one that a nest uses must be added before its launches are listed.
    pub fn insert(&mut self, storage: Storage, bytes: Vec<u8>) {
        self.positions.insert(storage, self.buffers.len());
        self.buffers.push(bytes);
    }

    /// What a storage now holds.
    pub fn bytes(&self, storage: Storage) -> &[u8] {
        &self.buffers[self.positions[&storage]]
    }

    /// Gives a routine scratch that is filled with `blank`, and lists its kernels whose grids are
    /// not empty.
    pub fn launches<'r>(
        &mut self,
        routine: &'r Routine,
        nest: &Nest,
        blank: u8,
    ) -> Vec<(&'r Kernel, Launch)> {
        let first_scratch = self.buffers.len();
        let sizes = routine
            .scratch
            .iter()
            .map(|scratch| scratch.len.eval(nest) * scratch.elem.bytes());
        self.buffers.extend(sizes.map(|bytes| vec![blank; bytes]));
        let launch = |kernel: &'r Kernel| {
            let arguments = kernel
                .params
                .iter()
                .map(|param| self.argument(param, nest, first_scratch));
            let (groups, size) = (kernel.groups.eval(nest) as u64, kernel.group_size.into());
            let mut launch = Launch::new(
                &kernel.name,
                [groups, 1, 1],
                [size, 1, 1],
                arguments.collect(),
            );
            launch.shared_bytes = kernel.dynamic_shared_bytes.into();
            (groups > 0).then_some((kernel, launch))
        };
        routine.kernels.iter().filter_map(launch).collect()
    }

    fn argument(&self, param: &Param, nest: &Nest, first_scratch: usize) -> Argument {
        let buffer = if param.written {
            Argument::Buffer
        } else {
            Argument::ReadOnly
        };
        match &param.arg {
            Arg::Array(array) => buffer(self.positions[&nest.arrays[*array].storage]),
            Arg::Scratch(scratch) => buffer(first_scratch + scratch),
            // Only inline PTX reads one, and that is refused before any argument is bound.
            Arg::TensorMap(_) => Argument::Null,
            Arg::Size(size) => Argument::Value((size.eval(nest) as i64).to_le_bytes().into()),
            Arg::Input(input) => {
                let number = match nest.inputs[*input].0 {
                    Input::Given(given) => self.numbers[given],
                    Input::Derived(number) => number,
                };
                Argument::Value(number.bits.to_le_bytes()[..number.elem.bytes().max(4)].into())
            }
        }
    }

    /// Runs one of [`HostBuffers::launches`].
    pub fn run(&mut self, program: &Program, launch: &Launch, settings: &Settings) -> Result<Run> {
        program.run(launch, &mut self.buffers, settings)
    }

    /// The buffers that the launches' arguments refer to.
    pub fn buffers(&mut self) -> &mut [Vec<u8>] {
        &mut self.buffers
    }
}
