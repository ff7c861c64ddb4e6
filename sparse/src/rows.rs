//! Making a matrix row by row.

use std::sync::Mutex;

use crate::build::assemble;
use crate::csr::Csr;
use crate::error::{Error, Result, check_size};
use crate::number::Value;

/// The rows in one task.
const RUN: usize = 2048;

impl<T: Value> Csr<T> {
    /// Makes the matrix whose row `i` has the columns and values that `fill(i, row)` pushes.
    ///
    /// They may come in any order, and repeats are summed in the order given. `fill` runs on all
    /// cores, and twice for each row, so that no memory is needed but the result's.
    ///
    /// # Panics
    ///
    /// If `fill` gives a row other columns the second time.
    pub fn from_rows(
        rows: usize,
        cols: usize,
        fill: impl Fn(usize, &mut Vec<(usize, f64)>) + Sync,
    ) -> Result<Self> {
        check_size(rows, cols, 0)?;
        let first_outside = Mutex::new(None);
        let make = |entries: &mut Vec<(usize, f64)>, row: usize| {
            entries.clear();
            fill(row, entries);
            entries.sort_by_key(|&(column, _)| column);
            entries.dedup_by(|later, kept| {
                let repeats = later.0 == kept.0;
                if repeats {
                    kept.1 += later.1;
                }
                repeats
            });
            if let Some(&(column, _)) = entries.last().filter(|last| last.0 >= cols) {
                let mut first = first_outside.lock().expect("nothing panics under it");
                *first = Some(first.unwrap_or((row, column)).min((row, column)));
                entries.clear();
            }
            entries.len()
        };
        let runs = Vec::from_iter(
            (0..rows)
                .step_by(RUN)
                .map(|first| first..rows.min(first + RUN)),
        );
        let matrix = assemble(
            (rows, cols),
            &runs,
            Vec::new,
            make,
            |entries, row, columns, values| {
                assert_eq!(make(entries, row), columns.len(), "row {row} has changed");
                for (&(j, sum), (column, value)) in
                    entries.iter().zip(columns.iter_mut().zip(values))
                {
                    (*column, *value) = (j as u32, T::narrow(sum));
                }
            },
        )?;
        match first_outside.into_inner().expect("nothing panics under it") {
            None => Ok(matrix),
            Some((row, column)) => Err(Error::Range(format!(
                "row {row} has column {column}, outside a matrix of {rows} x {cols}; indices count from 0"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_sorted_summed_and_checked() {
        let entries = |i: usize| [(i % 7 + 1, 1.0), (0, i as f64), (i % 7 + 1, 0.5)];
        let made = |cols| Csr::<f32>::from_rows(5000, cols, |i, row| row.extend(entries(i)));
        let triplets = (0..5000).flat_map(|i| entries(i).map(|(j, value)| (i, j, value as f32)));
        assert_eq!(
            made(8),
            Csr::from_triplets(5000, 8, Vec::from_iter(triplets))
        );
        assert!(
            made(7)
                .unwrap_err()
                .to_string()
                .starts_with("row 6 has column 7,")
        );
    }
}
