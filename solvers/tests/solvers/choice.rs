//! What is picked when the options name nothing.

use vcl::Device;
use vcl_solvers::Method::{Bicgstab, Cg, Gmres, Minres};
use vcl_solvers::Preconditioner::{self, Amg, Ilu0, Jacobi};
use vcl_solvers::{Options, Result};

use crate::support::*;

#[test]
fn the_choice_suits_the_matrix_and_says_why() -> Result<()> {
    let saddle = rows([[2.0, 0.0, 1.0], [0.0, 2.0, 1.0], [1.0, 1.0, 0.0]]);
    for (a, choice, because) in [
        (poisson(&[100, 100]), (Cg, Amg), "large and sparse"),
        (
            poisson(&[10, 10]).map(|value| -value),
            (Cg, Jacobi),
            "too small",
        ),
        (grid(&[10, 10], 1e-16, 4.0), (Cg, Jacobi), "dominates"),
        (saddle, (Minres, Preconditioner::None), "it is not definite"),
        (grid(&[10, 10], 0.5, 0.0), (Bicgstab, Ilu0), "not symmetric"),
        (
            grid(&[100, 100], 0.05, 0.0),
            (Bicgstab, Jacobi),
            "no row outweighs",
        ),
        // These give way to a second choice.
        (
            grid(&[10, 10], 0.0, -0.7),
            (Minres, Jacobi),
            "cg stopped because the matrix or its preconditioner is indefinite",
        ),
        (
            rows([[0.0, 1.0], [-1.0, 0.0]]),
            (Gmres, Preconditioner::None),
            "row 0 has a zero pivot",
        ),
    ] {
        let solved = solve(&Device::host(), &a, &noise(a.rows()), Options::default())?;
        assert!(solved.report.converged() && solved.reason.contains(because));
        assert_eq!(solved.choice, (choice.0, Some(choice.1)));
    }
    Ok(())
}

#[test]
fn names_are_printed_as_they_are_parsed() {
    for &preconditioner in Preconditioner::ALL {
        assert_eq!(preconditioner.to_string().parse(), Ok(preconditioner));
    }
    let error = "lu".parse::<vcl_solvers::Method>().unwrap_err().to_string();
    assert_eq!(
        error,
        "`lu` is not a method: use one of cg, minres, bicgstab, gmres"
    );
}
