//! Works out how often a loop runs, where that is a constant.

use std::collections::HashMap;

use crate::ir::{Block, Opcode, Predicate, Value};
use crate::loops::NaturalLoop;

/// The most iterations that are stepped through for a counter that does not move in equal steps.
const MAX_STEPS: u64 = 256;
/// The deepest expression that is followed.
const MAX_DEPTH: u32 = 6;

/// The iterations of a loop with one way out, whose test depends only on constants.
pub(super) fn trip_count(found: &NaturalLoop, blocks: &[Block]) -> Option<u64> {
    let (&[latch], &[(exit, side)]) = (&found.latches[..], &found.exits[..]) else {
        return None;
    };
    let jump = blocks[exit]
        .terminator()
        .filter(|jump| jump.opcode() == Some(Opcode::LLVMBr))?;
    let cycle = Cycle {
        header: blocks[found.header],
        latch: blocks[latch],
    };
    let stays_when = side == 1;
    let condition = jump.operand(0)?;
    let stays = cycle
        .solve(condition, stays_when)
        .or_else(|| cycle.step_through(condition, stays_when))?;
    match exit {
        _ if exit == latch => stays.checked_add(1),
        _ if exit == found.header => Some(stays),
        _ => None,
    }
}

/// The first block of a loop, and the one that jumps back to it.
struct Cycle<'m> {
    header: Block<'m>,
    latch: Block<'m>,
}

/// A value that is `start + step * iteration`.
#[derive(Clone, Copy)]
struct Progression {
    start: i128,
    step: i128,
}

impl<'m> Cycle<'m> {
    /// The first value and the next value of a `phi` in the header.
    fn counter(&self, phi: Value<'m>) -> Option<(i64, Value<'m>)> {
        (phi.block()? == self.header).then_some(())?;
        let (next, first): (Vec<_>, Vec<_>) =
            phi.incoming().partition(|(_, from)| *from == self.latch);
        let start = first.first()?.0;
        first
            .iter()
            .all(|each| each.0 == start)
            .then_some((start.constant()?, next.first()?.0))
    }

    fn progression(&self, value: Value<'m>) -> Option<Progression> {
        let addend = |sum: Value<'m>| {
            (sum.opcode()? == Opcode::LLVMAdd)
                .then_some((sum.operand(0)?, sum.operand(1)?.constant()?))
        };
        let (phi, offset) = addend(value).unwrap_or((value, 0));
        let (start, next) = self.counter(phi)?;
        let (_, step) = addend(next).filter(|&(from, step)| from == phi && step != 0)?;
        Some(Progression {
            start: i128::from(start) + i128::from(offset),
            step: step.into(),
        })
    }

    /// How often a comparison of a progression with a constant keeps the loop going, if it never wraps.
    fn solve(&self, condition: Value<'m>, stays_when: bool) -> Option<u64> {
        let (predicate, counter) = (condition.predicate()?, condition.operand(0)?);
        let (progression, bits) = (self.progression(counter)?, counter.ty().integer_bits()?);
        let bound = condition.operand(1)?.constant()?;
        let read = |value: i128| {
            if is_signed(predicate) {
                signed(value as i64, bits).into()
            } else {
                i128::from(unsigned(value as i64, bits))
            }
        };
        let at = |iteration: i128| read(progression.start) + progression.step * iteration;
        let stays = |iteration| compare(predicate, at(iteration) as i64, bound, bits) == stays_when;
        // The comparison can only change its result where the progression meets the bound.
        let meeting = ((read(bound.into()) - at(0)) / progression.step).max(0);
        let last = [0, meeting, meeting + 1]
            .into_iter()
            .find(|&iteration| !stays(iteration))?;
        (read(at(last)) == at(last)).then(|| u64::try_from(last).ok())?
    }

    /// Runs the header's constant counters until the condition ends the loop.
    fn step_through(&self, condition: Value<'m>, stays_when: bool) -> Option<u64> {
        let counters: Vec<_> = self
            .header
            .instructions()
            .filter_map(|phi| Some((phi, self.counter(phi)?)))
            .collect();
        let mut state: HashMap<_, _> = counters
            .iter()
            .map(|&(phi, (start, _))| (phi, start))
            .collect();
        for stays in 0..MAX_STEPS {
            if (evaluate(condition, &state, MAX_DEPTH)? != 0) != stays_when {
                return Some(stays);
            }
            let advance = |&(phi, (_, next))| Some((phi, evaluate(next, &state, MAX_DEPTH)?));
            state = counters.iter().filter_map(advance).collect();
        }
        None
    }
}

/// The value of an integer expression, extended by its sign.
fn evaluate<'m>(value: Value<'m>, state: &HashMap<Value<'m>, i64>, depth: u32) -> Option<i64> {
    if let Some(known) = value.constant().or_else(|| state.get(&value).copied()) {
        return Some(known);
    }
    let operand = |index| evaluate(value.operand(index)?, state, depth.checked_sub(1)?);
    let width = |value: Value| value.ty().integer_bits().filter(|&bits| bits <= 64);
    let (opcode, a, bits) = (value.opcode()?, operand(0)?, width(value.operand(0)?)?);
    let shift = || {
        u32::try_from(operand(1)?)
            .ok()
            .filter(|&shift| shift < bits)
    };
    let result = match opcode {
        Opcode::LLVMAdd => a.wrapping_add(operand(1)?),
        Opcode::LLVMSub => a.wrapping_sub(operand(1)?),
        Opcode::LLVMMul => a.wrapping_mul(operand(1)?),
        Opcode::LLVMSDiv => a.checked_div(operand(1)?)?,
        Opcode::LLVMUDiv => unsigned(a, bits).checked_div(unsigned(operand(1)?, bits))? as i64,
        Opcode::LLVMAnd => a & operand(1)?,
        Opcode::LLVMOr => a | operand(1)?,
        Opcode::LLVMXor => a ^ operand(1)?,
        Opcode::LLVMShl => a << shift()?,
        Opcode::LLVMAShr => a >> shift()?,
        Opcode::LLVMLShr => (unsigned(a, bits) >> shift()?) as i64,
        Opcode::LLVMZExt => unsigned(a, bits) as i64,
        Opcode::LLVMSExt | Opcode::LLVMTrunc => a,
        Opcode::LLVMICmp => compare(value.predicate()?, a, operand(1)?, bits).into(),
        _ => return None,
    };
    Some(signed(result, width(value)?))
}

fn signed(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

fn unsigned(value: i64, bits: u32) -> u64 {
    (value as u64) << (64 - bits) >> (64 - bits)
}

fn is_signed(predicate: Predicate) -> bool {
    use Predicate::{LLVMIntUGE, LLVMIntUGT, LLVMIntULE, LLVMIntULT};
    !matches!(predicate, LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE)
}

fn compare(predicate: Predicate, a: i64, b: i64, bits: u32) -> bool {
    let order = match is_signed(predicate) {
        true => signed(a, bits).cmp(&signed(b, bits)),
        false => unsigned(a, bits).cmp(&unsigned(b, bits)),
    };
    match predicate {
        Predicate::LLVMIntEQ => order.is_eq(),
        Predicate::LLVMIntNE => order.is_ne(),
        Predicate::LLVMIntULT | Predicate::LLVMIntSLT => order.is_lt(),
        Predicate::LLVMIntULE | Predicate::LLVMIntSLE => order.is_le(),
        Predicate::LLVMIntUGT | Predicate::LLVMIntSGT => order.is_gt(),
        Predicate::LLVMIntUGE | Predicate::LLVMIntSGE => order.is_ge(),
    }
}
