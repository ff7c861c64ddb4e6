//! The estimate for CPUs: groups dealt out to cores, each bound by bandwidth or instructions.

use super::estimate::peak_flops;
use super::{Estimate, Subject};

/// Microseconds to wake the driver's threads for a kernel and to join them.
const LAUNCH: f64 = 12.0;
/// Microseconds for a core to take up a group.
const GROUP_START: f64 = 0.15;
/// Counted instructions that a core retires in a cycle.
const ISSUE_WIDTH: f64 = 1.2;
/// Cycles from one step's sums to the next's, which depend on them.
const STEP_CYCLES: f64 = 7.0;
/// Bytes that one core can draw in a microsecond.
const CORE_BANDWIDTH: f64 = 15e3;

pub(super) fn estimate(subject: Subject<'_>) -> Estimate {
    let (machine, problem, derived) = (subject.machine, subject.problem, subject.derived());
    let cycles = machine.cycles_per_microsecond();
    let groups = derived.groups.max(1.0);
    // Cores are never equally fast, so the last one ends a little late.
    let busiest = ((groups / machine.units).ceil() + 0.07).min(groups);
    let share = busiest / groups;
    let lanes = busiest * derived.group_size.max(1.0);

    let bandwidth = (machine.bytes_per_microsecond() / machine.units).max(CORE_BANDWIDTH);
    let bandwidth = bandwidth * if subject.is_cached() { 3.3 } else { 0.75 };
    // The prefetcher needs a few lines of a run before it is ahead.
    let runs = 1.0 + 2.2 / derived.run_bytes.max(16.0);
    let strides = 1.0 + subject.strided_share() * (64.0 / f64::from(problem.elem_bytes) - 1.0);
    // A few rows at a time keep more lines in flight, and many outnumber the prefetcher's streams.
    let rows = subject.param("rows").unwrap_or(1.0);
    let streams = (f64::from(problem.streams) * rows).max(1.0);
    let prefetching = (1.0 + 0.06 / streams) * (1.0 + 0.05 * (streams / 8.0 - 1.0).max(0.0));
    let locality = runs * strides * prefetching;
    let reread = (derived.requested_bytes - problem.bytes).max(0.0);
    let reread_cost = if problem.is_product() { 0.05 } else { 0.09 };

    let splits = (derived.access_bytes / machine.vector_bytes).max(1.0);
    let issue = if problem.is_product() {
        let peak = peak_flops(machine, problem, 0) / machine.units;
        let narrowness = (machine.vector_bytes / derived.access_bytes.max(1.0)).max(1.0);
        let arithmetic = problem.flops / derived.utilization.max(1e-3) * share / peak;
        let packing = 0.11 * busiest * derived.exchanges / cycles;
        1.65 * arithmetic * narrowness * (1.0 + 1.3 / derived.reuse.max(0.25)) + packing
    } else {
        let instructions = subject.instructions_per_lane() * splits / ISSUE_WIDTH;
        lanes * (instructions + derived.tail_steps * rows) / cycles
    };

    let registers = if machine.vector_bytes >= 64.0 {
        32.0
    } else {
        16.0
    };
    let spilled = (4.0 * derived.registers / machine.vector_bytes - registers).max(0.0);
    let waits = STEP_CYCLES * derived.steps + 10.0 * derived.barriers;
    Estimate {
        memory: (problem.bytes * locality + reread_cost * reread) * share / bandwidth,
        latency: busiest * GROUP_START + lanes * waits / cycles,
        issue,
        spills: 1.5 * lanes * derived.steps * spilled / cycles,
        exposed: 0.0,
        launches: LAUNCH * derived.launches.max(1.0) + derived.scratch_bytes / CORE_BANDWIDTH,
        host: 0.0,
    }
}
