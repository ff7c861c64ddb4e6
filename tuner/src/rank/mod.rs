//! Predicts candidates' times: an analytic estimate, corrected by a model where there is one.

mod cpu;
mod estimate;
mod features;
mod gpu;
mod library;
mod model;
mod subject;

use std::sync::Arc;

pub use estimate::roofline;
pub(crate) use estimate::{Estimate, peak_flops};
pub(crate) use features::COUNTED;
pub use library::install;
pub use model::{Model, Node, Stage};
pub use subject::{Subject, Tiers};

use crate::{Candidate, Machine, Space};

/// The least of many rough predictions is a lucky one, so a product's generic profile, which is
/// known to be sound, has its own cut by this factor.
const GENERIC_PRODUCT: f64 = 0.95;

/// Predicts times from features.
#[derive(Clone, Debug)]
pub struct Ranker {
    /// Corrects the estimate.
    pub model: Option<Arc<Model>>,
    /// The tiers that it may look at.
    pub tiers: Tiers,
}

impl Ranker {
    /// The analytic estimate alone, from every tier.
    pub const ANALYTIC: Self = Self {
        model: None,
        tiers: Tiers::ALL,
    };

    /// The ranker with the nearest model that there is for a machine.
    pub fn for_machine(machine: &Machine) -> Self {
        Self {
            model: library::nearest(machine).map(Arc::new),
            ..Self::ANALYTIC
        }
    }

    /// The predicted time of a candidate of `space`, from the tiers that it has.
    pub fn microseconds(&self, space: &Space, candidate: &Candidate) -> f64 {
        let (subject, stage) = self.view(space, candidate);
        let correction = stage.map_or(0.0, |stage| stage.correction(subject));
        let is_trusted = subject.is_generic && space.problem.is_product();
        let trust = if is_trusted { GENERIC_PRODUCT } else { 1.0 };
        subject.baseline() * correction.exp() * trust
    }

    /// Splits the logarithm of a predicted time among the features that the model asks about.
    pub fn contributions(&self, space: &Space, candidate: &Candidate) -> Vec<(&str, f64)> {
        let (subject, stage) = self.view(space, candidate);
        stage.map_or_else(Vec::new, |stage| stage.contributions(subject))
    }

    /// The candidate as this ranker sees it, and the part of the model that judges it.
    pub(crate) fn view<'a>(
        &self,
        space: &'a Space,
        candidate: &'a Candidate,
    ) -> (Subject<'a>, Option<&Stage>) {
        let present = Tiers::of(candidate).and(self.tiers);
        let model = self.model.as_deref();
        let stage = model.and_then(|model| model.stage(candidate.template(), present));
        let tiers = stage.map_or(present, |stage| stage.tiers);
        (Subject::new(space, candidate, tiers), stage)
    }

    /// Says what ranks, for explanations.
    pub fn describe(&self) -> String {
        match &self.model {
            Some(model) => format!("the model fitted on {}", model.machine.name),
            None => "the analytic estimate".to_owned(),
        }
    }
}
