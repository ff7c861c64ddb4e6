//! Counts instructions and branches as they stand before inlining.
//!
//! Opaque calls mark the places first. They survive inlining, and only then become loads and stores.

use std::mem::offset_of;

use inkwell::module::Module;

use super::hook;
use super::hooks::Hook;
use super::steps::Steps;
use crate::dynamic::edit::{Builder, Editor};
use crate::dynamic::lower::{Item, Wait, builtin_name};
use crate::dynamic::machine::Registers;
use crate::dynamic::metrics::Segment;
use crate::ir::{self, Block, Opcode, Value};

/// Opens the names of both markers.
pub const MARKER: &str = "vcl.count.";
/// `(i64 segment)`
const SEGMENT: &str = "vcl.count.segment";
/// `(i64 site, i1 condition)`
const BRANCH: &str = "vcl.count.branch";

#[derive(Default)]
pub struct Counters {
    pub segments: Vec<Segment>,
    /// The position in each segment, from 1, of its last load or store.
    last_accesses: Vec<Option<usize>>,
    pub branch_sites: usize,
}

pub fn mark(module: &Module) -> Counters {
    let editor = Editor::new(module);
    let mut counters = Counters::default();
    let blocks: Vec<_> = ir::functions(module).flat_map(Value::blocks).collect();
    for block in blocks {
        counters.mark_block(editor, block);
    }
    counters
}

/// Whether other instructions, or other work-items, run before the instruction after this one.
fn ends_segment(instruction: &Value) -> bool {
    instruction.callee().is_some_and(Value::has_body)
        || builtin_name(*instruction)
            .and_then(|name| Wait::of(&name))
            .is_some()
}

fn is_access(instruction: &Value) -> bool {
    matches!(
        instruction.opcode(),
        Some(Opcode::LLVMLoad | Opcode::LLVMStore)
    )
}

impl Counters {
    fn mark_block<'m>(&mut self, editor: Editor<'m>, block: Block<'m>) {
        let instructions: Vec<_> = block.instructions().collect();
        for (index, segment) in instructions.split_inclusive(ends_segment).enumerate() {
            let b = editor.before(if index == 0 {
                block.start()
            } else {
                segment[0]
            });
            b.call_named(b.void(), SEGMENT, &[b.word(self.segments.len() as u64)]);
            let describe = |each: &Value| {
                (
                    each.opcode().map_or(0, |opcode| opcode as u32),
                    each.ty().lanes() as u32,
                )
            };
            self.segments.push(Segment {
                instructions: segment.iter().map(describe).collect(),
                loads_and_stores: segment.iter().filter(|each| is_access(each)).count() as u64,
            });
            self.last_accesses
                .push(segment.iter().rposition(is_access).map(|index| index + 1));
        }
        let jump = block.end();
        if jump.opcode() == Some(Opcode::LLVMBr) && block.successors().count() == 2 {
            let b = editor.before(jump);
            b.call_named(
                b.void(),
                BRANCH,
                &[b.word(self.branch_sites as u64), jump.input(0)],
            );
            self.branch_sites += 1;
        }
    }

    pub fn expand<'m>(&self, item: &Item<'m>, steps: &mut Steps<'m>) {
        for call in item.instructions() {
            let b = item.editor.before(call);
            match builtin_name(call).as_deref() {
                Some(SEGMENT) => self.count(
                    &b,
                    item.group,
                    call.input(0).constant().unwrap_or(0) as usize,
                ),
                Some(BRANCH) => {
                    _ = hook(
                        &b,
                        item,
                        Hook::Branch,
                        &[
                            call.input(0),
                            b.resize(call.input(1), b.int(64)),
                            steps.key(&b),
                        ],
                    )
                }
                _ => continue,
            }
            call.erase();
        }
    }

    fn count<'m>(&self, b: &Builder<'m>, machine: Value<'m>, segment: usize) {
        let increase = |place, amount: usize| {
            let old = b.load(b.int(64), place);
            b.store(b.add(old, b.word(amount as u64)), place);
            old
        };
        let counters = b.load(
            b.pointer(),
            b.field(machine, offset_of!(Registers, segments)),
        );
        increase(b.field(counters, 8 * segment), 1);
        let start = increase(
            b.field(machine, offset_of!(Registers, clock)),
            self.segments[segment].instructions.len(),
        );
        if let Some(position) = self.last_accesses[segment] {
            b.store(
                b.add(start, b.word(position as u64)),
                b.field(machine, offset_of!(Registers, last_access)),
            );
        }
    }
}
