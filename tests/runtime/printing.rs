//! How arrays print.

use vcl::{Device, DynArray, Error, Matrix, Scalar, SparseMatrix, Tensor, Vector, vcl};

#[test]
#[cfg(feature = "ndarray")]
fn arrays_print_as_ndarrays_do() -> vcl::Result<()> {
    fn alike(ours: impl std::fmt::Display, theirs: impl std::fmt::Display) {
        assert_eq!(format!("{ours}"), format!("{theirs}"));
        assert_eq!(format!("{ours:8.2}"), format!("{theirs:8.2}"));
        assert_eq!(format!("{ours:#}"), format!("{theirs:#}"));
    }
    for device in crate::support::devices() {
        for len in [0, 1, 499, 500] {
            let x = Vector::from_fn(device, len, |i| i as f32 / 3.0)?;
            alike(&x, x.to_ndarray()?);
        }
        for (rows, cols) in [(0, 3), (2, 3), (11, 50), (12, 3000), (600, 1)] {
            let A = Matrix::from_fn(device, rows, cols, |i, j| (1000 * i + j) as i32)?;
            alike(&A, A.to_ndarray()?);
            alike(A.t(), A.to_ndarray()?.t());
        }
        let T = Tensor::from_fn(device, [7, 2, 13, 12], |index| {
            index.iter().fold(0, |all, at| 20 * all + *at as u32)
        })?;
        alike(&T, T.to_ndarray()?);
        alike(
            T.permute([3, 0, 2, 1])?,
            T.to_ndarray()?.permuted_axes([3, 0, 2, 1]),
        );
    }
    Ok(())
}

#[test]
fn debug_names_the_type_the_shape_and_the_device() -> vcl::Result<()> {
    let host = Device::host();
    let mask = Vector::from_slice(&host, &[true, false])?;
    assert_eq!(format!("{mask:?}"), "Vector<bool>(2 on host) [true, false]");
    let A = Matrix::<f32>::identity(&host, 2)?;
    assert_eq!(
        format!("{A:?}"),
        "Matrix<f32>(2x2 on host)\n[[1.0, 0.0],\n [0.0, 1.0]]"
    );
    assert_eq!(format!("{:.2}", Scalar::new(&host, 0.5f64)?), "0.50");
    assert_eq!(
        format!("{}", Tensor::full(&host, [2, 1, 1], 7)?),
        "[[[7]],\n\n [[7]]]"
    );
    Ok(())
}

#[test]
fn a_sparse_matrix_prints_its_entries() -> vcl::Result<()> {
    let host = Device::host();
    let S = SparseMatrix::from_triplets(&host, 4, 9, [(3, 0, 2.5f32), (1, 8, -1.0)])?;
    assert_eq!(S.to_string(), "[(1, 8, -1),\n (3, 0, 2.5)]");
    assert_eq!(DynArray::from(S).to_string(), "[(1, 8, -1),\n (3, 0, 2.5)]");
    let long = SparseMatrix::from_triplets(
        &host,
        900,
        900,
        Vec::from_iter((0..900).map(|i| (i, i, 1.0f64))),
    )?;
    let printed = format!("{long:?}");
    assert!(
        printed.starts_with("SparseMatrix<f64>(") && printed.lines().count() == 12,
        "{printed}"
    );
    assert!(
        printed.contains(" (4, 4, 1.0),\n ...,\n (895, 895, 1.0),"),
        "{printed}"
    );
    Ok(())
}

#[test]
fn printing_leaves_a_fault_for_the_next_read() {
    crate::support::alone(|| {
        let x = Vector::from_slice(&Device::host(), &[5]).unwrap();
        let gathered = vcl!(x[x]).unwrap();
        assert_eq!(gathered.to_string(), "[0]");
        assert!(matches!(gathered.to_vec(), Err(Error::Range(_))));
    });
}
