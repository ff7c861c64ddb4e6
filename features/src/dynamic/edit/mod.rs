//! Changes LLVM IR.
//!
//! A handle must not be used after its value is erased. Operands of the wrong type make invalid
//! IR, which the verifier reports before anything is printed or compiled.

mod builder;
mod change;

use std::ffi::CString;

use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use inkwell::llvm_sys::{LLVMLinkage, core};
use inkwell::module::Module;

pub(super) use self::builder::Builder;
use crate::ir::{Block, Layout, Type, Value, attribute_kind};

/// The attribute index that stands for a whole function or call.
const WHOLE: u32 = u32::MAX;

/// Makes types, constants and functions in one module.
#[derive(Clone, Copy)]
pub(super) struct Editor<'m> {
    module: LLVMModuleRef,
    context: LLVMContextRef,
    pub layout: Layout<'m>,
}

impl<'m> Editor<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self {
            module: module.as_mut_ptr(),
            context: module.get_context().raw(),
            layout: Layout::of(module),
        }
    }

    pub fn void(self) -> Type<'m> {
        // SAFETY: the context is live, and owns its types.
        unsafe { Type::new(core::LLVMVoidTypeInContext(self.context)) }
    }

    pub fn int(self, bits: u32) -> Type<'m> {
        // SAFETY: as in `void`.
        unsafe { Type::new(core::LLVMIntTypeInContext(self.context, bits)) }
    }

    /// A pointer in address space 0.
    pub fn pointer(self) -> Type<'m> {
        // SAFETY: as in `void`.
        unsafe { Type::new(core::LLVMPointerTypeInContext(self.context, 0)) }
    }

    /// An `i64` constant.
    pub fn word(self, value: u64) -> Value<'m> {
        self.constant(self.int(64), value as i64)
    }

    /// An integer constant, in every lane if `ty` is a vector.
    pub fn constant(self, ty: Type<'m>, value: i64) -> Value<'m> {
        assert!(ty.integer_bits().is_some());
        // SAFETY: the type is an integer.
        let scalar = unsafe { core::LLVMConstInt(ty.scalar().raw(), value as u64, 1) };
        if ty == ty.scalar() {
            return made(scalar);
        }
        let mut lanes = vec![scalar; ty.lanes() as usize];
        // SAFETY: the array has the length given.
        made(unsafe { core::LLVMConstVector(lanes.as_mut_ptr(), lanes.len() as u32) })
    }

    /// Zero or null, of any type that holds data.
    pub fn zero(self, ty: Type<'m>) -> Value<'m> {
        // SAFETY: the type is live.
        made(unsafe { core::LLVMConstNull(ty.raw()) })
    }

    /// A constant pointer of type `ty`.
    pub fn address(self, address: u64, ty: Type<'m>) -> Value<'m> {
        // SAFETY: an integer constant may be cast to any pointer type.
        made(unsafe { core::LLVMConstIntToPtr(self.word(address).raw(), ty.raw()) })
    }

    fn function_type(self, result: Type<'m>, parameters: &[Type<'m>]) -> Type<'m> {
        let mut types: Vec<_> = parameters.iter().map(|ty| ty.raw()).collect();
        // SAFETY: the array has the length given.
        unsafe {
            Type::new(core::LLVMFunctionType(
                result.raw(),
                types.as_mut_ptr(),
                types.len() as u32,
                0,
            ))
        }
    }

    /// A new function with named parameters and no body yet.
    pub fn define(
        self,
        name: &str,
        result: Type<'m>,
        parameters: &[(String, Type<'m>)],
    ) -> Value<'m> {
        let types: Vec<_> = parameters.iter().map(|(_, ty)| *ty).collect();
        let ty = self.function_type(result, &types);
        // SAFETY: the module is live, and `ty` is a function's.
        let function =
            made(unsafe { core::LLVMAddFunction(self.module, text(name).as_ptr(), ty.raw()) });
        for (parameter, (name, _)) in function.parameters().zip(parameters) {
            parameter.rename(name);
        }
        function
    }

    /// The function called `name`, declared with this type if there is none yet.
    pub fn declare(self, name: &str, result: Type<'m>, parameters: &[Type<'m>]) -> Value<'m> {
        let unnamed: Vec<_> = parameters.iter().map(|ty| (String::new(), *ty)).collect();
        // SAFETY: the module is live, and the answer is null or one of its functions.
        let found =
            unsafe { Value::new(core::LLVMGetNamedFunction(self.module, text(name).as_ptr())) };
        found.unwrap_or_else(|| self.define(name, result, &unnamed))
    }

    /// An intrinsic that is overloaded on one type, such as `llvm.fma`.
    pub fn intrinsic(self, name: &'static str, ty: Type<'m>) -> Value<'m> {
        // SAFETY: the name has the length given, and callers name intrinsics that take one type.
        made(unsafe {
            let id = core::LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            core::LLVMGetIntrinsicDeclaration(self.module, id, &mut ty.raw(), 1)
        })
    }

    /// A new block at the end of `function`.
    pub fn block(self, function: Value<'m>, name: &str) -> Block<'m> {
        assert!(function.is_function());
        // SAFETY: the value is a function.
        block(unsafe {
            core::LLVMAppendBasicBlockInContext(self.context, function.raw(), text(name).as_ptr())
        })
    }

    /// Moves what precedes `instruction` into a new block, which takes over the old one's name and
    /// predecessors. Returns that block, which has no terminator yet.
    pub fn split_before(self, instruction: Value<'m>, rest: &str) -> Block<'m> {
        let old = instruction.block().expect("an instruction");
        let name = old.as_value().name();
        old.as_value().rename(rest);
        // SAFETY: the block is live and in a function.
        let head = block(unsafe {
            core::LLVMInsertBasicBlockInContext(self.context, old.raw(), text(&name).as_ptr())
        });
        for jump in old.as_value().users().collect::<Vec<_>>() {
            jump.replace_operand(old.as_value(), head.as_value());
        }
        let builder = self.at_end(head);
        let moved: Vec<_> = old
            .instructions()
            .take_while(|each| *each != instruction)
            .collect();
        moved.into_iter().for_each(|each| builder.adopt(each));
        head
    }

    /// The module's global variables.
    pub fn variables(self) -> Vec<Value<'m>> {
        // SAFETY: the module is live, and its list of variables ends in null.
        unsafe {
            let first = Value::new(core::LLVMGetFirstGlobal(self.module));
            std::iter::successors(first, |each| {
                Value::new(core::LLVMGetNextGlobal(each.raw()))
            })
            .collect()
        }
    }

    /// Makes a function private to the module, and one that the inliner must inline.
    pub fn always_inline(self, function: Value<'m>) {
        function.clear_attributes();
        function.set_linkage(LLVMLinkage::LLVMInternalLinkage);
        let kind = attribute_kind("alwaysinline");
        // SAFETY: `clear_attributes` has checked the value's kind.
        unsafe {
            core::LLVMAddAttributeAtIndex(
                function.raw(),
                WHOLE,
                core::LLVMCreateEnumAttribute(self.context, kind, 0),
            );
        }
    }
}

fn text(name: &str) -> CString {
    CString::new(name.replace('\0', "_")).unwrap_or_default()
}

/// Wraps a value that LLVM has just made.
fn made<'m>(raw: inkwell::llvm_sys::prelude::LLVMValueRef) -> Value<'m> {
    // SAFETY: every caller passes a value of the module that it edits.
    unsafe { Value::new(raw) }.expect("LLVM makes the value")
}

fn block<'m>(raw: inkwell::llvm_sys::prelude::LLVMBasicBlockRef) -> Block<'m> {
    Block::new(raw).expect("LLVM makes the block")
}
