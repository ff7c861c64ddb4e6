//! A candidate as a ranker sees it: through some tiers of features.

use vcl_features::FeatureSet;
use vcl_generator::templates::estimate::{
    Constants, Estimate, Hardware, Instructions, Report, Variant,
};
use vcl_generator::templates::workload::Engine;

use super::tiers::Tiers;
use crate::{Candidate, Machine, Problem, Space};

/// Microseconds that are added to the roofline where it stands in for the estimate.
const ROOFLINE_LAUNCH: f64 = 2.0;

/// A candidate, with all but some of its tiers hidden.
pub(crate) struct CandidateView<'a> {
    pub(super) space: &'a Space,
    pub(super) candidate: &'a Candidate,
    pub(super) tiers: Tiers,
    pub(super) constants: &'a Constants,
    pub(super) hardware: Hardware,
    report: Report,
}

impl<'a> CandidateView<'a> {
    /// A candidate of `space` seen through `tiers`, whose estimate uses `constants`.
    pub fn new(
        space: &'a Space,
        candidate: &'a Candidate,
        tiers: Tiers,
        constants: &'a Constants,
    ) -> Self {
        let mut view = Self {
            space,
            candidate,
            tiers,
            constants,
            hardware: space.machine.hardware(),
            report: Report::default(),
        };
        view.report = report(view.statics(), view.resources());
        view
    }

    pub(super) fn statics(&self) -> Option<&'a FeatureSet> {
        let tier = self.candidate.compiled.as_deref()?.statics.as_ref()?;
        self.tiers.statics.then_some(&tier.features)
    }

    pub(super) fn resources(&self) -> Option<&'a FeatureSet> {
        let tier = self.candidate.compiled.as_deref()?.resources.as_ref()?;
        self.tiers.resources.then_some(&tier.features)
    }

    /// All that the estimator is told of it.
    pub fn variant(&self) -> Variant<'_> {
        Variant {
            demand: &self.space.problem.demand,
            workload: &self.candidate.derived,
            report: &self.report,
            hardware: &self.hardware,
            constants: self.constants,
        }
    }

    /// The microseconds that a model's correction multiplies: the estimate, or without the
    /// derived tier the roofline.
    pub fn baseline(&self) -> f64 {
        let demand = &self.space.problem.demand;
        match self.tiers.derived {
            true => self.variant().microseconds(),
            false => self.hardware.roofline(demand, Engine::Lanes) + ROOFLINE_LAUNCH,
        }
    }

    /// For each term of the estimate: its name, its time here and in `other`, and the logarithm
    /// of the factor by which this total would grow if it had the other's term.
    pub fn savings(&self, other: &Self) -> [(&'static str, [f64; 2], f64); 7] {
        let [ours, theirs] = [self, other].map(|view| view.variant().estimate());
        let total = |estimate: Estimate| estimate.total(self.constants);
        std::array::from_fn(|term| {
            let ((name, time), (_, other_time)) = (ours.terms()[term], theirs.terms()[term]);
            let mut swapped = ours;
            *swapped.terms_mut()[term].1 = other_time;
            let growth = (total(swapped) / total(ours)).ln();
            (name, [time, other_time], growth)
        })
    }
}

/// The compiled features that the estimator reads.
fn report(statics: Option<&FeatureSet>, resources: Option<&FeatureSet>) -> Report {
    let resource = |name| resources?.get(name);
    let count = |name| resource(name).unwrap_or(0.0);
    Report {
        registers: resource("registers"),
        spilled_bytes: count("spill_store_bytes") + count("spill_load_bytes"),
        private_bytes: count("private_bytes"),
        loop_loads: count("loop.global_loads"),
        load_bytes: count("hot.load_width"),
        resident_groups: resource("resident_groups"),
        load_waits: statics.and_then(|statics| statics.get("hot.load_waits")),
        instructions: resources.into_iter().chain(statics).find_map(instructions),
    }
}

fn instructions(counts: &FeatureSet) -> Option<Instructions> {
    let [each_trip, once, outside_loops] = [
        "loop.instructions",
        "once.instructions",
        "outside.instructions",
    ]
    .map(|name| counts.get(name));
    each_trip.or(once).map(|_| Instructions {
        each_trip: each_trip.unwrap_or(0.0),
        once: once.unwrap_or(0.0),
        in_other_loops: once.unwrap_or(0.0) - outside_loops.unwrap_or(0.0),
    })
}

/// The microseconds that no variant of a problem can beat, even on the fastest engine.
pub(crate) fn roofline(machine: &Machine, problem: &Problem) -> f64 {
    machine.hardware().roofline(&problem.demand, Engine::Wgmma)
}
