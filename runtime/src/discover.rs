//! Listing devices, and opening each once.

use std::collections::HashMap;
use std::sync::{Once, OnceLock};

use parking_lot::Mutex;

use crate::device::Device;
use crate::driver::{self, Candidate, Listed, Queue};
use crate::error::{Error, Result};
use crate::info::{Backend, Kind};
use crate::preference::{self, Unusable};

/// The devices of this machine.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Those that open, best first. The host is always there, and last.
    pub devices: Vec<Device>,
    /// Those that do not.
    pub unusable: Vec<Unusable>,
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

/// The back ends that need a driver.
const WITH_DRIVERS: [Backend; 2] = [Backend::Cuda, Backend::OpenCl];

/// The devices that are open.
struct Registry {
    /// Those that were opened by id, each with a queue of its own.
    named: Vec<Device>,
    /// Those that enqueue on a user's queue.
    adopted: Vec<Device>,
}

/// The lock also covers listing, which some OpenCL drivers cannot do on two threads at once.
static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    named: Vec::new(),
    adopted: Vec::new(),
});

pub(crate) fn left_out(backend: Backend) -> Error {
    Error::NoDevice(format!("vcl was built without the `{backend}` feature"))
}

/// What a back end's driver lists, in the order of the ids, or why it lists nothing.
fn list_backend(backend: Backend) -> Result<Vec<Listed>> {
    match backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => driver::cuda::discover::list(),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => driver::opencl::discover::list(),
        _ => Err(left_out(backend)),
    }
}

/// The back end and the number, if there is one.
fn parse_id(id: &str) -> Option<(Backend, Option<usize>)> {
    let (name, index) = match id.split_once(':') {
        Some((name, index)) => (name, Some(index.parse().ok()?)),
        None => (id, None),
    };
    let mut backends = WITH_DRIVERS.into_iter();
    Some((backends.find(|backend| backend.name() == name)?, index))
}

fn warn_once(chosen: &Device, passed_over: &[Unusable]) {
    static WARNED: Once = Once::new();
    let chosen = format!("{} ({})", chosen.info().id, chosen.info().name);
    if let Some(warning) = preference::warning(&chosen, passed_over) {
        WARNED.call_once(|| eprintln!("vcl: warning: {warning}"));
    }
}

impl Registry {
    fn find(&self, id: &str) -> Option<Device> {
        self.named.iter().find(|it| it.info().id == id).cloned()
    }

    fn open(&mut self, backend: Backend, listed: Listed) -> Result<Device, Unusable> {
        if let Some(device) = self.find(&listed.id) {
            return Ok(device);
        }
        let opened = listed.candidate.and_then(open_candidate);
        let device = opened.map_err(|error| Unusable {
            id: listed.id,
            backend,
            name: listed.name,
            kind: listed.kind,
            reason: error.to_string(),
        })?;
        self.named.push(device.clone());
        Ok(device)
    }

    /// Opens the device of this number.
    fn open_numbered(&mut self, backend: Backend, index: usize) -> Result<Device, String> {
        if let Some(device) = self.find(&format!("{backend}:{index}")) {
            return Ok(device);
        }
        let mut all = list_backend(backend).map_err(|error| error.to_string())?;
        // A driver that does not start is listed once, with no number.
        let position = match &all[..] {
            [only] if only.id == backend.name() => 0,
            _ if index < all.len() => index,
            _ => return Err(format!("the last device is {backend}:{}", all.len() - 1)),
        };
        let opened = self.open(backend, all.swap_remove(position));
        opened.map_err(|unusable| unusable.reason)
    }

    /// Opens the best device of one back end that can be opened.
    fn open_best_of(&mut self, backend: Backend) -> Result<Device, String> {
        let mut all = list_backend(backend).map_err(|error| error.to_string())?;
        all.sort_by_key(|listed| preference::rank(backend, listed.kind));
        let mut failures = Vec::new();
        for listed in all {
            match self.open(backend, listed) {
                Ok(device) => {
                    failures.retain(|it: &Unusable| it.kind.is_gpu());
                    warn_once(&device, &failures);
                    return Ok(device);
                }
                Err(unusable) => failures.push(unusable),
            }
        }
        Err(explain(&failures))
    }
}

fn open_candidate(candidate: Candidate) -> Result<Device> {
    Ok(Device::new(candidate.info, (candidate.open)()?))
}

/// Why none of a back end's devices can be used.
fn explain(failures: &[Unusable]) -> String {
    let reason = |it: &Unusable| match failures.iter().all(|other| other.reason == it.reason) {
        true => it.reason.clone(),
        false => format!("{}: {}", it.id, it.reason),
    };
    let mut reasons = Vec::from_iter(failures.iter().map(reason));
    reasons.dedup();
    reasons.join("; ")
}

impl Device {
    /// Opens every device that can be opened.
    pub fn list() -> Listing {
        let mut registry = REGISTRY.lock();
        let (mut devices, mut unusable) = (Vec::new(), Vec::new());
        for backend in WITH_DRIVERS {
            for listed in list_backend(backend).unwrap_or_default() {
                match registry.open(backend, listed) {
                    Ok(device) => devices.push(device),
                    Err(failure) => unusable.push(failure),
                }
            }
        }
        devices.sort_by_key(|it| preference::rank(it.info().backend, it.info().kind));
        devices.push(Self::host());
        Listing { devices, unusable }
    }

    /// The back ends that have no device worth opening. This opens none.
    pub fn missing() -> Vec<Missing> {
        let _registry = REGISTRY.lock();
        let missing = |backend| {
            let reason = match list_backend(backend) {
                Ok(all) if all.iter().any(|listed| listed.candidate.is_ok()) => return None,
                Ok(mut all) => all.swap_remove(0).candidate.err()?.to_string(),
                Err(error) => error.to_string(),
            };
            Some(Missing { backend, reason })
        };
        WITH_DRIVERS.into_iter().filter_map(missing).collect()
    }

    /// The device that needs no driver.
    pub fn host() -> Self {
        static HOST: OnceLock<Device> = OnceLock::new();
        HOST.get_or_init(|| Self::new(driver::host::info(), Box::new(driver::host::Host)))
            .clone()
    }

    /// The device that `VCL_DEVICE` names, or else the best that opens. The first time that this
    /// passes over a GPU, it says why on standard error.
    pub fn best() -> Result<Self> {
        if let Some(id) = std::env::var_os("VCL_DEVICE").filter(|id| !id.is_empty()) {
            return Self::open(&id.to_string_lossy())
                .map_err(|error| Error::NoDevice(format!("VCL_DEVICE: {error}")));
        }
        let mut untried = HashMap::new();
        let (best, passed_over) = preference::first_that_opens(|backend, kind: Kind| {
            let all: &mut Vec<Listed> = untried.entry(backend).or_insert_with(|| {
                let _registry = REGISTRY.lock();
                list_backend(backend).unwrap_or_default()
            });
            let matching = Vec::from_iter(all.extract_if(.., |listed| listed.kind == kind));
            (matching.into_iter()).map(move |listed| REGISTRY.lock().open(backend, listed))
        });
        let best = best.unwrap_or_else(Self::host);
        warn_once(&best, &passed_over);
        Ok(best)
    }

    /// Opens `cuda:N`, `opencl:N` or `host`, or with `cuda` or `opencl` the best of that back end.
    pub fn open(id: &str) -> Result<Self> {
        if id == Backend::Host.name() {
            return Ok(Self::host());
        }
        let Some((backend, index)) = parse_id(id) else {
            return Err(Error::NoDevice(format!(
                "`{id}` is not a device: expected cuda, cuda:N, opencl, opencl:N or host"
            )));
        };
        let opened = match index {
            Some(index) => REGISTRY.lock().open_numbered(backend, index),
            None => REGISTRY.lock().open_best_of(backend),
        };
        opened.map_err(|reason| Error::NoDevice(format!("cannot open {id}: {reason}")))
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
            Queue::Cuda { context, stream } => unsafe {
                driver::cuda::discover::adopt(context, stream)
            },
            #[cfg(not(feature = "cuda"))]
            Queue::Cuda { .. } => Err(left_out(Backend::Cuda)),
            #[cfg(feature = "opencl")]
            // SAFETY: the caller's promise.
            Queue::OpenCl { queue, .. } => unsafe { driver::opencl::discover::adopt(queue) },
            #[cfg(not(feature = "opencl"))]
            Queue::OpenCl { .. } => Err(left_out(Backend::OpenCl)),
        }?;
        let device = open_candidate(candidate)?;
        registry.adopted.push(device.clone());
        Ok(device)
    }
}
