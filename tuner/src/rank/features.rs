//! A candidate's features by name, tier by tier. Trained models refer to these names.

use vcl_features::FeatureSet;
use vcl_generator::templates::workload::Engine;

use super::view::CandidateView;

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

/// Whether a model that is to serve any template may read a feature. The others are for
/// explanations, and for the models of earlier releases.
pub(crate) fn is_input(name: &str) -> bool {
    let naming = ["template.", "param.", "family.", "derived.is_generic"];
    !naming.iter().any(|start| name.starts_with(start))
}

/// Takes a feature's name, as a prefix and the rest, and its value.
type Visitor<'v> = dyn FnMut(&str, &str, f64) + 'v;

impl CandidateView<'_> {
    /// Every feature of its tiers, by name.
    pub fn features(&self) -> FeatureSet {
        let mut features = Vec::new();
        self.visit(&mut |prefix, name, value| features.push((format!("{prefix}{name}"), value)));
        features.into_iter().collect()
    }

    /// Shows `visit` every feature, without building names.
    pub(super) fn visit(&self, visit: &mut Visitor<'_>) {
        self.visit_problem(visit);
        self.visit_data(visit);
        self.visit_device(visit);
        visit("template.", self.candidate.template(), 1.0);
        for (key, value) in &self.candidate.profile.params {
            visit("param.", key, *value as f64);
        }
        if self.tiers.derived {
            self.visit_derived(visit);
            self.visit_schedule(visit);
            self.visit_grid(visit);
            self.visit_lane(visit);
        }
        for (prefix, counts) in [("static.", self.statics()), ("resource.", self.resources())] {
            if let Some(counts) = counts {
                self.visit_compiled(prefix, counts, visit);
            }
        }
    }

    fn visit_problem(&self, visit: &mut Visitor<'_>) {
        let (machine, demand) = (&self.space.machine, &self.space.problem.demand);
        let [rows, cols, depth] = demand.extents.map(|extent| extent as f64);
        visit("backend.", &machine.backend, 1.0);
        visit("family.", &self.space.problem.family, 1.0);
        let features = [
            ("rows", rows),
            ("cols", cols),
            ("depth", depth),
            ("row_bytes", demand.row_bytes()),
            ("alignment", f64::from(demand.alignment)),
            ("elem_bytes", f64::from(demand.elem_bytes)),
            ("bytes_per_unit", demand.bytes / machine.units),
            ("written_share", demand.written_bytes / demand.bytes),
            ("intensity", demand.flops / demand.bytes),
            ("streams", f64::from(demand.streams)),
            ("crossing_streams", f64::from(demand.crossing_streams)),
            ("row_reductions", f64::from(demand.reductions[0])),
            ("column_reductions", f64::from(demand.reductions[1])),
            ("total_reductions", f64::from(demand.reductions[2])),
            ("costly_functions", f64::from(demand.costly_functions)),
            ("sweeps", f64::from(demand.sweeps)),
            ("operations", f64::from(demand.operations)),
            ("row_operand_bytes", f64::from(demand.edge_bytes[0])),
            ("col_operand_bytes", f64::from(demand.edge_bytes[1])),
            ("row_alignment", demand.line_alignment(1)),
        ];
        for (name, value) in features {
            visit("problem.", name, value);
        }
        if self.candidate.derived.tile.is_some() {
            for (axis, factor) in ["problem.left_", "problem.right_"].into_iter().enumerate() {
                let deep = demand.deep_factors[axis];
                visit(factor, "is_deep", f64::from(deep));
                visit(
                    factor,
                    "alignment",
                    demand.line_alignment(if deep { 2 } else { axis }),
                );
            }
        }
    }

    /// What only some nests have: a batch, lines or a pattern.
    fn visit_data(&self, visit: &mut Visitor<'_>) {
        let demand = &self.space.problem.demand;
        visit("problem.", "members", demand.members());
        if let Some(terms) = demand.line_terms {
            visit("problem.", "line_terms", terms as f64);
        }
        let Some(pattern) = demand.sparsity else {
            return;
        };
        let mean = pattern.entries / demand.extents[0] as f64;
        let features = [
            ("entries_per_unit", pattern.entries / self.hardware.units),
            ("terms", pattern.terms),
            ("mean", mean),
            ("longest", pattern.longest),
            ("longest_over_mean", pattern.longest / mean),
            ("variation", pattern.variation),
            ("bandwidth", pattern.bandwidth),
            ("reuse", pattern.reuse),
            ("block", pattern.block),
        ];
        for (name, value) in features {
            visit("data.", name, value);
        }
    }

    /// The nest beside the device's ceilings.
    fn visit_device(&self, visit: &mut Visitor<'_>) {
        let (hardware, demand) = (&self.hardware, &self.space.problem.demand);
        let memory = demand.bytes / hardware.bytes_per_microsecond;
        let arithmetic = demand.flops / hardware.peak_flops(Engine::Lanes, demand.elem_bytes);
        visit(
            "device.",
            "cache_share",
            demand.bytes / hardware.cache_bytes,
        );
        visit("device.", "memory_microseconds", memory);
        visit("device.", "arithmetic_over_memory", arithmetic / memory);
    }

    /// The workload's streams, tile and pipeline.
    fn visit_schedule(&self, visit: &mut Visitor<'_>) {
        let derived = &self.candidate.derived;
        let (streams, pipeline) = (&derived.streams, &derived.pipeline);
        let teams = derived.group_size / streams.adjacent_lanes;
        let elem_bytes = f64::from(self.space.problem.demand.elem_bytes);
        let features = [
            ("lane_rows", streams.lane_rows),
            ("adjacent_lanes", streams.adjacent_lanes),
            ("teams", teams),
            ("group_rows", teams * streams.lane_rows),
            ("access_elements", derived.access_bytes / elem_bytes),
            ("row_in_flight", derived.bytes_in_flight / streams.lane_rows),
            ("column_loads", streams.column_loads),
            ("transposed_cells", streams.transposed_cells),
            ("transposed_rows", streams.transposed_rows),
            ("evicted_first", f64::from(streams.evicted_first)),
        ];
        for (name, value) in features {
            visit("streams.", name, value);
        }
        visit("pipeline.", "stages", pipeline.stages);
        visit("pipeline.", "transfer", f64::from(pipeline.transfer as u8));
        visit(
            "pipeline.",
            "least_resident_groups",
            pipeline.least_resident_groups,
        );
        let Some(tile) = derived.tile else {
            return;
        };
        let features = [
            ("rows", tile.sides[0]),
            ("cols", tile.sides[1]),
            ("depth", tile.depth),
            ("part_rows", tile.part_rows),
            (
                "lane_sums",
                tile.sides[0] * tile.sides[1] / derived.group_size,
            ),
            ("splits", tile.splits),
            ("store_bytes", tile.store_width * elem_bytes),
            ("cluster", tile.cluster),
            ("repacks", derived.main_kernel as f64),
            ("left_repacked_across", f64::from(tile.repacked_across[0])),
            ("right_repacked_across", f64::from(tile.repacked_across[1])),
        ];
        for (name, value) in features {
            visit("tile.", name, value);
        }
    }

    fn visit_derived(&self, visit: &mut Visitor<'_>) {
        let (variant, derived) = (self.variant(), &self.candidate.derived);
        for (name, value) in derived.counts() {
            visit("derived.", name, value);
        }
        visit("derived.", "engine", u8::from(derived.engine).into());
        let estimate = variant.estimate();
        let total = estimate.total(self.constants);
        for (name, time) in estimate.terms() {
            visit("", name, time / total);
        }
        let floor = self.hardware.roofline(variant.demand, derived.engine);
        visit("estimate.", "microseconds", total);
        visit("estimate.", "over_roofline", total / (floor + 1.0));
        let is_generic = self.space.is_generic(self.candidate);
        visit("derived.", "is_generic", f64::from(is_generic));
        variant.visit_figures(visit);
    }

    /// How its groups fill the device.
    fn visit_grid(&self, visit: &mut Visitor<'_>) {
        let (machine, demand) = (&self.hardware, &self.space.problem.demand);
        let derived = &self.candidate.derived;
        let per_unit = derived.groups / machine.units;
        let resident = self.variant().resident_groups();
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
            ("share_in_flight", in_flight * machine.units / demand.bytes),
            (
                "group_in_flight",
                derived.group_size * derived.bytes_in_flight,
            ),
            ("group_registers", derived.group_size * derived.registers),
            ("group_bytes", demand.bytes / derived.groups),
            ("reread", derived.requested_bytes / demand.bytes),
            ("scratch_share", derived.scratch_bytes / demand.bytes),
            ("partials_per_result", self.variant().partials_per_result()),
        ];
        for (name, value) in features {
            visit("grid.", name, value);
        }
    }

    /// What one lane does.
    fn visit_lane(&self, visit: &mut Visitor<'_>) {
        let (demand, derived) = (&self.space.problem.demand, &self.candidate.derived);
        let bytes = demand.bytes / (derived.groups * derived.group_size);
        let trips = derived.steps + derived.tail_steps;
        let slots_per_byte = demand.cells() / derived.utilization / demand.bytes;
        let elements = derived.bytes_in_flight / f64::from(demand.elem_bytes);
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
            ("warp_run_bytes", self.variant().warp_run_bytes()),
            ("barriers_per_step", derived.barriers / derived.steps),
            ("barriers_per_byte", derived.barriers / bytes),
            ("exchanges_per_step", derived.exchanges / derived.steps),
            ("exchanges_per_byte", derived.exchanges / bytes),
            (
                "operations_per_step",
                f64::from(demand.operations) * elements,
            ),
            (
                "operations_per_byte",
                f64::from(demand.operations) * slots_per_byte,
            ),
            (
                "functions_per_byte",
                f64::from(demand.costly_functions) * slots_per_byte,
            ),
        ];
        for (name, value) in features {
            visit("lane.", name, value);
        }
    }

    /// What a lane executes in all, from the counts that are weighted by trips.
    fn visit_weighted(&self, prefix: &str, counts: &FeatureSet, visit: &mut Visitor<'_>) {
        let (demand, derived) = (&self.space.problem.demand, &self.candidate.derived);
        let count = |at: &str, class: &str| counts.get(&format!("{at}.{class}")).unwrap_or(0.0);
        if count("rest", "instructions") == 0.0 {
            return;
        }
        // A compiler may have unrolled the loop, so a sweep's trips follow from the bytes of one.
        let lanes = derived.groups * derived.group_size;
        let step_bytes = count("step", "global_load_bytes") + count("step", "global_store_bytes");
        let trips = match derived.reuse == 0.0 && step_bytes > 0.0 {
            true => derived.requested_bytes / lanes / step_bytes,
            false => derived.steps,
        };
        let executed = |class| count("rest", class) + trips * count("step", class);
        for class in [
            "instructions",
            "int_ops",
            "branches",
            "global_loads",
            "local_loads",
            "local_load_bytes",
        ] {
            visit(
                prefix,
                &format!("executed_per_byte.{class}"),
                executed(class) * lanes / demand.bytes,
            );
        }
        let cycles = self.baseline() * self.hardware.cycles_per_microsecond * self.hardware.units;
        visit(
            prefix,
            "executed_per_cycle",
            executed("instructions") * lanes / cycles,
        );
        visit(
            prefix,
            "executed_outside_steps",
            count("rest", "instructions") / executed("instructions"),
        );
    }

    fn visit_compiled(&self, prefix: &str, counts: &FeatureSet, visit: &mut Visitor<'_>) {
        let derived = &self.candidate.derived;
        let lanes_per_byte = derived.groups * derived.group_size / self.space.problem.demand.bytes;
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
            ("hot.bytes", "hot.bytes_over_guess", derived.bytes_in_flight),
            (
                "native.hot.instructions",
                "native.hot.per_byte",
                derived.bytes_in_flight,
            ),
            (
                "native.hot.vector_width",
                "native.hot.vector_fill",
                self.hardware.vector_bytes,
            ),
        ];
        for (count, name, divisor) in ratios {
            if let Some(count) = counts.get(count) {
                visit(prefix, name, count / divisor);
            }
        }
        self.visit_weighted(prefix, counts, visit);
        for class in COUNTED {
            let [once, each_trip] = ["once", "loop"].map(|at| counts.get(&format!("{at}.{class}")));
            if once.or(each_trip).is_some() {
                let per_lane = once.unwrap_or(0.0) + each_trip.unwrap_or(0.0) * derived.steps;
                visit(
                    prefix,
                    &format!("per_byte.{class}"),
                    per_lane * lanes_per_byte,
                );
            }
        }
    }
}
