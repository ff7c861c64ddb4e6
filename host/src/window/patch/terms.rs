//! Runs a patch through the terms of its reductions.

use vcl_generator::Elem;
use vcl_generator::program::Reduction;

use super::{Known, Patch};
use crate::lane::with_number;
use crate::reduce;
use crate::tile::Tile;
use crate::window::steps::{Fold, Step};
use crate::window::taps::{self, Tap};
use crate::window::totals;

impl Patch<'_> {
    /// Moves the indices of the terms on by one, or from their ends back to their starts.
    fn next_term(&mut self) {
        for at in (self.windows.results..self.indices.len()).rev() {
            let (index, value) = (self.windows.indices[at], &mut self.indices[at]);
            let position = &mut self.positions[index.axis as usize].start;
            if *value + 1 < index.extent as u64 {
                (*value, *position) = (*value + 1, *position + index.unit as u64);
                return;
            }
            (*position, *value) = (*position - *value * index.unit as u64, 0);
        }
    }

    pub(super) unsafe fn reduce(&mut self, steps: &[Step]) {
        let (folds, terms) = (&self.windows.steps.folds, self.windows.terms());
        let (body, len) = (self.body, self.extent.area());
        let is_long = |fold: &&Fold| {
            terms > totals::CHAIN && fold.op == Reduction::Sum && body[fold.id].elem.is_float()
        };
        // SAFETY: the registers have room for a patch of any type, and the tiles have their values'.
        unsafe {
            for fold in folds {
                let (elem, mut results) = (body[fold.id].elem, self.home(fold.id));
                reduce::start(fold.op, elem, results, len);
                if is_long(&fold) {
                    results = self.registers.at(fold.settled);
                    reduce::start(fold.op, elem, results, len);
                }
                self.values[fold.id.0] = Known::Tile(Tile::dense(results, self.extent));
            }
            for done in 1..=terms {
                steps.iter().for_each(|&step| self.step(step));
                for (at, fold) in folds.iter().enumerate() {
                    match self.tap(fold) {
                        Some(tap) => self.taps[at].push(tap),
                        None => self.fold(fold),
                    }
                }
                if done % totals::CHAIN == 0 || done == terms {
                    (0..folds.len()).for_each(|at| self.add_taps(at));
                    for fold in folds.iter().filter(is_long) {
                        let (partial, total) =
                            (self.home(fold.id), self.registers.at(fold.settled));
                        with_number!(body[fold.id].elem, T => {
                            totals::settle::<T>(partial.cast(), total.cast(), len);
                        });
                    }
                }
                self.next_term();
            }
        }
    }

    /// A sum's term, if it is an unread view with one weight.
    unsafe fn tap(&self, fold: &Fold) -> Option<Tap> {
        let (view, weight) = match fold.operands[..] {
            _ if fold.op != Reduction::Sum => return None,
            [a, b] if matches!(self.values[a.0], Known::Unread(..)) => (a, Some(b)),
            [a, b] => (b, Some(a)),
            _ => (fold.operands[0], None),
        };
        let Known::Unread(place, inside) = self.values[view.0].clone() else {
            return None;
        };
        // SAFETY: a tile has an element of its value's type.
        let weight = unsafe {
            match weight.map(|id| &self.values[id.0]) {
                None => 1.0,
                Some(Known::Tile(tile)) if tile.varies() == [false; 2] => {
                    match place.elem.compute() {
                        Elem::F64 => *tile.row::<f64>(0),
                        _ => f64::from(*tile.row::<f32>(0)),
                    }
                }
                Some(_) => return None,
            }
        };
        Some(Tap {
            place,
            inside,
            weight,
        })
    }

    unsafe fn add_taps(&mut self, at: usize) {
        let id = self.windows.steps.folds[at].id;
        let (sums, extent, own) = (self.home(id), self.extent, &mut self.taps[at]);
        // SAFETY: as in `reduce`. Eight vectors of sums hide the latency of their additions.
        unsafe {
            match self.body[id].elem {
                _ if own.is_empty() => {}
                Elem::F64 => {
                    taps::add::<f64, 32>(own, |it| it, (sums.cast(), extent), &mut self.halo)
                }
                _ => {
                    taps::add::<f32, 64>(own, |it| it as f32, (sums.cast(), extent), &mut self.halo)
                }
            }
        }
        own.clear();
    }

    unsafe fn fold(&mut self, fold: &Fold) {
        let elem = self.body[fold.id].elem;
        // SAFETY: as in `reduce`.
        unsafe {
            let first = self.tile(fold.operands[0]);
            let (a, b) = match fold.operands.get(1).map(|&id| self.tile(id)) {
                Some(second) if first.splat => (second, Some(first)),
                second => (first, second),
            };
            let a = a.spread(elem, self.extent, self.registers.at(0));
            let results = self.home(fold.id);
            with_number!(elem, T => totals::add::<T>(fold.op, results.cast(), self.extent, a, b));
        }
    }
}
