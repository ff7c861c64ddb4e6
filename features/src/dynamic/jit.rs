//! Compiles an instrumented module for the host.

use std::ffi::{CString, c_void};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::execution_engine::ExecutionEngine;
use inkwell::llvm_sys::execution_engine::LLVMGetGlobalValueAddress;
use inkwell::module::Module;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};

use super::instrument::ENTRY;
use crate::{Error, Result, ir};

/// Past this many instructions, compiling well costs more time than it is likely to save.
const MAX_OPTIMISED: usize = 2_000;

/// A thread's stack holds the host's own calls, and the spills of compiled code. The C library reuses
/// small stacks, which saves a short launch a good part of its time.
const STACK_BYTES: RangeInclusive<u64> = 2 << 20..=64 << 20;
/// How often unoptimised code is taken to spill each value.
const SPILLS: u64 = 4;

/// Runs the group that the machine has been prepared for.
pub(super) type Entry =
    unsafe extern "C" fn(arguments: *const u8, machine: *mut c_void, frames: *mut u64);

/// Machine code, which lives as long as this does.
pub(super) struct Code<'c> {
    engine: ExecutionEngine<'c>,
    pub entry: Entry,
    /// The stack that a thread needs to run it.
    pub stack_bytes: usize,
}

/// Gives a module the host's data layout, which agrees with a device's on every type of a kernel.
pub(super) fn retarget(module: &Module) -> Result<()> {
    static NATIVE: LazyLock<Result<(), String>> =
        LazyLock::new(|| Target::initialize_native(&InitializationConfig::default()));
    NATIVE.as_ref().map_err(failure)?;
    let triple = TargetMachine::get_default_triple();
    let target = Target::from_triple(&triple).map_err(failure)?;
    let machine = target.create_target_machine(
        &triple,
        "",
        "",
        OptimizationLevel::None,
        RelocMode::Default,
        CodeModel::JITDefault,
    );
    module.set_data_layout(
        &machine
            .ok_or_else(|| failure("no code generator"))?
            .get_target_data()
            .get_data_layout(),
    );
    module.set_triple(&triple);
    Ok(())
}

/// Compiles a module that has been through [`retarget`] and then instrumented.
pub(super) fn compile<'c>(module: &Module<'c>) -> Result<Code<'c>> {
    let host = [
        ("target-cpu", TargetMachine::get_host_cpu_name()),
        ("target-features", TargetMachine::get_host_cpu_features()),
    ];
    for function in module
        .get_functions()
        .filter(|function| function.count_basic_blocks() > 0)
    {
        for (key, value) in &host {
            let attribute = module
                .get_context()
                .create_string_attribute(key, &value.to_string_lossy());
            function.add_attribute(AttributeLoc::Function, attribute);
        }
    }
    let size = ir::functions(module)
        .flat_map(|function| function.instructions())
        .count();
    let level = if size > MAX_OPTIMISED {
        OptimizationLevel::None
    } else {
        OptimizationLevel::Less
    };
    let stack_bytes = stack_bytes(module);
    let engine = module.create_jit_execution_engine(level).map_err(failure)?;
    // SAFETY: the instrumentation has defined the function with this type, and `Code` keeps the engine.
    let entry = unsafe {
        engine
            .get_function::<Entry>(ENTRY)
            .map_err(failure)?
            .into_raw()
    };
    Ok(Code {
        engine,
        entry,
        stack_bytes,
    })
}

fn stack_bytes(module: &Module) -> usize {
    let layout = ir::Layout::of(module);
    let values = ir::functions(module).flat_map(|function| function.instructions());
    // A vector that the host has no register for may take a word for each lane.
    let spills = values
        .filter(|value| value.users().next().is_some())
        .map(|value| {
            let bytes = layout
                .variable_bytes(value.ty())
                .max(8 * value.ty().lanes());
            bytes.saturating_mul(SPILLS)
        });
    let bytes = spills.fold(*STACK_BYTES.start(), u64::saturating_add);
    bytes.min(*STACK_BYTES.end()) as usize
}

impl Code<'_> {
    /// A copy of the initial value of a variable, which has `bytes` bytes.
    pub fn variable(&self, symbol: &str, bytes: usize) -> Result<Vec<u8>> {
        let name = CString::new(symbol).map_err(failure)?;
        // SAFETY: the engine is live, and the name ends in NUL.
        let address = unsafe { LLVMGetGlobalValueAddress(self.engine.as_mut_ptr(), name.as_ptr()) };
        if address == 0 {
            return Err(failure(format!("{symbol} is missing")));
        }
        // SAFETY: the engine has laid the variable out there, under the layout that gave its size.
        Ok(unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address as usize), bytes)
        }
        .to_vec())
    }
}

fn failure(reason: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot be compiled for this host: {reason}"))
}
