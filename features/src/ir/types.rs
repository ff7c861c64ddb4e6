//! Types and their sizes.

use std::marker::PhantomData;

use inkwell::llvm_sys::LLVMTypeKind as Kind;
use inkwell::llvm_sys::prelude::LLVMTypeRef;
use inkwell::llvm_sys::{core, target};
use inkwell::module::Module;

/// A type that lives as long as the module `'m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type<'m>(LLVMTypeRef, PhantomData<&'m ()>);

impl Type<'_> {
    /// # Safety
    /// `raw` must be a type that outlives the result.
    pub unsafe fn new(raw: LLVMTypeRef) -> Self {
        Self(raw, PhantomData)
    }

    pub fn raw(self) -> LLVMTypeRef {
        self.0
    }

    pub fn kind(self) -> Kind {
        // SAFETY: every type has a kind.
        unsafe { core::LLVMGetTypeKind(self.0) }
    }

    fn is_vector(self) -> bool {
        self.kind() == Kind::LLVMVectorTypeKind
    }

    /// The width of a vector, or 1 for any other type.
    pub fn lanes(self) -> u64 {
        if self.is_vector() {
            // SAFETY: the type is a vector.
            unsafe { core::LLVMGetVectorSize(self.0).into() }
        } else {
            1
        }
    }

    /// The element of a vector, or any other type itself.
    pub fn scalar(self) -> Self {
        if self.is_vector() {
            // SAFETY: the type is a vector, and its element lives in the same context.
            unsafe { Self::new(core::LLVMGetElementType(self.0)) }
        } else {
            self
        }
    }

    /// The element of an array or a vector.
    pub fn element(self) -> Option<Self> {
        // SAFETY: the type has elements, which live in the same context.
        (self.is_vector() || self.kind() == Kind::LLVMArrayTypeKind)
            .then(|| unsafe { Self::new(core::LLVMGetElementType(self.0)) })
    }

    /// The bits in each lane, if the lanes are integers.
    pub fn integer_bits(self) -> Option<u32> {
        let scalar = self.scalar();
        // SAFETY: the type is an integer.
        (scalar.kind() == Kind::LLVMIntegerTypeKind)
            .then(|| unsafe { core::LLVMGetIntTypeWidth(scalar.0) })
    }

    /// The bits in each lane, if the lanes are floating-point numbers.
    pub fn float_bits(self) -> Option<u32> {
        match self.scalar().kind() {
            Kind::LLVMHalfTypeKind | Kind::LLVMBFloatTypeKind => Some(16),
            Kind::LLVMFloatTypeKind => Some(32),
            Kind::LLVMDoubleTypeKind => Some(64),
            Kind::LLVMX86_FP80TypeKind => Some(80),
            Kind::LLVMFP128TypeKind | Kind::LLVMPPC_FP128TypeKind => Some(128),
            _ => None,
        }
    }

    /// The number of the address space, if this is a pointer.
    pub fn address_space(self) -> Option<u32> {
        // SAFETY: the type is a pointer.
        (self.kind() == Kind::LLVMPointerTypeKind)
            .then(|| unsafe { core::LLVMGetPointerAddressSpace(self.0) })
    }
}

impl std::fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // SAFETY: every type can be printed, and the string is ours to free.
        f.write_str(&unsafe { super::take_message(core::LLVMPrintTypeToString(self.0)) })
    }
}

/// The sizes of types on a module's target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout<'m>(target::LLVMTargetDataRef, PhantomData<&'m ()>);

impl<'m> Layout<'m> {
    pub fn of(module: &'m Module) -> Self {
        // SAFETY: the module owns its layout, and is borrowed for as long as that is used.
        Self(
            unsafe { target::LLVMGetModuleDataLayout(module.as_mut_ptr()) },
            PhantomData,
        )
    }

    /// The offset and type of a structure's field, or `None` if `ty` has no such field.
    pub fn field(self, ty: Type<'m>, index: u32) -> Option<(u64, Type<'m>)> {
        (ty.kind() == Kind::LLVMStructTypeKind && has_fixed_size(ty)).then_some(())?;
        // SAFETY: the type is a structure with a size, and the index is below its number of fields.
        unsafe {
            (index < core::LLVMCountStructElementTypes(ty.0)).then(|| {
                let offset = target::LLVMOffsetOfElement(self.0, ty.0, index);
                (
                    offset,
                    Type::new(core::LLVMStructGetTypeAtIndex(ty.0, index)),
                )
            })
        }
    }

    /// The bytes that a load or store of `ty` touches. Zero if it has no fixed size.
    pub fn access_bytes(self, ty: Type) -> u64 {
        if has_fixed_size(ty) {
            // SAFETY: the type has a fixed size.
            unsafe { target::LLVMStoreSizeOfType(self.0, ty.0) }
        } else {
            0
        }
    }

    /// The bytes that a variable of `ty` takes, with padding. Zero if it has no fixed size.
    pub fn variable_bytes(self, ty: Type) -> u64 {
        if has_fixed_size(ty) {
            // SAFETY: the type has a fixed size.
            unsafe { target::LLVMABISizeOfType(self.0, ty.0) }
        } else {
            0
        }
    }
}

fn has_fixed_size(ty: Type) -> bool {
    // SAFETY: any type may be asked.
    ty.kind() != Kind::LLVMScalableVectorTypeKind && unsafe { core::LLVMTypeIsSized(ty.0) } != 0
}
