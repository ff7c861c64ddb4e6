//! Turns `__local` and `__shared__` variables into buffers that are passed as arguments.

use std::collections::HashMap;

use inkwell::llvm_sys::LLVMValueKind;

use super::{Item, unsupported};
use crate::Result;
use crate::dynamic::edit::{Builder, Editor};
use crate::ir::Value;

/// The address space of local memory on SPIR, NVPTX and AMDGCN.
pub const LOCAL_SPACE: u32 = 3;

/// A buffer that a work-group function takes in place of a variable.
pub struct Local {
    pub name: String,
    /// `None` for CUDA's `extern __shared__`, whose size the launch gives.
    pub bytes: Option<u64>,
}

pub fn local_variables(editor: Editor) -> Vec<Value> {
    let mut variables = editor.variables();
    variables.retain(|variable| variable.ty().address_space() == Some(LOCAL_SPACE));
    variables
}

pub(super) fn pass_as_parameters(item: &Item) -> Result<Vec<Local>> {
    let builder = item.editor.before(item.entry.end());
    let mut known = item.locals.iter().copied().collect();
    for instruction in item.instructions() {
        for (index, operand) in instruction.operands().enumerate() {
            let rewritten = rewrite(&builder, operand, &mut known)?;
            if rewritten != operand {
                instruction.set_operand(index, rewritten);
            }
        }
    }
    let describe = |(variable, parameter): &(Value, Value)| {
        let ty = variable
            .variable_type()
            .filter(|_| variable.has_initializer());
        Local {
            name: parameter.name(),
            bytes: ty.map(|ty| item.editor.layout.variable_bytes(ty)),
        }
    };
    Ok(item.locals.iter().map(describe).collect())
}

/// `value` with parameters for local variables. A constant expression over one becomes instructions.
fn rewrite<'m>(
    builder: &Builder<'m>,
    value: Value<'m>,
    known: &mut HashMap<Value<'m>, Value<'m>>,
) -> Result<Value<'m>> {
    use LLVMValueKind::*;
    if let Some(rewritten) = known.get(&value) {
        return Ok(*rewritten);
    }
    if !matches!(
        value.kind(),
        LLVMConstantExprValueKind
            | LLVMConstantVectorValueKind
            | LLVMConstantArrayValueKind
            | LLVMConstantStructValueKind
    ) {
        return Ok(value);
    }
    let operands: Vec<_> = value
        .operands()
        .map(|operand| rewrite(builder, operand, known))
        .collect::<Result<_>>()?;
    let rewritten = match value.operands().eq(operands.iter().copied()) {
        true => value,
        false => builder
            .like(value, &operands)
            .ok_or_else(|| unsupported("a constant that holds the address of a local variable"))?,
    };
    known.insert(value, rewritten);
    Ok(rewritten)
}
