//! Compiled routines.

use std::path::PathBuf;
use std::sync::Arc;

use vcl_generator::Routine;
use vcl_generator::kernel::routine::{Arg, Kernel, Scratch, Size};

use crate::binaries::{self, Entry, Key};
use crate::device::Retired;
use crate::driver::{Binary, Grid, Handle, KernelResources, Kernels, Urgency};
use crate::{Device, Error, Result};

/// A loaded kernel, and what launching it takes.
#[derive(Debug)]
pub(crate) struct Function {
    /// Its geometry, without the number of groups, which depends on the call.
    pub grid: Grid,
    pub groups: Size,
    /// Its parameters, each with the size of its element type.
    pub params: Vec<(Arg, usize)>,
}

/// A routine, compiled and loaded on a device.
#[derive(Debug)]
pub struct Module {
    pub(crate) device: Device,
    pub(crate) functions: Vec<Function>,
    pub(crate) scratch: Vec<Scratch>,
    program: Handle,
    resources: Vec<KernelResources>,
    source: String,
    ptx: String,
    cached: bool,
    file: Option<PathBuf>,
}

impl Device {
    /// Compiles and loads a routine from its source. Any number of threads may do so at once.
    ///
    /// # Safety
    /// Each of the routine's kernels must be defined in `source` with the parameters that the
    /// routine lists, and nothing in `source` may run as it is loaded, since a CPU's driver loads
    /// it into this process. Both hold for what `vcl_generator::print` makes of the routine.
    pub unsafe fn compile_source(&self, routine: &Routine, source: String) -> Result<Arc<Module>> {
        let _span = tracing::debug_span!("compile", heading = ?routine.heading).entered();
        let kernels = self.kernels()?;
        let key = Key {
            device: &self.info().name,
            driver: &self.info().driver,
            compiler: &self.info().compiler,
            options: kernels.options(),
            source: &source,
        };
        let entry = binaries::folder().map(|folder| Entry::new(&folder, key));
        let (program, binary, cached) =
            self.call(|_| load_or_compile(kernels, entry.as_ref(), &source))?;
        let mut module = self.module(routine, source, program, &binary)?;
        (module.cached, module.file) = (cached, entry.map(|entry| entry.path().to_owned()));
        Ok(Arc::new(module))
    }

    /// Loads a routine that was compiled earlier.
    ///
    /// # Safety
    /// As for [`Device::compile_source`], and `binary` must be what `source` compiles to for a device of this kind.
    pub unsafe fn load_binary(
        &self,
        routine: &Routine,
        source: String,
        binary: &Binary,
    ) -> Result<Arc<Module>> {
        let kernels = self.kernels()?;
        let program = self.call(|_| kernels.load(binary))?;
        self.module(routine, source, program, binary).map(Arc::new)
    }

    pub(crate) fn kernels(&self) -> Result<&'static dyn Kernels> {
        let kernels = self.driver().kernels();
        kernels.ok_or_else(|| Error::Invalid("the host compiles no kernels".into()))
    }

    /// Takes over a loaded program.
    fn module(
        &self,
        routine: &Routine,
        source: String,
        program: Handle,
        binary: &Binary,
    ) -> Result<Module> {
        let mut module = Module {
            device: self.clone(),
            functions: Vec::new(),
            scratch: routine.scratch.clone(),
            program,
            resources: Vec::new(),
            source,
            ptx: binary.ptx.clone(),
            cached: true,
            file: None,
        };
        for kernel in &routine.kernels {
            module.add(self.kernels()?, kernel, &binary.log)?;
        }
        Ok(module)
    }
}

/// Loads a program from the cache, or else compiles it. Also says whether it was cached.
fn load_or_compile(
    kernels: &dyn Kernels,
    entry: Option<&Entry>,
    source: &str,
) -> Result<(Handle, Binary, bool)> {
    if let Some(binary) = entry.and_then(Entry::load)
        && let Ok(program) = kernels.load(&binary)
    {
        return Ok((program, binary, true));
    }
    let (program, binary) = kernels.compile(source, entry.is_some())?;
    if let Some(Err(error)) = entry.map(|entry| entry.store(&binary)) {
        tracing::debug!(%error, "cannot cache a binary");
    }
    Ok((program, binary, false))
}

impl Module {
    fn add(&mut self, kernels: &dyn Kernels, kernel: &Kernel, log: &str) -> Result<()> {
        let find = || kernels.function(self.program, kernel, log);
        let (function, resources) = self.device.call(|_| find())?;
        let params = kernel.params.iter();
        self.functions.push(Function {
            grid: Grid {
                function,
                groups: 0,
                group_size: kernel.group_size,
                dynamic_shared_bytes: kernel.dynamic_shared_bytes,
                overlaps: kernel.overlaps,
                urgency: Urgency::Ordinary,
            },
            groups: kernel.groups.clone(),
            params: params
                .map(|param| (param.arg.clone(), param.elem.bytes()))
                .collect(),
        });
        if let Some(excess) = resources.excess(kernel.group_size as usize) {
            return Err(Error::Build {
                code: self.source.clone(),
                log: format!("`{}` {excess}", kernel.name),
                over_limits: true,
            });
        }
        self.resources.push(resources);
        Ok(())
    }

    /// What was compiled.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The PTX, on NVIDIA's devices.
    pub fn ptx(&self) -> Option<&str> {
        Some(self.ptx.as_str()).filter(|ptx| !ptx.is_empty())
    }

    /// Whether the binary was compiled earlier.
    pub fn cached(&self) -> bool {
        self.cached
    }

    /// One for each kernel of the routine.
    pub fn resources(&self) -> &[KernelResources] {
        &self.resources
    }

    /// Removes the binary from the disk cache, if it is there and can be removed.
    pub fn uncache(&self) {
        if let Some(file) = &self.file {
            let _ = std::fs::remove_file(file);
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let functions = self.functions.iter().map(|function| function.grid.function);
        self.device
            .release([Retired::Program(self.program, functions.collect())]);
    }
}
