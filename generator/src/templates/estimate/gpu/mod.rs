//! The estimate for GPUs: waves of groups, each bound by bandwidth, latency or issue slots.

mod group;
mod product;
mod sweep;

pub(super) use self::group::resident_groups;
use self::group::{GroupTime, grid_costs};
use self::product::TileWork;
use super::terms::Estimate;
use super::variant::Variant;

/// Spare room on a unit attracts more groups only up to this multiple of an even share.
const MAX_CROWDING_ROOM: f64 = 8.0;

pub(super) fn estimate(variant: Variant<'_>) -> Estimate {
    let (hardware, workload) = (variant.hardware, variant.workload);
    let (group, finishing) = match TileWork::of(variant) {
        Some(work) => (work.group_time(), work.finishing()),
        None => (sweep::group_time(variant), sweep::finishing(variant)),
    };
    let (grid, serial) = (grid_costs(variant), &variant.constants.serial_launches);
    let (groups, resident) = (workload.groups.max(1.0), resident_groups(variant));
    let launches = workload.launches.max(1.0);
    let (launch, enqueue, crowding) = match hardware.overlaps_launches {
        true if launches > 1.0 => (grid.launch, 0.0, grid.chained_crowding),
        true => (grid.launch, 0.0, grid.crowding),
        false => (serial.launch, serial.enqueue, 0.0),
    };
    let waves = groups / hardware.units / resident;
    // This is the number of groups on the unit that gets the most.
    let busiest = if waves > 1.0 {
        groups / hardware.units
    } else {
        let even = (groups / hardware.units).ceil();
        let room = (resident / even).clamp(1.0, MAX_CROWDING_ROOM);
        even * room.powf(crowding)
    };
    Estimate {
        memory: group.memory * groups,
        latency: group.latency
            * waves.max(1.0 + workload.straggling_steps / workload.steps.max(1.0)),
        issue: group.issue * busiest,
        spills: group.spills * busiest,
        exposed: group.exposed * waves.max(1.0) + tail_effect(variant, group),
        launches: launches * launch + finishing,
        host: launches * enqueue,
    }
}

/// What a last, partial wave takes beyond its share of a whole one.
fn tail_effect(variant: Variant<'_>, group: GroupTime) -> f64 {
    let (units, groups) = (variant.hardware.units, variant.workload.groups);
    let (resident, fitted) = (resident_groups(variant), grid_costs(variant));
    let whole_waves = (groups / (units * resident)).floor();
    let rest = groups - whole_waves * units * resident;
    if whole_waves < 1.0 || rest <= 0.0 {
        return 0.0;
    }
    let wave = |in_all: f64, on_unit: f64| {
        let issue = (group.issue + group.spills) * on_unit;
        group.latency.hypot(group.memory * in_all).hypot(issue) + group.exposed
    };
    let fair_share = wave(units * resident, resident) * rest / (units * resident);
    let shown = match variant.report.registers {
        Some(_) => fitted.known_tail_share,
        None => fitted.guessed_tail_share,
    };
    shown / (1.0 + fitted.drift * (whole_waves - 1.0))
        * (wave(rest, (rest / units).ceil()) - fair_share)
}

pub(super) fn visit_figures(variant: Variant<'_>, visit: &mut dyn FnMut(&str, &str, f64)) {
    match TileWork::of(variant) {
        Some(work) => {
            for (name, value) in work.figures() {
                visit("tile.", name, value);
            }
        }
        None => visit("lane.", "batches_per_step", sweep::batches(variant)),
    }
}
