//! Works out how every value of a function changes in one step, by iterating to a fixed point.

use std::collections::{HashMap, HashSet};

use super::change::{Amount, Change};
use crate::census::starts_with_any;
use crate::ir::{FlowGraph, Layout, Opcode, Value};
use crate::mangling::Symbol;

/// The most instructions that are followed from a loop variable's next value back to itself.
const MAX_CHAIN: u32 = 256;

/// The functions that answer 1 more for the next work-item, whatever their arguments.
const ITEM_INDICES: [&str; 6] = [
    "get_local_linear_id",
    "get_global_linear_id",
    "get_sub_group_local_id",
    "llvm.nvvm.read.ptx.sreg.tid.x",
    "llvm.nvvm.read.ptx.sreg.laneid",
    "llvm.amdgcn.workitem.id.x",
];
/// How the names start of the functions whose result comes from memory at their arguments.
const READERS: [&str; 5] = [
    "vload",
    "read_image",
    "llvm.nvvm.ld",
    "llvm.nvvm.tex",
    "llvm.nvvm.suld",
];
/// The same for those whose result comes from other work-items, even with the same arguments.
const EXCHANGES: [&str; 5] = [
    "atom",
    "llvm.nvvm.atomic",
    "llvm.nvvm.shfl",
    "sub_group_scan",
    "work_group_scan",
];

/// The step that changes are taken over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    NextItem,
    /// The next trip of the loop with this index.
    NextTrip(usize),
}

pub struct Changes<'g, 'm> {
    graph: &'g FlowGraph<'m>,
    layout: Layout<'m>,
    step: Step,
    /// The blocks that run again in the step. A value from any other stands still.
    is_inside: Vec<bool>,
    /// An instruction is absent until its operands are known.
    known: HashMap<Value<'m>, Change>,
}

impl<'g, 'm> Changes<'g, 'm> {
    pub fn new(graph: &'g FlowGraph<'m>, layout: Layout<'m>, step: Step) -> Self {
        let is_inside = |block| match step {
            Step::NextItem => true,
            Step::NextTrip(index) => graph.forest.around(block).any(|each| each == index),
        };
        let mut changes = Self {
            graph,
            layout,
            step,
            is_inside: (0..graph.blocks.len()).map(is_inside).collect(),
            known: HashMap::new(),
        };
        let blocks = graph
            .forest
            .order
            .iter()
            .filter(|block| changes.is_inside[**block]);
        let code: Vec<_> = blocks
            .flat_map(|&block| {
                graph.blocks[block]
                    .instructions()
                    .map(move |each| (each, block))
            })
            .collect();
        changes.settle(&code);
        // What is still unknown waits for a loop variable whose increment depends on that variable.
        for (instruction, _) in &code {
            if instruction.opcode() == Some(Opcode::LLVMPHI) {
                changes
                    .known
                    .entry(*instruction)
                    .or_insert(Change::IRREGULAR);
            }
        }
        changes.settle(&code);
        changes
    }

    /// This ends because every cycle has a `phi`, whose change can only become less regular.
    fn settle(&mut self, code: &[(Value<'m>, usize)]) {
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for &(instruction, block) in code {
                let Some(mut change) = self.evaluate(instruction, block) else {
                    continue;
                };
                let old = self.known.get(&instruction).copied();
                if let (Some(old), Some(Opcode::LLVMPHI)) = (old, instruction.opcode()) {
                    change = change.either(old);
                }
                is_settled &= old == Some(change);
                self.known.insert(instruction, change);
            }
        }
    }

    /// How `value` changes, as an instruction in the block `user` sees it.
    pub fn of(&self, value: Value<'m>, user: usize) -> Option<Change> {
        // Each work-item has its own variables, and a loop may write them.
        if value.opcode() == Some(Opcode::LLVMAlloca) {
            return Some(Change::DATA);
        }
        let home = value.block().map(|block| self.graph.numbers[&block]);
        let Some(home) = home.filter(|home| self.is_inside[*home]) else {
            return Some(Change::NONE);
        };
        // A value that has come out of a loop also depends on when that loop ended.
        let forest = &self.graph.forest;
        let left = forest
            .around(home)
            .take_while(|each| forest.around(user).all(|other| other != *each));
        let exits = left.flat_map(|each| &forest.loops[each].exits);
        Some(
            self.known
                .get(&value)?
                .plus(self.conditions(exits.map(|exit| exit.0))),
        )
    }

    /// How the outcomes of some blocks' branches change, as far as that is known yet.
    fn conditions(&self, blocks: impl Iterator<Item = usize>) -> Change {
        let jumps = blocks.filter_map(|block| self.graph.blocks[block].terminator());
        let changes = jumps.filter_map(|jump| self.known.get(&jump.operand(0)?));
        changes.fold(Change::NONE, |sum, change| sum.plus(change.compared()))
    }

    fn evaluate(&self, instruction: Value<'m>, block: usize) -> Option<Change> {
        use Opcode::*;
        let operand = |index| self.of(instruction.operand(index)?, block);
        let constant = instruction.operand(1).and_then(Value::lane_constant);
        let power = constant
            .filter(|bits| (0..63).contains(bits))
            .map(|bits| 1_i64 << bits);
        let divisor = constant.map(i64::unsigned_abs);
        let opcode = instruction.opcode()?;
        Some(match (opcode, constant, power) {
            (LLVMPHI, ..) => self.merge(instruction, block)?,
            (LLVMCall, ..) => self.call(instruction, block)?,
            (LLVMAdd, ..) => operand(0)?.plus(operand(1)?),
            (LLVMOr, ..) if instruction.is_disjoint_or() => operand(0)?.plus(operand(1)?),
            (LLVMSub, ..) => operand(0)?.plus(operand(1)?.times(-1)),
            (LLVMMul | LLVMXor, Some(factor @ -1), _)
            | (LLVMMul, Some(factor), _)
            | (LLVMShl, _, Some(factor)) => operand(0)?.times(factor),
            (LLVMMul, ..) => match instruction.operand(0)?.lane_constant() {
                Some(factor) => operand(1)?.times(factor),
                None => operand(0)?.product(operand(1)?),
            },
            (LLVMShl, ..) => operand(0)?.product(operand(1)?.opaque()),
            (LLVMLShr | LLVMAShr, ..) => operand(0)?
                .quotient(power.map(i64::unsigned_abs))
                .plus(operand(1)?.opaque()),
            (LLVMUDiv | LLVMSDiv, ..) => {
                let quotient = operand(0)?
                    .quotient(divisor)
                    .times(constant.map_or(1, i64::signum));
                quotient.plus(operand(1)?.opaque())
            }
            (LLVMURem | LLVMSRem, ..) => operand(0)?.remainder(divisor).plus(operand(1)?.opaque()),
            (LLVMAnd, Some(mask), _) => operand(0)?.masked(mask as u64),
            (LLVMICmp, ..) => operand(0)?.plus(operand(1)?.times(-1)).compared(),
            (LLVMSelect, ..) => operand(0)?.choose(&[operand(1)?, operand(2)?]),
            (LLVMGetElementPtr, ..) => match instruction.offsets(self.layout) {
                Some((_, terms)) => self.sum(&terms, block)?.plus(operand(0)?),
                None => Change::IRREGULAR,
            },
            (LLVMExtractElement, Some(lane), _) => {
                self.of(lane_source(instruction.operand(0)?, lane), block)?
            }
            // A vector has a change of its own if all its lanes change alike.
            (LLVMInsertElement | LLVMShuffleVector, ..) => {
                let parts = instruction
                    .operands()
                    .take(2)
                    .filter(|part| !part.is_placeholder());
                let parts: Vec<_> = parts
                    .map(|part| self.of(part, block))
                    .collect::<Option<_>>()?;
                let alike = |a: Change, b: Change| {
                    if a.amount == b.amount {
                        a.either(b)
                    } else {
                        a.opaque().plus(b.opaque())
                    }
                };
                parts.into_iter().reduce(alike).unwrap_or(Change::NONE)
            }
            (LLVMLoad, ..) => loaded(operand(0)?),
            (LLVMAlloca | LLVMAtomicRMW | LLVMAtomicCmpXchg, ..) => Change::DATA,
            _ if keeps_value(instruction) => operand(0)?,
            _ => self.any_function(instruction.operands(), block)?,
        })
    }

    /// The change of a sum of values, each times a constant.
    pub fn sum(&self, terms: &[(Value<'m>, i64)], block: usize) -> Option<Change> {
        terms
            .iter()
            .try_fold(Change::NONE, |sum, &(value, factor)| {
                Some(sum.plus(self.of(value, block)?.times(factor)))
            })
    }

    fn any_function(
        &self,
        mut of: impl Iterator<Item = Value<'m>>,
        block: usize,
    ) -> Option<Change> {
        of.try_fold(Change::NONE, |sum, value| {
            Some(sum.plus(self.of(value, block)?.opaque()))
        })
    }

    fn call(&self, call: Value<'m>, block: usize) -> Option<Change> {
        let callee = call.callee()?;
        let name = Symbol::parse(&callee.name()).name;
        let is_among = |starts: &[&str]| starts_with_any(&name, starts);
        let arguments: Vec<_> = call.arguments().collect();
        let of = |value: &Value<'m>| self.of(*value, block);
        let item_index = Change::by((self.step == Step::NextItem).into());
        Some(match (name.as_str(), &arguments[..]) {
            ("get_global_id" | "get_local_id", [dimension]) => match dimension.constant() {
                Some(0) => item_index,
                Some(_) => Change::NONE,
                None => item_index.product(of(dimension)?.opaque()),
            },
            _ if ITEM_INDICES.contains(&name.as_str()) => item_index,
            (_, [a, b, rest @ ..]) if is_among(&["mul24", "mad24", "llvm.nvvm.mul24"]) => {
                let product = match (a.constant(), b.constant()) {
                    (Some(factor), _) => of(b)?.times(factor),
                    (_, Some(factor)) => of(a)?.times(factor),
                    _ => of(a)?.product(of(b)?),
                };
                product.plus(rest.first().map_or(Some(Change::NONE), of)?)
            }
            _ if call.ty().integer_bits().is_some()
                && is_among(&[
                    "min",
                    "max",
                    "clamp",
                    "llvm.smin",
                    "llvm.smax",
                    "llvm.umin",
                    "llvm.umax",
                ]) =>
            {
                let values: Vec<_> = arguments.iter().map(of).collect::<Option<_>>()?;
                Change::NONE
                    .piecewise_if(values.iter().any(|value| *value != Change::NONE))
                    .choose(&values)
            }
            _ if is_among(&EXCHANGES) => Change::DATA,
            _ if is_among(&READERS) => loaded(self.any_function(call.arguments(), block)?),
            // Inline PTX may read the lane's number, and another function may do anything.
            _ if callee.has_body()
                || callee
                    .assembly()
                    .is_some_and(|(text, _)| text.contains("%lane") || text.contains("%tid")) =>
            {
                self.any_function(call.arguments(), block)?
                    .plus(Change::IRREGULAR)
            }
            _ => self.any_function(call.arguments(), block)?,
        })
    }

    /// The change of a `phi`.
    fn merge(&self, phi: Value<'m>, block: usize) -> Option<Change> {
        let forest = &self.graph.forest;
        let headed = forest.innermost[block].filter(|index| forest.loops[*index].header == block);
        if let Some(index) = headed.filter(|index| self.step == Step::NextTrip(*index)) {
            let is_next = |from| {
                forest.loops[index]
                    .latches
                    .contains(&self.graph.numbers[&from])
            };
            let nexts = phi.incoming().filter(|(_, from)| is_next(*from));
            let increments =
                nexts.map(
                    |(next, _)| match self.increment(next, phi, &mut { MAX_CHAIN }) {
                        Some(increment) => increment,
                        None => Some(
                            self.of(next, block)
                                .unwrap_or(Change::NONE)
                                .plus(Change::IRREGULAR),
                        ),
                    },
                );
            return increments
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .reduce(Change::either);
        }
        let values: Vec<_> = phi
            .operands()
            .filter(|value| !value.is_placeholder())
            .collect();
        let changes: Vec<_> = values
            .iter()
            .filter_map(|value| self.of(*value, block))
            .collect();
        if changes.is_empty() && !values.is_empty() {
            return None;
        }
        // Work-items in a loop are compared on the same trip, so they come to its header the same way.
        let is_choice = headed.is_none() && values.iter().any(|value| *value != values[0]);
        let condition = if is_choice {
            self.conditions(self.deciding(block).into_iter())
        } else {
            Change::NONE
        };
        Some(condition.choose(&changes))
    }

    /// The blocks whose branches decide from where `block` is entered.
    fn deciding(&self, block: usize) -> HashSet<usize> {
        let forest = &self.graph.forest;
        let mut found: HashSet<_> = forest.dominators[block].into_iter().collect();
        let mut pending = forest.predecessors[block].clone();
        while let Some(earlier) = pending.pop() {
            if found.insert(earlier) {
                pending.extend(&forest.predecessors[earlier]);
            }
        }
        found
    }

    /// What `value` adds to `phi`. The outer `None` means that it is no such sum, and the inner one
    /// that a term is not known yet.
    fn increment(
        &self,
        value: Value<'m>,
        phi: Value<'m>,
        fuel: &mut u32,
    ) -> Option<Option<Change>> {
        if value == phi {
            return Some(Some(Change::NONE));
        }
        *fuel = fuel.checked_sub(1)?;
        let home = self.graph.numbers[&value.block()?];
        self.is_inside[home].then_some(())?;
        let [a, b] = [0, 1].map(|index| value.operand(index));
        let (base, constant, terms) = match value.opcode()? {
            Opcode::LLVMGetElementPtr => {
                let (constant, terms) = value.offsets(self.layout)?;
                (self.increment(a?, phi, fuel)?, constant, terms)
            }
            Opcode::LLVMSub => (self.increment(a?, phi, fuel)?, 0, vec![(b?, -1)]),
            opcode if opcode == Opcode::LLVMAdd || value.is_disjoint_or() => {
                match self.increment(a?, phi, fuel) {
                    Some(base) => (base, 0, vec![(b?, 1)]),
                    None => (self.increment(b?, phi, fuel)?, 0, vec![(a?, 1)]),
                }
            }
            // Shifting up and then down again extends a sign.
            Opcode::LLVMAShr if a?.opcode() == Some(Opcode::LLVMShl) && a?.operand(1) == b => {
                return self.increment(a?.operand(0)?, phi, fuel);
            }
            Opcode::LLVMAnd if b?.constant() == Some(u32::MAX.into()) => {
                return self.increment(a?, phi, fuel);
            }
            _ if keeps_value(value) => return self.increment(a?, phi, fuel),
            _ => return None,
        };
        Some(base.and_then(|base| {
            terms
                .into_iter()
                .try_fold(base.plus(Change::by(constant)), |sum, (term, factor)| {
                    Some(sum.plus(match term.lane_constant() {
                        Some(constant) => Change::by(constant).times(factor),
                        None => self.of(term, home)?.opaque().plus(Change::SYMBOLIC),
                    }))
                })
        }))
    }
}

/// The scalar that was inserted as a lane of `vector`, or else a vector that has that lane.
fn lane_source(mut vector: Value, lane: i64) -> Value {
    for _ in 0..MAX_CHAIN {
        let inserted = vector
            .operand(2)
            .and_then(Value::constant)
            .filter(|_| vector.opcode() == Some(Opcode::LLVMInsertElement));
        match (inserted, vector.operand(0), vector.operand(1)) {
            (Some(at), _, Some(scalar)) if at == lane => return scalar,
            (Some(_), Some(before), _) => vector = before,
            _ => break,
        }
    }
    vector
}

/// The change of what is read at an address that changes like this.
fn loaded(address: Change) -> Change {
    if address.amount == Amount::Constant(0) {
        address
    } else {
        Change::DATA
    }
}

/// Whether an instruction yields its operand as another type. An index is taken to fit every type.
fn keeps_value(instruction: Value) -> bool {
    use Opcode::*;
    matches!(
        instruction.opcode(),
        Some(LLVMSExt | LLVMZExt | LLVMFreeze | LLVMAddrSpaceCast | LLVMPtrToInt | LLVMIntToPtr)
    ) || (instruction.opcode() == Some(LLVMTrunc) && instruction.ty().integer_bits() >= Some(8))
        || (instruction.opcode() == Some(LLVMBitCast) && instruction.ty().address_space().is_some())
}
