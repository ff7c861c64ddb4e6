//! The two layouts of compressed rows: the pieces of long rows, and equal shares of the entries.

use std::ops::Range;

use rayon::prelude::*;

use super::encoding::{Encoding, Format, MOST_PIECES, SHARE_ENTRIES, SHARE_ROWS, Table};
use super::lengths::Lengths;
use super::tables::Layout;

/// The rows that one thread cuts into shares. No share crosses a multiple of this.
const STRETCH: usize = 1 << 16;

/// The most terms of a row that one lane of a share adds up: in a matrix that fills a GPU, and in
/// one with fewer entries than that takes, whose time is that of its slowest share.
const LANE_TERMS: [usize; 2] = [64, 16];
const FILLING_ENTRIES: usize = 1 << 19;

/// `starts` gives the row pointers, which are asked for only if rows are cut or shared out.
pub(super) fn layout<'a>(
    lengths: &Lengths,
    starts: impl Fn() -> &'a [u32],
    format: Format,
) -> Layout {
    let mut encoding = Encoding::new(format, lengths.entries, lengths.shape[0], lengths.longest);
    encoding.split = lengths.longest > encoding.longest();
    let pieces = encoding
        .split
        .then(|| (Table::Pieces, pieces(starts(), encoding.longest())));
    let mut words = Vec::from_iter(pieces);
    if format == Format::Balanced {
        words.push((Table::Shares, shares(starts())));
    }
    Layout::new(encoding, lengths.entries, words)
}

fn span(starts: &[u32], row: usize) -> Range<usize> {
    starts[row] as usize..starts[row + 1] as usize
}

fn pieces(starts: &[u32], longest: usize) -> Vec<u32> {
    let rows = (0..starts.len() - 1).into_par_iter().with_min_len(STRETCH);
    let long = rows.filter(|&row| span(starts, row).len() > longest);
    let cut = |row: usize| {
        let span = span(starts, row);
        let (start, len) = (span.start, span.len());
        let count = (len / longest).min(MOST_PIECES);
        let end = move |piece: usize| start + len * piece / count;
        (0..count).flat_map(move |piece| {
            [row, end(piece), end(piece + 1), start / longest + piece].map(|word| word as u32)
        })
    };
    long.flat_map_iter(cut).collect()
}

fn shares(starts: &[u32]) -> Vec<u32> {
    let (count, entries) = (starts.len() - 1, starts[starts.len() - 1]);
    let lane_terms = LANE_TERMS[usize::from((entries as usize) < FILLING_ENTRIES)];
    let cut = |stretch: usize| {
        let rows = stretch * STRETCH..count.min((stretch + 1) * STRETCH);
        let (mut words, mut first, mut longest) = (Vec::new(), None, 0);
        for row in rows {
            let span = span(starts, row);
            longest = span.len().max(longest);
            // The fewer rows a share has, the more lanes each of them gets.
            let fits = first.is_some_and(|first: usize| {
                let lanes = SHARE_ROWS / (row + 1 - first).next_power_of_two();
                span.end - starts[first] as usize <= SHARE_ENTRIES
                    && lanes > 0
                    && longest <= lanes * lane_terms
            });
            if !fits {
                (first, longest) = (Some(row), span.len());
                words.extend([row as u32, span.start as u32]);
            }
        }
        words
    };
    let stretches = (0..count.div_ceil(STRETCH)).into_par_iter();
    let mut words: Vec<_> = stretches.flat_map_iter(cut).collect();
    words.extend([count as u32, entries]);
    words
}
