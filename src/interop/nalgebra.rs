//! Copies to and from `nalgebra`.

use nalgebra::{DMatrix, DVector, Dim, RawStorage};

use crate::{Device, Matrix, Result, Stored, Vector};

impl<T: Stored> Vector<T> {
    /// A copy of an `nalgebra` column vector or view, with any stride.
    pub fn from_nalgebra<R: Dim>(
        device: &Device,
        source: &nalgebra::Vector<T, R, impl RawStorage<T, R>>,
    ) -> Result<Self> {
        Self::from_fn(device, source.len(), |i| source[i])
    }

    /// Waits for the work that is enqueued, and reads it into an `nalgebra` vector.
    pub fn to_nalgebra(&self) -> Result<DVector<T>> {
        self.to_vec().map(DVector::from_vec)
    }
}

impl<T: Stored> Matrix<T> {
    /// A copy of an `nalgebra` matrix or view, with any strides, in the nearer layout.
    pub fn from_nalgebra<R: Dim, C: Dim>(
        device: &Device,
        source: &nalgebra::Matrix<T, R, C, impl RawStorage<T, R, C>>,
    ) -> Result<Self> {
        let (shape, strides) = (source.shape().into(), source.strides().into());
        Self::from_strided(device, shape, strides, |i, j| source[(i, j)])
    }

    /// Waits for the work that is enqueued, and reads it into an `nalgebra` matrix.
    pub fn to_nalgebra(&self) -> Result<DMatrix<T>> {
        Ok(DMatrix::from_vec(
            self.rows(),
            self.cols(),
            self.to_col_major()?,
        ))
    }
}
