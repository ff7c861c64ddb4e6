//! The format that a pattern's features choose on a GPU. A CPU takes compressed rows.

use super::encoding::{Format, SLICE};
use super::features::Features;
use super::lengths::Lengths;

/// The most values that a chosen format stores for each entry. With the matrix's own arrays, that
/// keeps it within 2.2 times their size.
pub(super) const MOST_FILL: f64 = 1.18;

/// A sliced format gives each line one lane, so it needs this many lines to fill a GPU.
/// A line of blocks has more loads in flight, and counts twice.
const FEWEST_LINES: usize = 1 << 16;

/// A lane runs along its line alone, so one this long would still be running when all else is done.
const LONGEST_LINE: usize = 512;

/// Sorted slices differ in length, so groups finish unevenly unless there are many waves of them.
/// A line of blocks counts once for each element of a block.
const FEWEST_SORTED_LINES: usize = 1 << 18;

/// With up to so many rows and no row longer than this, a GPU has lanes enough for every row to take
/// its entries at once, however uneven they are.
const FEW_ROWS: usize = 1 << 14;
const SHORT_ROW: usize = 128;

/// Rows are uneven if the longest has this many times the mean, or their lengths vary this much.
const UNEVEN_LONGEST: f64 = 8.0;
const UNEVEN_VARIATION: f64 = 0.7;

/// A matrix's values may have any type, so sizes are compared between those of `f32` and `f64`.
const VALUE_BYTES: f64 = 6.0;

impl Lengths {
    /// The better of the two formats that need no copy of the values.
    pub fn compressed_format(&self) -> Format {
        let is_uneven = self.longest as f64 > UNEVEN_LONGEST * self.mean().max(1.0)
            || self.variation() > UNEVEN_VARIATION;
        if is_uneven && (self.shape[0] > FEW_ROWS || self.longest > SHORT_ROW) {
            Format::Balanced
        } else {
            Format::Csr
        }
    }
}

impl Features {
    /// The sliced formats that seem to suit, with the one that moves the fewest bytes first.
    pub(super) fn sliced_formats(&self) -> Vec<Format> {
        let (step, block) = (1.0 / SLICE as f64, self.block);
        let index = if self.narrow { 2.0 + 4.0 * step } else { 4.0 };
        let sliced = if block > 1 {
            Format::Blocks
        } else {
            Format::Sliced
        };
        let mut formats = vec![
            (Format::Diagonals, 1, self.diagonal_fill, 8.0 * step),
            (
                sliced,
                block,
                self.sliced_fill,
                index / (block * block) as f64,
            ),
            (Format::Sliced, 1, self.sliced_fill, index),
        ];
        formats.retain(|&(format, block, fill, _)| {
            let is_sorted = self.sorted && format != Format::Diagonals;
            let repays_sorting = self.shape[0] * block >= FEWEST_SORTED_LINES;
            fill <= MOST_FILL
                && self.shape[0] / block * block.min(2) >= FEWEST_LINES
                && (!is_sorted || repays_sorting)
                && self.longest / block <= LONGEST_LINE
        });
        let bytes = |&(.., fill, index): &(Format, usize, f64, f64)| fill * (VALUE_BYTES + index);
        formats.sort_by(|a, b| bytes(a).total_cmp(&bytes(b)));
        formats.into_iter().map(|(format, ..)| format).collect()
    }
}
