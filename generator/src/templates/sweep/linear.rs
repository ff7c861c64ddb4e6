//! Evaluates a body at many places whose indices differ by constants, and shares all that is equal.
//!
//! Arithmetic on 64-bit integers is kept as sums of multiples, which wrap as the values do. Equal
//! sums then become the same value of the kernel, so `X[y + r]` is loaded once for each `y + r`.

use std::collections::{BTreeMap, HashMap};

use super::pace::Paces;
use crate::kernel::ir::{Builder, INDEX, Ptr, Ty, Val};
use crate::plan::nest::{Axis, Merged, Op, Store, ValueId};
use crate::templates::values::{Operands, Values};
use crate::{Binary, Elem, Number};

/// A constant plus multiples of `u64` values, which are listed by their serials.
#[derive(Clone, Default)]
pub(super) struct Sum<'k> {
    terms: BTreeMap<usize, (Val<'k>, u64)>,
    constant: u64,
}

impl<'k> Sum<'k> {
    pub fn of(value: Val<'k>) -> Self {
        let value = value.convert(Elem::U64);
        match value.known() {
            Some(known) => Self::default().plus_constant(known as u64),
            None => Self {
                terms: [(value.serial(), (value, 1))].into(),
                constant: 0,
            },
        }
    }

    pub fn plus_constant(&self, constant: u64) -> Self {
        Self {
            constant: self.constant.wrapping_add(constant),
            ..self.clone()
        }
    }

    /// Itself plus a multiple of another.
    fn plus(mut self, other: &Self, factor: u64) -> Self {
        for (&serial, &(value, multiple)) in &other.terms {
            let own = &mut self.terms.entry(serial).or_insert((value, 0)).1;
            *own = own.wrapping_add(multiple.wrapping_mul(factor));
        }
        self.plus_constant(other.constant.wrapping_mul(factor))
    }

    fn times(&self, other: &Self, k: &'k Builder) -> Self {
        if other.terms.is_empty() {
            return Self::default().plus(self, other.constant);
        } else if self.terms.is_empty() {
            return other.times(self, k);
        }
        let factor = other.value(k);
        let add = |sum: Self, &(value, multiple): &(Val<'k>, u64)| {
            sum.plus(&Self::of(value * factor), multiple)
        };
        self.terms
            .values()
            .fold(Self::default().plus(&Self::of(factor), self.constant), add)
    }

    /// The latest values come first, so that places share all but the last additions.
    pub fn value(&self, k: &'k Builder) -> Val<'k> {
        let number = |bits| {
            k.number(Number {
                elem: Elem::U64,
                bits,
            })
        };
        let terms = self
            .terms
            .values()
            .rev()
            .map(|&(value, multiple)| value * number(multiple));
        terms.fold(number(0), |sum, term| sum + term) + number(self.constant)
    }
}

#[derive(Clone)]
enum Known<'k> {
    Sum(Sum<'k>),
    Value(Val<'k>),
}

/// The values at one place.
#[derive(Clone)]
pub(super) struct Place<'k> {
    /// Its row and its column.
    positions: [Sum<'k>; 2],
    known: HashMap<ValueId, Known<'k>>,
}

impl<'k> Place<'k> {
    pub fn set(&mut self, id: ValueId, value: Val<'k>) {
        self.known.insert(id, Known::Value(value));
    }
}

/// What the places of one block of a kernel share.
pub(super) struct Block<'k> {
    operands: Operands<'k>,
    merged: &'k Merged,
    /// The results that a place stands for, and which values then are vectors, if it is several.
    width: usize,
    paces: Option<&'k Paces<'k>>,
    /// Loads and checks, by their array, their row and column, and their operands. A vector has its array twice.
    effects: HashMap<(Vec<usize>, Vec<usize>), Val<'k>>,
}

impl<'k> Block<'k> {
    pub fn new(operands: Operands<'k>, width: usize, paces: Option<&'k Paces<'k>>) -> Self {
        let merged = operands
            .nest
            .body
            .merged
            .as_ref()
            .expect("it has separate indices");
        Self {
            operands,
            merged,
            width,
            paces,
            effects: HashMap::new(),
        }
    }

    /// The place with these values of each axis's indices. An axis with none is not used there.
    pub fn place(&self, indices: [&[Sum<'k>]; 2], extents: &[Vec<Val<'k>>; 2]) -> Place<'k> {
        let (k, mut known) = (self.operands.k, HashMap::new());
        let positions = [0, 1].map(|axis| {
            let mut position = Sum::default();
            for ((index, own), &extent) in self.merged.indices[axis]
                .iter()
                .zip(indices[axis])
                .zip(&extents[axis])
            {
                position = position.times(&Sum::of(extent), k).plus(own, 1);
                known.extend(index.value.map(|id| (id, Known::Sum(own.clone()))));
            }
            position
        });
        Place { positions, known }
    }

    pub fn get(&mut self, place: &mut Place<'k>, id: ValueId) -> Val<'k> {
        match self.evaluate(place, id) {
            Known::Sum(sum) => sum
                .value(self.operands.k)
                .convert(self.operands.nest.body[id].elem),
            Known::Value(value) => value,
        }
    }

    fn sum(&mut self, place: &mut Place<'k>, id: ValueId) -> Sum<'k> {
        match self.evaluate(place, id) {
            Known::Sum(sum) => sum,
            Known::Value(value) => Sum::of(value),
        }
    }

    /// A place's values with these known, as one of the arrays sees it.
    pub fn values(
        &mut self,
        place: &mut Place<'k>,
        array: Option<usize>,
        known: &[ValueId],
    ) -> Values<'k> {
        let k = self.operands.k;
        let [row, col] =
            [0, 1].map(
                |axis| match array.is_some_and(|array| self.merged.is_still[array][axis]) {
                    true => k.index(0),
                    false => place.positions[axis].value(k).convert(INDEX),
                },
            );
        let mut values = self.operands.at(row, col, 1);
        known
            .iter()
            .for_each(|&id| values.set(id, self.get(place, id)));
        values
    }

    /// The first element that an access reaches here.
    pub fn element(
        &mut self,
        place: &mut Place<'k>,
        array: usize,
        offset: Option<ValueId>,
    ) -> Ptr<'k> {
        let Values { row, col, .. } = self.values(place, Some(array), &[]);
        let element = self.operands.element(array, row, col);
        offset.map_or(element, |offset| {
            element.at(self.get(place, offset).convert(INDEX))
        })
    }

    fn load_vector(&mut self, place: &mut Place<'k>, id: ValueId, array: usize) -> Val<'k> {
        let (k, value) = (self.operands.k, self.operands.nest.body[id]);
        let (operands, width) = (value.op.operands(), self.width);
        let (first, guard) = (
            self.element(place, array, operands.first().copied()),
            operands.get(1).map(|&id| self.get(place, id)),
        );
        let key = (
            vec![array; 2],
            [first.serial()]
                .into_iter()
                .chain(guard.map(Val::serial))
                .collect(),
        );
        *self.effects.entry(key).or_insert_with(|| {
            let Some(guard) = guard else {
                return first.load(width);
            };
            let elements = k.var("gathered", k.constant(Ty::new(value.elem, width), 0.0));
            k.when(guard, || elements.set(first.load(width)));
            elements.get()
        })
    }

    /// Issues the gathers that have no guard.
    pub fn fetch(&mut self, place: &mut Place<'k>) {
        let body = &self.operands.nest.body;
        for id in (0..body.values.len()).map(ValueId) {
            if let Op::Gather { guard: None, .. } = body[id].op {
                self.evaluate(place, id);
            }
        }
    }

    /// What [`Values::write`] needs for a store.
    pub fn prepare(&mut self, place: &mut Place<'k>, store: Store) -> Values<'k> {
        self.values(place, Some(store.array), &Vec::from_iter(store.operands()))
    }

    fn evaluate(&mut self, place: &mut Place<'k>, id: ValueId) -> Known<'k> {
        if let Some(known) = place.known.get(&id) {
            return known.clone();
        }
        let (k, body) = (self.operands.k, &self.operands.nest.body);
        let is_long = |id: ValueId| matches!(body[id].elem, Elem::I64 | Elem::U64);
        let known = match body[id].op {
            Op::Position(axis) => {
                Known::Sum(place.positions[usize::from(axis == Axis::Col)].clone())
            }
            Op::Cast(_, a) if is_long(id) && is_long(a) => Known::Sum(self.sum(place, a)),
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul), a, b) if is_long(id) => {
                let (a, b) = (self.sum(place, a), self.sum(place, b));
                Known::Sum(match op {
                    Binary::Add => a.plus(&b, 1),
                    Binary::Sub => a.plus(&b, u64::MAX),
                    _ => a.times(&b, k),
                })
            }
            Op::Load(array) | Op::Gather { array, .. }
                if self.paces.is_some_and(|it| it.is_vector(id)) =>
            {
                Known::Value(self.load_vector(place, id, array))
            }
            op => {
                let (arrays, operands) = (op.arrays(), op.operands());
                let mut values = self.operands.uniform();
                if let Some(&array) = arrays.first() {
                    values = self.values(place, Some(array), &[]);
                }
                let mut serials = vec![values.row.serial(), values.col.serial()];
                for operand in operands {
                    let value = self.get(place, operand);
                    values.set(operand, value);
                    serials.push(value.serial());
                }
                // An element that has been read with no guard needs no second load under one.
                let unguarded = match op {
                    Op::Gather {
                        guard: Some(guard), ..
                    } if body[id].elem != Elem::Bool => {
                        let key = (arrays.clone(), serials[..serials.len() - 1].to_vec());
                        self.effects
                            .get(&key)
                            .map(|&read| values.get(guard).select(read, 0))
                    }
                    _ => None,
                };
                Known::Value(match unguarded {
                    Some(value) => value,
                    None if arrays.is_empty() => values.get(id),
                    None => *self
                        .effects
                        .entry((arrays, serials))
                        .or_insert_with(|| values.get(id)),
                })
            }
        };
        place.known.insert(id, known.clone());
        known
    }
}
