//! A pattern in one format.

use std::sync::OnceLock;

use super::encoding::{Encoding, Format, SLICE, Table};
use crate::Pattern;

/// Why a pattern cannot take a format.
pub type Unsuited = &'static str;

/// The tables that a format adds to its pattern's own.
#[derive(Debug)]
pub struct Layout {
    /// Its class.
    pub encoding: Encoding,
    /// The number of values that it stores, padding included.
    pub slots: usize,
    pub(super) words: Vec<(Table, Vec<u32>)>,
    /// [`Table::Offsets`].
    pub(super) offsets: Vec<u16>,
    /// The inverse of [`Table::Order`].
    pub(super) places: Vec<u32>,
    /// [`Table::Chunks`], once it is needed.
    chunks: OnceLock<Vec<u32>>,
}

fn chunks(starts: &[u32]) -> Vec<u32> {
    let (entries, mut row) = (starts[starts.len() - 1] as usize, 0);
    let mut row_of = |entry: usize| {
        while starts[row + 1] as usize <= entry {
            row += 1;
        }
        row as u32
    };
    let chunk = |start: usize| {
        let [first, last] = [start, entries.min(start + SLICE) - 1].map(&mut row_of);
        [first, u32::BITS - (last - first).leading_zeros()]
    };
    (0..entries).step_by(SLICE).flat_map(chunk).collect()
}

impl Layout {
    pub(super) fn new(encoding: Encoding, slots: usize, words: Vec<(Table, Vec<u32>)>) -> Self {
        Self {
            encoding,
            slots,
            words,
            offsets: Vec::new(),
            places: Vec::new(),
            chunks: OnceLock::new(),
        }
    }

    fn words(&self, table: Table) -> &[u32] {
        let found = self.words.iter().find(|(known, _)| *known == table);
        &found.expect("the encoding lists it").1
    }

    /// The bytes of one of [`Encoding::tables`]. `starts` and `columns` give the pattern's own, if they are needed.
    pub(super) fn table<'a>(
        &'a self,
        table: Table,
        starts: impl Fn() -> &'a [u32],
        columns: impl Fn() -> &'a [u32],
    ) -> &'a [u8] {
        match table {
            Table::Starts => bytemuck::cast_slice(starts()),
            Table::Columns => bytemuck::cast_slice(columns()),
            Table::Chunks => bytemuck::cast_slice(self.chunks.get_or_init(|| chunks(starts()))),
            Table::Offsets => bytemuck::cast_slice(&self.offsets),
            _ => bytemuck::cast_slice(self.words(table)),
        }
    }

    /// The bytes that a product reads of it, with values of this size.
    pub fn bytes(&self, pattern: &Pattern, value_bytes: usize) -> usize {
        let rows = self.encoding.format.is_compressed_rows();
        let read = self
            .encoding
            .tables()
            .filter(|&it| rows || it != Table::Starts);
        let indices: usize = read
            .map(|table| {
                self.table(table, || pattern.starts(), || pattern.columns())
                    .len()
            })
            .sum();
        indices + self.slots * value_bytes
    }

    /// The position among the stored values of a row's `nth` entry.
    pub fn slot(&self, pattern: &Pattern, row: usize, nth: usize) -> usize {
        let Encoding { format, block, .. } = self.encoding;
        if format.is_compressed_rows() {
            return pattern.span(row).start + nth;
        }
        let line = row / block;
        let place = self.places.get(line).map_or(line, |&it| it as usize);
        let slices = self.words(Table::Slices);
        let (first, end) = (
            slices[place / SLICE] as usize,
            slices[place / SLICE + 1] as usize,
        );
        let step = if format == Format::Diagonals {
            let wanted = pattern.row(row)[nth].wrapping_sub(row as u32) as i32;
            let (steps, _) = self.words(Table::Diagonals).as_chunks::<2>();
            steps[first..end].partition_point(|&[offset, _]| (offset as i32) < wanted)
        } else {
            nth / block
        };
        (((first + step) * block + row % block) * block + nth % block) * SLICE + place % SLICE
    }
}
