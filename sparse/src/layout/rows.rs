//! The two layouts of compressed rows: the pieces of long rows, and equal shares of the entries.

use rayon::prelude::*;

use super::encoding::{Encoding, Format, MOST_PIECES, SHARE_ENTRIES, SHARE_ROWS, Table};
use super::tables::Layout;
use crate::Pattern;

/// The rows that one thread cuts into shares. No share crosses a multiple of this.
const STRETCH: usize = 1 << 16;

/// The most terms of a row that one lane of a share adds up.
const LANE_TERMS: usize = 64;

pub(super) fn layout(pattern: &Pattern, format: Format) -> Layout {
    let mut encoding = Encoding::new(format, pattern.nnz(), pattern.rows());
    let pieces = pieces(pattern, encoding.longest());
    encoding.split = !pieces.is_empty();
    let mut words = vec![(Table::Pieces, pieces)];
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
                    && longest <= lanes * LANE_TERMS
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
