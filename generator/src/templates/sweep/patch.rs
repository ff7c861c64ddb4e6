//! The results that one lane of `window` computes together.

use super::accumulate::{Accumulator, Reducer};
use super::linear::{Block, Place, Sum};
use crate::kernel::ir::{Unroll, Val};
use crate::plan::nest::Axis;
use crate::templates::Job;
use crate::templates::values::Operands;

/// One of a patch's results.
pub(super) struct Cell<'k> {
    /// For each axis, the values of those of its indices that are a result's.
    pub indices: [Vec<Sum<'k>>; 2],
    /// Whether it is this patch's to write.
    pub is_live: Val<'k>,
    pub accumulators: Vec<Accumulator<'k>>,
}

pub(super) struct Patch<'k> {
    pub job: Job<'k>,
    pub operands: Operands<'k>,
    /// The extent of each index of each axis.
    pub extents: [Vec<Val<'k>>; 2],
    pub cells: Vec<Cell<'k>>,
}

impl<'k> Patch<'k> {
    fn place(&self, block: &Block<'k>, cell: &Cell<'k>, term: &[Sum<'k>]) -> Place<'k> {
        let own = |axis: Axis| match self.job.reduced_axis() {
            Some(reduced) if reduced == axis => term,
            _ => &cell.indices[axis as usize],
        };
        block.place(Axis::BOTH.map(own), &self.extents)
    }

    fn settle(&self) {
        self.cells
            .iter()
            .flat_map(|cell| &cell.accumulators)
            .for_each(|it| it.settle());
    }

    /// Runs through the reduction's indices after those whose first values and counts are `known`.
    pub fn reduce(&self, axis: Axis, known: &[(Val<'k>, usize)]) {
        let (k, unrolling) = (self.operands.k, self.job.unrolling());
        let Some(&(count, is_whole)) = unrolling.get(known.len()) else {
            return self.add_terms(known);
        };
        let go_on = |first, count| self.reduce(axis, &[known, &[(first, count)]].concat());
        if is_whole {
            return go_on(k.index(0), count);
        }
        // Sums are settled on each trip of the last loop but one, or of the only one.
        let loops =
            |indices: &[(usize, bool)]| indices.iter().filter(|(_, is_whole)| !is_whole).count();
        let settles = loops(&unrolling[known.len()..]) == loops(&unrolling).min(2);
        let extent = self.extents[axis as usize][known.len()];
        let whole = extent - extent % count;
        for (range, count) in [(k.index(0)..whole, count), (whole..extent, 1)]
            .into_iter()
            .take(count.min(2))
        {
            k.for_unrolled("term", range, count, Unroll::By(1), |first| {
                go_on(first, count);
                if settles {
                    self.settle();
                }
            });
        }
    }

    fn add_terms(&self, ranges: &[(Val<'k>, usize)]) {
        let (body, mut block) = (&self.job.nest.body, Block::new(self.operands));
        for tap in 0..ranges.iter().map(|&(_, count)| count).product() {
            let (mut term, mut rest) = (Vec::new(), tap);
            for &(first, count) in ranges.iter().rev() {
                term.insert(0, Sum::of(first).plus_constant((rest % count) as u64));
                rest /= count;
            }
            for cell in &self.cells {
                let mut place = self.place(&block, cell, &term);
                for accumulator in &cell.accumulators {
                    let Reducer { id, operand, .. } = accumulator.reducer;
                    let needed = body.summed_factors(id).map_or(vec![operand], Vec::from);
                    accumulator.add(&mut block.values(&mut place, None, &needed));
                }
            }
        }
    }

    /// Runs the epilogue. Every load comes before the first store.
    pub fn write(&self) {
        let (mut block, mut writes) = (Block::new(self.operands), Vec::new());
        for cell in &self.cells {
            let mut place = self.place(&block, cell, &[]);
            for accumulator in &cell.accumulators {
                place.set(accumulator.reducer.id, accumulator.get().result());
            }
            let stores = self.job.nest.body.stores.iter();
            writes.extend(
                stores.map(|&store| (cell.is_live, block.prepare(&mut place, store), store)),
            );
        }
        for (is_live, mut values, store) in writes {
            self.operands.k.when(is_live, || values.write(store));
        }
    }
}
