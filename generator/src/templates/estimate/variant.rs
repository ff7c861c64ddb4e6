//! All that an estimate is made from, and the figures that every kind of device needs.

use super::constants::Constants;
use super::demand::Demand;
use super::hardware::Hardware;
use crate::templates::workload::{Engine, Workload};

/// Lanes in a warp.
pub(super) const WARP: f64 = 32.0;

/// Operands stay cached between calls if they take less than this share of the last-level cache.
const CACHED_SHARE: f64 = 1.0 / 32.0;

/// A compiler's count of the main kernel's instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Instructions {
    /// In one trip through the main loop.
    pub each_trip: f64,
    /// Outside the main loop.
    pub once: f64,
    /// The part of `once` that lies in other loops.
    pub in_other_loops: f64,
}

/// What compilers said of a variant's main kernel. The default is that of one not yet compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Report {
    /// The 4-byte registers of a lane. The next four fields count only if this is known.
    pub registers: Option<f64>,
    /// Bytes that a lane stores and reloads for want of registers.
    pub spilled_bytes: f64,
    /// Bytes of a lane's stack frame.
    pub private_bytes: f64,
    /// Loads from global memory in one trip through the main loop.
    pub loop_loads: f64,
    /// The mean bytes in one of those loads.
    pub load_bytes: f64,
    /// Groups that a unit holds at once.
    pub resident_groups: Option<f64>,
    /// How many times one trip through the main loop must wait for memory.
    pub load_waits: Option<f64>,
    /// Its instructions.
    pub instructions: Option<Instructions>,
}

/// One way to carry out a nest on a device, as the estimator sees it.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    /// What the nest needs, whatever the profile.
    pub demand: &'a Demand,
    /// What this profile does.
    pub workload: &'a Workload,
    /// What the compilers made of it.
    pub report: &'a Report,
    /// The device.
    pub hardware: &'a Hardware,
    /// The estimate's fitted constants.
    pub constants: &'a Constants,
}

impl Variant<'_> {
    /// Whether the operands are so small that they stay in the last-level cache between calls.
    pub(super) fn is_cached(self) -> bool {
        self.demand.bytes < self.hardware.cache_bytes * CACHED_SHARE
    }

    /// Bytes that lanes ask for beyond the fewest that the nest must move.
    pub(super) fn reread_bytes(self) -> f64 {
        (self.workload.requested_bytes - self.demand.bytes).max(0.0)
    }

    /// The contiguous bytes in one access of a warp.
    pub fn warp_run_bytes(self) -> f64 {
        self.workload.streams.adjacent_lanes.min(WARP) * self.workload.access_bytes.max(1.0)
    }

    /// About how many partial results a sweep's last kernel combines into each of its own.
    pub fn partials_per_result(self) -> f64 {
        let [rows, cols, _] = self.demand.extents.map(|extent| extent.max(1) as f64);
        let results = match self.demand.reductions {
            [_, to_columns, _] if to_columns > 0 => cols,
            [to_rows, ..] if to_rows > 0 => rows,
            _ => 1.0,
        };
        self.workload.scratch_bytes / 4.0 / results
    }

    /// The share of its streams that neighbouring lanes read with a stride.
    pub(super) fn strided_share(self) -> f64 {
        let has_own_order = self.demand.sparsity.is_some() || self.demand.line_terms.is_some();
        if self.workload.streams.transposed_cells > 0.0
            || self.workload.tile.is_some()
            || has_own_order
        {
            return 0.0;
        }
        f64::from(self.demand.crossing_streams) / f64::from(self.demand.streams.max(1))
    }

    /// The issue slots that the products of a formula over pairs take for each cell.
    fn line_instructions(self) -> f64 {
        let rate = |engine| self.hardware.peak_flops(engine, self.demand.elem_bytes);
        let terms = self.demand.line_terms.unwrap_or(0) as f64;
        terms * self.hardware.peak_flops(Engine::Lanes, 4) / rate(self.workload.engine)
    }

    /// Instructions that a lane of a sweep executes. This is a guess from its accesses and
    /// arithmetic, blended with a compiler's count where there is one: a count includes branches
    /// that are never taken, and misses what a called function does.
    pub(super) fn instructions_per_lane(self) -> f64 {
        let (demand, workload) = (self.demand, self.workload);
        let fitted = &self.constants.instructions;
        let lanes = (workload.groups * workload.group_size).max(1.0);
        let busy_lanes = lanes * workload.utilization.max(1e-3);
        let per_cell = fitted.operation * f64::from(demand.operations)
            + fitted.costly_function * f64::from(demand.costly_functions)
            + self.line_instructions();
        let cells_per_instruction = match self.hardware.is_cpu {
            true => (workload.access_bytes / f64::from(demand.elem_bytes)).max(1.0),
            false => 1.0,
        };
        let arithmetic = per_cell * demand.cells() / cells_per_instruction;
        let accesses = workload.requested_bytes / workload.access_bytes.max(1.0);
        let overhead = fitted.lane
            + fitted.step * workload.steps
            + fitted.exchange * (workload.exchanges + workload.barriers);
        let guess = (fitted.access * accesses + arithmetic) / busy_lanes + overhead;
        self.report.instructions.map_or(guess, |count| {
            let counted = count.once + count.each_trip * workload.steps
                - fitted.skipped_share * count.in_other_loops;
            guess * (counted.max(1.0) / guess).powf(fitted.count_weight)
        })
    }
}
