//! The set-up for one matrix, and its solves.

use std::fmt;
use std::ops::ControlFlow;

use vcl::{Csr, Program, Vector};

use crate::choice::{self, Facts, acts_symmetrically};
use crate::entries;
use crate::error::{Error, Result};
use crate::iteration::Iteration;
use crate::linear::Linear;
use crate::operator::{Action, Operator};
use crate::options::{Method, Options, Preconditioner};
use crate::preconditioners::{self, Source};
use crate::real::Real;
use crate::report::{Outcome, Progress, Report};
use crate::routine::System;

/// A method and a preconditioner, set up for one matrix and ready for any number of right sides.
///
/// It keeps the matrix's memory alive without borrowing it. If the matrix's values are changed in
/// place, later solves are for the new values, with the old preconditioner until [`Solver::update`].
pub struct Solver<T> {
    options: Options,
    matrix: Operator<T>,
    facts: Facts,
    /// It is kept so that a failed choice can fall back on Jacobi.
    diagonal: Vec<f64>,
    method: Method,
    /// The preconditioner, and its kind unless it is the user's.
    inverse: Operator<T>,
    kind: Option<Preconditioner>,
    reason: String,
    iteration: Iteration<T>,
}

impl<T: Real> Solver<T> {
    /// Checks the matrix, picks what the options leave open, and makes the preconditioner.
    pub fn new(a: &(impl Linear<T> + ?Sized), options: Options) -> Result<Self> {
        Self::set_up(a, None, options)
    }

    /// The same with a preconditioner of your own, whose product approximates that of `a`'s inverse.
    pub fn with_preconditioner(
        a: &(impl Linear<T> + ?Sized),
        preconditioner: &(impl Linear<T> + ?Sized),
        options: Options,
    ) -> Result<Self> {
        Self::set_up(a, Some(preconditioner.operator()?), options)
    }

    /// Sets up for a matrix with new values, keeping the options and a preconditioner of your own.
    /// Kernels are not compiled again for sizes that they already serve.
    pub fn update(&mut self, a: &(impl Linear<T> + ?Sized)) -> Result<()> {
        let own = self.kind.is_none().then(|| self.inverse.clone());
        *self = Self::set_up(a, own, self.options.clone())?;
        Ok(())
    }

    fn set_up(
        a: &(impl Linear<T> + ?Sized),
        own: Option<Operator<T>>,
        options: Options,
    ) -> Result<Self> {
        let matrix = a.operator()?;
        let team = &matrix.team;
        let identity = Operator::new(&matrix.device, matrix.rows, Action::Identity);
        let block = team.agree(admit(a, &matrix, own.as_ref(), &options))?;
        let diagonal = block.as_ref().map(entries::diagonal).unwrap_or_default();

        let system = System {
            matrix: &matrix,
            preconditioner: own.as_ref().unwrap_or(&identity),
        };
        let facts = match (options.method, options.preconditioner, &block) {
            // Nothing is left that the facts could decide.
            (Some(_), Some(_), _) | (Some(_), _, None) => Facts::default(),
            (.., None) => Facts::of_operator(acts_symmetrically("A", system)?),
            (.., Some(block)) => {
                let is_symmetric = team.is_alone() || acts_symmetrically("A", system)?;
                Facts::of_entries(block, &diagonal, is_symmetric, team)
            }
        };
        let (method, for_method) = match options.method {
            Some(method) => (method, AS_ASKED),
            None => choice::method(facts, own.is_none() || acts_symmetrically("M", system)?),
        };
        let mut reason = format!("The method is {method} because {for_method}.");

        let source = Source {
            matrix: &matrix,
            block: block.as_ref(),
            diagonal: &diagonal,
            is_symmetric: facts.is_symmetric,
            method,
            options: &options,
        };
        let (inverse, kind) = match (own, options.preconditioner) {
            (Some(own), _) => (own, None),
            (None, Some(kind)) => {
                reason += &format!(" The preconditioner is {kind} because {AS_ASKED}.");
                (preconditioners::build(kind, source)?, Some(kind))
            }
            (None, None) => {
                let (mut kind, why) = choice::preconditioner(facts, method, &options);
                let (inverse, why) = match preconditioners::build(kind, source) {
                    Err(error @ (Error::Preconditioner { .. } | Error::Elsewhere { .. })) => {
                        kind = facts.plainest();
                        (preconditioners::build(kind, source)?, error.to_string())
                    }
                    built => (built?, why.into()),
                };
                reason += &format!(" The preconditioner is {kind} because {why}.");
                (inverse, Some(kind))
            }
        };
        let system = System {
            matrix: &matrix,
            preconditioner: &inverse,
        };
        let iteration = team.agree(Iteration::new(method, options.restart, system))?;
        Ok(Self {
            options,
            matrix,
            facts,
            diagonal,
            method,
            inverse,
            kind,
            reason,
            iteration,
        })
    }

    /// Solves `A * x = b`, starting from the guess in `x`.
    ///
    /// Not converging is no error, so look at the report. After an error in the input, `x` is as it was.
    pub fn solve(&mut self, b: &Vector<T>, x: &mut Vector<T>) -> Result<Report> {
        self.solve_with(b, x, |_| ControlFlow::Continue(()))
    }

    /// The same, calling `observe` at each check of the true residual, which comes every 8 to 128
    /// iterations or every cycle of GMRES. It may interrupt the solve.
    pub fn solve_with(
        &mut self,
        b: &Vector<T>,
        x: &mut Vector<T>,
        mut observe: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Report> {
        let fits = self
            .fits(b, "the right side")
            .and_then(|()| self.fits(x, "the guess"));
        self.matrix.team.agree(fits)?;
        let (limit, mut history) = (self.options.limit(self.matrix.team.rows), Vec::new());
        loop {
            let made = history.len().saturating_sub(1);
            // A method that has a successor leaves it half of the iterations.
            let share = match self.successor(Outcome::IterationLimit) {
                Some(_) => (limit - made).div_ceil(2),
                None => limit - made,
            };
            let mut observe = |progress: Progress| {
                observe(Progress {
                    iterations: made + progress.iterations,
                    limit,
                    ..progress
                })
            };
            let report =
                self.iteration
                    .solve(b, x, (self.options.tolerance, share), &mut observe)?;
            history.extend(&report.history[history.len().min(1)..]);
            let iterations = made + report.iterations;
            match self
                .successor(report.outcome)
                .filter(|_| iterations < limit)
            {
                Some(next) => self.switch(next, report.outcome)?,
                None => {
                    return Ok(Report {
                        iterations,
                        history,
                        ..report
                    });
                }
            }
        }
    }

    fn fits(&self, vector: &Vector<T>, name: &str) -> Result<()> {
        let (rows, device) = (self.matrix.rows, &self.matrix.device);
        let fault = if vector.len() != rows {
            format!(
                "{name} has {} elements, and the matrix has {rows} rows",
                vector.len()
            )
        } else if vector.device() != device {
            format!(
                "{name} is on {}, and the matrix is on {}",
                vector.device().id(),
                device.id()
            )
        } else {
            return Ok(());
        };
        Err(Error::Input(fault))
    }

    fn successor(&self, outcome: Outcome) -> Option<(Method, Option<Preconditioner>)> {
        choice::fallback((self.method, self.kind), outcome, self.facts, &self.options)
    }

    fn switch(
        &mut self,
        (method, kind): (Method, Option<Preconditioner>),
        outcome: Outcome,
    ) -> Result<()> {
        let source = Source {
            matrix: &self.matrix,
            block: None,
            diagonal: &self.diagonal,
            is_symmetric: self.facts.is_symmetric,
            method,
            options: &self.options,
        };
        let inverse = match kind {
            Some(plain @ (Preconditioner::None | Preconditioner::Jacobi)) => {
                preconditioners::build(plain, source)?
            }
            _ => self.inverse.clone(),
        };
        let system = System {
            matrix: &self.matrix,
            preconditioner: &inverse,
        };
        self.iteration =
            self.matrix
                .team
                .agree(Iteration::new(method, self.options.restart, system))?;
        let with = kind
            .filter(|_| kind != self.kind)
            .map(|kind| format!(", and the preconditioner {kind}"));
        self.reason += &format!(
            " Then {} stopped because {outcome}, so the method is now {method}{}.",
            self.method,
            with.unwrap_or_default()
        );
        (self.method, self.kind, self.inverse) = (method, kind, inverse);
        Ok(())
    }

    /// The method in use. One that was picked may have given way to another during a solve.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The preconditioner in use, or `None` for one of your own.
    pub fn preconditioner(&self) -> Option<Preconditioner> {
        self.kind
    }

    /// Why those are in use, in a few sentences.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The program that iterates, to be explained, printed or tuned. There are several if the host
    /// has a part in each iteration, or GMRES runs its cycle in stages.
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.iteration.programs()
    }
}

const AS_ASKED: &str = "that was asked for";

/// Checks the options, the user's preconditioner and the matrix's entries, and gives those.
fn admit<T: Real>(
    a: &(impl Linear<T> + ?Sized),
    matrix: &Operator<T>,
    own: Option<&Operator<T>>,
    options: &Options,
) -> Result<Option<Csr<T>>> {
    let refuse = |message| Err(Error::Input(message));
    let rows = matrix.rows;
    options.check(rows)?;
    if let Some(own) = own {
        if let Some(kind) = options.preconditioner {
            return refuse(format!(
                "two preconditioners are given: your own, and {kind} in the options"
            ));
        } else if (own.rows, &own.device) != (rows, &matrix.device) {
            return refuse(format!(
                "the preconditioner has {} rows on {}, and the matrix has {rows} on {}",
                own.rows,
                own.device.id(),
                matrix.device.id()
            ));
        }
    }
    let Some(block) = a.entries()? else {
        return Ok(None);
    };
    if [block.rows(), block.cols()] != [rows; 2] {
        return refuse(format!(
            "the entries form a {}x{} matrix, and the operator has {rows} rows",
            block.rows(),
            block.cols()
        ));
    }
    entries::check_finite(&block, [matrix.team.first_row; 2])?;
    Ok(Some(block))
}

impl<T> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Solver");
        fields
            .field("matrix", &self.matrix)
            .field("method", &self.method);
        fields
            .field("preconditioner", &self.kind)
            .finish_non_exhaustive()
    }
}
