//! The estimate for GPUs: waves of groups, each bound by bandwidth, latency or issue slots.

use super::estimate::peak_flops;
use super::{Estimate, Subject};

const WARP: f64 = 32.0;
/// Microseconds from asking for a load to having it, on a busy device.
const LOAD_LATENCY: f64 = 0.6;
/// Microseconds for a group to start and to retire.
const GROUP_LATENCY: f64 = 0.4;
const BARRIER_LATENCY: f64 = 0.03;
const EXCHANGE_LATENCY: f64 = 0.015;
/// Microseconds that a kernel adds to a queue that is kept full.
const LAUNCH: f64 = 1.3;
/// How many times its fair share of the bandwidth one unit can draw.
const UNIT_BURST: f64 = 2.2;
/// Warp instructions that a unit issues in a cycle.
const ISSUE_WIDTH: f64 = 3.0;
/// Bytes that a unit's first-level cache serves in a cycle.
const CACHE_WIDTH: f64 = 100.0;
/// Cycles between one group's start on a unit and the next's.
const GROUP_START_CYCLES: f64 = 130.0;

/// How many groups a unit holds at once: the compiler's word, or else a guess.
pub(super) fn resident_groups(subject: Subject<'_>) -> f64 {
    let (machine, derived) = (subject.machine, subject.derived());
    if let Some(groups) = subject.resource("resident_groups") {
        return groups.max(1.0);
    }
    let lanes = (derived.group_size / WARP).ceil().max(1.0) * WARP;
    let registers = subject.resource("registers");
    let registers = registers.unwrap_or_else(|| guessed_registers(subject).min(255.0));
    let by_registers = machine.registers_per_unit / (lanes * (registers / 8.0).ceil() * 8.0);
    let by_shared = machine.shared_bytes_per_unit / (derived.shared_bytes + 1024.0);
    let groups = (machine.lanes_per_unit / lanes).min(by_registers);
    groups.min(by_shared).floor().clamp(1.0, 32.0)
}

fn guessed_registers(subject: Subject<'_>) -> f64 {
    subject.derived().registers + 16.0
}

/// Bytes that a lane stores and reloads in each step for want of registers.
fn spilled_bytes(subject: Subject<'_>) -> f64 {
    if subject.resource("registers").is_some() {
        let bytes = |name| subject.resource(name).unwrap_or(0.0);
        let spills = bytes("spill_store_bytes") + bytes("spill_load_bytes");
        return spills.max(2.0 * bytes("private_bytes"));
    }
    let lanes = subject.derived().group_size.max(1.0);
    let limit = (subject.machine.registers_per_unit / lanes).min(255.0);
    8.0 * (guessed_registers(subject) - limit).max(0.0)
}

pub(super) fn estimate(subject: Subject<'_>) -> Estimate {
    let (machine, derived) = (subject.machine, subject.derived());
    let groups = derived.groups.max(1.0);
    let busiest = (groups / machine.units).ceil();
    let waves = busiest / resident_groups(subject);
    let cycles = machine.cycles_per_microsecond();
    let lanes = busiest * (derived.group_size / WARP).ceil() * WARP;
    let spilled = lanes * derived.steps.max(1.0) * spilled_bytes(subject);
    let partials = derived.scratch_bytes / machine.bytes_per_microsecond();
    Estimate {
        memory: memory(subject, groups, waves),
        latency: waves.max(1.0) * group_latency(subject),
        issue: issue(subject, busiest, lanes),
        spills: 2.0 * spilled / CACHE_WIDTH / cycles,
        launches: LAUNCH * derived.launches.max(1.0) + 1.5 * partials,
    }
}

fn memory(subject: Subject<'_>, groups: f64, waves: f64) -> f64 {
    let (machine, problem, derived) = (subject.machine, subject.problem, subject.derived());
    let busy_share = (groups / machine.units * UNIT_BURST).min(1.0);
    let run = derived.run_bytes.max(4.0);
    // Short runs waste part of each 32-byte sector, and then of each page that is opened.
    let locality = (32.0 / run).max(1.0).sqrt() * (1.0 + 8.0 / run.max(32.0));
    let narrowness = 1.0 + 0.1 / derived.access_bytes.max(1.0);
    // While the last wave drains, too few loads are in flight to fill the bus.
    let draining = 1.0 + 0.1 * (waves.ceil() - waves) / waves.ceil();
    let reread = (derived.requested_bytes - problem.bytes).max(0.0);
    let reread_cost = if problem.is_product() { 0.3 } else { 0.02 };
    let bytes = problem.bytes * locality * narrowness * draining + reread_cost * reread;
    bytes / (machine.bytes_per_microsecond() * busy_share)
}

/// The time that one group takes when it has the memory system to itself.
fn group_latency(subject: Subject<'_>) -> f64 {
    let derived = subject.derived();
    // A product asks for its next tile before it uses the last.
    let exposed = if subject.problem.is_product() {
        0.5
    } else {
        1.0
    };
    GROUP_LATENCY
        + exposed * LOAD_LATENCY * derived.steps.max(1.0)
        + BARRIER_LATENCY * derived.barriers
        + EXCHANGE_LATENCY * derived.exchanges.min(8.0 * derived.steps.max(1.0) + 32.0)
}

/// The time that the busiest unit takes to issue its `groups`, of `lanes` in all.
fn issue(subject: Subject<'_>, groups: f64, lanes: f64) -> f64 {
    let (machine, problem, derived) = (subject.machine, subject.problem, subject.derived());
    let cycles = machine.cycles_per_microsecond();
    if problem.is_product() {
        let share = groups * machine.units / derived.groups.max(1.0);
        let peak = peak_flops(machine, problem, derived.engine);
        let arithmetic = problem.flops / derived.utilization.max(1e-3) * share / peak;
        let feeding = [1.0, 8.0, 16.0][usize::from(derived.engine.min(2))];
        let warps = groups.min(resident_groups(subject)) * derived.group_size / WARP;
        let stalls = (4.0 / warps).max(1.0) * (1.0 + 0.8 / warps.max(4.0));
        return arithmetic * (1.0 + feeding / derived.reuse.max(0.25)) * stalls;
    }
    let instructions = lanes / WARP * subject.instructions_per_lane() / ISSUE_WIDTH;
    let cached = derived.requested_bytes / derived.groups.max(1.0) * groups / CACHE_WIDTH;
    instructions.max(cached).max(groups * GROUP_START_CYCLES) / cycles
}
