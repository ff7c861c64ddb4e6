//! Reductions inside one lane.

use std::ops::Range;

use crate::kernel::ir::{Builder, Ty, Unroll, Val, Var};
use crate::plan::nest::{Axis, Body, Level, Op, ValueId};
use crate::program::Reduction;
use crate::templates::values::Values;
use crate::templates::values::is_finite;
use crate::{Binary, Elem};

/// The most terms that are added one after another. Rounding errors of one sign then stay
/// near 1e-6 in `f32`.
pub(in crate::templates) const CHAIN: usize = 128;

/// One of a body's reductions.
#[derive(Clone, Copy)]
pub(in crate::templates) struct Reducer {
    pub id: ValueId,
    pub op: Reduction,
    pub operand: ValueId,
    /// The operand's type.
    pub elem: Elem,
    pub over: Level,
    pub to: Level,
    /// The operand's factors, if it is a product that only this sum uses.
    factors: Option<[ValueId; 2]>,
}

/// The state of a reduction: a value, and for `argmin` and `argmax` where it was found.
#[derive(Clone, Copy)]
pub(in crate::templates) struct Partial<'k> {
    pub value: Val<'k>,
    pub index: Option<Val<'k>>,
}

impl<'k> Partial<'k> {
    pub fn map(self, f: impl Fn(Val<'k>) -> Val<'k>) -> Self {
        Self {
            value: f(self.value),
            index: self.index.map(f),
        }
    }

    pub fn zip(self, other: Self, f: impl Fn(Val<'k>, Val<'k>) -> Val<'k>) -> Self {
        Self {
            value: f(self.value, other.value),
            index: self.index.zip(other.index).map(|(a, b)| f(a, b)),
        }
    }

    /// The reduction's result, once this covers all its elements.
    pub fn result(self) -> Val<'k> {
        self.index.unwrap_or(self.value)
    }
}

impl Reducer {
    /// The reductions whose results have this level.
    pub fn all(body: &Body, to: Level) -> Vec<Self> {
        let reducer = |id: ValueId| {
            let Op::Reduce { op, over, value } = body[id].op else {
                unreachable!("it is a reduction")
            };
            Self {
                id,
                op,
                operand: value,
                elem: body[value].elem,
                over,
                to,
                factors: body.summed_factors(id),
            }
        };
        body.reductions(to).map(reducer).collect()
    }

    /// The sum over the depth that a product's value is. Its terms are not values of the body.
    pub fn product(body: &Body, id: ValueId) -> Self {
        Self {
            id,
            op: Reduction::Sum,
            operand: id,
            elem: body[id].elem,
            over: Level::Cell,
            to: Level::Cell,
            factors: None,
        }
    }

    /// The reductions of this level to a total.
    pub fn totals(body: &Body, over: Level) -> Vec<Self> {
        Self::all(body, Level::Uniform)
            .into_iter()
            .filter(|reducer| reducer.over == over)
            .collect()
    }

    pub fn has_index(self) -> bool {
        matches!(self.op, Reduction::ArgMin | Reduction::ArgMax)
    }

    /// The size of its [`Partial`].
    pub fn bytes(self) -> usize {
        self.elem.bytes()
            + if self.has_index() {
                Elem::U64.bytes()
            } else {
                0
            }
    }

    /// The state before any element. Infinities saturate to an integer's extremes.
    pub fn identity(self, k: &Builder, width: usize) -> Partial<'_> {
        let value = match self.op {
            Reduction::Sum => 0.0,
            Reduction::Min | Reduction::ArgMin => f64::INFINITY,
            Reduction::Max | Reduction::ArgMax => f64::NEG_INFINITY,
        };
        let index = self
            .has_index()
            .then(|| k.constant(Ty::new(Elem::U64, width), f64::INFINITY));
        Partial {
            value: k.constant(Ty::new(self.elem, width), value),
            index,
        }
    }

    /// Combines two states, in either order.
    pub fn merge<'k>(self, a: Partial<'k>, b: Partial<'k>) -> Partial<'k> {
        let plain = |op| a.zip(b, |a, b| a.binary(op, b));
        let beats = match self.op {
            Reduction::Sum => return plain(Binary::Add),
            Reduction::Min => return plain(Binary::Min),
            Reduction::Max => return plain(Binary::Max),
            Reduction::ArgMin => |a: Val<'k>, b| a.lt(b),
            Reduction::ArgMax => |a: Val<'k>, b| a.gt(b),
        };
        let earlier = b.result().lt(a.result());
        let mut wins = beats(b.value, a.value) | (b.value.eq(a.value) & earlier);
        if self.elem.is_float() {
            wins = wins | (b.value.ne(b.value) & (a.value.eq(a.value) | earlier));
        }
        b.zip(a, |b, a| wins.select(b, a))
    }

    /// Combines states pairwise.
    pub fn merge_all<'k>(self, partials: &[Partial<'k>]) -> Partial<'k> {
        match partials {
            [only] => *only,
            _ => {
                let (low, high) = partials.split_at(partials.len() / 2);
                self.merge(self.merge_all(low), self.merge_all(high))
            }
        }
    }

    /// Combines the elements of a vector state.
    pub fn fold<'k>(self, mut partial: Partial<'k>) -> Partial<'k> {
        while let half @ 1.. = partial.value.ty().width / 2 {
            partial = self.merge(
                partial.map(|all| all.slice(0, half)),
                partial.map(|all| all.slice(half, half)),
            );
        }
        partial
    }

    /// The state after the elements at one place.
    pub fn step<'k>(self, state: Partial<'k>, at: &mut Values<'k>) -> Partial<'k> {
        match self.factors {
            Some([a, b]) => Partial {
                value: at.get(a).mul_add(at.get(b), state.value),
                index: None,
            },
            None => self.merge(state, self.element(at, state.value.ty().width)),
        }
    }

    /// The state of the elements at one place alone.
    pub fn element<'k>(self, at: &mut Values<'k>, width: usize) -> Partial<'k> {
        let along = if self.to == Level::Col || self.over == Level::Row {
            Axis::Row
        } else {
            Axis::Col
        };
        let index = self.has_index().then(|| at.position(along));
        Partial {
            value: at.get(self.operand),
            index,
        }
        .map(|part| part.splat(width))
    }
}

/// A reduction in progress.
#[derive(Clone, Copy)]
pub(in crate::templates) struct Accumulator<'k> {
    pub reducer: Reducer,
    value: Var<'k>,
    index: Option<Var<'k>>,
    /// For a long sum of floats, the blocks of terms that are already settled.
    settled: Option<Var<'k>>,
}

impl<'k> Accumulator<'k> {
    /// Declares an accumulator that takes about `terms` terms.
    pub fn new(k: &'k Builder, reducer: Reducer, width: usize, terms: usize) -> Self {
        let identity = reducer.identity(k, width);
        let blocked = terms > CHAIN && reducer.op == Reduction::Sum && reducer.elem.is_float();
        Self {
            reducer,
            value: k.var("acc", identity.value),
            index: identity.index.map(|index| k.var("found", index)),
            settled: blocked.then(|| k.var("settled", identity.value)),
        }
    }

    fn state(self) -> Partial<'k> {
        Partial {
            value: self.value.get(),
            index: self.index.map(Var::get),
        }
    }

    fn replace(self, state: Partial<'k>) {
        self.value.set(state.value);
        self.index
            .zip(state.index)
            .inspect(|(variable, index)| variable.set(*index));
    }

    /// Takes in the elements at one place.
    pub fn add(self, at: &mut Values<'k>) {
        self.replace(self.reducer.step(self.state(), at));
    }

    /// Takes in the elements at one place if a scalar mask holds.
    pub fn add_if(self, live: Val<'k>, at: &mut Values<'k>) {
        let before = self.state();
        self.replace(
            self.reducer
                .step(before, at)
                .zip(before, |after, before| live.select(after, before)),
        );
    }

    /// Adds a product to a sum if a scalar mask holds.
    pub fn add_product_if(self, live: Val<'k>, [a, b]: [Val<'k>; 2]) {
        let before = self.value.get();
        self.value.set(live.select(a.mul_add(b, before), before));
    }

    pub fn merge(self, partial: Partial<'k>) {
        self.replace(self.reducer.merge(self.state(), partial));
    }

    /// Ends a block of a long sum. What rounding loses here starts the next block.
    pub fn settle(self) {
        let Some(settled) = self.settled else { return };
        let (before, block) = (settled.get(), self.value.get());
        let after = before + block;
        let lost = block - (after - before);
        self.value.set(is_finite(after).select(lost, 0));
        settled.set(after);
    }

    /// All that it has taken in.
    pub fn get(self) -> Partial<'k> {
        let state = self.state();
        Partial {
            value: self
                .settled
                .map_or(state.value, |settled| settled.get() + state.value),
            ..state
        }
    }
}

/// A loop whose every trip adds `terms` terms to these accumulators, settled in time.
pub(in crate::templates) struct BlockedLoop<'a, 'k> {
    pub accumulators: &'a [Accumulator<'k>],
    pub terms: usize,
}

impl<'k> BlockedLoop<'_, 'k> {
    pub fn run(
        self,
        name: &'static str,
        range: Range<Val<'k>>,
        step: usize,
        body: impl FnOnce(Val<'k>),
    ) {
        let k = range.start.builder();
        if self
            .accumulators
            .iter()
            .all(|accumulator| accumulator.settled.is_none())
        {
            return k.for_unrolled(name, range, step, Unroll::By(1), body);
        }
        let block = step * (CHAIN / self.terms).max(1);
        k.for_unrolled("block", range.clone(), block, Unroll::By(1), |start| {
            k.for_unrolled(
                name,
                start..(start + block).at_most(range.end),
                step,
                Unroll::By(1),
                body,
            );
            self.accumulators
                .iter()
                .for_each(|accumulator| accumulator.settle());
        });
    }
}
