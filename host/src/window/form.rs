//! Integers and masks over a patch that need no tile.

use std::ops::Range;

use crate::Region;
use crate::tile::Extent;

/// A 64-bit integer that is `start + i * steps[0] + j * steps[1]` in row `i` and column `j`, wrapping.
#[derive(Clone, Copy)]
pub(super) struct Affine {
    pub start: u64,
    pub steps: [u64; 2],
}

impl Affine {
    pub const fn uniform(start: u64) -> Self {
        Self {
            start,
            steps: [0; 2],
        }
    }

    pub fn as_uniform(self) -> Option<u64> {
        (self.steps == [0; 2]).then_some(self.start)
    }

    pub fn at(self, i: usize, j: usize) -> u64 {
        let [down, across] = self.steps;
        (self.start.wrapping_add(down.wrapping_mul(i as u64)))
            .wrapping_add(across.wrapping_mul(j as u64))
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            start: self.start.wrapping_add(other.start),
            steps: [0, 1].map(|at| self.steps[at].wrapping_add(other.steps[at])),
        }
    }

    pub fn times(self, factor: u64) -> Self {
        Self {
            start: self.start.wrapping_mul(factor),
            steps: self.steps.map(|step| step.wrapping_mul(factor)),
        }
    }

    pub fn negated(self) -> Self {
        self.times(u64::MAX)
    }

    /// Where it is less than `bound`, unsigned, if that is sure to be a rectangle.
    pub fn below(self, bound: u64, extent: Extent) -> Option<Region> {
        let Region { rows, cols } = extent.region();
        Some(match self.steps {
            [0, step] => Region {
                rows,
                cols: run_below(self.start, step, bound, cols.end)?,
            },
            [step, 0] => Region {
                rows: run_below(self.start, step, bound, rows.end)?,
                cols,
            },
            _ => return None,
        })
    }
}

/// The `n` below `len` for which `start + n * step` lies in `0..bound`. `None` if the numbers are so
/// large that they might wrap.
fn run_below(start: u64, step: u64, bound: u64, len: usize) -> Option<Range<usize>> {
    const LARGE: u64 = 1 << 48;
    let [start, step] = [start, step].map(u64::cast_signed);
    if (start.unsigned_abs() | step.unsigned_abs() | bound) >= LARGE {
        return None;
    }
    let (bound, len) = (bound.cast_signed(), len as i64);
    let (start, step) = match step < 0 {
        true => (bound - 1 - start, -step),
        false => (start, step),
    };
    let first_from = |value: i64| match value - start {
        ..=0 => 0,
        distance if distance > (len - 1) * step => len as usize,
        distance if step == 1 => distance as usize,
        distance => ((distance + step - 1) / step) as usize,
    };
    Some(first_from(0)..first_from(bound))
}

#[cfg(test)]
mod tests {
    use super::run_below;

    #[test]
    fn a_run_has_exactly_the_positions_that_pass_an_unsigned_comparison() {
        for (start, step, bound) in (-9i64..12)
            .flat_map(|start| (-3i64..4).map(move |step| (start, step)))
            .flat_map(|(start, step)| [0, 1, 7].map(|bound| (start, step, bound)))
        {
            let expected = (0..5).filter(|&n| ((start + n as i64 * step) as u64) < bound);
            let run = run_below(start as u64, step as u64, bound, 5).unwrap();
            assert!(run.eq(expected), "{start} + n * {step} < {bound}");
        }
        assert_eq!(run_below(0, 1 << 62, 7, 5), None);
    }
}
