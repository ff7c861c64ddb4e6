//! The estimate for CPUs: groups dealt out to cores, each bound by bandwidth or instructions.
//!
//! The constants are a least-squares fit to PoCL's timings of the built-in corpus on two Zen 3
//! cores, and of a few programs on 16 Xeon cores.

use super::estimate::peak_flops;
use super::{Estimate, Subject};

/// Microseconds to wake the driver's threads for a kernel and to join them.
const LAUNCH: f64 = 11.0;
/// Microseconds for a core to take up a group, for each core that shares the queue.
const GROUP_START: f64 = 0.025;
/// Counted instructions that a core retires in a cycle.
const ISSUE_WIDTH: f64 = 2.9;
/// Cycles from one step's sums to the next's, which depend on them.
const STEP_CYCLES: f64 = 2.2;
/// Cycles to reduce a vector to one row's result.
const ROW_CYCLES: f64 = 9.0;
/// Bytes that one core can draw in a microsecond.
const CORE_BANDWIDTH: f64 = 15e3;
/// The bytes in a cache line, and in a core's own cache.
const LINE_BYTES: f64 = 64.0;
const CORE_CACHE_BYTES: f64 = 512e3;

pub(super) fn estimate(subject: Subject<'_>) -> Estimate {
    let (machine, problem, derived) = (subject.machine, subject.problem, subject.derived());
    let cycles = machine.cycles_per_microsecond();
    let groups = derived.groups.max(1.0);
    // Cores are never equally fast, so the last one ends a little late.
    let busiest = ((groups / machine.units).ceil() + 0.04).min(groups);
    let share = busiest / groups;
    let lanes = busiest * derived.group_size.max(1.0);

    let bandwidth = (machine.bytes_per_microsecond() / machine.units).max(CORE_BANDWIDTH);
    let bandwidth = bandwidth * if subject.is_cached() { 3.8 } else { 0.87 };
    let reread = (derived.requested_bytes - problem.bytes).max(0.0);
    let reread_cost = if problem.is_product() { 0.05 } else { 0.03 };

    let issue = if problem.is_product() {
        let peak = peak_flops(machine, problem, 0) / machine.units;
        let narrowness = (machine.vector_bytes / derived.access_bytes.max(1.0)).max(1.0);
        let arithmetic = problem.flops / derived.utilization.max(1e-3) * share / peak;
        let packing = 0.11 * busiest * derived.exchanges / cycles;
        1.65 * arithmetic * narrowness * (1.0 + 1.3 / derived.reuse.max(0.25)) + packing
    } else {
        // Half-precision elements are converted on their way in and out.
        let conversions = if problem.elem_bytes < 4 { 2.0 } else { 1.0 };
        let instructions = subject.instructions_per_lane() * vectors(subject).max(1.0);
        let tails = 0.8 * derived.tail_steps * subject.lane_rows();
        let results = f64::from(problem.reductions[0]) * problem.extents[0] as f64 * share;
        (lanes * (instructions * conversions / ISSUE_WIDTH + tails) + ROW_CYCLES * results) / cycles
    };

    let registers = if machine.vector_bytes >= 64.0 {
        32.0
    } else {
        16.0
    };
    let spilled = (live_vectors(subject) - registers).max(0.0);
    let waits = STEP_CYCLES * derived.steps + 10.0 * derived.barriers;
    Estimate {
        memory: (problem.bytes * disorder(subject) + reread_cost * reread) * share / bandwidth,
        latency: busiest * GROUP_START * machine.units + lanes * waits / cycles,
        issue,
        spills: 0.9 * lanes * derived.steps * spilled / cycles,
        exposed: 0.0,
        launches: LAUNCH * derived.launches.max(1.0) + derived.scratch_bytes / CORE_BANDWIDTH,
        host: 0.0,
    }
}

/// The features that only a CPU's candidates have.
pub(super) fn named(subject: Subject<'_>) -> [(&'static str, f64); 6] {
    let (rows, row_bytes) = (subject.lane_rows(), subject.problem.row_bytes());
    let interleaved = if rows > 1.0 { row_bytes } else { 0.0 };
    [
        ("block_bytes", rows * row_bytes),
        ("interleaved_bytes", interleaved),
        ("steps_per_row", row_bytes / subject.derived().run_bytes),
        ("streams", streams(subject)),
        ("vectors_per_access", vectors(subject)),
        ("live_vectors", live_vectors(subject)),
    ]
}

/// The factor by which the order of its accesses slows the memory.
fn disorder(subject: Subject<'_>) -> f64 {
    let (problem, run) = (subject.problem, subject.derived().run_bytes.max(16.0));
    let (bytes, row_bytes) = (f64::from(problem.elem_bytes), problem.row_bytes());
    let streams = streams(subject);
    // A prefetcher follows one run in a page. Rows that are read together and share a page
    // defeat it, unless they are so short that they pass for one run.
    let sharing = row_bytes / (row_bytes + 275.0) * 1370.0 / (row_bytes + 1370.0);
    // A crossing stream's lines must last until the next row. Those a power of two apart compete
    // for few places in the cache.
    let footprint = problem.extents[1] as f64 * problem.line_alignment(0).max(LINE_BYTES);
    let evicted = footprint / (footprint + CORE_CACHE_BYTES);
    let tile = ["tile_rows", "tile_cols"].map(|side| subject.param(side).unwrap_or(0.0));
    let turning = match subject.turns_tiles() {
        true => LINE_BYTES / run + 1.3e-6 * tile[0] * tile[1] * bytes,
        false => 0.0,
    };
    let wastes = [
        1.46 * (1.0 - 1.0 / subject.lane_rows()).powf(0.85) * sharing,
        0.4 / run,
        subject.strided_share() * evicted * (LINE_BYTES / bytes - 1.0),
        turning,
        // A few streams keep more lines in flight, and many outnumber the prefetcher's.
        0.31 / streams,
        0.07 * (streams / 8.0 - 1.0).max(0.0),
    ];
    wastes.iter().map(|waste| 1.0 + waste).product()
}

/// The runs of memory that a lane follows at once.
fn streams(subject: Subject<'_>) -> f64 {
    (f64::from(subject.problem.streams) * subject.lane_rows()).max(1.0)
}

/// The vector registers that one access fills, in the type that is computed in.
fn vectors(subject: Subject<'_>) -> f64 {
    let widening = (4.0 / f64::from(subject.problem.elem_bytes)).max(1.0);
    subject.derived().access_bytes * widening / subject.machine.vector_bytes
}

fn live_vectors(subject: Subject<'_>) -> f64 {
    4.0 * subject.derived().registers / subject.machine.vector_bytes
}
