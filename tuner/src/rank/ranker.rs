//! The predicted time of a candidate.

use std::sync::Arc;

use vcl_features::FeatureSet;
use vcl_generator::templates::estimate::Constants;

use super::library;
use super::model::{Model, Stage};
use super::tiers::Tiers;
use super::view::CandidateView;
use crate::{Candidate, Machine, Space};

/// The lowest of many noisy predictions is usually too low. The generic profile of a product or a sparse
/// nest comes from rules that were fitted for it, so its prediction is multiplied by this factor to
/// compete fairly.
const FITTED_GENERIC: f64 = 0.95;
/// The same for a formula over pairs, of which training has seen few, and whose predictions are noisier.
const GENERIC_PAIR: f64 = 0.88;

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
        let (view, stage) = self.view(space, candidate);
        let correction = stage.map_or(0.0, |stage| stage.correction(&view));
        let (problem, demand) = (&space.problem, &space.problem.demand);
        let discount = match space.is_generic(candidate) {
            true if demand.line_terms.is_some() => GENERIC_PAIR,
            true if problem.is_product() || demand.sparsity.is_some() => FITTED_GENERIC,
            _ => 1.0,
        };
        view.baseline() * correction.exp() * discount
    }

    /// Splits the logarithm of a predicted time among the features that the model asks about.
    pub fn contributions(&self, space: &Space, candidate: &Candidate) -> Vec<(&str, f64)> {
        let stage = self.stage(candidate);
        let (view, _) = self.view(space, candidate);
        stage.map_or_else(Vec::new, |stage| stage.contributions(&view))
    }

    /// Every feature that a candidate has, by name.
    pub fn features(&self, space: &Space, candidate: &Candidate) -> FeatureSet {
        CandidateView::new(space, candidate, Tiers::ALL, self.constants()).features()
    }

    /// The constants of the estimate: those that the model was trained to correct.
    fn constants(&self) -> &Constants {
        let model = self.model.as_deref();
        model.map_or(&Constants::BUILT_IN, |model| &model.constants)
    }

    /// The part of the model that judges a candidate.
    fn stage(&self, candidate: &Candidate) -> Option<&Stage> {
        let present = Tiers::of(candidate).and(self.tiers);
        let model = self.model.as_ref()?;
        Some(&model.stages[model.stage(candidate.template(), present)?])
    }

    /// The candidate as this ranker sees it, and the part of the model that judges it.
    pub(crate) fn view<'a>(
        &'a self,
        space: &'a Space,
        candidate: &'a Candidate,
    ) -> (CandidateView<'a>, Option<&'a Stage>) {
        let stage = self.stage(candidate);
        let tiers = stage.map_or(Tiers::of(candidate).and(self.tiers), |stage| stage.tiers);
        let view = CandidateView::new(space, candidate, tiers, self.constants());
        (view, stage)
    }

    /// Whether any prediction of its own depends on the static tier.
    pub(crate) fn reads_statics(&self) -> bool {
        let has_stage = |model: &Model| model.stages.iter().any(|stage| stage.tiers.statics);
        self.tiers.statics && self.model.as_deref().is_none_or(has_stage)
    }

    /// Says what ranks, for explanations.
    pub fn describe(&self) -> String {
        match &self.model {
            Some(model) => format!("the model fitted on {}", model.machine.name),
            None => "the analytic estimate".to_owned(),
        }
    }
}
