//! The order of choice: forced, bundled, stored, searched or predicted, and then generic.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use vcl_generator::plan::Fusion;
use vcl_generator::target::Precision;
use vcl_generator::templates::estimate::Hardware;
use vcl_generator::templates::profile::Unfit;
use vcl_generator::{Nest, Plan, Profile, Program, Target, plan, templates};

use super::bundled::Bundled;
use super::cache::{Cache, Cached};
use super::fusion::{Plans, is_resident};
use super::review::{self, Review};
use super::settings::{ForcedProfiles, Mode};
use crate::decision::nests;
use crate::tuner::is_trivial;
use crate::{
    Bundle, Choice, Decision, Effort, Error, Origin, Problem, Result, Session, Tuner, lock,
};

/// Why a decision is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To run the program. This searches if the mode asks for it, and stores what it chooses.
    Run,
    /// To look at it. This times nothing and stores nothing, so it predicts where a run would
    /// search. A later run under the same policy adopts its predictions.
    Inspect,
}

/// Decides how programs run on one device under one set of settings, and remembers its choices.
pub struct Policy {
    executor: Executor,
    target: Target,
    mode: Mode,
    forced: ForcedProfiles,
    bundled: Vec<Bundled>,
    cache: Cache,
}

/// What is to run the programs.
enum Executor {
    /// The host, which takes nests as they are.
    Host,
    /// A device that is only described, so that nothing can be compiled or stored for it.
    Virtual,
    /// A CUDA or OpenCL device.
    Device(Arc<Tuner>),
}

impl Policy {
    /// The policy of a tuner's device.
    pub fn new(
        tuner: Arc<Tuner>,
        mode: Mode,
        forced: ForcedProfiles,
        precision: Precision,
    ) -> Self {
        let target = Target {
            precision,
            ..tuner.target.clone()
        };
        Self::of(Executor::Device(tuner), target, mode, forced)
    }

    /// The policy of the host, which has a plan for each program and no profiles.
    pub fn for_host(target: Target) -> Self {
        Self::of(Executor::Host, target, Mode::Off, ForcedProfiles::default())
    }

    /// The policy of a device that is not present. It takes forced profiles, or else generic ones.
    pub fn for_target(target: Target, forced: ForcedProfiles) -> Self {
        Self::of(Executor::Virtual, target, Mode::Off, forced)
    }

    fn of(executor: Executor, target: Target, mode: Mode, forced: ForcedProfiles) -> Self {
        Self {
            executor,
            target,
            mode,
            forced,
            bundled: Vec::new(),
            cache: Cache::new(),
        }
    }

    /// The same policy, which first looks for a program in a bundle.
    pub fn with_bundle(self, bundle: &Bundle) -> Self {
        let sections = |tuner: &Tuner| Bundled::all(bundle, &tuner.device, self.target.precision);
        Self {
            bundled: self.tuner().map(sections).unwrap_or_default(),
            ..self
        }
    }

    /// What code is generated for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The device's tuner, if it compiles kernels.
    pub fn tuner(&self) -> Option<&Tuner> {
        match &self.executor {
            Executor::Device(tuner) => Some(tuner),
            Executor::Host | Executor::Virtual => None,
        }
    }

    /// Chooses a program's plan, and a profile for each of its nests. On a device it compiles them.
    pub fn decide(&self, program: &Program, purpose: Purpose) -> Result<Decision> {
        if let Some(decision) = self.bundled(program)? {
            return Ok(decision);
        }
        let (plan, fusion) = self.plan(program, purpose)?;
        let choices = match self.executor {
            Executor::Host => Vec::new(),
            _ => {
                self.compile_steps(&plan, purpose);
                let choices = nests(&plan).map(|nest| self.choose(nest, purpose));
                choices.collect::<Result<_>>()?
            }
        };
        Ok(Decision {
            target: self.target.clone(),
            plan,
            fusion,
            is_bundled: false,
            choices,
        })
    }

    /// The decision of the first section that has all of a program. It is an error if none has, and
    /// nothing can be compiled.
    fn bundled(&self, program: &Program) -> Result<Option<Decision>> {
        let mut lack = None;
        for section in &self.bundled {
            match section.decide(program, &self.forced) {
                Ok(decision) => return Ok(Some(decision)),
                Err(reason) => lack = lack.or(Some(reason)),
            }
        }
        let lack = lack.as_deref().unwrap_or("no bundle suits this device");
        if let Some(reason) = self.tuner().and_then(|tuner| tuner.device.lacks_compiler()) {
            return Err(Error::Unsupported(format!("{lack}, and {reason}")));
        }
        if !self.bundled.is_empty() {
            tracing::debug!(lack, "compiling in place of a bundle");
        }
        Ok(None)
    }

    /// Chooses for the steps of a plan's factorisations, with a thread for each body that is new. Any
    /// failure shows again when that nest's turn comes.
    fn compile_steps(&self, plan: &Plan, purpose: Purpose) {
        // Other threads would wait for a device that this one holds.
        if self.tuner().is_none_or(|tuner| tuner.device.is_held_here()) {
            return;
        }
        let mut by_body = HashMap::<_, Vec<_>>::new();
        let is_new = |nest: &&Nest| {
            nest.body.is_step && self.cache.slot(nest, &self.target).find(|_| true).is_none()
        };
        nests(plan)
            .filter(is_new)
            .for_each(|nest| by_body.entry(&nest.body).or_default().push(nest));
        if by_body.is_empty() {
            return;
        }
        let threads = by_body
            .len()
            .min(std::thread::available_parallelism().map_or(1, usize::from));
        let queue = Mutex::new(by_body.into_values());
        let next = || lock(&queue).next();
        let work = || {
            std::iter::from_fn(next)
                .flatten()
                .for_each(|nest| drop(self.choose(nest, purpose)))
        };
        std::thread::scope(|scope| {
            (0..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)))
        });
    }

    /// Searches for a program's fastest plan and profiles, whatever is forced or stored, and
    /// stores the winners. A policy that has already chosen for the program does not see them.
    pub fn tune(
        &self,
        program: &Program,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<Decision> {
        let Some(tuner) = self.tuner() else {
            return self.decide(program, Purpose::Inspect);
        };
        let resident = plan(program, &self.target, Fusion::Resident);
        Plans::of(program, resident, &self.target).search(tuner, effort, session)
    }

    /// How to tell whether one of its decisions runs slowly, if that is worth knowing.
    pub fn review(&self, decision: &Decision) -> Option<Review> {
        Review::of(decision, &self.tuner()?.described(), self.mode)
    }

    /// The seconds that each step of one of its decisions takes at the device's roofline.
    pub fn rooflines(&self, decision: &Decision) -> Vec<f64> {
        let nominal = || Hardware::nominal(&decision.target);
        let hardware = self
            .tuner()
            .map_or_else(nominal, |tuner| tuner.described().hardware());
        review::rooflines(decision, &hardware).collect()
    }

    /// What it does on first meeting a statement.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The search that a decision may start.
    fn effort(&self, purpose: Purpose) -> Option<Effort> {
        self.mode.effort().filter(|_| purpose == Purpose::Run)
    }

    /// Whether an earlier choice will do. A prediction does not where a search is asked for.
    fn accepts(&self, origin: Origin, purpose: Purpose) -> bool {
        origin != Origin::Predicted || self.effort(purpose).is_none()
    }

    /// Chooses a program's plan alone. If it has two, this also says which was chosen and why.
    pub fn plan(
        &self,
        program: &Program,
        purpose: Purpose,
    ) -> Result<(Plan, Option<(Fusion, Origin)>)> {
        let resident = plan(program, &self.target, Fusion::Resident);
        if let Executor::Host = self.executor {
            return Ok((resident, None));
        }
        if nests(&resident).any(|nest| is_resident(nest) && self.forced.of(nest).is_some()) {
            return Ok((resident, Some((Fusion::Resident, Origin::Forced))));
        }
        let plans = Plans::of(program, resident, &self.target);
        let fusion = match self.tuner() {
            _ if !plans.has_two() => None,
            Some(tuner) if self.mode != Mode::Off => Some(self.fusion(tuner, &plans, purpose)?),
            _ => Some((Fusion::Resident, Origin::Generic)),
        };
        Ok((plans.take(fusion), fusion))
    }

    /// Chooses between two plans by the store, a search or a prediction.
    fn fusion(
        &self,
        tuner: &Tuner,
        plans: &Plans<'_>,
        purpose: Purpose,
    ) -> Result<(Fusion, Origin)> {
        let mut resident = nests(plans.get(Fusion::Resident)).filter(|nest| is_resident(nest));
        let is_settled = resident.all(|nest| self.is_settled(nest));
        let stored = plans.stored(tuner);
        let stored = stored.filter(|&(_, origin)| origin == Origin::Tuned || !is_settled);
        if let Some(stored) = stored.filter(|&(_, origin)| self.accepts(origin, purpose)) {
            return Ok(stored);
        }
        if let Some(effort) = self.effort(purpose) {
            match plans.search_both(tuner, effort, &Session::default()) {
                Ok((fusion, _)) => return Ok((fusion, Origin::Tuned)),
                Err(error) if tuner.device.is_lost() => return Err(error),
                // Choosing the nests' profiles meets the same failure, and reports it.
                Err(_) => {}
            }
        }
        if is_settled {
            return Ok((Fusion::Resident, Origin::Generic));
        }
        let [fusion, _] = plans.by_estimate(tuner)?;
        if purpose == Purpose::Run {
            plans.keep(tuner, fusion, None);
        }
        Ok((fusion, Origin::Predicted))
    }

    /// The profile of a nest.
    fn choose(&self, nest: &Nest, purpose: Purpose) -> Result<Arc<Choice>> {
        self.try_choose(nest, purpose).map_err(|error| match error {
            Error::Unfit(unfit) => self.refusal(nest, &unfit),
            other => other,
        })
    }

    fn try_choose(&self, nest: &Nest, purpose: Purpose) -> Result<Arc<Choice>> {
        let target = &self.target;
        let Some(tuner) = self.tuner() else {
            let (profile, origin) = self.forced_or_generic(nest)?;
            return Ok(Arc::new(Choice {
                profile,
                origin,
                module: None,
                replaces: None,
                examined: Vec::new(),
            }));
        };
        // These profiles follow from the exact sizes, whichever sizes of the class came first.
        let is_fixed = self.mode == Mode::Off || self.forced.of(nest).is_some();
        let fixed = is_fixed.then(|| self.forced_or_generic(nest)).transpose()?;

        let slot = self.cache.slot(nest, target);
        // A thread that holds the device must not wait for one that may be waiting for the device.
        let _choosing = (!tuner.device.is_held_here()).then(|| lock(&slot.choosing));
        let known = slot.find(|choice| match &fixed {
            Some((profile, _)) if choice.replaces.as_ref() != Some(profile) => {
                choice.profile == *profile
            }
            _ => templates::check(&choice.profile, nest, target).is_ok(),
        });
        let choice = match (&known, fixed) {
            (Some(known), _) if !known.provisional || purpose == Purpose::Inspect => {
                return Ok(known.choice.clone());
            }
            (Some(Cached { choice, .. }), _) if self.accepts(choice.origin, purpose) => {
                tuner.keep(&Problem::of(nest, target), &choice.profile, None);
                choice.clone()
            }
            (_, fixed) => {
                let _span = tracing::debug_span!("choose", statements = ?nest.statements).entered();
                Arc::new(match fixed {
                    Some((profile, origin)) => self.compile(tuner, profile, origin, nest)?,
                    None => self.consult(tuner, nest, purpose)?,
                })
            }
        };
        let cached = Cached {
            choice: choice.clone(),
            provisional: purpose == Purpose::Inspect && choice.origin == Origin::Predicted,
        };
        slot.put(cached, known.as_ref().map(|known| &known.choice));
        Ok(choice)
    }

    /// Compiles a profile, unless another call of the nest's small class already has.
    fn compile(
        &self,
        tuner: &Tuner,
        profile: Profile,
        origin: Origin,
        nest: &Nest,
    ) -> Result<Choice> {
        let target = &self.target;
        let compile = || match origin {
            Origin::Generic => tuner.compile_generic(nest, target),
            _ => tuner.compile(profile.clone(), origin, nest, target),
        };
        if templates::shared(nest, target).as_ref() != Some(&profile) {
            return compile();
        }
        let slot = self.cache.shared_slot(nest, target);
        let _choosing = (!tuner.device.is_held_here()).then(|| lock(&slot.choosing));
        if let Some(known) = slot.find(|choice| choice.profile == profile) {
            return Ok(Choice {
                origin,
                ..Choice::clone(&known.choice)
            });
        }
        let choice = compile()?;
        // Any other profile stands in for one that the driver refused, and serves only this class.
        if choice.profile == profile {
            let cached = Cached {
                choice: Arc::new(choice.clone()),
                provisional: false,
            };
            slot.put(cached, None);
        }
        Ok(choice)
    }

    /// Whether a nest takes a shared variant in place of a prediction, which would compile several
    /// variants for each class to save a small part of a launch. A clustered one needs none either.
    fn is_settled(&self, nest: &Nest) -> bool {
        templates::shared(nest, &self.target).is_some()
            || templates::is_clustered(nest, &self.target)
    }

    fn forced_or_generic(&self, nest: &Nest) -> Result<(Profile, Origin)> {
        Ok(match self.forced.of(nest) {
            Some(forced) => (
                templates::resolve(forced, nest, &self.target)?,
                Origin::Forced,
            ),
            None => (templates::generic(nest, &self.target)?, Origin::Generic),
        })
    }

    /// Chooses a profile by the store, a search or a prediction, and failing those the generic one.
    fn consult(&self, tuner: &Tuner, nest: &Nest, purpose: Purpose) -> Result<Choice> {
        let target = &self.target;
        let generic = templates::generic(nest, target)?;
        if is_trivial(nest) {
            return tuner.compile_generic(nest, target);
        }
        let is_settled = self.is_settled(nest);
        for (profile, origin) in tuner.stored(nest, target) {
            if self.accepts(origin, purpose)
                && (origin == Origin::Tuned || !is_settled)
                && let Ok(choice) = self.compile(tuner, profile, origin, nest)
            {
                return Ok(choice);
            }
        }
        let session = match purpose {
            Purpose::Run => Session::default(),
            Purpose::Inspect => Session::read_only(),
        };
        if let Some(effort) = self.effort(purpose) {
            match tuner.search(nest, target, effort, &session) {
                Ok((choice, _)) => return Ok(choice),
                Err(error) if tuner.device.is_lost() => return Err(error),
                // There may be no room for scratch operands, and the statement must still run.
                Err(error) => eprintln!("vcl: warning: not tuned: {error}"),
            }
        }
        if is_settled {
            return self.compile(tuner, generic, Origin::Generic, nest);
        }
        let candidates = tuner.profile_space(nest, target)?;
        let problem = candidates.space.problem.clone();
        let Some(choice) = tuner.predict(candidates, nest, target, &session) else {
            return tuner.compile_generic(nest, target);
        };
        if purpose == Purpose::Run {
            tuner.keep(&problem, &choice.profile, None);
        }
        Ok(choice)
    }

    /// The error for a nest that no profile fits, or that the forced one does not.
    fn refusal(&self, nest: &Nest, unfit: &Unfit) -> Error {
        let statements = nest.statements.join("; ");
        let statements = vcl_syntax::abbreviate(&statements, 200);
        match self.forced.of(nest) {
            Some(settings) => Error::Forced(format!(
                "the forced profile `{settings}` does not fit: {unfit}\n  in `{statements}`"
            )),
            None => Error::Unsupported(format!("{unfit}\n  in `{statements}`")),
        }
    }
}
