//! Fits a whole model: one ensemble for each set of tiers, which serves every family.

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

/// A model of the spaces of one device, or of devices like the first.
pub fn fit(spaces: &[&Space], constants: ConstantsFit) -> Result<Model> {
    if spaces
        .iter()
        .any(|space| space.machine.cpu != spaces[0].machine.cpu)
    {
        return Err(Error::Failed(
            "one model cannot serve both CPUs and GPUs".to_owned(),
        ));
    }
    // A GPU's variants always have the resource tier, and a CPU's never do. The static tier adds too
    // little on either to be worth running clang for: docs/tuning.md has the figures.
    let tiers: &[_] = match spaces.iter().any(|space| space.machine.cpu) {
        true => &[Tiers::DERIVED],
        false => &[Tiers::RESOURCE, Tiers::DERIVED],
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
    let stages = tiers
        .par_iter()
        .filter_map(|&tiers| stage(spaces, tiers, &constants).transpose());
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
