//! What a group of a sweep costs on a GPU.

use super::{
    Group, Habits, WARP, guessed_registers, is_cached, register_limit, resident_groups,
    spilled_bytes, warps,
};
use crate::rank::Subject;

pub(super) const HABITS: Habits = Habits {
    launch: 0.94,
    last_wave: [0.21, 0.65],
    drift: 0.39,
    crowding: [0.065, 0.27],
};

/// Microseconds that a step waits for its first load, and for each further one.
const STEP_LATENCY: f64 = 0.245;
const ACCESS_LATENCY: f64 = 0.031;
/// Microseconds for a group to start and to retire.
const GROUP_LATENCY: f64 = 0.03;
const BARRIER_LATENCY: f64 = 0.05;
/// The last-level cache's latency and bandwidth, as multiples of the memory's.
const CACHE_LATENCY: f64 = 0.41;
const CACHE_BANDWIDTH: f64 = 4.5;
/// Cycles between one warp's instructions.
const INSTRUCTION_CYCLES: f64 = 1.6;
/// How many times its fair share of the bandwidth one unit can draw.
const UNIT_BURST: f64 = 12.0;
/// Counted instructions that a unit issues in a cycle; the assembler drops many.
const ISSUE_WIDTH: f64 = 6.0;
/// Bytes that a unit's first-level cache serves in a cycle, and cycles for a warp's access.
const CACHE_WIDTH: f64 = 68.0;
const ACCESS_CYCLES: f64 = 1.3;
/// Cycles that a unit takes to start a group, and each of its warps.
const GROUP_START_CYCLES: f64 = 82.0;
const WARP_START_CYCLES: f64 = 4.1;

pub(super) fn group(subject: Subject<'_>) -> Group {
    let (machine, derived) = (subject.machine, subject.derived());
    let (groups, warps) = (derived.groups.max(1.0), warps(subject));
    let clock = machine.cycles_per_microsecond();
    let speed = if is_cached(subject) {
        CACHE_BANDWIDTH
    } else {
        1.0
    };
    let memory = bus_bytes(subject) / groups / (speed * machine.bytes_per_microsecond());

    let instructions = warps * subject.instructions_per_lane() / ISSUE_WIDTH;
    let per_byte = 1.0 / CACHE_WIDTH + ACCESS_CYCLES / WARP / derived.access_bytes.max(1.0);
    let accesses = derived.requested_bytes / groups * per_byte;
    let start = GROUP_START_CYCLES + WARP_START_CYCLES * warps;
    let issue = instructions.hypot(accesses).hypot(start) / clock;

    let guess = || 8.0 * (guessed_registers(subject) - register_limit(subject)).max(0.0);
    let spilled = spilled_bytes(subject).unwrap_or_else(guess);
    Group {
        memory,
        latency: latency(subject),
        issue: issue.hypot(memory * machine.units / UNIT_BURST),
        spills: 0.53 * warps * derived.steps.max(1.0) * spilled / clock,
        exposed: 0.0,
    }
}

/// The bytes that a sweep costs: its own, times a factor for each way to waste the bus.
fn bus_bytes(subject: Subject<'_>) -> f64 {
    let (problem, derived) = (subject.problem, subject.derived());
    let neighbours = (derived.groups / subject.machine.units).ceil().max(1.0);
    let wastes = [
        // Short runs use part of each 32-byte sector, and of each page that is opened.
        (32.0 / subject.warp_run_bytes()).max(1.0).powf(0.04) - 1.0,
        5.4 / derived.run_bytes.max(32.0),
        0.8 * subject.strided_share() * (32.0 / f64::from(problem.elem_bytes) - 1.0),
        0.048 / derived.access_bytes.max(1.0),
        0.083 * (1.0 - derived.utilization),
        // The bus turns round between reading and writing.
        0.13 * problem.written_bytes / problem.bytes.max(1.0),
        // It idles while a unit's only group starts, and while long groups end out of step.
        0.049 / resident_groups(subject).min(neighbours),
        0.015 * (1.0 + derived.steps).log2(),
    ];
    let factor: f64 = wastes.iter().map(|waste| 1.0 + waste).product();
    1.08 * problem.bytes * factor + 0.022 * (derived.requested_bytes - problem.bytes).max(0.0)
}

/// The time that one group takes when it has the memory system to itself.
fn latency(subject: Subject<'_>) -> f64 {
    let derived = subject.derived();
    let accesses = derived.bytes_in_flight / derived.access_bytes.max(1.0);
    // A warp's access is served one cache line at a time.
    let each = ACCESS_LATENCY + 0.096 / subject.warp_run_bytes().min(128.0);
    let loads =
        (derived.steps + derived.tail_steps) * STEP_LATENCY + derived.steps * accesses * each;
    let cycles = INSTRUCTION_CYCLES * subject.instructions_per_lane();
    GROUP_LATENCY
        + loads
            * if is_cached(subject) {
                CACHE_LATENCY
            } else {
                1.0
            }
        + BARRIER_LATENCY * derived.barriers
        + cycles / subject.machine.cycles_per_microsecond()
}

/// The time to write partial results and read them, and the wait of the kernel that combines them.
pub(super) fn finishing(subject: Subject<'_>) -> f64 {
    let traffic = 2.0 * subject.derived().scratch_bytes / subject.machine.bytes_per_microsecond();
    traffic + 0.0062 * subject.partials_per_result().sqrt()
}
