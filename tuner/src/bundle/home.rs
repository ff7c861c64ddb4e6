//! The devices that can run a section of a bundle.

use std::fmt;

use serde::{Deserialize, Serialize};
use vcl_generator::Target;
use vcl_runtime::{Backend, Info};

use crate::{Error, Precision, Result};

/// What a section's kernels were generated and compiled for. They are right with any number of
/// units, since groups never wait for each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Home {
    loader: Loader,
    pub units: usize,
    shared_bytes: usize,
}

/// What can load the binaries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Loader {
    /// Any card of this compute capability.
    Cuda(u32),
    /// This product under this driver, since OpenCL promises no more.
    OpenCl {
        name: String,
        driver: String,
        compiler: String,
    },
}

impl Loader {
    fn of(info: &Info) -> Option<Self> {
        match info.backend {
            Backend::Cuda => info
                .architecture
                .strip_prefix("sm_")?
                .parse()
                .ok()
                .map(Self::Cuda),
            Backend::OpenCl => Some(Self::OpenCl {
                name: info.name.clone(),
                driver: info.driver.clone(),
                compiler: info.compiler.clone(),
            }),
            _ => None,
        }
    }
}

impl Home {
    /// That of a device's target, or of one that is only described.
    pub fn of(target: &Target, device: Option<&Info>) -> Result<Self> {
        let refused = |reason: &str| Error::Unsupported(reason.to_owned());
        let loader = match device {
            Some(info) => Loader::of(info)
                .ok_or_else(|| refused("the host runs no kernels, so it needs no bundle"))?,
            None => target.capabilities.compute_capability().map(Loader::Cuda).ok_or_else(|| {
                refused("without its device, a bundle can be made only for a named CUDA architecture")
            })?,
        };
        let home = Self {
            loader,
            units: target.units,
            shared_bytes: target.shared_bytes,
        };
        let plain = Target {
            precision: Precision::Plain,
            ..target.clone()
        };
        match home.target(&plain) == plain {
            true => Ok(home),
            false => Err(refused(
                "a bundle holds machine code, and this NVRTC does not know the card",
            )),
        }
    }

    pub fn capability(&self) -> Option<u32> {
        match self.loader {
            Loader::Cuda(capability) => Some(capability),
            Loader::OpenCl { .. } => None,
        }
    }

    /// What to generate code for, if a device can run it.
    pub fn target_on(&self, device: &Info) -> Option<Target> {
        let suits =
            Loader::of(device)? == self.loader && device.target.shared_bytes >= self.shared_bytes;
        suits.then(|| self.target(&device.target))
    }

    fn target(&self, own: &Target) -> Target {
        Target {
            units: self.units,
            shared_bytes: self.shared_bytes,
            ..self.capability().map_or_else(|| own.clone(), Target::cuda)
        }
    }
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.loader {
            Loader::Cuda(capability) => write!(f, "CUDA, sm_{capability}"),
            Loader::OpenCl { name, driver, .. } => write!(f, "OpenCL, {name}, {driver}"),
        }?;
        write!(f, ", {} units", self.units)
    }
}
