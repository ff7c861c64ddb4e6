//! A device's settings at one time, and the variants chosen under them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use vcl_generator::plan::Fusion;
use vcl_generator::plan::nest::{Body, Class};
use vcl_generator::templates::profile::Unfit;
use vcl_generator::{Elem, Family, Nest, Plan, Program, Settings, Target, templates};
use vcl_tuner::{Choice, Tuner};

use crate::{Device, Error, Result, Tuning};

/// The most pairs of body and class whose kernels stay loaded.
const MAX_SLOTS: usize = 1024;
/// The most variants of one pair. A second is needed where the first does not fit a call.
const MAX_VARIANTS: usize = 8;

/// What the user has set.
#[derive(Clone, Default)]
pub(crate) struct Preferences {
    pub tf32: bool,
    pub tuning: Option<Tuning>,
    pub forced: Vec<Forced>,
    /// Stands in for the device's own.
    pub tuner: Option<&'static Tuner>,
}

/// Settings for a family and an element type. `None` stands for any.
#[derive(Clone)]
pub(crate) struct Forced {
    pub family: Option<Family>,
    pub elem: Option<Elem>,
    pub settings: Settings,
}

/// A change of settings replaces this whole, so a call never sees a mixture.
pub(crate) struct Choices {
    /// Unique in the process.
    pub epoch: u64,
    pub preferences: Preferences,
    pub target: Target,
    mode: Result<Tuning>,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    /// Each with when it was last used.
    by_key: HashMap<(Arc<Body>, Class), (u64, Arc<Slot>)>,
    clock: u64,
}

#[derive(Default)]
struct Slot {
    variants: Mutex<Vec<Choice>>,
    /// Held while choosing, so that threads that meet a statement together compile it once.
    turn: Mutex<()>,
}

impl Slots {
    /// The slot of a nest, and any that was evicted to make room for it.
    fn of(&mut self, nest: &Nest) -> (Arc<Slot>, Option<Arc<Slot>>) {
        self.clock += 1;
        let entry = self.by_key.entry((nest.body.clone(), nest.class()));
        let (used, slot) = entry.or_default();
        *used = self.clock;
        let slot = slot.clone();
        if self.by_key.len() <= MAX_SLOTS {
            return (slot, None);
        }
        let oldest = self.by_key.iter().min_by_key(|(_, (used, _))| *used);
        let oldest = oldest.map(|(key, _)| key.clone());
        let evicted = oldest.and_then(|key| self.by_key.remove(&key));
        (slot, evicted.map(|(_, slot)| slot))
    }
}

fn tuning_from_environment() -> Result<Tuning> {
    let value = std::env::var_os("VCL_TUNE").unwrap_or_default();
    match &*value.to_string_lossy() {
        "off" => Ok(Tuning::Off),
        "" | "predict" => Ok(Tuning::Predict),
        "quick" => Ok(Tuning::Quick),
        "full" => Ok(Tuning::Full),
        other => Err(Error::Setting(format!(
            "VCL_TUNE is `{other}`: expected off, predict, quick or full"
        ))),
    }
}

impl Choices {
    pub fn new(info: &vcl_runtime::Info, preferences: Preferences) -> Self {
        static EPOCHS: AtomicU64 = AtomicU64::new(0);
        Self {
            epoch: EPOCHS.fetch_add(1, Ordering::Relaxed),
            target: Target {
                tf32: preferences.tf32,
                ..info.target.clone()
            },
            mode: preferences.tuning.map_or_else(tuning_from_environment, Ok),
            preferences,
            slots: Mutex::default(),
        }
    }

    pub fn mode(&self) -> Result<Tuning> {
        self.mode.clone()
    }

    /// The settings that are forced on a nest.
    pub fn forced(&self, nest: &Nest) -> Option<&Settings> {
        let applies = |forced: &&Forced| {
            forced
                .family
                .is_none_or(|family| family == nest.body.family())
                && forced.elem.is_none_or(|elem| elem == nest.body.elem())
        };
        let candidates = self.preferences.forced.iter().filter(applies);
        let best = candidates.max_by_key(|forced| (forced.family.is_some(), forced.elem.is_some()));
        best.map(|forced| &forced.settings)
    }

    /// The resident plan, if a profile is forced on one of its resident nests.
    fn forced_plan(&self, program: &Program) -> Option<Plan> {
        if self.preferences.forced.is_empty() {
            return None;
        }
        let plan = vcl_generator::plan(program, &self.target, Fusion::Resident);
        let forced = plan.steps.iter().any(|step| {
            step.nest.body.family() == Family::Resident && self.forced(&step.nest).is_some()
        });
        forced.then_some(plan)
    }

    /// The plan that runs on the device.
    pub fn plan(&self, device: &Device, program: &Program) -> Result<Plan> {
        let mode = self.mode()?;
        let Some(tuner) = device.tuner() else {
            return Ok(vcl_generator::plan(program, &self.target, Fusion::Resident));
        };
        match self.forced_plan(program) {
            Some(plan) => Ok(plan),
            None => Ok(tuner.plan(program, &self.target, mode)?),
        }
    }

    /// A compiled variant that fits a nest.
    pub fn variant(&self, device: &Device, tuner: &Tuner, nest: &Nest) -> Result<Choice> {
        let (mode, forced, target) = (self.mode()?, self.forced(nest), &self.target);
        // These must not depend on which sizes of the class came first.
        let exact = match forced {
            Some(settings) => Some(templates::resolve(settings, nest, target)),
            None => (mode == Tuning::Off).then(|| templates::generic(nest, target)),
        };
        let exact = exact
            .transpose()
            .map_err(|unfit| self.refusal(nest, &unfit))?;
        let fits = |choice: &&Choice| match &exact {
            Some(profile) => choice.profile == *profile,
            None => templates::check(&choice.profile, nest, target).is_ok(),
        };
        let (slot, _evicted) = self.slots.lock().of(nest);
        // Whoever has the turn may be waiting for the device.
        let _turn = (!device.runtime().is_held_here()).then(|| slot.turn.lock());
        if let Some(choice) = slot.variants.lock().iter().find(fits) {
            return Ok(choice.clone());
        }
        let _span = tracing::debug_span!("choose", statements = ?nest.statements).entered();
        let choice = match tuner.choose(nest, target, mode, forced) {
            Err(vcl_tuner::Error::Unfit(unfit)) => return Err(self.refusal(nest, &unfit)),
            outcome => outcome?,
        };
        let mut variants = slot.variants.lock();
        variants.truncate(MAX_VARIANTS - 1);
        variants.push(choice.clone());
        Ok(choice)
    }

    /// The error for a nest that no profile fits, or that the forced one does not.
    pub fn refusal(&self, nest: &Nest, unfit: &Unfit) -> Error {
        let statements = nest.statements.join("; ");
        let statements = vcl_syntax::abbreviate(&statements, 200);
        match self.forced(nest) {
            Some(settings) => Error::Profile(format!(
                "the forced profile `{settings}` does not fit: {unfit}\n  in `{statements}`"
            )),
            None => Error::Unsupported(format!("{unfit}\n  in `{statements}`")),
        }
    }
}
