//! Binds calls and atomic instructions to the built-ins, and refuses any other function.

use std::mem::offset_of;

use inkwell::llvm_sys::{LLVMAtomicRMWBinOp, LLVMTypeKind};

use super::count::MARKER;
use super::hook;
use super::hooks::Hook;
use super::steps::Steps;
use crate::dynamic::builtins::{self, Shape, Signature};
use crate::dynamic::edit::Builder;
use crate::dynamic::lower::{Item, WAIT, is_query};
use crate::dynamic::machine::{Builtin, Registers, Slot};
use crate::dynamic::number::{Class, Element};
use crate::ir::{Opcode, Type, Value};
use crate::mangling::{Param, Scalar, Symbol};
use crate::{Error, Result};

/// The intrinsics that touch no memory and have one right answer, which the JIT compiles itself.
const NATIVE: &str = "abs bitreverse bswap ceil copysign ctlz ctpop cttz expect fabs floor fma fptosi fptoui \
    fshl fshr is maximum maxnum minimum minnum nearbyint ptrmask rint round roundeven sadd scmp smax smin \
    smul sqrt sshl ssub trunc uadd ucmp umax umin umul ushl usub vector";

pub fn is_native(name: &str) -> bool {
    let family = name
        .strip_prefix("llvm.")
        .and_then(|name| name.split('.').next());
    family.is_some_and(|family| NATIVE.split(' ').any(|native| native == family))
}

/// Returns the built-ins in the order of the numbers that the code now calls them by, and the most
/// arguments that any takes.
pub fn bind<'m>(item: &Item<'m>, steps: &mut Steps<'m>) -> Result<(Vec<Builtin>, usize)> {
    let mut binder = Binder {
        item,
        steps,
        builtins: Vec::new(),
        most_arguments: 0,
    };
    for instruction in item.instructions() {
        if let Some(callee) = instruction.callee().filter(|callee| callee.is_function()) {
            binder.call(instruction, &Symbol::parse(&callee.name()))?;
        } else if matches!(
            instruction.opcode(),
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg)
        ) {
            binder.atomic(instruction)?;
        }
    }
    Ok((binder.builtins, binder.most_arguments))
}

struct Binder<'a, 'm> {
    item: &'a Item<'m>,
    steps: &'a mut Steps<'m>,
    builtins: Vec<Builtin>,
    most_arguments: usize,
}

impl<'m> Binder<'_, 'm> {
    fn call(&mut self, call: Value<'m>, symbol: &Symbol) -> Result<()> {
        let name = symbol.name.as_str();
        if is_native(name) || is_query(call) || name.starts_with(WAIT) || name.starts_with(MARKER) {
            return Ok(());
        }
        let b = self.item.editor.before(call);
        let arguments: Vec<_> = call.arguments().collect();
        let result = if is_fma(call, name) {
            Some(b.call(call.ty(), b.intrinsic("llvm.fma", call.ty()), &arguments))
        } else {
            self.invoke(&b, symbol, call.ty(), &arguments)?
        };
        match result {
            Some(result) => call.replace(result),
            None => call.erase(),
        }
        Ok(())
    }

    fn atomic(&mut self, instruction: Value<'m>) -> Result<()> {
        let b = self.item.editor.before(instruction);
        let operation = instruction.atomic_operation();
        let symbol = Symbol::parse(&format!(
            "atomic_{}",
            operation.map_or("cmpxchg", atomic_name)
        ));
        let (operands, value): (Vec<_>, _) =
            (instruction.operands().collect(), instruction.input(1));
        let old = self
            .invoke(&b, &symbol, value.ty(), &operands)?
            .expect("a result that is not void");
        instruction.replace(match operation {
            Some(_) => old,
            None => b.insert(
                b.insert(b.zero(instruction.ty()), old, 0),
                b.equal(old, value),
                1,
            ),
        });
        Ok(())
    }

    /// Puts the arguments in the machine's slots, calls the built-in, and loads its result if it has one.
    fn invoke(
        &mut self,
        b: &Builder<'m>,
        symbol: &Symbol,
        result: Type<'m>,
        arguments: &[Value<'m>],
    ) -> Result<Option<Value<'m>>> {
        let builtin = signature(symbol, result, arguments)
            .and_then(|signature| builtins::resolve(&symbol.name, signature));
        self.builtins
            .push(builtin.ok_or_else(|| unknown(&symbol.name))?);
        self.most_arguments = self.most_arguments.max(arguments.len());
        let slots = b.load(
            b.pointer(),
            b.field(self.item.group, offset_of!(Registers, slots)),
        );
        let in_memory = |ty: Type<'m>| if ty == b.int(1) { b.int(8) } else { ty };
        for (slot, argument) in (1..).zip(arguments) {
            let widened = b.cast(Opcode::LLVMZExt, *argument, in_memory(argument.ty()));
            b.store(widened, b.field(slots, slot * size_of::<Slot>()));
        }
        hook(
            b,
            self.item,
            Hook::Builtin,
            &[b.word(self.builtins.len() as u64 - 1), self.steps.key(b)],
        );
        Ok((result != b.void())
            .then(|| b.cast(Opcode::LLVMTrunc, b.load(in_memory(result), slots), result)))
    }
}

/// Multiply-adds are always fused, so that results do not depend on the host.
fn is_fma(call: Value, name: &str) -> bool {
    (matches!(name, "fma" | "fmaf" | "mad") || name.starts_with("llvm.fmuladd."))
        && call.ty().float_bits().is_some()
        && call.arguments().map(Value::ty).eq([call.ty(); 3])
}

fn unknown(name: &str) -> Error {
    let name = name.trim_start_matches(crate::dynamic::lower::POST);
    Error::Invalid(match name.contains("_image") {
        true => format!("images are not supported: `{name}`"),
        false => format!("calls `{name}`, an unknown built-in that has no body"),
    })
}

fn atomic_name(operation: LLVMAtomicRMWBinOp) -> &'static str {
    use LLVMAtomicRMWBinOp::*;
    match operation {
        LLVMAtomicRMWBinOpXchg => "xchg",
        LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpFAdd => "add",
        LLVMAtomicRMWBinOpSub | LLVMAtomicRMWBinOpFSub => "sub",
        LLVMAtomicRMWBinOpAnd => "and",
        LLVMAtomicRMWBinOpNand => "nand",
        LLVMAtomicRMWBinOpOr => "or",
        LLVMAtomicRMWBinOpXor => "xor",
        LLVMAtomicRMWBinOpMax | LLVMAtomicRMWBinOpFMax => "max",
        LLVMAtomicRMWBinOpMin | LLVMAtomicRMWBinOpFMin => "min",
        LLVMAtomicRMWBinOpUMax => "umax",
        LLVMAtomicRMWBinOpUMin => "umin",
        LLVMAtomicRMWBinOpUIncWrap => "uinc_wrap",
        LLVMAtomicRMWBinOpUDecWrap => "udec_wrap",
    }
}

/// Sizes come from the IR, and only signs and pointees from the mangled name.
fn signature(symbol: &Symbol, result: Type, arguments: &[Value]) -> Option<Signature> {
    let is_unsigned = |index: usize| {
        matches!(
            symbol.params.get(index),
            Some(Param::Number {
                scalar: Scalar::Unsigned { .. },
                ..
            })
        )
    };
    let params = arguments
        .iter()
        .enumerate()
        .map(|(index, argument)| shape(argument.ty(), is_unsigned(index)));
    Some(Signature {
        result: match result.kind() {
            LLVMTypeKind::LLVMVoidTypeKind => Shape {
                element: Element::UCHAR,
                lanes: 1,
            },
            _ => shape(result, false)?,
        },
        params: params.collect::<Option<_>>()?,
        pointee: match symbol.params.first() {
            Some(Param::Pointer { to, .. }) => {
                Element::of_param(to).map(|(element, lanes)| Shape { element, lanes })
            }
            _ => None,
        },
    })
}

fn shape(ty: Type, unsigned: bool) -> Option<Shape> {
    let (class, bits) = match (ty.integer_bits(), ty.float_bits()) {
        _ if ty.address_space().is_some() => (Class::Unsigned, 64),
        (Some(1), _) if ty == ty.scalar() => (Class::Unsigned, 8),
        (Some(bits), _) if unsigned => (Class::Unsigned, bits),
        (Some(bits), _) => (Class::Signed, bits),
        (_, bits) => (Class::Float, bits?),
    };
    let shape = Shape {
        element: Element::new(class, bits as usize / 8),
        lanes: ty.lanes() as usize,
    };
    (matches!(bits, 8 | 16 | 32 | 64) && shape.lanes <= 16).then_some(shape)
}
