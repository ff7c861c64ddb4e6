//! Functions, blocks, instructions and constants.

use std::iter::successors;
use std::marker::PhantomData;

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMValueKind as Kind, core};
use inkwell::values::AsValueRef;

use super::{Layout, Opcode, Predicate, Type, attribute_kind, copy_text};

/// A value that lives as long as the module `'m`, unless it is erased from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value<'m>(LLVMValueRef, PhantomData<&'m ()>);

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block<'m>(LLVMBasicBlockRef, PhantomData<&'m ()>);

impl<'m> Value<'m> {
    pub fn of(value: impl AsValueRef + 'm) -> Self {
        Self(value.as_value_ref(), PhantomData)
    }

    /// # Safety
    /// `raw` must be null or a value that outlives the result.
    pub unsafe fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    pub fn raw(self) -> LLVMValueRef {
        self.0
    }

    /// Applies one of the `LLVMIsA` functions, which take any value.
    pub(super) fn is(self, test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        // SAFETY: the value is live.
        !unsafe { test(self.0) }.is_null()
    }

    pub fn kind(self) -> Kind {
        // SAFETY: every value has a kind.
        unsafe { core::LLVMGetValueKind(self.0) }
    }

    pub fn ty(self) -> Type<'m> {
        // SAFETY: every value has a type, which lives as long as its context.
        unsafe { Type::new(core::LLVMTypeOf(self.0)) }
    }

    pub fn name(self) -> String {
        let mut length = 0;
        // SAFETY: every value has a name, perhaps empty, of the length reported.
        unsafe { copy_text(core::LLVMGetValueName2(self.0, &mut length), length) }
    }

    /// The opcode of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        // SAFETY: each function gets the kind of value that it reads.
        unsafe {
            match self.kind() {
                Kind::LLVMInstructionValueKind => Some(core::LLVMGetInstructionOpcode(self.0)),
                Kind::LLVMConstantExprValueKind => Some(core::LLVMGetConstOpcode(self.0)),
                _ => None,
            }
        }
    }

    fn operand_count(self) -> usize {
        if self.is(core::LLVMIsAUser) {
            // SAFETY: the value is a user.
            unsafe { core::LLVMGetNumOperands(self.0) as usize }
        } else {
            0
        }
    }

    pub fn operand(self, index: usize) -> Option<Self> {
        (index < self.operand_count()).then_some(())?;
        // SAFETY: the value is a user with that many operands.
        unsafe { Self::new(core::LLVMGetOperand(self.0, index as u32)) }
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..self.operand_count()).filter_map(move |index| self.operand(index))
    }

    /// The instructions and constants that have this value as an operand.
    pub fn users(self) -> impl Iterator<Item = Self> {
        let live = |link: inkwell::llvm_sys::prelude::LLVMUseRef| (!link.is_null()).then_some(link);
        // SAFETY: every value has a list of uses, which ends in null, and every use has a user.
        unsafe {
            successors(live(core::LLVMGetFirstUse(self.0)), move |&link| {
                live(core::LLVMGetNextUse(link))
            })
            .filter_map(|link| Self::new(core::LLVMGetUser(link)))
        }
    }

    /// The value of an integer constant of at most 64 bits, extended by its sign.
    pub fn constant(self) -> Option<i64> {
        let fits = self.kind() == Kind::LLVMConstantIntValueKind && self.ty().integer_bits()? <= 64;
        // SAFETY: the value is an integer constant that fits.
        fits.then(|| unsafe { core::LLVMConstIntGetSExtValue(self.0) })
    }

    /// The value of an integer constant, or of a vector that has the same one in every lane.
    pub fn lane_constant(self) -> Option<i64> {
        if self.kind() != Kind::LLVMConstantDataVectorValueKind {
            return self.constant();
        }
        // SAFETY: the value is a constant vector, and each index is below its width.
        let lane = |index| unsafe { Self::new(core::LLVMGetAggregateElement(self.0, index)) };
        let first = lane(0)?;
        (1..self.ty().lanes() as u32)
            .all(|index| lane(index) == Some(first))
            .then(|| first.constant())?
    }

    /// Whether this is null, undefined or poison.
    pub fn is_placeholder(self) -> bool {
        self.is(core::LLVMIsAUndefValue) || self.is(core::LLVMIsAConstantPointerNull)
    }

    /// Whether this is a global variable whose first value is undefined.
    pub fn is_uninitialised_global(self) -> bool {
        self.is_global_variable()
            && self
                .operand(0)
                .is_some_and(|first| first.is(core::LLVMIsAUndefValue))
    }

    pub fn is_function(self) -> bool {
        self.kind() == Kind::LLVMFunctionValueKind
    }

    pub fn is_global_variable(self) -> bool {
        self.kind() == Kind::LLVMGlobalVariableValueKind
    }

    /// The type of what a global variable or an `alloca` holds.
    pub fn variable_type(self) -> Option<Type<'m>> {
        // SAFETY: each function gets the kind of value that it reads.
        unsafe {
            if self.is_global_variable() {
                return Some(Type::new(core::LLVMGlobalGetValueType(self.0)));
            }
            self.is(core::LLVMIsAAllocaInst)
                .then(|| Type::new(core::LLVMGetAllocatedType(self.0)))
        }
    }

    pub fn predicate(self) -> Option<Predicate> {
        // SAFETY: the value is an integer comparison.
        self.is(core::LLVMIsAICmpInst)
            .then(|| unsafe { core::LLVMGetICmpPredicate(self.0) })
    }

    /// Where each lane of a `shufflevector` comes from, with the second operand's lanes numbered after
    /// the first's. A lane that is left undefined has no source.
    pub fn shuffle_mask(self) -> impl Iterator<Item = Option<u64>> {
        // SAFETY: the value is a shuffle, and each index is below the length of its mask.
        unsafe {
            let is_shuffle = self.is(core::LLVMIsAShuffleVectorInst);
            let lanes = if is_shuffle {
                core::LLVMGetNumMaskElements(self.0)
            } else {
                0
            };
            (0..lanes).map(move |lane| core::LLVMGetMaskValue(self.0, lane).try_into().ok())
        }
    }

    /// Whether this is an `or` of values that share no bit, which is how LLVM writes some sums.
    pub fn is_disjoint_or(self) -> bool {
        let is_or = self.block().is_some() && self.opcode() == Some(Opcode::LLVMOr);
        // SAFETY: the value is an `or` instruction.
        is_or && unsafe { core::LLVMGetIsDisjoint(self.0) } != 0
    }

    /// What a `getelementptr` adds to its pointer: a constant number of bytes, and each index that is
    /// no constant with the bytes that one step of it moves.
    pub fn offsets(self, layout: Layout<'m>) -> Option<(i64, Vec<(Self, i64)>)> {
        (self.opcode()? == Opcode::LLVMGetElementPtr).then_some(())?;
        // SAFETY: the value is a `getelementptr`.
        let mut ty = unsafe { Type::new(core::LLVMGetGEPSourceElementType(self.0)) };
        let (mut constant, mut terms) = (0_i64, Vec::new());
        for (position, index) in self.operands().skip(1).enumerate() {
            match ty.element() {
                _ if position == 0 => {}
                Some(element) => ty = element,
                None => {
                    let offset;
                    (offset, ty) = layout.field(ty, index.constant()? as u32)?;
                    constant = constant.wrapping_add(offset as i64);
                    continue;
                }
            }
            let size = layout.variable_bytes(ty) as i64;
            match index.constant() {
                Some(steps) => constant = constant.wrapping_add(steps.wrapping_mul(size)),
                None => terms.push((index, size)),
            }
        }
        Some((constant, terms))
    }

    /// The block that holds an instruction.
    pub fn block(self) -> Option<Block<'m>> {
        self.is(core::LLVMIsAInstruction).then_some(())?;
        // SAFETY: the value is an instruction.
        Block::new(unsafe { core::LLVMGetInstructionParent(self.0) })
    }

    /// The values of a `phi`, each with the block that it comes from.
    pub fn incoming(self) -> impl Iterator<Item = (Self, Block<'m>)> {
        let count = if self.is(core::LLVMIsAPHINode) {
            self.operand_count()
        } else {
            0
        };
        (0..count).filter_map(move |index| {
            // SAFETY: the value is a phi, which has one block for each operand.
            let block = unsafe { core::LLVMGetIncomingBlock(self.0, index as u32) };
            self.operand(index).zip(Block::new(block))
        })
    }

    fn is_call(self) -> bool {
        self.is(core::LLVMIsACallInst) || self.is(core::LLVMIsAInvokeInst)
    }

    /// What a call calls: a function, inline assembly or a pointer.
    pub fn callee(self) -> Option<Self> {
        self.is_call().then_some(())?;
        // SAFETY: the value is a call.
        unsafe { Self::new(core::LLVMGetCalledValue(self.0)) }
    }

    /// The arguments of a call.
    pub fn arguments(self) -> impl Iterator<Item = Self> {
        let count = if self.is_call() {
            // SAFETY: the value is a call.
            unsafe { core::LLVMGetNumArgOperands(self.0) }
        } else {
            0
        };
        self.operands().take(count as usize)
    }

    /// The text and the constraints of inline assembly.
    pub fn assembly(self) -> Option<(String, String)> {
        let (mut text, mut constraints) = (0, 0);
        // SAFETY: the value is inline assembly, and both strings have the lengths reported.
        self.is(core::LLVMIsAInlineAsm).then(|| unsafe {
            (
                copy_text(core::LLVMGetInlineAsmAsmString(self.0, &mut text), text),
                copy_text(
                    core::LLVMGetInlineAsmConstraintString(self.0, &mut constraints),
                    constraints,
                ),
            )
        })
    }

    pub fn calling_convention(self) -> Option<u32> {
        // SAFETY: the value is a function.
        self.is_function()
            .then(|| unsafe { core::LLVMGetFunctionCallConv(self.0) })
    }

    /// The parameters of a function.
    pub fn parameters(self) -> impl Iterator<Item = Self> {
        // SAFETY: the value is a function, and each index is below its number of parameters.
        unsafe {
            let count = if self.is_function() {
                core::LLVMCountParams(self.0)
            } else {
                0
            };
            (0..count).filter_map(move |index| Self::new(core::LLVMGetParam(self.0, index)))
        }
    }

    /// The function that has this value as a parameter, and the parameter's index.
    pub fn parameter_of(self) -> Option<(Self, usize)> {
        // SAFETY: the value is a parameter.
        let function = self
            .is(core::LLVMIsAArgument)
            .then(|| unsafe { Self::new(core::LLVMGetParamParent(self.0)) })??;
        Some((
            function,
            function.parameters().position(|each| each == self)?,
        ))
    }

    /// Whether this is a parameter with an attribute such as `byval`.
    pub fn has_attribute(self, name: &str) -> bool {
        let kind = attribute_kind(name);
        // SAFETY: the function has that parameter.
        self.parameter_of().is_some_and(|(function, index)| unsafe {
            !core::LLVMGetEnumAttributeAtIndex(function.0, index as u32 + 1, kind).is_null()
        })
    }

    /// The blocks of a function, entry first. A declaration has none.
    pub fn blocks(self) -> impl Iterator<Item = Block<'m>> {
        // SAFETY: the value is a function, whose list of blocks ends in null.
        unsafe {
            let first = self
                .is_function()
                .then(|| Block::new(core::LLVMGetFirstBasicBlock(self.0)));
            successors(first.flatten(), |block| {
                Block::new(core::LLVMGetNextBasicBlock(block.0))
            })
        }
    }

    pub fn has_body(self) -> bool {
        self.blocks().next().is_some()
    }

    /// The instructions of a function.
    pub fn instructions(self) -> impl Iterator<Item = Self> {
        self.blocks().flat_map(Block::instructions)
    }
}

impl<'m> Block<'m> {
    pub fn new(raw: LLVMBasicBlockRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    pub fn raw(self) -> LLVMBasicBlockRef {
        self.0
    }

    pub fn instructions(self) -> impl Iterator<Item = Value<'m>> {
        // SAFETY: the block is live, and its list of instructions ends in null.
        unsafe {
            let first = Value::new(core::LLVMGetFirstInstruction(self.0));
            successors(first, |value| {
                Value::new(core::LLVMGetNextInstruction(value.0))
            })
        }
    }

    pub fn terminator(self) -> Option<Value<'m>> {
        // SAFETY: the block is live.
        unsafe { Value::new(core::LLVMGetBasicBlockTerminator(self.0)) }
    }

    /// Where the block can jump. A conditional branch gives its true side first.
    pub fn successors(self) -> impl Iterator<Item = Self> {
        // SAFETY: the value is a terminator, and each index is below its number of successors.
        self.terminator().into_iter().flat_map(|jump| unsafe {
            (0..core::LLVMGetNumSuccessors(jump.0))
                .filter_map(move |index| Self::new(core::LLVMGetSuccessor(jump.0, index)))
        })
    }
}
