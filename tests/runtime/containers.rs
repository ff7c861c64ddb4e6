//! Making, reading and viewing scalars, vectors and matrices.

use vcl::{
    Csr, Device, DynArray, Error, Layout, Matrix, MatrixMut, MatrixRef, Program, Scalar,
    SparseMatrix, SparsePattern, Stored, Tensor, Vector, VectorMut, VectorRef, bf16, f16, vcl,
};

use crate::support::devices;

fn round_trip<T: Stored>(device: &Device, [a, b]: [T; 2]) {
    for len in [0, 1, 37] {
        let mut x = Vector::full(device, len, a).unwrap();
        let copy = x.try_clone().unwrap();
        x.copy_from_slice(&vec![b; len]).unwrap();
        assert_eq!(copy.to_vec().unwrap(), vec![a; len]);
        assert_eq!(x.to_vec().unwrap(), vec![b; len]);
        drop(x);
        let zeros = Vector::<T>::zeros(device, len).unwrap();
        assert_eq!(zeros.to_vec().unwrap(), vec![T::default(); len]);
    }
    let mut s = Scalar::new(device, a).unwrap();
    assert_eq!(s.get().unwrap(), a);
    s.set(b).unwrap();
    assert_eq!(s.get().unwrap(), b);
}

#[test]
fn every_type_comes_back_as_it_went() {
    for device in devices() {
        round_trip(device, [f16::PI, f16::MIN]);
        round_trip(device, [bf16::PI, bf16::MIN]);
        round_trip(device, [0.1f32, -3.0]);
        round_trip(device, [0.1f64, -3.0]);
        round_trip(device, [i32::MIN, 7]);
        round_trip(device, [u32::MAX, 7]);
        round_trip(device, [i64::MIN, -1]);
        round_trip(device, [u64::MAX - 1, 7]);
        round_trip(device, [true, false]);
    }
}

#[test]
fn layouts_and_views_agree_on_their_elements() -> vcl::Result<()> {
    for device in devices() {
        let by_rows = Matrix::from_fn(device, 2, 3, |i, j| (3 * i + j + 1) as i32)?;
        let by_cols = Matrix::from_col_major(device, 2, 3, &[1, 4, 2, 5, 3, 6])?;
        for (mut A, layout) in [(by_rows, Layout::RowMajor), (by_cols, Layout::ColMajor)] {
            assert_eq!(A.try_clone()?.layout(), layout);
            assert_eq!(A.to_row_major()?, [1, 2, 3, 4, 5, 6]);
            assert_eq!(A.to_col_major()?, [1, 4, 2, 5, 3, 6]);
            assert_eq!(A.view(.., 1..)?.t().to_vec()?, [2, 5, 3, 6]);
            assert_eq!(A.row(1)?.view(..=1)?.to_vec()?, [4, 5]);
            assert!(A.view(2.., 3..)?.to_vec()?.is_empty());
            A.col_mut(2)?.copy_from_slice(&[8, 9])?;
            assert_eq!(A.to_row_major()?, [1, 2, 8, 4, 5, 9]);
        }
        assert_eq!(Matrix::<u32>::identity(device, 2)?.to_vec()?, [1, 0, 0, 1]);
    }
    Ok(())
}

#[test]
fn a_column_of_a_large_matrix_is_packed_before_it_is_read() -> vcl::Result<()> {
    for device in devices() {
        let mut A = Matrix::<i32>::zeros(device, 3, 600_000)?;
        A.col_mut(5)?.copy_from_slice(&[1, 2, 3])?;
        assert_eq!(A.col(5)?.to_vec()?, [1, 2, 3]);
        assert_eq!(A.row(2)?.view(4..7)?.to_vec()?, [0, 3, 0]);
    }
    Ok(())
}

#[test]
fn a_function_takes_owners_and_blocks_alike() -> vcl::Result<()> {
    fn product(mut y: VectorMut<f32>, A: MatrixRef<f32>, x: VectorRef<f32>) -> vcl::Result<()> {
        vcl!(y = A * x)
    }
    let device = Device::host();
    let A = Matrix::from_row_major(&device, 2, 2, &[1.0, 2.0, 3.0, 4.0])?;
    let mut y = Vector::zeros(&device, 2)?;
    product((&mut y).into(), (&A).into(), A.col(0)?)?;
    product(y.view_mut(..1)?, A.view(1.., ..)?, A.row(0)?)?;
    assert_eq!(y.to_vec()?, [11.0, 15.0]);
    Ok(())
}

#[test]
fn bad_sizes_and_ranges_are_named() {
    let device = Device::host();
    let mut x = Vector::from_slice(&device, &[1, 2, 3]).unwrap();
    let A = Matrix::<f32>::zeros(&device, 2, 3).unwrap();
    let (low, high) = (1, 2);
    let errors = [
        (
            x.copy_from_slice(&[1]).err(),
            "1 elements are given for a vector of 3",
        ),
        (
            Matrix::from_row_major(&device, 2, 2, &[1]).err(),
            "for a 2x2 matrix",
        ),
        (x.view(1..4).err(), "1..4 is outside 3 elements"),
        (x.view(high..low).err(), "2..1 is reversed"),
        (x.view(..=usize::MAX).err(), "outside 3 elements"),
        (A.col(3).err(), "outside 3 columns"),
    ];
    for (error, expected) in errors {
        let error = error.unwrap();
        assert!(
            matches!(error, Error::Shape(_) | Error::Range(_)),
            "{error:?}"
        );
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(x.to_vec().unwrap(), [1, 2, 3]);
}

#[test]
fn everything_can_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(
        Device,
        Program,
        Error,
        Scalar<f32>,
        Vector<f32>,
        Matrix<f32>,
    )>();
    check::<(
        VectorRef<f32>,
        VectorMut<f32>,
        MatrixRef<f32>,
        MatrixMut<f32>,
    )>();
}

#[test]
fn one_element_is_read_and_written_through_any_view() -> vcl::Result<()> {
    for device in devices() {
        let mut A = Matrix::from_col_major(device, 2, 3, &[1, 4, 2, 5, 3, 6])?;
        A.set(0, 1, 20)?;
        A.view_mut(1.., 1..)?.row_mut(0)?.set(1, 60)?;
        assert_eq!(A.to_vec()?, [1, 20, 3, 4, 5, 60]);
        assert_eq!(
            (A.get(1, 0)?, A.t().get(2, 0)?, A.col(2)?.get(1)?),
            (4, 3, 60)
        );
        let mut T = Tensor::full(device, [2, 3, 4], false)?;
        T.slice_mut(2, 1..)?.set([1, 2, 0], true)?;
        assert!(T.permute([2, 0, 1])?.get([1, 1, 2])? && !T.get([1, 2, 0])?);

        let outside = Error::Range("the index [0, 3] is outside i32:2x3".into());
        assert_eq!(
            (A.get(0, 3), A.set(0, 3, 0)),
            (Err(outside.clone()), Err(outside))
        );
        assert!(A.row(0)?.view(..2)?.get(2).is_err() && T.get([0, usize::MAX, 0]).is_err());
    }
    Ok(())
}

#[test]
fn a_sparse_matrix_has_its_entries_read_and_written() -> vcl::Result<()> {
    let places = Csr::from_triplets(3, 4, [(0, 3, 0.0f32), (2, 0, 0.0), (2, 2, 0.0)])?;
    let pattern = SparsePattern::of(&places);
    for device in devices() {
        let mut S = SparseMatrix::from_fn(device, &pattern, |i, j| (10 * i + j) as f32)?;
        let (copy, x) = (S.clone(), Vector::full(device, 3, 1.0)?);
        assert_eq!(vcl!(S.t() * x)?.to_vec()?, [20.0, 0.0, 22.0, 3.0]);
        S.set(2, 2, 7.0)?;
        assert_eq!(vcl!(S.t() * x)?.to_vec()?, [20.0, 0.0, 7.0, 3.0]);
        assert_eq!(
            [S.get(2, 2)?, S.get(1, 1)?, copy.get(2, 2)?],
            [7.0, 0.0, 22.0]
        );
        assert!(
            matches!(S.set(1, 1, 1.0), Err(Error::Range(text)) if text.contains("no entry at [1, 1]"))
        );
        assert!(matches!(S.get(0, 1 << 32), Err(Error::Range(_))));
        assert_eq!(
            SparseMatrix::full(device, &pattern, 2.0f32)?.values()?,
            [2.0; 3]
        );
    }
    Ok(())
}

#[test]
fn copies_on_any_device_are_whole_and_apart() -> vcl::Result<()> {
    for (from, to) in devices()
        .iter()
        .flat_map(|from| devices().iter().map(move |to| (from, to)))
    {
        let mut A = Matrix::from_col_major(from, 2, 2, &[1, 3, 2, 4])?;
        let (moved, clone, row) = (A.to_device(to)?, A.clone(), A.row(1)?.to_device(to)?);
        A.set(1, 0, 0)?;
        assert_eq!(
            (moved.device(), clone.device(), row.device()),
            (to, from, to)
        );
        assert_eq!(
            (moved.layout(), moved.to_vec()?),
            (Layout::ColMajor, vec![1, 2, 3, 4])
        );
        assert_eq!(
            (clone.to_vec()?, row.to_vec()?),
            (vec![1, 2, 3, 4], vec![3, 4])
        );

        let long = Vector::from_fn(from, (1 << 21) + 3, |i| i as u64)?.to_device(to)?;
        assert_eq!(
            [long.get(1 << 21)?, long.get((1 << 21) + 2)?],
            [1 << 21, (1 << 21) + 2]
        );
        assert_eq!(
            Tensor::<f32, 3>::zeros(from, [2, 0, 1])?
                .to_device(to)?
                .shape(),
            [2, 0, 1]
        );
        let S = SparseMatrix::from_triplets(from, 2, 2, [(0, 1, 3.0f32)])?.to_device(to)?;
        assert_eq!(vcl!(row_sum(S))?.to_vec()?, [3.0, 0.0]);
        let any = DynArray::from(S).clone().to_device(from)?;
        assert_eq!(any.into_sparse::<f32>()?.get(0, 1)?, 3.0);
    }
    Ok(())
}

#[test]
fn evenly_spaced_values_reach_both_ends() -> vcl::Result<()> {
    let spaced = |first, last, len| Vector::linspace(&Device::host(), first, last, len)?.to_vec();
    assert_eq!(spaced(1.0, -1.0, 5)?, [1.0, 0.5, 0.0, -0.5, -1.0]);
    assert_eq!(spaced(0.1, 0.3, 7)?[6], 0.3);
    assert_eq!(spaced(f64::MIN, f64::MAX, 3)?, [f64::MIN, 0.0, f64::MAX]);
    assert_eq!(
        (spaced(2.0, 3.0, 1)?, spaced(2.0, 3.0, 0)?),
        (vec![2.0], vec![])
    );
    Ok(())
}
