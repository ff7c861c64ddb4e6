//! Decides between a program's resident plan and its split plan.

use vcl_generator::plan::Fusion;
use vcl_generator::{Family, Nest, Plan, Program, Target, plan, templates};

use crate::rank::roofline;
use crate::space::digest;
use crate::tuner::{Field, is_trivial};
use crate::{Choice, Effort, Entry, Mode, Origin, Problem, Result, Session, Tuner};

const RESIDENT: &str = "fusion=resident";
const SPLIT: &str = "fusion=split";

/// The plan that a program runs by.
pub(crate) struct Decision {
    pub plan: Plan,
    /// Where there was a rival plan: which won, and how.
    pub contest: Option<(Fusion, Origin)>,
}

/// A program's plans.
enum Plans {
    One(Plan),
    Two(Box<Rivals>),
}

struct Rivals {
    resident: Plan,
    split: Plan,
    /// The first resident nest's.
    problem: Problem,
    /// Names all the programs that share the decision.
    key: String,
}

pub(crate) fn groups(plan: &Plan) -> impl Iterator<Item = &Nest> {
    plan.steps.iter().map(|step| &step.nest)
}

impl Plans {
    fn of(program: &Program, target: &Target) -> Self {
        let resident = plan(program, target, Fusion::Resident);
        let Some(nest) = groups(&resident).find(|nest| nest.body.family() == Family::Resident)
        else {
            return Self::One(resident);
        };
        let split = plan(program, target, Fusion::Split);
        let fits = |plan| groups(plan).all(|nest| templates::generic(nest, target).is_ok());
        if !fits(&resident) {
            return Self::One(split);
        }
        if !fits(&split) || is_trivial(nest) {
            return Self::One(resident);
        }
        let class = |nest| Problem::of(nest, target).class_key();
        let key = digest(&groups(&resident).map(class).collect::<String>());
        Self::Two(Box::new(Rivals {
            problem: Problem::of(nest, target),
            resident,
            split,
            key,
        }))
    }
}

impl Rivals {
    fn plan(&self, fusion: Fusion) -> &Plan {
        match fusion {
            Fusion::Resident => &self.resident,
            Fusion::Split => &self.split,
        }
    }

    fn decide(&self, fusion: Fusion, origin: Origin) -> Decision {
        Decision {
            plan: self.plan(fusion).clone(),
            contest: Some((fusion, origin)),
        }
    }
}

/// A plan's time, and the searches behind it. A trivial nest has none.
pub(crate) struct Timed {
    microseconds: f64,
    pub searches: Vec<Option<(Choice, Field)>>,
}

impl Tuner {
    /// Plans a program, deciding between plans as [`Tuner::choose`] does between profiles.
    pub fn plan(&self, program: &Program, target: &Target, mode: Mode) -> Result<Plan> {
        Ok(self.decide(program, target, mode)?.plan)
    }

    pub(crate) fn decide(
        &self,
        program: &Program,
        target: &Target,
        mode: Mode,
    ) -> Result<Decision> {
        let rivals = match Plans::of(program, target) {
            Plans::One(plan) => {
                return Ok(Decision {
                    plan,
                    contest: None,
                });
            }
            Plans::Two(rivals) => rivals,
        };
        if mode == Mode::Off {
            return Ok(rivals.decide(Fusion::Resident, Origin::Generic));
        }
        let entries = self.entries(&rivals.key, &rivals.problem.shape());
        let usable = |entry: &&Entry| entry.microseconds.is_some() || mode == Mode::Predict;
        if let Some(entry) = entries.first().filter(usable) {
            let fusion = if entry.choice == SPLIT {
                Fusion::Split
            } else {
                Fusion::Resident
            };
            let origin = entry
                .microseconds
                .map_or(Origin::Predicted, |_| Origin::Tuned);
            return Ok(rivals.decide(fusion, origin));
        }
        if let Some(effort) = mode.effort() {
            match self.race(&rivals, target, effort, &Session::default()) {
                Ok((decision, _)) => return Ok(decision),
                Err(error) if self.device.is_lost() => return Err(error),
                // Choosing the nests' profiles meets the same failure, and reports it.
                Err(_) => {}
            }
        }
        let [fusion, _] = self.by_estimate(&rivals, target)?;
        self.keep_fusion(&rivals, fusion, None);
        Ok(rivals.decide(fusion, Origin::Predicted))
    }

    /// Tunes a program's nests, and where it has two plans, times them against each other.
    pub(crate) fn tune_program(
        &self,
        program: &Program,
        target: &Target,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<(Decision, Timed)> {
        match Plans::of(program, target) {
            Plans::One(plan) => {
                let timed = self.tune_plan(&plan, target, effort, session)?;
                Ok((
                    Decision {
                        plan,
                        contest: None,
                    },
                    timed,
                ))
            }
            Plans::Two(rivals) => self.race(&rivals, target, effort, session),
        }
    }

    fn race(
        &self,
        rivals: &Rivals,
        target: &Target,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<(Decision, Timed)> {
        let [favourite, other] = self.by_estimate(rivals, target)?;
        let tune = |fusion| {
            Ok((
                fusion,
                self.tune_plan(rivals.plan(fusion), target, effort, session)?,
            ))
        };
        let first: Result<_> = tune(favourite);
        let floor = |nest| roofline(&self.machine, &Problem::of(nest, target), 2);
        let floor: f64 = groups(rivals.plan(other)).map(floor).sum();
        // Only a peak that the driver gave is sure enough to rule a plan out.
        let beaten =
            |timed: &Timed| self.machine.bandwidth.is_some() && timed.microseconds <= floor;
        let (fusion, timed) = match first {
            Ok(first) if beaten(&first.1) => first,
            Err(error) if self.device.is_lost() => return Err(error),
            first => match (first, tune(other)) {
                (_, Err(error)) if self.device.is_lost() => return Err(error),
                (Ok(first), Ok(second)) if second.1.microseconds < first.1.microseconds => second,
                (first, second) => first.or_else(|error| second.map_err(|_| error))?,
            },
        };
        self.keep_fusion(rivals, fusion, Some(timed.microseconds));
        Ok((rivals.decide(fusion, Origin::Tuned), timed))
    }

    fn tune_plan(
        &self,
        plan: &Plan,
        target: &Target,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<Timed> {
        let mut timed = Timed {
            microseconds: 0.0,
            searches: Vec::new(),
        };
        for nest in groups(plan) {
            if is_trivial(nest) {
                timed.microseconds += self.estimate(nest, target)?;
                timed.searches.push(None);
                continue;
            }
            let (choice, field) = self.search(nest, target, effort, session)?;
            let winner = field
                .position(&choice.profile)
                .map(|index| &field.space.candidates[index]);
            timed.microseconds += winner
                .and_then(|winner| winner.microseconds())
                .unwrap_or(0.0);
            timed.searches.push(Some((choice, field)));
        }
        Ok(timed)
    }

    /// Both plans, the one with the lower predicted time first.
    fn by_estimate(&self, rivals: &Rivals, target: &Target) -> Result<[Fusion; 2]> {
        let total = |plan| {
            groups(plan)
                .map(|nest| self.estimate(nest, target))
                .sum::<Result<f64>>()
        };
        Ok(match total(&rivals.split)? < total(&rivals.resident)? {
            true => [Fusion::Split, Fusion::Resident],
            false => [Fusion::Resident, Fusion::Split],
        })
    }

    /// The least predicted time among a nest's candidates.
    fn estimate(&self, nest: &Nest, target: &Target) -> Result<f64> {
        let space = self.field(nest, target)?.space;
        let usable = space
            .candidates
            .iter()
            .filter(|candidate| !candidate.failed());
        let times = usable.map(|candidate| self.ranker().microseconds(&space, candidate));
        Ok(times.fold(f64::INFINITY, f64::min))
    }

    fn keep_fusion(&self, rivals: &Rivals, fusion: Fusion, microseconds: Option<f64>) {
        let choice = if fusion == Fusion::Split {
            SPLIT
        } else {
            RESIDENT
        };
        let entry = Entry {
            key: rivals.key.clone(),
            ..self.entry(&rivals.problem, choice.to_owned(), microseconds)
        };
        self.store.write(|database| database.put_entry(&entry));
    }
}
