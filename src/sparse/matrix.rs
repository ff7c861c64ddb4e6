//! Sparse matrices of a known element type.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread;

use vcl_generator::Storage;
use vcl_sparse::{Csr, Pattern};

use super::{Sparse, SparseFormat, SparsePattern};
use crate::array::Array;
use crate::element::bytes_of;
use crate::handle::Handle;
use crate::{Backend, Device, Element, Float, Result, SparseIndex, Vector, VectorRef};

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

    /// Makes a matrix from compressed rows that are on a device, as [`Csr::new`] does.
    ///
    /// The indices are checked and analysed in host memory. The values are copied on the device, unless a
    /// row has repeats or is out of order.
    pub fn from_device_csr<P: Element + SparseIndex, I: Element + SparseIndex>(
        rows: usize,
        cols: usize,
        starts: &Vector<P>,
        columns: &Vector<I>,
        values: &Vector<T>,
    ) -> Result<Self> {
        let (starts, columns, array) = (starts.to_vec()?, columns.to_vec()?, values.part().owner);
        match Pattern::ascending(rows, cols, &starts, &columns, values.len())? {
            Some(pattern) => Self::with_pattern(array.duplicate()?, SparsePattern::new(pattern)),
            None => Self::from_csr(&array.device, rows, cols, starts, columns, values.to_vec()?),
        }
    }

    fn with_pattern(array: Array, pattern: SparsePattern) -> Result<Self> {
        let sparse = Sparse::new(pattern);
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

    /// A copy on the same device, which shares its indices.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self::owning(Array {
            sparse: Some(Arc::new(self.sparse().alike(false))),
            ..self.array.duplicate()?
        }))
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

impl<T: Float> fmt::Debug for SparseMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (structure, device) = (&self.pattern().structure, self.device().id());
        write!(f, "SparseMatrix<{}>({structure:?} on {device})", T::ELEM)
    }
}
