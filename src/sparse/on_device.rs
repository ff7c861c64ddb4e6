//! Sparse matrices from compressed rows that are on a device.

use std::sync::Arc;

use vcl_runtime::Buffer;
use vcl_sparse::Pattern;
use vcl_sparse::layout::{Fetch, Lengths, Structure};

use super::{Sparse, SparseMatrix, SparsePattern};
use crate::array::Array;
use crate::element::overwrite;
use crate::transfer::host_vec;
use crate::{Element, Error, Float, Result, SparseIndex, Vector, vcl};

/// With fewer entries, the host's analysis takes a few milliseconds, and is not worth compiling a check for.
const LARGE_ENTRIES: usize = 1 << 20;

/// What reads a buffer of indices that is never written again.
fn fetching(buffer: &Buffer) -> Fetch {
    let buffer = buffer.clone();
    Box::new(move || {
        let read = host_vec(buffer.bytes() / size_of::<u32>()).and_then(|mut words| {
            overwrite(&mut words, |bytes| buffer.read_settled(bytes))?;
            Ok(Arc::new(words))
        });
        read.unwrap_or_else(|error| {
            panic!("cannot read a sparse matrix's pattern from its device: {error}")
        })
    })
}

impl<T: Float> SparseMatrix<T> {
    /// Makes a matrix from compressed rows that are on a device, as [`Csr::new`](crate::Csr::new) does.
    ///
    /// On a GPU, a matrix of 2^20 entries or more whose rows are in order is checked and copied there, and stays in
    /// compressed rows. [`set_format(None)`](Self::set_format) then lets it choose among all formats, which pays over
    /// thousands of products. Any other matrix has its indices read into host memory, and chooses at once.
    ///
    /// # Panics
    /// Whatever first needs the pattern of such a large matrix in host memory reads it then: a transpose
    /// does, and the first choice of kernels for a statement. That panics if the device has been lost or the host has no room.
    pub fn from_device_csr<P: Element + SparseIndex, I: Element + SparseIndex>(
        rows: usize,
        cols: usize,
        starts: &Vector<P>,
        columns: &Vector<I>,
        values: &Vector<T>,
    ) -> Result<Self> {
        let array = values.part().owner;
        if array.device.runtime().info().kind.is_gpu() && values.len() >= LARGE_ENTRIES {
            match Self::checked_on_device(rows, cols, starts, columns, values) {
                Ok(Some(matrix)) => return Ok(matrix),
                // A device that runs only bundled kernels may lack those of the check.
                Ok(None) | Err(Error::Unsupported(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let (starts, columns) = (starts.to_vec()?, columns.to_vec()?);
        match Pattern::ascending(rows, cols, &starts, &columns, values.len())? {
            Some(pattern) => Self::with_pattern(array.duplicate()?, SparsePattern::new(pattern)),
            None => Self::from_csr(&array.device, rows, cols, starts, columns, values.to_vec()?),
        }
    }

    /// `None` unless the arrays are canonical and lie on one device. The host then sorts them, or names the fault.
    #[doc(hidden)]
    pub fn checked_on_device<P: Element, I: Element>(
        rows: usize,
        cols: usize,
        starts: &Vector<P>,
        columns: &Vector<I>,
        values: &Vector<T>,
    ) -> Result<Option<Self>> {
        let (device, entries) = (values.device(), values.len());
        let is_shaped = rows > 0
            && entries > 1
            && (starts.len() - starts.len().min(1), columns.len()) == (rows, entries);
        if !is_shaped || [starts.device(), columns.device()] != [device; 2] {
            return Ok(None);
        }
        vcl_sparse::check_size(rows, cols, entries)?;
        let blank =
            |len| Array::alloc(device, Vector::<u32>::whole(len)).map(Vector::<u32>::owning);
        let (mut own_starts, mut own_columns) = (blank(rows + 1)?, blank(entries)?);
        let mut found = Vector::<u64>::zeros(device, 8)?;
        // A negative index becomes too large. The columns of every row ascend if they fail to only where a row starts.
        vcl! {
            let (first, end) = (starts[..rows] as u64, starts[1..] as u64);
            let (before, after) = (edge(columns)[first - 1] as u64, edge(columns)[first] as u64);
            own_starts[..rows] = first as u32;
            found[0] = sum(((first > end) | (end > entries as u64)) as u64);
            found[1] = sum(((first > 0) & (first < end) & (before >= after)) as u64);
            found[2] = max(end - first);
            found[3] = sum((end - first) .* (end - first));

            let (this, next) = (columns[..entries - 1] as u64, columns[1..] as u64);
            own_columns[..entries - 1] = this as u32;
            found[4] = sum((this >= next) as u64);
            found[5] = max(max(this, next));

            own_starts[rows] = entries as u32;
            own_columns[entries - 1] = columns[entries - 1] as u32;
            found[6] = starts[0] as u64;
            found[7] = starts[rows] as u64;
        }?;
        let array = values.part().owner.duplicate()?;
        let mut report = [0; 8];
        found.copy_to_slice(&mut report)?;
        let [
            bad_rows,
            falls_at_starts,
            longest,
            squares,
            falls,
            last_column,
            first,
            end,
        ] = report;
        if (bad_rows, falls, first, end) != (0, falls_at_starts, 0, entries as u64)
            || last_column >= cols as u64
        {
            return Ok(None);
        }
        let lengths = Lengths {
            shape: [rows, cols],
            entries,
            longest: longest as usize,
            squares,
        };
        let buffers = [own_starts, own_columns].map(|it| it.part().owner.buffer.clone());
        let structure = Structure::remote(lengths, buffers.each_ref().map(fetching));
        let sparse =
            Sparse::with_compressed_rows(SparsePattern::with_structure(structure), buffers);
        Self::with_parts(array, sparse).map(Some)
    }
}
