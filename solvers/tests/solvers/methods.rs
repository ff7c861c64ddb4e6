//! The methods, their outcomes and their costs.

use std::ops::ControlFlow;

use vcl::{Csr, SparseMatrix, Vector};
use vcl_solvers::Method::{Bicgstab, Cg, Gmres, Minres};
use vcl_solvers::Preconditioner::{self, Jacobi};
use vcl_solvers::{Method, Options, Outcome, Result, Solver};

use crate::support::*;

/// A matrix that suits the method, with an uneven diagonal.
fn suitable(method: Method) -> Csr<f64> {
    let a = match method {
        Cg => poisson(&[12, 12]),
        Minres => grid(&[12, 12], 0.0, -0.2),
        _ => grid(&[12, 12], 0.4, 0.0),
    };
    let scale = |i: usize| 1.0 + (i % 3) as f64 / 4.0;
    sparse(
        144,
        a.triplets()
            .map(|(i, j, value)| (i, j, scale(i) * value * scale(j))),
    )
}

#[test]
fn each_method_solves_in_both_types_and_its_history_is_the_residual() -> Result<()> {
    for device in quick_devices() {
        for (&method, preconditioner) in Method::ALL
            .iter()
            .flat_map(|it| [(it, Preconditioner::None), (it, Jacobi)])
        {
            let (a, options) = (suitable(method), options(method, preconditioner));
            let b = times(&a, &noise(144));
            let whole = solve(device, &a, &b, options.clone())?.report;
            assert!(whole.converged() && whole.iterations < 300);

            let cut = solve(
                device,
                &a,
                &b,
                Options {
                    max_iterations: Some(7),
                    ..options.clone()
                },
            )?
            .report;
            assert_eq!((cut.outcome, cut.iterations), (Outcome::IterationLimit, 7));
            assert_near(&cut.history, &whole.history[..8]);
            assert_near(&[cut.residual], &[cut.history[7]]);

            let options = Options {
                tolerance: 1e-5,
                ..options
            };
            assert!(
                solve_from::<f32>(device, &a, &b, &noise(144), options)?
                    .report
                    .converged()
            );
        }
    }
    Ok(())
}

#[test]
fn a_krylov_space_ends_after_as_many_steps_as_there_are_eigenvalues() -> Result<()> {
    let a = sparse(60, (0..60).map(|i| (i, i, 1.0 + (i % 5) as f64)));
    for device in devices() {
        for &method in Method::ALL {
            assert_eq!(
                iterations(device, &a, options(method, Preconditioner::None))?,
                5
            );
        }
    }
    Ok(())
}

#[test]
fn the_size_of_the_right_side_changes_nothing() -> Result<()> {
    for device in quick_devices() {
        for &method in Method::ALL {
            let (a, options) = (suitable(method), options(method, Jacobi));
            let run = |power| {
                let b = Vec::from_iter(noise(144).iter().map(|it| it * 2f64.powi(power)));
                solve(device, &a, &b, options.clone()).map(|solved| solved.report)
            };
            let usual = run(0)?.iterations;
            for report in [run(-800)?, run(800)?] {
                assert!(report.converged() && report.iterations.abs_diff(usual) <= 2);
            }
        }
    }
    Ok(())
}

#[test]
fn a_tolerance_beyond_the_type_ends_in_stagnation_close_to_the_answer() -> Result<()> {
    for device in quick_devices() {
        for &method in Method::ALL {
            let options = Options {
                tolerance: 0.0,
                max_iterations: Some(5000),
                ..options(method, Jacobi)
            };
            let report =
                solve_from::<f32>(device, &suitable(method), &noise(144), &[0.0; 144], options)?
                    .report;
            assert!(report.outcome == Outcome::Stagnation && report.residual < 1e-5);
        }
    }
    Ok(())
}

#[test]
fn an_observer_sees_true_residuals_and_can_interrupt() -> Result<()> {
    let (a, b) = (poisson(&[600]), noise(600));
    for device in quick_devices() {
        let mut solver = Solver::new(&SparseMatrix::new(device, &a)?, options(Minres, Jacobi))?;
        let (mut x, mut seen) = (Vector::zeros(device, 600)?, Vec::new());
        let report = solver.solve_with(&upload(device, &b), &mut x, |progress| {
            seen.push(progress);
            if seen.len() < 2 {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        assert_eq!(
            (report.outcome, report.iterations, seen[1].limit),
            (Outcome::Interrupted, seen[1].iterations, 6000)
        );
        assert_near(&[seen[1].residual], &[residual(&a, &b, &download(&x))]);
    }
    Ok(())
}

#[test]
fn a_solver_serves_new_right_sides_and_new_values() -> Result<()> {
    let (first, second) = (poisson(&[9, 9]), grid(&[9, 9], 0.0, 0.5));
    for device in quick_devices() {
        let mut matrix = SparseMatrix::new(device, &first)?;
        let mut solver = Solver::new(&matrix, options(Cg, Preconditioner::Amg))?;
        let iterations = |solver: &mut Solver<f64>, a: &Csr<f64>, b: &[f64]| -> Result<usize> {
            let mut x = Vector::zeros(device, 81)?;
            let report = solver.solve(&upload(device, b), &mut x)?;
            assert!(residual(a, b, &download(&x)) <= 1e-8);
            Ok(report.iterations)
        };
        assert_eq!(iterations(&mut solver, &first, &noise(81))?, 1);
        assert_eq!(iterations(&mut solver, &first, &[1.0; 81])?, 1);
        let fresh = upload::<f64>(device, second.values());
        vcl::vcl!(values(matrix) = fresh)?;
        assert!(iterations(&mut solver, &second, &noise(81))? > 1);
        solver.update(&matrix)?;
        assert_eq!(iterations(&mut solver, &second, &noise(81))?, 1);
    }
    Ok(())
}

#[test]
fn an_iteration_on_a_gpu_is_one_loop_of_few_kernels() -> Result<()> {
    let host = vcl::Device::host();
    for side in [128, 300] {
        let matrix = SparseMatrix::new(&host, &poisson(&[side, side]))?;
        for (method, most) in [(Cg, 3), (Minres, 8), (Bicgstab, 8), (Gmres, 10)] {
            let solver = Solver::new(&matrix, options(method, Jacobi))?;
            let [program] = solver.programs().collect::<Vec<_>>()[..] else {
                panic!("the host has a part in {method}");
            };
            // One more kernel clears the loop's flag.
            let kernels = program
                .source(vcl::Dialect::Cuda)?
                .matches("__global__")
                .count()
                - 1;
            assert!(kernels <= most, "{}", program.explain()?);
        }
    }
    Ok(())
}
