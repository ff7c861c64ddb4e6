//! The pieces of very long rows, which a kernel of its own sums before the main one.

use std::ops::Range;

use vcl_sparse::layout::{MOST_PIECES, Table};

use super::cells::{Cells, at, shares};
use crate::Elem;
use crate::kernel::ir::{Ptr, Val};
use crate::kernel::routine::{Kernel, Size};
use crate::plan::nest::Level;
use crate::templates::Job;
use crate::templates::sweep::accumulate::Reducer;
use crate::templates::sweep::exchange::Teams;
use crate::templates::sweep::finish::Stages;

/// The entries of a piece that a lane takes at a time.
const UNROLL: usize = 4;

/// The scratch that holds the sums of pieces.
pub(super) struct Pieces {
    longest: usize,
    /// For each sum of a row.
    scratch: Vec<(usize, Elem)>,
}

/// One piece of a row.
pub(super) struct Piece<'k> {
    pub row: Val<'k>,
    pub entries: Range<Val<'k>>,
    /// The place of its sum.
    pub slot: Val<'k>,
}

impl Pieces {
    /// Makes room for `each` numbers of each of these types for a piece, if the pattern has any.
    pub fn new(job: Job<'_>, stages: &Stages<'_>, elems: &[Elem], each: &Size) -> Option<Self> {
        let longest = job.encoding().longest();
        let room = |&elem: &Elem| {
            let slots = job.table_len(Table::Columns).div_ceil(longest);
            (stages.scratch(elem, slots.times(each)), elem)
        };
        let scratch = || elems.iter().map(room).collect();
        job.encoding().split.then(|| Self {
            longest,
            scratch: scratch(),
        })
    }

    /// The pieces of a nest that has a number for each sum of a row, with their kernel.
    pub fn of_sums(job: Job<'_>, stages: &Stages<'_>, streaming: usize) -> Option<(Self, Kernel)> {
        let sums = Reducer::all(&job.nest.body, Level::Row);
        let elems: Vec<_> = sums.iter().map(|sum| sum.elem).collect();
        let pieces = Self::new(job, stages, &elems, &Size::Fixed(1))?;
        let room = job.target.shared_bytes / job.exchange_bytes().max(1);
        let lanes = job.group_lanes((pieces.longest / UNROLL).min(256).min(room));
        let k = job.roomy_kernel("pieces", lanes, job.registers());
        let cells = Cells::new(&k, job, streaming);
        let piece = Piece::read(&cells, k.group_id().convert(Elem::U32));
        // The pieces of the longest rows may have any length.
        let sums = cells.accumulators(usize::MAX);
        let entries = piece.entries.start + cells.lane()..piece.entries.end;
        cells.run_along(&cells.row(piece.row), entries, [lanes, UNROLL], &sums);
        let sums = Teams::whole(lanes).combine(&k, &shares(&sums));
        k.when(k.lane().eq(0), || {
            for (nth, (_, sum)) in sums.iter().enumerate() {
                pieces.sum(nth, piece.slot).store(sum.value);
            }
        });
        let kernel = k.finish(Self::count(job));
        Some((pieces, kernel))
    }

    pub fn count(job: Job<'_>) -> Size {
        job.table_len(Table::Pieces).div_ceil(4)
    }

    /// A place in the scratch of a row's `nth` sum.
    pub fn sum<'k>(&self, nth: usize, position: Val<'k>) -> Ptr<'k> {
        let (scratch, elem) = self.scratch[nth];
        at(
            position.builder().scratch("piece_sums", scratch, elem),
            position,
        )
    }

    /// Whether a row with these entries is in pieces.
    pub fn is_long<'k>(&self, entries: &Range<Val<'k>>) -> Val<'k> {
        (entries.end - entries.start).gt(self.longest).named("long")
    }

    /// The places of the sums of a long row's pieces.
    pub fn slots<'k>(&self, entries: &Range<Val<'k>>) -> Range<Val<'k>> {
        let first = entries.start / self.longest;
        first..first + ((entries.end - entries.start) / self.longest).at_most(MOST_PIECES)
    }
}

impl<'k> Piece<'k> {
    pub fn read(cells: &Cells<'k>, number: Val<'k>) -> Self {
        let words = cells.table(Table::Pieces, number * 4).load(4).elements();
        Self {
            row: words[0].named("row"),
            entries: words[1]..words[2],
            slot: words[3].named("slot"),
        }
    }
}
