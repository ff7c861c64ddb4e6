//! Binaries that are made on one machine and loaded on another, which may have no compiler.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::device::Retired;
use crate::{Binary, Device, Error, Result};

/// The compute capabilities for which the application has brought binaries.
static SERVED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Lets CUDA devices of this compute capability open where no NVRTC fits them.
pub fn open_without_compiler(capability: u32) {
    SERVED.lock().insert(capability);
}

#[cfg(feature = "cuda")]
pub(crate) fn is_served(capability: u32) -> bool {
    SERVED.lock().contains(&capability)
}

/// Compiles machine code for CUDA devices of a compute capability, with none present.
#[cfg(feature = "cuda")]
pub fn compile_for_cuda(capability: u32, source: &str) -> Result<Binary> {
    use vcl_toolchain::{Code, Nvrtc};

    let nvrtc = Nvrtc::load().map_err(|error| Error::NoDevice(error.to_string()))?;
    let capabilities = vcl_generator::Target::cuda(capability).capabilities;
    let architecture = capabilities.architecture().unwrap_or_default();
    crate::driver::cuda::compile(&nvrtc, &architecture, Code::Machine, source)
}

/// Fails, since NVRTC comes with the `cuda` feature.
#[cfg(not(feature = "cuda"))]
pub fn compile_for_cuda(_capability: u32, _source: &str) -> Result<Binary> {
    Err(crate::discover::left_out(crate::Backend::Cuda))
}

impl Device {
    /// Why it can only load binaries, if it was [opened so](open_without_compiler).
    pub fn lacks_compiler(&self) -> Option<&'static str> {
        self.driver().kernels()?.lacks_compiler()
    }

    /// Compiles a source to a binary that [`Device::load_binary`] takes.
    ///
    /// # Safety
    /// Nothing in `source` may run as it is loaded.
    pub unsafe fn binary_of(&self, source: &str) -> Result<Binary> {
        let kernels = self.kernels()?;
        let (program, binary) = self.call(|_| kernels.compile(source, true))?;
        self.release([Retired::Program(program, Vec::new())]);
        match binary.image.is_empty() {
            true => Err(Error::Driver("the driver gives out no binaries".into())),
            false => Ok(binary),
        }
    }
}
