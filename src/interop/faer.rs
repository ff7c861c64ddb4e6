//! Copies to and from `faer`.

use faer::{Col, ColRef, Mat, MatRef};

use crate::{Device, Matrix, Result, Stored, Vector};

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
