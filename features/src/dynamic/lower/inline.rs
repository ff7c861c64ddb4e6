//! Isolates a kernel and inlines it, with all that it calls, into the item function.

use std::collections::HashMap;

use inkwell::llvm_sys::{LLVMLinkage, LLVMTypeKind};
use inkwell::module::Module;

use super::{Item, OWN_PARAMETERS, locals, regions, unsupported};
use crate::dynamic::edit::Editor;
use crate::ir::{self, Opcode, Value};
use crate::kernel::check_call_depth;
use crate::mangling::Symbol;
use crate::{Error, Result};

/// The most instructions in a kernel once everything is inlined.
const MAX_INSTRUCTIONS: usize = 500_000;

impl<'m> Item<'m> {
    /// Consumes a kernel that has been through [`isolate`].
    pub fn new(module: &'m Module, kernel: Value<'m>) -> Result<Self> {
        let editor = Editor::new(module);
        let name = Symbol::parse(&kernel.name()).name;
        let variables = locals::local_variables(editor);
        let outer = kernel.parameters().chain(variables.iter().copied());
        let mut parameters: Vec<_> = outer.map(|value| (value.name(), value.ty())).collect();
        let types = [editor.pointer(); 2].into_iter().chain([editor.int(64); 5]);
        parameters.extend(OWN_PARAMETERS.map(String::from).into_iter().zip(types));

        let function = editor.define(&format!("{name}.item"), editor.void(), &parameters);
        let values: Vec<_> = function.parameters().collect();
        let (arguments, rest) = values.split_at(kernel.parameters().count());
        let (buffers, &[group, frame, x, y, z, index, region]) =
            rest.split_last_chunk().expect("just defined");
        let [entry, body, finish] =
            ["entry", "body", "finish"].map(|name| editor.block(function, name));
        editor.at_end(entry).jump(body);
        let builder = editor.at_end(body);
        builder.call(editor.void(), kernel, arguments);
        builder.jump(finish);
        editor.at_end(finish).ret(None);

        editor.always_inline(kernel);
        ir::run_passes(module, c"always-inline")?;
        if let Some(left) = ir::functions(module).find(|each| each.has_body() && *each != function)
        {
            return Err(unsupported(&format!(
                "the function `{}`, which cannot be inlined,",
                left.name()
            )));
        }
        let item = Self {
            editor,
            name,
            function,
            entry,
            finish,
            locals: variables.into_iter().zip(buffers.iter().copied()).collect(),
            group,
            frame,
            local_id: [x, y, z],
            index,
            region,
        };
        item.drop_hints();
        regions::mark_waits(&item);
        Ok(item)
    }

    pub fn instructions(&self) -> Vec<Value<'m>> {
        self.function.instructions().collect()
    }

    /// Removes the intrinsics that only advise the optimiser. Their promises may not hold for a group.
    fn drop_hints(&self) {
        const HINTS: [&str; 9] = [
            "lifetime.",
            "assume",
            "dbg.",
            "experimental.noalias",
            "invariant.",
            "stacksave",
            "stackrestore",
            "prefetch",
            "donothing",
        ];
        for call in self.instructions() {
            let name = super::builtin_name(call).unwrap_or_default();
            if name
                .strip_prefix("llvm.")
                .is_some_and(|name| HINTS.iter().any(|hint| name.starts_with(hint)))
            {
                if call.users().next().is_some() {
                    call.redirect(self.editor.zero(call.ty()));
                }
                call.erase();
            }
        }
    }
}

/// Checks that `kernel` can be lowered, and removes from the module all that it does not use.
pub fn isolate<'m>(module: &'m Module, kernel: Value<'m>) -> Result<()> {
    let editor = Editor::new(module);
    module.strip_debug_info();
    module.set_inline_assembly("");
    inlined_size(kernel, &mut HashMap::new(), 0)?;
    for value in ir::functions(module).chain(editor.variables()) {
        let name = value.name();
        if name.starts_with("vcl.") {
            return Err(Error::Invalid(format!("the name `{name}` is reserved")));
        } else if value.is_global_variable()
            && name.starts_with("llvm.")
            && value.users().next().is_none()
        {
            value.erase();
        } else if value.has_initializer() {
            value.set_linkage(LLVMLinkage::LLVMInternalLinkage);
        } else if value.has_body() && value != kernel {
            editor.always_inline(value);
        }
    }
    kernel.set_linkage(LLVMLinkage::LLVMExternalLinkage);
    ir::run_passes(module, c"globaldce")
}

/// `sizes` holds `None` for the functions that are being visited.
fn inlined_size<'m>(
    function: Value<'m>,
    sizes: &mut HashMap<Value<'m>, Option<usize>>,
    depth: usize,
) -> Result<usize> {
    if let Some(size) = sizes.get(&function) {
        return size.ok_or_else(|| {
            unsupported(&format!(
                "recursion in `{}`",
                Symbol::parse(&function.name()).name
            ))
        });
    }
    check_call_depth(depth)?;
    sizes.insert(function, None);
    let mut size = 0;
    for instruction in function.instructions() {
        check(instruction)?;
        size += 1;
        if let Some(callee) = instruction.callee().filter(|callee| callee.has_body()) {
            instruction.allow_inlining();
            size += inlined_size(callee, sizes, depth + 1)?;
        }
        if size > MAX_INSTRUCTIONS {
            return Err(Error::Invalid(format!(
                "more than {MAX_INSTRUCTIONS} instructions once inlined"
            )));
        }
    }
    sizes.insert(function, Some(size));
    Ok(size)
}

fn check(instruction: Value) -> Result<()> {
    use Opcode::*;
    let callee = instruction.callee();
    let problem = match instruction.opcode() {
        _ if callee.is_some_and(|callee| callee.assembly().is_some()) => {
            "inline assembly, such as PTX,"
        }
        _ if callee.is_some_and(|callee| !callee.is_function()) => "a call through a pointer",
        _ if instruction.arguments().any(Value::is_function) => "a pointer to a function",
        _ if instruction.ty().kind() == LLVMTypeKind::LLVMTokenTypeKind => "a token",
        Some(LLVMAlloca) if instruction.input(0).constant().is_none() => {
            "an array of variable length"
        }
        Some(LLVMInvoke | LLVMCallBr | LLVMIndirectBr | LLVMResume | LLVMCatchSwitch) => {
            "an exception or a computed jump"
        }
        Some(LLVMVAArg) => "a variadic function",
        _ => return Ok(()),
    };
    Err(unsupported(problem))
}
