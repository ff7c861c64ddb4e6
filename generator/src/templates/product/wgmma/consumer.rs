//! Sums the tiles that arrive in the ring, and writes the results.

use std::ops::Range;

use super::hopper::{self, BOX_LINES, Boxes, PARTS};
use super::ring::{Cursor, Ring};
use super::staging::Staging;
use crate::kernel::ir::{Unroll, Val, Var};
use crate::templates::WARP;
use crate::templates::product::epilogue::Epilogue;
use crate::templates::product::fragments::{BLOCK, Fragments};
use crate::templates::warpgroup::{self, WARPGROUP};
use crate::{Binary, Elem};

/// Tensor cores truncate as they add. So the sums of a split product leave them after this many terms.
const SETTLED_DEPTH: usize = 32;

/// The parts of a box of each split factor that are multiplied, smallest products first. A line holds
/// two parts of high halves, and then the two of their low halves.
const SPLIT_PARTS: [[usize; 2]; 6] = [[2, 0], [0, 2], [3, 1], [1, 3], [0, 0], [1, 1]];

/// One warpgroup, which takes some rows of each of its group's pieces.
pub(super) struct Consumer<'a, 'k> {
    ring: &'a Ring<'k>,
    cursor: Cursor<'k>,
    /// The boxes of the left factor that it takes, and the first of those.
    strips: usize,
    first: Val<'k>,
}

impl<'a, 'k> Consumer<'a, 'k> {
    pub fn new(ring: &'a Ring<'k>, warpgroup: Val<'k>) -> Self {
        let strips = ring.profile.tile_rows / ring.profile.consumers / BOX_LINES;
        Self {
            ring,
            cursor: Cursor::new(ring.k, ring.profile.stages),
            strips,
            first: warpgroup * strips,
        }
    }

    pub fn run(&self, staging: Option<Staging<'k>>) {
        let Ring {
            k, profile, job, ..
        } = *self.ring;
        let tiling = profile.tiling(job);
        self.ring.for_pieces(|piece| {
            let fragments = Fragments::new(k, Elem::F32, self.strips, profile.tile_cols);
            let widths = tiling.widths();
            for &width in &widths {
                let is_taken = match widths.len() {
                    1 => k.always(),
                    _ => self.ring.width().eq(width),
                };
                let sums = fragments
                    .strips
                    .iter()
                    .map(|strip| strip[..width / 2].to_vec());
                k.when(is_taken, || match super::splits_factors(job) {
                    true => self.add_settled(&Vec::from_iter(sums), piece.depth.clone()),
                    false => self.add(&Vec::from_iter(sums), piece.depth.clone()),
                });
            }
            let top = self.first * BOX_LINES + k.lane() % WARPGROUP / WARP * BLOCK[0];
            let epilogue = Epilogue::new(k, job.nest, tiling, &piece);
            match &staging {
                Some(staging) => staging.write(self.ring, &epilogue, piece.origin, top, &fragments),
                None => {
                    let sums = fragments.sums([top, k.int(0)], BOX_LINES, profile.store_width);
                    let sides = [profile.tile_rows, profile.tile_cols];
                    epilogue.write_tile(piece.origin, sides, sums, profile.store_width);
                }
            }
        });
        staging.inspect(|_| hopper::await_stores(k));
    }

    /// Adds the products of some steps to strips of sums.
    fn add(&self, strips: &[Vec<Var<'k>>], depth: Range<Val<'k>>) {
        let (k, ring, registers) = (self.ring.k, self.ring, strips.concat());
        let previous = k.var("previous", k.int(0) - 1);
        ring.for_steps(depth, |_| {
            ring.await_full(&self.cursor);
            let slot = self.cursor.slot.get();
            warpgroup::begin_products(k, &registers);
            self.multiply(slot, strips);
            warpgroup::commit_products(k);
            warpgroup::await_products(k, &[], 1);
            ring.release(previous.get());
            previous.set(slot);
            self.cursor.advance();
        });
        warpgroup::await_products(k, &registers, 0);
        ring.release(previous.get());
    }

    /// [`Consumer::add`], with all but short sums added by ordinary lanes.
    fn add_settled(&self, strips: &[Vec<Var<'k>>], depth: Range<Val<'k>>) {
        let (k, end) = (self.ring.k, depth.end);
        k.for_unrolled("run", depth, SETTLED_DEPTH, Unroll::By(1), |start| {
            let short = Fragments::new(k, Elem::F32, strips.len(), 2 * strips[0].len()).strips;
            self.add(&short, start..(start + SETTLED_DEPTH).at_most(end));
            for (total, part) in strips.iter().flatten().zip(short.iter().flatten()) {
                total.set(total.get().binary(Binary::Add, part.get()));
            }
        });
    }

    /// Starts the products of one stage.
    fn multiply(&self, slot: Val<'k>, strips: &[Vec<Var<'k>>]) {
        let ring = self.ring;
        let supplies = ring.profile.supplies(ring.job);
        let boxes = |factor: usize, n| Boxes {
            first: ring.place(slot, factor, n),
            contiguous: supplies[factor].contiguous(),
        };
        let parts = match super::splits_factors(ring.job) {
            true => SPLIT_PARTS.to_vec(),
            false => (0..PARTS).map(|part| [part; 2]).collect(),
        };
        for parts in parts {
            for (n, strip) in strips.iter().enumerate() {
                let factors = [boxes(0, self.first + n), boxes(1, ring.k.int(0))];
                hopper::multiply_add(strip, factors, parts);
            }
        }
    }
}
