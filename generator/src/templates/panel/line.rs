//! A row in one lane's registers, whose elements are eliminated one after another.
//!
//! Registers cannot be indexed by a loop's counter, and code that is unrolled whole is slow to compile
//! and to fetch. So the row is cut into chunks, with a loop for each. A trip of that loop takes the
//! chunk's first register, moves the others down one as it updates them, and puts what it keeps in the
//! last. After a chunk's trips, all its elements are back in their places.

use crate::kernel::ir::{Builder, Ptr, Unroll, Val, Var};
use crate::target::ACCESS_BYTES;

/// The shape of a row.
#[derive(Clone, Copy)]
pub(super) struct Chunks {
    pub len: usize,
    pub chunk: usize,
    /// The copies of a trip in its loop.
    pub unroll: usize,
}

/// One trip.
#[derive(Clone, Copy)]
pub(super) struct Step<'k> {
    chunks: Chunks,
    /// The first register of its chunk.
    pub start: usize,
    trip: Val<'k>,
    /// The element that it eliminates.
    pub index: Val<'k>,
}

impl Chunks {
    /// Runs `body` for every step of each chunk that holds any of the first `count` elements.
    pub fn for_steps<'k>(self, count: Val<'k>, body: impl Fn(Step<'k>)) {
        let k = count.builder();
        for start in (0..self.len).step_by(self.chunk) {
            k.when(count.gt(start), || {
                k.for_unrolled(
                    "step",
                    k.int(0)..k.int(self.chunk),
                    1,
                    Unroll::By(self.unroll),
                    |trip| {
                        body(Step {
                            chunks: self,
                            start,
                            trip,
                            index: trip + start,
                        });
                    },
                );
            });
        }
    }

    /// The register that holds an element while another, of its chunk or an earlier one, is eliminated.
    pub fn register<'k>(self, element: Val<'k>, eliminated: Val<'k>) -> Val<'k> {
        let start = eliminated - (eliminated & (self.chunk - 1));
        let turned = start + ((element - eliminated) & (self.chunk - 1));
        element.lt(start + self.chunk).select(turned, element)
    }
}

impl<'k> Step<'k> {
    /// The registers from its chunk on, in runs that one access moves.
    fn runs(self, row: Ptr<'k>) -> impl Iterator<Item = std::ops::Range<usize>> {
        let run = (ACCESS_BYTES / row.elem().bytes()).min(self.chunks.chunk);
        (self.start..self.chunks.len)
            .step_by(run)
            .map(move |first| first..first + run)
    }

    /// Reads, from its chunk on, a row that lies in shared memory as it would in registers.
    pub fn read(self, row: Ptr<'k>) -> Vec<Val<'k>> {
        self.runs(row)
            .flat_map(|run| row.at(run.start).load(run.len()).elements())
            .collect()
    }
}

pub(super) struct Line<'k> {
    pub cells: Vec<Var<'k>>,
}

impl<'k> Line<'k> {
    pub fn new(k: &'k Builder, elements: impl IntoIterator<Item = Val<'k>>) -> Self {
        Self {
            cells: elements.into_iter().map(|it| k.var("cell", it)).collect(),
        }
    }

    /// The element that a step eliminates.
    pub fn head(&self, step: Step<'k>) -> Val<'k> {
        self.cells[step.start].get()
    }

    /// Some elements, between chunks.
    pub fn run(&self, first: usize, len: usize) -> Val<'k> {
        Val::pack(&Vec::from_iter(
            self.cells[first..first + len].iter().map(|cell| cell.get()),
        ))
    }

    /// The reverse of [`Step::read`].
    pub fn write(&self, step: Step<'k>, row: Ptr<'k>) {
        step.runs(row)
            .for_each(|run| row.at(run.start).store(self.run(run.start, run.len())));
    }

    /// Takes `factor` times a row that [`Step::read`] gave from the elements after the step's, and
    /// replaces that one by `kept`.
    pub fn eliminate(&self, step: Step<'k>, factor: Val<'k>, other: &[Val<'k>], kept: Val<'k>) {
        let (cells, chunk, negated) = (&self.cells[step.start..], step.chunks.chunk, -factor);
        for at in 1..cells.len() {
            let old = cells[at].get();
            let new = negated.mul_add(other[at], old);
            match at < chunk {
                true => cells[at - 1].set(step.trip.lt(chunk - at).select(new, old)),
                false => cells[at].set(new),
            }
        }
        cells[chunk - 1].set(kept);
    }
}
