//! Small systems on which iterative solvers are known to go wrong.

use vcl_solvers::Method::{Bicgstab, Cg, Gmres, Minres};
use vcl_solvers::Preconditioner::{self, Amg, Ilu0, Jacobi};
use vcl_solvers::{Error, Method, Options, Outcome, Result};

use crate::support::{
    assert_near, devices, options, quick_devices, rows, solve, solve_from, sparse,
};

fn plain(method: Method) -> Options {
    options(method, Preconditioner::None)
}

#[test]
fn a_right_guess_and_a_zero_right_side_need_no_iteration() -> Result<()> {
    let a = rows([[4.0, 1.0], [2.0, 3.0]]);
    for device in devices() {
        for &method in Method::ALL {
            for (b, x) in [([6.0, 8.0], [1.0, 2.0]), ([0.0; 2], [0.0; 2])] {
                let solved = solve_from::<f64>(device, &a, &b, &[1.0, 2.0], plain(method))?;
                assert!(solved.report.converged());
                assert_eq!((solved.report.history, solved.x), (vec![0.0], x.into()));
            }
        }
    }
    Ok(())
}

#[test]
fn a_rotation_breaks_bicgstab_and_not_gmres() -> Result<()> {
    let (a, b) = (rows([[0.0, 1.0], [-1.0, 0.0]]), [1.0, 0.0]);
    for device in devices() {
        assert_eq!(
            solve(device, &a, &b, plain(Bicgstab))?.report.outcome,
            Outcome::Breakdown
        );
        assert_near(&solve(device, &a, &b, plain(Gmres))?.x, &[0.0, 1.0]);
    }
    Ok(())
}

#[test]
fn a_stall_is_not_called_success() -> Result<()> {
    let (a, b) = (
        sparse(4, (0..4).map(|j| ((j + 1) % 4, j, 1.0))),
        [1.0, 0.0, 0.0, 0.0],
    );
    for device in devices() {
        let gmres = |restart| {
            solve(
                device,
                &a,
                &b,
                Options {
                    restart,
                    ..plain(Gmres)
                },
            )
        };
        assert_eq!(gmres(2)?.report.outcome, Outcome::Stagnation);
        assert_near(&gmres(4)?.x, &[0.0, 0.0, 0.0, 1.0]);
    }
    Ok(())
}

#[test]
fn a_system_with_no_solution_gets_its_least_residual() -> Result<()> {
    let (a, b) = (sparse(3, [(0, 0, 1.0), (1, 1, 2.0)]), [1.0, 2.0, 1.0]);
    for device in devices() {
        for method in [Gmres, Minres] {
            let solved = solve(device, &a, &b, plain(method))?;
            assert!(matches!(
                solved.report.outcome,
                Outcome::Breakdown | Outcome::Stagnation
            ));
            assert_near(&solved.x[..2], &[1.0, 1.0]);
        }
        for method in [Cg, Bicgstab] {
            assert!(!solve(device, &a, &b, plain(method))?.report.converged());
        }
    }
    Ok(())
}

#[test]
fn an_updated_residual_is_not_believed() -> Result<()> {
    let a = rows::<6>(std::array::from_fn(|i| {
        std::array::from_fn(|j| 1.0 / (i + j + 1) as f64)
    }));
    let b = [0.0, 0.0, 0.0, 0.0, 0.0, 1.0];
    let everywhere = devices().iter().map(|device| (device, Cg));
    let others =
        quick_devices().flat_map(|device| [Minres, Bicgstab, Gmres].map(|it| (device, it)));
    for (device, method) in everywhere.chain(others) {
        let options = Options {
            tolerance: 1e-6,
            ..plain(method)
        };
        assert!(
            !solve_from::<f32>(device, &a, &b, &[0.0; 6], options)?
                .report
                .converged()
        );
    }
    Ok(())
}

#[test]
fn a_missing_diagonal_entry_stops_jacobi_and_not_ilu() -> Result<()> {
    let (a, b) = (rows([[2.0, 1.0], [4.0, 0.0]]), [4.0, 4.0]);
    for device in devices() {
        let error = solve(device, &a, &b, options(Gmres, Jacobi)).unwrap_err();
        assert!(matches!(error, Error::Preconditioner { row: 1, .. }));
        assert!(
            error
                .to_string()
                .contains("row 1 has a zero or no entry on the diagonal")
        );
        assert_near(&solve(device, &a, &b, options(Gmres, Ilu0))?.x, &[1.0, 2.0]);
    }
    Ok(())
}

#[test]
fn multigrid_only_smooths_what_it_cannot_aggregate() -> Result<()> {
    let n = 100_000;
    let a = sparse(n, (0..n).map(|i| (i, i, i as f64 + 1.0)));
    for device in devices() {
        let report = solve(device, &a, &vec![1.0; n], options(Cg, Amg))?.report;
        assert_eq!((report.outcome, report.iterations), (Outcome::Converged, 1));
    }
    Ok(())
}

#[test]
fn reaching_the_answer_within_a_step_is_no_breakdown() -> Result<()> {
    let a = sparse(3, (0..3).map(|i| (i, i, 2.0)));
    for device in devices() {
        for &method in Method::ALL {
            let solved = solve(device, &a, &[2.0, 0.0, 0.0], plain(method))?;
            assert_eq!(
                (solved.report.outcome, solved.report.iterations),
                (Outcome::Converged, 1)
            );
            assert_near(&solved.x, &[1.0, 0.0, 0.0]);
        }
    }
    Ok(())
}

#[test]
fn cg_says_when_the_matrix_proves_indefinite() -> Result<()> {
    for device in devices() {
        for second in [-0.5, -1.0, -2.0] {
            let a = rows([[1.0, 0.0], [0.0, second]]);
            assert_eq!(
                solve(device, &a, &[1.0, 1.0], plain(Cg))?.report.outcome,
                Outcome::Indefinite
            );
            assert_near(
                &solve(device, &a, &[1.0, 1.0], plain(Minres))?.x,
                &[1.0, 1.0 / second],
            );
        }
    }
    Ok(())
}
