//! What a solve says of itself.

use std::fmt;

/// Why a solve ended. With any outcome, `x` is finite, and has the least true residual of the guess
/// and the iterates that were checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The residual, recomputed from `x`, is within the tolerance.
    Converged,
    /// The method met a zero divisor, and starting it afresh did not help.
    Breakdown,
    /// The true residual stopped falling: the tolerance is beyond the type's precision, the system
    /// has no solution, or GMRES restarts too soon.
    Stagnation,
    /// CG found that the matrix is not definite, or CG or MINRES that the preconditioner is not.
    Indefinite,
    /// A NaN or an infinity arose.
    NotFinite,
    /// It made as many iterations as it may.
    IterationLimit,
    /// The observer asked it to stop.
    Interrupted,
}

impl Outcome {
    /// A name for other programs to read, such as `iteration-limit`.
    pub const fn name(self) -> &'static str {
        self.spellings().0
    }

    const fn spellings(self) -> (&'static str, &'static str) {
        match self {
            Self::Converged => ("converged", "converged"),
            Self::Breakdown => ("breakdown", "the method broke down"),
            Self::Stagnation => ("stagnation", "the residual stagnated"),
            Self::Indefinite => (
                "indefinite",
                "the matrix or its preconditioner is indefinite",
            ),
            Self::NotFinite => ("not-finite", "a NaN or an infinity arose"),
            Self::IterationLimit => ("iteration-limit", "the iteration limit was reached"),
            Self::Interrupted => ("interrupted", "it was interrupted"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.spellings().1)
    }
}

/// The result of one solve. Residuals are 2-norms, relative to that of `b`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use = "the solve may not have converged"]
pub struct Report {
    /// Why it ended.
    pub outcome: Outcome,
    /// How many it made. For GMRES these are the steps of all cycles.
    pub iterations: usize,
    /// That of the `x` that was returned, recomputed.
    pub residual: f64,
    /// The guess's residual, and then the method's own estimate after each iteration.
    pub history: Vec<f64>,
}

impl Report {
    /// Whether the true residual is within the tolerance.
    pub fn converged(&self) -> bool {
        self.outcome == Outcome::Converged
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (outcome, count, residual) = (self.outcome, self.iterations, self.residual);
        let plural = if count == 1 { "" } else { "s" };
        write!(
            f,
            "{outcome} after {count} iteration{plural}, with a residual of {residual:.2e}"
        )
    }
}

/// Where a solve stands at one of its checks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Those made so far.
    pub iterations: usize,
    /// The most that it may make.
    pub limit: usize,
    /// The true residual of the present iterate, relative to `b`.
    pub residual: f64,
}
