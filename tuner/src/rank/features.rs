//! A candidate's features by name, tier by tier.

use serde::{Deserialize, Serialize};
use vcl_features::FeatureSet;

use super::{Estimate, gpu, roofline};
use crate::{Candidate, Derived, Machine, Problem, Space};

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

/// Tiers of features. Parameters and sizes are always known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tiers {
    /// From the plan and the profile.
    pub derived: bool,
    /// From clang.
    pub statics: bool,
    /// From the driver's compiler.
    pub resources: bool,
}

impl Tiers {
    /// Parameters and sizes alone.
    pub const NONE: Self = Self::new(false, false, false);
    /// What needs no compiler.
    pub const DERIVED: Self = Self::new(true, false, false);
    /// What needs no device.
    pub const STATIC: Self = Self::new(true, true, false);
    /// What needs no LLVM.
    pub const RESOURCE: Self = Self::new(true, false, true);
    /// Every tier.
    pub const ALL: Self = Self::new(true, true, true);

    const fn new(derived: bool, statics: bool, resources: bool) -> Self {
        Self {
            derived,
            statics,
            resources,
        }
    }

    /// The tiers that a candidate has.
    pub fn of(candidate: &Candidate) -> Self {
        let compiled = candidate.compiled.as_deref();
        Self::new(
            true,
            compiled.is_some_and(|compiled| compiled.statics.is_some()),
            compiled.is_some_and(|compiled| compiled.resources.is_some()),
        )
    }

    /// The tiers in both.
    pub fn and(self, other: Self) -> Self {
        Self::new(
            self.derived && other.derived,
            self.statics && other.statics,
            self.resources && other.resources,
        )
    }

    /// Whether every one of `other` is among these.
    pub fn covers(self, other: Self) -> bool {
        self.and(other) == other
    }
}

/// A candidate, seen through some of its tiers.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub(super) machine: &'a Machine,
    pub(super) problem: &'a Problem,
    candidate: &'a Candidate,
    tiers: Tiers,
}

/// Takes a feature's name, as a prefix and the rest, and its value.
type Visitor<'v> = dyn FnMut(&str, &str, f64) + 'v;

impl<'a> Subject<'a> {
    /// A candidate of `space`, with all but `tiers` hidden.
    pub fn new(space: &'a Space, candidate: &'a Candidate, tiers: Tiers) -> Self {
        Self {
            machine: &space.machine,
            problem: &space.problem,
            candidate,
            tiers,
        }
    }

    pub(super) fn derived(self) -> &'a Derived {
        &self.candidate.derived
    }

    fn statics(self) -> Option<&'a FeatureSet> {
        let tier = self.candidate.compiled.as_deref()?.statics.as_ref()?;
        self.tiers.statics.then_some(&tier.features)
    }

    fn resources(self) -> Option<&'a FeatureSet> {
        let tier = self.candidate.compiled.as_deref()?.resources.as_ref()?;
        self.tiers.resources.then_some(&tier.features)
    }

    pub(super) fn resource(self, name: &str) -> Option<f64> {
        self.resources()?.get(name)
    }

    /// The share of its streams whose neighbouring lanes are not neighbours in memory. Only
    /// `transpose` turns such streams round in a tile.
    pub(super) fn strided_share(self) -> f64 {
        if self.candidate.template() == "transpose" || self.problem.is_product() {
            return 0.0;
        }
        f64::from(self.problem.crossing_streams) / f64::from(self.problem.streams.max(1))
    }

    /// The microseconds that a model's correction multiplies: the estimate, or without the
    /// derived tier the roofline.
    pub fn baseline(self) -> f64 {
        if self.tiers.derived {
            Estimate::of(self).total()
        } else {
            roofline(self.machine, self.problem, 0) + 2.0
        }
    }

    /// Instructions that a lane executes: a compiler's counts, weighted by the trips through
    /// the main loop, or else a guess from its accesses and arithmetic.
    pub(super) fn instructions_per_lane(self) -> f64 {
        let (problem, derived) = (self.problem, self.derived());
        let [rows, cols, _] = problem.extents.map(|extent| extent as f64);
        let lanes = (derived.groups * derived.group_size).max(1.0);
        let busy = lanes * derived.utilization.max(1e-3);
        let functions = 15.0 * f64::from(problem.costly_functions) * rows * cols;
        let accesses = derived.requested_bytes / derived.access_bytes.max(1.0);
        let per_instruction = match self.machine.cpu {
            true => (derived.access_bytes / f64::from(problem.elem_bytes)).max(1.0),
            false => 1.0,
        };
        let arithmetic = (0.6 * problem.flops + functions) / per_instruction;
        let overhead = 40.0 + 6.0 * derived.steps + 3.0 * (derived.exchanges + derived.barriers);
        let guess = (2.5 * accesses + arithmetic) / busy + overhead;
        let counts = [self.resources(), self.statics()];
        let counted = counts
            .into_iter()
            .flatten()
            .find_map(|counts| self.weighted(counts, "instructions"));
        // Counts include branches that are never taken, and miss what a call does.
        counted.map_or(guess, |counted| (counted * guess).sqrt())
    }

    /// A class of instructions, with the main loop's counted once for each trip.
    fn weighted(self, counts: &FeatureSet, class: &str) -> Option<f64> {
        let count = |place: &str| counts.get(&format!("{place}.{class}"));
        let (once, each_trip) = (count("once"), count("loop"));
        once.or(each_trip)?;
        Some(once.unwrap_or(0.0) + each_trip.unwrap_or(0.0) * self.derived().steps)
    }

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
            ("row_bytes", cols * f64::from(problem.elem_bytes)),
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
        ];
        for (name, value) in features {
            visit("problem.", name, value);
        }
    }

    fn visit_derived(self, visit: &mut Visitor<'_>) {
        let (machine, problem, derived) = (self.machine, self.problem, self.derived());
        for (name, value) in derived.named() {
            visit("", name, value);
        }
        let estimate = Estimate::of(self);
        let total = estimate.total();
        for (name, time) in estimate.terms() {
            visit("", name, time / total);
        }
        let floor = roofline(machine, problem, derived.engine);
        visit("estimate.", "microseconds", total);
        visit("estimate.", "over_roofline", total / (floor + 2.0));

        let per_unit = derived.groups / machine.units;
        let resident = match machine.cpu {
            true => 1.0,
            false => gpu::resident_groups(self),
        };
        let waves = per_unit / resident;
        let active_lanes = per_unit.min(resident) * derived.group_size;
        let features = [
            ("groups_per_unit", per_unit),
            ("balance", per_unit / per_unit.ceil()),
            ("waves", waves),
            ("wave_fill", waves / waves.ceil()),
            ("active_lanes", active_lanes),
            ("unit_in_flight", active_lanes * derived.bytes_in_flight),
            ("group_bytes", problem.bytes / derived.groups),
            ("reread", derived.requested_bytes / problem.bytes),
            ("scratch_share", derived.scratch_bytes / problem.bytes),
            ("barriers_per_step", derived.barriers / derived.steps),
            ("exchanges_per_step", derived.exchanges / derived.steps),
        ];
        for (name, value) in features {
            visit("grid.", name, value);
        }
    }

    fn visit_compiled(self, prefix: &str, counts: &FeatureSet, visit: &mut Visitor<'_>) {
        let derived = self.derived();
        let lanes_per_byte = derived.groups * derived.group_size / self.problem.bytes;
        for (name, value) in counts.iter() {
            visit(prefix, name, value);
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
