//! Other libraries' arrays. Rust's ndarray and sprs, nalgebra and faer stand for Armadillo, Eigen and MTL4.

use anyhow::Result;
use faer::sparse::{SparseColMat, Triplet};
use nalgebra::{DMatrix, DVector};
use nalgebra_sparse::{CooMatrix, CsrMatrix};
use vcl::{Csr, Device, Matrix, SparseMatrix, Vector, vcl};
use vcl_solvers::{Method, Preconditioner};

use crate::iterative::{check, laplacian_entries, solver};

const SIDE: usize = 8;
const N: usize = SIDE * SIDE;

pub fn with_ndarray(device: &Device) -> Result<()> {
    let (a, x) = (
        ndarray::array![[1.0f32, 2.0], [3.0, 4.0]],
        ndarray::array![1.0, -2.0],
    );
    let (A, ours) = (
        Matrix::from_ndarray(device, &a)?,
        Vector::from_ndarray(device, &x)?,
    );
    assert_eq!(vcl!(A * ours)?.to_ndarray()?, a.dot(&x));
    Ok(())
}

pub fn with_nalgebra(device: &Device) -> Result<()> {
    let (a, x) = (
        DMatrix::from_fn(3, 2, |i, j| (i + 2 * j) as f32),
        DVector::from_element(2, 3.0),
    );
    let (A, ours) = (
        Matrix::from_nalgebra(device, &a)?,
        Vector::from_nalgebra(device, &x)?,
    );
    assert_eq!(vcl!(A * ours)?.to_nalgebra()?, a * x);
    Ok(())
}

pub fn with_faer(device: &Device) -> Result<()> {
    let a = faer::Mat::from_fn(3, 2, |i, j| (i + 2 * j) as f32);
    let A = Matrix::from_faer(device, a.as_ref())?;
    assert!(vcl!(A.t())?.to_faer()? == a.transpose().to_owned());
    Ok(())
}

fn solve_by_each_method(A: &SparseMatrix<f64>) -> Result<()> {
    for method in [Method::Cg, Method::Bicgstab, Method::Gmres] {
        check(solver(A, method, Preconditioner::None)?, A)?;
    }
    Ok(())
}

pub fn solving_sprs(device: &Device) -> Result<()> {
    let mut a = sprs::TriMat::new((N, N));
    laplacian_entries(SIDE)
        .into_iter()
        .for_each(|(i, j, value)| a.add_triplet(i, j, value));
    solve_by_each_method(&SparseMatrix::from_sprs(
        device,
        a.to_csc::<usize>().view(),
    )?)
}

pub fn solving_nalgebra(device: &Device) -> Result<()> {
    let mut a = CooMatrix::new(N, N);
    laplacian_entries(SIDE)
        .into_iter()
        .for_each(|(i, j, value)| a.push(i, j, value));
    solve_by_each_method(&SparseMatrix::from_nalgebra(device, &CsrMatrix::from(&a))?)
}

pub fn solving_faer(device: &Device) -> Result<()> {
    let entries = laplacian_entries(SIDE)
        .into_iter()
        .map(|(i, j, value)| Triplet::new(i, j, value));
    let a = SparseColMat::<usize, f64>::try_new_from_triplets(N, N, &Vec::from_iter(entries));
    let a = a.map_err(|error| anyhow::anyhow!("{error:?}"))?;
    solve_by_each_method(&SparseMatrix::from_faer(device, a.as_ref())?)
}

/// vcl's own matrix in host memory stands for uBLAS's.
pub fn solving_csr(device: &Device) -> Result<()> {
    let a = Csr::from_triplets(N, N, laplacian_entries(SIDE))?;
    solve_by_each_method(&SparseMatrix::new(device, &a)?)
}
