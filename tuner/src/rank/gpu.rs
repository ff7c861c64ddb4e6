//! The estimate for GPUs: waves of groups, each bound by bandwidth, latency or issue slots.
//!
//! The constants were fitted to an H100's timings of the built-in corpus.

use super::estimate::peak_flops;
use super::{Estimate, Subject};

const WARP: f64 = 32.0;
/// Microseconds that a step waits for its first load, and for each further one.
const STEP_LATENCY: f64 = 0.25;
const ACCESS_LATENCY: f64 = 0.065;
/// The same for a product, which asks for its next tile before it uses the last.
const PIPELINED_STEP_LATENCY: f64 = 0.05;
/// Microseconds for a group to start and to retire.
const GROUP_LATENCY: f64 = 0.22;
const BARRIER_LATENCY: f64 = 0.045;
const EXCHANGE_LATENCY: f64 = 0.004;
/// Cycles between one warp's instructions.
const INSTRUCTION_CYCLES: f64 = 3.0;
/// Microseconds that a kernel adds to a queue that is kept full, under CUDA and OpenCL.
const CUDA_LAUNCH: f64 = 1.05;
const OPENCL_LAUNCH: f64 = 2.7;
/// Microseconds that the host takes to enqueue a kernel under OpenCL, which has no graphs.
const OPENCL_ENQUEUE: f64 = 5.5;
/// How many times its fair share of the bandwidth one unit can draw.
const UNIT_BURST: f64 = 5.0;
/// Counted instructions that a unit issues in a cycle; the assembler drops many.
const ISSUE_WIDTH: f64 = 5.5;
/// Bytes that a unit's first-level cache serves in a cycle, and cycles for a warp's access.
const CACHE_WIDTH: f64 = 100.0;
const ACCESS_CYCLES: f64 = 2.8;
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

/// Compilers shorten the lives of a sweep's loads, and cannot those of a product's sums.
fn guessed_registers(subject: Subject<'_>) -> f64 {
    let registers = subject.derived().registers;
    match subject.problem.is_product() {
        true => registers,
        false => 0.65 * registers + 15.0,
    }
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

/// A candidate's grid, as the busiest unit meets it.
#[derive(Clone, Copy)]
struct Grid<'a> {
    subject: Subject<'a>,
    /// Groups that the unit runs, and that it holds at once.
    groups: f64,
    resident: f64,
    /// Its groups over the average unit's.
    excess: f64,
    /// The lanes of its groups, in whole warps.
    lanes: f64,
    /// Bytes in an access: as the compiler left it, if that is known.
    access_bytes: f64,
}

pub(super) fn estimate(subject: Subject<'_>) -> Estimate {
    let (machine, problem, derived) = (subject.machine, subject.problem, subject.derived());
    let average = derived.groups.max(1.0) / machine.units;
    let compiled_width = subject
        .resource("hot.load_width")
        .filter(|_| !problem.is_product());
    let grid = Grid {
        subject,
        groups: average.ceil(),
        resident: resident_groups(subject),
        excess: average.ceil() / average,
        lanes: average.ceil() * (derived.group_size / WARP).ceil() * WARP,
        access_bytes: derived
            .access_bytes
            .min(compiled_width.unwrap_or(f64::MAX))
            .max(1.0),
    };
    let (bytes, group_latency, issue) = match problem.is_product() {
        true => grid.product(),
        false => (grid.sweep_bytes(), grid.sweep_latency(), grid.sweep_issue()),
    };
    let bandwidth = machine.bytes_per_microsecond();
    let spilled = grid.lanes * derived.steps.max(1.0) * spilled_bytes(subject);
    let (launch, enqueue) = match machine.backend.as_str() {
        "cuda" => (CUDA_LAUNCH, 0.0),
        _ => (OPENCL_LAUNCH, OPENCL_ENQUEUE),
    };
    let launches = derived.launches.max(1.0);
    Estimate {
        memory: bytes / (bandwidth * (average * UNIT_BURST).min(1.0)),
        latency: grid.waves() * group_latency,
        issue,
        spills: 1.6 * spilled / CACHE_WIDTH / machine.cycles_per_microsecond(),
        launches: launch * launches + 2.2 * derived.scratch_bytes / bandwidth + finishing(subject),
        host: enqueue * launches,
    }
}

/// The wait of a last kernel that combines many partial results for each of its own.
fn finishing(subject: Subject<'_>) -> f64 {
    let (problem, derived) = (subject.problem, subject.derived());
    let [rows, cols, _] = problem.extents.map(|extent| extent.max(1) as f64);
    let results = match problem.reductions {
        _ if problem.is_product() => return 1.3 * (derived.launches - 1.0).max(0.0),
        [_, columns, _] if columns > 0 => cols,
        [along, ..] if along > 0 => rows,
        _ => 1.0,
    };
    0.013 * (derived.scratch_bytes / 4.0 / results).sqrt()
}

impl Grid<'_> {
    fn waves(self) -> f64 {
        (self.groups / self.resident).max(1.0)
    }

    fn reread_bytes(self) -> f64 {
        (self.subject.derived().requested_bytes - self.subject.problem.bytes).max(0.0)
    }

    /// The bytes that a sweep costs: its own, times a factor for each way to waste the bus.
    fn sweep_bytes(self) -> f64 {
        let (problem, derived) = (self.subject.problem, self.subject.derived());
        let run = derived.run_bytes.max(4.0);
        let wastes = [
            // Short runs use part of each 32-byte sector, and of each page that is opened.
            (32.0 / run).max(1.0).powf(0.2) - 1.0,
            5.0 / run.max(32.0),
            0.8 * self.subject.strided_share() * (32.0 / f64::from(problem.elem_bytes) - 1.0),
            0.11 / self.access_bytes,
            0.14 * (1.0 - derived.utilization),
            // The bus turns round between reading and writing.
            0.08 * problem.written_bytes / problem.bytes.max(1.0),
            // It idles while the last wave drains, and while a unit's only group starts.
            0.07 * self.excess.min(2.0) / self.waves(),
            0.02 / self.resident.min(self.groups),
        ];
        let factor: f64 = wastes.iter().map(|waste| 1.0 + waste).product();
        1.02 * problem.bytes * factor + 0.017 * self.reread_bytes()
    }

    /// The time that one group takes when it has the memory system to itself.
    fn sweep_latency(self) -> f64 {
        let (subject, derived) = (self.subject, self.subject.derived());
        let accesses = derived.bytes_in_flight / derived.access_bytes.max(1.0);
        let cycles = INSTRUCTION_CYCLES * subject.instructions_per_lane();
        GROUP_LATENCY
            + derived.steps.max(1.0) * (STEP_LATENCY + ACCESS_LATENCY * accesses)
            + BARRIER_LATENCY * derived.barriers
            + EXCHANGE_LATENCY * derived.exchanges
            + cycles / subject.machine.cycles_per_microsecond()
    }

    /// The time that the unit takes to issue its instructions, serve its accesses or start its
    /// groups, whichever is most.
    fn sweep_issue(self) -> f64 {
        let (subject, derived) = (self.subject, self.subject.derived());
        let instructions = self.lanes / WARP * subject.instructions_per_lane() / ISSUE_WIDTH;
        let bytes = derived.requested_bytes / derived.groups.max(1.0) * self.groups;
        let accesses = bytes * (1.0 / CACHE_WIDTH + ACCESS_CYCLES / WARP / self.access_bytes);
        let cycles = instructions
            .max(accesses)
            .max(self.groups * GROUP_START_CYCLES);
        cycles / subject.machine.cycles_per_microsecond()
    }

    /// A product's bytes, its group's latency, and the time of the unit's arithmetic.
    fn product(self) -> (f64, f64, f64) {
        let Subject {
            machine, problem, ..
        } = self.subject;
        let derived = self.subject.derived();
        let bytes = (problem.bytes + 0.22 * self.reread_bytes()) * (1.0 + 0.1 / self.access_bytes);
        let latency = GROUP_LATENCY + PIPELINED_STEP_LATENCY * derived.steps;

        let peak = peak_flops(machine, problem, derived.engine);
        let arithmetic = problem.flops / derived.utilization.max(1e-3) * self.excess / peak;
        // Each element that feeds the arithmetic takes the place of this many multiply-adds.
        let feeding = if derived.engine == 0 { 1.8 } else { 16.0 };
        let warps = (self.groups.min(self.resident) * derived.group_size / WARP).max(1.0);
        let stalls = (4.0 / warps).max(1.0) * (1.0 + 2.0 / warps.max(4.0));
        (
            bytes,
            latency,
            arithmetic * (1.0 + feeding / derived.reuse.max(0.25)) * stalls,
        )
    }
}
