//! Affine maps from the indices of one value to those of another.

use super::shape::{PerAxis, Shape};

/// A selection of elements, in the indices of the value that it selects from.
///
/// Element `(i, j, ..)` of the selection is element `origin + i * steps[0] + j * steps[1] + ..`
/// of that value. This covers indices, stepped ranges, rows, diagonals and sliding windows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The selection's rank and extents.
    pub shape: Shape,
    /// The index of its first element.
    pub origin: PerAxis,
    /// For each of its axes, what one step adds to the index. So that a huge step cannot overflow,
    /// it is 0 for an axis of one element, and for an empty axis just 1 where that axis runs.
    pub steps: Vec<PerAxis>,
}

impl Window {
    /// The single element at the start of a value of this rank, to which axes can be added.
    pub fn corner(rank: usize) -> Self {
        Self {
            shape: Shape::Scalar,
            origin: (0..rank).map(|_| 0).collect(),
            steps: Vec::new(),
        }
    }

    /// A corner to which the value's first axes, of these extents, have been added.
    pub fn leading(rank: usize, extents: &[usize]) -> Self {
        let along = |window: Self, (axis, &extent)| window.along(axis, extent, 1);
        extents.iter().enumerate().fold(Self::corner(rank), along)
    }

    /// Adds a last axis, each step along which adds `step(a)` to the value's index `a`.
    pub fn with_axis(mut self, extent: usize, step: impl Fn(usize) -> usize) -> Self {
        let step = |axis| match extent {
            0 => step(axis).min(1),
            1 => 0,
            _ => step(axis),
        };
        self.steps.push((0..self.origin.len()).map(step).collect());
        self.shape = self.shape.extents().into_iter().chain([extent]).collect();
        self
    }

    /// Adds a last axis that runs along one of the value's.
    pub fn along(self, axis: usize, extent: usize, step: usize) -> Self {
        self.with_axis(extent, |other| if other == axis { step } else { 0 })
    }

    /// Moves its first element. An empty window stays at 0, so that no offset points past its
    /// buffer.
    pub fn starting_at(mut self, origin: &[usize]) -> Self {
        if self.shape.count() > 0 {
            self.origin.copy_from_slice(origin);
        }
        self
    }

    /// The same selection from a value that has these further axes, which it takes whole.
    pub(crate) fn extended(&self, extents: &[usize]) -> Self {
        let mut window = self.clone();
        for index in window.steps.iter_mut().chain([&mut window.origin]) {
            index.extend(extents.iter().map(|_| 0));
        }
        let further = (self.origin.len()..).zip(extents);
        further.fold(window, |window, (axis, &extent)| {
            window.along(axis, extent, 1)
        })
    }

    /// What `outer` selects of this selection.
    pub(crate) fn then(&self, outer: &Self) -> Self {
        let distance = |index: &PerAxis, axis: usize| -> usize {
            index
                .iter()
                .zip(&self.steps)
                .map(|(at, step)| at * step[axis])
                .sum()
        };
        let axes = 0..self.origin.len();
        let origin = axes
            .clone()
            .map(|axis| self.origin[axis] + distance(&outer.origin, axis));
        let step = |step| axes.clone().map(|axis| distance(step, axis)).collect();
        Self {
            shape: outer.shape,
            origin: origin.collect(),
            steps: outer.steps.iter().map(step).collect(),
        }
    }

    /// What it selects of a value that is broadcast along `places`, and which of its own axes
    /// that selection has. It repeats along the others.
    pub(crate) fn before_broadcast(&self, places: &[usize]) -> (Self, PerAxis) {
        let (mut window, mut own) = (Self::corner(places.len()), PerAxis::new());
        for (axis, (extent, step)) in self
            .shape
            .extents()
            .into_iter()
            .zip(&self.steps)
            .enumerate()
        {
            if places.iter().any(|&place| step[place] > 0) {
                window = window.with_axis(extent, |source| step[places[source]]);
                own.push(axis);
            }
        }
        window.origin = places.iter().map(|&place| self.origin[place]).collect();
        (window, own)
    }

    /// If it selects all of a value of this shape, the place of each of that value's axes.
    pub(crate) fn permutation(&self, whole: Shape) -> Option<PerAxis> {
        let own = self.shape.extents();
        let place = |(axis, extent): (usize, usize)| {
            let unit = |step: &PerAxis| step[axis] == 1 && step.iter().sum::<usize>() == 1;
            (0..own.len()).find(|&place| own[place] == extent && unit(&self.steps[place]))
        };
        let same_rank = own.len() == whole.rank();
        same_rank.then(|| whole.extents().into_iter().enumerate().map(place).collect())?
    }
}
