//! Sparse matrices whose element type is known only at run time.

use std::sync::Arc;

use super::{Sparse, SparseMatrix, SparsePattern};
use crate::{ArrayType, Device, DynArray, ElementType, Error, Float, Layout, Result};

impl DynArray {
    /// A sparse matrix with a zero at each entry of a pattern.
    ///
    /// Its bytes and its [`DynArray::array_type`] are those of the vector of its entries, row by row.
    pub fn sparse(
        device: &Device,
        element_type: ElementType,
        pattern: &SparsePattern,
    ) -> Result<Self> {
        if !element_type.elem().is_float() {
            return Err(Error::Type(format!(
                "a sparse matrix holds floats, not {element_type}"
            )));
        }
        let values = ArrayType::new(element_type, &[pattern.nnz()], Layout::RowMajor);
        let mut array = Self::zeros(device, &values)?;
        array.0.sparse = Some(Arc::new(Sparse::new(pattern.clone())));
        Ok(array)
    }

    /// Its pattern, if it is a sparse matrix.
    pub fn pattern(&self) -> Option<&SparsePattern> {
        self.0.sparse.as_ref().map(|sparse| &sparse.pattern)
    }

    /// The sparse matrix, if that is what it is, and of this type.
    pub fn into_sparse<T: Float>(self) -> Result<SparseMatrix<T>> {
        if self.0.sparse.is_none() || self.0.view.elem != T::ELEM {
            let (found, wanted) = (self.0.describe(), T::TYPE);
            return Err(Error::Type(format!(
                "the result is {found}, not a sparse matrix of {wanted}"
            )));
        }
        Ok(SparseMatrix::owning(self.0))
    }
}

impl<T: Float> From<SparseMatrix<T>> for DynArray {
    fn from(matrix: SparseMatrix<T>) -> Self {
        Self(matrix.handle().into_array())
    }
}
