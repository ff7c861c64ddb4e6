//! What is refused before any iteration.

use vcl::{Csr, Device, Matrix, SparseMatrix};
use vcl_solvers::Method::Cg;
use vcl_solvers::Preconditioner::Amg;
use vcl_solvers::{Error, Method, Options, Preconditioner, Result, Solver};

use crate::support::*;

#[track_caller]
fn assert_refused<R: std::fmt::Debug>(result: Result<R>, expected: &str) {
    let error = result.unwrap_err();
    assert!(
        matches!(error, Error::Input(_)) && error.to_string().contains(expected),
        "{error}"
    );
}

#[test]
fn a_bad_matrix_is_refused_with_its_place() -> Result<()> {
    let host = Device::host();
    let wide = SparseMatrix::new(&host, &Csr::from_triplets(2, 3, [(0, 0, 1.0f32)]).unwrap())?;
    assert_refused(
        Solver::new(&wide, Options::default()),
        "not square: it has 2 rows and 3 columns",
    );
    assert_refused(
        Solver::new(&Matrix::<f64>::zeros(&host, 3, 1)?, Options::default()),
        "3 rows and 1 columns",
    );
    let spoilt = rows([[1.0, 0.0], [f64::NAN, 1.0]]);
    assert_refused(
        solve(&host, &spoilt, &[1.0; 2], Options::default()),
        "NaN in row 1, column 0",
    );
    let dense = Matrix::from_row_major(&host, 2, 2, &[1.0, f32::INFINITY, 0.0, 1.0])?;
    assert_refused(
        Solver::new(&dense, Options::default()),
        "inf in row 0, column 1",
    );
    Ok(())
}

#[test]
fn a_bad_vector_is_refused_with_its_place_and_the_guess_is_kept() -> Result<()> {
    for device in quick_devices() {
        let mut solver = Solver::new(
            &SparseMatrix::new(device, &poisson(&[2]))?,
            Options::default(),
        )?;
        for (b, guess, expected) in [
            (
                &[1.0; 3][..],
                &[5.0; 2][..],
                "the right side has 3 elements, and the matrix has 2 rows",
            ),
            (&[1.0; 2], &[5.0], "the guess has 1 elements"),
            (
                &[1.0, f64::NAN],
                &[5.0; 2],
                "the right side has NaN in row 1",
            ),
            (
                &[1.0; 2],
                &[5.0, f64::INFINITY],
                "the guess has inf in row 1",
            ),
            (
                &[1.0; 2],
                &[f64::MAX, -f64::MAX],
                "`b - A * x` has -inf in row 0",
            ),
            (
                &[f64::MAX; 2],
                &[5.0; 2],
                "the norm of the right side overflows f64",
            ),
        ] {
            let mut x = upload::<f64>(device, guess);
            assert_refused(solver.solve(&upload(device, b), &mut x), expected);
            assert_eq!(download(&x), guess);
        }
        assert!(
            solver
                .solve(&upload(device, &[1.0; 2]), &mut upload(device, &[0.0; 2]))?
                .converged()
        );
    }
    Ok(())
}

#[test]
fn bad_options_are_refused() {
    let usual = || options(Cg, Amg);
    for (options, expected) in [
        (
            Options {
                tolerance: f64::NAN,
                ..usual()
            },
            "the tolerance is NaN",
        ),
        (
            Options {
                tolerance: -1.0,
                ..usual()
            },
            "the tolerance is -1",
        ),
        (
            Options {
                restart: 0,
                ..usual()
            },
            "the restart length is 0",
        ),
        (
            Options {
                block_size: Some(0),
                ..usual()
            },
            "the block size is 0",
        ),
        (
            Options {
                block_size: Some(2),
                ..usual()
            },
            "does not divide the 3 rows",
        ),
        (
            Options {
                near_null: vec![vec![1.0]],
                ..usual()
            },
            "vector 0 has 1 elements",
        ),
        (
            Options {
                near_null: vec![vec![1.0, 1.0, f64::NAN]],
                ..usual()
            },
            "NaN in row 2",
        ),
    ] {
        assert_refused(
            solve(&Device::host(), &poisson(&[3]), &[1.0; 3], options),
            expected,
        );
    }
}

#[test]
fn systems_of_no_rows_and_of_one_are_solved() -> Result<()> {
    for n in [0, 1] {
        for (&method, &preconditioner) in Method::ALL.iter().cycle().zip(Preconditioner::ALL) {
            let solved = solve(
                &Device::host(),
                &poisson(&[n]),
                &vec![4.0; n],
                options(method, preconditioner),
            )?;
            assert_near(&solved.x, &vec![2.0; n]);
        }
    }
    Ok(())
}
