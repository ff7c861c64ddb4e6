//! Eigenvalues, against spectra that are known in closed form.

use std::f64::consts::PI;

use vcl::{Device, Matrix, SparseMatrix, assert_close, vcl};
use vcl_solvers::{EigenOptions, End, Error, Operator, Real, Result, lanczos, power_iteration};

use crate::support::{devices, grid, poisson, quick_devices};

/// The eigenvalues of `poisson(&[n])`, least first.
fn spectrum(n: usize) -> Vec<f64> {
    Vec::from_iter((1..=n).map(|k| 2.0 - 2.0 * (k as f64 * PI / (n + 1) as f64).cos()))
}

fn diagonal(values: &[f64]) -> Matrix<f64> {
    let element = |i, j| if i == j { values[i] } else { 0.0 };
    Matrix::from_fn(&Device::host(), values.len(), values.len(), element).unwrap()
}

fn finds_both_ends<T: Real>(device: &Device, tolerance: f64) -> Result<()> {
    let (a, mut known) = (
        SparseMatrix::<T>::new(device, &poisson(&[150]).cast())?,
        spectrum(150),
    );
    for end in [End::Least, End::Greatest] {
        let found = lanczos(&a, 4, end, &EigenOptions::default())?;
        assert!(found.converged && found.products > 38, "{found:?}");
        assert_close!(found.values, known[..4], 0.0, tolerance);
        let v = found.vectors.to_device(&Device::host())?;
        assert_close!(vcl!(v * v.t())?, Matrix::<T>::identity(&Device::host(), 4)?);
        known.reverse();
    }
    Ok(())
}

#[test]
fn lanczos_finds_both_ends_of_a_laplacian_across_restarts() -> Result<()> {
    devices()
        .iter()
        .try_for_each(|device| finds_both_ends::<f64>(device, 1e-12))?;
    quick_devices().try_for_each(|device| finds_both_ends::<f32>(device, 2e-5))
}

#[test]
fn lanczos_goes_on_past_an_invariant_subspace() -> Result<()> {
    let options = EigenOptions::default();
    let found = lanczos(
        &diagonal(&[1.0, -5.0, 3.0, 3.0, 0.0]),
        5,
        End::Dominant,
        &options,
    )?;
    assert!(found.converged);
    assert_close!(found.values, [-5.0, 3.0, 3.0, 1.0, 0.0]);
    for value in [0.0, 1.0, 1e-200, 1e200] {
        let found = lanczos(&diagonal(&[value; 50]), 3, End::Least, &options)?;
        assert!(found.converged, "{found:?}");
        assert_close!(found.values, [value; 3]);
    }
    assert_eq!(
        lanczos(&diagonal(&[7.0]), 1, End::Least, &options)?.values,
        [7.0]
    );
    Ok(())
}

#[test]
fn the_power_iteration_takes_a_matrix_that_is_not_symmetric() -> Result<()> {
    for device in quick_devices() {
        let a = SparseMatrix::new(device, &grid(&[8], 0.6, -4.0))?;
        let found = power_iteration(&a, &EigenOptions::default())?;
        assert!(found.converged && found.residuals[0] < 1e-10, "{found:?}");
        assert_close!(
            found.values,
            [-2.0 - 2.0 * 0.8 * (PI / 9.0).cos()],
            1e-8,
            0.0
        );
        let (v, value) = (found.vectors.row(0)?, found.values[0]);
        assert_close!(vcl!(a * v)?, vcl!(value * v)?, 0.0, 1e-9);
    }
    Ok(())
}

#[test]
fn both_take_a_function_and_say_when_they_have_not_converged() -> Result<()> {
    let scales = vcl::Vector::linspace(&Device::host(), 0.0, 1.0, 500)?;
    let a = Operator::<f64>::from_fn(&Device::host(), 500, move |x, mut y| vcl!(y = scales .* x));
    let brief = EigenOptions {
        max_products: 10,
        ..EigenOptions::default()
    };
    let found = power_iteration(&a, &brief)?;
    assert_eq!((found.converged, found.products), (false, 10));
    assert!(!lanczos(&a, 1, End::Greatest, &brief)?.converged);
    assert_close!(
        lanczos(&a, 1, End::Greatest, &EigenOptions::default())?.values,
        [1.0]
    );
    // Two eigenvalues of one magnitude.
    assert!(!power_iteration(&diagonal(&[1.0, -1.0]), &brief)?.converged);
    assert!(power_iteration(&diagonal(&[0.0, 0.0]), &brief)?.converged);
    Ok(())
}

#[test]
fn bad_input_is_refused_by_name() -> Result<()> {
    let (options, host) = (EigenOptions::default(), Device::host());
    let windy = SparseMatrix::new(&host, &grid(&[9], 0.5, 0.0))?;
    let loose = EigenOptions {
        tolerance: Some(f64::NAN),
        ..options.clone()
    };
    for (outcome, words) in [
        (lanczos(&windy, 1, End::Least, &options), "symmetric"),
        (
            lanczos(&diagonal(&[1.0, 2.0]), 3, End::Least, &options),
            "1 to 2",
        ),
        (
            lanczos(&diagonal(&[1.0, f64::NAN]), 1, End::Least, &options),
            "NaN",
        ),
        (
            power_iteration(&diagonal(&[1.0, f64::INFINITY]), &options),
            "infinity",
        ),
        (power_iteration(&diagonal(&[]), &options), "no rows"),
        (
            power_iteration(&Matrix::zeros(&host, 2, 3)?, &options),
            "not square",
        ),
        (power_iteration(&windy, &loose), "tolerance"),
    ] {
        assert!(
            matches!(&outcome, Err(Error::Input(text)) if text.contains(words)),
            "{words}: {outcome:?}"
        );
    }
    Ok(())
}
