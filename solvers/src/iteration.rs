//! Runs one method with one preconditioner, and judges it by its true residual.
//!
//! The device iterates alone between checks. A check recomputes the residual from `x`, and reads
//! it back with the estimates since the last one. If the method has stopped short of the tolerance,
//! it starts afresh from that residual for as long as doing so helps.

use std::ops::ControlFlow;

use vcl::{ElementType, Scalar, Vector, vcl};

use crate::error::{Error, Result};
use crate::methods::gmres::{Cycle, stage_end};
use crate::methods::recurrence;
use crate::options::Method;
use crate::real::{Real, epsilon};
use crate::report::{Outcome, Progress, Report};
use crate::routine::{Routine, System};
use crate::team::Team;
use crate::workspace::Workspace;

/// Ends every step, which counts only if its estimate is finite. The values of `stop` are positions in [`STOPS`].
const JUDGE: &str = "
    let number = steps + 1;
    log[number] = estimate;
    steps += is_finite(estimate) as i32;
    stop = select(estimate <= goal, 1,
        select(!(is_finite(estimate) & is_finite(divisor)), 2,
        select(indefinite, 3,
        select(broken, 4,
        select(steps >= allowed, 5, 0)))));
";

/// Why the device stopped, as the outcome that it comes to if nothing else helps. An estimate that
/// has met the goal when the true residual has not is stagnation.
const STOPS: [Option<Outcome>; 6] = [
    None,
    Some(Outcome::Stagnation),
    Some(Outcome::NotFinite),
    Some(Outcome::Indefinite),
    Some(Outcome::Breakdown),
    Some(Outcome::IterationLimit),
];

const RESIDUAL: &str = "
    residual = A(x);
    residual = b - residual;
";

/// In `f32`, the residual of a wrong answer can round to 0.
const WIDE_RESIDUAL: &str = "residual = (b as f64 - (A_matrix as f64) * (x as f64)) as f32;";

/// A fresh start must at least halve the best residual so far, or it counts as one of this many.
const FRUITLESS_STARTS: usize = 3;

/// The share of the largest pivot below which MINRES and GMRES take one for 0. It is well above
/// rounding, since dividing by noise ruins `x`, and a false alarm costs only a fresh start.
fn negligible<T: Real>() -> f64 {
    epsilon::<T>().powf(0.75)
}

pub(crate) type Observer<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

pub(crate) struct Iteration<T> {
    workspace: Workspace<T>,
    start: Routine<T>,
    /// Loops that follow each other until one of them stops.
    steps: Vec<Routine<T>>,
    confirmation: Option<Routine<T>>,
    cycle: Option<Cycle<T>>,
    measure: Routine<T>,
    check: Routine<T>,
    keep: Routine<T>,
    /// The steps that the device has made since the last check, and the most that it may make.
    taken: Scalar<i32>,
    allowed: Scalar<i32>,
    interval: usize,
    team: Team,
    is_matrix: bool,
}

/// What a check finds.
struct Check {
    norm: f64,
    stop: Option<Outcome>,
    /// One for each step since the last check, relative to the residual at the method's start.
    estimates: Vec<f64>,
}

/// The iterations between checks. A check costs about one plain iteration and a wait for the
/// device, so light and small systems go longest without one.
fn interval<T: Real>(system: System<'_, T>) -> usize {
    let weight = system.matrix.weight() + system.preconditioner.weight();
    let brief = (1 << 25) / (weight * system.matrix.team.rows).max(1);
    brief.max(64 / weight.max(1)).clamp(8, 128)
}

impl<T: Real> Iteration<T> {
    pub fn new(method: Method, restart: usize, system: System<'_, T>) -> Result<Self> {
        let (matrix, recurrence) = (system.matrix, recurrence(method));
        let (device, team) = (&matrix.device, matrix.team.clone());
        let interval = match method {
            Method::Gmres => restart.min(team.rows).max(1),
            _ => team.leading(&[interval(system) as f64])[0] as usize,
        };
        let mut workspace = Workspace::new(device);
        for names in ["b x best residual", recurrence.vectors] {
            workspace.add_vectors(names, matrix.rows)?;
        }
        for names in ["scale goal stop norm spoilt", recurrence.scalars] {
            workspace.add_scalars(names)?;
        }
        // It has each step's estimate, by the step's number from 1, and then what a check finds.
        workspace.add_vectors("log", interval + 4)?;
        let allowed = Scalar::new(device, 0)?;
        workspace.bind("allowed", &allowed);
        let mut taken = Scalar::new(device, 0)?;
        workspace.bind("steps", &mut taken);
        workspace.bind("negligible", T::from_f64(negligible::<T>()));
        workspace.bind("last_slot", interval);
        let cycle = (method == Method::Gmres).then(|| Cycle::new(interval, system, &mut workspace));

        let is_matrix = matrix.matrix.is_some();
        let widens = T::TYPE == ElementType::F32 && device.supports(ElementType::F64);
        let residual = if is_matrix && widens && team.is_alone() {
            WIDE_RESIDUAL
        } else {
            RESIDUAL
        };
        let check = format!(
            "{residual}
            norm = norm_2(residual);
            spoilt = dot(x, x - x);
            log[last_slot + 1] = norm + spoilt;
            log[last_slot + 2] = stop;
            log[last_slot + 3] = steps as {};
            steps = 0;",
            T::TYPE
        );
        let (step, mut steps, mut begun) = ([recurrence.step, JUDGE].concat(), Vec::new(), 0);
        while begun < interval {
            let end = if cycle.is_some() {
                stage_end(begun, team.rows).min(interval)
            } else {
                interval
            };
            workspace.bind("rows", end);
            steps.push(Routine::repeating(end - begun, &step, system, &workspace)?);
            begun = end;
        }
        let routine = |text: &str| Routine::new(text, system, &workspace);
        Ok(Self {
            start: routine(recurrence.start)?,
            steps,
            confirmation: recurrence.confirmation.map(routine).transpose()?,
            cycle: cycle.transpose()?,
            measure: routine("norm = norm_2(b);")?,
            check: routine(&check)?,
            keep: routine("best = x;")?,
            workspace,
            taken,
            allowed,
            interval,
            team,
            is_matrix,
        })
    }

    /// The programs that iterate.
    pub fn programs(&self) -> impl Iterator<Item = &vcl::Program> {
        self.steps.iter().flat_map(Routine::programs)
    }

    /// Improves `x` by at most `limit` iterations.
    pub fn solve(
        &mut self,
        b: &Vector<T>,
        x: &mut Vector<T>,
        (tolerance, limit): (f64, usize),
        observe: Observer<'_>,
    ) -> Result<Report> {
        vcl!({ self.workspace.vector("b") } = b)?;
        vcl!({ self.workspace.vector("x") } = x)?;
        self.measure.run(&mut self.workspace)?;
        let (size, first) = (self.workspace.read("norm")?[0], self.check()?.norm);
        if !(size.is_finite() && first.is_finite()) {
            let fault = self.find_fault(size);
            self.team.agree(fault)?;
        }
        if size == 0.0 {
            vcl!(x = 0)?;
            return Ok(Report {
                outcome: Outcome::Converged,
                iterations: 0,
                residual: 0.0,
                history: vec![0.0],
            });
        }
        let mut run = Run {
            size,
            goal: tolerance * size,
            limit,
            norm: first,
            best: first,
            history: vec![first / size],
            observe,
        };
        self.keep.run(&mut self.workspace)?;
        let outcome = self.converge(&mut run)?;
        vcl!(x = { self.workspace.vector("best") })?;
        Ok(Report {
            outcome,
            iterations: run.iterations(),
            residual: run.best / size,
            history: run.history,
        })
    }

    /// Names what made the first residual or the norm of `b` other than finite. An operator of the
    /// user's that did so is no error, but an outcome.
    fn find_fault(&self, size: f64) -> Result<()> {
        let named = [
            ("b", "the right side"),
            ("x", "the guess"),
            ("residual", "`b - A * x`"),
        ];
        let mut places = Vec::new();
        for (name, words) in &named[..2 + usize::from(self.is_matrix)] {
            let values = self.workspace.read(name)?;
            let row = values.iter().position(|value| !value.is_finite());
            places.push(row.map(|row| {
                format!(
                    "{words} has {} in row {}",
                    values[row],
                    self.team.first_row + row
                )
            }));
        }
        // The first fault causes the others, even in other processes.
        let [sound_input] = self.team.all([places[..2].iter().all(Option::is_none)]);
        let overflow = (sound_input && !size.is_finite())
            .then(|| format!("the norm of the right side overflows {}", T::TYPE));
        places.truncate(if sound_input { 3 } else { 2 });
        places
            .into_iter()
            .flatten()
            .chain(overflow)
            .next()
            .map_or(Ok(()), |place| Err(Error::Input(place)))
    }

    fn check(&mut self) -> Result<Check> {
        self.check.run(&mut self.workspace)?;
        let log = self.team.leading(&self.workspace.read("log")?);
        let [norm, stop, steps] = [1, 2, 3].map(|at| log[self.interval + at]);
        Ok(Check {
            norm,
            stop: STOPS[stop as usize],
            estimates: log[1..][..steps.max(0.0) as usize].to_vec(),
        })
    }

    /// Starts the method again and again.
    fn converge(&mut self, run: &mut Run<'_>) -> Result<Outcome> {
        let (mut fruitless, mut aim) = (0, run.goal);
        if let Some(outcome) = run.verdict() {
            return Ok(outcome);
        }
        loop {
            let (before, best) = (run.norm, run.best);
            let stop = self.attempt(run, aim)?;
            let outcome = match (run.verdict(), stop) {
                (Some(Outcome::IterationLimit), Some(Outcome::Indefinite | Outcome::NotFinite))
                | (None, _) => stop,
                (Some(verdict), _) => return Ok(verdict),
            };
            match outcome {
                // A whole cycle of GMRES that gains nothing would only be repeated.
                None if run.norm > before * (1.0 - epsilon::<T>().sqrt()) => {
                    return Ok(Outcome::Stagnation);
                }
                None => {}
                Some(outcome @ (Outcome::Stagnation | Outcome::Breakdown)) => {
                    fruitless += usize::from(run.best > 0.5 * best);
                    if fruitless == FRUITLESS_STARTS || run.norm == before {
                        return Ok(outcome);
                    }
                    // The estimate ran ahead of the truth, so the next start leaves a margin.
                    if outcome == Outcome::Stagnation {
                        aim = 0.5 * run.goal;
                    }
                }
                Some(outcome) => return Ok(outcome),
            }
        }
    }

    /// Iterates from the latest residual until the estimate is within `aim`, the method stops, the
    /// solve is decided, or a cycle ends.
    fn attempt(&mut self, run: &mut Run<'_>, aim: f64) -> Result<Option<Outcome>> {
        let scale = run.norm;
        self.workspace.write("scale", &[scale])?;
        // An estimate says nothing once it has fallen by all of the type's digits.
        self.workspace
            .write("goal", &[(aim / scale).max(epsilon::<T>())])?;
        self.start.run(&mut self.workspace)?;
        loop {
            let (before, left) = (run.norm, run.limit - run.iterations());
            self.allowed.set(left.min(self.interval + 1) as i32)?;
            self.advance()?;
            let Check {
                norm,
                stop,
                estimates,
            } = self.check()?;
            run.history.extend(
                estimates
                    .iter()
                    .map(|estimate| estimate * (scale / run.size)),
            );
            run.norm = norm;
            if norm < run.best {
                run.best = norm;
                self.keep.run(&mut self.workspace)?;
            }
            let progress = Progress {
                iterations: run.iterations(),
                limit: run.limit,
                residual: norm / run.size,
            };
            let [goes_on] = self.team.all([(run.observe)(progress).is_continue()]);
            return Ok(match stop {
                Some(Outcome::Indefinite) if !self.confirm()? => Some(Outcome::Breakdown),
                Some(Outcome::Indefinite | Outcome::NotFinite) => stop,
                _ if !goes_on => Some(Outcome::Interrupted),
                None if run.verdict().is_some() || self.cycle.is_some() => None,
                None if (norm - before).abs() <= epsilon::<T>() * norm => Some(Outcome::Stagnation),
                // An iterate this far off has lost all that the best one knew.
                None if norm * epsilon::<T>() > run.best => Some(Outcome::Breakdown),
                None => continue,
                Some(_) => stop,
            });
        }
    }

    /// Iterates until the next check is due, or the method stops.
    fn advance(&mut self) -> Result<()> {
        for (stage, steps) in self.steps.iter().enumerate() {
            if stage > 0 && self.team.leading(&self.workspace.read("stop")?) != [0.0] {
                break;
            }
            steps.run(&mut self.workspace)?;
        }
        let Some(cycle) = &self.cycle else {
            return Ok(());
        };
        let steps = self.team.leading(&[self.taken.get()?.into()])[0] as usize;
        cycle.finish(steps, negligible::<T>(), &mut self.workspace)
    }

    fn confirm(&mut self) -> Result<bool> {
        let Some(confirmation) = &self.confirmation else {
            return Ok(true);
        };
        confirmation.run(&mut self.workspace)?;
        Ok(self.team.leading(&self.workspace.read("stop")?) != [0.0])
    }
}

/// One solve so far. Its norms are absolute, but for those in its history.
struct Run<'a> {
    /// The norm of `b`.
    size: f64,
    goal: f64,
    limit: usize,
    /// The true residuals of the latest iterate, and of the best.
    norm: f64,
    best: f64,
    history: Vec<f64>,
    observe: Observer<'a>,
}

impl Run<'_> {
    fn iterations(&self) -> usize {
        self.history.len() - 1
    }

    /// The outcome, if the latest check settles it whatever the method says.
    fn verdict(&self) -> Option<Outcome> {
        if self.norm <= self.goal {
            Some(Outcome::Converged)
        } else if !self.norm.is_finite() {
            Some(Outcome::NotFinite)
        } else {
            (self.iterations() >= self.limit).then_some(Outcome::IterationLimit)
        }
    }
}
