//! Evaluates a body over one patch of results.

mod terms;

use smallvec::SmallVec;
use vcl_generator::plan::nest::{Axis, Body, Op, Store, ValueId};
use vcl_generator::{Binary, Elem, Unary};

use super::Windows;
use super::form::Affine;
use super::linear::Linear;
use super::steps::Step;
use super::taps::Tap;
use crate::memory::{Line, Place, Places, Slot};
use crate::registers::Registers;
use crate::tile::{self, Extent, Tile};
use crate::{Region, elementwise, indirect};

/// An offset's steps become strides only below this, so that no address in a patch overflows.
const MAX_STRIDE: u64 = 1 << 40;

/// What is known of a value over the patch.
#[derive(Clone)]
enum Known {
    Affine(Affine),
    /// A mask that holds in just this rectangle.
    Inside(Region),
    /// Contiguous rows that have not been read yet, with zeros outside this rectangle.
    Unread(Place, Region),
    Tile(Tile),
}

pub(super) struct Patch<'a> {
    windows: &'a Windows,
    memory: &'a Places<'a>,
    body: &'a Body,
    registers: Registers,
    extent: Extent,
    /// The value of each of the nest's indices at its corner.
    indices: Vec<u64>,
    /// The position along each axis.
    positions: [Affine; 2],
    values: Vec<Known>,
    /// For each reduction, the terms that it has yet to add.
    taps: Vec<Vec<Tap>>,
    halo: Vec<Line>,
}

impl<'a> Patch<'a> {
    pub fn new(windows: &'a Windows, memory: &'a Places<'a>) -> Self {
        let (body, zero) = (memory.body(), Affine::uniform(0));
        Self {
            windows,
            memory,
            body,
            registers: Registers::new(windows.steps.registers, windows.area()),
            extent: Extent::ONE,
            indices: vec![0; windows.indices.len()],
            positions: [zero; 2],
            values: vec![Known::Tile(Tile::NONE); body.values.len()],
            taps: windows.steps.folds.iter().map(|_| Vec::new()).collect(),
            halo: Vec::new(),
        }
    }

    /// Computes and stores the patch that has this number.
    ///
    /// # Safety
    ///
    /// The memory covers the nest, and no other thread is working on this patch.
    pub unsafe fn run(&mut self, number: usize) {
        let [before, each, after] = &self.windows.steps.stages;
        self.move_to(number);
        // SAFETY: passed on from the caller. A register is not given to a step while another's value
        // in it is live.
        unsafe {
            before.iter().for_each(|&step| self.step(step));
            if !self.windows.steps.folds.is_empty() {
                self.reduce(each);
            }
            after.iter().for_each(|&step| self.step(step));
            self.body.stores.iter().for_each(|&store| self.store(store));
        }
    }

    fn move_to(&mut self, mut number: usize) {
        let (windows, mut sides) = (self.windows, [1; 2]);
        self.positions = [Affine::uniform(0); 2];
        for (at, index) in windows.indices[..windows.results].iter().enumerate().rev() {
            let count = index.extent.div_ceil(index.side);
            let first = number % count * index.side;
            number /= count;
            let mut value = Affine::uniform(first as u64);
            if let Some(direction) = windows.directions.iter().position(|&it| it == Some(at)) {
                sides[direction] = index.side.min(index.extent - first);
                value.steps[direction] = 1;
            }
            let position = &mut self.positions[index.axis as usize];
            (self.indices[at], *position) =
                (value.start, position.plus(value.times(index.unit as u64)));
        }
        let [height, width] = sides;
        self.extent = Extent { height, width };
    }

    fn home(&self, id: ValueId) -> *mut u8 {
        self.registers.at(self.windows.steps.homes[id.0])
    }

    /// A form's value over the patch, at the present term.
    fn affine(&self, form: &Linear) -> Affine {
        let terms = form.multiples.iter().zip(&self.indices);
        let add = |sum: u64, (multiple, index): (&u64, &u64)| {
            sum.wrapping_add(multiple.wrapping_mul(*index))
        };
        Affine {
            start: terms.fold(form.constant, add),
            steps: self
                .windows
                .directions
                .map(|index| index.map_or(0, |at| form.multiples[at])),
        }
    }

    unsafe fn step(&mut self, Step { id, is_summed }: Step) {
        let known = match &self.windows.steps.forms[id.0] {
            Some(form) => Some(Known::Affine(self.affine(form))),
            // SAFETY: passed on from the caller.
            None if is_summed => unsafe { self.unread(id) },
            None => self.without_tile(id),
        };
        // SAFETY: passed on from the caller.
        self.values[id.0] = known.unwrap_or_else(|| unsafe {
            let tile = self.with_tile(id);
            self.describe(tile, self.body[id].elem)
        });
    }

    /// A gather of contiguous rows, which a sum may read together with its other terms.
    unsafe fn unread(&self, id: ValueId) -> Option<Known> {
        let Op::Gather {
            array,
            offset,
            guard,
        } = self.body[id].op
        else {
            return None;
        };
        let (Known::Affine(_), Some(inside)) = (&self.values[offset.0], self.guarded(guard)) else {
            return None;
        };
        // SAFETY: passed on from the caller.
        let (place, offsets) = unsafe { self.locate(array, Some(offset)) };
        (offsets.is_none() && place.strides[1] == 1).then_some(Known::Unread(place, inside))
    }

    /// A value that follows from what is known of its operands.
    fn without_tile(&self, id: ValueId) -> Option<Known> {
        let affine = |id: ValueId| match self.values[id.0] {
            Known::Affine(affine) => Some(affine),
            _ => None,
        };
        let inside = |id: ValueId| match &self.values[id.0] {
            Known::Inside(region) => Some(region),
            _ => None,
        };
        Some(Known::Affine(match self.body[id].op {
            Op::Cast(Elem::I64 | Elem::U64, a) => affine(a)?,
            Op::Unary(Unary::Neg, a) => affine(a)?.negated(),
            Op::Binary(Binary::Add, a, b) => affine(a)?.plus(affine(b)?),
            Op::Binary(Binary::Sub, a, b) => affine(a)?.plus(affine(b)?.negated()),
            Op::Binary(Binary::Mul, a, b) => match (affine(a)?, affine(b)?) {
                (a, b) if b.as_uniform().is_some() => a.times(b.start),
                (a, b) => b.times(a.as_uniform()?),
            },
            Op::Binary(Binary::Lt, a, b) if self.body[a].elem == Elem::U64 => {
                let bound = affine(b)?.as_uniform()?;
                return affine(a)?.below(bound, self.extent).map(Known::Inside);
            }
            Op::Binary(Binary::And, a, b) => {
                return Some(Known::Inside(inside(a)?.shared_with(inside(b)?)));
            }
            Op::Check { holds, .. } => {
                let whole = inside(holds).filter(|it| it.extent() == self.extent);
                return whole.cloned().map(Known::Inside);
            }
            _ => return None,
        }))
    }

    /// A tile of one element may be an index or a guard.
    unsafe fn describe(&self, tile: Tile, elem: Elem) -> Known {
        // SAFETY: the caller's tile has this type.
        unsafe {
            match elem {
                _ if tile.varies() != [false; 2] => Known::Tile(tile),
                Elem::I64 | Elem::U64 => Known::Affine(Affine::uniform(*tile.row(0))),
                Elem::Bool if *tile.row::<u8>(0) != 0 => Known::Inside(self.extent.region()),
                _ => Known::Tile(tile),
            }
        }
    }

    unsafe fn with_tile(&mut self, id: ValueId) -> Tile {
        let (out, whole) = (self.home(id), self.extent.region());
        // SAFETY: passed on from the caller; the body's types are those of the tiles.
        unsafe {
            match self.body[id].op {
                Op::Constant(_) | Op::Input(_) => {
                    tile::read(self.memory.place(Slot::Value(id)), &whole, out)
                }
                Op::Load(array) => self.gather(array, None, None, out),
                Op::Gather {
                    array,
                    offset,
                    guard,
                } => self.gather(array, Some(offset), guard, out),
                Op::Check { holds, code, array } => {
                    let (holds, code) = (self.tile(holds), self.tile(code));
                    indirect::check(self.memory.place(Slot::Array(array)), &whole, holds, code);
                    holds.copy(Elem::Bool, self.extent.only(holds.varies()), out);
                    Tile::repeated(out, self.extent, holds.varies())
                }
                op => {
                    let tiles = op.operands().into_iter().map(|id| self.tile(id));
                    let args: SmallVec<[_; 3]> = tiles.collect();
                    let varies = [0, 1].map(|at| args.iter().any(|tile| tile.varies()[at]));
                    let (at, spares) = (self.extent.only(varies).region(), self.registers.spares());
                    elementwise::compute(self.body, id, &at, &args, out, spares);
                    Tile::repeated(out, self.extent, varies)
                }
            }
        }
    }

    /// A value as a tile, which is put in its register if it has none.
    unsafe fn tile(&self, id: ValueId) -> Tile {
        unsafe fn fill<T>(out: *mut u8, extent: Extent, element: impl Fn(usize, usize) -> T) {
            // SAFETY: the caller gives room for the extent.
            indirect::each(extent, |i, j| unsafe {
                out.cast::<T>()
                    .add(i * extent.width + j)
                    .write(element(i, j));
            });
        }
        let (out, extent) = (self.home(id), self.extent);
        // SAFETY: the register has room for a patch of any type.
        let varies = unsafe {
            match &self.values[id.0] {
                &Known::Tile(tile) => return tile,
                Known::Unread(place, inside) if inside.extent() == extent => {
                    return tile::read(*place, inside, out);
                }
                Known::Unread(place, inside) => {
                    tile::gather_inside(*place, inside, extent, out);
                    [true; 2]
                }
                Known::Affine(affine) => {
                    let varies = affine.steps.map(|step| step != 0);
                    fill(out, extent.only(varies), |i, j| affine.at(i, j));
                    varies
                }
                Known::Inside(Region { rows, cols }) => {
                    let varies = [rows.len() < extent.height, cols.len() < extent.width];
                    fill(out, extent.only(varies), |i, j| {
                        u8::from(rows.contains(&i) & cols.contains(&j))
                    });
                    varies
                }
            }
        };
        Tile::repeated(out, extent, varies)
    }

    /// An array as a place of the patch, and any offsets that are left to add to that.
    unsafe fn locate(&self, array: usize, offset: Option<ValueId>) -> (Place, Option<Tile>) {
        let place = self.memory.place(Slot::Array(array));
        let along =
            |axis: Axis| self.positions[axis as usize].times(place.strides[axis as usize] as u64);
        let own = along(Axis::Row).plus(along(Axis::Col));
        let is_forward = |affine: &Affine| affine.steps.iter().all(|&step| step < MAX_STRIDE);
        let (all, rest) = match offset.map(|id| (id, &self.values[id.0])) {
            None => (own, None),
            Some((_, Known::Affine(more))) if is_forward(more) => (own.plus(*more), None),
            // SAFETY: passed on from the caller.
            Some((id, _)) => (own, Some(unsafe { self.tile(id) })),
        };
        let strides = all.steps.map(|step| step as usize);
        (place.moved(all.start as usize, strides), rest)
    }

    /// The rectangle in which a guard holds, if it is known to be one.
    fn guarded(&self, guard: Option<ValueId>) -> Option<Region> {
        match guard.map(|id| &self.values[id.0]) {
            None => Some(self.extent.region()),
            Some(Known::Inside(region)) => Some(region.clone()),
            Some(_) => None,
        }
    }

    unsafe fn gather(
        &self,
        array: usize,
        offset: Option<ValueId>,
        guard: Option<ValueId>,
        out: *mut u8,
    ) -> Tile {
        let (extent, whole) = (self.extent, self.extent.region());
        // SAFETY: the array has each element at which the guard holds, and `out` is the step's own.
        unsafe {
            let (place, offsets) = self.locate(array, offset);
            match (offsets, self.guarded(guard)) {
                (None, Some(inside)) if inside.extent() == extent => {
                    // An array that is stored to may change while a borrowed tile is still needed.
                    if !place.elem.is_half() && place.strides[1] <= 1 && !self.body.writes(array) {
                        return tile::read(place, &whole, out);
                    }
                    let varies = place.strides.map(|stride| stride > 0);
                    tile::gather(place, &extent.only(varies).region(), out);
                    return Tile::repeated(out, extent, varies);
                }
                (None, Some(inside)) => tile::gather_inside(place, &inside, extent, out),
                _ => {
                    let (offsets, guard) =
                        (offsets.unwrap_or(Tile::ZERO), guard.map(|id| self.tile(id)));
                    let tiles = [offsets, guard.unwrap_or(offsets)];
                    let varies = [0, 1]
                        .map(|at| place.strides[at] > 0 || tiles.iter().any(|it| it.varies()[at]));
                    indirect::gather(place, &extent.only(varies).region(), offsets, guard, out);
                    return Tile::repeated(out, extent, varies);
                }
            }
        }
        Tile::dense(out, extent)
    }

    unsafe fn store(&self, store: Store) {
        let whole = self.extent.region();
        // SAFETY: the array has each element at which the guard holds, and no other patch has those.
        unsafe {
            let ((place, offsets), values) = (
                self.locate(store.array, store.offset),
                self.tile(store.value),
            );
            match (offsets, self.guarded(store.guard)) {
                (None, Some(inside)) if inside.extent() == self.extent => {
                    tile::write(place, &whole, values, self.registers.at(0));
                }
                _ => {
                    let guard = store.guard.map(|id| self.tile(id));
                    indirect::scatter(place, &whole, offsets.unwrap_or(Tile::ZERO), guard, values);
                }
            }
        }
    }
}
