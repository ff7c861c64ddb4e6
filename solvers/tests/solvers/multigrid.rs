//! Smoothed aggregation.

use vcl::{Device, SparseMatrix, Vector};
use vcl_solvers::Method::{Cg, Gmres};
use vcl_solvers::Preconditioner::{self, Amg};
use vcl_solvers::{Options, Result, Solver};

use crate::support::*;

#[test]
fn poisson_takes_few_iterations() -> Result<()> {
    for device in devices() {
        assert!(iterations(device, &poisson(&[50, 50]), options(Cg, Amg))? <= 15);
    }
    for device in quick_devices() {
        assert!(iterations(device, &poisson(&[3000]), options(Cg, Amg))? <= 15);
        assert!(iterations(device, &poisson(&[16, 16, 16]), options(Cg, Amg))? <= 15);
        assert!(iterations(device, &grid(&[40, 40], 0.1, 0.0), options(Gmres, Amg))? <= 20);
    }
    Ok(())
}

#[test]
#[ignore = "takes minutes and several GiB in a release build; `make scaling` runs it"]
fn poisson_takes_at_most_25_iterations_and_4_times_its_memory_at_every_size() -> Result<()> {
    let device = &Device::best()?;
    for extents in [
        &[316; 2][..],
        &[1000; 2],
        &[3162; 2],
        &[46; 3],
        &[100; 3],
        &[215; 3],
    ] {
        let held = || {
            device.trim();
            device.allocated_bytes() as f64
        };
        let (a, start) = (poisson(extents), held());
        let (b, mut x) = (
            Vector::full(device, a.rows(), 1.0)?,
            Vector::zeros(device, a.rows())?,
        );
        let (matrix, vectors) = (SparseMatrix::new(device, &a)?, 16.0 * a.rows() as f64);
        drop(a);
        // A matrix takes the memory for its format at its first product.
        vcl::vcl!(x = matrix * x)?;
        let matrix_bytes = held() - start - vectors;
        let plain =
            Solver::new(&matrix, options(Cg, Preconditioner::None)).map(|_solver| held())?;
        let mut solver = Solver::new(&matrix, options(Cg, Amg))?;
        let report = solver.solve(&b, &mut x)?;
        let ratio = 1.0 + (held() - plain) / matrix_bytes;
        println!("{extents:?}: {report}; all levels take {ratio:.2} times the matrix's memory");
        assert!(report.converged() && report.iterations <= 25 && ratio < 4.0);
    }
    Ok(())
}

#[test]
fn it_coarsens_along_the_strong_direction() -> Result<()> {
    let weak = |i: usize, j: usize| match i.abs_diff(j) {
        0 => 2.002,
        1 => -1.0,
        _ => -0.001,
    };
    let a = sparse(
        2500,
        poisson(&[50, 50])
            .triplets()
            .map(|(i, j, _)| (i, j, weak(i, j))),
    );
    for device in quick_devices() {
        assert!(iterations(device, &a, options(Cg, Amg))? <= 15);
    }
    Ok(())
}

#[test]
fn a_near_null_vector_restores_its_speed() -> Result<()> {
    let signs = Vec::from_iter(noise(2500).into_iter().map(f64::signum));
    let a = sparse(
        2500,
        poisson(&[50, 50])
            .triplets()
            .map(|(i, j, value)| (i, j, signs[i] * value * signs[j])),
    );
    for device in quick_devices() {
        let with = |near_null| {
            iterations(
                device,
                &a,
                Options {
                    near_null,
                    ..options(Cg, Amg)
                },
            )
        };
        assert!(with(Vec::new())? > 25);
        assert!(with(vec![signs.clone()])? <= 15);
        // A vector that repeats another, or is zero, adds nothing.
        assert!(with(vec![vec![0.0; 2500], signs.clone(), signs.clone()])? <= 15);
    }
    Ok(())
}

#[test]
fn a_laplacian_with_many_components_and_a_hub_is_solved_though_it_is_singular() -> Result<()> {
    let grid = poisson(&[30, 30]);
    let mesh = grid
        .triplets()
        .filter(|(i, j, _)| i < j)
        .map(|(i, j, _)| (i, j));
    let pairs = (0..300).map(|k| (900 + 2 * k, 901 + 2 * k));
    let edges = mesh
        .chain(pairs)
        .chain((1501..2000).map(|leaf| (1500, leaf)));
    let a = sparse(
        2000,
        edges.flat_map(|(i, j)| [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)]),
    );
    for device in quick_devices() {
        assert!(iterations(device, &a, options(Cg, Amg))? <= 20);
    }
    Ok(())
}
