//! A nest that tasks are still being added to.

use super::access::{Access, Axes, Domain, Reach};
use super::steps::Timing;
use super::task::{Entries, Scope};
use crate::plan::nest::{ArrayType, Axis, Body, Level, Refusal, Unfolded, ValueId};
use crate::program::number::Input;
use crate::program::shape::{MAX_AXES, count};
use crate::{Shape, View};

/// A batch of this many members fills any device, whatever their size.
const FULL_BATCH: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Draft {
    /// Until the plan is finished, no array has a unit axis, and some values may be dead.
    pub body: Body,
    pub domain: Domain,
    pub depth: usize,
    /// The axis along which the values being added run over the depth, which meanwhile stands in `domain`.
    pub inner: Option<Axis>,
    /// Whether each row has a segment of the columns, so that no value is shared down a column.
    pub segmented: bool,
    /// The entries that it runs over, if it is sparse.
    pub over: Option<Entries>,
    /// How each factor of its product is unfolded, if it is.
    pub unfolded: [Option<Unfolded<i64>>; 2],
    /// One for each of the body's arrays.
    pub accesses: Vec<Access>,
    pub inputs: Vec<Input>,
    /// The value of each of the domain's indices that has been asked for.
    pub positions: [Option<ValueId>; MAX_AXES],
    pub statements: Vec<usize>,
    pub scope: Scope,
    pub split: Option<Refusal>,
    pub timing: Timing,
}

impl Draft {
    pub fn new(domain: Domain, scope: Scope) -> Self {
        Self {
            body: Body {
                rank: domain.rank(),
                batch: domain.batch().len(),
                log4_members: count(&domain.extents[domain.batch()])
                    .clamp(1, FULL_BATCH)
                    .ilog(4),
                ..Body::default()
            },
            domain,
            depth: 1,
            inner: None,
            segmented: false,
            over: None,
            unfolded: [None, None],
            accesses: Vec::new(),
            inputs: Vec::new(),
            positions: [None; MAX_AXES],
            statements: Vec::new(),
            scope,
            split: None,
            timing: Timing::InOrder,
        }
    }

    /// Whether a task that reads and writes these views must run after this nest, or in it.
    pub fn precedes(&self, reads: &[View], target: &View) -> bool {
        let mut written = self
            .body
            .stores
            .iter()
            .map(|store| &self.accesses[store.array].view);
        written.any(|view| reads.iter().any(|read| view.may_overlap(read)))
            || self
                .accesses
                .iter()
                .any(|access| access.view.may_overlap(target))
    }

    /// The level of a value that lies along these indices.
    pub fn level(&self, axes: &[usize]) -> Level {
        let axes = axes.iter().filter_map(|&index| self.domain.axis_of(index));
        match axes.map(Axis::level).fold(Level::Uniform, Level::join) {
            Level::Col if self.body.rank == 1 || self.segmented => Level::Cell,
            level => level,
        }
    }

    /// Lays the first axes of a view along these indices.
    pub fn access(&self, view: View, axes: Axes, reach: Reach) -> Access {
        let mut strides: Axes = self.domain.extents.iter().map(|_| 0).collect();
        for (&index, (extent, stride)) in axes.iter().zip(view.axes()) {
            strides[index] = if extent > 1 { stride } else { 0 };
        }
        let level = match reach {
            Reach::Entries => Level::Cell,
            _ => self.level(&axes),
        };
        Access {
            view,
            strides,
            level,
            reach,
            inner: self
                .inner
                .filter(|&axis| self.body.lines.is_none() || level.varies(axis)),
        }
    }

    /// The extent of an access along its inner axis.
    pub fn inner_extent(&self) -> usize {
        self.body.lines.map_or(self.depth, |lines| lines.breadth)
    }

    /// If it is the QR of a matrix that is not square, and `shape` is that of the square factor, the
    /// axis along which that is shorter than the matrix.
    pub fn square_axis(&self, shape: Shape) -> Option<Axis> {
        self.body
            .panel()
            .filter(|(panel, _)| panel.method.is_factor_of_qr())?;
        let longer = Axis::BOTH
            .into_iter()
            .find(|&axis| self.domain.extent(axis) > self.depth)?;
        (shape.extents() == self.domain.with_extent(longer, self.depth).extents).then_some(longer)
    }

    /// The indices along which an access lies.
    pub fn domain_of(&self, access: &Access) -> Domain {
        access.inner.map_or(self.domain, |axis| {
            self.domain.with_extent(axis, self.inner_extent())
        })
    }

    /// [`Draft::array`] for a gather. Those from one view share an array, whatever their offsets.
    pub fn gathered_array(&mut self, access: Access) -> usize {
        let known = self.accesses.iter().position(|known| *known == access);
        known.unwrap_or_else(|| self.array(access))
    }

    /// The array that an access reaches, which is added if it is new.
    pub fn array(&mut self, access: Access) -> usize {
        let known = self
            .accesses
            .iter()
            .position(|known| known.coincides(&access));
        known.unwrap_or_else(|| {
            self.accesses.push(access);
            self.body.arrays.push(ArrayType {
                elem: access.view.elem,
                level: access.level,
                unit: None,
            });
            self.accesses.len() - 1
        })
    }
}
