//! Traces a generic pointer to the argument, global or `alloca` that it points into.

use std::collections::{HashMap, HashSet};

use super::target::{Family, Target};
use crate::AddressSpace;
use crate::ir::{Opcode, Value};

/// Finds the address space behind pointers, and remembers its answers.
pub(super) struct Tracer<'t, 'm> {
    target: &'t Target<'m>,
    known: HashMap<Value<'m>, AddressSpace>,
}

/// Where a pointer comes from.
enum Origin<'m> {
    Space(AddressSpace),
    Values(Vec<Value<'m>>),
}

impl<'t, 'm> Tracer<'t, 'm> {
    /// `known` gives the spaces of parameters at one call. Any other parameter is traced to all
    /// the calls of its function.
    pub fn new(
        target: &'t Target<'m>,
        known: impl Iterator<Item = (Value<'m>, AddressSpace)>,
    ) -> Self {
        Self {
            target,
            known: known.collect(),
        }
    }

    /// `Generic` means that the pointer may point into several spaces, or that its trail is lost.
    pub fn space(&mut self, pointer: Value<'m>) -> AddressSpace {
        let declared = self.target.declared_space(pointer);
        if declared != AddressSpace::Generic || pointer.ty().address_space().is_none() {
            return declared;
        }
        let space = match self.search(pointer) {
            Some(space) if space != AddressSpace::Generic => space,
            // On a host, whatever is not marked global or local is private.
            _ if self.target.family == Family::Host => AddressSpace::Private,
            _ => AddressSpace::Generic,
        };
        self.known.insert(pointer, space);
        space
    }

    fn search(&self, pointer: Value<'m>) -> Option<AddressSpace> {
        let (mut pending, mut seen, mut found) = (vec![pointer], HashSet::new(), None);
        while let Some(value) = pending.pop() {
            if !seen.insert(value) || value.is_placeholder() {
                continue;
            }
            match self.origin(value) {
                Origin::Values(values) => pending.extend(values),
                Origin::Space(space) if *found.get_or_insert(space) != space => return None,
                Origin::Space(_) => {}
            }
        }
        found
    }

    fn origin(&self, value: Value<'m>) -> Origin<'m> {
        let declared = self.target.declared_space(value);
        if declared != AddressSpace::Generic {
            return Origin::Space(declared);
        }
        if let Some(&space) = self.known.get(&value) {
            return Origin::Space(space);
        }
        if let Some((function, index)) = value.parameter_of() {
            return self.parameter(value, function, index);
        }
        let operands =
            |skip, take| Origin::Values(value.operands().skip(skip).take(take).collect());
        match value.opcode() {
            Some(Opcode::LLVMAlloca) => Origin::Space(AddressSpace::Private),
            Some(Opcode::LLVMSelect) => operands(1, 2),
            Some(Opcode::LLVMPHI) => operands(0, usize::MAX),
            Some(Opcode::LLVMLoad) => self.loaded(value),
            Some(Opcode::LLVMCall) => returned(value),
            Some(Opcode::LLVMIntToPtr) => Origin::Values(pointers_in(value)),
            Some(_) if keeps_pointer(value) => operands(0, 1),
            None if value.is_global_variable() && self.target.family != Family::Host => {
                Origin::Space(AddressSpace::Global)
            }
            _ => Origin::Space(AddressSpace::Generic),
        }
    }

    fn parameter(&self, value: Value<'m>, function: Value<'m>, index: usize) -> Origin<'m> {
        if value.has_attribute("byval") {
            return Origin::Space(AddressSpace::Private);
        }
        if self.target.is_kernel(function) {
            return Origin::Space(
                Target::parameter_space(function, index).unwrap_or(AddressSpace::Global),
            );
        }
        let calls = function
            .users()
            .filter(|user| user.callee() == Some(function));
        Origin::Values(
            calls
                .filter_map(|call| call.arguments().nth(index))
                .collect(),
        )
    }

    /// A pointer read from a variable is one of those stored there. One read from a kernel's
    /// argument or from global memory was made by the host, so it points to global memory.
    fn loaded(&self, load: Value<'m>) -> Origin<'m> {
        let Some(address) = load.operand(0) else {
            return Origin::Space(AddressSpace::Generic);
        };
        let slot = strip(address, |value| {
            value.opcode() == Some(Opcode::LLVMAddrSpaceCast)
        });
        if slot.opcode() == Some(Opcode::LLVMAlloca) {
            let stores = address.users().filter(|user| {
                user.opcode() == Some(Opcode::LLVMStore) && user.operand(1) == Some(address)
            });
            return Origin::Values(stores.filter_map(|store| store.operand(0)).collect());
        }
        let base = strip(address, keeps_pointer);
        let from_host = base
            .parameter_of()
            .is_some_and(|(function, _)| self.target.is_kernel(function))
            || matches!(
                self.target.declared_space(base),
                AddressSpace::Global | AddressSpace::Constant
            )
            || self.known.get(&address) == Some(&AddressSpace::Global);
        Origin::Space(if from_host {
            AddressSpace::Global
        } else {
            AddressSpace::Generic
        })
    }
}

fn keeps_pointer(value: Value) -> bool {
    use Opcode::{LLVMAddrSpaceCast, LLVMBitCast, LLVMFreeze, LLVMGetElementPtr};
    matches!(
        value.opcode(),
        Some(LLVMGetElementPtr | LLVMBitCast | LLVMAddrSpaceCast | LLVMFreeze)
    )
}

/// Follows first operands for a bounded time: unreachable code may define a value by itself.
fn strip<'m>(value: Value<'m>, through: impl Fn(Value) -> bool) -> Value<'m> {
    const STEPS: usize = 64;
    let chain = std::iter::successors(Some(value), |&value| {
        value.operand(0).filter(|_| through(value))
    });
    chain.take(STEPS).last().unwrap_or(value)
}

/// The pointers that an integer was worked out from, as when an address is rounded up.
fn pointers_in(value: Value) -> Vec<Value> {
    use Opcode::{LLVMAdd, LLVMAnd, LLVMOr, LLVMPtrToInt, LLVMSub, LLVMXor};
    let (mut pending, mut seen, mut pointers) =
        (Vec::from_iter(value.operand(0)), HashSet::new(), Vec::new());
    while let Some(value) = pending.pop() {
        match value.opcode().filter(|_| seen.insert(value)) {
            Some(LLVMPtrToInt) => pointers.extend(value.operand(0)),
            Some(LLVMAdd | LLVMAnd | LLVMOr | LLVMXor) => pending.extend(value.operands()),
            Some(LLVMSub) => pending.extend(value.operand(0)),
            _ => {}
        }
    }
    pointers
}

fn returned(call: Value) -> Origin {
    match call.callee() {
        Some(callee) if callee.has_body() => {
            let returns = callee
                .instructions()
                .filter(|each| each.opcode() == Some(Opcode::LLVMRet));
            Origin::Values(returns.filter_map(|each| each.operand(0)).collect())
        }
        Some(callee) if callee.name().starts_with("llvm.ptrmask") => {
            Origin::Values(call.arguments().take(1).collect())
        }
        _ => Origin::Space(AddressSpace::Generic),
    }
}
