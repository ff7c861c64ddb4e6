//! The places of a sparse matrix's entries.

use std::fmt;
use std::sync::Arc;

use vcl_generator::program::sparse::SparseOperand;
use vcl_generator::{Elem, Shape, Storage, View};
use vcl_sparse::layout::{Structure, StructureRef};
use vcl_sparse::{Csr, Value};

use super::SparseFormat;
use crate::{Backend, Device, Error, Result};

/// Where a sparse matrix has entries, and any format that is forced on it. It lies in host memory,
/// or for [a matrix that was made on a GPU](crate::SparseMatrix::from_device_csr) is read into that when it is needed.
///
/// Clones are cheap, and share the analysis that chooses a format.
#[derive(Clone)]
pub struct SparsePattern {
    pub(crate) structure: Arc<Structure>,
    format: Option<SparseFormat>,
}

impl SparsePattern {
    /// The pattern of a matrix in host memory.
    pub fn of<T: Value>(matrix: &Csr<T>) -> Self {
        Self::new(matrix.pattern().clone())
    }

    pub(crate) fn new(pattern: vcl_sparse::Pattern) -> Self {
        Self::with_structure(Structure::new(pattern))
    }

    pub(crate) fn with_structure(structure: Arc<Structure>) -> Self {
        Self {
            structure,
            format: None,
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.structure.shape()[0]
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.structure.shape()[1]
    }

    /// The number of entries.
    pub fn nnz(&self) -> usize {
        self.structure.entries()
    }

    /// The matrix in host memory that has these values, row by row.
    pub fn with_values<T: Value>(&self, values: Vec<T>) -> Result<Csr<T>> {
        self.check_len(values.len())?;
        Ok(Csr::from_canonical(
            self.structure.pattern().clone(),
            values,
        ))
    }

    /// The same pattern with a format forced on it, or with `None` left to choose its own.
    ///
    /// It is an error if the pattern cannot take the format. The host ignores formats.
    pub fn with_format(&self, format: Option<SparseFormat>) -> Result<Self> {
        if let Some(format) = format {
            self.structure.layout(format).map_err(|reason| {
                let shape = self.shape();
                Error::Unsupported(format!(
                    "a {shape} sparse matrix cannot take the format `{format}`: {reason}"
                ))
            })?;
        }
        Ok(Self {
            structure: format.map_or_else(|| self.structure.local(), |_| self.structure.clone()),
            format,
        })
    }

    /// The format of its products with vectors on a device.
    pub fn format_on(&self, device: &Device) -> SparseFormat {
        match self.forced_on(Some(device)) {
            Some(forced) => forced,
            None if device.runtime().info().target.is_cpu() => SparseFormat::Csr,
            None => self.structure.chosen_format(),
        }
    }

    /// The row and the column of each entry, row by row.
    pub(crate) fn places(&self) -> impl Iterator<Item = [usize; 2]> {
        let pattern = self.structure.pattern();
        (0..self.rows())
            .flat_map(move |row| pattern.row(row).iter().map(move |&col| [row, col as usize]))
    }

    /// The row and the column of one entry.
    pub(crate) fn place(&self, entry: usize) -> [usize; 2] {
        let pattern = self.structure.pattern();
        let row = pattern
            .starts()
            .partition_point(|&start| start as usize <= entry)
            - 1;
        [row, pattern.columns()[entry] as usize]
    }

    /// The position among the entries of the one in this place, if there is one.
    pub(crate) fn entry(&self, row: usize, col: usize) -> Result<Option<usize>> {
        if row >= self.rows() || col >= self.cols() {
            let shape = self.shape();
            return Err(Error::Range(format!(
                "the index [{row}, {col}] is outside a {shape} sparse matrix"
            )));
        }
        let pattern = self.structure.pattern();
        let found = pattern.row(row).binary_search(&(col as u32)).ok();
        Ok(found.map(|at| pattern.span(row).start + at))
    }

    /// Itself, or the pattern of its transpose.
    pub(crate) fn oriented(&self, transposed: bool) -> Self {
        Self {
            structure: self.structure.oriented(transposed).clone(),
            format: self.format,
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape::Matrix(self.rows(), self.cols())
    }

    pub(crate) fn check_len(&self, len: usize) -> Result<()> {
        match self.nnz() {
            entries if entries == len => Ok(()),
            entries => Err(Error::Shape(format!(
                "{len} values are given for a sparse matrix of {entries} entries"
            ))),
        }
    }

    /// The vector of a matrix's values.
    pub(crate) fn values(&self, storage: Storage, elem: Elem) -> View {
        View::dense(storage, elem, Shape::Vector(self.nnz()))
    }

    fn forced_on(&self, device: Option<&Device>) -> Option<SparseFormat> {
        self.format
            .filter(|_| device.is_none_or(|it| it.backend() != Backend::Host))
    }

    /// What a program is bound to, for a matrix with these values on a device, or on any.
    pub(crate) fn operand(&self, values: View, device: Option<&Device>) -> SparseOperand {
        SparseOperand {
            values,
            structure: StructureRef::to(&self.structure),
            format: self.forced_on(device),
        }
    }
}

impl PartialEq for SparsePattern {
    fn eq(&self, other: &Self) -> bool {
        self.format == other.format && self.structure.has_pattern_of(&other.structure)
    }
}

impl Eq for SparsePattern {}

impl fmt::Debug for SparsePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SparsePattern({:?})", self.structure)
    }
}
