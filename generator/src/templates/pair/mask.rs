//! Masks on the indices, and what bounds on those tell of a whole tile.

use std::collections::HashMap;

use super::Formula;
use crate::kernel::ir::{Builder, INDEX, Val};
use crate::plan::nest::{Axis, Body, Level, Op, ValueId};
use crate::program::Reduction;
use crate::templates::values::Values;
use crate::{Binary, Elem, Unary};

/// An integer is bounded only while it is below this in magnitude, where no type wraps.
const LIMIT: usize = 1 << 31;

/// The first and last row, and the first and last column.
pub(super) type Block<'k> = [[Val<'k>; 2]; 2];

/// A `select` whose mask follows from the indices alone, and which gives a uniform value on one side.
#[derive(Clone, Copy)]
pub(super) struct Mask<'k> {
    pub condition: ValueId,
    /// The condition's value in the cells that count.
    pub counts_if: bool,
    /// Whether the other cells change no result.
    pub skips: Val<'k>,
}

/// Whether a value is uniform in a way that the IR's validator can see, so that it may bound a loop
/// that has barriers.
fn is_steady(body: &Body, id: ValueId) -> bool {
    let sources = body.sources([id]);
    let mut values = body
        .values
        .iter()
        .zip(sources)
        .filter(|(_, is_used)| *is_used);
    values.all(|(value, _)| {
        value.level == Level::Uniform
            && match value.op {
                Op::Constant(_)
                | Op::Input(_)
                | Op::Unary(Unary::Neg | Unary::Not | Unary::Log, _) => true,
                Op::Load(array) => !body.arrays[array].elem.is_half(),
                Op::Cast(to, _) => !to.is_half(),
                Op::Binary(op, ..) => {
                    op.compares()
                        || matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
                }
                _ => false,
            }
    })
}

/// The mask of a `select`, that mask's value where cells count, and what the others are filled with.
fn selection(body: &Body, id: ValueId) -> Option<(ValueId, bool, ValueId)> {
    let Op::Select(mask, then, otherwise) = body[id].op else {
        return None;
    };
    let mut sources = body.values.iter().zip(body.sources([mask]));
    let is_placed = sources.any(|(value, is_used)| is_used && value.op == Op::Position(Axis::Col));
    let mut sides = [(mask, true, otherwise), (mask, false, then)].into_iter();
    sides.find(|&(.., fill)| is_placed && is_steady(body, fill))
}

impl<'k> Mask<'k> {
    pub fn of(k: &'k Builder, formula: Formula<'_>, uniform: &mut Values<'k>) -> Option<Self> {
        let (body, mut found) = (formula.body, None);
        let mut skips = k.always();
        for (sink, terms) in body.sinks() {
            let (terms, identity) = match (formula.running, body[sink].op) {
                (Some(running), _) if running.exponential == terms => {
                    (running.scores, f64::NEG_INFINITY)
                }
                (
                    _,
                    Op::Reduce {
                        op: Reduction::Min | Reduction::ArgMin,
                        ..
                    },
                ) => (terms, f64::INFINITY),
                (
                    _,
                    Op::Reduce {
                        op: Reduction::Max | Reduction::ArgMax,
                        ..
                    },
                ) => (terms, f64::NEG_INFINITY),
                _ => (terms, 0.0),
            };
            skips = match selection(body, terms) {
                Some((mask, side, fill)) if *found.get_or_insert((mask, side)) == (mask, side) => {
                    skips & uniform.get(fill).eq(identity)
                }
                _ => k.constant(Elem::Bool, 0.0),
            };
        }
        if let Some(second) = formula.second {
            let is_finite = second.is_finite.filter(|&id| is_steady(body, id));
            skips = skips & is_finite.map_or(k.constant(Elem::Bool, 0.0), |id| uniform.get(id));
        }
        // A mask that spares no tile still need not be evaluated in those where all cells count.
        let sources = body.sources(formula.terms());
        let mut used = (0..body.values.len())
            .filter(|&at| sources[at])
            .map(ValueId);
        let any = || {
            used.find_map(|id| selection(body, id))
                .map(|(mask, side, _)| (mask, side))
        };
        found.or_else(any).map(|(condition, counts_if)| Self {
            condition,
            counts_if,
            skips,
        })
    }

    /// Whether some of a block's cells may count, and whether all of them do.
    pub fn over(self, body: &Body, uniform: &Values<'k>, block: Block<'k>) -> [Val<'k>; 2] {
        let mut bounds = Bounds {
            k: self.skips.builder(),
            body,
            uniform: uniform.clone(),
            block,
            masks: HashMap::new(),
            integers: HashMap::new(),
        };
        let [may, must] = bounds.mask(self.condition);
        if self.counts_if {
            [may, must]
        } else {
            [!must, !may]
        }
    }
}

/// The least and greatest value of an integer, which mean something only where `holds` does.
#[derive(Clone, Copy)]
struct Interval<'k> {
    ends: [Val<'k>; 2],
    holds: Val<'k>,
}

/// Interval arithmetic over a block.
struct Bounds<'a, 'k> {
    k: &'k Builder,
    body: &'a Body,
    uniform: Values<'k>,
    block: Block<'k>,
    masks: HashMap<ValueId, [Val<'k>; 2]>,
    integers: HashMap<ValueId, Option<Interval<'k>>>,
}

impl<'k> Bounds<'_, 'k> {
    /// Whether a mask may hold somewhere, and whether it must hold everywhere.
    fn mask(&mut self, id: ValueId) -> [Val<'k>; 2] {
        if let Some(&known) = self.masks.get(&id) {
            return known;
        }
        let unknown = [1.0, 0.0].map(|value| self.k.constant(Elem::Bool, value));
        let bounds = match self.body[id].op {
            _ if is_steady(self.body, id) => [self.uniform.get(id); 2],
            Op::Unary(Unary::Not, a) => {
                let [may, must] = self.mask(a);
                [!must, !may]
            }
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) => {
                let (a, b) = (self.mask(a), self.mask(b));
                [0, 1].map(|n| {
                    if op == Binary::And {
                        a[n] & b[n]
                    } else {
                        a[n] | b[n]
                    }
                })
            }
            Op::Binary(op, a, b) if op.compares() => {
                let sides = self.integer(a).zip(self.integer(b));
                sides.map_or(unknown, |(a, b)| compared(op, a, b))
            }
            _ => unknown,
        };
        self.masks.insert(id, bounds);
        bounds
    }

    fn integer(&mut self, id: ValueId) -> Option<Interval<'k>> {
        if let Some(&known) = self.integers.get(&id) {
            return known;
        }
        let elem = self.body[id].elem;
        let is_integer = !elem.is_float() && elem != Elem::Bool;
        let interval =
            is_integer
                .then(|| self.unchecked(id))
                .flatten()
                .map(|Interval { ends, holds }| {
                    let least = if elem.is_signed() {
                        1.0 - LIMIT as f64
                    } else {
                        0.0
                    };
                    let holds = holds & ends[0].ge(least) & ends[1].lt(LIMIT);
                    let ends = ends.map(|end| holds.select(end, 0));
                    Interval { ends, holds }
                });
        self.integers.insert(id, interval);
        interval
    }

    /// The bounds that an integer has unless it wraps.
    fn unchecked(&mut self, id: ValueId) -> Option<Interval<'k>> {
        let (always, larger) = (self.k.always(), |a: Val<'k>, b: Val<'k>| {
            a.gt(b).select(a, b)
        });
        let (ends, holds) = match self.body[id].op {
            _ if is_steady(self.body, id) => ([self.uniform.get(id).cast(INDEX); 2], always),
            Op::Position(axis) => (
                self.block[axis as usize].map(|end| end.convert(INDEX)),
                always,
            ),
            Op::Cast(_, a) => return self.integer(a),
            Op::Unary(op @ (Unary::Neg | Unary::Abs), a) => {
                let Interval {
                    ends: [low, high],
                    holds,
                } = self.integer(a)?;
                let magnitudes = [
                    larger(larger(low, -high), self.k.index(0)),
                    larger(-low, high),
                ];
                (
                    if op == Unary::Neg {
                        [-high, -low]
                    } else {
                        magnitudes
                    },
                    holds,
                )
            }
            Op::Binary(op, a, b) => {
                let (a, b) = (self.integer(a)?, self.integer(b)?);
                let ([low, high], [least, most], holds) = (a.ends, b.ends, a.holds & b.holds);
                match op {
                    Binary::Add => ([low + least, high + most], holds),
                    Binary::Sub => ([low - most, high - least], holds),
                    Binary::Mul => ([low * least, high * most], holds & low.ge(0) & least.ge(0)),
                    Binary::Div => {
                        let [least_divisor, most] =
                            [least, most].map(|end| larger(end, self.k.index(1)));
                        (
                            [low / most, high / least_divisor],
                            holds & low.ge(0) & least.gt(0),
                        )
                    }
                    Binary::Min => ([low.at_most(least), high.at_most(most)], holds),
                    Binary::Max => ([larger(low, least), larger(high, most)], holds),
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(Interval { ends, holds })
    }
}

fn compared<'k>(op: Binary, a: Interval<'k>, b: Interval<'k>) -> [Val<'k>; 2] {
    let ([low, high], [least, most], holds) = (a.ends, b.ends, a.holds & b.holds);
    let (meet, are_one) = (low.le(most) & least.le(high), high.le(least) & most.le(low));
    let [may, must] = match op {
        Binary::Lt => [low.lt(most), high.lt(least)],
        Binary::Le => [low.le(most), high.le(least)],
        Binary::Gt => [high.gt(least), low.gt(most)],
        Binary::Ge => [high.ge(least), low.ge(most)],
        Binary::Eq => [meet, are_one],
        _ => [!are_one, !meet],
    };
    [may | !holds, must & holds]
}
