//! The indices that a nest runs over, and views laid along them.

use std::ops::Range;

use crate::View;
use crate::plan::nest::{Axis, Level};
use crate::program::shape::{PerAxis, count};

/// For each axis of a value, the index of the nest along which it lies.
pub(super) type Axes = PerAxis;

/// The indices of a nest, in three roles: those of its batch, its rows and its columns. The
/// indices of one role are merged in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Domain {
    pub extents: PerAxis,
    /// The first index of the rows, and of the columns.
    starts: [usize; 2],
}

impl Domain {
    pub fn new(batch: &[usize], rows: &[usize], cols: &[usize]) -> Self {
        Self {
            extents: batch.iter().chain(rows).chain(cols).copied().collect(),
            starts: [batch.len(), batch.len() + rows.len()],
        }
    }

    pub fn batch(&self) -> Range<usize> {
        0..self.starts[0]
    }

    /// The indices that are merged into an axis.
    pub fn indices(&self, axis: Axis) -> Range<usize> {
        match axis {
            Axis::Row => self.starts[0]..self.starts[1],
            Axis::Col => self.starts[1]..self.extents.len(),
        }
    }

    pub fn extent(&self, axis: Axis) -> usize {
        count(&self.extents[self.indices(axis)])
    }

    /// The axis that an index is part of; `None` for one of the batch.
    pub fn axis_of(&self, index: usize) -> Option<Axis> {
        Axis::BOTH
            .into_iter()
            .find(|&axis| self.indices(axis).contains(&index))
    }

    /// Swaps the items of the rows' indices with those of the columns', among one for each index.
    pub fn turn(&self, items: &mut PerAxis) {
        items[self.starts[0]..].rotate_left(self.indices(Axis::Row).len());
    }

    /// The domain whose rows are these columns, and whose columns are these rows.
    pub fn turned(&self) -> Self {
        let [rows, cols] = Axis::BOTH.map(|axis| &self.extents[self.indices(axis)]);
        Self::new(&self.extents[self.batch()], cols, rows)
    }

    /// The same, with another extent for the last index of an axis.
    pub fn with_extent(mut self, axis: Axis, extent: usize) -> Self {
        let last = self.indices(axis).end - 1;
        self.extents[last] = extent;
        self
    }

    /// How many of rows and columns it has.
    pub fn rank(&self) -> usize {
        Axis::BOTH
            .iter()
            .filter(|&&axis| !self.indices(axis).is_empty())
            .count()
    }
}

/// How a nest reaches an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// One for each place in the domain.
    InPlace,
    /// As a product's factor, whose strides are its own.
    Factor,
    /// As a factor that is unfolded from all of its view.
    Unfolded,
    /// By indices from data along its axes from this one on.
    Gathered(usize),
    /// One for each entry of the nest's pattern.
    Entries,
    /// As a table of the pattern's format.
    Table,
    /// As a loop's flag, which is tested before anything else.
    Guard,
}

/// A view laid along a nest's indices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Access {
    pub view: View,
    /// Along each index; 0 along one of fewer than two elements.
    pub strides: PerAxis,
    pub level: Level,
    pub reach: Reach,
    /// The axis along which it runs over the nest's depth instead, if any.
    pub inner: Option<Axis>,
}

impl Access {
    /// Whether the two reach the same element at every place in the nest.
    pub fn coincides(&self, other: &Self) -> bool {
        let key = |it: &Self| {
            (
                it.view.storage,
                it.view.offset,
                it.strides,
                it.level,
                it.reach,
                it.inner,
            )
        };
        key(self) == key(other) && matches!(self.reach, Reach::InPlace | Reach::Entries)
    }

    /// The stride along an axis, unless its indices do not step evenly through memory together.
    pub fn stride(&self, domain: &Domain, axis: Axis) -> Option<usize> {
        // A factor has one index in each role, whose stride is kept as that of the domain's last.
        if self.reach == Reach::Factor {
            return Some(self.strides[domain.indices(axis).end - 1]);
        }
        let moving = |&index: &usize| domain.extents[index] > 1;
        let mut indices = domain.indices(axis).filter(moving).rev();
        let Some(innermost) = indices.next() else {
            return Some(0);
        };
        let mut inner = innermost;
        let even = indices.all(|index| {
            let run = self.strides[inner].checked_mul(domain.extents[inner]);
            inner = index;
            run == Some(self.strides[index])
        });
        even.then_some(self.strides[innermost])
    }

    /// The extent and stride of each index along which an offset is computed.
    pub fn indexed(&self, domain: &Domain) -> Vec<(usize, usize)> {
        let uneven = Axis::BOTH
            .into_iter()
            .filter(|&axis| self.stride(domain, axis).is_none());
        let uneven = uneven.flat_map(|axis| domain.indices(axis));
        let mut indexed: Vec<_> = uneven
            .map(|at| (domain.extents[at], self.strides[at]))
            .collect();
        match self.reach {
            Reach::Gathered(first) => indexed.extend(self.view.axes().skip(first)),
            Reach::Entries | Reach::Table | Reach::Unfolded => indexed.extend(self.view.axes()),
            Reach::InPlace | Reach::Factor | Reach::Guard => {}
        }
        indexed
    }

    /// How strongly a matrix prefers the nest's present orientation; negative if it would
    /// rather have rows and columns swapped.
    pub fn preference(&self, domain: &Domain) -> isize {
        let bytes = self.view.elem.bytes() as isize;
        let least = |axis| {
            domain
                .indices(axis)
                .map(|at| self.strides[at])
                .filter(|&it| it > 0)
                .min()
        };
        match Axis::BOTH.map(least) {
            _ if self.level != Level::Cell
                || matches!(self.reach, Reach::Factor | Reach::Unfolded) =>
            {
                0
            }
            [None, None] => 0,
            [None, _] => bytes,
            [Some(row), Some(col)] if col < row => bytes,
            _ => -bytes,
        }
    }
}
