//! Sorts a body's values by when a patch computes them, and gives them registers.

use vcl_generator::plan::nest::{Axis, Body, Op, ValueId};
use vcl_generator::program::Reduction;

use super::linear::Linear;
use crate::registers::SPARES;

/// The computing of one value.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub id: ValueId,
    /// Whether it is a term of a sum of floats, or a factor of one.
    pub is_summed: bool,
}

/// The adding of a term to a reduction.
pub(super) struct Fold {
    pub id: ValueId,
    pub op: Reduction,
    /// The term, or its two factors.
    pub operands: Vec<ValueId>,
    /// A second register, for the total of a long sum.
    pub settled: usize,
}

pub(super) struct Steps {
    /// Those before the terms, those for each term, and those that need a reduction.
    pub stages: [Vec<Step>; 3],
    pub folds: Vec<Fold>,
    /// The form of each value that has one, and so takes no operands.
    pub forms: Vec<Option<Linear>>,
    /// The register of each value.
    pub homes: Vec<usize>,
    pub registers: usize,
}

const BEFORE: usize = 0;
const EACH: usize = 1;
const AFTER: usize = 2;

impl Steps {
    /// `None` if a reduction looks for a position.
    pub fn of(body: &Body, reduced: Option<Axis>, forms: Vec<Option<Linear>>) -> Option<Self> {
        let count = body.values.len();
        let operands = |id: ValueId| match body.summed_factors(id) {
            Some(factors) if body[id].elem.is_float() => factors.into(),
            _ if forms[id.0].is_some() => Vec::new(),
            _ => body[id].op.operands().to_vec(),
        };
        let mut is_needed = vec![false; count];
        body.roots().for_each(|id| is_needed[id.0] = true);
        for id in (0..count).rev().map(ValueId) {
            if is_needed[id.0] {
                operands(id).iter().for_each(|id| is_needed[id.0] = true);
            }
        }

        let mut steps = Self {
            stages: Default::default(),
            folds: Vec::new(),
            forms: Vec::new(),
            homes: vec![0; count],
            registers: SPARES,
        };
        let mut stage_of = vec![BEFORE; count];
        for id in (0..count).map(ValueId).filter(|id| is_needed[id.0]) {
            stage_of[id.0] = match body[id].op {
                Op::Reduce { op, .. } => {
                    if matches!(op, Reduction::ArgMin | Reduction::ArgMax) {
                        return None;
                    }
                    (steps.homes[id.0], steps.registers) = (steps.registers, steps.registers + 2);
                    steps.folds.push(Fold {
                        id,
                        op,
                        operands: operands(id),
                        settled: steps.homes[id.0] + 1,
                    });
                    stage_of[id.0] = AFTER;
                    continue;
                }
                _ if reduced.is_some_and(|axis| body[id].level.varies(axis)) => EACH,
                _ if operands(id).iter().any(|id| stage_of[id.0] == AFTER) => AFTER,
                _ => BEFORE,
            };
            steps.stages[stage_of[id.0]].push(Step {
                id,
                is_summed: false,
            });
        }
        for step in &mut steps.stages[EACH] {
            let sums = |fold: &Fold| fold.op == Reduction::Sum && fold.operands.contains(&step.id);
            step.is_summed = body[step.id].elem.is_float() && steps.folds.iter().any(sums);
        }

        // A register is used again after its value's last use, if all uses are in the value's own stage.
        let mut last_user = vec![None; count];
        let mut is_kept = vec![false; count];
        let folded = steps.folds.iter().flat_map(|fold| fold.operands.clone());
        for id in body.roots().chain(folded) {
            is_kept[id.0] = true;
        }
        for step in steps.stages.iter().flatten() {
            for operand in operands(step.id) {
                last_user[operand.0] = Some(step.id);
                is_kept[operand.0] |= stage_of[operand.0] != stage_of[step.id.0];
            }
        }
        let mut free = Vec::new();
        for step in steps.stages.iter().flatten() {
            steps.homes[step.id.0] = free.pop().unwrap_or(steps.registers);
            steps.registers = steps.registers.max(steps.homes[step.id.0] + 1);
            for operand in operands(step.id) {
                let is_last = last_user[operand.0].take_if(|user| *user == step.id);
                if is_last.is_some() && !is_kept[operand.0] {
                    free.push(steps.homes[operand.0]);
                }
            }
        }
        Some(Self { forms, ..steps })
    }
}
