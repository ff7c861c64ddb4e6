//! Takes away every way for a kernel to crash or hang its host.

use std::collections::HashSet;
use std::mem::offset_of;

use inkwell::llvm_sys::LLVMTypeKind;

use super::hook;
use super::hooks::Hook;
use super::lanes::is_part_of_store;
use super::steps::Steps;
use crate::dynamic::edit::Builder;
use crate::dynamic::lower::{Item, builtin_name};
use crate::dynamic::machine::Registers;
use crate::ir::{Opcode, Predicate, Value};
use crate::{Error, Result};

/// The largest load or store.
const MAX_ACCESS_BYTES: u64 = 1 << 16;

/// Guards loads, stores, divisions and dead ends. Returns the size of the largest access.
pub fn instructions<'m>(item: &Item<'m>, steps: &mut Steps<'m>) -> Result<usize> {
    use Opcode::*;
    let mut widest = 0;
    let mut loads_for_stores: HashSet<_> = item.function.instructions().collect();
    loads_for_stores.retain(|each| each.opcode() == Some(LLVMLoad) && is_part_of_store(*each));
    for instruction in item.instructions() {
        if instruction.ty().kind() == LLVMTypeKind::LLVMTargetExtTypeKind {
            let what = builtin_name(instruction).unwrap_or_else(|| instruction.ty().to_string());
            return Err(Error::Invalid(format!(
                "images, samplers, pipes and queues are not supported: `{what}`"
            )));
        }
        instruction.clear_fast_math();
        let b = item.editor.before(instruction);
        match instruction.opcode() {
            Some(opcode @ (LLVMLoad | LLVMStore)) => {
                let step = (opcode == LLVMStore || !loads_for_stores.contains(&instruction))
                    .then(|| steps.key(&b));
                widest = widest.max(access(&b, item, instruction, step));
            }
            Some(opcode @ (LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem)) => {
                divide(&b, opcode, instruction)
            }
            Some(LLVMSwitch) => {
                // A jump table must not see one value when it checks and another when it jumps.
                instruction.set_operand(0, b.freeze(instruction.input(0)));
                hook(
                    &b,
                    item,
                    Hook::Switch,
                    &[switch_target(&b, instruction), steps.key(&b)],
                );
            }
            Some(LLVMUnreachable) => {
                hook(&b, item, Hook::Trap, &[]);
                b.jump(item.finish);
                instruction.erase();
            }
            _ => {}
        }
    }
    if widest > MAX_ACCESS_BYTES {
        return Err(Error::Invalid(format!(
            "a load or store of more than {MAX_ACCESS_BYTES} bytes"
        )));
    }
    Ok(widest as usize)
}

/// A number for the block that a `switch` jumps to. Cases that share a block share the number.
fn switch_target<'m>(b: &Builder<'m>, switch: Value<'m>) -> Value<'m> {
    // The operands are the value and the default block, and then each case's value and block.
    let operands: Vec<_> = switch.operands().collect();
    operands[2..]
        .chunks_exact(2)
        .fold(b.word(1), |other, case| {
            let number = operands
                .iter()
                .position(|each| *each == case[1])
                .unwrap_or(1);
            b.select(b.equal(operands[0], case[0]), b.word(number as u64), other)
        })
}

/// Rebuilds a load or store on the host address that the machine gives, and returns its size. A load
/// has no `step` if it is part of a store. Both are volatile, so that a race between groups is not
/// undefined behaviour.
fn access<'m>(
    b: &Builder<'m>,
    item: &Item<'m>,
    instruction: Value<'m>,
    step: Option<Value<'m>>,
) -> u64 {
    let stored = (instruction.opcode() == Some(Opcode::LLVMStore)).then(|| instruction.input(0));
    let pointer = instruction.input(stored.is_some().into());
    let bytes = b.layout.access_bytes(stored.unwrap_or(instruction).ty());
    let address = b.cast(Opcode::LLVMPtrToInt, pointer, b.int(64));
    let mut arguments = vec![address, b.word(bytes), b.word(instruction.alignment())];
    arguments.extend(step);
    let which = match (stored, step) {
        (Some(_), _) => Hook::Store,
        (None, Some(_)) => Hook::Load,
        (None, None) => Hook::LoadForStore,
    };
    let host_address = hook(b, item, which, &arguments);
    match stored {
        Some(value) => {
            b.volatile_store(value, host_address);
            instruction.erase();
        }
        None => instruction.replace(b.volatile_load(instruction.ty(), host_address)),
    }
    bytes
}

/// Devices do not trap on division. Here dividing by zero gives 0, and overflow wraps.
fn divide<'m>(b: &Builder<'m>, opcode: Opcode, instruction: Value<'m>) {
    if instruction
        .input(1)
        .constant()
        .is_some_and(|divisor| divisor > 0)
    {
        return;
    }
    let number = |value| b.constant(instruction.ty(), value);
    let (dividend, divisor) = (instruction.input(0), b.freeze(instruction.input(1)));
    let by_zero = b.equal(divisor, number(0));
    let (mut dividend, mut divisor) = (
        b.select(by_zero, number(0), dividend),
        b.select(by_zero, number(1), divisor),
    );
    if matches!(opcode, Opcode::LLVMSDiv | Opcode::LLVMSRem) {
        let negates = b.equal(divisor, number(-1));
        dividend = b.select(
            negates,
            b.binary(Opcode::LLVMSub, number(0), dividend),
            dividend,
        );
        divisor = b.select(negates, number(1), divisor);
    }
    instruction.replace(b.binary(opcode, dividend, divisor));
}

/// Checks the budget before each jump to an earlier block. Every cycle has such a jump.
pub fn loops(item: &Item) {
    let editor = item.editor;
    let mut seen = HashSet::new();
    let latches = item.function.blocks().filter(|block| {
        seen.insert(*block);
        block.successors().any(|next| seen.contains(&next))
    });
    let latches: Vec<_> = latches.collect();
    let overrun = editor.block(item.function, "overrun");
    let b = editor.at_end(overrun);
    hook(&b, item, Hook::Overrun, &[]);
    b.jump(item.finish);
    for latch in latches {
        b.move_to(editor.split_before(latch.end(), "latch"));
        let [clock, limit] = [offset_of!(Registers, clock), offset_of!(Registers, limit)]
            .map(|offset| b.load(b.int(64), b.field(item.group, offset)));
        b.branch(
            b.compare(Predicate::LLVMIntUGT, clock, limit),
            overrun,
            latch,
        );
    }
}
