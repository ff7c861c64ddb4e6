//! Sparse matrices in files.

use std::path::Path;

use vcl_files::arrays;

use crate::{Device, Error, Float, Result, SparseMatrix, SparseValue};

impl<T: Float + SparseValue> SparseMatrix<T> {
    /// Reads a Matrix Market file, or one that SciPy's `save_npz` wrote. Of a dense matrix in any
    /// format that [`Matrix::read`](crate::Matrix::read) takes, it keeps what is not zero.
    ///
    /// Floats are rounded to this type. A value that would overflow is an error, and so is rounding
    /// one that the file declares to be an integer.
    pub fn read(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display());
        let read = arrays::read_sparse(path, None)
            .map_err(|error| Error::File(format!("cannot read {name}: {error:#}")))?;
        Self::new(
            device,
            &read
                .into_csr()
                .map_err(|error| Error::Type(format!("{name}: {error:#}")))?,
        )
    }

    /// Waits for the work that is enqueued, and writes a file: for SciPy's `load_npz` if `path` ends
    /// in `.npz`, and else Matrix Market, compressed if it ends in `.gz`. A file that is at `path`
    /// stays until the new one is whole.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let written = arrays::write_sparse(path, &self.to_csr()?);
        written.map_err(|error| Error::File(format!("cannot write {}: {error}", path.display())))
    }
}
