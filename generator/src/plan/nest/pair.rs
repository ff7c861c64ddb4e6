//! Bodies whose cells are a formula over pairs of lines, and are reduced in one sweep.

use super::{Axis, Body, Level, Nest, Op, Refusal, ValueId};
use crate::program::Reduction;
use crate::{Binary, Unary};

/// The lengths of a body's lines. Kernels keep whole lines at hand, and are built for these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lines {
    /// That of the lines of its [`Op::Scores`].
    pub depth: usize,
    /// That of the lines of its [`Op::Weighted`], or 0.
    pub breadth: usize,
}

/// The exponentials of cells less their row's greatest. Sums of them need not wait for that: they
/// are taken against the greatest so far, and rescaled whenever it grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Running {
    /// The cells.
    pub scores: ValueId,
    /// The reduction that finds each row's greatest.
    pub greatest: ValueId,
    /// What is subtracted: either that, or that where it is finite and otherwise 0.
    pub shift: ValueId,
    /// The exponentials.
    pub exponential: ValueId,
}

impl Body {
    fn find(&self, wanted: impl Fn(Op) -> bool) -> impl Iterator<Item = ValueId> {
        (0..self.values.len())
            .map(ValueId)
            .filter(move |&id| wanted(self[id].op))
    }

    /// Its [`Op::Scores`].
    pub(crate) fn scores(&self) -> Option<ValueId> {
        self.lines?;
        self.find(|op| matches!(op, Op::Scores { .. })).next()
    }

    /// Its [`Op::Weighted`].
    pub(crate) fn weighted(&self) -> Option<ValueId> {
        self.find(|op| matches!(op, Op::Weighted { .. })).next()
    }

    /// The arrays of its [`Op::Scores`].
    pub(crate) fn line_arrays(&self) -> Option<[usize; 2]> {
        self[self.scores()?].op.arrays().try_into().ok()
    }

    /// Each value that reduces the cells of a row, with those cells.
    pub(crate) fn sinks(&self) -> impl Iterator<Item = (ValueId, ValueId)> {
        let sinks = self.find(|op| matches!(op, Op::Reduce { .. } | Op::Weighted { .. }));
        sinks.map(|id| (id, self[id].op.operands()[0]))
    }

    /// For each value, whether it is known only after a sweep of the row.
    pub(crate) fn awaits_sweep(&self) -> Vec<bool> {
        let mut awaits = Vec::<bool>::with_capacity(self.values.len());
        for value in &self.values {
            let is_sink = matches!(value.op, Op::Reduce { .. } | Op::Weighted { .. });
            awaits.push(is_sink || value.op.operands().iter().any(|id| awaits[id.0]));
        }
        awaits
    }

    /// The running state that lets all its reductions share one sweep, if they need one.
    pub(crate) fn running(&self) -> Result<Option<Running>, Refusal> {
        const LATER: Refusal =
            "it needs a reduction of pairs that the kernel before must finish first";
        let (awaits, mut running) = (self.awaits_sweep(), None);
        for (sink, terms) in self.sinks().filter(|(_, terms)| awaits[terms.0]) {
            let sums = !matches!(self[sink].op, Op::Reduce { op, .. } if op != Reduction::Sum);
            let own = self.scaled(terms, &awaits).filter(|_| sums).ok_or(LATER)?;
            if *running.get_or_insert(own) != own {
                return Err(LATER);
            }
        }
        Ok(running)
    }

    /// The exponentials that some terms are a multiple of.
    fn scaled(&self, mut terms: ValueId, awaits: &[bool]) -> Option<Running> {
        let shifted = loop {
            terms = match self[terms].op {
                Op::Binary(Binary::Mul | Binary::Div, a, b) if !awaits[b.0] => a,
                Op::Binary(Binary::Mul, a, b) if !awaits[a.0] => b,
                Op::Unary(Unary::Exp, shifted) => break shifted,
                _ => return None,
            };
        };
        let Op::Binary(Binary::Sub, scores, shift) = self[shifted].op else {
            return None;
        };
        let greatest = self.made_finite(shift).unwrap_or(shift);
        let reduces = matches!(self[greatest].op, Op::Reduce { op: Reduction::Max, value, .. } if value == scores);
        (reduces && !awaits[scores.0]).then_some(Running {
            scores,
            greatest,
            shift,
            exponential: terms,
        })
    }

    /// The `x` of `select(is_finite(x), x, 0)`.
    fn made_finite(&self, id: ValueId) -> Option<ValueId> {
        let is = |id: ValueId, value: f64| matches!(self[id].op, Op::Constant(it) if it.to_f64() == value);
        let Op::Select(mask, value, zero) = self[id].op else {
            return None;
        };
        let Op::Binary(Binary::Lt, magnitude, limit) = self[mask].op else {
            return None;
        };
        let is_test =
            self[magnitude].op == Op::Unary(Unary::Abs, value) && is(limit, f64::INFINITY);
        (is_test && is(zero, 0.0)).then_some(value)
    }

    pub(super) fn check_pair(&self) -> Result<(), Refusal> {
        let count = |wanted: fn(Op) -> bool| self.find(wanted).count();
        if count(|op| matches!(op, Op::Scores { .. })) != 1 {
            return Err("it reduces other pairs than the kernel before");
        } else if count(|op| matches!(op, Op::Weighted { .. })) > 1 {
            return Err("a kernel over pairs takes one second product");
        }
        self.running().map(drop)
    }
}

impl Nest {
    /// [`Nest::extents_of`] an array that does not run over the rows and columns of a body with lines.
    pub(super) fn pair_extents_of(&self, array: usize) -> Option<[usize; 2]> {
        let (body, lines) = (&self.body, self.body.lines?);
        if let Some(side) = body.line_arrays()?.iter().position(|&it| it == array) {
            Some([self.extent(Axis::BOTH[side]), lines.depth])
        } else if body
            .weighted()
            .is_some_and(|id| body[id].op.arrays() == [array])
        {
            Some([self.cols, lines.breadth])
        } else {
            let rows = if body.arrays[array].level == Level::Cell {
                self.rows
            } else {
                1
            };
            body.inner_arrays
                .contains(&array)
                .then_some([rows, lines.breadth])
        }
    }
}
