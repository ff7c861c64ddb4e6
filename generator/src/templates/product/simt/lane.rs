//! One lane's arithmetic.
//!
//! Both factors lie in shared memory with the outer axis contiguous. For each place in the
//! depth a lane reads a few 16-byte runs of each, and adds their outer product to its sums.

use crate::Elem;
use crate::kernel::ir::{Builder, Ptr, Val, Var};
use crate::target::ACCESS_BYTES;
use crate::templates::product::epilogue::Sums;
use crate::templates::product::pipeline::{Arithmetic, Tile};

/// A lane's share of one axis of the tile: evenly spaced runs.
#[derive(Clone, Copy)]
struct Share<'k> {
    first: Val<'k>,
    count: usize,
    run: usize,
    spacing: usize,
}

impl<'k> Share<'k> {
    fn new(position: Val<'k>, count: usize, tile: Tile) -> Self {
        let run = count.min(ACCESS_BYTES / tile.elem.bytes());
        Self {
            first: position * run,
            count,
            run,
            spacing: tile.outer / count * run,
        }
    }

    /// Where each run starts, from `first`.
    fn starts(self) -> impl Iterator<Item = usize> {
        (0..self.count / self.run).map(move |n| n * self.spacing)
    }
}

/// One lane's part of the tile.
pub(super) struct Lane<'k> {
    shares: [Share<'k>; 2],
    tiles: [Tile; 2],
    /// Row by row.
    sums: Vec<Var<'k>>,
}

impl<'k> Lane<'k> {
    /// Zero sums for so many of the tile's rows and columns.
    pub fn new(k: &'k Builder, tiles: [Tile; 2], [rows, cols]: [usize; 2]) -> Self {
        let across = tiles[1].outer / cols;
        // Shared memory serves 16-byte reads twice as fast when lanes ask in pairs. Here
        // neighbours read the same columns, and lanes two apart the same rows.
        let pair = (tiles[0].outer / rows).min(2);
        let row = k.lane() % pair + k.lane() / (pair * across) * pair;
        let col = k.lane() / pair % across;
        let zero = k.constant(tiles[0].elem, 0.0);
        Self {
            shares: [
                Share::new(row, rows, tiles[0]),
                Share::new(col, cols, tiles[1]),
            ],
            tiles,
            sums: (0..rows * cols).map(|_| k.var("sum", zero)).collect(),
        }
    }

    /// The sums as they stand.
    pub fn sums(&self) -> Sums<'k> {
        let [rows, cols] = self.shares;
        // A vector store would tie each sum to a register of the same bank as its operand, which
        // costs the main loop 5% on NVIDIA's GPUs. Adding zero gives the store other registers.
        let freed = |sum: &Var<'k>| match sum.ty().elem {
            Elem::F32 => sum.get() + 0.0,
            _ => sum.get(),
        };
        let values: Vec<_> = self.sums.iter().map(freed).collect();
        let offsets = rows.starts().flat_map(|start| start..start + rows.run);
        Sums {
            rows: offsets.map(|offset| rows.first + offset).collect(),
            cols: cols.starts().map(|start| cols.first + start).collect(),
            runs: values.chunks(cols.run).map(Val::pack).collect(),
        }
    }
}

impl<'k> Arithmetic<'k> for Lane<'k> {
    fn parts(&self) -> usize {
        self.tiles[0].depth
    }

    fn read(&self, tiles: [Ptr<'k>; 2], part: usize) -> Vec<Val<'k>> {
        let mut operands = Vec::new();
        for ((share, layout), tile) in self.shares.into_iter().zip(self.tiles).zip(tiles) {
            for start in share.starts() {
                let place = tile.at(share.first).at(layout.distance(start, part));
                operands.extend(place.load(share.run).elements());
            }
        }
        operands
    }

    fn accumulate(&self, operands: &[Val<'k>]) {
        let (left, right) = operands.split_at(self.shares[0].count);
        let (rows, cols) = (left.len(), right.len());
        let (slow, fast) = (rows.max(cols), rows.min(cols));
        for n in 0..slow {
            for turn in 0..fast {
                // Going back and forth, each multiply-add shares an operand with the last.
                let m = [turn, fast - 1 - turn][n % 2];
                let (row, col) = if rows >= cols { (n, m) } else { (m, n) };
                let sum = self.sums[row * cols + col];
                sum.set(left[row].mul_add(right[col], sum.get()));
            }
        }
    }
}
