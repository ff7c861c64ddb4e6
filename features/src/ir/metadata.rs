//! Metadata, which LLVM's C interface hands out wrapped as values.

use std::ffi::CStr;
use std::ptr;

use inkwell::llvm_sys::debuginfo::{self, LLVMMetadataKind};
use inkwell::llvm_sys::{LLVMValueKind, core};
use inkwell::module::Module;

use super::{Value, copy_text};

/// The nodes in a list such as `!nvvm.annotations`.
pub(crate) fn named_metadata<'m>(module: &'m Module, name: &CStr) -> Vec<Value<'m>> {
    let module = module.as_mut_ptr();
    // SAFETY: the array has room for as many nodes as LLVM said that it would write.
    unsafe {
        let count = core::LLVMGetNamedMetadataNumOperands(module, name.as_ptr());
        let mut nodes = vec![ptr::null_mut(); count as usize];
        core::LLVMGetNamedMetadataOperands(module, name.as_ptr(), nodes.as_mut_ptr());
        nodes
            .into_iter()
            .filter_map(|node| Value::new(node))
            .collect()
    }
}

/// A place in the source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub file: String,
    /// 0 where the compiler has merged code from several lines.
    pub line: u32,
    pub column: u32,
}

impl Value<'_> {
    /// Where an instruction comes from, and then each call that it was inlined through.
    pub fn positions(self) -> Vec<Position> {
        let mut positions = Vec::new();
        if self.block().is_none() {
            return positions;
        }
        // SAFETY: the value is an instruction of verified IR. So each location has a scope, and the
        // name of a scope's file has the length reported.
        unsafe {
            let mut location = debuginfo::LLVMInstructionGetDebugLoc(self.raw());
            while !location.is_null() {
                let file =
                    debuginfo::LLVMDIScopeGetFile(debuginfo::LLVMDILocationGetScope(location));
                if !file.is_null() {
                    let mut length = 0;
                    let name = debuginfo::LLVMDIFileGetFilename(file, &mut length);
                    positions.push(Position {
                        file: copy_text(name, length as usize),
                        line: debuginfo::LLVMDILocationGetLine(location),
                        column: debuginfo::LLVMDILocationGetColumn(location),
                    });
                }
                location = debuginfo::LLVMDILocationGetInlinedAt(location);
            }
        }
        positions
    }

    /// The node attached to a function under `name`, such as `kernel_arg_type`.
    pub fn attachment(self, name: &str) -> Option<Self> {
        self.is_function().then_some(())?;
        let mut count = 0;
        // SAFETY: the value is a function, each index is below the count reported, and the nodes
        // outlive the array that lists them.
        unsafe {
            let context = core::LLVMGetTypeContext(core::LLVMTypeOf(self.raw()));
            let kind =
                core::LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32);
            let entries = core::LLVMGlobalCopyAllMetadata(self.raw(), &mut count);
            let node = (0..count as u32)
                .find(|&index| core::LLVMValueMetadataEntriesGetKind(entries, index) == kind)
                .map(|index| core::LLVMValueMetadataEntriesGetMetadata(entries, index));
            core::LLVMDisposeValueMetadataEntries(entries);
            Self::new(core::LLVMMetadataAsValue(context, node?))
        }
    }

    /// The fields of a node, of which any may be null.
    pub fn fields(self) -> Vec<Option<Self>> {
        if !self.is(core::LLVMIsAMDNode) {
            return Vec::new();
        }
        // SAFETY: the value is a node, and the array has room for all its fields.
        unsafe {
            let mut fields =
                vec![ptr::null_mut(); core::LLVMGetMDNodeNumOperands(self.raw()) as usize];
            core::LLVMGetMDNodeOperands(self.raw(), fields.as_mut_ptr());
            fields.into_iter().map(|field| Self::new(field)).collect()
        }
    }

    pub fn field(self, index: usize) -> Option<Self> {
        self.fields().get(index).copied().flatten()
    }

    /// The text of a metadata string.
    pub fn text(self) -> Option<String> {
        let mut length = 0;
        // SAFETY: the value is a metadata string, of the length reported.
        self.is(core::LLVMIsAMDString).then(|| unsafe {
            copy_text(
                core::LLVMGetMDString(self.raw(), &mut length),
                length as usize,
            )
        })
    }

    /// The DWARF tag of a node that describes a type.
    pub fn type_tag(self) -> Option<u16> {
        use LLVMMetadataKind::*;
        (self.kind() == LLVMValueKind::LLVMMetadataAsValueValueKind).then_some(())?;
        // SAFETY: the value wraps metadata, and only a type's node is asked for its tag.
        unsafe {
            let node = core::LLVMValueAsMetadata(self.raw());
            let kind = debuginfo::LLVMGetMetadataKind(node) as u32;
            let types = [
                LLVMDIBasicTypeMetadataKind,
                LLVMDIDerivedTypeMetadataKind,
                LLVMDICompositeTypeMetadataKind,
            ];
            types
                .map(|each| each as u32)
                .contains(&kind)
                .then(|| debuginfo::LLVMGetDINodeTag(node))
        }
    }
}
