//! Devices, and the settings of each.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use vcl_tuner::{ForcedProfiles, Tuner};

use crate::configuration::{Configuration, Preferences};
use crate::{
    Backend, ElementType, Error, Family, ForcedProfile, Missing, Result, Tuning, Unusable,
};

/// Where operands lie and statements run.
///
/// A device has one queue, and runs what it is given in order. Cloning a device, or opening it
/// twice, gives the same device, with the same settings. It stays open until the process ends.
#[derive(Clone)]
pub struct Device(&'static State);

struct State {
    runtime: vcl_runtime::Device,
    configuration: Mutex<Arc<Configuration>>,
    /// That of `configuration`, which a warm call reads without the lock.
    epoch: AtomicU64,
}

static OPEN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
static DEFAULT: Mutex<Option<Device>> = Mutex::new(None);
static BEST: OnceLock<Device> = OnceLock::new();

impl Device {
    /// The first that opens of: a discrete GPU, an integrated GPU, an OpenCL CPU, and the host.
    /// Of two GPUs of one sort, CUDA's comes before OpenCL's. If a GPU that cannot be used is passed
    /// over, one warning on standard error says why.
    ///
    /// [`Device::make_default`] overrides the choice, and so does `VCL_DEVICE`.
    pub fn best() -> Result<Self> {
        let known = DEFAULT.lock().clone().or_else(|| BEST.get().cloned());
        if let Some(device) = known {
            return Ok(device);
        }
        let best = Self::from_runtime(vcl_runtime::Device::best()?);
        Ok(BEST.get_or_init(|| best).clone())
    }

    /// The device that runs plain Rust on the CPU, and needs no driver.
    pub fn host() -> Self {
        Self::from_runtime(vcl_runtime::Device::host())
    }

    /// Opens `cuda:N`, `opencl:N` or `host`, or with `cuda` or `opencl` the best of that back end.
    pub fn open(id: &str) -> Result<Self> {
        Ok(Self::from_runtime(vcl_runtime::Device::open(id)?))
    }

    /// Opens every device that can be opened, best first. The host is last.
    pub fn list() -> Vec<Self> {
        let devices = vcl_runtime::Device::list().devices.into_iter();
        devices.map(Self::from_runtime).collect()
    }

    /// Tries to open every device, and gives those that cannot be used, each with the reason.
    pub fn unusable() -> Vec<Unusable> {
        vcl_runtime::Device::list().unusable
    }

    /// The back ends that have no device, each with the reason.
    pub fn missing() -> Vec<Missing> {
        vcl_runtime::Device::missing()
    }

    /// Makes [`Device::best`] give this device, as `VCL_DEVICE` does. Statements with no
    /// operand on any device also run there.
    pub fn make_default(&self) {
        *DEFAULT.lock() = Some(self.clone());
    }

    /// What [`Device::open`] takes, such as `cuda:0`.
    pub fn id(&self) -> &str {
        &self.runtime().info().id
    }

    /// The product's name.
    pub fn name(&self) -> &str {
        &self.runtime().info().name
    }

    /// The back end that drives it.
    pub fn backend(&self) -> Backend {
        self.runtime().info().backend
    }

    /// Whether statements can compute in this type. Some OpenCL devices have no `f64`.
    pub fn supports(&self, element_type: ElementType) -> bool {
        element_type != ElementType::F64 || self.runtime().info().target.fp64
    }

    /// Waits for all that has been enqueued, and reports any fault in it.
    pub fn sync(&self) -> Result<()> {
        self.runtime().sync()?;
        self.report_fault()
    }

    /// Fails, once, if a statement has met an index out of range or a bad pivot.
    pub(crate) fn report_fault(&self) -> Result<()> {
        self.runtime()
            .take_fault()?
            .map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// The bytes that vcl holds on the device: operands, and a bounded pool of freed memory.
    pub fn allocated_bytes(&self) -> usize {
        self.runtime().allocated_bytes()
    }

    /// Gives the pool of freed memory back to the driver.
    pub fn trim(&self) {
        self.runtime().trim();
    }

    /// Lets `f32` matrix products round their factors to TF32, where the device has it.
    pub fn allow_tf32(&self, allow: bool) {
        self.prefer(|preferences| preferences.tf32 = allow);
    }

    /// Lets large `f32` matrix products run on Hopper's tensor cores, as three products of TF32 halves.
    /// That is about as accurate as plain `f32`, except for elements below 1e-34.
    /// [`Device::allow_tf32`] takes precedence.
    pub fn allow_split_f32(&self, allow: bool) {
        self.prefer(|preferences| preferences.split_f32 = allow);
    }

    /// Says what to do on first meeting a statement, as `VCL_TUNE` does.
    pub fn set_tuning(&self, tuning: Tuning) {
        self.prefer(|preferences| preferences.tuning = Some(tuning));
    }

    /// Overrides every other choice of profile for one family and element type.
    ///
    /// `profile` is `KEY=VALUE,...`, as an explanation prints it. Keys that are left out take
    /// values that fit. A statement that the profile does not fit is an [`Error::Profile`]. The
    /// host has no profiles, and runs as before.
    pub fn force_profile(
        &self,
        family: Family,
        element_type: ElementType,
        profile: &str,
    ) -> Result<()> {
        self.force(ForcedProfile::new(
            Some(family),
            Some(element_type),
            profile,
        )?);
        Ok(())
    }

    /// Like [`Device::force_profile`], for every element type and perhaps every family. Where
    /// several apply, one that names a family comes first, and then one that names a type.
    pub fn force(&self, profile: ForcedProfile) {
        self.prefer(|preferences| profile.add_to(&mut preferences.forced));
    }

    /// Undoes every [`Device::force_profile`] and [`Device::force`].
    pub fn clear_forced_profiles(&self) {
        self.prefer(|preferences| preferences.forced = ForcedProfiles::default());
    }

    /// Times what `batch` enqueues, `samples` times, after running it once untimed.
    ///
    /// On CUDA the batch is called once more to record a graph, which is replayed between events,
    /// so that the host's time is left out. There it cannot read, write or wait, and other threads'
    /// work waits meanwhile. Elsewhere a sample is the wall-clock time to enqueue it and finish.
    pub fn time(&self, samples: usize, batch: impl FnMut() -> Result<()>) -> Result<Vec<Duration>> {
        self.runtime().time::<Error>(samples, batch)
    }

    /// The runtime's device, for vcl's own tests and benchmarks.
    #[doc(hidden)]
    pub fn runtime(&self) -> &vcl_runtime::Device {
        &self.0.runtime
    }

    pub(crate) fn from_runtime(runtime: vcl_runtime::Device) -> Self {
        let mut open = OPEN.lock();
        if let Some(device) = open.iter().find(|device| *device.runtime() == runtime) {
            return device.clone();
        }
        let compiles = runtime.info().backend != Backend::Host;
        let preferences = Preferences {
            tuner: compiles.then(|| Arc::new(Tuner::new(runtime.clone()))),
            ..Preferences::default()
        };
        let configuration = Configuration::new(&runtime.info().target, preferences);
        let device = Self(Box::leak(Box::new(State {
            runtime,
            epoch: AtomicU64::new(configuration.epoch),
            configuration: Mutex::new(Arc::new(configuration)),
        })));
        open.push(device.clone());
        device
    }

    /// The devices that have been opened so far.
    pub(crate) fn opened() -> Vec<Self> {
        OPEN.lock().clone()
    }

    /// The settings as they stand, with the choices that have been made under them.
    pub(crate) fn configuration(&self) -> Arc<Configuration> {
        self.0.configuration.lock().clone()
    }

    /// Names the device and its present [`Configuration`] at once.
    pub(crate) fn epoch(&self) -> u64 {
        self.0.epoch.load(Ordering::Acquire)
    }

    /// Makes every statement choose its variants again, as after tuning.
    pub(crate) fn forget_choices(&self) {
        self.prefer(|_| {});
    }

    /// Changes the settings, which makes every statement choose again.
    pub(crate) fn prefer(&self, change: impl FnOnce(&mut Preferences)) {
        let mut current = self.0.configuration.lock();
        let mut preferences = current.preferences.clone();
        change(&mut preferences);
        let next = Arc::new(Configuration::new(
            &self.runtime().info().target,
            preferences,
        ));
        self.0.epoch.store(next.epoch, Ordering::Release);
        let previous = std::mem::replace(&mut *current, next);
        // Unloading its kernels waits for the device, so the lock is released first.
        drop((current, previous));
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.runtime().fmt(f)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id(), self.name())
    }
}
