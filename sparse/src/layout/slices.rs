//! What the sliced formats share: the table of each slice's first step.

use super::encoding::{Encoding, Format, SLICE};
use super::tables::Unsuited;
use crate::LIMIT;
use crate::parallel::pieces;

/// The fewest slices that repay a task.
pub(super) const TASK: usize = 256;

/// The first step of each slice, and then the number of steps.
pub(super) fn first_steps(widths: &[usize], block: usize) -> Result<Vec<u32>, Unsuited> {
    let steps: usize = widths.iter().sum();
    if steps.saturating_mul(SLICE * block * block) > LIMIT {
        return Err("with its padding it would store more than 2^31 - 1 values");
    }
    let ends = widths.iter().scan(0, |end, &width| {
        *end += width as u32;
        Some(*end)
    });
    Ok([0].into_iter().chain(ends).collect())
}

/// Each slice's part of a table that has `unit` items for each step.
pub(super) fn parts<'a, T>(table: &'a mut [T], widths: &[usize], unit: usize) -> Vec<&'a mut [T]> {
    pieces(table, widths.iter().map(|width| width * unit))
}

/// The plainest encoding of slices with these numbers of steps.
pub(super) fn encoding(format: Format, widths: &[usize]) -> Encoding {
    let most = widths.iter().copied().max().unwrap_or(0);
    Encoding::new(format, widths.iter().sum(), widths.len(), most)
}
