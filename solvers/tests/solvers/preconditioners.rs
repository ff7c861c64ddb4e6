//! Each preconditioner, on matrices for which its effect is known.

use vcl_solvers::Method::{Bicgstab, Cg, Gmres, Minres};
use vcl_solvers::Preconditioner::{self, BlockJacobi, Chebyshev, Ic0, Ilu0, Jacobi};
use vcl_solvers::{Options, Result};

use crate::support::*;

#[test]
fn each_one_helps_with_a_matrix_of_either_sign() -> Result<()> {
    let scale = |i: usize| 1.0 + (i % 7) as f64;
    let a = sparse(
        400,
        poisson(&[20, 20])
            .triplets()
            .map(|(i, j, value)| (i, j, scale(i) * value * scale(j))),
    );
    for device in quick_devices() {
        let mut counts = Vec::new();
        for &preconditioner in Preconditioner::ALL {
            let positive = iterations(device, &a, options(Cg, preconditioner))?;
            let negative = iterations(device, &a.map(|value| -value), options(Cg, preconditioner))?;
            assert_eq!(positive, negative);
            counts.push(positive);
        }
        let [none, jacobi, block, chebyshev, ilu, ic, amg] = counts[..] else {
            panic!("one is not tested")
        };
        assert!(
            none > jacobi && jacobi > block && 3 * chebyshev < jacobi && 2 * ilu < jacobi,
            "{counts:?}"
        );
        assert!(ic == ilu && amg < ic, "{counts:?}");
    }
    Ok(())
}

#[test]
fn every_method_takes_them_in_f32() -> Result<()> {
    let a = poisson(&[16, 16]).map(|value| -value);
    for device in quick_devices() {
        for (method, preconditioner) in [
            (Minres, Ic0),
            (Minres, Preconditioner::Amg),
            (Bicgstab, Chebyshev),
            (Gmres, BlockJacobi),
        ] {
            let options = Options {
                tolerance: 1e-5,
                ..options(method, preconditioner)
            };
            assert!(
                solve_from::<f32>(device, &a, &noise(256), &[0.0; 256], options)?
                    .report
                    .converged()
            );
        }
    }
    Ok(())
}

#[test]
fn incomplete_factors_are_exact_where_nothing_fills_in() -> Result<()> {
    let n = 300;
    let spokes =
        (0..n - 1).flat_map(|i| [(i, n - 1, 1.0), (n - 1, i, -0.5), (i, i, 2.0 + i as f64)]);
    let arrow = sparse(n, spokes.chain([(n - 1, n - 1, 3.0)]));
    let full = sparse(
        40,
        (0..1600)
            .zip(noise(1600))
            .map(|(at, value)| (at / 40, at % 40, value + 9.0 * f64::from(at % 41 == 0))),
    );
    for device in quick_devices() {
        for a in [&grid(&[n], 0.3, 0.0), &arrow, &full] {
            assert_eq!(iterations(device, a, options(Gmres, Ilu0))?, 1);
        }
        assert_eq!(iterations(device, &poisson(&[n]), options(Cg, Ic0))?, 1);
    }
    Ok(())
}

#[test]
fn a_stage_of_a_triangular_solve_moves_only_its_own_share() -> Result<()> {
    let matrix = vcl::SparseMatrix::new(&vcl::Device::host(), &poisson(&[100, 100]))?;
    let bytes = |preconditioner| -> Result<f64> {
        let solver = vcl_solvers::Solver::new(&matrix, options(Cg, preconditioner))?;
        Ok(solver.programs().next().unwrap().cost()?.bytes)
    };
    // A cost counts one trip of each loop. The solution has 80,000 bytes, and all stages five times that.
    let more = bytes(Ic0)? - bytes(Jacobi)?;
    assert!(more < 400_000.0, "{more}");
    Ok(())
}

#[test]
fn incomplete_cholesky_survives_a_negative_pivot() -> Result<()> {
    // Kershaw's matrix is positive definite, and its last incomplete pivot is -5.
    let a = rows([
        [3.0, -2.0, 0.0, 2.0],
        [-2.0, 3.0, -2.0, 0.0],
        [0.0, -2.0, 3.0, -2.0],
        [2.0, 0.0, -2.0, 3.0],
    ]);
    for device in quick_devices() {
        assert!(iterations(device, &a, options(Cg, Ic0))? <= 4);
    }
    Ok(())
}

#[test]
fn block_jacobi_is_exact_for_blocks_with_no_diagonal() -> Result<()> {
    let cycles = (0..30).map(|i| (i, i / 3 * 3 + (i + 1) % 3, 1.0 + i as f64));
    let a = sparse(31, cycles.chain([(30, 30, 5.0)]));
    for device in quick_devices() {
        assert_eq!(
            iterations(
                device,
                &a,
                Options {
                    block_size: Some(3),
                    ..options(Gmres, BlockJacobi)
                }
            )?,
            1
        );
    }
    Ok(())
}

#[test]
fn one_that_does_not_exist_names_its_row() {
    let singular = rows([[1.0, 0.0, 0.0], [0.0, 1.0, 1.0], [0.0, 1.0, 1.0]]);
    let hollow = rows([[1.0, 0.0, 0.0], [0.0, 1.0, 1.0], [0.0, 1.0, 0.0]]);
    let skewed = rows([[1.0, 0.0, 0.0], [0.0, 1.0, 0.5], [0.0, 0.0, 1.0]]);
    for (a, preconditioner, expected) in [
        (&singular, Ilu0, "row 2 has a zero pivot"),
        (
            &singular,
            BlockJacobi,
            "row 0 starts a singular block of 3 rows",
        ),
        (&hollow, Jacobi, "row 2 has a zero"),
        (&hollow, Chebyshev, "row 2 has a zero"),
        (&hollow, Ic0, "row 2 has a diagonal entry that is zero"),
        (&skewed, Ic0, "row 1 differs from the column"),
    ] {
        let error = solve(
            &vcl::Device::host(),
            a,
            &[1.0; 3],
            options(Gmres, preconditioner),
        )
        .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
