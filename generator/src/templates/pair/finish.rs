//! What becomes of a row once it is reduced, and how the groups that split it combine their parts.

use super::Formula;
use super::totals::rescaling;
use crate::kernel::ir::{Builder, INDEX, Ptr, Unroll, Val};
use crate::kernel::routine::{Kernel, Scratch, Size};
use crate::plan::nest::{Axis, Level, Store, ValueId};
use crate::templates::Job;
use crate::templates::sweep::accumulate::Partial;
use crate::templates::values::is_finite;
use crate::templates::values::{Operands, Values};
use crate::{Binary, Elem};

/// The lanes in a group of the kernel that combines the parts.
const LANES: usize = 64;

/// All that a lane has of one row.
pub(super) struct Row<'k> {
    pub index: Val<'k>,
    /// Whether it exists.
    pub live: Val<'k>,
    /// Whether this lane writes what the row has once.
    pub leads: Val<'k>,
    /// One for each reduction.
    pub states: Vec<Partial<'k>>,
    /// Runs of the second product's sums, each with its first column.
    pub runs: Vec<(Val<'k>, Val<'k>)>,
}

impl<'k> Row<'k> {
    /// Computes and writes all that follows from the row's reductions.
    pub fn write(&self, formula: Formula<'_>, uniform: &Values<'k>) {
        let (k, body, reducers) = (self.index.builder(), formula.body, formula.reducers());
        let awaits = body.awaits_sweep();
        // The exponential of an infinity less itself is NaN, unless the formula guards against that.
        let strict = formula
            .running
            .filter(|running| running.shift == running.greatest);
        let greatest =
            strict.and_then(|running| reducers.iter().position(|it| it.id == running.greatest));
        let is_sound = greatest.map_or(k.always(), |at| is_finite(self.states[at].value));
        let checked = |terms: ValueId, sum: Val<'k>| match awaits[terms.0] {
            true => is_sound.select(sum, f64::NAN),
            false => sum,
        };
        k.when(self.live, || {
            let mut at = uniform.in_row(self.index);
            for (reducer, state) in reducers.iter().zip(&self.states) {
                at.set(reducer.id, checked(reducer.operand, state.result()));
            }
            at.hoist(
                &Vec::from_iter(body.stores_at(Level::Cell).flat_map(Store::operands)),
                Level::Row,
            );
            for (second, &(col, sums)) in formula.second.iter().cycle().zip(&self.runs) {
                k.when(col.lt(second.breadth), || {
                    let mut cells = at.in_cols(col, sums.ty().width);
                    cells.set(second.id, checked(second.weights, sums));
                    cells.write_all(Level::Cell);
                });
            }
            k.when(self.leads, || at.write_all(Level::Row));
        });
    }
}

/// The scratch that holds what each of several groups has found of the same rows.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    pub formula: Formula<'a>,
    pub splits: usize,
}

impl Parts<'_> {
    /// The type of each buffer, and its elements for one part of a row: each reduction's value and any
    /// index, and then the second product's sums.
    fn buffers(self) -> Vec<(Elem, usize)> {
        let reducers = self.formula.reducers().into_iter();
        let states =
            reducers.flat_map(|it| [Some((it.elem, 1)), it.has_index().then_some((Elem::U64, 1))]);
        let sums = self
            .formula
            .second
            .map(|it| (self.formula.body[it.id].elem, it.breadth));
        states.chain([sums]).flatten().collect()
    }

    pub fn scratch(self) -> Vec<Scratch> {
        let scratch = |(elem, len): (Elem, usize)| Scratch {
            elem,
            len: Size::Extent(Axis::Row).times(self.splits * len),
        };
        self.buffers().into_iter().map(scratch).collect()
    }

    /// Where one part of a row starts in each buffer.
    fn places<'k>(self, k: &'k Builder, row: Val<'k>, part: Val<'k>) -> Vec<Ptr<'k>> {
        let line = part * k.extent(Axis::Row) + row;
        let place =
            |(at, (elem, len)): (usize, (Elem, usize))| k.scratch("parts", at, elem).at(line * len);
        self.buffers().into_iter().enumerate().map(place).collect()
    }

    pub fn store<'k>(self, row: &Row<'k>, part: Val<'k>) {
        let k = part.builder();
        k.when(row.live, || {
            let places = self.places(k, row.index, part);
            k.when(row.leads, || {
                let states = row
                    .states
                    .iter()
                    .flat_map(|state| [Some(state.value), state.index]);
                states
                    .flatten()
                    .zip(&places)
                    .for_each(|(value, place)| place.store(value));
            });
            for &(col, sums) in &row.runs {
                k.when(col.lt(self.formula.breadth()), || {
                    places[places.len() - 1].at(col).store(sums)
                });
            }
        });
    }

    /// The kernel in which a lane combines the parts of one row, or of one of its sums, in order.
    pub fn kernel(self, job: Job<'_>) -> Kernel {
        let (formula, k) = (self.formula, &job.kernel("finish", LANES));
        let (reducers, awaits, across) = (
            formula.reducers(),
            formula.body.awaits_sweep(),
            formula.breadth().max(1),
        );
        k.overlap_launches();
        let number = k.group_id().convert(INDEX) * LANES + k.lane();
        let (index, col) = (
            (number / across).named("row"),
            (number % across).named("col"),
        );
        k.when(index.lt(k.extent(Axis::Row)), || {
            let read = |part| {
                let mut places = self.places(k, index, part).into_iter();
                let mut next = || places.next().expect("it has a buffer");
                let states = Vec::from_iter(reducers.iter().map(|reducer| Partial {
                    value: next().load(1),
                    index: reducer.has_index().then(|| next().load(1)),
                }));
                (states, formula.second.map(|_| next().at(col).load(1)))
            };
            let for_parts = |body: &dyn Fn(_)| {
                k.for_unrolled("part", k.int(0)..k.int(self.splits), 1, Unroll::By(4), body)
            };
            let greatest = formula.running.map(|running| {
                let at = reducers
                    .iter()
                    .position(|it| it.id == running.greatest)
                    .expect("it is a reduction");
                let greatest = k.var("greatest", reducers[at].identity(k, 1).value);
                for_parts(&|part| {
                    greatest.set(greatest.get().binary(Binary::Max, read(part).0[at].value))
                });
                (at, greatest.get())
            });
            let totals = Vec::from_iter(reducers.iter().map(|reducer| {
                let first = reducer.identity(k, 1);
                (
                    k.var("total", first.value),
                    first.index.map(|index| k.var("found", index)),
                )
            }));
            let sum = formula
                .second
                .map(|it| k.var("sum", k.constant(formula.body[it.id].elem, 0.0)));
            let current = |at: usize| Partial {
                value: totals[at].0.get(),
                index: totals[at].1.map(|index| index.get()),
            };
            for_parts(&|part| {
                let (states, part_sum) = read(part);
                let factor =
                    greatest.map(|(at, greatest)| rescaling(states[at].value, greatest, false));
                let scaled = |terms: ValueId, value| {
                    factor
                        .filter(|_| awaits[terms.0])
                        .map_or(value, |factor| factor * value)
                };
                for (at, (reducer, state)) in reducers.iter().zip(&states).enumerate() {
                    let value = scaled(reducer.operand, state.value);
                    let merged = reducer.merge(current(at), Partial { value, ..*state });
                    totals[at].0.set(merged.value);
                    totals[at]
                        .1
                        .zip(merged.index)
                        .inspect(|(found, index)| found.set(*index));
                }
                if let (Some(second), Some(sum), Some(part)) = (formula.second, sum, part_sum) {
                    sum.set(sum.get() + scaled(second.weights, part));
                }
            });
            let row = Row {
                index,
                live: k.always(),
                leads: col.eq(0),
                states: (0..reducers.len()).map(current).collect(),
                runs: sum.iter().map(|sum| (col, sum.get())).collect(),
            };
            row.write(formula, &Operands { k, nest: job.nest }.uniform());
        });
        k.finish(Size::Extent(Axis::Row).times(across).div_ceil(LANES))
    }
}
