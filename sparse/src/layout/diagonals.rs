//! Slices that list their diagonals.

use rayon::prelude::*;

use super::encoding::{Format, SLICE, Table};
use super::slices::{TASK, encoding, first_steps};
use super::tables::{Layout, Unsuited};
use crate::Pattern;

/// A slice's diagonals in ascending order, each with a bit for every row that has an entry on it.
pub(super) fn of_slice(pattern: &Pattern, slice: usize) -> Vec<[u32; 2]> {
    let (mut found, mut unseen) = (Vec::<[u32; 2]>::new(), Vec::new());
    for row in slice * SLICE..pattern.rows().min((slice + 1) * SLICE) {
        let (bit, mut at) = (1 << (row % SLICE), 0);
        for &col in pattern.row(row) {
            let offset = col.wrapping_sub(row as u32);
            while found
                .get(at)
                .is_some_and(|it| (it[0] as i32) < offset as i32)
            {
                at += 1;
            }
            match found.get_mut(at) {
                Some([known, mask]) if *known == offset => *mask |= bit,
                _ => unseen.push([offset, bit]),
            }
        }
        if !unseen.is_empty() {
            found.append(&mut unseen);
            found.sort_by_key(|&[offset, _]| offset as i32);
        }
    }
    found
}

pub(super) fn layout(pattern: &Pattern) -> Result<Layout, Unsuited> {
    let slices = (0..pattern.rows().div_ceil(SLICE)).into_par_iter();
    let slices = slices.with_min_len(TASK);
    let lists: Vec<_> = slices.map(|slice| of_slice(pattern, slice)).collect();
    let widths: Vec<_> = lists.iter().map(Vec::len).collect();
    let (firsts, diagonals) = (first_steps(&widths, 1)?, lists.concat());
    let encoding = encoding(Format::Diagonals, &widths);
    let slots = diagonals.len() * SLICE;
    let words = vec![
        (Table::Slices, firsts),
        (Table::Diagonals, diagonals.into_flattened()),
    ];
    Ok(Layout::new(encoding, slots, words))
}
