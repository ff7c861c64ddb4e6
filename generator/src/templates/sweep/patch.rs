//! The results that one lane of `window` computes together.

use super::accumulate::{Accumulator, Reducer};
use super::linear::{Block, Place, Sum};
use super::pace::Paces;
use crate::kernel::ir::{Ptr, Unroll, Val};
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

#[derive(Clone, Copy)]
pub(super) struct Vectors<'k> {
    pub width: usize,
    pub paces: &'k Paces<'k>,
    /// How many of the first elements belong to the patch before.
    pub overlap: Val<'k>,
}

pub(super) struct Patch<'k> {
    pub job: Job<'k>,
    pub operands: Operands<'k>,
    /// The extent of each index of each axis.
    pub extents: [Vec<Val<'k>>; 2],
    pub cells: Vec<Cell<'k>>,
    /// The results that each of those is, if it is a vector.
    pub vectors: Option<Vectors<'k>>,
}

impl<'k> Patch<'k> {
    fn place(&self, block: &Block<'k>, cell: &Cell<'k>, term: &[Sum<'k>]) -> Place<'k> {
        let own = |axis: Axis| match self.job.reduced_axis() {
            Some(reduced) if reduced == axis => term,
            _ => &cell.indices[axis as usize],
        };
        block.place(Axis::BOTH.map(own), &self.extents)
    }

    fn block(&self) -> Block<'k> {
        Block::new(
            self.operands,
            self.vectors.map_or(1, |it| it.width),
            self.vectors.map(|it| it.paces),
        )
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
        let (body, mut block) = (&self.job.nest.body, self.block());
        for tap in 0..ranges.iter().map(|&(_, count)| count).product() {
            let mut rest = tap;
            let value = |&(first, count): &(Val<'k>, usize)| {
                let at = rest % count;
                rest /= count;
                Sum::of(first).plus_constant(at as u64)
            };
            // Vectors share their loads down the patch, so they run that way first, to hold few at a time.
            let term = match self.vectors {
                Some(_) => Vec::from_iter(ranges.iter().map(value)),
                None => {
                    let mut term = Vec::from_iter(ranges.iter().rev().map(value));
                    term.reverse();
                    term
                }
            };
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
        let (k, mut block) = (self.operands.k, self.block());
        let (mut singles, mut runs) = (Vec::new(), Vec::new());
        let mut places =
            Vec::from_iter(self.cells.iter().map(|cell| self.place(&block, cell, &[])));
        if self.job.reduced_axis().is_none() && self.vectors.is_none() {
            places.iter_mut().for_each(|place| block.fetch(place));
        }
        for (cell, mut place) in self.cells.iter().zip(places) {
            for accumulator in &cell.accumulators {
                place.set(accumulator.reducer.id, accumulator.get().result());
            }
            for &store in &self.job.nest.body.stores {
                if self.vectors.is_some() {
                    let first = block.element(&mut place, store.array, store.offset);
                    runs.push((cell.is_live, first, block.get(&mut place, store.value)));
                } else {
                    singles.push((cell.is_live, block.prepare(&mut place, store), store));
                }
            }
        }
        for (is_live, mut values, store) in singles {
            k.when(is_live, || values.write(store));
        }
        self.vectors.inspect(|vectors| vectors.write(&runs));
    }
}

impl<'k> Vectors<'k> {
    /// Stores each live vector at its place. With a branch for each, a compiler would sink each sum
    /// into its own, and compute them one after another.
    fn write(self, runs: &[(Val<'k>, Ptr<'k>, Val<'k>)]) {
        let k = self.overlap.builder();
        let is_whole = runs.iter().fold(self.overlap.eq(0), |all, run| all & run.0);
        k.branch(
            is_whole,
            || {
                runs.iter()
                    .for_each(|&(_, first, value)| first.store(value))
            },
            || {
                for &(is_live, first, value) in runs {
                    for (at, element) in value.elements().into_iter().enumerate() {
                        k.when(is_live & self.overlap.le(at), || {
                            first.at(at).store(element)
                        });
                    }
                }
            },
        );
    }
}
