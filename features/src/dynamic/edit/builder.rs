//! New instructions.

use std::ffi::c_char;

use inkwell::llvm_sys::core;
use inkwell::llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};

use super::{Editor, block, made, text};
use crate::ir::{Block, Opcode, Predicate, Type, Value};

const UNNAMED: *const c_char = c"".as_ptr();

/// Inserts instructions at one place. It lends out its [`Editor`]'s methods.
pub(in crate::dynamic) struct Builder<'m> {
    raw: LLVMBuilderRef,
    editor: Editor<'m>,
}

impl<'m> Editor<'m> {
    pub fn at_end(self, block: Block<'m>) -> Builder<'m> {
        // SAFETY: the context is live.
        let raw = unsafe { core::LLVMCreateBuilderInContext(self.context) };
        let builder = Builder { raw, editor: self };
        builder.move_to(block);
        builder
    }

    pub fn before(self, instruction: Value<'m>) -> Builder<'m> {
        let builder = self.at_end(instruction.block().expect("an instruction"));
        // SAFETY: the value is an instruction.
        unsafe { core::LLVMPositionBuilderBefore(builder.raw, instruction.raw()) };
        builder
    }
}

impl<'m> std::ops::Deref for Builder<'m> {
    type Target = Editor<'m>;

    fn deref(&self) -> &Editor<'m> {
        &self.editor
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: the builder is ours, and is freed once.
        unsafe { core::LLVMDisposeBuilder(self.raw) }
    }
}

/// Calls one of the `LLVMBuild` functions on a builder, and wraps what it makes.
macro_rules! build {
    ($builder:ident.$function:ident($($argument:expr),*)) => {{
        let make = core::$function;
        // SAFETY: the builder has a place, and every handle passed to it is live.
        made(unsafe { make($builder.raw $(, $argument)*) })
    }};
}

fn raw(values: &[Value]) -> Vec<LLVMValueRef> {
    values.iter().map(|value| value.raw()).collect()
}

impl<'m> Builder<'m> {
    pub fn move_to(&self, block: Block<'m>) {
        // SAFETY: the builder and the block are live.
        unsafe { core::LLVMPositionBuilderAtEnd(self.raw, block.raw()) }
    }

    pub fn current_block(&self) -> Block<'m> {
        // SAFETY: the builder has a place.
        block(unsafe { core::LLVMGetInsertBlock(self.raw) })
    }

    /// Moves an instruction here.
    pub(super) fn adopt(&self, instruction: Value<'m>) {
        let name = text(&instruction.name());
        // SAFETY: the value is an instruction, and is put back at once.
        unsafe {
            core::LLVMInstructionRemoveFromParent(instruction.raw());
            core::LLVMInsertIntoBuilderWithName(self.raw, instruction.raw(), name.as_ptr());
        }
    }

    pub fn binary(&self, opcode: Opcode, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        build!(self.LLVMBuildBinOp(opcode, a.raw(), b.raw(), UNNAMED))
    }

    pub fn add(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.binary(Opcode::LLVMAdd, a, b)
    }

    pub fn mul(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.binary(Opcode::LLVMMul, a, b)
    }

    pub fn compare(&self, predicate: Predicate, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        build!(self.LLVMBuildICmp(predicate, a.raw(), b.raw(), UNNAMED))
    }

    pub fn equal(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        self.compare(Predicate::LLVMIntEQ, a, b)
    }

    pub fn select(&self, condition: Value<'m>, yes: Value<'m>, no: Value<'m>) -> Value<'m> {
        build!(self.LLVMBuildSelect(condition.raw(), yes.raw(), no.raw(), UNNAMED))
    }

    pub fn freeze(&self, value: Value<'m>) -> Value<'m> {
        build!(self.LLVMBuildFreeze(value.raw(), UNNAMED))
    }

    pub fn cast(&self, opcode: Opcode, value: Value<'m>, ty: Type<'m>) -> Value<'m> {
        build!(self.LLVMBuildCast(opcode, value.raw(), ty.raw(), UNNAMED))
    }

    /// Truncates an integer, or extends it with zeros.
    pub fn resize(&self, value: Value<'m>, ty: Type<'m>) -> Value<'m> {
        build!(self.LLVMBuildIntCast2(value.raw(), ty.raw(), 0, UNNAMED))
    }

    pub fn insert(&self, aggregate: Value<'m>, field: Value<'m>, index: u32) -> Value<'m> {
        build!(self.LLVMBuildInsertValue(aggregate.raw(), field.raw(), index, UNNAMED))
    }

    /// `pointer` moved on by a number of bytes.
    pub fn offset(&self, pointer: Value<'m>, bytes: Value<'m>) -> Value<'m> {
        build!(self.LLVMBuildGEP2(
            self.int(8).raw(),
            pointer.raw(),
            &mut bytes.raw(),
            1,
            UNNAMED
        ))
    }

    pub fn field(&self, pointer: Value<'m>, offset: usize) -> Value<'m> {
        self.offset(pointer, self.word(offset as u64))
    }

    /// Does with instructions what a constant expression does, on other operands.
    pub fn like(&self, expression: Value<'m>, operands: &[Value<'m>]) -> Option<Value<'m>> {
        Some(match (expression.opcode()?, operands) {
            (Opcode::LLVMGetElementPtr, [base, indices @ ..]) => {
                let (mut indices, count) = (raw(indices), indices.len() as u32);
                // SAFETY: the value is a `getelementptr`.
                let ty = unsafe { core::LLVMGetGEPSourceElementType(expression.raw()) };
                build!(self.LLVMBuildGEP2(ty, base.raw(), indices.as_mut_ptr(), count, UNNAMED))
            }
            (Opcode::LLVMExtractElement, _) => return None,
            (opcode, [value]) => self.cast(opcode, *value, expression.ty()),
            (opcode, [a, b]) => self.binary(opcode, *a, *b),
            _ => return None,
        })
    }

    /// A load that assumes no alignment.
    pub fn load(&self, ty: Type<'m>, pointer: Value<'m>) -> Value<'m> {
        unaligned(build!(self.LLVMBuildLoad2(
            ty.raw(),
            pointer.raw(),
            UNNAMED
        )))
    }

    /// A store that assumes no alignment.
    pub fn store(&self, value: Value<'m>, pointer: Value<'m>) {
        unaligned(build!(self.LLVMBuildStore(value.raw(), pointer.raw())));
    }

    pub fn volatile_load(&self, ty: Type<'m>, pointer: Value<'m>) -> Value<'m> {
        volatile(self.load(ty, pointer))
    }

    pub fn volatile_store(&self, value: Value<'m>, pointer: Value<'m>) {
        volatile(unaligned(build!(
            self.LLVMBuildStore(value.raw(), pointer.raw())
        )));
    }

    /// Calls a function or a pointer, taking its type from the arguments.
    pub fn call(&self, result: Type<'m>, callee: Value<'m>, arguments: &[Value<'m>]) -> Value<'m> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let (ty, mut values) = (self.function_type(result, &types), raw(arguments));
        build!(self.LLVMBuildCall2(
            ty.raw(),
            callee.raw(),
            values.as_mut_ptr(),
            types.len() as u32,
            UNNAMED
        ))
    }

    /// Calls the function `name`, declaring it if need be.
    pub fn call_named(&self, result: Type<'m>, name: &str, arguments: &[Value<'m>]) -> Value<'m> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        self.call(result, self.declare(name, result, &types), arguments)
    }

    pub fn phi(&self, ty: Type<'m>) -> Value<'m> {
        build!(self.LLVMBuildPhi(ty.raw(), UNNAMED))
    }

    pub fn jump(&self, to: Block<'m>) {
        build!(self.LLVMBuildBr(to.raw()));
    }

    pub fn branch(&self, condition: Value<'m>, yes: Block<'m>, no: Block<'m>) {
        build!(self.LLVMBuildCondBr(condition.raw(), yes.raw(), no.raw()));
    }

    /// Goes to `cases[n - 1]` where the `i64` is `n`, and to `otherwise` for any other value.
    pub fn switch(&self, value: Value<'m>, otherwise: Block<'m>, cases: &[Block<'m>]) {
        let switch = build!(self.LLVMBuildSwitch(value.raw(), otherwise.raw(), cases.len() as u32));
        for (number, case) in (1..).zip(cases) {
            // SAFETY: the value is a switch, and the case an integer constant.
            unsafe { core::LLVMAddCase(switch.raw(), self.word(number).raw(), case.raw()) }
        }
    }

    pub fn ret(&self, value: Option<Value<'m>>) {
        match value {
            Some(value) => build!(self.LLVMBuildRet(value.raw())),
            None => build!(self.LLVMBuildRetVoid()),
        };
    }
}

fn unaligned(access: Value) -> Value {
    // SAFETY: the value is a load or a store.
    unsafe { core::LLVMSetAlignment(access.raw(), 1) };
    access
}

fn volatile(access: Value) -> Value {
    // SAFETY: the value is a load or a store that has just been built.
    unsafe { core::LLVMSetVolatile(access.raw(), 1) };
    access
}
