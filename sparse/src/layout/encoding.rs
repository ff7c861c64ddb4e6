//! The formats, and what a kernel must know of one when it is compiled.

use std::fmt;

/// The rows in a slice, or the rows of blocks. Neighbouring lanes take one each.
pub const SLICE: usize = 32;
/// The most entries in a share of [`Format::Balanced`], but for one that is a single long row.
pub const SHARE_ENTRIES: usize = 1024;
/// The most rows in a share.
pub const SHARE_ROWS: usize = 256;
/// The most pieces into which a long row is cut.
pub const MOST_PIECES: usize = 256;

/// The way in which a sparse matrix is stored for its products with vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Format {
    /// Compressed rows, with a few lanes for each row.
    Csr,
    /// Compressed rows, with an equal share of the entries for each group of lanes.
    Balanced,
    /// Sliced ELL: 32 rows side by side, padded to the longest of them.
    Sliced,
    /// Sliced ELL of small dense blocks, with one index for each block.
    Blocks,
    /// Slices that list their diagonals, and hold no index for an entry.
    Diagonals,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::Csr,
        Self::Balanced,
        Self::Sliced,
        Self::Blocks,
        Self::Diagonals,
    ];

    /// The name used on the command line and in the store.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Csr => "csr",
            Self::Balanced => "balanced",
            Self::Sliced => "sliced",
            Self::Blocks => "blocks",
            Self::Diagonals => "diagonals",
        }
    }

    /// The format of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name() == name)
    }

    /// Whether it leaves the values in the order of the rows, and so needs no copy of them.
    pub const fn is_compressed_rows(self) -> bool {
        matches!(self, Self::Csr | Self::Balanced)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An array of indices. All are `u32`, but for [`Table::Offsets`].
///
/// In the sliced formats a *line* is a row, or a row of blocks, and a *step* is one entry or block
/// of each line of a slice. Element `(r, c)` of the block that line `l` of its slice has at step `t`
/// is value `((t * block + r) * block + c) * SLICE + l`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Table {
    /// The first entry of each row, and then the number of entries.
    Starts,
    /// The column of each entry.
    Columns,
    /// For each piece of a long row: the row, its first entry, the entry after its last, and the
    /// place of its sum.
    Pieces,
    /// The first row and the first entry of each share, and then the ends of both.
    Shares,
    /// For each [`SLICE`] entries: the row of the first, and the halvings in which a search from
    /// there finds the row of any.
    Chunks,
    /// The first step of each slice, and then the number of steps.
    Slices,
    /// The line at each place of each slice.
    Order,
    /// For each step and line, the column in blocks, or all ones for padding.
    Indices,
    /// The same in 16 bits, counted from the step's base.
    Offsets,
    /// The least column of each step, in blocks.
    Bases,
    /// For each step: the column less the row, wrapped, and a bit for each line that has an entry.
    Diagonals,
}

impl Table {
    /// What to call it in generated source.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Starts => "starts",
            Self::Columns => "columns",
            Self::Pieces => "pieces",
            Self::Shares => "shares",
            Self::Chunks => "chunks",
            Self::Slices => "slices",
            Self::Order => "order",
            Self::Indices => "indices",
            Self::Offsets => "offsets",
            Self::Bases => "bases",
            Self::Diagonals => "diagonals",
        }
    }
}

/// A class of layouts, which share kernels and the results of tuning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Encoding {
    /// The format.
    pub format: Format,
    /// The side of a block; 1 but for [`Format::Blocks`].
    pub block: usize,
    /// Whether it has [`Table::Offsets`] in place of [`Table::Indices`].
    pub narrow: bool,
    /// Whether lines are sorted by length.
    pub sorted: bool,
    /// Whether some rows are longer than [`Encoding::longest`], and are summed in pieces.
    pub split: bool,
    /// The mean entries of a row, or steps of a slice: exact up to 12, and then to three bits.
    pub length: usize,
    /// The most of them, rounded up to a power of two, and up to 4,096.
    pub reach: usize,
    /// Whether it has [`Table::Chunks`], for work that takes the entries one by one.
    pub located: bool,
}

impl Encoding {
    /// Any pattern in compressed rows, for work that takes its entries one by one.
    pub const LOCATED: Self = Self {
        format: Format::Csr,
        block: 1,
        narrow: false,
        sorted: false,
        split: false,
        length: 1,
        reach: 1,
        located: true,
    };

    /// The plainest encoding of a format, for `count` entries or steps among so many rows or slices,
    /// of which one has the `most`.
    pub(super) fn new(format: Format, count: usize, among: usize, most: usize) -> Self {
        let mean = ((count + among / 2) / among.max(1)).max(1);
        let unit = if mean > 12 {
            1 << (mean.ilog2() - 2)
        } else {
            1
        };
        Self {
            format,
            length: mean.next_multiple_of(unit),
            reach: most.next_power_of_two().min(4096),
            located: false,
            ..Self::LOCATED
        }
    }

    /// The most entries of a compressed row that is not cut into pieces. It is a power of two.
    ///
    /// A longer row has `min(len / longest, MOST_PIECES)` pieces, whose sums have the places from
    /// `start / longest` on. No two rows' places meet.
    pub fn longest(self) -> usize {
        match self.format {
            Format::Balanced => SHARE_ENTRIES,
            _ => (4 * self.length).next_power_of_two().clamp(128, 4096),
        }
    }

    /// The tables that a layout of this class has.
    pub fn tables(self) -> impl Iterator<Item = Table> {
        let (format, rows) = (self.format, self.format.is_compressed_rows());
        let indexed = matches!(format, Format::Sliced | Format::Blocks);
        let all = [
            (Table::Starts, true),
            (Table::Columns, rows),
            (Table::Pieces, self.split),
            (Table::Shares, format == Format::Balanced),
            (Table::Chunks, self.located),
            (Table::Slices, !rows),
            (Table::Order, self.sorted),
            (Table::Indices, indexed && !self.narrow),
            (Table::Offsets, self.narrow),
            (Table::Bases, self.narrow),
            (Table::Diagonals, format == Format::Diagonals),
        ];
        all.into_iter()
            .filter_map(|(table, has)| has.then_some(table))
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.format.name())?;
        if self.block > 1 {
            write!(f, " of {0}x{0}", self.block)?;
        }
        let notes = [
            (self.narrow, ", with 16-bit offsets"),
            (self.sorted, ", sorted by length"),
            (self.split, ", with long rows split off"),
        ];
        let mut notes = notes.into_iter().filter(|(has, _)| *has);
        notes.try_for_each(|(_, note)| f.write_str(note))
    }
}
