//! Statements with their operands on a device.

use anyhow::{Context, Result};
use vcl::{Device, Program};
use vcl_generator::{View, bind};
use vcl_runtime::Buffer;

use crate::operand::Operand;
use crate::statements::Bound;

/// A program that is ready to run.
pub struct Uploaded {
    pub program: Program,
    /// The operands that it writes, by name.
    pub targets: Vec<(String, Buffer, View)>,
}

impl Bound {
    /// Puts the operands on a device.
    pub fn upload(&self, device: &Device) -> Result<Uploaded> {
        let (mut operands, mut targets) = (Vec::new(), Vec::new());
        let mut numbers = self.numbers.iter();
        for (index, operand) in self.operands.iter().enumerate() {
            let name = operand.name.as_str();
            let given = match self.bindings[index] {
                bind::Operand::Number(elem) => {
                    let number = numbers.next().expect("each number has a value");
                    vcl::Operand::from_number(elem, *number)
                }
                bind::Operand::View(view) => {
                    let buffer =
                        store(operand, device).with_context(|| format!("operand `{name}`"))?;
                    if self.tree.operands[index].written {
                        targets.push((name.to_owned(), buffer.clone(), view));
                    }
                    vcl::Operand::from_buffer(buffer, view)
                }
            };
            operands.push(given);
        }
        // Statements on numbers alone run on the default device.
        device.make_default();
        let program = Program::from_tree(&self.tree, &operands, &self.indices)?;
        Ok(Uploaded { program, targets })
    }
}

fn store(operand: &Operand, device: &Device) -> Result<Buffer> {
    // The device's refusal comes before any work on the host.
    let bytes = operand.shape.count().saturating_mul(operand.elem.bytes());
    let buffer = device.runtime().alloc(bytes)?;
    if operand.is_blank() {
        buffer.fill(&[0; 8][..operand.elem.bytes()])?;
    } else {
        buffer.write(0, &operand.bytes()?)?;
    }
    Ok(buffer)
}
