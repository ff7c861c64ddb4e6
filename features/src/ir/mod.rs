//! Reads LLVM IR through `llvm-sys`.
//!
//! inkwell panics on valid IR that holds metadata operands or image types, and LLVM's C interface
//! assumes that each value is of the right kind. These wrappers check the kind first, and answer
//! `None` or nothing for any other.

mod flow;
mod metadata;
mod types;
mod value;

use std::ffi::{CStr, c_char};
use std::ptr;

use inkwell::context::Context;
pub(crate) use inkwell::llvm_sys::{LLVMIntPredicate as Predicate, LLVMOpcode as Opcode};
use inkwell::llvm_sys::{core, error, ir_reader, transforms::pass_builder};
use inkwell::module::Module;

pub(crate) use self::flow::FlowGraph;
pub(crate) use self::metadata::{Position, named_metadata};
pub(crate) use self::types::{Layout, Type};
pub(crate) use self::value::{Block, Value};
use crate::{Error, Result};

/// Reads bitcode or textual IR, and verifies it. Damaged bitcode can crash LLVM.
pub(crate) fn parse<'c>(context: &'c Context, bytes: &[u8]) -> Result<Module<'c>> {
    let invalid =
        |message: &str| Error::Invalid(format!("not valid LLVM 19 IR: {}", message.trim()));
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if bytes
        .iter()
        .all(|byte| *byte == 0 || byte.is_ascii_whitespace())
    {
        // LLVM would take what a failed write leaves for an empty module.
        return Err(invalid("it is empty"));
    }
    let (mut raw, mut message) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the buffer copies the bytes and adds the NUL that the parser needs. The parser takes
    // the buffer, and sets either the message or a module that is then ours.
    let module = unsafe {
        let start = bytes.as_ptr().cast();
        let buffer =
            core::LLVMCreateMemoryBufferWithMemoryRangeCopy(start, bytes.len(), c"input".as_ptr());
        if ir_reader::LLVMParseIRInContext(context.raw(), buffer, &mut raw, &mut message) != 0 {
            return Err(invalid(&take_message(message)));
        }
        Module::new(raw)
    };
    module
        .verify()
        .map_err(|message| invalid(&message.to_string_lossy()))?;
    Ok(module)
}

/// Runs a pipeline of passes, written as for `opt -passes`, with no knowledge of any target.
pub(crate) fn run_passes(module: &Module, pipeline: &CStr) -> Result<()> {
    // SAFETY: the module is live, the target machine may be null, and everything made is freed once.
    unsafe {
        let options = pass_builder::LLVMCreatePassBuilderOptions();
        let failure = pass_builder::LLVMRunPasses(
            module.as_mut_ptr(),
            pipeline.as_ptr(),
            ptr::null_mut(),
            options,
        );
        pass_builder::LLVMDisposePassBuilderOptions(options);
        if failure.is_null() {
            return Ok(());
        }
        let message = error::LLVMGetErrorMessage(failure);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        error::LLVMDisposeErrorMessage(message);
        Err(Error::Invalid(text))
    }
}

/// Every function of `module`, declarations included.
pub(crate) fn functions<'m>(module: &'m Module) -> impl Iterator<Item = Value<'m>> {
    module.get_functions().map(Value::of)
}

/// The number of an attribute such as `byval`.
pub(crate) fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the name has the length given.
    unsafe { core::LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// # Safety
/// `message` must be a string that LLVM made for the caller to dispose of.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller vouches for the string, which is not used after it is freed.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        core::LLVMDisposeMessage(message);
        text
    }
}

/// # Safety
/// `start` must be null or point to `length` bytes.
unsafe fn copy_text(start: *const c_char, length: usize) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the bytes.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) })
        .into_owned()
}
