//! Copies to and from `sprs`.

use sprs::{CsMat, CsMatViewI, SpIndex};

use super::widened;
use crate::{Csr, Device, Float, Result, SparseIndex, SparseMatrix, SparseValue};

impl<T: Float + SparseValue> SparseMatrix<T> {
    /// A copy of a view of a `sprs` matrix, compressed by rows or by columns.
    pub fn from_sprs<I: SpIndex + SparseIndex, P: SpIndex + SparseIndex>(
        device: &Device,
        source: CsMatViewI<'_, T, I, P>,
    ) -> Result<Self> {
        let (outer, inner) = (source.outer_dims(), source.inner_dims());
        let matrix = Csr::new(
            outer,
            inner,
            source.proper_indptr(),
            source.indices(),
            source.data(),
        )?;
        Self::new(
            device,
            &if source.is_csr() {
                matrix
            } else {
                matrix.transpose()
            },
        )
    }

    /// Waits for the work that is enqueued, and reads it into a `sprs` matrix of compressed rows.
    pub fn to_sprs(&self) -> Result<CsMat<T>> {
        let (starts, columns, values) = widened(self.to_csr()?);
        Ok(CsMat::new(
            (self.rows(), self.cols()),
            starts,
            columns,
            values,
        ))
    }
}
