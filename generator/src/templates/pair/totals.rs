//! The reductions of a lane's rows, as tile follows tile.

use std::cell::RefCell;
use std::collections::HashMap;

use super::{Formula, Grid, Share};
use crate::kernel::ir::{Builder, Effect, Ptr, Val, Var};
use crate::plan::nest::ValueId;
use crate::program::Reduction;
use crate::templates::sweep::accumulate::{Partial, Reducer};
use crate::templates::values::Values;
use crate::templates::values::is_finite;
use crate::{Binary, Elem, Unary};

/// The language's `min` or `max`, but for the sign of a zero.
pub(super) fn extreme<'k>(op: Reduction, a: Val<'k>, b: Val<'k>) -> Val<'k> {
    let (k, op) = (
        a.builder(),
        if op == Reduction::Min {
            Binary::Min
        } else {
            Binary::Max
        },
    );
    if !k.target().capabilities.nan_extremes || a.ty().elem != Elem::F32 {
        return a.binary(op, b);
    }
    let result = k.output(op.name(), Elem::F32);
    k.asm(
        format!("{}.NaN.f32 %0, %1, %2;", op.name()),
        Effect::Pure,
        &[result],
        &[a, b],
    );
    result.get()
}

/// The exponential, to about 1e-6 where it is no more than 1 and matters beside 1.
fn rough_exp(x: Val<'_>) -> Val<'_> {
    let (k, power) = (x.builder(), x * std::f64::consts::LOG2_E);
    let result = k.output("weight", Elem::F32);
    k.asm(
        "ex2.approx.ftz.f32 %0, %1;",
        Effect::Pure,
        &[result],
        &[power],
    );
    result.get()
}

/// What the exponentials are taken against, when this is the greatest cell so far.
fn shift(greatest: Val<'_>) -> Val<'_> {
    is_finite(greatest).select(greatest, 0)
}

/// What sums of exponentials are multiplied by, when the greatest cell grows.
pub(super) fn rescaling<'k>(before: Val<'k>, after: Val<'k>, is_rough: bool) -> Val<'k> {
    let gap = before.eq(after).select(
        after.builder().constant(after.ty(), 0.0),
        before - shift(after),
    );
    if is_rough {
        rough_exp(gap)
    } else {
        gap.unary(Unary::Exp)
    }
}

/// One reduction of one row.
#[derive(Clone, Copy)]
struct Total<'k> {
    value: Var<'k>,
    /// The `i32` column of an extreme. If no cell beats the identity, then the first is one.
    index: Option<Var<'k>>,
    /// What rounding has lost of a long sum.
    lost: Option<Var<'k>>,
}

/// A lane's cells in one tile.
pub(super) struct Cells<'k> {
    pub values: Grid<Values<'k>>,
    /// Each column's `i32` index.
    pub cols: Vec<Val<'k>>,
    /// Whether each exists.
    pub live: Vec<Val<'k>>,
}

pub(super) struct Totals<'a, 'k> {
    k: &'k Builder,
    formula: Formula<'a>,
    share: &'a Share<'k>,
    /// Each reduction, with its total for each row.
    all: Vec<(Reducer, Vec<Total<'k>>)>,
    is_rough: bool,
    /// Where lanes that cannot shuffle exchange values of each type.
    rooms: RefCell<HashMap<Elem, Ptr<'k>>>,
}

impl<'a, 'k> Totals<'a, 'k> {
    pub fn new(
        k: &'k Builder,
        formula: Formula<'a>,
        share: &'a Share<'k>,
        is_long: bool,
        is_rough: bool,
    ) -> Self {
        let totals = |reducer: Reducer| {
            let first = reducer.identity(k, 1).value;
            let is_blocked = is_long && reducer.op == Reduction::Sum && reducer.elem.is_float();
            let total = |_| Total {
                value: k.var("total", first),
                index: reducer.has_index().then(|| k.var("found", k.int(0))),
                lost: is_blocked.then(|| k.var("lost", first)),
            };
            (reducer, share.rows.iter().map(total).collect())
        };
        Self {
            k,
            formula,
            share,
            all: formula.reducers().into_iter().map(totals).collect(),
            is_rough,
            rooms: RefCell::default(),
        }
    }

    /// The shared memory that a group needs for each row of each lane, if its lanes cannot shuffle.
    pub fn exchanged_bytes(formula: Formula<'_>) -> usize {
        let reducers = formula.reducers().into_iter();
        let elems = reducers.flat_map(|it| [Some(it.elem), it.has_index().then_some(Elem::I32)]);
        let elems: std::collections::HashSet<_> = elems.flatten().collect();
        elems.into_iter().map(Elem::bytes).sum()
    }

    fn is_greatest(&self, id: ValueId) -> bool {
        self.formula
            .running
            .is_some_and(|running| running.greatest == id)
    }

    /// Takes in a tile, and gives the weights of the second product.
    pub fn absorb(&self, mut cells: Cells<'k>) -> Grid<Val<'k>> {
        self.follow_greatest(&mut cells);
        for (reducer, totals) in self.all.iter().filter(|(it, _)| !self.is_greatest(it.id)) {
            for (total, row) in totals.iter().zip(&mut cells.values) {
                self.add_row(*reducer, *total, row, [&cells.cols, &cells.live]);
            }
        }
        let weights = |row: &mut Vec<Values<'k>>| {
            let cells = row.iter_mut().zip(&cells.live);
            let weight = |(cell, live): (&mut Values<'k>, &Val<'k>)| {
                Some(live.select(cell.get(self.formula.second?.weights), 0))
            };
            cells.filter_map(weight).collect()
        };
        cells.values.iter_mut().map(weights).collect()
    }

    /// Raises each row's greatest cell to the tile's, rescales its sums, and takes the exponentials.
    fn follow_greatest(&self, cells: &mut Cells<'k>) {
        let Some(running) = self.formula.running else {
            return;
        };
        let awaits = self.formula.body.awaits_sweep();
        let (reducer, greatest) = self
            .all
            .iter()
            .find(|(it, _)| self.is_greatest(it.id))
            .expect("it is a reduction");
        let before = Vec::from_iter(greatest.iter().map(|total| total.value.get()));
        let own = |(row, &before): (&mut Vec<Values<'k>>, &Val<'k>)| {
            let scores = row.iter_mut().zip(&cells.live);
            let scores =
                scores.map(|(cell, live)| live.select(cell.get(running.scores), f64::NEG_INFINITY));
            let value = scores.fold(before, |a, b| extreme(Reduction::Max, a, b));
            Partial { value, index: None }
        };
        let after = self.across_team(
            *reducer,
            cells.values.iter_mut().zip(&before).map(own).collect(),
        );
        for (row, Partial { value: after, .. }) in after.into_iter().enumerate() {
            greatest[row].value.set(after);
            let (factor, shift) = (rescaling(before[row], after, self.is_rough), shift(after));
            let sums = self.all.iter().filter(|(it, _)| awaits[it.operand.0]);
            let sums = sums
                .flat_map(|(_, totals)| [Some(totals[row].value), totals[row].lost])
                .flatten();
            let is_scaled = self.formula.second.is_some_and(|it| awaits[it.weights.0]);
            for sum in sums.chain(self.share.sums[row].iter().copied().filter(|_| is_scaled)) {
                sum.set(sum.get() * factor);
            }
            for cell in &mut cells.values[row] {
                cell.set(running.shift, shift);
                if self.is_rough {
                    let exponential = rough_exp(cell.get(running.scores) - shift);
                    cell.set(running.exponential, exponential);
                }
            }
        }
    }

    fn add_row(
        &self,
        reducer: Reducer,
        total: Total<'k>,
        row: &mut [Values<'k>],
        [cols, live]: [&[Val<'k>]; 2],
    ) {
        let cells = row.iter_mut().zip(cols).zip(live);
        if let Some(index) = total.index {
            let (mut best, mut found) = (total.value.get(), index.get());
            for ((cell, &col), &live) in cells {
                let value = cell.get(reducer.operand);
                let holds = if reducer.op == Reduction::ArgMin {
                    best.le(value)
                } else {
                    best.ge(value)
                };
                let is_number = if reducer.elem.is_float() {
                    best.eq(best)
                } else {
                    self.k.always()
                };
                let wins = live & !holds & is_number;
                (best, found) = (wins.select(value, best), wins.select(col, found));
            }
            total.value.set(best);
            return index.set(found);
        }
        if reducer.op != Reduction::Sum {
            let step = |best: Val<'k>, ((cell, _), live): ((&mut Values<'k>, _), &Val<'k>)| {
                live.select(extreme(reducer.op, best, cell.get(reducer.operand)), best)
            };
            return total.value.set(cells.fold(total.value.get(), step));
        }
        let mut block = total
            .lost
            .map_or_else(|| reducer.identity(self.k, 1).value, Var::get);
        for ((cell, _), live) in cells {
            let more = reducer.step(
                Partial {
                    value: block,
                    index: None,
                },
                cell,
            );
            block = live.select(more.value, block);
        }
        let before = total.value.get();
        let after = before.binary(Binary::Add, block);
        total.value.set(after);
        if let Some(lost) = total.lost {
            lost.set(is_finite(after).select(block - (after - before), 0));
        }
    }

    /// Combines the states of the lanes that have the same rows, so that each of them has the result.
    fn across_team(&self, reducer: Reducer, mut states: Vec<Partial<'k>>) -> Vec<Partial<'k>> {
        let (k, team) = (self.k, self.share.team);
        let merge = |a: Partial<'k>, b: Partial<'k>| match reducer.op {
            Reduction::Min | Reduction::Max => a.zip(b, |a, b| extreme(reducer.op, a, b)),
            _ => reducer.merge(a, b),
        };
        if team <= k.target().shuffle_lanes {
            for bit in 0..team.ilog2() {
                for state in &mut states {
                    *state = merge(*state, state.map(|part| part.shuffle_xor(1 << bit)));
                }
            }
            return states;
        }
        let count = states.len();
        let place = |part: Val<'k>, row: usize| {
            let (elem, mut rooms) = (part.ty().elem, self.rooms.borrow_mut());
            let room = rooms
                .entry(elem)
                .or_insert_with(|| k.shared("exchange", elem, count * k.group_size()));
            room.at(row * k.group_size())
        };
        let share = |parts: Vec<Val<'k>>| -> Grid<Val<'k>> {
            k.barrier();
            parts
                .iter()
                .enumerate()
                .for_each(|(row, &part)| place(part, row).at(k.lane()).store(part));
            k.barrier();
            let first = k.lane() / team * team;
            let read = |(row, &part): (usize, &Val<'k>)| {
                (0..team)
                    .map(|n| place(part, row).at(first + n).load(1))
                    .collect()
            };
            parts.iter().enumerate().map(read).collect()
        };
        let values = share(states.iter().map(|state| state.value).collect());
        let indices = states
            .iter()
            .map(|state| state.index)
            .collect::<Option<_>>()
            .map(share);
        let merged = |row: usize| {
            let each = (0..team).map(|n| Partial {
                value: values[row][n],
                index: indices.as_ref().map(|all| all[row][n]),
            });
            each.reduce(merge).expect("a team has a lane")
        };
        (0..count).map(merged).collect()
    }

    /// For each row, the state of each reduction over all the columns that the group has swept.
    pub fn states(&self) -> Grid<Partial<'k>> {
        let mut rows = vec![Vec::new(); self.share.rows.len()];
        for (reducer, totals) in &self.all {
            let own = totals.iter().map(|total| Partial {
                value: total
                    .lost
                    .into_iter()
                    .fold(total.value.get(), |sum, lost| sum + lost.get()),
                index: total.index.map(Var::get),
            });
            let states = match self.is_greatest(reducer.id) {
                true => own.collect(),
                false => self.across_team(*reducer, own.collect()),
            };
            for (row, state) in rows.iter_mut().zip(states) {
                let index = state.index.map(|index| index.convert(Elem::U64));
                row.push(Partial { index, ..state });
            }
        }
        rows
    }
}
