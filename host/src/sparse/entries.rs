//! Interprets a pass over a pattern's entries, a tile of them at a time.
//!
//! A tile is one row of consecutive entries. Element-wise steps run as they do on dense cells, and
//! all that has a place is gathered or scattered by the entries' rows and columns.

use std::ops::Range;

use half::{bf16, f16};
use vcl_generator::Elem;
use vcl_generator::plan::nest::{Axis, Level, Op, Order, ValueId};
use vcl_sparse::layout::Structure;

use super::sums::total;
use crate::indirect::element;
use crate::lane::Lane;
use crate::memory::{Place, Places, Slot};
use crate::pass::{Action, Pass};
use crate::registers::{Registers, SPARES};
use crate::simd::vectorized;
use crate::tile::Tile;
use crate::{Region, indirect, pieces};

/// Entries in a tile.
const TILE: usize = 1024;

/// The entries of one tile.
struct Entries<'a> {
    memory: &'a Places<'a>,
    structure: &'a Structure,
    /// That of any dot product.
    depth: usize,
    span: Range<usize>,
    /// The row of each.
    rows: &'a [u32],
    at: Region,
}

pub(super) fn interpret(
    pass: &Pass,
    memory: &Places<'_>,
    structure: &Structure,
    depth: usize,
    rows: Range<usize>,
) {
    let starts = structure.pattern().starts();
    let registers = Registers::new(pass.registers, TILE);
    let (mut tiles, mut row, mut of_entries) =
        (vec![Tile::NONE; pass.steps.len()], rows.start, Vec::new());
    for span in pieces(starts[rows.start] as usize..starts[rows.end] as usize, TILE) {
        of_entries.clear();
        of_entries.extend(span.clone().map(|entry| {
            while starts[row + 1] as usize <= entry {
                row += 1;
            }
            row as u32
        }));
        let at = Region {
            rows: 0..1,
            cols: 0..span.len(),
        };
        let entries = Entries {
            memory,
            structure,
            depth,
            span,
            rows: &of_entries,
            at,
        };
        for (index, step) in pass.steps.iter().enumerate() {
            let args: Vec<_> = step.args.iter().map(|&source| tiles[source]).collect();
            // SAFETY: `memory` covers the rows and their entries. A register holds a whole tile of
            // any type, and is not given to a step while another's tile in it is live.
            tiles[index] = unsafe {
                entries.apply(
                    step.action,
                    &args,
                    registers.at(step.register),
                    registers.spares(),
                )
            };
        }
    }
}

impl Entries<'_> {
    /// Puts in `out` a `u64` for each entry, which is made from its place in the tile, its row and
    /// its column.
    unsafe fn fill(&self, out: *mut u8, value: impl Fn(usize, usize, usize) -> usize) -> Tile {
        let columns = &self.structure.pattern().columns()[self.span.clone()];
        for (at, (&row, &col)) in self.rows.iter().zip(columns).enumerate() {
            // SAFETY: the caller gives room for a tile.
            unsafe {
                out.cast::<u64>()
                    .add(at)
                    .write(value(at, row as usize, col as usize) as u64)
            };
        }
        Tile::dense(out, self.at.extent())
    }

    /// Puts in `out` each entry's distance from the origin of a place, with any further offsets.
    unsafe fn offsets(&self, place: Place, further: Option<Tile>, out: *mut u8) -> Tile {
        // SAFETY: passed on from the caller.
        unsafe {
            self.fill(out, |at, row, col| {
                let further = further.map_or(0, |tile| element::<u64>(tile, 0, at) as usize);
                further.wrapping_add(row * place.strides[0] + col * place.strides[1])
            })
        }
    }

    /// [`Action::apply`] at these entries.
    unsafe fn apply(
        &self,
        action: Action,
        args: &[Tile],
        out: *mut u8,
        spares: [*mut u8; SPARES],
    ) -> Tile {
        let (memory, body, at) = (self.memory, self.memory.body(), &self.at);
        // SAFETY: passed on from the caller; the body's types are those of the tiles.
        unsafe {
            let gather = |slot, further, guard| {
                let place = memory.place(slot);
                let offsets = self.offsets(place, further, spares[0]);
                indirect::gather(place.flat(), at, offsets, guard, out);
                Tile::dense(out, at.extent())
            };
            match action {
                Action::Read(id) if body[id].level != Level::Uniform => {
                    gather(Slot::Value(id), None, None)
                }
                Action::Compute(id) => match body[id].op {
                    Op::Gather { array, .. } => {
                        gather(Slot::Array(array), Some(args[0]), args.get(1).copied())
                    }
                    Op::Dot { a, b } => {
                        let factors = [a, b].map(|array| memory.place(Slot::Array(array)));
                        match factors[0].elem {
                            Elem::F16 => self.dots(factors, out, f16::to_f32),
                            Elem::Bf16 => self.dots(factors, out, bf16::to_f32),
                            Elem::F32 => self.dots(factors, out, |value: f32| value),
                            _ => self.dots(factors, out, |value: f64| value),
                        }
                    }
                    Op::Position(Axis::Row) => self.fill(out, |_, row, _| row),
                    Op::Position(Axis::Col) => self.fill(out, |_, _, col| col),
                    Op::Entry(Order::Rows) => self.fill(out, |at, _, _| self.span.start + at),
                    Op::Entry(Order::Stored) => self.stored_positions(out),
                    _ => action.apply(memory, at, args, out, spares),
                },
                Action::Reduce(id) => {
                    match body[id].elem {
                        Elem::F32 => self.add_up::<f32>(id, args),
                        _ => self.add_up::<f64>(id, args),
                    }
                    Tile::NONE
                }
                Action::Write(slot) => {
                    let place = memory.place(slot);
                    let offsets = self.offsets(place, args.get(1).copied(), spares[0]);
                    indirect::scatter(place.flat(), at, offsets, None, args[0]);
                    Tile::NONE
                }
                Action::Read(_) | Action::Copy(_) | Action::AddScaled(_) => {
                    action.apply(memory, at, args, out, spares)
                }
            }
        }
    }

    unsafe fn stored_positions(&self, out: *mut u8) -> Tile {
        let (pattern, encoding) = (self.structure.pattern(), self.memory.body().pattern);
        let layout = encoding.and_then(|it| self.structure.layout(it.format).ok());
        let layout = layout.expect("the nest has been planned with it");
        let slot =
            |at, row, _| layout.slot(pattern, row, self.span.start + at - pattern.span(row).start);
        // SAFETY: passed on from the caller.
        unsafe { self.fill(out, slot) }
    }

    /// Puts in `out` the dot product of each entry's lines of two factors.
    unsafe fn dots<S: Copy, T: Lane>(
        &self,
        [a, b]: [Place; 2],
        out: *mut u8,
        widen: impl Fn(S) -> T,
    ) -> Tile {
        let columns = &self.structure.pattern().columns()[self.span.clone()];
        vectorized::<T>(
            #[inline(always)]
            |fused| {
                for (at, (&row, &col)) in self.rows.iter().zip(columns).enumerate() {
                    // SAFETY: the factors have these lines, and the caller gives room for a tile.
                    unsafe {
                        let left = a.origin::<S>().wrapping_add(row as usize * a.strides[0]);
                        let right = b.origin::<S>().wrapping_add(col as usize * b.strides[1]);
                        let add =
                            |sum, k| widen(*left.add(k)).mul_add(widen(*right.add(k)), sum, fused);
                        out.cast::<T>()
                            .add(at)
                            .write(total::<T, 4>(0..self.depth, &add));
                    }
                }
            },
        );
        Tile::dense(out, self.at.extent())
    }

    /// Adds a tile of terms, or the products of two, to the sums of their rows.
    unsafe fn add_up<T: Lane>(&self, sum: ValueId, args: &[Tile]) {
        let (place, mut first) = (self.memory.place(Slot::Value(sum)), 0);
        // SAFETY: the caller's tiles have the sum's type, and its place covers their rows.
        unsafe {
            let add = |sum: T, at: usize| match *args {
                [a, b] => sum.add(element::<T>(a, 0, at).mul(element(b, 0, at))),
                _ => sum.add(element(args[0], 0, at)),
            };
            for run in self.rows.chunk_by(|a, b| a == b) {
                let out = place
                    .origin::<T>()
                    .wrapping_add(run[0] as usize * place.strides[0]);
                out.write(
                    out.read()
                        .add(total::<T, 4>(first..first + run.len(), &add)),
                );
                first += run.len();
            }
        }
    }
}
