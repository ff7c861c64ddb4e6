//! A kernel that has been compiled for the host.

use inkwell::context::Context;
use inkwell::module::Module;

use super::instrument::Instrumented;
use super::machine::memory::Location;
use super::machine::pages::Pages;
use super::{
    BufferSource, Launch, Progress, Run, Settings, bind, execute, instrument, jit, metrics,
};
use crate::ir::{self, Value};
use crate::{Error, Result, Signature};

/// One kernel of a [`Program`](super::Program), compiled once for any number of launches.
pub struct Executable {
    signature: Signature,
    parameters: Vec<bind::Parameter>,
    instrumented: Instrumented,
    // The code and the module borrow the context, so they are declared, and dropped, before it.
    code: jit::Code<'static>,
    _module: Module<'static>,
    _context: Box<Context>,
}

impl std::fmt::Debug for Executable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Executable")
            .field(&self.signature.name)
            .finish()
    }
}

impl Executable {
    pub(super) fn new(
        signature: &Signature,
        parse: impl for<'c> FnOnce(&'c Context) -> Result<Module<'c>>,
    ) -> Result<Self> {
        let context = Box::new(Context::create());
        // SAFETY: the context stays in its box, and is dropped after all that borrows it, both here
        // and in `Self`. `parse` works for any lifetime, so it cannot keep the reference.
        let module = parse(unsafe { &*std::ptr::from_ref::<Context>(&context) })?;
        jit::retarget(&module)?;
        let kernel = function(&module, signature);
        let parameters = bind::parameters(&module, kernel, signature)?;
        let instrumented = instrument::instrument(&module, kernel)?;
        Ok(Self {
            signature: signature.clone(),
            parameters,
            instrumented,
            code: jit::compile(&module)?,
            _module: module,
            _context: context,
        })
    }

    /// The kernel's arguments and attributes.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Whether the parameter with this index takes a buffer, and not a value or local memory.
    pub fn takes_buffer(&self, index: usize) -> bool {
        let kind = self.parameters.get(index).map(|parameter| parameter.kind);
        matches!(kind, Some(bind::Kind::Buffer(_)))
    }

    /// Whether the kernel calls `get_work_dim`, and so depends on [`Launch::dimensions`].
    pub fn asks_for_dimensions(&self) -> bool {
        self.instrumented.asks_for_dimensions
    }

    /// Runs the kernel as [`Program::run`](super::Program::run) does, whatever kernel `launch` names.
    /// Meanwhile `observe` is called on this thread, about ten times a second.
    pub fn run(
        &self,
        launch: &Launch,
        buffers: &mut [Vec<u8>],
        settings: &Settings,
        mut observe: impl FnMut(Progress),
    ) -> Result<Run> {
        let place = |bytes: &mut Vec<u8>| {
            let address = bytes.as_mut_ptr().expose_provenance();
            (Location::Host(address), bytes.len() as u64)
        };
        let places: Vec<_> = buffers.iter_mut().map(place).collect();
        // SAFETY: the buffers stay borrowed.
        unsafe { self.run_at(launch, &places, None, settings, &mut observe) }
    }

    /// Runs the kernel as [`Executable::run`] does, on a copy of the buffers that is then dropped.
    /// Only the parts that the kernel touches are read, so the rest costs neither time nor memory.
    pub fn run_on_copy(
        &self,
        launch: &Launch,
        source: &dyn BufferSource,
        settings: &Settings,
        mut observe: impl FnMut(Progress),
    ) -> Result<Run> {
        let about = |error| about(&self.signature, error);
        let pages = Pages::new(source).map_err(about)?;
        // SAFETY: the places are all in `pages`.
        let run = unsafe {
            self.run_at(
                launch,
                &pages.places(),
                Some(&pages),
                settings,
                &mut observe,
            )
        };
        // A page that could not be filled has stopped the kernel, with a fault that is not its own.
        pages.finish().map_err(about).and(run)
    }

    /// # Safety
    /// Each buffer must be at its place, with its size, and be used by nothing else meanwhile.
    unsafe fn run_at(
        &self,
        launch: &Launch,
        buffers: &[(Location, u64)],
        pages: Option<&Pages>,
        settings: &Settings,
        observe: &mut dyn FnMut(Progress),
    ) -> Result<Run> {
        let Self {
            signature,
            instrumented,
            code,
            ..
        } = self;
        let about = |error| about(signature, error);
        let grid = execute::Grid::new(signature, launch, settings).map_err(about)?;
        let bindings = bind::arguments(instrumented, code, &self.parameters, launch, buffers)
            .map_err(about)?;
        let outcome = execute::run(
            code,
            &instrumented.requirements,
            &bindings,
            pages,
            &grid,
            settings,
            observe,
        )
        .map_err(about)?;
        let kernel = signature.name.clone();
        if let Some(message) = outcome.fault {
            return Err(Error::Fault {
                kernel,
                message,
                printed: outcome.printed,
            });
        }
        if let Some((instructions, budget)) = outcome.forecast.zip(settings.total_budget) {
            return Err(Error::TooLong {
                kernel,
                groups: grid.sampled,
                instructions,
                budget,
            });
        }
        let extent = metrics::Extent {
            group_size: grid.items(),
            group_size_specified: launch.group_size_specified,
            groups: grid.total,
            groups_run: grid.sampled,
        };
        Ok(Run {
            metrics: metrics::metrics(&kernel, &extent, &instrumented.segments, &outcome.totals),
            kernel,
            groups: grid.total,
            groups_run: grid.sampled,
            printed: outcome.printed,
        })
    }
}

pub(super) fn function<'m>(module: &'m Module, signature: &Signature) -> Value<'m> {
    let mut functions = ir::functions(module);
    functions
        .find(|function| function.name() == signature.symbol)
        .expect("the module that the signature was read from")
}

/// Names the kernel in an error that does not yet.
pub(super) fn about(kernel: &Signature, error: Error) -> Error {
    match error {
        Error::Invalid(message) => Error::Invalid(format!("kernel `{}`: {message}", kernel.name)),
        other => other,
    }
}
