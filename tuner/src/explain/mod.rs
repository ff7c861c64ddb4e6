//! Accounts of how a program will run, and why.

mod html;
mod reasons;
mod text;

use std::time::Duration;

use serde::Serialize;
use vcl_features::FeatureSet;
use vcl_generator::plan::{Fusion, Step};
use vcl_generator::{
    Dialect, Family, Nest, Profile, Program, Settings, Target, plan, print, templates,
};

use crate::fusion::{Decision, groups};
use crate::lab::DeviceLab;
use crate::rank::{Subject, peak_flops};
use crate::search::Lab;
use crate::tuner::{Field, candidate_of, is_trivial};
use crate::{Choice, Effort, Mode, Origin, Problem, Result, Session, Space, Tiers, Tuner};

/// Variants that are listed beyond those that were compiled or tried.
const RUNNERS_UP: usize = 4;

/// Gives the settings that the user has forced for a group.
pub type Forced<'a> = &'a dyn Fn(&Nest) -> Option<Settings>;

/// A program's plan, with the variants of each step and the reasons for its choice.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The device.
    pub device: String,
    /// What ranks the variants; `None` on the host, which has none.
    pub ranker: Option<String>,
    /// Where two plans competed: the winner, `resident` or `split`, and how it won.
    pub fusion: Option<(&'static str, Origin)>,
    /// The plan's groups, in order.
    pub steps: Vec<StepReport>,
}

/// One group of a plan.
#[derive(Clone, Debug, Serialize)]
pub struct StepReport {
    /// The statements that it serves.
    pub statements: String,
    /// Its family.
    pub family: String,
    /// Its element type.
    pub elem: String,
    /// Its extents.
    pub shape: String,
    /// Why it is not part of an earlier step.
    pub split: Option<&'static str>,
    /// The fewest bytes that it can move.
    pub bytes: f64,
    /// The arithmetic that it must do.
    pub flops: f64,
    /// The choice among its variants; `None` on the host.
    pub choice: Option<ChoiceReport>,
    /// Its kernels in OpenCL C.
    pub opencl: Option<String>,
    /// Its kernels in CUDA.
    pub cuda: Option<String>,
}

/// A step's choice of variant.
#[derive(Clone, Debug, Serialize)]
pub struct ChoiceReport {
    /// The chosen profile.
    pub profile: String,
    /// Where it came from.
    pub origin: Origin,
    /// Its measured time, if it has one for these sizes.
    pub microseconds: Option<f64>,
    /// What decided, in words.
    pub reasons: Vec<String>,
    /// The memory's ceiling that the estimate assumes, in bytes a microsecond.
    pub peak_bytes: f64,
    /// The arithmetic's ceiling that it assumes, in operations a microsecond.
    pub peak_flops: f64,
    /// How many profiles fit.
    pub profiles: usize,
    /// The chosen variant, then the others by time, then by prediction, then the failures.
    pub variants: Vec<VariantReport>,
}

/// One variant of a step.
#[derive(Clone, Debug, Serialize)]
pub struct VariantReport {
    /// Its profile.
    pub profile: String,
    /// The time that its features predict.
    pub predicted_microseconds: f64,
    /// The time that was measured.
    pub microseconds: Option<f64>,
    /// Why it cannot be chosen.
    pub failure: Option<String>,
    /// The features of every tier that it has.
    pub features: FeatureSet,
}

impl Explanation {
    /// All of it as a JSON document.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string")
    }

    /// The account of a program on the host, which has a plan and no variants.
    pub fn of_host(program: &Program, target: &Target) -> Self {
        let steps = plan(program, target, Fusion::Resident).steps;
        Self {
            device: "host".to_owned(),
            ranker: None,
            fusion: None,
            steps: steps
                .iter()
                .map(|step| StepReport::of(step, target, None))
                .collect(),
        }
    }
}

impl StepReport {
    fn of(step: &Step, target: &Target, chosen: Option<(&Choice, ChoiceReport)>) -> Self {
        let problem = Problem::of(&step.nest, target);
        let source = |dialect| match &chosen {
            Some((choice, _)) if dialect == target.dialect => {
                Some(choice.module.source().to_owned())
            }
            chosen => portable_source(
                &step.nest,
                dialect,
                chosen.as_ref().map(|(choice, _)| &choice.profile),
            ),
        };
        Self {
            opencl: source(Dialect::OpenCl),
            cuda: source(Dialect::Cuda),
            shape: problem.shape(),
            statements: problem.statements,
            family: problem.family,
            elem: problem.elem,
            split: step.split,
            bytes: problem.bytes,
            flops: problem.flops,
            choice: chosen.map(|(_, report)| report),
        }
    }
}

/// The source for a stand-in GPU: of `profile` if that fits it, else of the generic one.
fn portable_source(nest: &Nest, dialect: Dialect, profile: Option<&Profile>) -> Option<String> {
    let target = Target::portable(dialect);
    let build = |profile: &Profile| templates::build(profile, nest, &target).ok();
    let generic = || build(&templates::generic(nest, &target).ok()?);
    Some(print(&profile.and_then(build).or_else(generic)?, &target))
}

impl Tuner {
    /// Tells how a program would run now. It compiles variants for their features, and times none.
    pub fn explain(
        &self,
        program: &Program,
        target: &Target,
        mode: Mode,
        forced: Forced<'_>,
    ) -> Result<Explanation> {
        let mode = if mode == Mode::Off {
            mode
        } else {
            Mode::Predict
        };
        let resident = plan(program, target, Fusion::Resident);
        let is_forced =
            |nest: &Nest| nest.body.family() == Family::Resident && forced(nest).is_some();
        let decision = if groups(&resident).any(is_forced) {
            Decision {
                plan: resident,
                contest: Some((Fusion::Resident, Origin::Forced)),
            }
        } else {
            self.decide(program, target, mode)?
        };
        self.account(&decision, |step| {
            let nest = &step.nest;
            let choice = self.choose(nest, target, mode, forced(nest).as_ref())?;
            let mut field = self.field(nest, target)?;
            if choice.origin == Origin::Predicted {
                self.show_shortlist(&mut field, nest, target);
            }
            self.report(step, target, &choice, field)
        })
    }

    /// Searches for the fastest plan and profiles, stores them, and tells what it found.
    pub fn tune(
        &self,
        program: &Program,
        target: &Target,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<Explanation> {
        let (decision, timed) = self.tune_program(program, target, effort, session)?;
        let mut searches = timed.searches.into_iter();
        self.account(&decision, |step| {
            let (choice, field) = match searches.next().flatten() {
                Some(search) => search,
                None => (
                    self.choose(&step.nest, target, Mode::Off, None)?,
                    self.field_of(Vec::new(), &step.nest, target)?,
                ),
            };
            self.report(step, target, &choice, field)
        })
    }

    fn account(
        &self,
        decision: &Decision,
        report: impl FnMut(&Step) -> Result<StepReport>,
    ) -> Result<Explanation> {
        let name = |fusion| match fusion {
            Fusion::Resident => "resident",
            Fusion::Split => "split",
        };
        Ok(Explanation {
            device: self.machine.device_key(),
            ranker: Some(self.ranker().describe()),
            fusion: decision
                .contest
                .map(|(fusion, origin)| (name(fusion), origin)),
            steps: decision
                .plan
                .steps
                .iter()
                .map(report)
                .collect::<Result<_>>()?,
        })
    }

    /// Gives the candidates that a prediction compiles their features.
    fn show_shortlist(&self, field: &mut Field, nest: &Nest, target: &Target) {
        let mut rehearsal = field.clone();
        self.predict(&mut rehearsal, nest, target, &Session::default());
        for (candidate, seen) in field
            .space
            .candidates
            .iter_mut()
            .zip(rehearsal.space.candidates)
        {
            candidate.compiled = seen.compiled;
            candidate.outcome = candidate.outcome.take().or(seen.outcome);
        }
    }

    fn report(
        &self,
        step: &Step,
        target: &Target,
        choice: &Choice,
        mut field: Field,
    ) -> Result<StepReport> {
        let nest = &step.nest;
        let chosen = field
            .position(&choice.profile)
            .unwrap_or(field.profiles.len());
        if chosen == field.profiles.len() {
            field.profiles.push(choice.profile.clone());
            field
                .space
                .candidates
                .push(candidate_of(&choice.profile, nest, target)?);
        }
        let Field {
            space,
            profiles,
            id,
        } = &mut field;
        if !is_trivial(nest) {
            let session = Session::default();
            let mut lab =
                DeviceLab::new(self.workshop(nest, target, &session), profiles, id, false);
            for (index, compiled) in lab.inspect(space, &[chosen], Duration::MAX) {
                space.candidates[index].compiled = compiled.ok();
            }
        }
        let listed = self.listed(space, chosen);
        let engine = space.candidates[chosen].derived.engine;
        let report = ChoiceReport {
            profile: choice.profile.to_string(),
            origin: choice.origin,
            microseconds: space.candidates[chosen].microseconds(),
            reasons: reasons::reasons(self.ranker(), space, &listed, choice.origin),
            peak_bytes: self.machine.bytes_per_microsecond(),
            peak_flops: peak_flops(&self.machine, &space.problem, engine),
            profiles: space.candidates.len(),
            variants: listed
                .iter()
                .map(|&index| self.variant_report(space, index))
                .collect(),
        };
        Ok(StepReport::of(step, target, Some((choice, report))))
    }

    /// The candidates worth showing, in the order of [`ChoiceReport::variants`].
    fn listed(&self, space: &Space, chosen: usize) -> Vec<usize> {
        const UNSEEN: u8 = 3;
        let standing = |(index, candidate): (usize, &crate::Candidate)| {
            let predicted = || self.ranker().microseconds(space, candidate);
            let (class, time) = match candidate.microseconds() {
                _ if index == chosen => (0, 0.0),
                Some(time) => (1, time),
                None if candidate.failed() => (4, 0.0),
                None if candidate.compiled.is_some() => (2, predicted()),
                None => (UNSEEN, predicted()),
            };
            (class, time, index)
        };
        let mut order: Vec<_> = space.candidates.iter().enumerate().map(standing).collect();
        order.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut runners_up = 0..RUNNERS_UP;
        order.retain(|&(class, ..)| class != UNSEEN || runners_up.next().is_some());
        order.into_iter().map(|(.., index)| index).collect()
    }

    fn variant_report(&self, space: &Space, index: usize) -> VariantReport {
        let candidate = &space.candidates[index];
        let failure = candidate.outcome.as_ref().filter(|_| candidate.failed());
        let features = Subject::new(space, candidate, Tiers::ALL).features();
        VariantReport {
            profile: candidate.profile.to_string(),
            predicted_microseconds: self.ranker().microseconds(space, candidate),
            microseconds: candidate.microseconds(),
            failure: failure.map(ToString::to_string),
            features: features
                .iter()
                .filter(|(_, value)| value.is_finite())
                .collect(),
        }
    }
}
