//! The record of what was chosen for a program, and why.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use vcl_generator::plan::Fusion;
use vcl_generator::{Nest, Plan, Profile, Routine, Target, print, templates};
use vcl_runtime::Module;

use crate::{Candidate, Result};

/// Where a choice came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user forced it.
    Forced,
    /// It won a search with timings, now or earlier.
    Tuned,
    /// Its features favoured it, now or earlier.
    Predicted,
    /// It is the template's default.
    Generic,
}

/// The profile that was chosen for a nest. It serves every nest of the same body and class that
/// it fits.
#[derive(Clone)]
pub struct Choice {
    /// The profile.
    pub profile: Profile,
    /// Why this one.
    pub origin: Origin,
    /// Its kernels; `None` if there is no device to compile them for.
    pub module: Option<Arc<Module>>,
    /// The generic profile that this one stands in for, because the device's compiler made kernels
    /// of it that exceed the device's limits.
    pub(crate) replaces: Option<Profile>,
    /// The candidates that were compiled in order to choose it, if that was in this process.
    pub(crate) examined: Vec<Candidate>,
}

/// How a program runs. Launching it, printing its source and explaining it all read this.
pub struct Decision {
    /// What its code is generated for.
    pub target: Target,
    /// Its nests and temporaries.
    pub plan: Plan,
    /// If it has two plans, which was chosen and why.
    pub fusion: Option<(Fusion, Origin)>,
    /// Whether it came from a bundle, which a search does not override.
    pub(crate) is_bundled: bool,
    /// One for each of the plan's steps. The host runs no kernels, and has none.
    pub(crate) choices: Vec<Arc<Choice>>,
}

/// The nests of a plan, in order.
pub(crate) fn nests(plan: &Plan) -> impl Iterator<Item = &Nest> {
    plan.steps.iter().map(|step| &step.nest)
}

impl Decision {
    /// Each nest in order, with its choice unless the host runs it.
    pub fn nests(&self) -> impl Iterator<Item = (&Nest, Option<&Choice>)> {
        let choices = self.choices.iter().map(|choice| Some(&**choice));
        nests(&self.plan).zip(choices.chain(std::iter::repeat(None)))
    }

    /// Each nest that has kernels, with its profile and those kernels.
    pub fn routines(&self) -> Result<Vec<(&Nest, &Profile, Routine)>> {
        let mut routines = Vec::new();
        for (nest, choice) in nests(&self.plan).zip(&self.choices) {
            let routine = templates::build(&choice.profile, nest, &self.target)?;
            routines.push((nest, &choice.profile, routine));
        }
        Ok(routines)
    }

    /// The source of its kernels, nest after nest.
    pub fn source(&self) -> Result<String> {
        let routines = self.routines()?;
        let sources = routines
            .iter()
            .map(|(.., routine)| print(routine, &self.target));
        Ok(Vec::from_iter(sources).join("\n"))
    }
}
