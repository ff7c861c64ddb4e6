//! Reads kernels' attributes, memory and dimensions from an LLVM module.

use std::collections::HashSet;

use inkwell::module::Module;

use super::arguments;
use crate::AddressSpace;
use crate::census::target::Target;
use crate::ir::{Opcode, Value};
use crate::mangling::Symbol;
use crate::signature::{Signature, register_dimension};

/// OpenCL's functions that take a dimension.
const QUERIES: [&str; 8] = [
    "get_global_id",
    "get_global_size",
    "get_global_offset",
    "get_local_id",
    "get_local_size",
    "get_enqueued_local_size",
    "get_group_id",
    "get_num_groups",
];

pub(super) fn signatures(module: &Module) -> Vec<Signature> {
    let target = Target::of(module);
    target
        .kernels
        .iter()
        .map(|&kernel| signature(&target, kernel))
        .collect()
}

fn signature<'m>(target: &Target<'m>, kernel: Value<'m>) -> Signature {
    let reached = reached_from(kernel);
    let instructions = || reached.iter().flat_map(|function| function.instructions());
    let bytes = |variable: Value| {
        variable
            .variable_type()
            .map_or(0, |ty| target.layout.variable_bytes(ty))
    };
    let is_local = |value: &Value| target.declared_space(*value) == AddressSpace::Local;
    // The prelude's functions stand in for built-ins, and are the ones without debug information.
    let is_users = |function: &&Value| {
        function.attachment("dbg").is_some() == kernel.attachment("dbg").is_some()
    };
    let allocas = reached
        .iter()
        .filter(is_users)
        .flat_map(|function| function.instructions());
    let allocas = allocas.filter(|each| each.opcode() == Some(Opcode::LLVMAlloca));
    let elements = |alloca: Value| {
        alloca
            .operand(0)
            .and_then(Value::constant)
            .map_or(1, i64::unsigned_abs)
    };

    let mut signature = Signature {
        local_bytes: reached
            .iter()
            .copied()
            .filter(is_local)
            .map(bytes)
            .fold(0, u64::saturating_add),
        private_bytes: allocas
            .map(|each| bytes(each).saturating_mul(elements(each)))
            .fold(0, u64::saturating_add),
        dimensions: instructions().filter_map(dimension).max().unwrap_or(1),
        args: arguments::of(target, kernel),
        ..Signature::named(&kernel.name())
    };
    read_opencl_attributes(kernel, &mut signature);
    let bound = |key| target.annotation(kernel, key).map(i64::unsigned_abs);
    signature.set_launch_bounds(bound("maxntidx"), bound("minctasm"));
    signature
}

/// The kernel, and the functions and global variables that it or its callees mention.
fn reached_from(kernel: Value) -> Vec<Value> {
    let (mut pending, mut seen, mut reached) = (vec![kernel], HashSet::from([kernel]), Vec::new());
    while let Some(value) = pending.pop() {
        if value.is_function() || value.is_global_variable() {
            reached.push(value);
        }
        let mentioned = value
            .instructions()
            .chain([value])
            .flat_map(Value::operands);
        pending.extend(mentioned.filter(|each| each.block().is_none() && seen.insert(*each)));
    }
    reached
}

/// The dimension that a call asks about. One chosen at run time may be any of the three.
fn dimension(call: Value) -> Option<u32> {
    let name = Symbol::parse(&call.callee()?.name()).name;
    if let Some(register) = name.strip_prefix("llvm.nvvm.read.ptx.sreg.") {
        return register_dimension(register);
    }
    match call
        .arguments()
        .next()
        .filter(|_| QUERIES.contains(&name.as_str()))?
        .constant()
    {
        Some(index) => (0..3).contains(&index).then(|| index as u32 + 1),
        None => Some(3),
    }
}

fn read_opencl_attributes(kernel: Value, signature: &mut Signature) {
    let mut numbers = |name: &str| {
        let fields = kernel.attachment(name)?.fields().into_iter();
        let numbers: Vec<_> = fields
            .filter_map(|field| field?.constant())
            .map(i64::unsigned_abs)
            .collect();
        signature.add_attribute(name, &numbers);
        <[u64; 3]>::try_from(numbers).ok()
    };
    let (required, hint) = (
        numbers("reqd_work_group_size"),
        numbers("work_group_size_hint"),
    );
    numbers("intel_reqd_sub_group_size");
    (
        signature.reqd_work_group_size,
        signature.work_group_size_hint,
    ) = (required, hint);
    signature.vec_type_hint = kernel.attachment("vec_type_hint").and_then(hinted_type);
    signature.add_attribute("vec_type_hint", signature.vec_type_hint.clone());
}

/// The node holds a value of the type, and whether it is signed.
fn hinted_type(node: Value) -> Option<String> {
    let ty = node.field(0)?.ty();
    let is_signed = ty.integer_bits().is_none() || node.field(1)?.constant()? != 0;
    let scalar = match (ty.integer_bits(), ty.float_bits()) {
        (Some(8), _) => "char",
        (Some(16), _) => "short",
        (Some(32), _) => "int",
        (Some(64), _) => "long",
        (_, Some(16)) => "half",
        (_, Some(32)) => "float",
        (_, Some(64)) => "double",
        _ => return None,
    };
    let sign = if is_signed { "" } else { "u" };
    Some(match ty.lanes() {
        1 => format!("{sign}{scalar}"),
        lanes => format!("{sign}{scalar}{lanes}"),
    })
}
