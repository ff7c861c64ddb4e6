//! Fused nests: one loop nest over rows and columns, and all that is computed in it.

mod body;
mod family;
mod key;
mod merged;
mod pair;
mod sparse;
mod unfolded;
mod validate;
mod value;

use std::fmt;
use std::sync::Arc;

pub use self::body::{Adjustment, ArrayType, Body, Scatter, Store};
pub use self::family::Family;
pub(crate) use self::merged::MAX_EXACT;
pub use self::merged::{Merged, MergedIndex};
pub use self::pair::Lines;
pub(crate) use self::pair::Running;
pub use self::sparse::NestPattern;
pub use self::unfolded::{Along, Term, Unfolded, UnfoldedIndex};
pub(super) use self::validate::ONLY_RESULTS;
pub use self::validate::{Refusal, ValidBody};
pub use self::value::{Axis, Level, Op, Order, Value, ValueId};
use crate::Storage;
use crate::program::fault::Suspect;
use crate::program::number::Input;
use crate::program::shape::count;
use crate::target::ACCESS_BYTES;

/// Where an array lies in this call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    /// The allocation.
    pub storage: Storage,
    /// In elements.
    pub offset: usize,
    /// In elements, along rows and columns.
    pub strides: [usize; 2],
    /// In elements, along each of [`Nest::batch`].
    pub batch_strides: Vec<usize>,
    /// The extents and strides of the axes that a computed offset runs along.
    pub indexed: Vec<(usize, usize)>,
    /// The user's name for it. Any text.
    pub name: Arc<str>,
}

/// A body with the sizes and memory of one call.
#[derive(Clone, Debug)]
pub struct Nest {
    /// What it computes.
    pub body: ValidBody,
    /// The extent of each of [`Body::batch`]. All else is repeated for each member.
    pub batch: Vec<usize>,
    /// The number of rows. May be 0, as may the other extents: reductions still store.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// A product's inner extent, the columns of a panel's matrix, or the extent that a [`Scatter`] indexes; otherwise 1.
    pub depth: usize,
    /// The entries, if the body has a [`Body::pattern`].
    pub pattern: Option<NestPattern>,
    /// One for each of [`Body::arrays`].
    pub arrays: Vec<Array>,
    /// The numbers that it takes as arguments, with the user's names for them.
    pub inputs: Vec<(Input, Arc<str>)>,
    /// The statements that it serves, as the user wrote them.
    pub statements: Vec<Arc<str>>,
    /// The faults that it may report.
    pub suspects: Vec<Suspect>,
}

/// The coarse sizes and alignment under which a choice of profile is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    /// Rows, columns and depth are at most 2 to these powers.
    pub log2_extents: [u8; 3],
    /// See [`Nest::alignment`].
    pub alignment: u8,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rows, cols, depth] = self.log2_extents;
        write!(
            f,
            "2^{rows} x 2^{cols} x 2^{depth}, aligned to {}",
            self.alignment
        )
    }
}

impl Nest {
    /// An input that follows from the operands' shapes.
    pub(crate) fn derived(&self, input: usize) -> u64 {
        match self.inputs[input].0 {
            Input::Derived(number) => number.bits,
            Input::Given(_) => unreachable!("a size does not change between warm calls"),
        }
    }

    /// The extent of an axis.
    pub const fn extent(&self, axis: Axis) -> usize {
        match axis {
            Axis::Row => self.rows,
            Axis::Col => self.cols,
        }
    }

    /// The number of members in its batch, saturating.
    pub fn members(&self) -> usize {
        count(&self.batch)
    }

    /// How many elements after the first member's an array of one member of the batch starts.
    #[inline]
    pub fn member_offset(&self, array: usize, member: usize) -> usize {
        let axes = self
            .batch
            .iter()
            .zip(&self.arrays[array].batch_strides)
            .rev();
        let step =
            |(offset, rest), (extent, stride)| (offset + rest % extent * stride, rest / extent);
        axes.fold((0, member), step).0
    }

    /// The extents and strides of an array's axes, but for those of [`Nest::extents_of`].
    fn further_axes(&self, array: usize) -> impl Iterator<Item = (usize, usize)> {
        let place = &self.arrays[array];
        let batch = self
            .batch
            .iter()
            .copied()
            .zip(place.batch_strides.iter().copied());
        batch.chain(place.indexed.iter().copied())
    }

    /// The elements from an array's first to just past the last that can be reached, saturating.
    pub fn span(&self, array: usize) -> usize {
        let own = self
            .extents_of(array)
            .into_iter()
            .zip(self.arrays[array].strides);
        let reach = |span: usize, (extent, stride): (usize, usize)| {
            Some(span.saturating_add(extent.checked_sub(1)?.saturating_mul(stride)))
        };
        let span = match self.body.unfolded_array(array) {
            Some(_) => self.arrays[array]
                .indexed
                .iter()
                .copied()
                .try_fold(1, reach),
            None => own.chain(self.further_axes(array)).try_fold(1, reach),
        };
        span.unwrap_or(0)
    }

    /// The places at which the values of a level are computed, taking segments to cover each
    /// column once.
    fn places(&self, level: Level) -> f64 {
        if let (Some(pattern), None, Level::Cell) = (&self.pattern, self.body.factors(), level) {
            return pattern.entries as f64;
        }
        let segmented = self.body.segment.is_some() && level == Level::Cell;
        let varies = |&axis: &Axis| level.varies(axis) && !(segmented && axis == Axis::Row);
        let extents = Axis::BOTH
            .into_iter()
            .filter(varies)
            .map(|axis| self.extent(axis) as f64);
        extents.product::<f64>() * self.members() as f64
    }

    /// The largest power of two, up to 16, of elements to which every contiguous run of
    /// `array` is aligned.
    pub fn alignment_of(&self, array: usize) -> usize {
        let place = &self.arrays[array];
        if let Some(unfolded) = self.unfolded_array(array) {
            let runs = unfolded.run_multiple(unfolded.densest());
            let starts = place
                .batch_strides
                .iter()
                .fold(runs, |all, stride| all | stride);
            return 1 << (16 | place.offset | starts).trailing_zeros();
        }
        let moving = self.further_axes(array).filter(|&(extent, _)| extent > 1);
        let starts = moving.fold(16 | place.offset, |starts, (_, stride)| starts | stride);
        match self.body.arrays[array].unit {
            Some(unit) => 1 << (starts | place.strides[unit.other() as usize]).trailing_zeros(),
            None => 16,
        }
    }

    /// The least [`Nest::alignment_of`] among the arrays that vector accesses reach.
    pub fn alignment(&self) -> usize {
        let swept =
            (0..self.arrays.len()).filter(|&array| self.body.arrays[array].level.varies(Axis::Col));
        swept
            .map(|array| self.alignment_of(array))
            .min()
            .unwrap_or(16)
    }

    /// The class of this call's sizes.
    pub fn class(&self) -> Class {
        let log2 = |extent: usize| (usize::BITS - extent.saturating_sub(1).leading_zeros()) as u8;
        // Alignment beyond the widest access would only make more classes to compile.
        let widest = ACCESS_BYTES / self.body.elem().bytes();
        let alignment = match self.pattern {
            Some(_) => self.factor_alignment(),
            None => self.alignment(),
        };
        Class {
            log2_extents: [self.rows, self.cols, self.depth].map(log2),
            alignment: alignment.min(widest) as u8,
        }
    }

    /// The extents of an array along its two strides.
    pub fn extents_of(&self, array: usize) -> [usize; 2] {
        if let Some(extents) = self.pair_extents_of(array) {
            return extents;
        }
        let level = self.body.arrays[array].level;
        match self.body.factors() {
            _ if self.body.holds_entries(array) => [1, 1],
            Some([a, _]) if a == array => [self.rows, self.depth],
            Some([_, b]) if b == array => [self.depth, self.cols],
            _ => [Axis::Row, Axis::Col].map(|axis| match axis {
                _ if !level.varies(axis) => 1,
                _ if self.body.factor_adjusted_by(array) == Some(axis.other() as usize) => {
                    self.depth
                }
                Axis::Row if self.body.deep_arrays.contains(&array) => self.depth,
                Axis::Col if self.body.inner_arrays.contains(&array) => self.depth,
                _ => self.extent(axis),
            }),
        }
    }

    /// The fewest bytes that it can move: each array read once and written once.
    pub fn bytes(&self) -> f64 {
        let body = &self.body;
        let moved = |array: usize| {
            let [rows, cols] = self.extents_of(array);
            let batch = self.batch.iter().zip(&self.arrays[array].batch_strides);
            let members = batch
                .filter(|(_, stride)| **stride > 0)
                .map(|(&len, _)| len as f64);
            let mut elements = rows as f64 * cols as f64 * members.product::<f64>();
            if body.table_arrays().contains(&array) {
                return self.table_bytes(array);
            } else if body.unfolded_array(array).is_some() {
                let read = (rows as f64 * cols as f64) * self.members() as f64;
                elements = read.min(self.span(array) as f64);
            } else if body.holds_entries(array) {
                elements = self.pattern.as_ref().map_or(0.0, |it| it.entries as f64);
            } else if body
                .dot()
                .is_some_and(|(_, factors)| factors.contains(&array))
            {
                elements *= self.depth as f64;
            } else if body.is_indirect() || body.segment.is_some() {
                let users = body
                    .values
                    .iter()
                    .filter(|it| it.op.arrays().contains(&array));
                let level = users.fold(body.arrays[array].level, |all, it| all.join(it.level));
                elements = self.places(level).min(self.span(array) as f64);
            }
            let passes = usize::from(body.reads(array)) + usize::from(body.writes(array));
            elements * (passes * body.arrays[array].elem.bytes()) as f64
        };
        (0..self.arrays.len()).map(moved).sum()
    }

    /// One member's share of [`Nest::bytes`].
    pub fn member_bytes(&self) -> f64 {
        self.bytes() / self.members().max(1) as f64
    }

    /// The arithmetic operations that it must do, counting each function as one.
    pub fn flops(&self) -> f64 {
        let work = |value: &Value| match value.op {
            Op::Unary(..) | Op::Binary(..) | Op::Along(..) => self.places(value.level),
            Op::Reduce { over, .. } => self.places(over),
            Op::Panel(panel, _) => {
                let sides = [self.rows, self.depth, self.cols].map(|extent| extent as f64);
                panel.method.flops(sides) * self.members() as f64
            }
            Op::Weighted { .. } => {
                2.0 * self.body.lines.map_or(0, |it| it.breadth) as f64 * self.places(Level::Cell)
            }
            Op::Dot { .. } | Op::Scores { .. } => {
                2.0 * self.depth as f64 * self.places(Level::Cell)
            }
            Op::Product { .. } => match &self.pattern {
                Some(pattern) => 2.0 * pattern.entries as f64 * self.cols as f64,
                None => 2.0 * self.depth as f64 * self.places(Level::Cell),
            },
            _ => 0.0,
        };
        self.body.values.iter().map(work).sum()
    }
}
