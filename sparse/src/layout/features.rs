//! Cheap measures of a pattern. Row lengths and blocks are exact, and the rest comes from a sample.

use rayon::prelude::*;

use super::diagonals;
use super::encoding::SLICE;
use super::lengths::Lengths;
use super::sliced::{Lines, WINDOW, WORTH_SORTING, block_side};
use crate::Pattern;

/// The most windows of lines, and the most slices, that are sampled.
const WINDOWS: usize = 16;
const SLICES: usize = 128;

/// The columns of an `f32` vector in one 32-byte sector.
const SECTOR: u32 = 8;

/// What decides a pattern's format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Features {
    /// Rows and columns.
    pub shape: [usize; 2],
    /// Stored entries.
    pub entries: usize,
    /// The entries of the longest row.
    pub longest: usize,
    /// The standard deviation of the rows' lengths, over their mean.
    pub variation: f64,
    /// The greatest distance of an entry from the main diagonal.
    pub bandwidth: usize,
    /// The first of 4, 3, 5 and 2 that is the side of dense blocks which tile it exactly, or 1.
    pub block: usize,
    /// The entries of 32 consecutive rows for each sector of columns that they reach.
    pub reuse: f64,
    /// The values that sliced ELL of those blocks stores for each entry.
    pub sliced_fill: f64,
    /// Whether its offsets fit 16 bits.
    pub narrow: bool,
    /// Whether its lines are sorted by length.
    pub sorted: bool,
    /// The values that slices of diagonals store for each entry.
    pub diagonal_fill: f64,
}

/// At most `most` of the numbers below `count`, with no period that a grid could share.
fn sample(count: usize, most: usize) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let taken = count.min(most);
    (0..taken).map(move |nth| {
        let (start, end) = (nth * count / taken, (nth + 1) * count / taken);
        start + ((nth as f64 * GOLDEN_RATIO).fract() * (end - start) as f64) as usize
    })
}

fn ratio(part: usize, whole: usize) -> f64 {
    part.max(1) as f64 / whole.max(1) as f64
}

impl Features {
    pub(super) fn of(pattern: &Pattern, lengths: &Lengths) -> Self {
        let distance = |row: usize| {
            let columns = pattern.row(row);
            let ends = columns.first().into_iter().chain(columns.last());
            ends.fold(0, |most, &col| row.abs_diff(col as usize).max(most))
        };
        let rows = (0..pattern.rows()).into_par_iter().with_min_len(1 << 14);
        let bandwidth = rows.map(distance).max().unwrap_or(0);
        let block = block_side(pattern);
        let (sliced_fill, narrow, sorted) = sample_windows(Lines { pattern, block });
        let (diagonal_fill, reuse) = sample_slices(pattern);
        Self {
            shape: [pattern.rows(), pattern.cols()],
            entries: pattern.nnz(),
            longest: lengths.longest,
            variation: lengths.variation(),
            bandwidth,
            block,
            reuse,
            sliced_fill,
            narrow,
            sorted,
            diagonal_fill,
        }
    }

    /// The mean entries of a row.
    pub fn mean(&self) -> f64 {
        self.entries as f64 / self.shape[0].max(1) as f64
    }
}

fn sample_windows(lines: Lines<'_>) -> (f64, bool, bool) {
    let (mut entries, mut steps, mut narrow) = (0, [0; 2], [true; 2]);
    for window in sample(lines.count().div_ceil(WINDOW), WINDOWS) {
        let mut order: Vec<_> = lines.window(window).collect();
        let first_row = |&line: &u32| lines.pattern.span(line as usize * lines.block);
        entries += order
            .iter()
            .map(|line| first_row(line).len())
            .sum::<usize>();
        for sorted in [0, 1] {
            for slice in order.chunks(SLICE) {
                let mut bases = vec![0; lines.width(slice)];
                narrow[sorted] = narrow[sorted] && lines.find_bases(slice, &mut bases);
                steps[sorted] += bases.len();
            }
            lines.sort(&mut order);
        }
    }
    let sorted = usize::from((steps[1] as f64) < WORTH_SORTING * steps[0] as f64);
    let fill = ratio(steps[sorted] * SLICE * lines.block, entries);
    (fill, narrow[sorted], sorted == 1)
}

fn sample_slices(pattern: &Pattern) -> (f64, f64) {
    let (mut entries, mut steps, mut sectors) = (0, 0, 0);
    for slice in sample(pattern.rows().div_ceil(SLICE), SLICES) {
        let rows = slice * SLICE..pattern.rows().min((slice + 1) * SLICE);
        let columns = rows.flat_map(|row| pattern.row(row));
        let mut reached: Vec<_> = columns.map(|col| col / SECTOR).collect();
        entries += reached.len();
        reached.sort_unstable();
        reached.dedup();
        sectors += reached.len();
        steps += diagonals::of_slice(pattern, slice).len();
    }
    (ratio(steps * SLICE, entries), ratio(entries, sectors))
}
