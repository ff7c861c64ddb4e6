//! Sparse matrices from arrays in host memory and from dense matrices, and those with new patterns.

use crate::{Csr, Device, Error, Float, Matrix, Program, Result, SparseIndex, SparseMatrix};

impl<T: Float> SparseMatrix<T> {
    /// Makes a matrix from the row, column and value of each entry, as [`Csr::from_triplets`] does.
    pub fn from_triplets<I: SparseIndex>(
        device: &Device,
        rows: usize,
        cols: usize,
        triplets: impl AsRef<[(I, I, T)]>,
    ) -> Result<Self> {
        Self::new(device, &Csr::from_triplets(rows, cols, triplets)?)
    }

    /// Makes a matrix from compressed rows, as [`Csr::new`] does.
    pub fn from_csr<P: SparseIndex, I: SparseIndex>(
        device: &Device,
        rows: usize,
        cols: usize,
        starts: impl AsRef<[P]>,
        columns: impl AsRef<[I]>,
        values: impl AsRef<[T]>,
    ) -> Result<Self> {
        Self::new(device, &Csr::new(rows, cols, starts, columns, values)?)
    }

    /// Takes the elements of a dense matrix that are not zero, on the same device.
    pub fn from_dense(dense: &Matrix<T>) -> Result<Self> {
        let (rows, cols) = (dense.rows(), dense.cols());
        vcl_sparse::check_size(rows, cols, 0)?;
        let elements = dense.to_row_major()?;
        let is_entry = |value: &T| value.widen() != 0.0;
        vcl_sparse::check_size(
            rows,
            cols,
            elements.iter().filter(|value| is_entry(value)).count(),
        )?;
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in 0..rows {
            for (column, &value) in (0u32..)
                .zip(&elements[row * cols..][..cols])
                .filter(|entry| is_entry(entry.1))
            {
                columns.push(column);
                values.push(value);
            }
            starts.push(values.len());
        }
        Self::from_csr(dense.device(), rows, cols, starts, columns, values)
    }

    /// The dense matrix, on the same device. It is `dense(S)` of the language.
    pub fn to_dense(&self) -> Result<Matrix<T>> {
        let mut results = Program::parse("dense(S)", [("S", self.into())])?.evaluate()?;
        results.remove(0).into_matrix()
    }

    /// The transpose, as a matrix of its own. In a statement, `S.t()` needs none.
    pub fn transpose(&self) -> Result<Self> {
        Self::new(self.device(), &self.to_csr()?.transpose())
    }

    /// The sum, which is computed in host memory by [`Csr::add`].
    pub fn add(&self, other: &Self) -> Result<Self> {
        Self::new(
            self.shared_device(other)?,
            &self.to_csr()?.add(&other.to_csr()?)?,
        )
    }

    /// The product, which is computed in host memory by [`Csr::mul`].
    pub fn mul(&self, other: &Self) -> Result<Self> {
        Self::new(
            self.shared_device(other)?,
            &self.to_csr()?.mul(&other.to_csr()?)?,
        )
    }

    fn shared_device(&self, other: &Self) -> Result<&Device> {
        match (self.device(), other.device()) {
            (ours, theirs) if ours == theirs => Ok(ours),
            (ours, theirs) => Err(Error::DeviceMismatch(format!(
                "one sparse matrix is on {}, and the other on {}",
                ours.id(),
                theirs.id()
            ))),
        }
    }
}
