//! A candidate's features by name, tier by tier.

use vcl_features::FeatureSet;

use super::{Subject, cpu, gpu, roofline};

/// The counts of [`vcl_features::Counts`] that the compiled tiers keep, as `loop.NAME` for one
/// trip through the main loop and `once.NAME` for the rest. A count of zero is left out.
pub(crate) const COUNTED: [&str; 17] = [
    "instructions",
    "flops",
    "float_specials",
    "matrix_ops",
    "int_ops",
    "int_divs",
    "selects",
    "conversions",
    "branches",
    "calls",
    "barriers",
    "shuffles",
    "global_loads",
    "global_stores",
    "local_loads",
    "local_stores",
    "private_loads",
];

/// Takes a feature's name, as a prefix and the rest, and its value.
type Visitor<'v> = dyn FnMut(&str, &str, f64) + 'v;

impl Subject<'_> {
    /// Every feature of its tiers, by name.
    pub fn features(self) -> FeatureSet {
        let mut features = Vec::new();
        self.visit(&mut |prefix, name, value| features.push((format!("{prefix}{name}"), value)));
        features.into_iter().collect()
    }

    /// Shows `visit` every feature, without building names.
    pub(super) fn visit(self, visit: &mut Visitor<'_>) {
        self.visit_problem(visit);
        visit("template.", self.candidate.template(), 1.0);
        for (key, value) in &self.candidate.profile.params {
            visit("param.", key, *value as f64);
        }
        if self.tiers.derived {
            self.visit_derived(visit);
            self.visit_grid(visit);
            self.visit_lane(visit);
        }
        for (prefix, counts) in [("static.", self.statics()), ("resource.", self.resources())] {
            if let Some(counts) = counts {
                self.visit_compiled(prefix, counts, visit);
            }
        }
    }

    fn visit_problem(self, visit: &mut Visitor<'_>) {
        let (machine, problem) = (self.machine, self.problem);
        let [rows, cols, depth] = problem.extents.map(|extent| extent as f64);
        visit("backend.", &machine.backend, 1.0);
        visit("family.", &problem.family, 1.0);
        let features = [
            ("rows", rows),
            ("cols", cols),
            ("depth", depth),
            ("row_bytes", problem.row_bytes()),
            ("alignment", f64::from(problem.alignment)),
            ("elem_bytes", f64::from(problem.elem_bytes)),
            ("bytes_per_unit", problem.bytes / machine.units),
            ("written_share", problem.written_bytes / problem.bytes),
            ("intensity", problem.flops / problem.bytes),
            ("streams", f64::from(problem.streams)),
            ("crossing_streams", f64::from(problem.crossing_streams)),
            ("row_reductions", f64::from(problem.reductions[0])),
            ("column_reductions", f64::from(problem.reductions[1])),
            ("total_reductions", f64::from(problem.reductions[2])),
            ("costly_functions", f64::from(problem.costly_functions)),
            ("sweeps", f64::from(problem.sweeps)),
            ("operations", f64::from(problem.operations)),
            ("row_operand_bytes", f64::from(problem.edge_bytes[0])),
            ("col_operand_bytes", f64::from(problem.edge_bytes[1])),
            ("row_alignment", problem.line_alignment(1)),
        ];
        for (name, value) in features {
            visit("problem.", name, value);
        }
        if problem.is_product() {
            for (axis, factor) in ["problem.left_", "problem.right_"].into_iter().enumerate() {
                let deep = problem.deep_factors[axis];
                visit(factor, "is_deep", f64::from(deep));
                visit(
                    factor,
                    "alignment",
                    problem.line_alignment(if deep { 2 } else { axis }),
                );
            }
        }
    }

    fn visit_derived(self, visit: &mut Visitor<'_>) {
        let (machine, problem, derived) = (self.machine, self.problem, self.derived());
        for (name, value) in derived.named() {
            visit("", name, value);
        }
        let estimate = self.estimate;
        let total = estimate.total();
        for (name, time) in estimate.terms() {
            visit("", name, time / total);
        }
        let floor = roofline(machine, problem, derived.engine);
        visit("estimate.", "microseconds", total);
        visit("estimate.", "over_roofline", total / (floor + 1.0));
        visit("derived.", "is_generic", f64::from(self.is_generic));
        match (machine.cpu, problem.is_product()) {
            (true, _) => {
                for (name, value) in cpu::named(self) {
                    visit("core.", name, value);
                }
            }
            (false, false) => visit("lane.", "batches_per_step", gpu::batches(self)),
            (false, true) => {
                for (name, value) in gpu::Tile::of(self).named(self) {
                    visit("tile.", name, value);
                }
            }
        }
    }

    /// How its groups fill the device.
    fn visit_grid(self, visit: &mut Visitor<'_>) {
        let (machine, problem, derived) = (self.machine, self.problem, self.derived());
        let per_unit = derived.groups / machine.units;
        let resident = match machine.cpu {
            true => 1.0,
            false => gpu::resident_groups(self),
        };
        let waves = per_unit / resident;
        let active_lanes = per_unit.min(resident) * derived.group_size;
        let in_flight = active_lanes * derived.bytes_in_flight;
        let features = [
            ("groups_per_unit", per_unit),
            ("lanes_per_unit", per_unit * derived.group_size),
            ("balance", per_unit / per_unit.ceil()),
            ("resident_groups", resident),
            ("room", resident / per_unit.ceil()),
            ("waves", waves),
            ("wave_fill", waves / waves.ceil()),
            ("active_lanes", active_lanes),
            ("unit_in_flight", in_flight),
            ("share_in_flight", in_flight * machine.units / problem.bytes),
            (
                "group_in_flight",
                derived.group_size * derived.bytes_in_flight,
            ),
            ("group_registers", derived.group_size * derived.registers),
            ("group_bytes", problem.bytes / derived.groups),
            ("reread", derived.requested_bytes / problem.bytes),
            ("scratch_share", derived.scratch_bytes / problem.bytes),
            ("partials_per_result", self.partials_per_result()),
        ];
        for (name, value) in features {
            visit("grid.", name, value);
        }
    }

    /// What one lane does.
    fn visit_lane(self, visit: &mut Visitor<'_>) {
        let (problem, derived) = (self.problem, self.derived());
        let bytes = problem.bytes / (derived.groups * derived.group_size);
        let trips = derived.steps + derived.tail_steps;
        let [rows, cols, _] = problem.extents.map(|extent| extent as f64);
        let slots_per_byte = rows * cols / derived.utilization / problem.bytes;
        let elements = derived.bytes_in_flight / f64::from(problem.elem_bytes);
        let features = [
            ("bytes", bytes),
            ("trips", trips),
            ("tail_share", derived.tail_steps / trips),
            (
                "accesses_per_step",
                derived.bytes_in_flight / derived.access_bytes,
            ),
            (
                "useful_in_flight",
                derived.bytes_in_flight * derived.utilization,
            ),
            ("warp_run_bytes", self.warp_run_bytes()),
            ("barriers_per_step", derived.barriers / derived.steps),
            ("barriers_per_byte", derived.barriers / bytes),
            ("exchanges_per_step", derived.exchanges / derived.steps),
            ("exchanges_per_byte", derived.exchanges / bytes),
            (
                "operations_per_step",
                f64::from(problem.operations) * elements,
            ),
            (
                "operations_per_byte",
                f64::from(problem.operations) * slots_per_byte,
            ),
            (
                "functions_per_byte",
                f64::from(problem.costly_functions) * slots_per_byte,
            ),
        ];
        for (name, value) in features {
            visit("lane.", name, value);
        }
    }

    fn visit_compiled(self, prefix: &str, counts: &FeatureSet, visit: &mut Visitor<'_>) {
        let derived = self.derived();
        let lanes_per_byte = derived.groups * derived.group_size / self.problem.bytes;
        for (name, value) in counts.iter() {
            visit(prefix, name, value);
        }
        let ratios = [
            ("registers", "registers_over_guess", derived.registers),
            (
                "registers",
                "registers_per_byte_in_flight",
                derived.bytes_in_flight,
            ),
            (
                "hot.live_bytes",
                "hot.live_over_guess",
                4.0 * derived.registers,
            ),
            (
                "hot.batch_bytes",
                "hot.batch_over_guess",
                derived.bytes_in_flight,
            ),
            ("hot.load_waits", "waits", 1.0 / derived.steps),
            ("hot.critical_path", "chain", 1.0 / derived.steps),
        ];
        for (count, name, divisor) in ratios {
            if let Some(count) = counts.get(count) {
                visit(prefix, name, count / divisor);
            }
        }
        for class in COUNTED {
            if let Some(weighted) = self.weighted(counts, class) {
                visit(
                    prefix,
                    &format!("per_byte.{class}"),
                    weighted * lanes_per_byte,
                );
            }
        }
    }
}
