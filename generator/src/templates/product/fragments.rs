//! The sums of tensor cores, as the lanes of a warp hold them.
//!
//! A block of 16 rows by 8 columns takes four registers in each lane. Lane `4 * g + t` has
//! columns `2 * t` and `2 * t + 1` of row `g`, and then those of row `g + 8`.

use super::epilogue::Sums;
use crate::Elem;
use crate::kernel::ir::{Builder, Val, Var};
use crate::templates::WARP;

/// Rows and columns of a block.
pub(super) const BLOCK: [usize; 2] = [16, 8];

/// A warp's sums: strips of 16 rows, each with the registers of its blocks from left to right.
pub(super) struct Fragments<'k> {
    k: &'k Builder,
    pub strips: Vec<Vec<Var<'k>>>,
}

impl<'k> Fragments<'k> {
    /// Zeros for so many strips of so many columns.
    pub fn new(k: &'k Builder, elem: Elem, strips: usize, cols: usize) -> Self {
        let zero = k.constant(elem, 0.0);
        let strip = |_| (0..cols / 2).map(|_| k.var("sum", zero)).collect();
        Self {
            k,
            strips: (0..strips).map(strip).collect(),
        }
    }

    /// This lane's sums, where the first strip starts at `corner` and the others follow
    /// `spacing` rows apart. Lanes trade sums until each has runs of up to `width` columns.
    pub fn sums(&self, corner: [Val<'k>; 2], spacing: usize, width: usize) -> Sums<'k> {
        let lane = self.k.lane();
        let blocks = self.strips[0].len() / 4;
        let traders = (width / 2).clamp(1, blocks.min(4));
        let (mut rows, mut runs) = (Vec::new(), Vec::new());
        for (n, strip) in self.strips.iter().enumerate() {
            for half in 0..2 {
                rows.push(corner[0] + lane % WARP / 4 + (n * spacing + 8 * half));
                let pair = |block: &[Var<'k>]| [0, 1].map(|n| block[2 * half + n].get());
                let mut row: Vec<_> = strip.chunks(4).map(|b| Val::pack(&pair(b))).collect();
                for bit in 0..traders.ilog2() {
                    let join = |two: &[Val<'k>]| self.trade(two[0], two[1], 1 << bit);
                    row = row.chunks(2).map(join).collect();
                }
                runs.extend(row);
            }
        }
        let first = corner[1] + lane % traders * BLOCK[1] + lane % 4 / traders * (2 * traders);
        let starts = (0..blocks).step_by(traders);
        Sums {
            rows,
            cols: starts.map(|block| first + block * BLOCK[1]).collect(),
            runs,
        }
    }

    /// Of two lanes `distance` apart, gives the first both their `left` runs, and the second
    /// both their `right` runs.
    fn trade(&self, left: Val<'k>, right: Val<'k>, distance: usize) -> Val<'k> {
        let first = (self.k.lane() & distance).eq(0);
        let received = first.select(right, left).shuffle_xor(distance);
        let halves = [first.select(left, received), first.select(received, right)];
        Val::pack(&halves.map(Val::elements).concat())
    }
}
