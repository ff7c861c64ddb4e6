//! The facts of a device that rankings and stored results depend on.

use serde::{Deserialize, Serialize};
use vcl_generator::Dialect;
use vcl_generator::templates::estimate::Hardware;
use vcl_runtime::Info;

/// The share of the memory's peak bandwidth that a good kernel reaches.
const ATTAINABLE_SHARE: f64 = 0.95;

/// A device, its software and its ceilings. Figures that the driver does not give are guessed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// `cuda` or `opencl`.
    pub backend: String,
    /// The product's name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// Such as `sm_90`; may be empty.
    pub architecture: String,
    /// The driver's version.
    pub driver: String,
    /// The compiler's version.
    pub compiler: String,
    /// Whether it is a CPU.
    pub cpu: bool,
    /// Multiprocessors or cores.
    pub units: f64,
    /// Bytes in a vector register.
    pub vector_bytes: f64,
    /// The memory's peak in bytes a second, if the driver tells.
    pub bandwidth: Option<f64>,
    /// In hertz.
    pub clock: f64,
    /// The last-level cache.
    pub cache_bytes: f64,
    /// 4-byte registers in a unit.
    pub registers_per_unit: f64,
    /// The most lanes that a unit runs at once.
    pub lanes_per_unit: f64,
    /// Shared memory in a unit.
    pub shared_bytes_per_unit: f64,
}

impl Machine {
    /// Describes a device.
    pub fn of(info: &Info) -> Self {
        let (target, hardware) = (&info.target, &info.hardware);
        let or = |known: Option<u64>, guess: f64| known.map_or(guess, |value| value as f64);
        let backend = match target.dialect {
            Dialect::Cuda => "cuda",
            _ => "opencl",
        };
        Self {
            backend: backend.to_owned(),
            name: info.name.clone(),
            vendor: info.vendor.clone(),
            architecture: info.architecture.clone(),
            driver: info.driver.clone(),
            compiler: info.compiler.clone(),
            cpu: target.is_cpu(),
            units: target.units.max(1) as f64,
            vector_bytes: target.vector_bytes as f64,
            bandwidth: hardware.bandwidth.filter(|&rate| rate > 0.0),
            clock: hardware.clock.filter(|&rate| rate > 0.0).unwrap_or(2e9),
            cache_bytes: or(hardware.cache_bytes, 50e6),
            registers_per_unit: or(hardware.registers_per_unit, 65536.0),
            lanes_per_unit: or(hardware.lanes_per_unit, 2048.0),
            shared_bytes_per_unit: or(
                hardware.shared_bytes_per_unit,
                2.0 * target.shared_bytes as f64,
            ),
        }
    }

    /// Names the device, whatever software drives it.
    pub fn device_key(&self) -> String {
        format!("{} {} ({} units)", self.backend, self.name, self.units)
    }

    /// Names the device with the versions of its driver and compiler.
    pub fn key(&self) -> String {
        let device = self.device_key();
        format!("{device}, driver {}, {}", self.driver, self.compiler)
    }

    /// The peak of a memory from which a good kernel draws so many bytes a second.
    pub(crate) fn peak_for(attained: f64) -> f64 {
        attained / ATTAINABLE_SHARE
    }

    /// Its ceilings, as the estimator takes them.
    pub fn hardware(&self) -> Hardware {
        let bandwidth = match self.bandwidth {
            Some(peak) => ATTAINABLE_SHARE * peak,
            None => Hardware::nominal_bandwidth(self.cpu, self.units),
        };
        Hardware {
            is_cpu: self.cpu,
            overlaps_launches: self.backend == "cuda",
            units: self.units,
            vector_bytes: self.vector_bytes,
            bytes_per_microsecond: bandwidth / 1e6,
            cycles_per_microsecond: self.clock / 1e6,
            cache_bytes: self.cache_bytes,
            registers_per_unit: self.registers_per_unit,
            lanes_per_unit: self.lanes_per_unit,
            shared_bytes_per_unit: self.shared_bytes_per_unit,
        }
    }
}
