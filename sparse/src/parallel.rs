//! Dividing rows and entries among threads.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

/// The fewest entries that are worth a task of their own.
pub(crate) const GRAIN: usize = 1 << 14;

/// Cuts the rows into runs of about equal weight, counting one for each row and each entry.
pub(crate) fn runs(starts: &[u32]) -> Vec<Range<usize>> {
    let rows = starts.len() - 1;
    let weight = |row: usize| starts[row] as usize + row;
    let share = (weight(rows) / (8 * rayon::current_num_threads())).max(GRAIN);
    let mut runs = Vec::new();
    let mut first = 0;
    while first < rows {
        let (mut low, mut high) = (first + 1, rows);
        while low < high {
            let middle = low.midpoint(high);
            if weight(middle) - weight(first) < share {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        runs.push(first..low);
        first = low;
    }
    runs
}

/// Cuts `items` into consecutive pieces of the given lengths.
pub(crate) fn pieces<T>(
    mut items: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> Vec<&mut [T]> {
    lengths
        .map(|length| {
            items
                .split_off_mut(..length)
                .expect("the pieces lie inside the array")
        })
        .collect()
}

/// Runs `work` on each task. A thread makes its scratch once, and keeps it between tasks.
pub(crate) fn for_each<Task: Send, Scratch>(
    tasks: Vec<Task>,
    scratch: impl Fn() -> Scratch + Sync,
    work: impl Fn(&mut Scratch, Task) + Sync,
) {
    let threads = rayon::current_num_threads().min(tasks.len());
    let queue = Mutex::new(tasks.into_iter());
    let next = || queue.lock().expect("taking a task does not panic").next();
    (0..threads).into_par_iter().for_each(|_| {
        let mut kept = None;
        while let Some(task) = next() {
            work(kept.get_or_insert_with(&scratch), task);
        }
    });
}

/// An entry's column in the high half, and its position in the input in the low half.
///
/// Sorting these orders a row by column, and its repeats as they were given.
pub(crate) type Tagged = u64;

#[inline(always)]
pub(crate) fn tag(column: usize, position: usize) -> Tagged {
    (column as u64) << 32 | position as u64
}

#[inline(always)]
pub(crate) fn column(entry: Tagged) -> u32 {
    (entry >> 32) as u32
}

#[inline(always)]
pub(crate) fn position(entry: Tagged) -> u32 {
    entry as u32
}

/// Groups entries by row with a stable counting sort, and returns the row pointers and the entries.
///
/// `row_of` gives an entry's row, and `columns_of` the columns of a range of entries.
pub(crate) fn group_by_row<Columns: Iterator<Item = usize>>(
    rows: usize,
    entries: usize,
    row_of: impl Fn(usize) -> usize + Sync,
    columns_of: impl Fn(Range<usize>) -> Columns + Sync,
) -> (Vec<u32>, Vec<Tagged>) {
    // Each part counts into an array as long as the rows, so there are few parts if rows are short.
    let parts = rayon::current_num_threads()
        .min(entries / GRAIN)
        .min(entries / rows.max(1) * 2)
        .max(1);
    let share = entries.div_ceil(parts);
    let range = |part: usize| (part * share).min(entries)..((part + 1) * share).min(entries);
    let mut cursors: Vec<Vec<u32>> = (0..parts)
        .into_par_iter()
        .map(|part| {
            let mut counts = vec![0; rows];
            range(part).for_each(|entry| counts[row_of(entry)] += 1);
            counts
        })
        .collect();

    // A part's count becomes the number of entries that earlier parts have in that row.
    let mut starts = vec![0u32; rows + 1];
    for counts in &mut cursors {
        let blocks = starts[1..]
            .par_chunks_mut(GRAIN)
            .zip(counts.par_chunks_mut(GRAIN));
        blocks.for_each(|(totals, counts)| {
            for (total, count) in totals.iter_mut().zip(counts) {
                (*total, *count) = (*total + *count, *total);
            }
        });
    }
    accumulate(&mut starts);

    let grouped: Vec<AtomicU64> = (0..entries)
        .into_par_iter()
        .with_min_len(GRAIN)
        .map(|_| AtomicU64::new(0))
        .collect();
    cursors
        .into_par_iter()
        .enumerate()
        .for_each(|(part, mut cursors)| {
            for (entry, column) in range(part).zip(columns_of(range(part))) {
                let row = row_of(entry);
                grouped[(starts[row] + cursors[row]) as usize].store(tag(column, entry), Relaxed);
                cursors[row] += 1;
            }
        });
    (
        starts,
        grouped.into_iter().map(AtomicU64::into_inner).collect(),
    )
}

/// Replaces each count with the sum of those up to it.
pub(crate) fn accumulate(counts: &mut [u32]) {
    let mut total = 0;
    for count in counts {
        total += *count;
        *count = total;
    }
}
