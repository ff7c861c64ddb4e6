//! Evaluates a nest's fused values inside a kernel. Every template's operands and
//! epilogues come from here.

use std::collections::HashMap;

use crate::kernel::ir::{Builder, INDEX, Ptr, Ty, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{ArrayType, Axis, Level, Op, Store, ValueId};
use crate::{Elem, Nest, Unary};

/// A nest's arrays and sizes, as one kernel sees them.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'k> {
    pub k: &'k Builder,
    pub nest: &'k Nest,
}

impl<'k> Operands<'k> {
    /// The number of rows or columns.
    pub fn extent(self, axis: Axis) -> Val<'k> {
        match extent(self.nest, axis) {
            Size::Fixed(extent) => self.k.index(extent),
            _ => self.k.extent(axis),
        }
    }

    /// An array's stride along an axis, as a constant where its type fixes it.
    pub fn stride(self, array: usize, axis: Axis) -> Val<'k> {
        let ArrayType { level, unit, .. } = self.nest.body.arrays[array];
        if unit == Some(axis) {
            self.k.index(1)
        } else if !level.varies(axis)
            || self.nest.body.holds_entries(array)
            || extent(self.nest, axis) == Size::Fixed(1)
        {
            self.k.index(0)
        } else {
            let word = if unit.is_some() { "pitch" } else { "stride" };
            self.k.size(
                &format!("{}_{word}", self.nest.arrays[array].name),
                &Size::Stride(array, axis),
            )
        }
    }

    /// The first element of an array.
    pub fn start(self, array: usize) -> Ptr<'k> {
        self.k.array(
            &self.nest.arrays[array].name,
            array,
            self.nest.body.arrays[array].elem,
        )
    }

    /// The element of an array at a row and column.
    pub fn element(self, array: usize, row: Val<'k>, col: Val<'k>) -> Ptr<'k> {
        self.start(array)
            .at(row * self.stride(array, Axis::Row))
            .at(col * self.stride(array, Axis::Col))
    }

    /// The values of `width` columns of one row. On a GPU, `col` is a multiple of `width`,
    /// which is at most [`Nest::alignment`].
    pub fn at(self, row: Val<'k>, col: Val<'k>, width: usize) -> Values<'k> {
        Values {
            operands: self,
            row,
            col,
            width,
            known: HashMap::new(),
        }
    }

    /// The values that vary nowhere, to be narrowed by [`Values::in_row`] and
    /// [`Values::in_cols`].
    pub fn uniform(self) -> Values<'k> {
        self.at(self.k.index(0), self.k.index(0), 1)
    }
}

/// The elements of a mask. One that does not vary along the columns serves `width` of them.
fn masks(mask: Val<'_>, width: usize) -> Vec<Val<'_>> {
    if mask.ty().width == 1 {
        return vec![mask; width];
    }
    mask.cast(Elem::U32)
        .elements()
        .into_iter()
        .map(|bit| bit.ne(0))
        .collect()
}

pub(super) fn is_finite(x: Val<'_>) -> Val<'_> {
    x.unary(Unary::Abs).lt(f64::INFINITY)
}

/// An extent, which a body of low rank fixes at 1.
pub(crate) fn extent(nest: &Nest, axis: Axis) -> Size {
    match (nest.body.rank, axis) {
        (0, _) | (1, Axis::Row) => Size::Fixed(1),
        _ => Size::Extent(axis),
    }
}

/// A nest's values at one place, each computed when it is first asked for.
///
/// Values that vary along columns are `width` wide, and the rest are scalars. Reductions and
/// products are not computed here: the template [`Values::set`]s them. A clone made inside a
/// block sees what was computed outside it, which is how values are hoisted.
#[derive(Clone)]
pub(crate) struct Values<'k> {
    operands: Operands<'k>,
    pub row: Val<'k>,
    pub col: Val<'k>,
    pub width: usize,
    known: HashMap<ValueId, Val<'k>>,
}

impl<'k> Values<'k> {
    /// Moves values that do not yet depend on the row to this one.
    pub fn in_row(&self, row: Val<'k>) -> Self {
        Self {
            row,
            ..self.clone()
        }
    }

    /// Moves values that do not yet depend on the column to these.
    pub fn in_cols(&self, col: Val<'k>, width: usize) -> Self {
        Self {
            col,
            width,
            ..self.clone()
        }
    }

    /// Takes over all that `other` has computed.
    pub fn learn(&mut self, other: &Self) {
        self.known.extend(&other.known);
    }

    /// Supplies a value that the template computes itself.
    pub fn set(&mut self, id: ValueId, value: Val<'k>) {
        self.known.insert(id, value);
    }

    /// A value, computed here unless it is known.
    pub fn get(&mut self, id: ValueId) -> Val<'k> {
        if let Some(&value) = self.known.get(&id) {
            return value;
        }
        let Operands { k, nest } = self.operands;
        let value = match nest.body[id].op {
            Op::Load(array) => self.load(array, self.operands.element(array, self.row, self.col)),
            Op::Gather {
                array,
                offset,
                guard,
            } => {
                let (offset, guard) = (self.get(offset), guard.map(|guard| self.get(guard)));
                self.gather(array, offset, guard)
            }
            Op::Check { holds, code, array } => {
                let (holds, code) = (self.get(holds), self.get(code));
                let all = masks(holds, 1)
                    .into_iter()
                    .fold(k.always(), |all, each| all & each);
                k.when(!all, || self.operands.start(array).store(code));
                holds
            }
            Op::Constant(number) => k.number(number),
            Op::Input(input) => k.input(&nest.inputs[input].1, input, nest.body[id].elem),
            Op::Position(axis) => self.position(axis),
            Op::Unary(op, a) => self.get(a).unary(op),
            Op::Binary(op, a, b) => self.get(a).binary(op, self.get(b)),
            Op::Select(mask, a, b) => self.get(mask).select(self.get(a), self.get(b)),
            Op::Cast(to, a) => self.get(a).cast(to),
            Op::Reduce { .. }
            | Op::Product { .. }
            | Op::Entry(_)
            | Op::Dot { .. }
            | Op::Panel(..)
            | Op::Line(_)
            | Op::Scores { .. }
            | Op::Weighted { .. }
            | Op::Along(..) => {
                panic!("the template has not set {id:?}")
            }
        };
        self.set(id, value);
        value
    }

    /// The `u64` index along an axis.
    pub fn position(&self, axis: Axis) -> Val<'k> {
        match axis {
            Axis::Row => self.row.count_up(1),
            Axis::Col if self.operands.k.target().is_cpu() => self.col.count_up(self.width),
            Axis::Col => {
                // With the alignment in sight, what depends on the leading bits is computed only once.
                let bits = self.width.trailing_zeros() as usize;
                ((self.col >> bits) << bits).count_up(self.width)
            }
        }
    }

    /// Computes now, of what `roots` need, every value that passes `wanted` and awaits no
    /// reduction or product.
    fn prepare(&mut self, roots: &[ValueId], wanted: impl Fn(ValueId) -> bool) {
        let body = &self.operands.nest.body;
        let computed = |id: ValueId| {
            !matches!(
                body[id].op,
                Op::Reduce { .. }
                    | Op::Product { .. }
                    | Op::Dot { .. }
                    | Op::Along(..)
                    | Op::Panel(..)
                    | Op::Line(_)
                    | Op::Scores { .. }
                    | Op::Weighted { .. }
            )
        };
        let ids = (0..body.values.len()).map(ValueId);
        let mut needed = vec![false; body.values.len()];
        roots.iter().for_each(|root| needed[root.0] = true);
        for id in ids.clone().rev() {
            if needed[id.0] && computed(id) && !self.known.contains_key(&id) {
                body[id]
                    .op
                    .operands()
                    .iter()
                    .for_each(|operand| needed[operand.0] = true);
            }
        }
        let mut ready = Vec::<bool>::new();
        for id in ids {
            let operands_ready = body[id]
                .op
                .operands()
                .iter()
                .all(|operand| ready[operand.0]);
            ready.push(self.known.contains_key(&id) || (computed(id) && operands_ready));
            if needed[id.0] && ready[id.0] && wanted(id) {
                self.get(id);
            }
        }
    }

    /// Hoists the values of one level, and the uniform ones, that `roots` need.
    pub fn hoist(&mut self, roots: &[ValueId], level: Level) {
        let body = &self.operands.nest.body;
        self.prepare(roots, |id| body[id].level.join(level) == level);
    }

    /// Issues the loads that `roots` need, ahead of any arithmetic or store.
    pub fn fetch(&mut self, roots: &[ValueId]) {
        let body = &self.operands.nest.body;
        self.prepare(roots, |id| {
            matches!(body[id].op, Op::Load(_) | Op::Gather { .. })
        });
    }

    /// [`Values::fetch`], for the loads of one level alone.
    pub fn fetch_at(&mut self, roots: &[ValueId], level: Level) {
        let body = &self.operands.nest.body;
        self.prepare(roots, |id| {
            body[id].level == level && matches!(body[id].op, Op::Load(_))
        });
    }

    /// The place of each of these columns in an array, moved on by a vector of offsets.
    fn places(&self, array: usize, offsets: Val<'k>) -> Vec<Ptr<'k>> {
        let place = |(n, offset): (usize, Val<'k>)| {
            let element = self.operands.element(array, self.row, self.col + n);
            element.at(offset.convert(INDEX))
        };
        offsets
            .elements()
            .into_iter()
            .enumerate()
            .map(place)
            .collect()
    }

    fn gather(&self, array: usize, offset: Val<'k>, guard: Option<Val<'k>>) -> Val<'k> {
        let ArrayType { elem, level, .. } = self.operands.nest.body.arrays[array];
        let k = self.operands.k;
        // Masks are moved as integers, since a vector of them has no portable elements.
        let held = if elem == Elem::Bool {
            Elem::U32
        } else {
            elem.compute()
        };
        let guards = guard.map(|guard| masks(guard, self.width));
        let read = |n: usize, width: usize, load: &dyn Fn() -> Val<'k>| {
            let load = || {
                if elem == Elem::Bool {
                    load().cast(held)
                } else {
                    load()
                }
            };
            let Some(guards) = &guards else {
                return load();
            };
            let value = k.var("gathered", k.constant(Ty::new(held, width), 0.0));
            k.when(guards[n], || value.set(load()));
            value.get()
        };
        let value = match self.places(array, offset)[..] {
            [place] => {
                let width = if level.varies(Axis::Col) {
                    self.width
                } else {
                    1
                };
                read(0, width, &|| self.load(array, place))
            }
            ref places => {
                let each = |(n, place): (usize, &Ptr<'k>)| read(n, 1, &|| place.load(1));
                Val::pack(&places.iter().enumerate().map(each).collect::<Vec<_>>())
            }
        };
        if elem == Elem::Bool {
            value.ne(0)
        } else {
            value
        }
    }

    /// Reads these columns of an array, the first of which is at `place`.
    fn load(&self, array: usize, place: Ptr<'k>) -> Val<'k> {
        let ArrayType { level, unit, .. } = self.operands.nest.body.arrays[array];
        if !level.varies(Axis::Col) {
            place.load(1)
        } else if unit == Some(Axis::Col) {
            place.load(self.width)
        } else {
            place.gather(self.width, self.operands.stride(array, Axis::Col))
        }
    }

    /// Writes a store's value here. Whatever reads the same array must be computed first.
    pub fn write(&mut self, store: Store) {
        let (k, value) = (self.operands.k, self.get(store.value));
        let places = match store.offset.map(|offset| self.get(offset)) {
            Some(offset) => self.places(store.array, offset),
            None => vec![self.operands.element(store.array, self.row, self.col)],
        };
        let guards = store.guard.map(|guard| masks(self.get(guard), self.width));
        let guard = |n: usize| guards.as_ref().map_or(k.always(), |all| all[n]);
        if let [place] = places[..] {
            return k.when(guard(0), || self.write_at(store.array, place, value));
        }
        let value = value.splat(self.width);
        let each = match value.ty().elem {
            Elem::Bool => masks(value, self.width),
            _ => value.elements(),
        };
        for (n, (place, one)) in places.into_iter().zip(each).enumerate() {
            k.when(guard(n), || place.store(one));
        }
    }

    /// Calls `update` with the one element that a store reaches here, where its guard holds.
    pub fn reach(&mut self, store: Store, update: impl FnOnce(Ptr<'k>)) {
        let (k, offset) = (
            self.operands.k,
            self.get(store.offset.expect("it is a scatter")),
        );
        let (place, guard) = (
            self.places(store.array, offset)[0],
            store.guard.map(|guard| self.get(guard)),
        );
        k.when(guard.unwrap_or(k.always()), || update(place));
    }

    /// Writes these columns of an array, the first of which is at `place`.
    fn write_at(&self, array: usize, place: Ptr<'k>, value: Val<'k>) {
        let ArrayType { level, unit, .. } = self.operands.nest.body.arrays[array];
        if !level.varies(Axis::Col) {
            place.store(value);
        } else if unit == Some(Axis::Col) {
            place.store(value.splat(self.width));
        } else {
            place.scatter(
                value.splat(self.width),
                self.operands.stride(array, Axis::Col),
            );
        }
    }

    /// Computes and then writes every store of a level.
    pub fn write_all(&mut self, level: Level) {
        self.write_some(&Vec::from_iter(self.operands.nest.body.stores_at(level)));
    }

    /// Computes and then writes these stores.
    pub fn write_some(&mut self, stores: &[Store]) {
        stores
            .iter()
            .copied()
            .flat_map(Store::operands)
            .for_each(|id| _ = self.get(id));
        stores.iter().for_each(|&store| self.write(store));
    }
}
