//! What a group of a sweep costs on a GPU.

use super::group::{
    GroupTime, guessed_registers, register_limit, resident_groups, spilled_bytes, warps,
};
use crate::templates::estimate::variant::{Variant, WARP};

/// Bytes in the smallest transfer from memory, and in a cache line.
const SECTOR_BYTES: f64 = 32.0;
const LINE_BYTES: f64 = 128.0;
/// A spilled register is stored and loaded again.
const BYTES_PER_SPILL: f64 = 8.0;

pub(super) fn group_time(variant: Variant<'_>) -> GroupTime {
    let (hardware, workload) = (variant.hardware, variant.workload);
    let (fitted, clock) = (&variant.constants.sweep, hardware.cycles_per_microsecond);
    let (groups, warps) = (workload.groups.max(1.0), warps(variant));
    let speed = match variant.is_cached() {
        true => fitted.cache_bandwidth,
        false => 1.0,
    };
    let memory = bus_bytes(variant) / groups / (speed * hardware.bytes_per_microsecond);

    let instructions = warps * variant.instructions_per_lane() / fitted.issue_width;
    let cycles_per_byte =
        1.0 / fitted.cache_width + fitted.access_cycles / WARP / workload.access_bytes.max(1.0);
    let accesses = workload.requested_bytes / groups * cycles_per_byte;
    let start = fitted.group_start_cycles + fitted.warp_start_cycles * warps;
    let issue = instructions.hypot(accesses).hypot(start) / clock;

    let excess_registers = (guessed_registers(variant) - register_limit(variant)).max(0.0);
    let spilled = spilled_bytes(variant).unwrap_or(BYTES_PER_SPILL * excess_registers);
    let latency = latency(variant);
    GroupTime {
        memory,
        latency,
        issue: issue.hypot(memory * hardware.units / fitted.unit_burst),
        spills: fitted.spill_cycles * warps * workload.steps.max(1.0) * spilled / clock,
        exposed: fitted.exposed_share * latency,
    }
}

/// The bytes that a sweep costs: its own, times a factor for each way to waste the bus.
fn bus_bytes(variant: Variant<'_>) -> f64 {
    let (demand, workload) = (variant.demand, variant.workload);
    let fitted = &variant.constants.sweep;
    let groups_per_unit = (workload.groups / variant.hardware.units).ceil().max(1.0);
    let written = demand.written_bytes / demand.bytes.max(1.0);
    let straddling = match demand.extents[0] <= 1 || demand.line_alignment(1) >= SECTOR_BYTES {
        true => 0.0,
        false => fitted.straddled_read + fitted.straddled_write * written,
    };
    let sector_excess = (SECTOR_BYTES / variant.warp_run_bytes()).max(1.0);
    let unused_elements = SECTOR_BYTES / f64::from(demand.elem_bytes) - 1.0;
    let wastes = [
        sector_excess.powf(fitted.partial_sector) - 1.0,
        (fitted.run_overhead + straddling) / workload.run_bytes.max(SECTOR_BYTES),
        fitted.strided_share * variant.strided_share() * unused_elements,
        fitted.access_overhead / workload.access_bytes.max(1.0),
        fitted.idle_slot * (1.0 - workload.utilization),
        fitted.turnaround * written,
        fitted.lone_group / resident_groups(variant).min(groups_per_unit),
        fitted.long_group * (1.0 + workload.steps).log2(),
    ];
    let factor: f64 = wastes.iter().map(|waste| 1.0 + waste).product();
    fitted.traffic * demand.bytes * factor + fitted.reread_share * variant.reread_bytes()
}

/// A lane's loads of the streams in one step.
fn stream_loads(variant: Variant<'_>) -> f64 {
    variant.workload.bytes_in_flight / variant.workload.access_bytes.max(1.0)
}

/// A lane's loads of rows' and columns' own operands in one step.
fn edge_loads(variant: Variant<'_>) -> f64 {
    let [of_rows, of_cols] = variant.demand.edge_bytes.map(|bytes| f64::from(bytes > 0));
    let streams = &variant.workload.streams;
    of_rows * streams.lane_rows + of_cols * streams.column_loads
}

/// How many times a lane waits in one step. The assembler gives up loads in flight to save
/// registers, and no load moves past a branch or a store that may alias it.
pub(super) fn batches(variant: Variant<'_>) -> f64 {
    let (report, fitted) = (variant.report, &variant.constants.sweep);
    let words = |bytes: f64| (bytes / 4.0).max(1.0);
    let (wanted, free, growth) = match report.registers {
        Some(registers) => (
            report.loop_loads * words(report.load_bytes),
            (registers - fitted.busy_registers).max(4.0),
            fitted.batching,
        ),
        None => (
            (stream_loads(variant) + edge_loads(variant)) * words(variant.workload.access_bytes),
            fitted.guessed_load_registers,
            fitted.guessed_batching,
        ),
    };
    let forced_waits = report.load_waits.unwrap_or(1.0).max(1.0);
    (wanted / free).max(1.0).powf(growth) * forced_waits.powf(fitted.dependence)
}

/// The time that one group takes when it has the memory system to itself.
fn latency(variant: Variant<'_>) -> f64 {
    let (workload, fitted) = (variant.workload, &variant.constants.sweep);
    let loads = stream_loads(variant);
    let each =
        fitted.access_latency + fitted.line_latency / variant.warp_run_bytes().min(LINE_BYTES);
    let step = fitted.batch_latency * batches(variant)
        + loads * each
        + fitted.edge_latency * edge_loads(variant);
    let tail =
        fitted.tail_latency + fitted.tail_access_latency * loads / workload.streams.lane_rows;
    let distance = match variant.is_cached() {
        true => fitted.cache_latency,
        false => 1.0,
    };
    let cycles = fitted.instruction_cycles * variant.instructions_per_lane();
    fitted.group_latency
        + (workload.steps * step + workload.tail_steps * tail) * distance
        + fitted.barrier_latency * workload.barriers
        + fitted.exchange_latency * workload.exchanges
        + cycles / variant.hardware.cycles_per_microsecond
}

/// The time to write partial results and read them, and the wait of the kernel that combines them.
pub(super) fn finishing(variant: Variant<'_>) -> f64 {
    let fitted = &variant.constants.sweep;
    let bytes = fitted.partials_traffic * variant.workload.scratch_bytes;
    bytes / variant.hardware.bytes_per_microsecond
        + fitted.finish_latency * variant.partials_per_result().sqrt()
}
