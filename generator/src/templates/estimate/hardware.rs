//! The ceilings of a device.

use super::demand::Demand;
use crate::templates::workload::Engine;
use crate::{Dialect, Target};

/// The figures of a device that times depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hardware {
    /// Whether it is a CPU.
    pub is_cpu: bool,
    /// Whether launches can be replayed without the host and overlap each other, as under CUDA.
    pub overlaps_launches: bool,
    /// Multiprocessors or cores.
    pub units: f64,
    /// Bytes in a vector register.
    pub vector_bytes: f64,
    /// Bytes that a good kernel moves in a microsecond.
    pub bytes_per_microsecond: f64,
    /// Clock cycles in a microsecond.
    pub cycles_per_microsecond: f64,
    /// Bytes in the last-level cache.
    pub cache_bytes: f64,
    /// 4-byte registers in a unit.
    pub registers_per_unit: f64,
    /// Lanes that can be resident in a unit.
    pub lanes_per_unit: f64,
    /// Bytes of shared memory in a unit.
    pub shared_bytes_per_unit: f64,
}

impl Hardware {
    /// Typical figures for a target, where no driver gives the real ones.
    pub fn nominal(target: &Target) -> Self {
        let (units, is_cuda) = (target.units.max(1) as f64, target.dialect == Dialect::Cuda);
        Self {
            is_cpu: target.is_cpu(),
            overlaps_launches: is_cuda,
            units,
            vector_bytes: target.vector_bytes as f64,
            bytes_per_microsecond: Self::nominal_bandwidth(target.is_cpu(), units) / 1e6,
            cycles_per_microsecond: 2e3,
            cache_bytes: 50e6,
            registers_per_unit: 65536.0,
            lanes_per_unit: 2048.0,
            // CUDA lets one group have all but 1 KiB of it, and OpenCL much less.
            shared_bytes_per_unit: match is_cuda {
                true => target.shared_bytes as f64 + 1024.0,
                false => 2.0 * target.shared_bytes as f64,
            },
        }
    }

    /// The bytes a second that a typical device of so many units moves.
    pub fn nominal_bandwidth(is_cpu: bool, units: f64) -> f64 {
        match is_cpu {
            true => (15e9 * units).min(120e9),
            false => 23e9 * units,
        }
    }

    /// An engine's peak on elements of this size, in operations a microsecond. A GPU's rates for
    /// each unit are an H100's.
    pub fn peak_flops(&self, engine: Engine, elem_bytes: u32) -> f64 {
        let multiply_adds_per_cycle = match (engine, elem_bytes) {
            (_, bytes) if self.is_cpu => 2.0 * self.vector_bytes / f64::from(bytes.max(4)),
            (Engine::Lanes, 8) => 64.0,
            (Engine::Lanes, _) | (_, 8) => 128.0,
            (Engine::Mma, bytes) => 2560.0 / f64::from(bytes),
            (Engine::Wgmma, bytes) => 4096.0 / f64::from(bytes),
        };
        2.0 * multiply_adds_per_cycle * self.units * self.cycles_per_microsecond
    }

    /// The microseconds that a nest's bytes or its arithmetic take, whichever is more.
    pub fn roofline(&self, demand: &Demand, engine: Engine) -> f64 {
        let memory = demand.bytes / self.bytes_per_microsecond;
        memory.max(demand.flops / self.peak_flops(engine, demand.elem_bytes))
    }
}
