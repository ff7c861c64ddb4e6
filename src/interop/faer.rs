//! Copies to and from `faer`.

use faer::sparse::{SparseColMat, SparseColMatRef, SparseRowMatRef, SymbolicSparseColMat};
use faer::{Col, ColRef, Mat, MatRef};

use super::widened;
use crate::{Csr, Device, Float, Matrix, Result, SparseMatrix, SparseValue, Stored, Vector};

impl<T: Stored> Vector<T> {
    /// A copy of a `faer` column, with any stride.
    pub fn from_faer(device: &Device, source: ColRef<'_, T>) -> Result<Self> {
        Self::from_fn(device, source.nrows(), |i| source[i])
    }

    /// Waits for the work that is enqueued, and reads it into a `faer` column.
    pub fn to_faer(&self) -> Result<Col<T>> {
        let elements = self.to_vec()?;
        Ok(Col::from_fn(elements.len(), |i| elements[i]))
    }
}

impl<T: Stored> Matrix<T> {
    /// A copy of a `faer` matrix, with any strides, in the nearer layout.
    pub fn from_faer(device: &Device, source: MatRef<'_, T>) -> Result<Self> {
        let strides = [source.row_stride(), source.col_stride()].map(isize::unsigned_abs);
        Self::from_strided(device, source.shape().into(), strides, |i, j| {
            source[(i, j)]
        })
    }

    /// Waits for the work that is enqueued, and reads it into a `faer` matrix.
    pub fn to_faer(&self) -> Result<Mat<T>> {
        let (rows, elements) = (self.rows(), self.to_col_major()?);
        Ok(Mat::from_fn(rows, self.cols(), |i, j| {
            elements[j * rows + i]
        }))
    }
}

impl<T: Float + SparseValue> SparseMatrix<T> {
    /// A copy of a `faer` matrix of compressed columns, which may be unsorted or have gaps between them.
    pub fn from_faer<I: faer::Index>(
        device: &Device,
        source: SparseColMatRef<'_, I, T>,
    ) -> Result<Self> {
        Self::new(device, &transpose_of(source)?.transpose())
    }

    /// The same for a matrix of compressed rows.
    pub fn from_faer_rows<I: faer::Index>(
        device: &Device,
        source: SparseRowMatRef<'_, I, T>,
    ) -> Result<Self> {
        Self::new(device, &transpose_of(source.transpose())?)
    }

    /// Waits for the work that is enqueued, and reads it into a `faer` matrix of compressed columns.
    pub fn to_faer(&self) -> Result<SparseColMat<usize, T>> {
        let (starts, rows, values) = widened(self.to_csr()?.transpose());
        let pattern =
            SymbolicSparseColMat::new_checked(self.rows(), self.cols(), starts, None, rows);
        Ok(SparseColMat::new(pattern, values))
    }
}

fn transpose_of<I: faer::Index, T: SparseValue>(
    source: SparseColMatRef<'_, I, T>,
) -> Result<Csr<T>> {
    let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for col in 0..source.ncols() {
        rows.extend(source.row_idx_of_col(col));
        values.extend_from_slice(source.val_of_col(col));
        starts.push(values.len());
    }
    Ok(Csr::new(
        source.ncols(),
        source.nrows(),
        starts,
        rows,
        values,
    )?)
}
