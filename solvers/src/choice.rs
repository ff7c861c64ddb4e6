//! Picks a method and a preconditioner that suit a matrix, and says why.

use rayon::prelude::*;
use vcl::Csr;

use crate::entries::{asymmetry, each_row, row};
use crate::error::Result;
use crate::options::{Method, Options, Preconditioner};
use crate::real::{Real, epsilon};
use crate::report::Outcome;
use crate::routine::{Routine, System};
use crate::team::Team;
use crate::workspace::Workspace;

/// Below this many rows, a solve with Jacobi costs less than setting up anything better.
const LARGE_ROWS: usize = 10_000;
/// Where no row's other entries come to this share of its diagonal, Jacobi leaves a condition
/// number under 20.
const DOMINANCE: f64 = 0.9;
/// Multigrid's aggregates and incomplete factors need rows that are no longer than this on average.
const SPARSE_ROW: usize = 200;

/// What is known of a matrix.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    pub has_entries: bool,
    pub is_symmetric: bool,
    /// Whether every entry of its diagonal has a finite reciprocal.
    pub has_diagonal: bool,
    /// Whether its diagonal has one sign, and no 2 x 2 principal minor is negative.
    pub may_be_definite: bool,
    pub is_dominant: bool,
    /// Whether no row's other entries outweigh its diagonal.
    pub is_weakly_dominant: bool,
    pub is_sparse: bool,
    pub is_large: bool,
}

impl Facts {
    pub fn of_operator(is_symmetric: bool) -> Self {
        Self {
            is_symmetric,
            may_be_definite: true,
            ..Self::default()
        }
    }

    /// `a` is this process's diagonal block, and `is_symmetric` says whether the rest is symmetric.
    pub fn of_entries<T: Real>(
        a: &Csr<T>,
        diagonal: &[f64],
        is_symmetric: bool,
        team: &Team,
    ) -> Self {
        let others = |i: usize| row(a, i).filter(move |&(j, _)| j != i);
        let minors_hold = |i: usize| {
            others(i).all(|(j, value)| (value / diagonal[i]) * (value / diagonal[j]) <= 1.0 + 1e-6)
        };
        let dominates = |i: usize, share: f64| {
            others(i).map(|(_, value)| value.abs()).sum::<f64>() < share * diagonal[i].abs()
        };
        let [
            is_symmetric,
            has_diagonal,
            positive,
            negative,
            minors_hold,
            is_dominant,
            is_weakly_dominant,
            is_sparse,
        ] = team.all([
            is_symmetric && asymmetry(a, diagonal).is_none(),
            diagonal
                .par_iter()
                .all(|value| T::from_f64(value.recip()).to_f64().is_finite()),
            diagonal.par_iter().all(|&value| value > 0.0),
            diagonal.par_iter().all(|&value| value < 0.0),
            each_row(a.rows()).all(minors_hold),
            each_row(a.rows()).all(|i| dominates(i, DOMINANCE)),
            each_row(a.rows()).all(|i| dominates(i, 1.0 + 1e-6)),
            a.nnz() <= SPARSE_ROW * a.rows(),
        ]);
        Self {
            has_entries: true,
            is_symmetric,
            has_diagonal,
            may_be_definite: (positive || negative) && minors_hold,
            is_dominant,
            is_weakly_dominant,
            is_sparse,
            is_large: team.rows >= LARGE_ROWS,
        }
    }

    /// The cheapest preconditioner that the matrix has.
    pub fn plainest(self) -> Preconditioner {
        if self.has_diagonal {
            Preconditioner::Jacobi
        } else {
            Preconditioner::None
        }
    }
}

/// Whether `dot(u, F(v))` is `dot(v, F(u))` for two random vectors, where `role` names `F`.
pub(crate) fn acts_symmetrically<T: Real>(role: &str, system: System<'_, T>) -> Result<bool> {
    let (matrix, team) = (system.matrix, &system.matrix.team);
    let mut workspace = Workspace::new(&matrix.device);
    workspace.add_vectors("u v fu fv", matrix.rows)?;
    workspace.add_scalars("uv vu size")?;
    let mut random = fastrand::Rng::with_seed(team.first_row as u64);
    for name in ["u", "v"] {
        let noise: Vec<_> = (0..matrix.rows).map(|_| random.f64() - 0.5).collect();
        workspace.write(name, &noise)?;
    }
    let text = format!(
        "fu = {role}(u);
        fv = {role}(v);
        uv = dot(u, fv);
        vu = dot(v, fu);
        size = norm_2(fu);"
    );
    Routine::new(&text, system, &workspace)?.run(&mut workspace)?;
    let [uv, vu, size] = ["uv", "vu", "size"].map(|name| workspace.read(name));
    Ok(team.all([(uv?[0] - vu?[0]).abs() <= 64.0 * epsilon::<T>() * size?[0]])[0])
}

/// The method to start with, and why. `preconditions_symmetrically` is false for a user's
/// preconditioner that is not symmetric.
pub(crate) fn method(facts: Facts, preconditions_symmetrically: bool) -> (Method, &'static str) {
    match facts {
        Facts {
            is_symmetric: false,
            has_entries: false,
            ..
        } => (Method::Bicgstab, "the operator is not symmetric"),
        Facts {
            is_symmetric: false,
            ..
        } => (Method::Bicgstab, "the matrix is not symmetric"),
        _ if !preconditions_symmetrically => {
            (Method::Bicgstab, "the preconditioner is not symmetric")
        }
        Facts {
            has_entries: false, ..
        } => (Method::Cg, "the operator is symmetric, and may be definite"),
        Facts {
            may_be_definite: true,
            ..
        } => (
            Method::Cg,
            "the matrix is symmetric, and its entries allow it to be definite",
        ),
        _ => (
            Method::Minres,
            "the matrix is symmetric, and its entries show that it is not definite",
        ),
    }
}

/// The preconditioner to start with, and why.
pub(crate) fn preconditioner(
    facts: Facts,
    method: Method,
    options: &Options,
) -> (Preconditioner, &'static str) {
    let is_definite = facts.is_symmetric && facts.may_be_definite;
    let needs_symmetry = matches!(method, Method::Cg | Method::Minres);
    if !facts.has_entries {
        (
            Preconditioner::None,
            "the operator has no entries to make one from",
        )
    } else if facts.is_dominant {
        (Preconditioner::Jacobi, "the diagonal dominates every row")
    } else if is_definite && facts.is_sparse && !options.near_null.is_empty() {
        (Preconditioner::Amg, "near-null vectors are given")
    } else if is_definite && facts.is_sparse && facts.is_large {
        (
            Preconditioner::Amg,
            "the matrix is large and sparse, and its diagonal does not dominate",
        )
    } else if facts.is_large && facts.is_weakly_dominant {
        (
            Preconditioner::Jacobi,
            "no row outweighs its diagonal, and triangular solves of this size are slow",
        )
    } else if !is_definite && !needs_symmetry && facts.is_sparse {
        (
            Preconditioner::Ilu0,
            "the matrix is sparse, and its diagonal does not dominate",
        )
    } else if !facts.has_diagonal {
        (Preconditioner::None, "the diagonal has zeros")
    } else if !facts.is_sparse {
        (
            Preconditioner::Jacobi,
            "the matrix is too dense for anything more to pay",
        )
    } else if is_definite {
        (
            Preconditioner::Jacobi,
            "the matrix is too small for multigrid to pay",
        )
    } else {
        (
            Preconditioner::Jacobi,
            "the method needs one that is symmetric and definite",
        )
    }
}

/// What to try after a method and a preconditioner have failed, changing only what `options` leave
/// open. A preconditioner of `None` is the user's own.
pub(crate) fn fallback(
    (method, preconditioner): (Method, Option<Preconditioner>),
    outcome: Outcome,
    facts: Facts,
    options: &Options,
) -> Option<(Method, Option<Preconditioner>)> {
    use Outcome::{Breakdown, Indefinite, IterationLimit, NotFinite, Stagnation};
    let plainer = match (options.preconditioner, preconditioner) {
        (None, Some(_)) => Some(facts.plainest()),
        _ => preconditioner,
    };
    let next = match (method, outcome) {
        _ if options.method.is_some() => {
            let blames_it = matches!(outcome, Breakdown | Indefinite | NotFinite)
                || outcome == Stagnation && method == Method::Gmres;
            blames_it.then_some((method, plainer))?
        }
        (Method::Cg, Breakdown | Indefinite | NotFinite) => (Method::Minres, plainer),
        (Method::Minres, Indefinite) => (Method::Gmres, preconditioner),
        (Method::Bicgstab, Breakdown | IterationLimit | NotFinite | Stagnation) => {
            (Method::Gmres, preconditioner)
        }
        (Method::Gmres, Breakdown | NotFinite | Stagnation) => (Method::Gmres, plainer),
        _ => return None,
    };
    (next != (method, preconditioner)).then_some(next)
}
