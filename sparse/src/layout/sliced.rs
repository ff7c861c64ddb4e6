//! Sliced ELL, of single entries or of dense blocks.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::encoding::{Encoding, Format, SLICE, Table};
use super::slices::{TASK, encoding, first_steps, parts};
use super::tables::{Layout, Unsuited};
use crate::Pattern;

/// Lines are sorted within windows of this many, so that neighbours still share columns.
pub(super) const WINDOW: usize = 1024;

/// Sorting costs an index for each line and scatters the results, so it must leave at most this
/// share of the steps.
pub(super) const WORTH_SORTING: f64 = 0.93;

/// A pattern as rows of blocks.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub pattern: &'a Pattern,
    pub block: usize,
}

impl<'a> Lines<'a> {
    pub fn count(self) -> usize {
        self.pattern.rows() / self.block
    }

    fn len(self, line: u32) -> usize {
        self.pattern.span(line as usize * self.block).len() / self.block
    }

    fn columns(self, line: u32) -> impl Iterator<Item = u32> + 'a {
        let columns = self.pattern.row(line as usize * self.block).iter();
        columns
            .step_by(self.block)
            .map(move |&col| col / self.block as u32)
    }

    /// The lines of a window.
    pub fn window(self, window: usize) -> Range<u32> {
        (window * WINDOW) as u32..self.count().min((window + 1) * WINDOW) as u32
    }

    pub fn sort(self, lines: &mut [u32]) {
        lines.sort_by_key(|&line| Reverse(self.len(line)));
    }

    /// The steps of a slice.
    pub fn width(self, slice: &[u32]) -> usize {
        slice.iter().map(|&line| self.len(line)).max().unwrap_or(0)
    }

    /// Finds the least column of each step, and says whether all the others are near enough to it.
    pub fn find_bases(self, slice: &[u32], bases: &mut [u32]) -> bool {
        bases.fill(u32::MAX);
        for &line in slice {
            for (base, col) in bases.iter_mut().zip(self.columns(line)) {
                *base = col.min(*base);
            }
        }
        let near = |(base, col): (&u32, u32)| col - base < u32::from(u16::MAX);
        let line_is_near = |&line: &u32| bases.iter().zip(self.columns(line)).all(near);
        slice.iter().all(line_is_near)
    }

    /// A table with an item for each step and line, which `item` makes from a step and a column.
    fn table<T: Copy + Send + Sync>(
        self,
        slicing: &Slicing,
        padding: T,
        item: impl Fn(usize, u32) -> T + Sync,
    ) -> Vec<T> {
        let mut table = Vec::new();
        let steps = slicing.widths.iter().sum::<usize>();
        rayon::iter::repeat_n(padding, steps * SLICE).collect_into_vec(&mut table);
        let slices = parts(&mut table, &slicing.widths, SLICE).into_par_iter();
        let slices = slices
            .zip(slicing.order.par_chunks(SLICE))
            .zip(&slicing.firsts);
        slices
            .with_min_len(TASK)
            .for_each(|((part, slice), &first)| {
                for (place, &line) in slice.iter().enumerate() {
                    for (step, col) in self.columns(line).enumerate() {
                        part[step * SLICE + place] = item(first as usize + step, col);
                    }
                }
            });
        table
    }
}

/// Lines in some order, cut into slices.
struct Slicing {
    order: Vec<u32>,
    sorted: bool,
    widths: Vec<usize>,
    firsts: Vec<u32>,
}

impl Slicing {
    fn of(lines: Lines<'_>) -> Result<Self, Unsuited> {
        let widths_of = |order: &[u32]| -> Vec<usize> {
            let slices = order.par_chunks(SLICE).with_min_len(TASK);
            slices.map(|slice| lines.width(slice)).collect()
        };
        let steps = |widths: &[usize]| widths.iter().sum::<usize>() as f64;
        let mut order: Vec<_> = (0..lines.count() as u32).collect();
        let (mut widths, mut sorted) = (widths_of(&order), false);
        let fewest = (lines.pattern.nnz() / (SLICE * lines.block * lines.block)) as f64;
        if fewest < WORTH_SORTING * steps(&widths) {
            let mut by_length = order.clone();
            let windows = by_length.par_chunks_mut(WINDOW);
            windows.for_each(|window| lines.sort(window));
            let narrower = widths_of(&by_length);
            if steps(&narrower) < WORTH_SORTING * steps(&widths) {
                (order, widths, sorted) = (by_length, narrower, true);
            }
        }
        Ok(Self {
            firsts: first_steps(&widths, lines.block)?,
            order,
            sorted,
            widths,
        })
    }
}

pub(super) fn layout(pattern: &Pattern, block: usize) -> Result<Layout, Unsuited> {
    let lines = Lines { pattern, block };
    let slicing = Slicing::of(lines)?;
    let steps: usize = slicing.widths.iter().sum();
    let mut bases = vec![0; steps];
    let slices = parts(&mut bases, &slicing.widths, 1).into_par_iter();
    let slices = slices
        .zip(slicing.order.par_chunks(SLICE))
        .with_min_len(TASK);
    let narrow = slices.all(|(bases, slice)| lines.find_bases(slice, bases));

    let format = if block > 1 {
        Format::Blocks
    } else {
        Format::Sliced
    };
    let encoding = Encoding {
        block,
        narrow,
        sorted: slicing.sorted,
        ..encoding(format, &slicing.widths)
    };
    let mut layout = Layout::new(encoding, steps * SLICE * block * block, Vec::new());
    if narrow {
        layout.offsets = lines.table(&slicing, u16::MAX, |step, col| (col - bases[step]) as u16);
        layout.words.push((Table::Bases, bases));
    } else {
        let indices = lines.table(&slicing, u32::MAX, |_, col| col);
        layout.words.push((Table::Indices, indices));
    }
    let Slicing { order, firsts, .. } = slicing;
    layout.words.push((Table::Slices, firsts));
    if encoding.sorted {
        layout.places = vec![0; order.len()];
        for (place, &line) in order.iter().enumerate() {
            layout.places[line as usize] = place as u32;
        }
        layout.words.push((Table::Order, order));
    }
    Ok(layout)
}

/// The first of 4, 3, 5 and 2 that is the side of dense blocks which tile a pattern exactly, or 1.
pub(super) fn block_side(pattern: &Pattern) -> usize {
    let tiles = |&side: &usize| {
        let is_run = |run: &[u32]| {
            (run[0] as usize).is_multiple_of(side) && (run[side - 1] - run[0]) as usize == side - 1
        };
        let is_blocked = |line: usize| {
            let first = pattern.row(line * side);
            first.len().is_multiple_of(side)
                && first.chunks_exact(side).all(is_run)
                && (1..side).all(|row| pattern.row(line * side + row) == first)
        };
        let lines = (0..pattern.rows() / side).into_par_iter();
        pattern.rows().is_multiple_of(side) && lines.with_min_len(TASK * SLICE).all(is_blocked)
    };
    let found = [4, 3, 5, 2].into_iter().find(tiles);
    found.filter(|_| pattern.nnz() > 0).unwrap_or(1)
}
