//! The sum and the product of two sparse matrices.

use std::borrow::Cow;
use std::cmp::Ordering;

use rayon::prelude::*;

use crate::build::assemble;
use crate::csr::Csr;
use crate::error::{Error, Result, check_size};
use crate::number::Value;
use crate::parallel::{self, GRAIN};
use crate::pattern::Pattern;

impl<T: Value> Csr<T> {
    /// Returns the sum, which has an entry wherever either matrix has one.
    pub fn add(&self, other: &Self) -> Result<Self> {
        if (self.rows(), self.cols()) != (other.rows(), other.cols()) {
            return Err(self.mismatch("add", "and", other));
        }
        let larger = if self.nnz() < other.nnz() {
            other
        } else {
            self
        };
        assemble(
            (self.rows(), self.cols()),
            &parallel::runs(larger.starts()),
            || (),
            |(), row| merged(self.row(row), other.row(row)).count(),
            |(), row, columns, values| {
                for (at, entry) in merged(self.row(row), other.row(row)).enumerate() {
                    (columns[at], values[at]) = entry;
                }
            },
        )
    }

    /// Returns the product. Each entry is summed in `f64`, in the order of the shared index.
    ///
    /// Its pattern depends only on the factors' patterns: an entry whose terms cancel is kept.
    pub fn mul(&self, other: &Self) -> Result<Self> {
        if self.cols() != other.rows() {
            return Err(self.mismatch("multiply", "by", other));
        }
        let (left, right) = (self.pattern(), other.pattern());
        let longest = |row| {
            left.row(row)
                .iter()
                .map(|&k| right.span(k as usize).len())
                .max()
        };
        let fewest = (0..left.rows())
            .into_par_iter()
            .with_min_len(GRAIN)
            .filter_map(longest);
        check_size(left.rows(), right.cols(), fewest.sum())?;

        // This is Gustavson's algorithm. A slot's mark is one more than the last row that used it.
        let slots = Slots::of(right);
        let slot_of: &[u32] = &slots.of_entries;
        assemble(
            (left.rows(), right.cols()),
            &parallel::runs(left.starts()),
            || (vec![0u32; slots.count], vec![0f64; slots.count]),
            |(marks, _), row| {
                let (marks, mark, mut count) = (&mut marks[..], row as u32 + 1, 0);
                for &k in left.row(row) {
                    for &slot in &slot_of[right.span(k as usize)] {
                        count +=
                            usize::from(std::mem::replace(&mut marks[slot as usize], mark) != mark);
                    }
                }
                count
            },
            |(marks, sums), row, columns, values| {
                let (marks, sums, mark, mut count) =
                    (&mut marks[..], &mut sums[..], row as u32 + 1, 0);
                let (shared, factors) = self.row(row);
                for (&k, factor) in shared.iter().zip(factors) {
                    let (span, factor) = (right.span(k as usize), factor.widen());
                    for (&slot, value) in slot_of[span.clone()].iter().zip(&other.values()[span]) {
                        let term = factor * value.widen();
                        if std::mem::replace(&mut marks[slot as usize], mark) == mark {
                            sums[slot as usize] += term;
                        } else {
                            (sums[slot as usize], columns[count]) = (term, slot);
                            count += 1;
                        }
                    }
                }
                columns.sort_unstable();
                for (column, value) in columns.iter_mut().zip(values) {
                    *value = T::narrow(sums[*column as usize]);
                    *column = slots.column(*column);
                }
            },
        )
    }

    fn mismatch(&self, verb: &str, joint: &str, other: &Self) -> Error {
        let [left, right] =
            [self, other].map(|matrix| format!("{} x {}", matrix.rows(), matrix.cols()));
        Error::Shape(format!(
            "cannot {verb} a sparse matrix of {left} {joint} one of {right}"
        ))
    }
}

/// Yields the entries of the sum of two rows.
fn merged<'a, T: Value>(
    a: (&'a [u32], &'a [T]),
    b: (&'a [u32], &'a [T]),
) -> impl Iterator<Item = (u32, T)> {
    let (mut i, mut j) = (0, 0);
    std::iter::from_fn(move || {
        let (left, right) = (
            *a.0.get(i).unwrap_or(&u32::MAX),
            *b.0.get(j).unwrap_or(&u32::MAX),
        );
        let value = match left.cmp(&right) {
            Ordering::Less => a.1[i],
            Ordering::Greater => b.1[j],
            Ordering::Equal => T::narrow(a.1.get(i)?.widen() + b.1[j].widen()),
        };
        i += usize::from(left <= right);
        j += usize::from(right <= left);
        Some((left.min(right), value))
    })
}

/// The right factor's columns as places in a dense accumulator, in the same order.
///
/// If there are more columns than entries, only those in use get a place.
struct Slots<'a> {
    count: usize,
    of_entries: Cow<'a, [u32]>,
    used: Option<Vec<u32>>,
}

impl<'a> Slots<'a> {
    fn of(pattern: &'a Pattern) -> Self {
        if pattern.cols() <= pattern.nnz() {
            return Self {
                count: pattern.cols(),
                of_entries: pattern.columns().into(),
                used: None,
            };
        }
        let mut used = pattern.columns().to_vec();
        used.par_sort_unstable();
        used.dedup();
        let slot = |column: &u32| used.partition_point(|other| other < column) as u32;
        let of_entries: Vec<u32> = pattern
            .columns()
            .par_iter()
            .with_min_len(GRAIN)
            .map(slot)
            .collect();
        Self {
            count: used.len(),
            of_entries: of_entries.into(),
            used: Some(used),
        }
    }

    #[inline(always)]
    fn column(&self, slot: u32) -> u32 {
        self.used.as_ref().map_or(slot, |used| used[slot as usize])
    }
}
