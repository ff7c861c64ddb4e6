//! What one nest may hold: the guarantees of [`Body`], and the limits of one kernel.

use super::Fusion;
use super::draft::Draft;
use crate::plan::nest::{Body, Level, Op};
use crate::{Family, Target};

/// Why a task cannot join a nest, in words for `explain`.
pub(super) type Refusal = &'static str;

/// The most argument bytes that an array takes: a pointer, an offset and two strides. A
/// reduction's partial results take no more.
pub(super) const ARRAY_BYTES: usize = 32;
pub(super) const INPUT_BYTES: usize = 8;

/// Argument bytes left for a template's extents and geometry.
const TEMPLATE_BYTES: usize = 96;

/// Beyond this many argument bytes a kernel has more streams than registers to follow them.
const USEFUL_BYTES: usize = 1024;

/// These bound compile time and the depth of recursion over an expression.
const TASK_NODES: usize = 128;
const NEST_VALUES: usize = 320;

const MAX_SWEEPS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    argument_bytes: usize,
    fusion: Fusion,
}

impl Limits {
    pub fn new(target: &Target, fusion: Fusion) -> Self {
        Self {
            argument_bytes: target
                .argument_bytes
                .min(USEFUL_BYTES)
                .saturating_sub(TEMPLATE_BYTES),
            fusion,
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
        let bytes =
            (body.arrays.len() + reductions) * ARRAY_BYTES + draft.inputs.len() * INPUT_BYTES;
        if bytes > self.argument_bytes || body.values.len() > NEST_VALUES {
            return Err("one kernel cannot take more operands or operations");
        }
        check_order(body)?;
        if body.factors().is_some() {
            let cells_only = body
                .stores
                .iter()
                .all(|store| body.arrays[store.array].level == Level::Cell);
            return if reductions == 0 && cells_only {
                Ok(())
            } else {
                Err("a product fuses only element-wise work")
            };
        }
        if body.sweeps() > MAX_SWEEPS {
            return Err("one kernel cannot sweep each row more often");
        }
        if self.fusion == Fusion::Split && body.family() == Family::Resident {
            return Err("this plan sweeps the matrix again and does not keep its rows at hand");
        }
        if reductions > 0 && draft.accesses.iter().any(|access| access.preference() < 0) {
            return Err("its matrices run in different directions, which reductions do not tile");
        }
        Ok(())
    }
}

/// Checks that values which exist at one level only are used only there: those that await a
/// reduction across the grid, and those loaded from an array that one lane overwrites.
fn check_order(body: &Body) -> Result<(), Refusal> {
    type Tie = Option<(Level, Refusal)>;
    let used_at = |tie: Tie, level: Level| match tie {
        Some((only, refusal)) if only != level => Err(refusal),
        _ => Ok(tie),
    };
    let mut ties = Vec::<Tie>::with_capacity(body.values.len());
    for value in &body.values {
        ties.push(match value.op {
            Op::Load(array) if body.writes(array) => Some((
                value.level,
                "it overwrites elements that the kernel before reads for many results",
            )),
            Op::Reduce {
                over,
                value: operand,
                ..
            } => {
                used_at(ties[operand.0], over)?;
                (value.level != Level::Row).then_some((
                    value.level,
                    "it needs a reduction that the kernel before must finish first",
                ))
            }
            op => op.operands().iter().try_fold(None, |tie, operand| {
                Ok(tie.or(used_at(ties[operand.0], value.level)?))
            })?,
        });
    }
    body.stores.iter().try_for_each(|store| {
        used_at(ties[store.value.0], body.arrays[store.array].level).map(drop)
    })
}
