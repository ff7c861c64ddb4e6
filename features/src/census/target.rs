//! What a module's target means by each address space, and which functions are kernels.

use std::collections::{HashMap, HashSet};

use inkwell::module::Module;

use crate::AddressSpace;
use crate::ir::{self, Layout, Value};

/// The calling conventions `ptx_kernel`, `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u32; 3] = [71, 76, 91];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Spir,
    Nvptx,
    Amdgcn,
    Host,
}

/// The facts about a module that its instructions are read against.
pub(crate) struct Target<'m> {
    pub family: Family,
    pub layout: Layout<'m>,
    /// The kernels that have a body, in the module's order.
    pub kernels: Vec<Value<'m>>,
    kernel_set: HashSet<Value<'m>>,
    annotations: HashMap<(Value<'m>, String), i64>,
}

impl<'m> Target<'m> {
    pub fn of(module: &'m Module) -> Self {
        let triple = module.get_triple();
        let triple = triple.as_str().to_bytes();
        let families = [
            ("spir", Family::Spir),
            ("nvptx", Family::Nvptx),
            ("amdgcn", Family::Amdgcn),
        ];
        let family = families
            .iter()
            .find(|(prefix, _)| triple.starts_with(prefix.as_bytes()));
        let annotations = annotations(module);
        let is_kernel = |function: &Value<'m>| {
            function
                .calling_convention()
                .is_some_and(|each| KERNEL_CONVENTIONS.contains(&each))
                || function.attachment("kernel_arg_addr_space").is_some()
                || annotations.get(&(*function, "kernel".to_owned())) == Some(&1)
        };
        let kernels: Vec<_> = ir::functions(module)
            .filter(|f| f.has_body())
            .filter(is_kernel)
            .collect();
        // IR written by hand often names no target.
        let unnamed = if triple.is_empty() {
            Family::Spir
        } else {
            Family::Host
        };
        Self {
            family: family.map_or(unnamed, |found| found.1),
            layout: Layout::of(module),
            kernel_set: kernels.iter().copied().collect(),
            kernels,
            annotations,
        }
    }

    pub fn is_kernel(&self, function: Value<'m>) -> bool {
        self.kernel_set.contains(&function)
    }

    /// A number from `!nvvm.annotations`, such as `maxntidx`.
    pub fn annotation(&self, function: Value<'m>, key: &str) -> Option<i64> {
        self.annotations.get(&(function, key.to_owned())).copied()
    }

    /// The space that the type of `pointer` names.
    pub fn declared_space(&self, pointer: Value) -> AddressSpace {
        use Family::{Amdgcn, Host, Nvptx, Spir};
        match (self.family, pointer.ty().address_space().unwrap_or(0)) {
            (_, 1) | (Spir, 5 | 6) | (Amdgcn, 7) => AddressSpace::Global,
            (Spir, 2) | (Nvptx, 4 | 101) | (Amdgcn, 4 | 6) => AddressSpace::Constant,
            (_, 3) | (Host | Amdgcn, 2) => AddressSpace::Local,
            // A host has no space for OpenCL's local variables, which alone have no first value.
            (Host, 0) if pointer.is_uninitialised_global() => AddressSpace::Local,
            (Spir, 0) | (Nvptx | Amdgcn, 5) => AddressSpace::Private,
            _ => AddressSpace::Generic,
        }
    }

    /// The space of a kernel's parameter according to OpenCL's metadata, whose numbers are the
    /// same on every target.
    pub fn parameter_space(kernel: Value, index: usize) -> Option<AddressSpace> {
        Some(
            match kernel
                .attachment("kernel_arg_addr_space")?
                .field(index)?
                .constant()?
            {
                0 => AddressSpace::Private,
                2 => AddressSpace::Constant,
                3 => AddressSpace::Local,
                4 => AddressSpace::Generic,
                _ => AddressSpace::Global,
            },
        )
    }
}

/// Each node is a function, then pairs of a key and a number.
fn annotations<'m>(module: &'m Module) -> HashMap<(Value<'m>, String), i64> {
    let mut found = HashMap::new();
    for node in ir::named_metadata(module, c"nvvm.annotations") {
        if let [Some(function), pairs @ ..] = &node.fields()[..] {
            let read = |pair: &[Option<Value>]| {
                Some(((*function, pair[0]?.text()?), pair[1]?.constant()?))
            };
            found.extend(pairs.chunks_exact(2).filter_map(read));
        }
    }
    found
}
