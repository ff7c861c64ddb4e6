//! Approximate comparisons.

use std::panic::{AssertUnwindSafe, catch_unwind};

use vcl::{Device, Error, Matrix, SparseMatrix, Vector, assert_close};

fn message(assertion: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(assertion))
        .unwrap_err()
        .downcast()
        .unwrap()
}

#[test]
fn closeness_is_numpys() -> vcl::Result<()> {
    let close = |own: f64, expected: f64, relative, absolute| {
        Vector::full(&Device::host(), 1, own)?.all_close(&[expected], relative, absolute)
    };
    assert!(
        close(9.0, 10.0, 0.1, 0.0)? && !close(10.0, 9.0, 0.1, 0.0)? && close(10.0, 9.0, 0.1, 0.2)?
    );
    assert!(
        close(f64::INFINITY, f64::INFINITY, 0.0, 0.0)? && !close(1.0, f64::INFINITY, 0.1, 0.1)?
    );
    assert!(!close(f64::NAN, f64::NAN, 1.0, 1.0)?);
    Ok(())
}

#[test]
fn a_failed_assertion_names_the_first_element() -> vcl::Result<()> {
    let A = Matrix::from_col_major(&Device::host(), 2, 2, &[1e-9f32, 3e-9, 2e-9, 4e-9])?;
    assert_close!(&A, vec![1e-9, 2e-9, 3e-9, 4.00001e-9]);
    let text = message(|| assert_close!(A, [1e-9, 2e-9, 0.0, 0.0]));
    assert!(
        text.starts_with("`A` is not close to `[1e-9, 2e-9, 0.0, 0.0]`: 2 of 4 elements"),
        "{text}"
    );
    assert!(
        text.ends_with("at [1, 0], is 3e-9 and should be 0.0"),
        "{text}"
    );
    let text = message(|| assert_close!(A.view(..1, ..).unwrap(), A.row(0).unwrap()));
    assert!(
        text.ends_with("cannot compare the shape [1, 2] with the shape [2]"),
        "{text}"
    );
    assert!(matches!(
        A.all_close(&[0.0; 3], 1.0, 1.0),
        Err(Error::Shape(_))
    ));
    Ok(())
}

#[test]
fn sparse_matrices_compare_as_their_dense_ones_would() -> vcl::Result<()> {
    let sparse = |size, entries: &[(usize, usize, f64)]| {
        SparseMatrix::from_triplets(&Device::host(), size, size, entries)
    };
    assert_close!(sparse(2, &[(1, 0, 5.0)])?, [0.0, 0.0, 5.0, 0.0]);
    let S = sparse(1 << 20, &[(9, 9, 1.0), (70_000, 3, 1e-12)])?;
    assert_close!(S, sparse(1 << 20, &[(0, 1, 0.0), (9, 9, 1.0)])?);
    assert!(!S.all_close(&sparse(1 << 20, &[(0, 1, 1.0), (9, 9, 1.0)])?, 0.1, 0.1)?);
    Ok(())
}
