//! What a group of a sweep costs on a GPU.

use super::{
    Group, Habits, WARP, guessed_registers, register_limit, resident_groups, spilled_bytes, warps,
};
use crate::rank::Subject;

pub(super) const HABITS: Habits = Habits {
    launch: 0.96,
    last_wave: [0.23, 0.8],
    drift: 0.38,
    crowding: [0.044, 0.17],
};

/// Microseconds that a lane waits for a batch of loads, for each load in it, and for a trip
/// through a remainder loop.
const BATCH_LATENCY: f64 = 0.246;
const ACCESS_LATENCY: f64 = 0.022;
const TAIL_LATENCY: f64 = 0.18;
/// Microseconds for a group to start and to retire.
const GROUP_LATENCY: f64 = 0.02;
const BARRIER_LATENCY: f64 = 0.042;
const EXCHANGE_LATENCY: f64 = 0.0012;
/// Registers that hold addresses and sums, and so no loads.
const BUSY_REGISTERS: f64 = 17.0;
/// The last-level cache's latency and bandwidth, as multiples of the memory's.
const CACHE_LATENCY: f64 = 0.38;
const CACHE_BANDWIDTH: f64 = 5.1;
/// Cycles between one warp's instructions.
const INSTRUCTION_CYCLES: f64 = 1.85;
/// How many times its fair share of the bandwidth one unit can draw.
const UNIT_BURST: f64 = 15.0;
/// Counted instructions that a unit issues in a cycle; the assembler drops many.
const ISSUE_WIDTH: f64 = 5.3;
/// Bytes that a unit's first-level cache serves in a cycle, and cycles for a warp's access.
const CACHE_WIDTH: f64 = 82.0;
const ACCESS_CYCLES: f64 = 1.5;
/// Cycles that a unit takes to start a group, and each of its warps.
const GROUP_START_CYCLES: f64 = 75.0;
const WARP_START_CYCLES: f64 = 3.3;

pub(super) fn group(subject: Subject<'_>) -> Group {
    let (machine, derived) = (subject.machine, subject.derived());
    let (groups, warps) = (derived.groups.max(1.0), warps(subject));
    let clock = machine.cycles_per_microsecond();
    let speed = if subject.is_cached() {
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
    let latency = latency(subject);
    Group {
        memory,
        latency,
        issue: issue.hypot(memory * machine.units / UNIT_BURST),
        spills: 0.39 * warps * derived.steps.max(1.0) * spilled / clock,
        exposed: 0.078 * latency,
    }
}

/// The bytes that a sweep costs: its own, times a factor for each way to waste the bus.
fn bus_bytes(subject: Subject<'_>) -> f64 {
    let (problem, derived) = (subject.problem, subject.derived());
    let neighbours = (derived.groups / subject.machine.units).ceil().max(1.0);
    let written = problem.written_bytes / problem.bytes.max(1.0);
    let aligned = problem.extents[0] <= 1 || problem.line_alignment(1) >= 32.0;
    let straddling = if aligned { 0.0 } else { 3.6 + 8.3 * written };
    let wastes = [
        // Short runs use part of each 32-byte sector, and of each page that is opened.
        (32.0 / subject.warp_run_bytes()).max(1.0).powf(0.03) - 1.0,
        (4.8 + straddling) / derived.run_bytes.max(32.0),
        0.8 * subject.strided_share() * (32.0 / f64::from(problem.elem_bytes) - 1.0),
        0.034 / derived.access_bytes.max(1.0),
        0.059 * (1.0 - derived.utilization),
        // The bus turns round between reading and writing.
        0.15 * written,
        // It idles while a unit's only group starts, and while long groups end out of step.
        0.042 / resident_groups(subject).min(neighbours),
        0.019 * (1.0 + derived.steps).log2(),
    ];
    let factor: f64 = wastes.iter().map(|waste| 1.0 + waste).product();
    1.04 * problem.bytes * factor + 0.021 * (derived.requested_bytes - problem.bytes).max(0.0)
}

/// The loads of rows' and columns' own operands in one step.
fn edge_loads(subject: Subject<'_>) -> f64 {
    let [of_rows, of_cols] = subject.problem.edge_bytes.map(|bytes| f64::from(bytes > 0));
    let reloads = f64::from(subject.candidate.template() == "stream");
    of_rows * subject.lane_rows() + of_cols * reloads * subject.param("unroll").unwrap_or(1.0)
}

/// How many times a lane waits in one step. The assembler gives up loads in flight to save
/// registers, and no load moves past a branch or a store that may alias it.
pub(in crate::rank) fn batches(subject: Subject<'_>) -> f64 {
    let derived = subject.derived();
    let words = |bytes: f64| (bytes / 4.0).max(1.0);
    let waits = subject
        .statics()
        .and_then(|statics| statics.get("hot.load_waits"));
    let batches = match subject.resource("registers") {
        Some(registers) => {
            let count = |name| subject.resource(name).unwrap_or(0.0);
            let wanted = count("loop.global_loads") * words(count("hot.load_width"));
            (wanted / (registers - BUSY_REGISTERS).max(4.0))
                .max(1.0)
                .powf(1.1)
        }
        None => {
            let loads =
                derived.bytes_in_flight / derived.access_bytes.max(1.0) + edge_loads(subject);
            (loads * words(derived.access_bytes) / 14.0)
                .max(1.0)
                .powf(0.66)
        }
    };
    batches * waits.unwrap_or(1.0).max(1.0).powf(0.15)
}

/// The time that one group takes when it has the memory system to itself.
fn latency(subject: Subject<'_>) -> f64 {
    let derived = subject.derived();
    let accesses = derived.bytes_in_flight / derived.access_bytes.max(1.0);
    // A warp's access is served one cache line at a time.
    let each = ACCESS_LATENCY + 0.11 / subject.warp_run_bytes().min(128.0);
    let step = BATCH_LATENCY * batches(subject) + accesses * each + 0.01 * edge_loads(subject);
    let tail = TAIL_LATENCY + 0.005 * accesses / subject.lane_rows();
    let loads = derived.steps * step + derived.tail_steps * tail;
    let cycles = INSTRUCTION_CYCLES * subject.instructions_per_lane();
    GROUP_LATENCY
        + loads
            * if subject.is_cached() {
                CACHE_LATENCY
            } else {
                1.0
            }
        + BARRIER_LATENCY * derived.barriers
        + EXCHANGE_LATENCY * derived.exchanges
        + cycles / subject.machine.cycles_per_microsecond()
}

/// The time to write partial results and read them, and the wait of the kernel that combines them.
pub(super) fn finishing(subject: Subject<'_>) -> f64 {
    let traffic = 1.9 * subject.derived().scratch_bytes / subject.machine.bytes_per_microsecond();
    traffic + 0.0086 * subject.partials_per_result().sqrt()
}
