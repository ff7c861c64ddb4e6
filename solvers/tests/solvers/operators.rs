//! Dense matrices, and the user's own operators and preconditioners.

use vcl::{Device, Matrix, Vector, vcl};
use vcl_solvers::Method::{Bicgstab, Cg};
use vcl_solvers::{Error, Method, Operator, Options, Outcome, Preconditioner, Result, Solver};

use crate::support::*;

const N: usize = 40;

/// The product of `grid(&[N], wind, 1.0)`. Its names are also those of the methods' own values.
fn statements(device: &Device, wind: f64) -> Result<Operator<f64>> {
    let text =
        "let p = 3 * x; y = p; y[1..] -= r * x[..n - 1]; y[..n - 1] -= alpha * x[1..]; // done";
    let operands = [
        ("r", (1.0 + wind).into()),
        ("alpha", (1.0 - wind).into()),
        ("n", N.into()),
    ];
    Operator::from_statements(device, N, text, operands)
}

fn function(device: &Device, wind: f64) -> Operator<f64> {
    let (left, right) = (1.0 + wind, 1.0 - wind);
    Operator::from_fn(
        device,
        N,
        move |x, mut y| vcl!(y = 3 * x; y[1..] -= left * x[..N - 1]; y[..N - 1] -= right * x[1..]),
    )
}

fn run(device: &Device, solver: &mut Solver<f64>, wind: f64) -> Result<Vec<f64>> {
    let mut x = Vector::zeros(device, N)?;
    let report = solver.solve(&upload(device, &noise(N)), &mut x)?;
    assert!(
        report.converged() && residual(&grid(&[N], wind, 1.0), &noise(N), &download(&x)) <= 1e-8
    );
    Ok(report.history)
}

#[test]
fn every_kind_of_operator_takes_the_same_steps() -> Result<()> {
    let a = grid(&[N], 0.0, 1.0);
    for device in quick_devices() {
        let dense = Matrix::from_fn(device, N, N, |i, j| a.get(i, j).unwrap_or(0.0))?;
        for &method in Method::ALL {
            let options = || options(method, Preconditioner::None);
            let expected = solve(device, &a, &noise(N), options())?.report.history;
            for mut solver in [
                Solver::new(&dense, options())?,
                Solver::new(&statements(device, 0.0)?, options())?,
                Solver::new(&function(device, 0.0), options())?,
            ] {
                assert_near(&run(device, &mut solver, 0.0)?, &expected);
            }
        }
    }
    Ok(())
}

#[test]
fn the_method_for_an_operator_follows_its_symmetry_and_its_preconditioner_s() -> Result<()> {
    for device in quick_devices() {
        for (wind, method) in [(0.0, Cg), (0.3, Bicgstab)] {
            let mut solver = Solver::new(&function(device, wind), Options::default())?;
            run(device, &mut solver, wind)?;
            assert_eq!(
                (solver.method(), solver.preconditioner()),
                (method, Some(Preconditioner::None))
            );
        }
        let a = statements(device, 0.0)?;
        let plain = run(device, &mut Solver::new(&a, Options::default())?, 0.0)?.len();
        let neumann = "y = 3 * x; y[1..] += x[..39]";
        for (text, method) in [
            (neumann.to_owned() + "; y[..39] += x[1..]", Cg),
            (neumann.into(), Bicgstab),
        ] {
            let own = Operator::from_statements(device, N, &text, [])?;
            let mut solver = Solver::with_preconditioner(&a, &own, Options::default())?;
            assert!(run(device, &mut solver, 0.0)?.len() < plain);
            assert_eq!((solver.method(), solver.preconditioner()), (method, None));
        }
    }
    Ok(())
}

#[test]
fn a_nan_from_an_operator_leaves_the_last_finite_iterate() -> Result<()> {
    for device in quick_devices() {
        for &method in Method::ALL {
            let mut calls = 0;
            let failing = Operator::from_fn(device, N, move |x, mut y| {
                calls += 1;
                let factor = if calls == 5 { f64::NAN } else { 1.0 };
                vcl!(y = factor * x)
            });
            let options = Options {
                method: Some(method),
                ..Options::default()
            };
            let mut solver =
                Solver::with_preconditioner(&statements(device, 0.0)?, &failing, options)?;
            let mut x = Vector::zeros(device, N)?;
            let report = solver.solve(&upload(device, &noise(N)), &mut x)?;
            assert_eq!(report.outcome, Outcome::NotFinite, "{method}");
            assert!(report.residual < 0.5, "{method}: {report}");
            assert_near(
                &[report.residual],
                &[residual(&grid(&[N], 0.0, 1.0), &noise(N), &download(&x))],
            );
        }
    }
    Ok(())
}

#[test]
fn an_operator_s_mistakes_are_reported_in_its_own_terms() -> Result<()> {
    let host = Device::host();
    let error = Operator::<f64>::from_statements(&host, 3, "y = weight * x", []).unwrap_err();
    assert!(error.to_string().contains("`weight`"), "{error}");
    assert!(Operator::<f64>::from_statements(&host, 3, "x = y", []).is_err());

    let failing = Operator::<f64>::from_fn(&host, 3, |_, _| {
        Err(vcl::Error::Setting("unplugged".into()))
    });
    assert!(matches!(
        Solver::new(&failing, Options::default()),
        Err(Error::Vcl(vcl::Error::Setting(_)))
    ));
    let error = Solver::new(&failing, options(Cg, Preconditioner::Jacobi)).unwrap_err();
    assert!(
        error.to_string().contains("this operator gives none"),
        "{error}"
    );
    Ok(())
}
