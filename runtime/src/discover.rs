//! Listing devices, and opening each once.

use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::driver::{self, Candidate};
use crate::{Backend, Device, Error, Info, Queue, Result};

/// The devices of this machine.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Best first. The host is always there, and last.
    pub devices: Vec<Info>,
    /// The back ends that have no device.
    pub missing: Vec<Missing>,
}

/// A back end that has no device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Missing {
    /// The back end.
    pub backend: Backend,
    /// Why, and what would mend it.
    pub reason: String,
}

const DRIVEN: [Backend; 2] = [Backend::Cuda, Backend::OpenCl];

/// The devices opened by name, then those adopted. The lock also covers discovery, which some
/// OpenCL drivers cannot do on two threads at once.
struct Registry {
    named: Vec<Device>,
    adopted: Vec<Device>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    named: Vec::new(),
    adopted: Vec::new(),
});

fn left_out(backend: Backend) -> Error {
    Error::NoDevice(format!("vcl was built without the `{backend}` feature"))
}

fn candidates(backend: Backend) -> Result<Vec<Candidate>> {
    let found: Vec<Candidate> = match backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => driver::cuda::discover(),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => driver::opencl::discover(),
        _ => Err(left_out(backend)),
    }?;
    if found.is_empty() {
        return Err(Error::NoDevice("the driver lists no device".into()));
    }
    Ok(found)
}

fn parse_id(id: &str) -> Option<(Backend, usize)> {
    let (name, index) = id.split_once(':').unwrap_or((id, "0"));
    let backend = DRIVEN.into_iter().find(|backend| backend.name() == name)?;
    Some((backend, index.parse().ok()?))
}

impl Device {
    /// Lists the devices without opening any.
    pub fn list() -> Listing {
        let _registry = REGISTRY.lock();
        let (mut devices, mut missing) = (Vec::new(), Vec::new());
        for backend in DRIVEN {
            match candidates(backend) {
                Ok(found) => devices.extend(found.into_iter().map(|candidate| candidate.info)),
                Err(error) => missing.push(Missing {
                    backend,
                    reason: error.to_string(),
                }),
            }
        }
        devices.push(Self::host().info().clone());
        Listing { devices, missing }
    }

    /// The device that needs no driver.
    pub fn host() -> Self {
        static HOST: OnceLock<Device> = OnceLock::new();
        HOST.get_or_init(|| Self::new(driver::host::info(), Box::new(driver::host::Host)))
            .clone()
    }

    /// The device that `VCL_DEVICE` names, else the first listed that opens.
    pub fn best() -> Result<Self> {
        if let Some(id) = std::env::var_os("VCL_DEVICE").filter(|id| !id.is_empty()) {
            return Self::open(&id.to_string_lossy())
                .map_err(|error| Error::NoDevice(format!("VCL_DEVICE: {error}")));
        }
        let first = DRIVEN
            .iter()
            .find_map(|backend| Self::open(backend.name()).ok());
        Ok(first.unwrap_or_else(Self::host))
    }

    /// Opens `cuda`, `cuda:N`, `opencl`, `opencl:N` or `host`.
    pub fn open(id: &str) -> Result<Self> {
        if id == Backend::Host.name() {
            return Ok(Self::host());
        }
        let Some((backend, index)) = parse_id(id) else {
            return Err(Error::NoDevice(format!(
                "`{id}` is not a device: expected cuda, cuda:N, opencl, opencl:N or host"
            )));
        };
        let id = format!("{backend}:{index}");
        let mut registry = REGISTRY.lock();
        if let Some(device) = registry.named.iter().find(|device| device.info().id == id) {
            return Ok(device.clone());
        }
        let open = || {
            let found = candidates(backend)?;
            let last = found.len() - 1;
            let absent = || Error::NoDevice(format!("the last device is {backend}:{last}"));
            let candidate = found.into_iter().nth(index).ok_or_else(absent)?;
            Ok(Self::new(candidate.info, (candidate.open)()?))
        };
        let device =
            open().map_err(|error: Error| Error::NoDevice(format!("cannot open {id}: {error}")))?;
        registry.named.push(device.clone());
        Ok(device)
    }

    /// The device that enqueues on a user's stream or queue. An OpenCL queue is retained, and
    /// tells its own context and device.
    ///
    /// # Safety
    /// The handles must be live, and CUDA's must stay so while the device is used.
    pub unsafe fn adopt(queue: Queue) -> Result<Self> {
        let mut registry = REGISTRY.lock();
        let same = |device: &&Device| match (device.queue(), queue) {
            (Queue::OpenCl { queue: ours, .. }, Queue::OpenCl { queue, .. }) => ours == queue,
            (ours, _) => ours == queue,
        };
        if let Some(device) = registry.named.iter().chain(&registry.adopted).find(same) {
            return Ok(device.clone());
        }
        let candidate: Candidate = match queue {
            Queue::Host => return Ok(Self::host()),
            Queue::Cuda { context: 0, .. } | Queue::OpenCl { queue: 0, .. } => Err(Error::Invalid(
                "cannot adopt a null context or queue".into(),
            )),
            #[cfg(feature = "cuda")]
            // SAFETY: the caller's promise.
            Queue::Cuda { context, stream } => unsafe { driver::cuda::adopt(context, stream) },
            #[cfg(not(feature = "cuda"))]
            Queue::Cuda { .. } => Err(left_out(Backend::Cuda)),
            #[cfg(feature = "opencl")]
            // SAFETY: the caller's promise.
            Queue::OpenCl { queue, .. } => unsafe { driver::opencl::adopt(queue) },
            #[cfg(not(feature = "opencl"))]
            Queue::OpenCl { .. } => Err(left_out(Backend::OpenCl)),
        }?;
        let device = Self::new(candidate.info, (candidate.open)()?);
        registry.adopted.push(device.clone());
        Ok(device)
    }
}
