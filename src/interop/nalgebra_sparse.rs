//! Copies to and from `nalgebra-sparse`.

use nalgebra_sparse::{CooMatrix, CscMatrix, CsrMatrix};

use super::widened;
use crate::{Csr, Device, Float, Result, SparseMatrix, SparseValue};

impl<T: Float + SparseValue> SparseMatrix<T> {
    /// A copy of an `nalgebra-sparse` matrix of compressed rows.
    pub fn from_nalgebra(device: &Device, source: &CsrMatrix<T>) -> Result<Self> {
        let (starts, columns, values) = source.csr_data();
        Self::from_csr(
            device,
            source.nrows(),
            source.ncols(),
            starts,
            columns,
            values,
        )
    }

    /// A copy of an `nalgebra-sparse` matrix of compressed columns.
    pub fn from_nalgebra_csc(device: &Device, source: &CscMatrix<T>) -> Result<Self> {
        let (starts, rows, values) = source.csc_data();
        Self::new(
            device,
            &Csr::new(source.ncols(), source.nrows(), starts, rows, values)?.transpose(),
        )
    }

    /// A copy of an `nalgebra-sparse` matrix of triplets, whose repeats are summed.
    pub fn from_nalgebra_coo(device: &Device, source: &CooMatrix<T>) -> Result<Self> {
        let (i, j) = (source.row_indices(), source.col_indices());
        Self::new(
            device,
            &Csr::from_coo(source.nrows(), source.ncols(), i, j, source.values())?,
        )
    }

    /// Waits for the work that is enqueued, and reads it into an `nalgebra-sparse` matrix.
    pub fn to_nalgebra(&self) -> Result<CsrMatrix<T>> {
        let (starts, columns, values) = widened(self.to_csr()?);
        let matrix =
            CsrMatrix::try_from_csr_data(self.rows(), self.cols(), starts, columns, values);
        Ok(matrix.expect("each row ascends"))
    }
}
