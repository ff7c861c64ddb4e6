//! Sparse matrices of a known element type.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread;

use vcl_generator::Storage;
use vcl_sparse::Csr;

use super::{Sparse, SparseFormat, SparsePattern};
use crate::array::Array;
use crate::compare::{self, Comparable, Listing};
use crate::container::cloning;
use crate::element::bytes_of;
use crate::handle::Handle;
use crate::{Backend, Device, Error, Float, Result, VectorRef};

/// The fewest entries whose analysis repays a thread.
const OVERLAPPED_ENTRIES: usize = 1 << 17;

/// A sparse matrix on a device. Its pattern is fixed, and its values can change.
///
#[doc = include_str!("../../docs/sparse.md")]
pub struct SparseMatrix<T> {
    /// Its values, with the rest of it attached.
    array: Array,
    element: PhantomData<T>,
}

impl<T: Float> SparseMatrix<T> {
    /// Puts a matrix from host memory on a device.
    pub fn new(device: &Device, matrix: &Csr<T>) -> Result<Self> {
        Self::from_values(device, &SparsePattern::of(matrix), matrix.values())
    }

    /// Waits for the work that is enqueued, and reads it into host memory.
    pub fn to_csr(&self) -> Result<Csr<T>> {
        self.pattern().with_values(self.values()?)
    }

    /// The matrix that has these values at the entries of a pattern, row by row.
    pub fn from_values(device: &Device, pattern: &SparsePattern, values: &[T]) -> Result<Self> {
        pattern.check_len(values.len())?;
        let view = pattern.values(Storage::Operand(0), T::ELEM);
        let upload = || Array::from_slice(device, view, values);
        // The analysis of a large pattern takes about as long as sending its values, and hides behind that.
        let array = match pattern.nnz() < OVERLAPPED_ENTRIES || device.backend() == Backend::Host {
            true => upload(),
            false => thread::scope(|scope| {
                scope.spawn(|| {
                    pattern
                        .structure
                        .layout(pattern.format_on(device))
                        .map(drop)
                });
                upload()
            }),
        }?;
        Self::with_pattern(array, pattern.clone())
    }

    /// The matrix that has `entry(row, col)` at each entry of a pattern, called row by row.
    pub fn from_fn(
        device: &Device,
        pattern: &SparsePattern,
        mut entry: impl FnMut(usize, usize) -> T,
    ) -> Result<Self> {
        let view = pattern.values(Storage::Operand(0), T::ELEM);
        let values = pattern.places().map(|[row, col]| entry(row, col));
        Self::with_pattern(Array::from_iter(device, view, values)?, pattern.clone())
    }

    /// The matrix that has `value` at each entry of a pattern.
    pub fn full(device: &Device, pattern: &SparsePattern, value: T) -> Result<Self> {
        let view = pattern.values(Storage::Operand(0), T::ELEM);
        Self::with_pattern(Array::full(device, view, value)?, pattern.clone())
    }

    pub(super) fn with_pattern(array: Array, pattern: SparsePattern) -> Result<Self> {
        Self::with_parts(array, Sparse::new(pattern))
    }

    pub(super) fn with_parts(array: Array, sparse: Sparse) -> Result<Self> {
        sparse.send_indices(&array.device)?;
        let sparse = Some(Arc::new(sparse));
        Ok(Self::owning(Array { sparse, ..array }))
    }

    /// The device on which it lies.
    pub fn device(&self) -> &Device {
        &self.array.device
    }

    /// Where it has entries.
    pub fn pattern(&self) -> &SparsePattern {
        &self.sparse().pattern
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.pattern().rows()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.pattern().cols()
    }

    /// The number of entries, explicit zeros included.
    pub fn nnz(&self) -> usize {
        self.pattern().nnz()
    }

    /// Waits for the work that is enqueued, and reads its entries, row by row.
    pub fn values(&self) -> Result<Vec<T>> {
        VectorRef::of(self.array.part()).to_vec()
    }

    /// Replaces its entries, row by row, after the work that is enqueued. Its format is kept.
    pub fn set_values(&mut self, values: &[T]) -> Result<()> {
        self.pattern().check_len(values.len())?;
        let written = self.array.buffer.write(0, bytes_of(values));
        self.sparse().touch();
        Ok(written?)
    }

    /// A copy on a device, which may be its own. It shares the analysis of the pattern.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.array.part().to_device(device).map(Self::owning)
    }

    /// Waits for the work that is enqueued, and reads one element. It is zero where there is no entry.
    pub fn get(&self, row: usize, col: usize) -> Result<T> {
        match self.pattern().entry(row, col)? {
            Some(entry) => self.array.part().get(&[entry]),
            None => Ok(T::default()),
        }
    }

    /// Overwrites one entry, after the work that is enqueued. It is an error if the pattern has none there.
    pub fn set(&mut self, row: usize, col: usize, value: T) -> Result<()> {
        let lacking = || {
            Error::Range(format!(
                "the sparse matrix has no entry at [{row}, {col}], and its pattern is fixed"
            ))
        };
        let entry = self.pattern().entry(row, col)?.ok_or_else(lacking)?;
        let written = self.array.part().set(&[entry], value);
        self.sparse().touch();
        written
    }

    /// As [`Matrix::all_close`](crate::Matrix::all_close), with zeros where there are no entries.
    pub fn all_close(
        &self,
        expected: &(impl Comparable<T> + ?Sized),
        relative: f64,
        absolute: f64,
    ) -> Result<bool> {
        compare::all_close(self, expected, [relative, absolute])
    }

    /// The format of its products with vectors.
    pub fn format(&self) -> SparseFormat {
        self.pattern().format_on(self.device())
    }

    /// Forces a format, or with `None` lets its features choose. A [`Program`](crate::Program) that
    /// was made before keeps the format that it had.
    pub fn set_format(&mut self, format: Option<SparseFormat>) -> Result<()> {
        let sparse = self
            .sparse()
            .reformatted(self.pattern().with_format(format)?);
        self.array.sparse = Some(Arc::new(sparse));
        Ok(())
    }

    /// The bytes that it takes on its device now: its values, and the indices and the copies that
    /// statements have needed so far.
    pub fn device_bytes(&self) -> usize {
        self.array.buffer.bytes() + self.sparse().bytes()
    }

    fn sparse(&self) -> &Sparse {
        self.array.sparse.as_ref().expect("it is sparse")
    }
}

impl<T> SparseMatrix<T> {
    /// A copy on the same device, which shares its indices.
    pub fn try_clone(&self) -> Result<Self> {
        self.array.duplicate().map(Self::owning)
    }

    pub(crate) fn owning(array: Array) -> Self {
        Self {
            array,
            element: PhantomData,
        }
    }

    pub(crate) fn handle(&self) -> Handle {
        self.array.clone().into()
    }
}

cloning!([T] SparseMatrix<T>);

impl<T: Float> Comparable<T> for SparseMatrix<T> {
    fn to_compare(&self) -> Result<Listing<T>> {
        Ok(Listing::sparse(self.pattern(), self.values()?))
    }
}

/// The row, column and value of each entry.
impl<T> fmt::Display for SparseMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.array.part().display(f)
    }
}

impl<T> fmt::Debug for SparseMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.array.part().debug("SparseMatrix", f)
    }
}
