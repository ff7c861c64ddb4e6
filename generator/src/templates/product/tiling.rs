//! Cuts a product into the pieces that groups compute: a tile of the result, summed over a
//! slice of the depth.

use std::ops::Range;

use crate::kernel::ir::{Builder, INDEX, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::templates::Job;
use crate::templates::profile::Unfit;
use crate::templates::workload::Tile;
use crate::{Elem, Nest, Workload};

/// On a GPU, consecutive pieces go down this many tiles before they move right, so that those
/// running together share both factors in the last-level cache.
const BAND: usize = 8;

/// The depth is not split into slices of fewer steps than this.
const MIN_STEPS: usize = 4;

/// The most slices that are offered.
const MAX_SPLITS: usize = 2048;

/// The pieces for each unit to aim at, best first, where half of them are skipped.
const TRIANGLE_PIECES: [usize; 3] = [32, 16, 8];

/// The shape of the pieces.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub rows: usize,
    pub cols: usize,
    /// The depth of one step of the main loop. Slices start at multiples of it.
    pub step: usize,
    /// Slices of the depth.
    pub splits: usize,
    pub narrowing: Option<Narrowing>,
}

/// Lets each call narrow its tiles, down to just over half of `cols`, as far as that takes no more
/// waves of them. The last wave then leaves few units idle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Narrowing {
    /// The pieces in a wave.
    pub wave: usize,
    /// The indices of the batch.
    pub batch: usize,
    /// Widths are multiples of this.
    pub granule: usize,
}

/// One piece, inside a kernel.
#[derive(Clone)]
pub(super) struct Piece<'k> {
    /// The first row and column.
    pub origin: [Val<'k>; 2],
    /// Which slice of the depth it sums.
    pub slice: Val<'k>,
    /// That slice. It may be empty.
    pub depth: Range<Val<'k>>,
}

impl Tiling {
    /// The columns that a call's tiles may have, from the fewest up.
    pub fn widths(self) -> Vec<usize> {
        let granule = self.narrowing.map_or(self.cols, |it| it.granule);
        let least = (self.cols / 2 + 1).next_multiple_of(granule).min(self.cols);
        (least..=self.cols).step_by(granule).collect()
    }

    /// Those that they do have.
    fn used_cols(self) -> Size {
        let widths = self.widths();
        let Some(Narrowing {
            wave,
            batch,
            granule,
        }) = self.narrowing.filter(|_| widths.len() > 1)
        else {
            return Size::Fixed(self.cols);
        };
        let (cols, down) = (
            Size::Extent(Axis::Col),
            Size::Extent(Axis::Row).div_ceil(self.rows),
        );
        let in_column = down.times(self.splits).times(Size::members(batch));
        let room = in_column.times(cols.div_ceil(self.cols)).round_up(wave);
        let across = room.plus(1).div_ceil(in_column).minus(1);
        cols.div_ceil(across).round_up(granule).at_least(widths[0])
    }

    /// The same, inside a kernel.
    pub fn width(self, k: &Builder) -> Val<'_> {
        match self.used_cols() {
            Size::Fixed(cols) => k.index(cols),
            cols => k.size("tile_width", &cols),
        }
    }

    /// Tiles down and across the result.
    fn tiles(self) -> [Size; 2] {
        [
            Size::Extent(Axis::Row).div_ceil(self.rows),
            Size::Extent(Axis::Col).div_ceil(self.used_cols()),
        ]
    }

    /// The number of pieces.
    pub fn pieces(self) -> Size {
        let [down, across] = self.tiles();
        down.times(across).times(self.splits)
    }

    /// The depth of the longest slice.
    pub fn slice_depth(self) -> Size {
        Size::Depth.div_ceil(self.splits).round_up(self.step)
    }

    /// The piece of this `i32` number.
    pub fn piece<'k>(self, k: &'k Builder, number: Val<'k>) -> Piece<'k> {
        let [down, across] = self.tiles();
        let down = k.size("tiles_down", &down).convert(Elem::I32);
        let across = k.size("tiles_across", &across).convert(Elem::I32);
        let total = k.size("depth", &Size::Depth);
        let (tile, slice, depth) = if self.splits == 1 {
            (number, k.index(0), k.index(0)..total)
        } else {
            let slice = (number / (down * across)).convert(INDEX).named("slice");
            let len = k.size("slice_depth", &self.slice_depth());
            let start = (slice * len).at_most(total).named("slice_start");
            let end = (start + len).at_most(total).named("slice_end");
            (number % (down * across), slice, start..end)
        };
        // A CPU's cores take long runs of pieces, which whole rows of tiles keep even.
        let band = if k.target().is_cpu() { 1 } else { BAND };
        let top = (tile / across / band * band).named("band");
        let height = (down - top).at_most(band);
        let within = tile - top * across;
        let origin = [
            ((top + within % height).convert(INDEX) * self.rows).named("tile_row"),
            ((within / height).convert(INDEX) * self.width(k)).named("tile_col"),
        ];
        Piece {
            origin,
            slice,
            depth,
        }
    }

    /// Waits for the kernel before. A small step of a factorisation lets the next one start meanwhile, since
    /// a launch would be much of its time.
    pub fn await_launch(self, k: &Builder, nest: &Nest) {
        match nest.body.is_step && self.rows <= 32 && self.splits == 1 {
            true => k.overlap_launches(),
            false => k.follow_launch(),
        }
    }

    /// Runs `body` unless a piece lies wholly outside the triangle that the nest needs.
    pub fn if_needed(self, nest: &Nest, piece: &Piece<'_>, body: impl FnOnce()) {
        let Some(major) = nest.body.triangle else {
            return body();
        };
        let end = piece.origin[major as usize] + [self.rows, self.cols][major as usize];
        end.builder()
            .when(piece.origin[major.other() as usize].lt(end), body);
    }

    /// Elements of scratch that hold the slices' sums.
    pub fn partials(self) -> Size {
        let cells = Size::Extent(Axis::Row).times(Size::Extent(Axis::Col));
        cells.times(self.splits)
    }

    pub fn partial_bytes(self, nest: &Nest) -> f64 {
        match self.splits {
            1 => 0.0,
            _ => self.partials().eval(nest) as f64 * nest.body.elem().compute().bytes() as f64,
        }
    }

    /// Refuses grids that are too long, and scratch that outgrows the operands.
    pub fn check(self, nest: &Nest) -> Result<(), Unfit> {
        Unfit::unless(self.splits > 0, "`splits` is at least 1")?;
        Unfit::unless(
            self.all_pieces(nest) < 1 << 30,
            "the tiles are too many for one grid",
        )?;
        Unfit::unless(
            self.partial_bytes(nest) <= nest.member_bytes(),
            "the slices' sums would outgrow the operands",
        )
    }

    /// The pieces of all of a batch's members.
    pub fn all_pieces(self, nest: &Nest) -> usize {
        self.pieces().eval(nest).saturating_mul(nest.members())
    }

    /// No split, and those that give each unit of the device about so many pieces.
    pub fn useful_splits(self, job: Job<'_>, pieces_per_unit: &[usize]) -> Vec<usize> {
        let tiles = Self { splits: 1, ..self }.all_pieces(job.nest).max(1);
        let most = (job.nest.depth / (self.step * MIN_STEPS)).clamp(1, MAX_SPLITS);
        let filling = |each: &usize| {
            let splits = (job.target.units * each / tiles).clamp(1, most);
            let slice = Self { splits, ..self }.slice_depth().eval(job.nest);
            // Slices are whole steps, so fewer of them may cover the depth.
            job.nest.depth.div_ceil(slice.max(1)).max(1)
        };
        // The tiles of a triangle fall unevenly on a GPU's units, unless each unit has many.
        if job.nest.body.triangle.is_some() && !job.nest.body.is_step && !job.target.is_cpu() {
            let mut counts = TRIANGLE_PIECES.iter().map(filling);
            let fitting = counts.find(|&splits| Self { splits, ..self }.check(job.nest).is_ok());
            let (most, wave) = (fitting.unwrap_or(1), 2 * job.target.units);
            let needed = (tiles + tiles.isqrt()) / 2;
            // Among nearly as many slices, those that leave the least of their last wave empty.
            let idle =
                |splits: &usize| 100 * (needed * splits).next_multiple_of(wave) / (needed * splits);
            return Vec::from_iter((most - most / 4..=most).min_by_key(idle));
        }
        let mut splits = vec![1];
        // A batch that fills the device needs no slices.
        if job.nest.members() > 1 && tiles >= job.target.units {
            return splits;
        }
        splits.extend(pieces_per_unit.iter().map(filling));
        splits.dedup();
        splits
    }

    /// Whether the tile is under twice as large as it needs to be, or than `least`, on each axis.
    pub fn is_snug(self, nest: &Nest, [least_rows, least_cols]: [usize; 2]) -> bool {
        self.rows / 2 < nest.rows.max(least_rows) && self.cols / 2 < nest.cols.max(least_cols)
    }

    /// The tile of a group that works alone and reads the factors in their own layout.
    pub fn tile(self, part_rows: usize, store_width: usize) -> Tile {
        Tile {
            sides: [self.rows as f64, self.cols as f64],
            part_rows: part_rows as f64,
            depth: self.step as f64,
            splits: self.splits as f64,
            store_width: store_width as f64,
            cluster: 1.0,
            repacked_across: [false; 2],
        }
    }

    /// The same pieces, with this call's width fixed.
    pub fn narrowed(self, nest: &Nest) -> Self {
        Self {
            cols: self.used_cols().eval(nest),
            narrowing: None,
            ..self
        }
    }

    /// The part of a workload that follows from the tiling alone.
    pub fn workload(self, nest: &Nest) -> Workload {
        let pieces = self.pieces().eval(nest) as f64;
        let depth = self.slice_depth().eval(nest) as f64;
        let bytes = nest.body.elem().bytes() as f64;
        let (rows, cols) = (nest.rows as f64, nest.cols as f64);
        let factors = (rows + cols) * nest.depth as f64 * bytes;
        let loaded = pieces * (self.rows + self.cols) as f64 * depth * bytes;
        let written = match self.splits {
            1 => nest.member_bytes() - factors,
            _ => self.partial_bytes(nest),
        };
        let slots = pieces * (self.rows * self.cols) as f64 * depth;
        Workload {
            launches: if self.splits == 1 { 1.0 } else { 2.0 },
            groups: pieces,
            requested_bytes: loaded + written.max(0.0),
            scratch_bytes: self.partial_bytes(nest),
            steps: depth / self.step as f64,
            utilization: if slots > 0.0 {
                rows * cols * nest.depth as f64 / slots
            } else {
                1.0
            },
            ..Workload::default()
        }
    }
}
