//! A copy of a matrix with its columns contiguous, and the loops that run down them.

use super::operands::Grid;
use crate::lane::Lane;
use crate::simd::vectorized;

/// `f32` or `f64`.
pub(super) trait Real: Lane + Into<f64> {
    /// The exponent of the greatest power of two that it has.
    const BIAS: i32;

    fn nearest(value: f64) -> Self;
}

impl Real for f32 {
    const BIAS: i32 = Self::MAX_EXP - 1;

    fn nearest(value: f64) -> Self {
        value as Self
    }
}

impl Real for f64 {
    const BIAS: i32 = Self::MAX_EXP - 1;

    fn nearest(value: f64) -> Self {
        value
    }
}

pub(super) struct Columns<T> {
    pub cells: Vec<T>,
    pub rows: usize,
    pub cols: usize,
}

/// Rows that are turned together, so that each cache line of a column is written at once.
const BAND: usize = 16;

impl<T: Real> Columns<T> {
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self {
            cells: vec![T::ZERO; rows * cols],
            rows,
            cols,
        }
    }

    /// # Safety
    /// The grid must have so many rows and columns of `T`.
    pub unsafe fn read(grid: Grid, rows: usize, cols: usize) -> Self {
        let mut matrix = Self::zeros(rows, cols);
        for_cells(rows, cols, |row, col| {
            // SAFETY: the caller's promise.
            matrix.cells[col * rows + row] = unsafe { grid.at::<T>(row, col).read() }
        });
        matrix
    }

    /// Writes what `cell` makes of each place and element, to the row that it gives.
    ///
    /// # Safety
    /// As for [`Columns::read`].
    pub unsafe fn write(&self, grid: Grid, cell: impl Fn(usize, usize, T) -> (usize, T)) {
        for_cells(self.rows, self.cols, |row, col| {
            let (row, value) = cell(row, col, self.get(row, col));
            // SAFETY: the caller's promise.
            unsafe { grid.at::<T>(row, col).write(value) };
        });
    }

    #[inline(always)]
    pub fn get(&self, row: usize, col: usize) -> T {
        self.cells[col * self.rows + row]
    }

    pub fn column(&self, col: usize) -> &[T] {
        &self.cells[col * self.rows..][..self.rows]
    }

    /// One column, and those after it.
    pub fn split(&mut self, col: usize) -> (&mut [T], std::slice::ChunksExactMut<'_, T>) {
        let (own, later) = self.cells[col * self.rows..].split_at_mut(self.rows);
        (own, later.chunks_exact_mut(self.rows))
    }
}

#[inline(always)]
fn for_cells(rows: usize, cols: usize, mut visit: impl FnMut(usize, usize)) {
    for band in crate::pieces(0..rows, BAND) {
        (0..cols).for_each(|col| band.clone().for_each(|row| visit(row, col)));
    }
}

/// `target += factor * source`.
pub(super) fn add_multiple<T: Real>(target: &mut [T], factor: T, source: &[T]) {
    vectorized::<T>(
        #[inline(always)]
        |fused| {
            target
                .iter_mut()
                .zip(source)
                .for_each(|(to, from)| *to = from.mul_add(factor, *to, fused))
        },
    );
}

pub(super) fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    const WAYS: usize = 16;
    let ((a, a_rest), (b, b_rest), mut total) =
        (a.as_chunks::<WAYS>(), b.as_chunks::<WAYS>(), T::ZERO);
    vectorized::<T>(
        #[inline(always)]
        |fused| {
            let mut sums = [T::ZERO; WAYS];
            for (a, b) in a.iter().zip(b) {
                (0..WAYS).for_each(|way| sums[way] = a[way].mul_add(b[way], sums[way], fused));
            }
            let rest = a_rest
                .iter()
                .zip(b_rest)
                .fold(T::ZERO, |sum, (a, b)| a.mul_add(*b, sum, fused));
            total = sums.into_iter().fold(rest, T::add);
        },
    );
    total
}

/// The position of the first NaN, or else of the first greatest magnitude.
pub(super) fn greatest<T: Real>(elements: &[T]) -> usize {
    let (mut position, mut most) = (0, T::ZERO);
    for (at, element) in elements.iter().enumerate() {
        if element.is_nan() {
            return at;
        } else if element.abs() > most {
            (position, most) = (at, element.abs());
        }
    }
    position
}
