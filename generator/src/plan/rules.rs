//! The limits of one kernel, and the fusions that do not pay.

use super::draft::Draft;
use crate::plan::nest::{Axis, Op, Refusal, Unfolded, Value};
use crate::program::Action;
use crate::{Family, Program, Target};

/// The most argument bytes that an array takes: a pointer, an offset and two strides. A
/// reduction's partial results take no more.
pub(super) const ARRAY_BYTES: usize = 32;
pub(super) const INPUT_BYTES: usize = 8;

/// Argument bytes left for a template's extents and geometry.
const TEMPLATE_BYTES: usize = 96;

/// Those that the tables of a sparse format take, with the factor that they are walked against.
const TABLE_BYTES: usize = 5 * ARRAY_BYTES;

/// Beyond this many argument bytes a kernel has more streams than registers to follow them.
const USEFUL_BYTES: usize = 1024;

/// These bound compile time and the depth of recursion over an expression.
const TASK_NODES: usize = 128;
const NEST_VALUES: usize = 320;

const MAX_SWEEPS: usize = 4;

/// Whether to form nests of the [`crate::Family::Resident`] family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fusion {
    /// Use each row's elements again while they are at hand.
    Resident,
    /// Sweep the matrix once more instead, which wins where rows are very long or very few.
    Split,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    argument_bytes: usize,
    fusion: Fusion,
    /// Whether sparse matrices take the formats of a CPU.
    pub is_cpu: bool,
    /// [`Target::large_cells`].
    pub large: usize,
}

impl Limits {
    pub fn new(program: &Program, target: &Target, fusion: Fusion) -> Self {
        // A nest takes the flag of each loop around it, as a pointer and an offset.
        let (mut depth, mut deepest) = (0, 0);
        for statement in &program.statements {
            depth += usize::from(matches!(statement.action, Action::Loop { .. }));
            depth -= usize::from(statement.action == Action::End);
            deepest = depth.max(deepest);
        }
        let tables = if program.sparse.is_empty() {
            0
        } else {
            TABLE_BYTES
        };
        Self {
            argument_bytes: target
                .argument_bytes
                .min(USEFUL_BYTES)
                .saturating_sub(TEMPLATE_BYTES + tables + deepest * ARRAY_BYTES / 2),
            fusion,
            is_cpu: target.is_cpu(),
            large: target.large_cells(),
        }
    }

    /// Whether an expression fits a kernel of its own, with a target and a reduction.
    pub fn admits_task(&self, nodes: usize, argument_bytes: usize) -> bool {
        nodes <= TASK_NODES && argument_bytes + 2 * ARRAY_BYTES <= self.argument_bytes
    }

    /// Checks a draft that has just gained a second or later task.
    pub fn check(&self, draft: &Draft) -> Result<(), Refusal> {
        let body = &draft.body;
        let reductions = body
            .values
            .iter()
            .filter(|value| matches!(value.op, Op::Reduce { .. }))
            .count();
        let array_bytes = ARRAY_BYTES + body.batch * INPUT_BYTES;
        let unfolding = draft.unfolded.iter().flatten().map(Unfolded::arguments);
        let inputs = draft.inputs.len() + unfolding.sum::<usize>();
        let bytes = (body.arrays.len() + reductions) * array_bytes + inputs * INPUT_BYTES;
        if bytes > self.argument_bytes || body.values.len() > NEST_VALUES {
            return Err("one kernel cannot take more operands or operations");
        }
        body.check()?;
        if body.factors().is_some() || body.lines.is_some() {
            return Ok(());
        }
        if body.sweeps() > MAX_SWEEPS {
            return Err("one kernel cannot sweep each row more often");
        }
        let is_scattered = |value: &Value| matches!(value.op, Op::Gather { offset, .. } if body[offset].level.varies(Axis::Col));
        if body.family() == Family::Resident && body.values.iter().any(is_scattered) {
            return Err("a row that is gathered cell by cell is not kept at hand");
        }
        if self.fusion == Fusion::Split && body.family() == Family::Resident {
            return Err("this plan sweeps the matrix again and does not keep its rows at hand");
        }
        Ok(())
    }
}
