//! A candidate as a ranker sees it: through some tiers of features.

use serde::{Deserialize, Serialize};
use vcl_features::FeatureSet;

use super::{Estimate, roofline};
use crate::{Candidate, Derived, Machine, Problem, Space};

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
    pub(super) candidate: &'a Candidate,
    pub(super) tiers: Tiers,
    pub(super) is_generic: bool,
    /// All zero without the derived tier.
    pub(crate) estimate: Estimate,
}

impl<'a> Subject<'a> {
    /// A candidate of `space`, with all but `tiers` hidden.
    pub fn new(space: &'a Space, candidate: &'a Candidate, tiers: Tiers) -> Self {
        let mut subject = Self {
            machine: &space.machine,
            problem: &space.problem,
            candidate,
            tiers,
            is_generic: space.is_generic(candidate),
            estimate: Estimate::default(),
        };
        if tiers.derived {
            subject.estimate = Estimate::of(subject);
        }
        subject
    }

    pub(super) fn derived(self) -> &'a Derived {
        &self.candidate.derived
    }

    pub(super) fn statics(self) -> Option<&'a FeatureSet> {
        let tier = self.candidate.compiled.as_deref()?.statics.as_ref()?;
        self.tiers.statics.then_some(&tier.features)
    }

    pub(super) fn resources(self) -> Option<&'a FeatureSet> {
        let tier = self.candidate.compiled.as_deref()?.resources.as_ref()?;
        self.tiers.resources.then_some(&tier.features)
    }

    pub(super) fn resource(self, name: &str) -> Option<f64> {
        self.resources()?.get(name)
    }

    /// Whether the operands are so small that they stay in the last-level cache between calls.
    pub(super) fn is_cached(self) -> bool {
        self.problem.bytes < self.machine.cache_bytes / 32.0
    }

    /// A parameter of its profile.
    pub(super) fn param(self, name: &str) -> Option<f64> {
        let mut params = self.candidate.profile.params.iter();
        params
            .find(|(key, _)| key == name)
            .map(|(_, value)| *value as f64)
    }

    /// The rows that a lane reads together.
    pub(super) fn lane_rows(self) -> f64 {
        self.param("rows").unwrap_or(1.0).max(1.0)
    }

    /// The contiguous bytes in one access of a warp.
    pub(super) fn warp_run_bytes(self) -> f64 {
        self.param("lanes").unwrap_or(32.0).min(32.0) * self.derived().access_bytes.max(1.0)
    }

    /// About how many partial results a sweep's last kernel combines into each of its own.
    pub(super) fn partials_per_result(self) -> f64 {
        let [rows, cols, _] = self.problem.extents.map(|extent| extent.max(1) as f64);
        let results = match self.problem.reductions {
            [_, columns, _] if columns > 0 => cols,
            [along, ..] if along > 0 => rows,
            _ => 1.0,
        };
        self.derived().scratch_bytes / 4.0 / results
    }

    /// Whether it turns crossing streams round in a tile.
    pub(super) fn turns_tiles(self) -> bool {
        self.candidate.template() == "transpose"
    }

    /// The share of its streams whose neighbouring lanes are not neighbours in memory.
    pub(super) fn strided_share(self) -> f64 {
        if self.turns_tiles() || self.problem.is_product() {
            return 0.0;
        }
        f64::from(self.problem.crossing_streams) / f64::from(self.problem.streams.max(1))
    }

    /// The microseconds that a model's correction multiplies: the estimate, or without the
    /// derived tier the roofline.
    pub fn baseline(self) -> f64 {
        if self.tiers.derived {
            self.estimate.total()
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
        let per_cell =
            0.84 * f64::from(problem.operations) + 18.0 * f64::from(problem.costly_functions);
        let accesses = derived.requested_bytes / derived.access_bytes.max(1.0);
        let per_instruction = match self.machine.cpu {
            true => (derived.access_bytes / f64::from(problem.elem_bytes)).max(1.0),
            false => 1.0,
        };
        let arithmetic = per_cell * rows * cols / per_instruction;
        let overhead = 76.0 + 3.8 * derived.steps + 3.4 * (derived.exchanges + derived.barriers);
        let guess = (1.1 * accesses + arithmetic) / busy + overhead;
        // Of the code in other loops than the main one, much is for edges that a lane never meets.
        let count = |counts: &FeatureSet| {
            let get = |name| counts.get(name).unwrap_or(0.0);
            let in_other_loops = get("once.instructions") - get("outside.instructions");
            Some(self.weighted(counts, "instructions")? - 0.6 * in_other_loops)
        };
        let counted = [self.resources(), self.statics()]
            .into_iter()
            .flatten()
            .find_map(count);
        // Counts include branches that are never taken, and miss what a call does.
        counted.map_or(guess, |counted| {
            counted.max(1.0).powf(0.57) * guess.powf(0.43)
        })
    }

    /// A class of instructions, with the main loop's counted once for each trip.
    pub(super) fn weighted(self, counts: &FeatureSet, class: &str) -> Option<f64> {
        let count = |place: &str| counts.get(&format!("{place}.{class}"));
        let (once, each_trip) = (count("once"), count("loop"));
        once.or(each_trip)?;
        Some(once.unwrap_or(0.0) + each_trip.unwrap_or(0.0) * self.derived().steps)
    }
}
