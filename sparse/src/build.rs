//! Making a matrix from arrays that have not been checked.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::csr::Csr;
use crate::error::{Error, LIMIT, Result, check_size};
use crate::number::{Index, Value};
use crate::parallel::{self, GRAIN, Tagged};
use crate::pattern::Pattern;

impl<T: Value> Csr<T> {
    /// Makes a matrix from compressed rows: row `i` has the entries `starts[i]..starts[i + 1]`.
    ///
    /// A row's entries may come in any order. Repeats are summed in `f64`, in the order given.
    pub fn new<P: Index, I: Index>(
        rows: usize,
        cols: usize,
        starts: impl AsRef<[P]>,
        columns: impl AsRef<[I]>,
        values: impl AsRef<[T]>,
    ) -> Result<Self> {
        let (columns, values) = (columns.as_ref(), values.as_ref());
        let starts = starts.as_ref();
        if let Some(pattern) = Pattern::ascending(rows, cols, starts, columns, values.len())? {
            let values = values.par_iter().with_min_len(GRAIN).copied().collect();
            return Ok(Self::from_canonical(pattern, values));
        }
        let entries = columns.par_iter().with_min_len(GRAIN).enumerate();
        let entries = entries.map(|(at, column)| parallel::tag(column.position(), at));
        let starts = Vec::from_iter(starts.iter().map(|start| start.position() as u32));
        sort_and_sum(cols, &starts, entries.collect(), |entry| values[entry])
    }

    /// Makes a matrix from the row, column and value of each entry.
    ///
    /// Entries may come in any order. Repeats are summed in `f64`, in the order given.
    pub fn from_triplets<I: Index>(
        rows: usize,
        cols: usize,
        triplets: impl AsRef<[(I, I, T)]>,
    ) -> Result<Self> {
        let triplets = triplets.as_ref();
        from_entries(rows, cols, triplets.len(), |entry| triplets[entry])
    }

    /// Makes a matrix as [`from_triplets`](Self::from_triplets) does, from three arrays of one length.
    pub fn from_coo<I: Index>(
        rows: usize,
        cols: usize,
        row_indices: impl AsRef<[I]>,
        column_indices: impl AsRef<[I]>,
        values: impl AsRef<[T]>,
    ) -> Result<Self> {
        let (i, j, values) = (
            row_indices.as_ref(),
            column_indices.as_ref(),
            values.as_ref(),
        );
        if i.len() != values.len() || j.len() != values.len() {
            let (i, j, values) = (i.len(), j.len(), values.len());
            return Err(Error::Shape(format!(
                "there are {i} row indices, {j} column indices and {values} values"
            )));
        }
        from_entries(rows, cols, values.len(), |entry| {
            (i[entry], j[entry], values[entry])
        })
    }
}

impl Pattern {
    /// Checks the compressed rows of a matrix that has so many values. Gives their pattern, unless a row has
    /// repeats or is out of order.
    pub fn ascending<P: Index, I: Index>(
        rows: usize,
        cols: usize,
        starts: &[P],
        columns: &[I],
        values: usize,
    ) -> Result<Option<Self>> {
        let entries = columns.len();
        check_size(rows, cols, entries)?;
        if entries != values {
            return Err(Error::Shape(format!(
                "there are {entries} column indices but {values} values"
            )));
        }
        let starts = checked_starts(starts, rows, entries)?;
        if let Some(entry) = first(entries, |entry| columns[entry].position() >= cols) {
            let row = starts.partition_point(|&start| start as usize <= entry) - 1;
            return Err(outside(entry, row, columns[entry], rows, cols));
        }
        let ascends = |row: usize| {
            let columns = &columns[starts[row] as usize..starts[row + 1] as usize];
            columns.is_sorted_by(|a, b| a.position() < b.position())
        };
        Ok(first(rows, |row| !ascends(row)).is_none().then(|| {
            let columns = columns.par_iter().with_min_len(GRAIN);
            let columns = columns.map(|column| column.position() as u32).collect();
            Self::from_canonical(rows, cols, starts, columns)
        }))
    }
}

/// Finds the least index below `count` at which `test` holds.
fn first(count: usize, test: impl Fn(usize) -> bool + Sync) -> Option<usize> {
    (0..count.div_ceil(GRAIN))
        .into_par_iter()
        .find_map_first(|block| {
            (block * GRAIN..count.min((block + 1) * GRAIN)).find(|&index| test(index))
        })
}

fn outside(entry: usize, row: impl Index, column: impl Index, rows: usize, cols: usize) -> Error {
    Error::Range(format!(
        "entry {entry} is at row {row}, column {column}, outside a matrix of {rows} x {cols}; indices count from 0"
    ))
}

fn checked_starts<P: Index>(starts: &[P], rows: usize, entries: usize) -> Result<Vec<u32>> {
    if starts.len() != rows + 1 {
        let (needed, given) = (rows + 1, starts.len());
        return Err(Error::Shape(format!(
            "{rows} rows need {needed} pointers, and there are {given}"
        )));
    }
    if starts[0].position() != 0 {
        return Err(Error::Range(format!(
            "pointer 0 is {}, and must be 0",
            starts[0]
        )));
    }
    let wrong =
        |row: usize| !(starts[row].position()..=entries).contains(&starts[row + 1].position());
    if let Some(row) = first(rows, wrong) {
        let (next, start, end) = (row + 1, starts[row], starts[row + 1]);
        return Err(Error::Range(if end.position() > entries {
            format!("pointer {next} is {end}, and there are {entries} entries")
        } else {
            format!(
                "pointers must not decrease, but pointer {row} is {start} and pointer {next} is {end}"
            )
        }));
    }
    if starts[rows].position() != entries {
        return Err(Error::Shape(format!(
            "pointer {rows}, the last, is {}, and there are {entries} entries",
            starts[rows]
        )));
    }
    Ok(starts.iter().map(|start| start.position() as u32).collect())
}

fn from_entries<I: Index, T: Value>(
    rows: usize,
    cols: usize,
    count: usize,
    entry: impl Fn(usize) -> (I, I, T) + Sync,
) -> Result<Csr<T>> {
    check_size(rows, cols, count)?;
    let (row_of, column_of) = (|at| entry(at).0.position(), |at| entry(at).1.position());
    if let Some(at) = first(count, |at| row_of(at) >= rows || column_of(at) >= cols) {
        return Err(outside(at, entry(at).0, entry(at).1, rows, cols));
    }
    let (starts, entries) =
        parallel::group_by_row(rows, count, row_of, |range| range.map(column_of));
    sort_and_sum(cols, &starts, entries, |at| entry(at).2)
}

/// Sorts each row of `entries`, and sums its repeats.
fn sort_and_sum<T: Value>(
    cols: usize,
    starts: &[u32],
    mut entries: Vec<Tagged>,
    value: impl Fn(usize) -> T + Sync,
) -> Result<Csr<T>> {
    let runs = parallel::runs(starts);
    let span = |rows: Range<usize>| starts[rows.start] as usize..starts[rows.end] as usize;
    let pieces = parallel::pieces(&mut entries, runs.iter().map(|run| span(run.clone()).len()));
    pieces
        .into_par_iter()
        .zip(&runs)
        .for_each(|(mut piece, run)| {
            for row in run.clone() {
                let entries = piece.split_off_mut(..span(row..row + 1).len());
                entries.expect("a run holds its rows").sort_unstable();
            }
        });
    let places = |row: usize| {
        entries[span(row..row + 1)].chunk_by(|&a, &b| parallel::column(a) == parallel::column(b))
    };
    let value = |&entry: &Tagged| value(parallel::position(entry) as usize);
    assemble(
        (starts.len() - 1, cols),
        &runs,
        || (),
        |(), row| places(row).count(),
        |(), row, columns, values| {
            for ((repeats, column), sum) in places(row).zip(columns).zip(values) {
                *column = parallel::column(repeats[0]);
                *sum = match repeats {
                    [only] => value(only),
                    _ => T::narrow(repeats.iter().map(|entry| value(entry).widen()).sum()),
                };
            }
        },
    )
}

/// Makes a matrix in two passes over `runs`: `count` gives each row's length, and `fill` writes the row.
///
/// Each thread has fresh scratch for each pass. A result that is too large is refused between the passes.
pub(crate) fn assemble<T: Value, Scratch>(
    (rows, cols): (usize, usize),
    runs: &[Range<usize>],
    scratch: impl Fn() -> Scratch + Sync,
    count: impl Fn(&mut Scratch, usize) -> usize + Sync,
    fill: impl Fn(&mut Scratch, usize, &mut [u32], &mut [T]) + Sync,
) -> Result<Csr<T>> {
    let mut starts = vec![0u32; rows + 1];
    let total = AtomicUsize::new(0);
    let lengths = parallel::pieces(&mut starts[1..], runs.iter().map(Range::len));
    parallel::for_each(
        runs.iter().zip(lengths).collect(),
        &scratch,
        |scratch, (run, lengths)| {
            let (before, mut found) = (total.load(Relaxed), 0);
            for (row, length) in run.clone().zip(lengths) {
                if before + found > LIMIT {
                    break;
                }
                *length = count(scratch, row) as u32;
                found += *length as usize;
            }
            total.fetch_add(found, Relaxed);
        },
    );
    let total = total.into_inner();
    check_size(rows, cols, total)?;
    parallel::accumulate(&mut starts);

    let (mut columns, mut values) = (vec![0; total], vec![T::default(); total]);
    let lengths = || {
        runs.iter()
            .map(|run| (starts[run.end] - starts[run.start]) as usize)
    };
    let pieces = parallel::pieces(&mut columns, lengths())
        .into_iter()
        .zip(parallel::pieces(&mut values, lengths()));
    parallel::for_each(
        runs.iter().zip(pieces).collect(),
        &scratch,
        |scratch, (run, (columns, values))| {
            let base = starts[run.start];
            for row in run.clone() {
                let span = (starts[row] - base) as usize..(starts[row + 1] - base) as usize;
                fill(scratch, row, &mut columns[span.clone()], &mut values[span]);
            }
        },
    );
    Ok(Csr::from_canonical(
        Pattern::from_canonical(rows, cols, starts, columns),
        values,
    ))
}
