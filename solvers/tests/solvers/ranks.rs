//! Jobs under a real `mpirun`, on one machine and over shared memory alone.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use vcl::{Csr, Device, Vector, vcl};
use vcl_solvers::Method::{Bicgstab, Cg, Gmres, Minres};
use vcl_solvers::Preconditioner::{self, Amg, BlockJacobi, Chebyshev, Ic0, Ilu0, Jacobi};
use vcl_solvers::mpi::{self, DistributedMatrix, World};
use vcl_solvers::{Error, Operator, Options, Report, Result, Solver};

use crate::support::*;

/// Runs the calling test as a job, and gives whether it passed and what it printed. A job that
/// hangs is ended by `mpirun`'s own limit, and fails the test.
fn launch(ranks: usize, case: &str) -> (bool, String) {
    const LIMIT: u64 = 150;
    let (mut job, start) = (Command::new("mpirun"), Instant::now());
    job.args(["-n", &ranks.to_string()])
        .arg(env::current_exe().unwrap());
    job.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    job.envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("OMPI_MCA_plm_rsh_agent", "false"),
        ("MPIEXEC_TIMEOUT", &LIMIT.to_string()),
        ("VCL_TEST_CASE", case),
    ]);
    let output = job
        .stdin(Stdio::null())
        .output()
        .expect("`scripts/install test` installs mpirun");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        start.elapsed() < Duration::from_secs(LIMIT),
        "it hung: {printed}"
    );
    (output.status.success(), printed)
}

fn distribute(world: &World, device: &Device, a: &Csr<f64>) -> Result<DistributedMatrix<f64>> {
    let own = world.rows(a.rows());
    let entries = a.triplets().filter(|(i, ..)| own.contains(i));
    let rows = Csr::from_triplets(
        own.len(),
        a.cols(),
        Vec::from_iter(entries.map(|(i, j, value)| (i - own.start, j, value))),
    );
    DistributedMatrix::new(world, device, &rows.unwrap())
}

/// Solves, and checks the answer on rank 0.
fn solve_together(world: &World, a: &Csr<f64>, options: Options) -> Result<Report> {
    let (device, b) = (Device::host(), noise(a.rows()));
    let matrix = distribute(world, &device, a)?;
    let (own, mut solver) = (
        upload(&device, &b[matrix.rows()]),
        Solver::new(&matrix, options)?,
    );
    let mut x = Vector::zeros(&device, own.len())?;
    let report = solver.solve(&own, &mut x)?;
    assert!(report.converged(), "{report}. {}", solver.reason());
    if let Some(x) = world.collect(&x.to_vec()?) {
        assert!((residual(a, &b, &x) - report.residual).abs() < 1e-12);
    }
    Ok(report)
}

fn solve_every_way(world: &World) -> Result<()> {
    let (symmetric, windy) = (grid(&[6, 7], 0.0, 8.0), grid(&[6, 7], 0.3, 8.0));
    // Jacobi does not depend on how the rows are shared, so neither do the steps.
    for (method, a) in [
        (Cg, &symmetric),
        (Minres, &symmetric),
        (Bicgstab, &windy),
        (Gmres, &windy),
    ] {
        let alone = solve(&Device::host(), a, &noise(42), options(method, Jacobi))?.report;
        assert_near(
            &solve_together(world, a, options(method, Jacobi))?.history,
            &alone.history,
        );
    }
    for preconditioner in [BlockJacobi, Chebyshev, Ilu0, Ic0, Amg] {
        let _ = solve_together(world, &symmetric, options(Cg, preconditioner))?;
    }
    let again = || solve_together(world, &windy, options(Bicgstab, Ilu0));
    assert_eq!(again()?, again()?);
    // With three ranks one has no row, and only what lies outside the blocks is not symmetric.
    let lopsided = rows([[4.0, 1.0], [2.0, 3.0]]);
    let matrix = distribute(world, &Device::host(), &lopsided)?;
    assert_eq!(Solver::new(&matrix, Options::default())?.method(), Bicgstab);
    let _ = solve_together(world, &lopsided, Options::default())?;

    let neighbours = usize::from(world.rank() > 0) + usize::from(world.rank() + 1 < world.size());
    assert_eq!(
        distribute(world, &Device::host(), &symmetric)?.halo(),
        [6 * neighbours; 2]
    );

    // Bad input on the last rank alone is an error on all, after which they go on together.
    let hollow = sparse(6, (0..6).map(|i| (i, i, f64::from(i < 5))));
    let error = solve_together(world, &hollow, options(Cg, Jacobi)).unwrap_err();
    assert!(error.to_string().contains("row 5 has a zero"), "{error}");
    assert_eq!(
        matches!(error, Error::Elsewhere { .. }),
        world.rank() + 1 < world.size()
    );
    let error = distribute(
        world,
        &Device::host(),
        &hollow.map(|value| value / value.abs()),
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("NaN in row 5, column 5"),
        "{error}"
    );
    let matrix = distribute(world, &Device::host(), &hollow)?;
    let b = upload(
        &Device::host(),
        &[0.0, 0.0, 0.0, 0.0, 0.0, f64::NAN][matrix.rows()],
    );
    let mut solver = Solver::new(&matrix, options(Cg, Preconditioner::None))?;
    let error = solver
        .solve(&b, &mut Vector::zeros(&Device::host(), b.len())?)
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the right side has NaN in row 5"),
        "{error}"
    );
    Ok(())
}

#[test]
fn one_two_and_three_ranks_solve_alike() {
    if mpi::launched() {
        return mpi::run(solve_every_way);
    }
    for ranks in 1..=3 {
        let (passed, printed) = launch(ranks, "");
        assert!(
            passed && printed.matches("1 passed").count() == ranks,
            "{printed}"
        );
    }
}

#[test]
fn a_failure_on_one_rank_in_mid_solve_ends_them_all() {
    if mpi::launched() {
        return mpi::run(|world| {
            let (host, mut calls, rank) = (Device::host(), 0, world.rank());
            let matrix = distribute(world, &host, &poisson(&[30]))?;
            let failing = Operator::from_fn(&host, 10, move |x, mut y| {
                calls += 1;
                match (rank, calls, env::var("VCL_TEST_CASE").unwrap().as_str()) {
                    (1, 4, "error") => Err(vcl::Error::DeviceLost("unplugged".into())),
                    (1, 4, _) => panic!("unplugged"),
                    _ => vcl!(y = x),
                }
            });
            let mut solver = Solver::with_preconditioner(&matrix, &failing, Options::default())?;
            solver
                .solve(&upload(&host, &noise(10)), &mut Vector::zeros(&host, 10)?)
                .map(drop)
        });
    }
    for (case, message) in [
        ("error", "the device was lost: unplugged"),
        ("panic", "it panicked"),
    ] {
        let (passed, printed) = launch(3, case);
        assert!(
            !passed && printed.contains(&format!("error on rank 1: {message}")),
            "{printed}"
        );
    }
}
