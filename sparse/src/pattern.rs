//! Where the entries of a sparse matrix lie.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::error::check_size;
use crate::parallel::{self, GRAIN};

/// The places of a matrix's entries, as compressed rows.
///
/// A pattern is canonical: the columns of each row lie inside the matrix and ascend, with no repeats.
/// Its clones share its arrays.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    cols: usize,
    starts: Arc<Vec<u32>>,
    columns: Arc<Vec<u32>>,
}

impl Pattern {
    /// Takes arrays that are known to be canonical.
    ///
    /// # Panics
    ///
    /// If their lengths disagree. Only debug builds check their contents.
    pub fn from_canonical(rows: usize, cols: usize, starts: Vec<u32>, columns: Vec<u32>) -> Self {
        Self::from_shared(rows, cols, starts.into(), columns.into())
    }

    pub(crate) fn from_shared(
        rows: usize,
        cols: usize,
        starts: Arc<Vec<u32>>,
        columns: Arc<Vec<u32>>,
    ) -> Self {
        assert_eq!(check_size(rows, cols, columns.len()), Ok(()));
        assert_eq!(
            starts.len(),
            rows + 1,
            "there is one more pointer than there are rows"
        );
        assert_eq!((starts[0], starts[rows] as usize), (0, columns.len()));
        let pattern = Self {
            cols,
            starts,
            columns,
        };
        debug_assert!((0..rows).all(|row| {
            let columns = pattern.row(row);
            columns.is_sorted_by(|a, b| a < b)
                && columns.last().is_none_or(|&last| (last as usize) < cols)
        }));
        pattern
    }

    /// Returns the number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Returns the number of columns.
    #[inline]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Returns the number of entries.
    #[inline]
    pub fn nnz(&self) -> usize {
        self.columns.len()
    }

    /// Returns the position of each row's first entry, and then the number of entries.
    #[inline]
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    /// Returns the column of each entry.
    #[inline]
    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    /// Returns the positions of one row's entries.
    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// Returns the columns of one row's entries.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.span(row)]
    }

    /// Returns the row of each entry in a range of positions.
    pub fn rows_of(
        &self,
        positions: Range<usize>,
    ) -> impl ExactSizeIterator<Item = usize> + use<'_> {
        let mut row = self
            .starts
            .partition_point(|&start| start as usize <= positions.start)
            - 1;
        positions.map(move |position| {
            while self.starts[row + 1] as usize <= position {
                row += 1;
            }
            row
        })
    }

    /// Returns the transpose and, for each of its entries, that entry's position in this pattern.
    pub fn transposed(&self) -> (Self, Vec<u32>) {
        let (starts, entries) = parallel::group_by_row(
            self.cols,
            self.nnz(),
            |entry| self.columns[entry] as usize,
            |entries| self.rows_of(entries),
        );
        let (columns, positions) = entries
            .par_iter()
            .with_min_len(GRAIN)
            .map(|&entry| (parallel::column(entry), parallel::position(entry)))
            .unzip();
        (
            Self::from_canonical(self.cols, self.rows(), starts, columns),
            positions,
        )
    }
}
