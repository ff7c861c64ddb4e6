//! A program's two plans: one keeps each row resident and uses it again, and the other sweeps the
//! matrix once more. They are stored, predicted and searched much as a nest's profiles are.

use std::sync::Arc;

use vcl_generator::plan::Fusion;
use vcl_generator::{Family, Nest, Plan, Program, Target, plan, templates};

use crate::decision::nests;
use crate::rank::roofline;
use crate::space::digest;
use crate::tuner::is_trivial;
use crate::{Choice, Decision, Effort, Entry, Origin, Problem, Result, Session, Tuner};

/// How the store spells each choice.
const RESIDENT: &str = "fusion=resident";
const SPLIT: &str = "fusion=split";

/// The plans of a program that a target can run.
pub(crate) struct Plans<'a> {
    target: &'a Target,
    /// The resident plan, or the only one.
    first: Plan,
    /// The plan that sweeps again, if there is a choice.
    second: Option<Plan>,
}

/// A plan whose nests have been searched.
pub(crate) struct Searched {
    microseconds: f64,
    choices: Vec<Arc<Choice>>,
}

pub(super) fn is_resident(nest: &Nest) -> bool {
    nest.body.family() == Family::Resident
}

impl<'a> Plans<'a> {
    /// Adds to a program's resident plan the other one, if that differs and is worth considering.
    pub fn of(program: &Program, resident: Plan, target: &'a Target) -> Self {
        let only = |first| Self {
            target,
            first,
            second: None,
        };
        let Some(trivial) = nests(&resident).find(|it| is_resident(it)).map(is_trivial) else {
            return only(resident);
        };
        let second = plan(program, target, Fusion::Split);
        let fits = |plan| nests(plan).all(|nest| templates::generic(nest, target).is_ok());
        if !fits(&resident) {
            return only(second);
        }
        if trivial || !fits(&second) {
            return only(resident);
        }
        Self {
            second: Some(second),
            ..only(resident)
        }
    }

    pub fn has_two(&self) -> bool {
        self.second.is_some()
    }

    /// The plan that was chosen, or the only one.
    pub fn take(self, chosen: Option<(Fusion, Origin)>) -> Plan {
        match (chosen, self.second) {
            (Some((Fusion::Split, _)), Some(second)) => second,
            _ => self.first,
        }
    }

    pub fn get(&self, fusion: Fusion) -> &Plan {
        match (fusion, &self.second) {
            (Fusion::Split, Some(second)) => second,
            _ => &self.first,
        }
    }

    /// Names all the programs that share the choice.
    pub fn key(&self) -> String {
        let class = |nest| Problem::of(nest, self.target).class_key();
        digest(&String::from_iter(nests(&self.first).map(class)))
    }

    /// That key, and the first resident nest's problem.
    fn identity(&self) -> (String, Problem) {
        let resident = nests(&self.first).find(|nest| is_resident(nest));
        let resident = resident.expect("the first of two plans has a resident nest");
        (self.key(), Problem::of(resident, self.target))
    }

    /// The choice that is stored.
    pub fn stored(&self, tuner: &Tuner) -> Option<(Fusion, Origin)> {
        let (key, problem) = self.identity();
        let entry = tuner.entries(&key, &problem.shape()).into_iter().next()?;
        let fusion = match entry.choice == SPLIT {
            true => Fusion::Split,
            false => Fusion::Resident,
        };
        let origin = entry
            .microseconds
            .map_or(Origin::Predicted, |_| Origin::Tuned);
        Some((fusion, origin))
    }

    /// Stores a choice. One with no time is a prediction.
    pub fn keep(&self, tuner: &Tuner, fusion: Fusion, microseconds: Option<f64>) {
        let choice = match fusion {
            Fusion::Resident => RESIDENT,
            Fusion::Split => SPLIT,
        };
        let (key, problem) = self.identity();
        let entry = Entry {
            key,
            ..tuner.entry(&problem, choice.to_owned(), microseconds)
        };
        tuner.store.write(|database| database.put_entry(&entry));
    }

    /// Both plans, the one with the lower predicted time first.
    pub fn by_estimate(&self, tuner: &Tuner) -> Result<[Fusion; 2]> {
        let total = |fusion| -> Result<f64> {
            let estimate = |nest| tuner.estimate(nest, self.target);
            nests(self.get(fusion)).map(estimate).sum()
        };
        Ok(match total(Fusion::Split)? < total(Fusion::Resident)? {
            true => [Fusion::Split, Fusion::Resident],
            false => [Fusion::Resident, Fusion::Split],
        })
    }

    /// Searches every nest, and stores the winners and the faster plan.
    pub fn search(self, tuner: &Tuner, effort: Effort, session: &Session<'_>) -> Result<Decision> {
        let (fusion, searched) = if self.has_two() {
            let (fusion, searched) = self.search_both(tuner, effort, session)?;
            (Some((fusion, Origin::Tuned)), searched)
        } else {
            (None, self.search_one(&self.first, tuner, effort, session)?)
        };
        Ok(Decision {
            target: self.target.clone(),
            plan: self.take(fusion),
            fusion,
            is_bundled: false,
            choices: searched.choices,
        })
    }

    /// Searches the plan that is predicted to be faster, and then the other unless its roofline
    /// rules it out. Stores and returns the faster.
    pub fn search_both(
        &self,
        tuner: &Tuner,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<(Fusion, Searched)> {
        let [likely, other] = self.by_estimate(tuner)?;
        let search = |fusion| -> Result<_> {
            Ok((
                fusion,
                self.search_one(self.get(fusion), tuner, effort, session)?,
            ))
        };
        let floor = |nest| roofline(&tuner.machine, &Problem::of(nest, self.target));
        let floor: f64 = nests(self.get(other)).map(floor).sum();
        // A bandwidth that is only guessed is not sure enough to rule a plan out.
        let is_unbeatable = |searched: &Searched| {
            tuner.machine.bandwidth.is_some() && searched.microseconds <= floor
        };
        let (fusion, searched) = match search(likely) {
            Ok(first) if is_unbeatable(&first.1) => first,
            Err(error) if tuner.device.is_lost() => return Err(error),
            first => match (first, search(other)) {
                (_, Err(error)) if tuner.device.is_lost() => return Err(error),
                (Ok(first), Ok(second)) if second.1.microseconds < first.1.microseconds => second,
                (first, second) => first.or_else(|error| second.map_err(|_| error))?,
            },
        };
        self.keep(tuner, fusion, Some(searched.microseconds));
        Ok((fusion, searched))
    }

    fn search_one(
        &self,
        plan: &Plan,
        tuner: &Tuner,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<Searched> {
        let target = self.target;
        let mut searched = Searched {
            microseconds: 0.0,
            choices: Vec::new(),
        };
        for nest in nests(plan) {
            let (choice, microseconds) = if is_trivial(nest) {
                let choice = tuner.compile_generic(nest, target)?;
                (choice, tuner.estimate(nest, target)?)
            } else {
                tuner.search(nest, target, effort, session)?
            };
            searched.microseconds += microseconds;
            searched.choices.push(Arc::new(choice));
        }
        Ok(searched)
    }
}
