//! The matrix, and what can be read from it.

use rayon::prelude::*;

use crate::number::Value;
use crate::parallel::GRAIN;
use crate::pattern::Pattern;

/// A sparse matrix in host memory, as compressed rows.
///
/// The columns of each row ascend, with no repeats. An entry whose value is zero is still an entry.
/// There are at most 2^31 - 1 rows, columns and entries.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr<T> {
    pattern: Pattern,
    values: Vec<T>,
}

impl<T> Csr<T> {
    /// Joins a pattern and its values.
    ///
    /// # Panics
    ///
    /// If there is not one value for each entry.
    #[doc(hidden)]
    pub fn from_canonical(pattern: Pattern, values: Vec<T>) -> Self {
        assert_eq!(pattern.nnz(), values.len(), "each entry has one value");
        Self { pattern, values }
    }

    #[doc(hidden)]
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    #[doc(hidden)]
    pub fn into_parts(self) -> (Pattern, Vec<T>) {
        (self.pattern, self.values)
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.pattern.rows()
    }

    /// Returns the number of columns.
    pub fn cols(&self) -> usize {
        self.pattern.cols()
    }

    /// Returns the number of entries, explicit zeros included.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// Returns the position of each row's first entry, and then the number of entries.
    pub fn starts(&self) -> &[u32] {
        self.pattern.starts()
    }

    /// Returns the column of each entry.
    pub fn columns(&self) -> &[u32] {
        self.pattern.columns()
    }

    /// Returns the value of each entry.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Returns the values, to be changed in place.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Returns the columns and the values of one row.
    ///
    /// # Panics
    ///
    /// If there is no such row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[u32], &[T]) {
        (self.pattern.row(row), &self.values[self.pattern.span(row)])
    }
}

impl<T: Value> Csr<T> {
    /// Returns the value of the entry at a place, if there is one.
    pub fn get(&self, row: usize, col: usize) -> Option<T> {
        let (columns, values) = (row < self.rows()).then(|| self.row(row))?;
        let found = columns.binary_search(&u32::try_from(col).ok()?).ok()?;
        Some(values[found])
    }

    /// Returns the row, column and value of each entry, row by row.
    pub fn triplets(&self) -> impl ExactSizeIterator<Item = (usize, usize, T)> + use<'_, T> {
        let entries = self.columns().iter().zip(&self.values);
        let rows = self.pattern.rows_of(0..self.nnz());
        rows.zip(entries)
            .map(|(row, (&col, &value))| (row, col as usize, value))
    }

    /// Returns the matrix with the same entries, and with `function` applied to each value.
    pub fn map<U: Value>(&self, function: impl Fn(T) -> U + Sync) -> Csr<U> {
        let values = self
            .values
            .par_iter()
            .with_min_len(GRAIN)
            .map(|&value| function(value));
        Csr::from_canonical(self.pattern.clone(), values.collect())
    }

    /// Returns the matrix with each value rounded to the nearest `U`.
    pub fn cast<U: Value>(&self) -> Csr<U> {
        self.map(|value| U::narrow(value.widen()))
    }

    /// Returns the transpose.
    pub fn transpose(&self) -> Self {
        let (pattern, positions) = self.pattern.transposed();
        let values = positions
            .par_iter()
            .with_min_len(GRAIN)
            .map(|&at| self.values[at as usize]);
        Self::from_canonical(pattern, values.collect())
    }
}
