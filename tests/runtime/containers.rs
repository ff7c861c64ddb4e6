//! Making, reading and viewing scalars, vectors and matrices.

use vcl::{
    Device, Error, Layout, Matrix, MatrixMut, MatrixRef, Program, Scalar, Stored, Vector,
    VectorMut, VectorRef, bf16, f16, vcl,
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
