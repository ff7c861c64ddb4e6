//! What a driver tells of a device.

use crate::{Backend, Device, DeviceKind};

/// A device's identity and size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`Device::open`] takes, such as `cuda:0`.
    pub id: String,
    /// The back end that drives it.
    pub backend: Backend,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// The product's name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// Such as `sm_90` or `x86_64`.
    pub architecture: String,
    /// The driver's name and version.
    pub driver: String,
    /// The compiler's name and version.
    pub compiler: String,
    /// Its multiprocessors or cores.
    pub units: usize,
    /// All of its memory.
    pub memory_bytes: u64,
    /// The largest array that it can hold.
    pub max_buffer_bytes: u64,
    /// Whether it computes in `f64`.
    pub has_f64: bool,
    /// The promises of the language that it cannot keep, and what slows it down.
    pub caveats: Vec<String>,
}

impl DeviceInfo {
    fn of(info: &vcl_runtime::Info) -> Self {
        Self {
            id: info.id.clone(),
            backend: info.backend,
            kind: info.kind,
            name: info.name.clone(),
            vendor: info.vendor.clone(),
            architecture: info.architecture.clone(),
            driver: info.driver.clone(),
            compiler: info.compiler.clone(),
            units: info.target.units,
            memory_bytes: info.memory_bytes,
            max_buffer_bytes: info.max_buffer_bytes,
            has_f64: info.target.fp64,
            caveats: info.caveats.clone(),
        }
    }
}

impl Device {
    /// Its identity and size.
    pub fn info(&self) -> DeviceInfo {
        DeviceInfo::of(self.runtime().info())
    }
}
