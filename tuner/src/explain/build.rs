//! Describes a decision, beside the candidates that were not chosen.

use std::time::Duration;

use vcl_generator::plan::Fusion;
use vcl_generator::{Dialect, Nest, Plan, Profile, Target, print, templates};

use super::pattern::PatternReport;
use super::reasons::reasons;
use super::report::{ChoiceReport, Explanation, StepReport, VariantReport};
use crate::measure::DeviceEvaluator;
use crate::search::Evaluator;
use crate::tuner::{ProfileSpace, candidate_of, is_trivial};
use crate::{Choice, Decision, Origin, Problem, Result, Session, Space, Tuner};

/// How many variants are listed beyond those that were compiled or tried.
const RUNNERS_UP: usize = 4;

impl Explanation {
    /// Describes a decision that was made through `tuner`, or with none on the host. It chooses,
    /// times and stores nothing, but may compile a few variants to show their features.
    pub fn of(decision: &Decision, tuner: Option<&Tuner>) -> Result<Self> {
        let name = |fusion| match fusion {
            Fusion::Resident => "resident",
            Fusion::Split => "split",
        };
        let target = &decision.target;
        let report = |(at, (nest, choice)): (usize, (&Nest, Option<&Choice>))| {
            let report = tuner.zip(choice);
            let report = report.map(|(tuner, choice)| tuner.report(choice, nest, target));
            let profile = choice.map(|choice| &choice.profile);
            Ok(StepReport::of(
                &decision.plan,
                at,
                target,
                profile,
                report.transpose()?,
            ))
        };
        let steps = decision.nests().enumerate();
        Ok(Self {
            device: tuner.map_or("host".to_owned(), |tuner| tuner.machine.device_key()),
            ranker: tuner.map(|tuner| tuner.ranker().describe()),
            fusion: decision
                .fusion
                .map(|(fusion, origin)| (name(fusion), origin)),
            steps: steps.map(report).collect::<Result<_>>()?,
        })
    }
}

impl StepReport {
    fn of(
        plan: &Plan,
        at: usize,
        target: &Target,
        profile: Option<&Profile>,
        choice: Option<ChoiceReport>,
    ) -> Self {
        let step = &plan.steps[at];
        let loops = plan.loops.iter().filter(|head| head.steps.contains(&at));
        let problem = Problem::of(&step.nest, target);
        let source = |dialect| match profile {
            Some(_) if dialect == target.dialect => source(&step.nest, target, profile),
            _ => source(&step.nest, &Target::portable(dialect), profile),
        };
        Self {
            opencl: source(Dialect::OpenCl),
            cuda: source(Dialect::Cuda),
            shape: problem.shape(),
            statements: problem.statements,
            family: problem.family,
            elem: problem.elem,
            unfused: step.split,
            loops: loops.map(|head| head.text.to_string()).collect(),
            pattern: PatternReport::of(&step.nest),
            bytes: problem.demand.bytes,
            flops: problem.demand.flops,
            choice,
        }
    }
}

/// The source of `profile` if that fits the target, and else of the generic one.
fn source(nest: &Nest, target: &Target, profile: Option<&Profile>) -> Option<String> {
    let build = |profile: &Profile| templates::build(profile, nest, target).ok();
    let generic = || build(&templates::generic(nest, target).ok()?);
    Some(print(&profile.and_then(build).or_else(generic)?, target))
}

impl Tuner {
    /// The nest's candidates, with their stored timings and the features that the choice rested on.
    fn evidence(
        &self,
        choice: &Choice,
        nest: &Nest,
        target: &Target,
        session: &Session<'_>,
    ) -> Result<ProfileSpace> {
        // The store keeps a prediction without its shortlist, so that is compiled again.
        let shortlist = match choice.origin == Origin::Predicted && choice.examined.is_empty() {
            true => self.predict(self.profile_space(nest, target)?, nest, target, session),
            false => None,
        };
        let mut candidates = self.profile_space(nest, target)?;
        for seen in &shortlist.as_ref().unwrap_or(choice).examined {
            let mut all = candidates.space.candidates.iter_mut();
            if let Some(candidate) = all.find(|candidate| candidate.profile == seen.profile) {
                candidate.compiled = seen.compiled.clone().or(candidate.compiled.take());
                // A time holds only for the sizes that it was taken at, and the store has those.
                let failure = seen.outcome.clone().filter(|_| seen.failed());
                candidate.outcome = candidate.outcome.take().or(failure);
            }
        }
        Ok(candidates)
    }

    fn report(&self, choice: &Choice, nest: &Nest, target: &Target) -> Result<ChoiceReport> {
        let session = Session::read_only();
        let mut candidates = self.evidence(choice, nest, target, &session)?;
        let chosen = candidates.position(&choice.profile);
        let ProfileSpace {
            space,
            profiles,
            id,
        } = &mut candidates;
        let chosen = chosen.unwrap_or(profiles.len());
        // A forced profile need not be among those that are worth trying.
        if chosen == profiles.len() {
            profiles.push(choice.profile.clone());
            space
                .candidates
                .push(candidate_of(&choice.profile, nest, target)?);
        }
        if !is_trivial(nest) && space.candidates[chosen].compiled.is_none() {
            let compiler = self.compiler(nest, target, &session);
            let mut evaluator = DeviceEvaluator::new(compiler, profiles, id, false);
            for (index, compiled) in evaluator.inspect(space, &[chosen], Duration::MAX) {
                space.candidates[index].compiled = compiled.ok();
            }
        }
        let listed = self.listed(space, chosen);
        let hardware = space.machine.hardware();
        let engine = space.candidates[chosen].derived.engine;
        let general = templates::is_general(&choice.profile, nest)
            .then(|| "no template has a schedule for its subscripts, so it runs as the general nest, which works out an offset for each cell".to_owned());
        Ok(ChoiceReport {
            profile: choice.profile.to_string(),
            origin: choice.origin,
            microseconds: space.candidates[chosen].microseconds(),
            reasons: general
                .into_iter()
                .chain(reasons(&self.ranker(), space, &listed, choice.origin))
                .collect(),
            peak_bytes: hardware.bytes_per_microsecond,
            peak_flops: hardware.peak_flops(engine, space.problem.demand.elem_bytes),
            profiles: space.candidates.len(),
            variants: listed
                .iter()
                .map(|&index| self.variant_report(space, index))
                .collect(),
        })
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
        let features = self.ranker().features(space, candidate);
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
