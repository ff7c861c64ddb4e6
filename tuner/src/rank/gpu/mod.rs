//! The estimate for GPUs: waves of groups, each bound by bandwidth, latency or issue slots.
//!
//! The constants are a least-squares fit to an H100's timings of the built-in corpus.

mod product;
mod sweep;

pub(super) use self::product::Tile;
pub(super) use self::sweep::batches;
use super::{Estimate, Subject};

const WARP: f64 = 32.0;
/// The most registers that a lane can have.
const LANE_REGISTERS: f64 = 255.0;
/// Microseconds that a kernel adds to a queue that is kept full, under OpenCL.
const OPENCL_LAUNCH: f64 = 2.4;
/// Microseconds that the host takes to enqueue a kernel under OpenCL, which has no graphs.
const OPENCL_ENQUEUE: f64 = 5.6;

/// What one group costs, in microseconds.
#[derive(Clone, Copy)]
struct Group {
    /// Its share of the whole device's bandwidth.
    memory: f64,
    /// Its waits, which other groups can fill.
    latency: f64,
    /// Its share of a unit's issue slots and first-level cache.
    issue: f64,
    /// The same, for what does not fit in registers.
    spills: f64,
    /// Its waits that nothing fills.
    exposed: f64,
}

/// How a family's grids behave.
struct Habits {
    /// Microseconds that a kernel adds to a queue that is kept full, under CUDA.
    launch: f64,
    /// The share of a last, partial wave's delay that shows after one whole wave: if residency
    /// is a guess, and if the compiler has reported it.
    last_wave: [f64; 2],
    /// How fast that share falls with more waves, as groups drift out of step.
    drift: f64,
    /// A kernel that starts while its predecessor ends piles its groups on the units that are
    /// free. This is the exponent of the room for that, with one kernel and with more.
    crowding: [f64; 2],
}

pub(super) fn estimate(subject: Subject<'_>) -> Estimate {
    let (machine, derived) = (subject.machine, subject.derived());
    let (group, habits, finishing) = match subject.problem.is_product() {
        true => (
            product::group(subject),
            product::HABITS,
            product::finishing(subject),
        ),
        false => (
            sweep::group(subject),
            sweep::HABITS,
            sweep::finishing(subject),
        ),
    };
    let (groups, resident) = (derived.groups.max(1.0), resident_groups(subject));
    let (launches, cuda) = (derived.launches.max(1.0), machine.backend == "cuda");
    let waves = groups / machine.units / resident;
    let busiest = if waves > 1.0 {
        groups / machine.units
    } else {
        let even = (groups / machine.units).ceil();
        let crowding = if cuda {
            habits.crowding[usize::from(launches > 1.0)]
        } else {
            0.0
        };
        even * (resident / even).clamp(1.0, 8.0).powf(crowding)
    };
    Estimate {
        memory: group.memory * groups,
        latency: group.latency * waves.max(1.0),
        issue: group.issue * busiest,
        spills: group.spills * busiest,
        exposed: group.exposed * waves.max(1.0) + last_wave(subject, group, &habits),
        launches: launches * if cuda { habits.launch } else { OPENCL_LAUNCH } + finishing,
        host: if cuda { 0.0 } else { OPENCL_ENQUEUE * launches },
    }
}

/// What a last, partial wave takes beyond its share of a whole one.
fn last_wave(subject: Subject<'_>, group: Group, habits: &Habits) -> f64 {
    let (units, groups) = (subject.machine.units, subject.derived().groups);
    let resident = resident_groups(subject);
    let whole = (groups / (units * resident)).floor();
    let rest = groups - whole * units * resident;
    if whole < 1.0 || rest <= 0.0 {
        return 0.0;
    }
    let wave = |in_all: f64, on_unit: f64| {
        let issue = (group.issue + group.spills) * on_unit;
        group.latency.hypot(group.memory * in_all).hypot(issue) + group.exposed
    };
    let share = wave(units * resident, resident) * rest / (units * resident);
    let known = subject.resource("registers").is_some();
    let shown = habits.last_wave[usize::from(known)] / (1.0 + habits.drift * (whole - 1.0));
    shown * (wave(rest, (rest / units).ceil()) - share)
}

fn warps(subject: Subject<'_>) -> f64 {
    (subject.derived().group_size / WARP).ceil().max(1.0)
}

/// How many groups a unit holds at once: the driver's word, or else a guess, which may be a
/// fraction.
pub(super) fn resident_groups(subject: Subject<'_>) -> f64 {
    if let Some(groups) = subject.resource("resident_groups") {
        return groups.max(1.0);
    }
    let (machine, lanes) = (subject.machine, warps(subject) * WARP);
    let reported = subject.resource("registers");
    let registers = reported.map_or_else(
        || guessed_registers(subject).min(register_limit(subject)),
        |registers| (registers / 8.0).ceil() * 8.0,
    );
    let room = (machine.lanes_per_unit / lanes)
        .min(machine.registers_per_unit / (lanes * registers))
        .min(machine.shared_bytes_per_unit / (subject.derived().shared_bytes + 1024.0));
    let groups = match reported.is_some() || room.fract() == 0.0 {
        true => room.floor(),
        false => room - 0.4,
    };
    groups.clamp(1.0, 32.0)
}

/// Compilers shorten the lives of a sweep's loads, and cannot those of a product's sums.
fn guessed_registers(subject: Subject<'_>) -> f64 {
    let registers = subject.derived().registers;
    match subject.problem.is_product() {
        true => 1.07 * registers + 25.0,
        false => 0.61 * registers + 14.3,
    }
}

/// The most registers that a lane may have, if its group is to fit.
fn register_limit(subject: Subject<'_>) -> f64 {
    let lanes = subject.derived().group_size.max(1.0) * subject.param("resident").unwrap_or(1.0);
    (subject.machine.registers_per_unit / lanes).min(LANE_REGISTERS)
}

/// Bytes that a lane stores and reloads for want of registers, if the compiler has said.
fn spilled_bytes(subject: Subject<'_>) -> Option<f64> {
    subject.resource("registers")?;
    let bytes = |name| subject.resource(name).unwrap_or(0.0);
    let spills = bytes("spill_store_bytes") + bytes("spill_load_bytes");
    Some(spills.max(2.0 * bytes("private_bytes")))
}
