//! What every sweep asks of a nest on a device, and the rules that all their profiles keep.

use super::accumulate::Reducer;
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Body, Level, Op, Value, ValueId};
use crate::templates::Job;
use crate::templates::profile::Unfit;
use crate::templates::values::extent;
use crate::{Elem, Family};

/// The most operations in the body of a main loop, which bounds compile time.
const MAX_UNROLLED: usize = 8192;

/// The most groups in a grid of one dimension.
const MAX_GROUPS: usize = i32::MAX as usize;

impl Body {
    /// Whether an array is a matrix that runs down the columns.
    pub(super) fn crosses(&self, array: usize) -> bool {
        self.arrays[array].level == Level::Cell && self.arrays[array].unit == Some(Axis::Row)
    }

    /// Those matrices, whether they are read or written.
    pub(super) fn crossing_arrays(&self) -> impl Iterator<Item = usize> {
        (0..self.arrays.len()).filter(|&array| self.crosses(array))
    }
}

impl Job<'_> {
    /// A size for the largest call of this class. It may steer speed and rounding, never results.
    pub(in crate::templates) fn typical(self, size: &Size) -> usize {
        size.eval_with(
            self.nest,
            self.class().log2_extents.map(|log2| 1 << log2.min(62)),
        )
    }

    /// An extent of the largest call of this class.
    pub(in crate::templates) fn typical_extent(self, axis: Axis) -> usize {
        self.typical(&extent(self.nest, axis))
    }

    /// A count for the whole device, divided among the members of any batch.
    pub(super) fn member_share(self, count: usize) -> usize {
        count.div_ceil(1 << (2 * self.nest.body.log4_members))
    }

    /// A number of columns that no call of this class falls below.
    pub(super) fn least_cols(self) -> usize {
        match self.small {
            Some(_) => 0,
            None => self.typical_extent(Axis::Col) / 2,
        }
    }

    /// The elements in the device's widest access or register.
    pub(in crate::templates) fn widest(self) -> usize {
        let elem = self.nest.body.elem();
        let held = if self.target.is_cpu() {
            elem.compute()
        } else {
            elem
        };
        let bytes = if elem == Elem::Bool { 4 } else { held.bytes() };
        (self.target.vector_bytes / bytes).clamp(1, 16)
    }

    /// [`Job::widest`], as far as this class's alignment allows.
    pub(in crate::templates) fn widest_aligned(self) -> usize {
        if self.target.is_cpu() {
            self.widest()
        } else {
            self.widest().min(self.class().alignment.into())
        }
    }

    /// The loads that run down the columns, with their arrays.
    pub(super) fn crossing_loads(self) -> Vec<(ValueId, usize)> {
        let body = &self.nest.body;
        let crossing = |(index, value): (usize, &Value)| match value.op {
            Op::Load(array) if body.crosses(array) => Some((ValueId(index), array)),
            _ => None,
        };
        body.values
            .iter()
            .enumerate()
            .filter_map(crossing)
            .collect()
    }

    /// Whether this is element-wise work on matrices that run in both directions.
    pub(super) fn suits_transposing(self) -> bool {
        self.nest.body.family() == Family::Matrix && !self.crossing_loads().is_empty()
    }

    /// Whether this reduces matrices that run in both directions.
    pub(super) fn suits_crossing(self) -> bool {
        if self.nest.body.is_indirect() {
            return false;
        }
        let body = &self.nest.body;
        body.rank == 2
            && !matches!(body.family(), Family::Matrix | Family::Product)
            && body.crossing_arrays().next().is_some()
    }

    pub(super) fn reducers(self, to: Level) -> Vec<Reducer> {
        Reducer::all(&self.nest.body, to)
    }

    /// The rules of every sweep: for its vector accesses, and for its group size.
    pub(in crate::templates) fn check_launch(
        self,
        width: usize,
        group_size: usize,
        groups: usize,
    ) -> Result<(), Unfit> {
        Unfit::unless(
            matches!(width, 1 | 2 | 4 | 8 | 16),
            "`width` is 1, 2, 4, 8 or 16",
        )?;
        Unfit::unless(
            self.target.is_cpu() || width <= self.nest.alignment(),
            "the operands are not aligned to `width`",
        )?;
        Unfit::unless(
            group_size.is_power_of_two(),
            "counts of lanes are powers of two",
        )?;
        Unfit::unless(
            group_size <= self.target.max_group_size,
            "the group has more lanes than the device allows",
        )?;
        Unfit::unless(
            group_size == 1 || !self.target.is_cpu(),
            "a group on a CPU has one lane",
        )?;
        Unfit::unless(groups <= MAX_GROUPS, "the grid has too many groups")
    }

    /// Refuses a main loop that holds too many copies of the body.
    pub(in crate::templates) fn check_unrolling(
        self,
        vectors: usize,
        width: usize,
    ) -> Result<(), Unfit> {
        let copies = vectors * if self.target.is_cpu() { 1 } else { width };
        Unfit::unless(vectors > 0, "`rows` and `unroll` are at least 1")?;
        Unfit::unless(
            copies * self.nest.body.values.len() <= MAX_UNROLLED,
            "the loop is unrolled too far",
        )
    }
}
