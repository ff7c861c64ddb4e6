//! Exact comparison of views, for `swap`.

use crate::View;
use crate::program::view::strides;

/// Whether two views of one shape are the same elements in the same order.
pub(super) fn identical(a: &View, b: &View) -> bool {
    let same_stride = |((extent, a), b)| extent < 2 || a == b;
    a.storage == b.storage && a.offset == b.offset && a.axes().zip(b.strides).all(same_stride)
}

/// Whether two views share an element.
pub(super) fn overlap(a: &View, b: &View) -> bool {
    if !a.may_overlap(b) {
        return false;
    }
    if a.shape.rank() > 2 {
        return slices(a).any(|a| overlap(&a, b));
    } else if b.shape.rank() > 2 {
        return overlap(b, a);
    }
    let ((a_starts, a_line), (b_starts, b_line)) = (lines(a), lines(b));
    (0..a_starts.len).any(|i| {
        let a_line = a_line.shifted(a_starts.at(i));
        // Only the lines of `b` that start in this range can reach the line of `a`.
        let earliest = a_line.first - b_line.last() - b_starts.first;
        let latest = a_line.last() - b_starts.first;
        let first = earliest.div_euclid(b_starts.step).max(0);
        let last = latest.div_euclid(b_starts.step).min(b_starts.len - 1);
        (first..=last).any(|j| a_line.meets(b_line.shifted(b_starts.at(j))))
    })
}

/// The parts of a view at each index of its first axis.
fn slices(view: &View) -> impl Iterator<Item = View> {
    (0..view.shape.extents()[0]).map(|at| View {
        shape: view.axes().skip(1).map(|(extent, _)| extent).collect(),
        offset: view.offset + at * view.strides[0],
        strides: strides(view.strides.into_iter().skip(1)),
        ..*view
    })
}

/// A view as lines: where each starts, and the offsets within one.
///
/// A thin view is cut into a few long lines. Any other is cut so that its lines do not interleave,
/// and so each meets few lines of another view.
fn lines(view: &View) -> (Progression, Progression) {
    const THIN: usize = 256;
    let (extents, strides) = (view.shape.as_matrix(), view.strides);
    let along = if extents[0].min(extents[1]) <= THIN {
        usize::from(extents[1] > extents[0])
    } else {
        usize::from(strides[1] < strides[0])
    };
    let progression = |first: usize, axis: usize| Progression {
        first: first as i128,
        step: strides[axis].max(1) as i128,
        len: extents[axis] as i128,
    };
    (progression(view.offset, 1 - along), progression(0, along))
}

/// Evenly spaced offsets, of which there is at least one.
#[derive(Clone, Copy)]
struct Progression {
    first: i128,
    step: i128,
    len: i128,
}

impl Progression {
    fn at(self, position: i128) -> i128 {
        self.first + position * self.step
    }

    fn last(self) -> i128 {
        self.at(self.len - 1)
    }

    fn shifted(self, distance: i128) -> Self {
        Self {
            first: self.first + distance,
            ..self
        }
    }

    /// Whether an offset is in both, by the Chinese remainder theorem.
    fn meets(self, other: Self) -> bool {
        let (divisor, inverse) = extended_gcd(self.step, other.step);
        let gap = other.first - self.first;
        if gap % divisor != 0 {
            return false;
        }
        let positions = other.step / divisor;
        let common = self.at((gap / divisor * inverse).rem_euclid(positions));
        let start = self.first.max(other.first);
        let earliest = start + (common - start).rem_euclid(positions * self.step);
        earliest <= self.last().min(other.last())
    }
}

/// The greatest common divisor, and an `x` for which `a * x` equals it modulo `b`.
fn extended_gcd(a: i128, b: i128) -> (i128, i128) {
    let (mut current, mut next) = ((a, 1), (b, 0));
    while next.0 != 0 {
        let quotient = current.0 / next.0;
        let remainder = (current.0 - quotient * next.0, current.1 - quotient * next.1);
        (current, next) = (next, remainder);
    }
    current
}
