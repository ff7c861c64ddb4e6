//! Changes to existing values, and the few facts about them that only editing needs.

use inkwell::llvm_sys::{LLVMAtomicRMWBinOp, LLVMLinkage, core};

use super::{WHOLE, made};
use crate::ir::{Block, Opcode, Type, Value, attribute_kind};

impl<'m> Value<'m> {
    pub(in crate::dynamic) fn rename(self, name: &str) {
        // SAFETY: the name has the length given.
        unsafe { core::LLVMSetValueName2(self.raw(), name.as_ptr().cast(), name.len()) }
    }

    /// Makes every user of this value use `other`, which must be a constant if any user is.
    pub(in crate::dynamic) fn redirect(self, other: Self) {
        assert!(self.ty() == other.ty());
        // SAFETY: the types agree.
        unsafe { core::LLVMReplaceAllUsesWith(self.raw(), other.raw()) }
    }

    /// Removes an instruction or a global variable that has no users.
    pub(in crate::dynamic) fn erase(self) {
        assert!(self.users().next().is_none());
        // SAFETY: each function gets the kind of value that it removes, and nothing refers to it.
        unsafe {
            if self.is_global_variable() {
                core::LLVMDeleteGlobal(self.raw());
            } else if self.block().is_some() {
                core::LLVMInstructionEraseFromParent(self.raw());
            }
        }
    }

    /// Puts `other` in the place of an instruction.
    pub(in crate::dynamic) fn replace(self, other: Self) {
        let name = self.name();
        self.redirect(other);
        self.erase();
        if other.block().is_some() && other.name().is_empty() {
            other.rename(&name);
        }
    }

    pub(in crate::dynamic) fn set_operand(self, index: usize, operand: Self) {
        assert!(self.block().is_some() && self.operand(index).is_some());
        // SAFETY: the value is an instruction with that many operands.
        unsafe { core::LLVMSetOperand(self.raw(), index as u32, operand.raw()) }
    }

    pub(in crate::dynamic) fn replace_operand(self, old: Self, new: Self) {
        for (index, _) in self.operands().enumerate().filter(|(_, each)| *each == old) {
            self.set_operand(index, new);
        }
    }

    pub(in crate::dynamic) fn add_incoming(self, value: Self, from: Block<'m>) {
        assert!(self.opcode() == Some(Opcode::LLVMPHI));
        // SAFETY: the value is a phi, and both arrays have one element.
        unsafe { core::LLVMAddIncoming(self.raw(), &mut value.raw(), &mut from.raw(), 1) }
    }

    pub(in crate::dynamic) fn set_linkage(self, linkage: LLVMLinkage) {
        assert!(self.is_function() || self.is_global_variable());
        // SAFETY: the value is global.
        unsafe { core::LLVMSetLinkage(self.raw(), linkage) }
    }

    /// Drops what a function's attributes promise or forbid. Those of its parameters stay.
    pub(super) fn clear_attributes(self) {
        assert!(self.is_function());
        // SAFETY: the value is a function, the array has room for its attributes, and those live
        // as long as the context.
        unsafe {
            let count = core::LLVMGetAttributeCountAtIndex(self.raw(), WHOLE);
            let mut attributes = vec![std::ptr::null_mut(); count as usize];
            core::LLVMGetAttributesAtIndex(self.raw(), WHOLE, attributes.as_mut_ptr());
            for attribute in attributes {
                if core::LLVMIsStringAttribute(attribute) == 0 {
                    core::LLVMRemoveEnumAttributeAtIndex(
                        self.raw(),
                        WHOLE,
                        core::LLVMGetEnumAttributeKind(attribute),
                    );
                } else {
                    let mut length = 0;
                    let key = core::LLVMGetStringAttributeKind(attribute, &mut length);
                    core::LLVMRemoveStringAttributeAtIndex(self.raw(), WHOLE, key, length);
                }
            }
        }
    }

    /// Lets the inliner take a call that is marked `noinline`.
    pub(in crate::dynamic) fn allow_inlining(self) {
        assert!(self.callee().is_some());
        // SAFETY: the value is a call.
        unsafe {
            core::LLVMRemoveCallSiteEnumAttribute(self.raw(), WHOLE, attribute_kind("noinline"))
        }
    }

    /// Makes a floating-point instruction exact, so that its result does not depend on the host.
    pub(in crate::dynamic) fn clear_fast_math(self) {
        // SAFETY: the flags are set only on an instruction that can have them.
        unsafe {
            if self.block().is_some() && core::LLVMCanValueUseFastMathFlags(self.raw()) != 0 {
                core::LLVMSetFastMathFlags(self.raw(), 0);
            }
        }
    }

    /// The type of the structure that a `byval` parameter points to.
    pub(in crate::dynamic) fn by_value_type(self) -> Option<Type<'m>> {
        let (function, index) = self.parameter_of()?;
        // SAFETY: the function has that parameter, and `byval` always carries a type.
        unsafe {
            let found = core::LLVMGetEnumAttributeAtIndex(
                function.raw(),
                index as u32 + 1,
                attribute_kind("byval"),
            );
            (!found.is_null()).then(|| Type::new(core::LLVMGetTypeAttributeValue(found)))
        }
    }

    /// The alignment of a variable, a load or a store, and 1 for anything else.
    pub(in crate::dynamic) fn alignment(self) -> u64 {
        let has_one = self.variable_type().is_some()
            || matches!(self.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMStore));
        if has_one {
            // SAFETY: the value is of a kind that has an alignment.
            unsafe { core::LLVMGetAlignment(self.raw()) }.max(1).into()
        } else {
            1
        }
    }

    /// Whether this is a global variable that the module defines.
    pub(in crate::dynamic) fn has_initializer(self) -> bool {
        // SAFETY: the value is a global variable.
        self.is_global_variable() && !unsafe { core::LLVMGetInitializer(self.raw()) }.is_null()
    }

    pub(in crate::dynamic) fn is_read_only(self) -> bool {
        // SAFETY: the value is a global variable.
        self.is_global_variable() && unsafe { core::LLVMIsGlobalConstant(self.raw()) } != 0
    }

    pub(in crate::dynamic) fn atomic_operation(self) -> Option<LLVMAtomicRMWBinOp> {
        // SAFETY: the value is an `atomicrmw`.
        (self.opcode() == Some(Opcode::LLVMAtomicRMW))
            .then(|| unsafe { core::LLVMGetAtomicRMWBinOp(self.raw()) })
    }

    /// The instruction after this one, which must not be a terminator.
    pub(in crate::dynamic) fn following(self) -> Self {
        assert!(self.block().is_some());
        // SAFETY: the value is an instruction.
        made(unsafe { core::LLVMGetNextInstruction(self.raw()) })
    }

    /// The operand at `index` of an instruction that the verifier has found to have one.
    pub(in crate::dynamic) fn input(self, index: usize) -> Self {
        self.operand(index).expect("a verified instruction")
    }
}

impl<'m> Block<'m> {
    pub(in crate::dynamic) fn as_value(self) -> Value<'m> {
        // SAFETY: every block is a value.
        made(unsafe { core::LLVMBasicBlockAsValue(self.raw()) })
    }

    /// The first instruction that is no `phi`.
    pub(in crate::dynamic) fn start(self) -> Value<'m> {
        let mut instructions = self.instructions();
        instructions
            .find(|each| each.opcode() != Some(Opcode::LLVMPHI))
            .expect("a terminator")
    }

    pub(in crate::dynamic) fn end(self) -> Value<'m> {
        self.terminator().expect("a terminator")
    }
}
