//! What one group costs on a GPU, and how many fit on a unit.

use crate::templates::estimate::constants::GridCosts;
use crate::templates::estimate::variant::{Variant, WARP};

/// The most registers that a lane can have, and the multiple in which they are allotted.
const LANE_REGISTERS: f64 = 255.0;
const REGISTER_GRANULE: f64 = 8.0;
/// The most groups that a unit holds.
const UNIT_GROUPS: f64 = 32.0;
/// Bytes of shared memory that the driver reserves for each group.
const RESERVED_SHARED_BYTES: f64 = 1024.0;

/// What one group costs, in microseconds.
#[derive(Clone, Copy)]
pub(super) struct GroupTime {
    /// Its share of the whole device's bandwidth.
    pub memory: f64,
    /// Its waits, which other groups can fill.
    pub latency: f64,
    /// Its share of a unit's issue slots and first-level cache.
    pub issue: f64,
    /// The same, for what does not fit in registers.
    pub spills: f64,
    /// Its waits that nothing fills.
    pub exposed: f64,
}

pub(super) fn grid_costs(variant: Variant<'_>) -> &GridCosts {
    match variant.workload.tile {
        Some(_) => &variant.constants.product_grid,
        None => &variant.constants.sweep_grid,
    }
}

pub(super) fn warps(variant: Variant<'_>) -> f64 {
    (variant.workload.group_size / WARP).ceil().max(1.0)
}

/// How many groups a unit holds at once: what the driver reports, or else a guess.
pub fn resident_groups(variant: Variant<'_>) -> f64 {
    if let Some(groups) = variant.report.resident_groups {
        return groups.max(1.0);
    }
    let (hardware, lanes) = (variant.hardware, warps(variant) * WARP);
    let reported = variant.report.registers;
    let registers = reported.map_or_else(
        || guessed_registers(variant).min(register_limit(variant)),
        |registers| (registers / REGISTER_GRANULE).ceil() * REGISTER_GRANULE,
    );
    let shared_bytes = variant.workload.shared_bytes + RESERVED_SHARED_BYTES;
    let room = (hardware.lanes_per_unit / lanes)
        .min(hardware.registers_per_unit / (lanes * registers))
        .min(hardware.shared_bytes_per_unit / shared_bytes);
    let groups = match reported.is_some() || room.fract() == 0.0 {
        true => room.floor(),
        false => room - grid_costs(variant).rounding,
    };
    groups.clamp(1.0, UNIT_GROUPS)
}

/// The registers that a compiler would give a lane if there were no limit.
pub(super) fn guessed_registers(variant: Variant<'_>) -> f64 {
    let fitted = grid_costs(variant);
    fitted.register_ratio * variant.workload.registers + fitted.base_registers
}

/// The most registers that a lane may have, if its groups are to fit.
pub(super) fn register_limit(variant: Variant<'_>) -> f64 {
    let workload = variant.workload;
    let lanes = workload.group_size.max(1.0) * workload.pipeline.least_resident_groups;
    (variant.hardware.registers_per_unit / lanes).min(LANE_REGISTERS)
}

/// Bytes that a lane stores and reloads for want of registers, if the compiler has said.
pub(super) fn spilled_bytes(variant: Variant<'_>) -> Option<f64> {
    let report = variant.report;
    let bytes = report.spilled_bytes.max(2.0 * report.private_bytes);
    report.registers.map(|_| bytes)
}
