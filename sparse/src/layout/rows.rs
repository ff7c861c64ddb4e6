//! The two layouts of compressed rows: the pieces of long rows, and equal shares of the entries.

use rayon::prelude::*;

use super::encoding::{Encoding, Format, MOST_PIECES, SHARE_ENTRIES, SHARE_ROWS, Table};
use super::tables::Layout;
use crate::Pattern;

/// The rows that one thread cuts into shares. No share crosses a multiple of this.
const STRETCH: usize = 1 << 16;

/// The most terms of a row that one lane of a share adds up: in a matrix that fills a GPU, and in
/// one with fewer entries than that takes, whose time is that of its slowest share.
const LANE_TERMS: [usize; 2] = [64, 16];
const FILLING_ENTRIES: usize = 1 << 19;

pub(super) fn layout(pattern: &Pattern, format: Format) -> Layout {
    let starts = pattern.starts().par_windows(2).with_min_len(STRETCH);
    let most = starts
        .map(|ends| (ends[1] - ends[0]) as usize)
        .max()
        .unwrap_or(0);
    let mut encoding = Encoding::new(format, pattern.nnz(), pattern.rows(), most);
    encoding.split = most > encoding.longest();
    let pieces = encoding
        .split
        .then(|| (Table::Pieces, pieces(pattern, encoding.longest())));
    let mut words = Vec::from_iter(pieces);
    if format == Format::Balanced {
        words.push((Table::Shares, shares(pattern)));
    }
    Layout::new(encoding, pattern.nnz(), words)
}

fn pieces(pattern: &Pattern, longest: usize) -> Vec<u32> {
    let rows = (0..pattern.rows()).into_par_iter().with_min_len(STRETCH);
    let long = rows.filter(|&row| pattern.span(row).len() > longest);
    let cut = |row: usize| {
        let span = pattern.span(row);
        let (start, len) = (span.start, span.len());
        let count = (len / longest).min(MOST_PIECES);
        let end = move |piece: usize| start + len * piece / count;
        (0..count).flat_map(move |piece| {
            [row, end(piece), end(piece + 1), start / longest + piece].map(|word| word as u32)
        })
    };
    long.flat_map_iter(cut).collect()
}

fn shares(pattern: &Pattern) -> Vec<u32> {
    let lane_terms = LANE_TERMS[usize::from(pattern.nnz() < FILLING_ENTRIES)];
    let cut = |stretch: usize| {
        let rows = stretch * STRETCH..pattern.rows().min((stretch + 1) * STRETCH);
        let (mut words, mut first, mut longest) = (Vec::new(), None, 0);
        for row in rows {
            let span = pattern.span(row);
            longest = span.len().max(longest);
            // The fewer rows a share has, the more lanes each of them gets.
            let fits = first.is_some_and(|first: usize| {
                let lanes = SHARE_ROWS / (row + 1 - first).next_power_of_two();
                span.end - pattern.span(first).start <= SHARE_ENTRIES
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
    let stretches = (0..pattern.rows().div_ceil(STRETCH)).into_par_iter();
    let mut words: Vec<_> = stretches.flat_map_iter(cut).collect();
    words.extend([pattern.rows() as u32, pattern.nnz() as u32]);
    words
}
