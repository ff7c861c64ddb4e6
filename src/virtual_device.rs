//! Devices that code is generated for without their being present.

use vcl_generator::target::Capabilities;
use vcl_generator::target::Precision;
use vcl_generator::{Program, Target};
use vcl_tuner::{Decision, ForcedProfiles, Policy, Purpose};

use crate::{Device, Dialect, ForcedProfile, Result};

/// A description of a device, for generating kernels without one.
///
/// Nothing is compiled, timed or stored for it, so it takes the profiles that are forced on it,
/// or else the generic ones.
#[derive(Clone, Debug)]
pub struct VirtualDevice {
    target: Target,
    /// Whether it allows split `f32` where it does not allow TF32.
    split_f32: bool,
    pub(crate) forced: ForcedProfiles,
}

impl VirtualDevice {
    /// Any GPU with OpenCL C 1.2, or CUDA's `sm_75`.
    pub fn new(dialect: Dialect) -> Self {
        Self::of(Target::portable(dialect))
    }

    /// A CUDA device of this compute capability, as 90 for `sm_90`.
    pub fn cuda(compute_capability: u32) -> Self {
        Self::of(Target::cuda(compute_capability))
    }

    /// One with the limits and capabilities of a real device, but none of its settings or tuned
    /// results. The host counts as a CPU under OpenCL.
    pub fn like(device: &Device) -> Self {
        Self::of(device.runtime().info().target.clone())
    }

    fn of(target: Target) -> Self {
        Self {
            target,
            split_f32: false,
            forced: ForcedProfiles::default(),
        }
    }

    /// The language of its kernels.
    pub fn dialect(&self) -> Dialect {
        self.target.dialect
    }

    /// As [`Device::allow_tf32`].
    pub fn allow_tf32(&mut self, allow: bool) {
        self.target.precision = Precision::allowing(allow, self.split_f32);
    }

    /// As [`Device::allow_split_f32`].
    pub fn allow_split_f32(&mut self, allow: bool) {
        self.split_f32 = allow;
        self.allow_tf32(self.target.precision == Precision::Tf32);
    }

    /// As [`Device::force`].
    pub fn force(&mut self, profile: ForcedProfile) {
        profile.add_to(&mut self.forced);
    }

    /// Keeps its kernels to portable C, with no inline PTX and so no tensor cores.
    pub fn keep_portable(&mut self) {
        self.target.capabilities = Capabilities::PORTABLE;
    }

    pub(crate) fn decide(&self, program: &Program) -> Result<Decision> {
        let policy = Policy::for_target(self.target.clone(), self.forced.clone());
        Ok(policy.decide(program, Purpose::Inspect)?)
    }
}
