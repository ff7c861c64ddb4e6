//! Krylov methods and their preconditioners.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use vcl::{Csr, Device, Matrix, SparseMatrix, Vector, assert_close, vcl};
use vcl_solvers::{Linear, Method, Operator, Options, Outcome, Preconditioner, Solver};

/// The entries of the five-point Laplacian on a square grid.
pub fn laplacian_entries(side: usize) -> Vec<(usize, usize, f64)> {
    let mut entries = Vec::from_iter((0..side * side).map(|i| (i, i, 4.0)));
    let across = (0..side * side)
        .filter(|i| i % side > 0)
        .map(|i| (i, i - 1));
    for (i, j) in across.chain((side..side * side).map(|i| (i, i - side))) {
        entries.extend([(i, j, -1.0), (j, i, -1.0)]);
    }
    entries
}

pub fn laplacian(device: &Device, side: usize) -> Result<SparseMatrix<f64>> {
    Ok(SparseMatrix::from_triplets(
        device,
        side * side,
        side * side,
        laplacian_entries(side),
    )?)
}

/// Solves a system with the matrix `A` whose answer is known, and gives the iterations.
pub fn check(mut solver: Solver<f64>, A: &SparseMatrix<f64>) -> Result<usize> {
    let known = Vector::linspace(A.device(), 1.0, 2.0, A.rows())?;
    let mut x = Vector::zeros(A.device(), A.rows())?;
    let report = solver.solve(&vcl!(A * known)?, &mut x)?;
    ensure!(report.converged(), "{report}");
    assert_close!(x, known, 1e-5, 0.0);
    Ok(report.iterations)
}

pub fn solver(
    A: &impl Linear<f64>,
    method: Method,
    preconditioner: Preconditioner,
) -> Result<Solver<f64>> {
    let options = Options {
        method: Some(method),
        preconditioner: Some(preconditioner),
        ..Options::default()
    };
    Ok(Solver::new(A, options)?)
}

pub fn iterative(device: &Device) -> Result<()> {
    let A = laplacian(device, 12)?;
    for method in [Method::Cg, Method::Bicgstab, Method::Gmres] {
        for preconditioner in [
            Preconditioner::None,
            Preconditioner::Jacobi,
            Preconditioner::Ilu0,
        ] {
            let iterations = check(solver(&A, method, preconditioner)?, &A)?;
            println!("{method} with {preconditioner}: {iterations} iterations");
        }
    }
    Ok(())
}

/// Starts from a guess, and watches the solve until it is good enough.
pub fn monitored(device: &Device) -> Result<()> {
    let (A, n) = (laplacian(device, 30)?, 900);
    let (b, mut x) = (
        Vector::full(device, n, 1.0)?,
        Vector::full(device, n, 30.0)?,
    );
    let report =
        solver(&A, Method::Gmres, Preconditioner::None)?.solve_with(&b, &mut x, |progress| {
            println!(
                "{} iterations leave {:.1e}",
                progress.iterations, progress.residual
            );
            match progress.residual < 1e-3 {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
    assert_eq!(report.outcome, Outcome::Interrupted);
    assert!(vcl!(norm_2(b - A * x) < 1e-3 * norm_2(b))?.get()?);
    Ok(())
}

pub fn amg(device: &Device) -> Result<()> {
    let A = laplacian(device, 40)?;
    let plain = check(solver(&A, Method::Cg, Preconditioner::None)?, &A)?;
    let multigrid = check(solver(&A, Method::Cg, Preconditioner::Amg)?, &A)?;
    println!("multigrid takes {multigrid} iterations in place of {plain}");
    assert!(5 * multigrid < plain);
    Ok(())
}

pub fn matrix_free(device: &Device) -> Result<()> {
    let side = 10;
    let stencil = Operator::from_fn(device, side * side, move |x, mut y| {
        vcl! {
            let U = pad(reshape(x, side, side), 0);
            reshape(y, side, side) = |i, j| 4 * U[i, j] - U[i - 1, j] - U[i + 1, j] - U[i, j - 1] - U[i, j + 1];
        }
    });
    for method in [Method::Cg, Method::Bicgstab, Method::Gmres] {
        check(
            solver(&stencil, method, Preconditioner::None)?,
            &laplacian(device, side)?,
        )?;
    }
    Ok(())
}

/// A factored sparse approximate inverse `G.t() * G`. Each row of `G` has the pattern of `A`'s lower
/// triangle, and comes from one small system of a batch.
pub fn approximate_inverse(device: &Device) -> Result<()> {
    const LONGEST: usize = 3;
    let A = laplacian(device, 20)?;
    let (a, n) = (A.to_csr()?, A.rows());
    // Each row's columns, from the diagonal leftward. Shorter rows are padded with the identity.
    let columns = |i: usize| {
        a.row(i)
            .0
            .iter()
            .rev()
            .map(|&j| j as usize)
            .filter(move |&j| j <= i)
    };
    let blocks = vcl::Tensor::from_fn(device, [n, LONGEST, LONGEST], |[i, p, q]| {
        match columns(i).nth(p).zip(columns(i).nth(q)) {
            Some((j, k)) => a.get(j, k).unwrap_or(0.0),
            None => f64::from(p == q),
        }
    })?;
    let first = Matrix::from_fn(device, n, LONGEST, |_, p| f64::from(p == 0))?;
    let rows = vcl!(let Y = solve(spd(blocks), first); Y ./ as_cols(sqrt(Y[.., 0])))?.to_vec()?;
    let G = Csr::<f64>::from_rows(n, n, |i, row| {
        row.extend(columns(i).zip(rows[i * LONGEST..].iter().copied()))
    })?;

    let G = SparseMatrix::new(device, &G)?;
    let inverse =
        Operator::from_statements(device, n, "y = G.t() * (G * x)", [("G", (&G).into())])?;
    let with = check(
        Solver::with_preconditioner(&A, &inverse, Options::default())?,
        &A,
    )?;
    let without = check(solver(&A, Method::Cg, Preconditioner::None)?, &A)?;
    println!("the approximate inverse takes {with} iterations in place of {without}");
    assert!(4 * with < 3 * without);
    Ok(())
}
