//! Fits a whole model. Sweeps and products have little in common, and get their own trees.

use rayon::prelude::*;
use vcl_generator::templates::estimate::Constants;

use super::refit::refit;
use super::trees::{MIN_SAMPLES, stage};
use crate::rank::Model;
use crate::{Error, Result, Space, Tiers};

/// What training does with the constants of the analytic estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstantsFit {
    /// It keeps the built-in ones.
    Keep,
    /// It fits them to the timings first.
    Refit,
}

/// A model of the spaces of one device.
pub fn fit(spaces: &[&Space], constants: ConstantsFit) -> Result<Model> {
    // A GPU's variants always have the resource tier, and a CPU's never do.
    let tiers: &[_] = match spaces.iter().any(|space| space.machine.cpu) {
        true => &[Tiers::STATIC, Tiers::DERIVED],
        false => &[Tiers::ALL, Tiers::RESOURCE, Tiers::DERIVED],
    };
    fit_tiers(spaces, tiers, constants)
}

/// A model with stages for each of `tiers` that the spaces have.
pub(super) fn fit_tiers(
    spaces: &[&Space],
    tiers: &[Tiers],
    constants: ConstantsFit,
) -> Result<Model> {
    let constants = match constants {
        ConstantsFit::Keep => Constants::BUILT_IN,
        ConstantsFit::Refit => refit(spaces),
    };
    let (products, sweeps): (Vec<_>, Vec<_>) =
        spaces.iter().partition(|space| space.problem.is_product());
    let wanted: Vec<_> = tiers
        .iter()
        .flat_map(|&tiers| [(&sweeps, tiers), (&products, tiers)])
        .collect();
    let stages = wanted
        .into_par_iter()
        .filter_map(|(spaces, tiers)| stage(spaces, tiers, &constants).transpose());
    let stages = stages.collect::<Result<Vec<_>>>()?;
    if stages.is_empty() {
        return Err(Error::Failed(format!(
            "a model needs at least {MIN_SAMPLES} timings: run `vcl collect`"
        )));
    }
    Ok(Model {
        machine: spaces[0].machine.clone(),
        stages,
        constants,
    })
}
