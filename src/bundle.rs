//! Kernels that an application ships ready.

use std::fmt;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use vcl_generator::program::sparse::{Item, Part, arrangement};
use vcl_generator::{Program, Storage};
use vcl_tuner::{Decision, Purpose};

use crate::inspect::{Outline, VirtualDevice};
use crate::{Device, Error, Result};

static INSTALLED: LazyLock<Mutex<vcl_tuner::Bundle>> = LazyLock::new(Mutex::default);

/// All that has been installed, the latest first.
pub(crate) fn installed() -> vcl_tuner::Bundle {
    INSTALLED.lock().clone()
}

/// The choices and binaries of some programs, for some kinds of device. An application that
/// [installs](Bundle::install) one runs those programs with no compiler.
///
/// It prints as a line for each kind of device.
#[derive(Clone, Default)]
pub struct Bundle(vcl_tuner::Bundle);

/// Takes every program that a device decides to run.
pub(crate) struct Recorder {
    bundle: Mutex<Bundle>,
    /// What to compile for, in place of that device.
    target: Option<VirtualDevice>,
    device: Device,
}

impl Recorder {
    pub fn take(&self, program: &Program, decision: &Decision) -> Result<()> {
        let mut bundle = self.bundle.lock();
        match &self.target {
            Some(target) => bundle.add_decided(program, None, |it| target.decide(it)),
            None => Ok(bundle
                .0
                .add(program, decision, Some(self.device.runtime()))?),
        }
    }
}

/// The programs that copy sparse operands' values into the formats that a decision reads.
pub(crate) fn arrangements(bound: &Program, decision: &Decision) -> Vec<Program> {
    let program = |(storage, _)| {
        let Storage::Sparse(
            matrix,
            Part {
                transposed,
                item: Item::Values(format),
            },
        ) = storage
        else {
            return None;
        };
        let operand = bound.sparse_operand(matrix as usize).expect("it is sparse");
        Some(arrangement(operand, transposed, format))
    };
    decision
        .plan
        .sparse_parts()
        .into_iter()
        .filter_map(program)
        .collect()
}

/// Ends a recording, even in a panic.
struct Recording<'a>(Arc<Recorder>, &'a mut Bundle);

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.0
            .device
            .prefer(|preferences| preferences.recorder = None);
        *self.1 = self.0.bundle.lock().clone();
    }
}

impl Bundle {
    /// One that holds nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds every program that any thread runs on `device` during `work`, as the device chooses for it.
    pub fn record<R, E: From<Error>>(
        &mut self,
        device: &Device,
        work: impl FnOnce() -> Result<R, E>,
    ) -> Result<R, E> {
        self.record_as(device, None, work)
    }

    /// Like [`Bundle::record`], but adds the programs for a CUDA architecture that need not be
    /// present. `device` may be the host.
    pub fn record_for<R, E: From<Error>>(
        &mut self,
        device: &Device,
        target: &VirtualDevice,
        work: impl FnOnce() -> Result<R, E>,
    ) -> Result<R, E> {
        self.record_as(device, Some(target.clone()), work)
    }

    fn record_as<R, E: From<Error>>(
        &mut self,
        device: &Device,
        target: Option<VirtualDevice>,
        work: impl FnOnce() -> Result<R, E>,
    ) -> Result<R, E> {
        let recorder = Arc::new(Recorder {
            bundle: Mutex::new(self.clone()),
            target,
            device: device.clone(),
        });
        let mut is_ours = false;
        device.prefer(|preferences| {
            is_ours = Arc::ptr_eq(
                preferences.recorder.get_or_insert(recorder.clone()),
                &recorder,
            );
        });
        if !is_ours {
            return Err(
                Error::Unsupported(format!("{device} is already recording a bundle")).into(),
            );
        }
        let _recording = Recording(recorder, self);
        work()
    }

    /// Adds a program as a CUDA or OpenCL device chooses for it, without running it.
    pub fn add(&mut self, outline: &Outline, device: &Device) -> Result<()> {
        let configuration = device.configuration();
        self.add_decided(&outline.bound, Some(device), |program| {
            configuration.decide(program, Purpose::Run)
        })
    }

    /// Adds a program for a CUDA architecture that need not be present.
    pub fn add_for(&mut self, outline: &Outline, target: &VirtualDevice) -> Result<()> {
        self.add_decided(&outline.bound, None, |program| target.decide(program))
    }

    fn add_decided(
        &mut self,
        bound: &Program,
        device: Option<&Device>,
        decide: impl Fn(&Program) -> Result<Decision>,
    ) -> Result<()> {
        let (decision, device) = (decide(bound)?, device.map(Device::runtime));
        for program in arrangements(bound, &decision) {
            self.0.add(&program, &decide(&program)?, device)?;
        }
        Ok(self.0.add(bound, &decision, device)?)
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// Reads what [`Bundle::to_bytes`] or `vcl bundle` wrote. Damaged bytes are an [`Error::File`].
    ///
    /// # Safety
    /// A bundle holds machine code, which will be run. It must come from a source that you trust as
    /// you do the application's own code. Damage is found, but forgery is not.
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let bundle = unsafe { vcl_tuner::Bundle::from_bytes(bytes) };
        bundle
            .map(Self)
            .map_err(|error| Error::File(error.to_string()))
    }

    /// Whether it has kernels that this device can load.
    pub fn serves(&self, device: &Device) -> bool {
        self.0.serves(device.runtime())
    }

    /// Has every device of this process look here first. From now on, a CUDA device that it serves
    /// opens even with no NVRTC, so call this before [`Device::best`].
    pub fn install(self) {
        self.0
            .capabilities()
            .for_each(vcl_runtime::open_without_compiler);
        INSTALLED.lock().prepend(self.0);
        Device::opened().iter().for_each(Device::forget_choices);
    }
}

impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.to_string().lines()).finish()
    }
}
