//! Sorts long rows: one kernel evaluates them into scratch, [`Passes`] sorts them there, and a last
//! kernel runs the epilogue.

use super::key::Sort;
use super::passes::{Passes, Tiling};
use crate::plan::nest::Axis;
use crate::program::Sorted;
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::values::extent;
use crate::templates::{Extra, Job, Template};
use crate::{Family, Routine, Workload};

/// A GPU has rows up to this long sorted by `bitonic`, in one launch, unless it lacks the memory.
const SHORT_ROW: usize = 1024;

parameters! {
    Radix {
        /// Lanes in a group: 1, or a power of two from 16 up.
        lanes,
        /// Elements that a lane takes of a tile.
        items,
        /// Groups to aim at for each unit.
        groups,
    }
}

impl Radix {
    fn passes(self, job: Job<'_>) -> Passes<'_> {
        let (
            Self {
                lanes,
                items,
                groups,
            },
            sort,
        ) = (self, Sort::of(&job.nest.body));
        Passes {
            job,
            tiling: Tiling {
                lanes,
                items,
                groups,
            },
            extents: Axis::BOTH.map(|axis| extent(job.nest, axis)),
            log2_len: job.class().log2_extents[1],
            elem: sort.elem,
            key_bits: 8 * sort.elem.bytes(),
            has_positions: sort.gives == Sorted::Positions,
        }
    }
}

impl Template for Radix {
    const NAME: &'static str = "radix";
    const HANDLES: &'static [Extra] = &[Extra::Collective, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.family() == Family::Sort
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        match Self::generic(job).is_empty() || job.target.is_cpu() {
            true => Vec::new(),
            false => Self::grid(&[&[128, 256], &[8, 16], &[4, 8, 16]]),
        }
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        if super::Bitonic::serves(job)
            && job.typical_extent(Axis::Col) <= SHORT_ROW
            && super::Bitonic::generic(job)
                .iter()
                .any(|it| it.check(job).is_ok())
        {
            return Vec::new();
        }
        let all = Tiling::choices(job).into_iter();
        let all = all.map(
            |Tiling {
                 lanes,
                 items,
                 groups,
             }| Self {
                lanes,
                items,
                groups,
            },
        );
        all.filter(|it| it.check(job).is_ok())
            .take(if job.target.is_cpu() { 1 } else { 2 })
            .collect()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        self.passes(job).check()
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (passes, sort) = (self.passes(job), Sort::of(&job.nest.body));
        let mut routine = passes.routine(
            |operands, row, col| operands.at(row, col, 1).get(sort.operand),
            &|element| sort.key(element),
        );
        routine
            .kernels
            .push(passes.for_each("store", |operands, row, col| {
                let sorted = passes.sorted(operands.k, row);
                let found = sorted.positions.unwrap_or(sorted.elements).at(col).load(1);
                sort.write(operands.at(row, col, 1), found);
            }));
        routine
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        self.passes(job).workload(1)
    }
}
