//! How the sparse templates divide rows among groups, and what they all check.

use std::ops::Range;

use vcl_sparse::layout::{Encoding, Format, Table};

use crate::Elem;
use crate::kernel::ir::{Builder, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Level;
use crate::templates::UNIT_REGISTERS;
use crate::templates::profile::Unfit;
use crate::templates::sweep::accumulate::Reducer;
use crate::templates::{Job, floor_power};

/// The lanes that a unit of a GPU needs to hide the wait for memory.
pub(super) const BUSY_LANES: usize = 1024;

/// The size of a class of matrices, which is up to twice theirs, above which they overflow a GPU's cache.
const CACHED_BYTES: usize = 64 << 20;

/// The groups that a multiprocessor holds if each lane has so many registers; `None` for 0.
pub(super) fn groups_with_room(group_size: usize, registers: usize) -> Option<usize> {
    // Every architecture can hold 16 groups, and 1,024 lanes, on a multiprocessor.
    Some((UNIT_REGISTERS.checked_div(registers)?.min(1024) / group_size).clamp(1, 16))
}

impl Job<'_> {
    pub(super) fn encoding(self) -> Encoding {
        self.nest.body.pattern.expect("it serves sparse nests only")
    }

    /// Whether it runs over entries that are in one of these formats, and is no product of matrices.
    pub(super) fn sweeps_format(self, formats: &[Format]) -> bool {
        let body = &self.nest.body;
        body.factors().is_none()
            && body
                .pattern
                .is_some_and(|it| !it.located && formats.contains(&it.format))
    }

    /// The rows of the largest call of its class.
    pub(super) fn class_rows(self) -> usize {
        1 << self.class().log2_extents[0]
    }

    /// The elements of a table.
    pub(super) fn table_len(self, table: Table) -> Size {
        Size::Span(self.nest.body.table(table))
    }

    /// The lanes of a group that would have `wanted` on a GPU with no limit.
    pub(super) fn group_lanes(self, wanted: usize) -> usize {
        match self.target.is_cpu() {
            true => 1,
            false => floor_power(wanted.min(self.target.max_group_size)),
        }
    }

    /// The values of a parameter that only a CUDA compiler heeds.
    pub(super) fn on_cuda(self, choices: &[usize]) -> &[usize] {
        if self.target.capabilities.inline_ptx {
            choices
        } else {
            &[0]
        }
    }

    /// The entries of the largest matrix of its class.
    pub(super) fn class_entries(self) -> usize {
        self.class_rows() * self.encoding().length * self.encoding().block
    }

    /// The generic value of the parameter `streaming`. A matrix that the cache can keep is left in it.
    /// Shares pass their terms through memory that would otherwise be cache, and gain from half that size.
    pub(super) fn streaming(self) -> usize {
        let room = CACHED_BYTES >> u8::from(self.encoding().format == Format::Balanced);
        let bytes = self.class_entries() * (self.nest.body.elem().bytes() + 4);
        self.on_cuda(&[usize::from(bytes > room)])[0]
    }

    /// The generic value of the parameter `registers`.
    pub(super) fn registers(self) -> usize {
        self.on_cuda(&[64])[0]
    }

    /// The generic value of the parameter `groups`. Each group leaves a partial result of any total.
    pub(super) fn groups(self) -> usize {
        match self.nest.body.reductions(Level::Uniform).next() {
            _ if self.target.is_cpu() => 4,
            Some(_) => 32,
            None => 0,
        }
    }

    /// Starts a kernel whose lanes may have so many registers. Left to itself, a CUDA compiler keeps
    /// to 32 by waiting for each entry's loads before it issues the next one's.
    pub(super) fn roomy_kernel(self, name: &str, group_size: usize, registers: usize) -> Builder {
        let k = self.kernel(name, group_size);
        if let Some(groups) = groups_with_room(group_size, registers) {
            k.leave_room_for(groups);
        }
        k
    }

    /// The shared memory that a lane may take to combine its sums and totals with other lanes'.
    pub(super) fn exchange_bytes(self) -> usize {
        let levels = [Level::Row, Level::Uniform].into_iter();
        let reducers = levels.flat_map(|level| Reducer::all(&self.nest.body, level));
        reducers.map(|reducer| 2 * reducer.bytes()).sum()
    }

    /// The rules of every sparse template. A lane's main loop holds `copies` of the body.
    pub(super) fn check_sparse(
        self,
        group_size: usize,
        groups: &Size,
        copies: usize,
    ) -> Result<(), Unfit> {
        self.check_launch(1, group_size, groups.eval(self.nest))?;
        self.check_unrolling(copies, 1)?;
        Unfit::unless(
            group_size * self.exchange_bytes() <= self.target.shared_bytes,
            "the group needs more shared memory than the device has",
        )
    }

    /// Refuses a dense factor whose lines [`super::cells::Cells::lines`] cannot count in 32 bits.
    pub(super) fn check_pitches(self) -> Result<(), Unfit> {
        let (body, arrays) = (&self.nest.body, &self.nest.arrays);
        let factors = body.dot().map(|(_, factors)| factors).or(body.factors());
        let mut strides = factors
            .into_iter()
            .flatten()
            .flat_map(|array| arrays[array].strides);
        Unfit::unless(
            strides.all(|stride| u32::try_from(stride).is_ok()),
            "a dense factor's rows lie more than 2^32 elements apart",
        )
    }
}

/// Items, such as rows, of which each group takes a consecutive part.
pub(super) struct Partition {
    items: Size,
    part: Size,
}

impl Partition {
    /// Aims at `groups` for each unit, or with 0 at as many as can be. A group takes `step` at a time.
    pub fn new(job: Job<'_>, items: Size, step: usize, groups: usize) -> Self {
        let part = match groups {
            0 => Size::Fixed(step),
            _ => items
                .div_ceil(groups * job.target.units)
                .at_least(1)
                .round_up(step.max(1)),
        };
        Self { items, part }
    }

    /// There is always one, since totals over no rows are still written.
    pub fn groups(&self) -> Size {
        self.items.div_ceil(&self.part).at_least(1)
    }

    /// About how many items a group takes, in the largest call of the job's class.
    pub fn typical(&self, job: Job<'_>) -> usize {
        job.typical(&self.part)
    }

    /// The `u32` items of a group.
    pub fn range<'k>(&self, k: &'k Builder, group: Val<'k>) -> Range<Val<'k>> {
        let [part, items] = [("part", &self.part), ("items", &self.items)]
            .map(|(name, size)| k.size(name, size).convert(Elem::U32));
        let first = (group.convert(Elem::U32) * part).named("first");
        first..(first + part).at_most(items).named("end")
    }
}

/// How many of a row's `length` steps a lane takes at a time: at most `most`, and so that the last
/// trip wastes little.
pub(super) fn even_unroll(length: usize, most: usize) -> usize {
    length.div_ceil(length.div_ceil(most).max(1)).max(1)
}
