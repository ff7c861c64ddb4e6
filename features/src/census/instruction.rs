//! What each LLVM instruction counts as.

use super::dependence::Effect;
use super::starts_with_any;
use super::target::{Family, Target};
use super::trace::Tracer;
use crate::counts::{Counter, Shape};
use crate::ir::{Opcode, Value};
use crate::mangling::Symbol;
use crate::totals::Class;
use crate::{AddressSpace, Counts, ptx};

/// Intrinsics that inform the optimiser and become no code.
const ANNOTATIONS: &[&str] = &[
    "llvm.lifetime.",
    "llvm.dbg.",
    "llvm.assume",
    "llvm.experimental.noalias",
    "llvm.invariant.",
];

/// The class of `instruction` among the columns of openCLFeatureExtract.
pub(super) fn class<'m>(instruction: Value<'m>, tracer: &mut Tracer<'_, 'm>) -> Option<Class> {
    use Opcode::*;
    Some(match instruction.opcode()? {
        LLVMAdd | LLVMSub | LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMFAdd
        | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem => Class::Binary,
        LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor => Class::Bitwise,
        LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector => Class::Vector,
        LLVMExtractValue | LLVMInsertValue => Class::Aggregate,
        LLVMLoad => Class::Load(tracer.space(instruction.operand(0)?)),
        LLVMStore => Class::Store(tracer.space(instruction.operand(1)?)),
        _ => Class::Other,
    })
}

pub(super) fn float_shape(value: Value) -> Option<Shape> {
    Some(Shape {
        bits: value.ty().float_bits()?.into(),
        lanes: value.ty().lanes(),
    })
}

/// What `instruction` counts as, without the body of a function that it calls, and what it does.
pub(super) fn read<'t, 'm>(
    instruction: Value<'m>,
    target: &'t Target<'m>,
    tracer: &mut Tracer<'t, 'm>,
) -> (Counts, Effect) {
    let mut reader = Reader {
        target,
        tracer,
        counts: Counts::default(),
    };
    reader.count(instruction);
    let effect = reader.effect(instruction);
    (reader.counts, effect)
}

/// Counts one instruction.
pub(super) struct Reader<'a, 't, 'm> {
    target: &'t Target<'m>,
    tracer: &'a mut Tracer<'t, 'm>,
    pub counts: Counts,
}

impl<'m> Reader<'_, '_, 'm> {
    /// What `instruction` does, once it has been counted.
    fn effect(&mut self, instruction: Value<'m>) -> Effect {
        const GLOBAL: [AddressSpace; 2] = [AddressSpace::Global, AddressSpace::Generic];
        let counts = &self.counts;
        let [global, generic] = GLOBAL.map(|space| counts.accesses(space));
        let mut effect = Effect {
            instructions: counts.of(Counter::Instructions),
            loads: global[0] + generic[0],
            load_bytes: global[1].saturating_add(generic[1]),
            stores: global[2] + generic[2] > 0,
            orders: counts.of(Counter::Barriers) + counts.of(Counter::Fences) > 0,
        };
        let is_global = |pointer: Value<'m>| {
            pointer.ty().address_space().is_some() && GLOBAL.contains(&self.tracer.space(pointer))
        };
        if counts.of(Counter::Atomics) > 0 && instruction.operand(0).is_some_and(is_global) {
            effect.stores = true;
            if instruction.users().next().is_some() {
                effect.loads = 1;
                effect.load_bytes = self.bytes(instruction);
            }
        }
        effect
    }

    fn count(&mut self, instruction: Value<'m>) {
        match instruction.callee() {
            Some(callee) => self.call(instruction, callee),
            None => {
                self.counts.add(Counter::Instructions, 1);
                self.operation(instruction);
            }
        }
    }

    fn operation(&mut self, instruction: Value<'m>) -> Option<()> {
        use Opcode::*;
        let (lanes, shape) = (instruction.ty().lanes(), float_shape(instruction));
        match instruction.opcode()? {
            LLVMFAdd | LLVMFSub => self.counts.float(Counter::FloatAdds, shape?),
            LLVMFMul => self.counts.float(Counter::FloatMuls, shape?),
            LLVMFDiv | LLVMFRem => self.counts.float(Counter::FloatDivs, shape?),
            LLVMFNeg => self.counts.float(Counter::FloatOthers, shape?),
            LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr
            | LLVMXor => {
                self.counts.add(Counter::IntOps, lanes);
            }
            LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem => self.counts.add(Counter::IntDivs, lanes),
            LLVMICmp | LLVMFCmp => self.counts.add(Counter::Comparisons, lanes),
            LLVMSelect => self.counts.add(Counter::Selects, lanes),
            LLVMFPToUI | LLVMFPToSI | LLVMUIToFP | LLVMSIToFP | LLVMFPTrunc | LLVMFPExt => {
                self.counts.add(Counter::Conversions, lanes);
            }
            LLVMLoad => self.load(instruction.operand(0)?, self.bytes(instruction)),
            LLVMStore => self.store(instruction.operand(1)?, self.bytes(instruction.operand(0)?)),
            LLVMAtomicRMW | LLVMAtomicCmpXchg => self.counts.add(Counter::Atomics, 1),
            LLVMFence => self.counts.add(Counter::Fences, 1),
            LLVMBr | LLVMSwitch | LLVMIndirectBr if instruction.operand(1).is_some() => {
                self.counts.add(Counter::Branches, 1);
            }
            _ => {}
        }
        Some(())
    }

    fn call(&mut self, call: Value<'m>, callee: Value<'m>) {
        if let Some((text, constraints)) = callee
            .assembly()
            .filter(|_| self.target.family == Family::Nvptx)
        {
            return ptx::count_inline(&with_constants(text, &constraints, call), &mut self.counts);
        }
        let symbol = callee.name();
        // These intrinsics are named after their PTX instructions.
        if let Some(opcode) = symbol.strip_prefix("llvm.nvvm.")
            && opcode.split('.').any(|part| part == "mma")
        {
            return ptx::count_inline(opcode, &mut self.counts);
        }
        if starts_with_any(&symbol, ANNOTATIONS) {
            return;
        }
        self.counts.add(Counter::Instructions, 1);
        match callee.is_function() && !callee.has_body() {
            true => self.builtin(&Symbol::parse(&symbol).name, call),
            false => self.counts.add(Counter::Calls, 1),
        }
    }

    pub fn bytes(&self, value: Value) -> u64 {
        self.target.layout.access_bytes(value.ty())
    }

    pub fn load(&mut self, pointer: Value<'m>, bytes: u64) {
        self.counts.load(self.tracer.space(pointer), bytes);
    }

    pub fn store(&mut self, pointer: Value<'m>, bytes: u64) {
        self.counts.store(self.tracer.space(pointer), bytes);
    }
}

/// Puts the constant arguments of inline assembly, such as a copy's size, into its text.
/// Operands are numbered with the outputs first.
fn with_constants(text: String, constraints: &str, call: Value) -> String {
    let outputs = constraints
        .split(',')
        .filter(|each| each.starts_with('='))
        .count();
    let mut pieces = text.split('$');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = piece[..piece.len() - rest.len()].parse::<usize>().ok();
        result += &match number.and_then(|number| {
            call.arguments()
                .nth(number.checked_sub(outputs)?)?
                .constant()
        }) {
            Some(constant) => format!("{constant}{rest}"),
            None => format!("${piece}"),
        };
    }
    result
}
