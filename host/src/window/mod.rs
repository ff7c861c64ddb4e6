//! Stencils, depthwise convolutions and other nests that compute their offsets.
//!
//! A sweep would compute an offset and a guard for each cell. Here a tile is a patch of results along
//! two of the nest's indices, and takes their terms one after another. Over a patch an affine offset is
//! three numbers and a border is a rectangle, so such a gather only borrows or copies its rows.

mod form;
mod linear;
mod patch;
mod steps;
mod taps;
mod totals;

use std::ops::Range;

use vcl_generator::plan::nest::{Axis, Level, Op, Value, ValueId};
use vcl_generator::{Family, Nest, Number};

use self::linear::Linear;
use self::patch::Patch;
use self::steps::Steps;
use crate::memory::Places;
use crate::threads::Threads;
use crate::{TASK, TILE};

/// A patch of this many results repays interpreting it.
const AMPLE_PATCH: usize = 512;
/// With fewer results in a patch than this, a sweep is no slower.
const LEAST_PATCH: usize = 32;
/// Rows of a patch that are shorter than this are slower than rows that have a stride.
const LEAST_WIDTH: usize = 12;
/// Rows that have a stride take a cache line for each element, and so many of those stay in the first level.
const STRIDED_WIDTH: usize = 128;

/// One of the indices that are merged into an axis.
#[derive(Clone, Copy)]
struct Index {
    axis: Axis,
    extent: usize,
    /// How far one step along it moves along the axis.
    unit: usize,
    /// The value that is this index, if the body has one.
    value: Option<ValueId>,
    /// The positions of it that a patch covers.
    side: usize,
}

/// How a nest is run in patches.
pub(crate) struct Windows {
    /// Those of the results, and then those of the terms.
    indices: Vec<Index>,
    results: usize,
    /// The indices along which a patch's rows and columns are counted.
    directions: [Option<usize>; 2],
    steps: Steps,
    is_parallel: bool,
}

impl Windows {
    /// `None` if the nest is better swept, or has to be.
    pub fn of(nest: &Nest, inputs: &[Number]) -> Option<Self> {
        let body = &*nest.body;
        if !body.is_indirect() || body.segment.is_some() || nest.rows == 0 || nest.cols == 0 {
            return None;
        }
        let reduced = match body.family() {
            Family::Vector | Family::Matrix => None,
            Family::Rows => Some(Axis::Col),
            Family::Columns => Some(Axis::Row),
            _ => return None,
        };
        // A sweep computes the offsets of its rows or its columns as cheaply.
        let gathers_cells =
            |value: &Value| matches!(value.op, Op::Gather { .. }) && value.level == Level::Cell;
        if reduced.is_some() && !body.values.iter().any(gathers_cells) {
            return None;
        }
        let is_result = |level: Level| {
            Axis::BOTH.into_iter().all(|axis| match reduced {
                Some(reduced) => level.varies(axis) == (axis != reduced),
                None => level.varies(axis) || nest.extent(axis) == 1,
            })
        };
        let mut stored = body.stores.iter().map(|it| body.arrays[it.array].level);
        if !stored.all(is_result)
            || body.reduces_to(Level::Uniform)
            || reduced.is_some_and(|axis| nest.extent(axis) > nest.extent(axis.other()))
        {
            return None;
        }

        let mut indices = Axis::BOTH.map(|axis| separate(nest, axis, inputs)).concat();
        indices.sort_by_key(|index| Some(index.axis) == reduced);
        let results = indices.partition_point(|index| Some(index.axis) != reduced);
        let directions = lay_patch(&mut indices[..results])?;
        Some(Self {
            steps: Steps::of(body, reduced, Linear::all(body, &indices, inputs))?,
            indices,
            results,
            directions,
            is_parallel: crate::is_parallel(nest),
        })
    }

    /// Runs one member of the nest's batch.
    pub fn run(&self, threads: Threads<'_>, memory: &Places<'_>) {
        let along = |index: &Index| index.extent.div_ceil(index.side);
        let patches = self.indices[..self.results].iter().map(along).product();
        self.run_patches(threads, memory, 0..patches);
    }

    fn run_patches(&self, threads: Threads<'_>, memory: &Places<'_>, patches: Range<usize>) {
        let cells = patches.len() * self.area();
        if self.is_parallel && patches.len() > 1 && cells.saturating_mul(self.terms()) > TASK {
            let middle = patches.start + patches.len() / 2;
            return threads.join(
                |threads| self.run_patches(threads, memory, patches.start..middle),
                |threads| self.run_patches(threads, memory, middle..patches.end),
            );
        }
        let mut patch = Patch::new(self, memory);
        // SAFETY: `memory` covers the nest, and no other task has these patches.
        patches.for_each(|number| unsafe { patch.run(number) });
    }

    /// The most results in a patch.
    fn area(&self) -> usize {
        self.indices.iter().map(|index| index.side).product()
    }

    fn terms(&self) -> usize {
        let extents = self.indices[self.results..].iter().map(|it| it.extent);
        extents.product()
    }
}

/// The indices of an axis, outermost first.
fn separate(nest: &Nest, axis: Axis, inputs: &[Number]) -> Vec<Index> {
    let parts = match &nest.body.merged {
        Some(merged) => Vec::from_iter(
            merged.indices[axis as usize]
                .iter()
                .map(|index| (inputs[index.extent].bits as usize, index.value)),
        ),
        None => vec![(nest.extent(axis), None)],
    };
    let mut unit = nest.extent(axis);
    let index = |(extent, value)| {
        unit /= extent;
        Index {
            axis,
            extent,
            unit,
            value,
            side: 1,
        }
    };
    parts.into_iter().map(index).collect()
}

/// Chooses a patch's directions among the indices of the results, and sets their sides. Later indices
/// are preferred, since they step more finely through memory.
fn lay_patch(indices: &mut [Index]) -> Option<[Option<usize>; 2]> {
    let mut take = |taken: Option<usize>, enough: usize, most: usize| {
        let others = (0..indices.len()).filter(|&at| Some(at) != taken);
        let at = others.max_by_key(|&at| indices[at].extent.min(enough))?;
        let is_strided = taken.is_none() && indices[at + 1..].iter().any(|it| it.extent > 1);
        let most = if is_strided { STRIDED_WIDTH } else { most };
        let Index { extent, side, .. } = &mut indices[at];
        *side = extent.div_ceil(extent.div_ceil(most));
        Some((at, *side))
    };
    let (across, width) = take(None, LEAST_WIDTH, TILE)?;
    let down = take(Some(across), AMPLE_PATCH.div_ceil(width), TILE / width);
    let area = width * down.map_or(1, |(_, height)| height);
    (area >= LEAST_PATCH).then_some([down.map(|(at, _)| at), Some(across)])
}
