//! What the lengths of a pattern's rows come to, which is all that compressed rows need to be planned.

use rayon::prelude::*;

/// The sizes of a pattern and of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    /// Rows and columns.
    pub shape: [usize; 2],
    /// Stored entries.
    pub entries: usize,
    /// The entries of the longest row.
    pub longest: usize,
    /// The sum of the squares of the rows' lengths.
    pub squares: u64,
}

impl Lengths {
    pub(super) fn of(starts: &[u32], cols: usize) -> Self {
        let rows = starts.par_windows(2).with_min_len(1 << 16);
        let measures = rows
            .map(|ends| u64::from(ends[1] - ends[0]))
            .map(|len| (len, len * len));
        let (longest, squares) =
            measures.reduce(Default::default, |a, b| (a.0.max(b.0), a.1 + b.1));
        Self {
            shape: [starts.len() - 1, cols],
            entries: starts[starts.len() - 1] as usize,
            longest: longest as usize,
            squares,
        }
    }

    /// The mean entries of a row.
    pub fn mean(&self) -> f64 {
        self.entries as f64 / self.shape[0].max(1) as f64
    }

    /// The standard deviation of the rows' lengths, over their mean.
    pub fn variation(&self) -> f64 {
        let rows = self.shape[0].max(1) as f64;
        let mean = self.entries.max(1) as f64 / rows;
        (self.squares as f64 / rows - mean * mean).max(0.0).sqrt() / mean
    }
}
