//! Cuts the item function at its barriers, and keeps what crosses one in the work-item's frame.
//!
//! A region is all that can be reached from one barrier before the next, so a barrier may stand in
//! any loop or under any condition. Regions share blocks until the driver's loops inline them.

use std::collections::{HashMap, HashSet};

use super::{FINISHED, Item, builtin_name};
use crate::ir::{Block, Layout, Opcode, Value};
use crate::{Error, Result};

/// Stands before the name of a collective operation, in the call that hands in its operands.
pub const POST: &str = "vcl.post.";
/// Stands before a type, in the call that collects a collective operation's result.
pub const ANSWER: &str = "vcl.answer.";
/// Opens the names of the calls that mark where to cut.
pub const WAIT: &str = "vcl.wait.";

/// The largest frame.
const MAX_FRAME_BYTES: u64 = 64 << 20;

/// Whom a work-item waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Group,
    Warp,
}

impl Wait {
    /// The wait in a built-in, and whether it exchanges values as well.
    pub fn of(builtin: &str) -> Option<(Self, bool)> {
        if matches!(
            builtin,
            "barrier" | "work_group_barrier" | "wait_group_events"
        ) {
            return Some((Self::Group, false));
        }
        match builtin.strip_prefix("llvm.nvvm.")? {
            "barrier0" | "bar.sync" | "barrier.sync" => Some((Self::Group, false)),
            "barrier0.popc" | "barrier0.and" | "barrier0.or" => Some((Self::Group, true)),
            "bar.warp.sync" | "activemask" => Some((Self::Warp, true)),
            name => (name.starts_with("shfl.sync.") || name.starts_with("vote."))
                .then_some((Self::Warp, true)),
        }
    }

    fn marker(self) -> String {
        format!("{WAIT}{self:?}")
    }
}

/// The layout of one work-item's memory. It opens with the `i64` number of its next region.
pub struct Frame {
    bytes: u64,
    alignment: u64,
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            bytes: 8,
            alignment: 8,
        }
    }
}

impl Frame {
    fn reserve(&mut self, bytes: u64, alignment: u64) -> Result<usize> {
        let offset = self.bytes.next_multiple_of(alignment);
        self.bytes = offset.saturating_add(bytes);
        self.alignment = self.alignment.max(alignment);
        if self.bytes.max(self.alignment) > MAX_FRAME_BYTES {
            return Err(Error::Invalid(format!(
                "a work-item needs more than {} MiB of private memory",
                MAX_FRAME_BYTES >> 20
            )));
        }
        Ok(offset as usize)
    }

    /// Makes room for an `alloca`, and returns its offset and size.
    pub fn reserve_variable(&mut self, layout: Layout, variable: Value) -> Result<(usize, u64)> {
        let element = variable
            .variable_type()
            .map_or(0, |ty| layout.variable_bytes(ty));
        let bytes = element.saturating_mul(variable.input(0).constant().unwrap_or(-1) as u64);
        Ok((self.reserve(bytes, variable.alignment())?, bytes))
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.next_multiple_of(self.alignment) as usize
    }
}

/// Spells each barrier as a marker, and each collective operation as a post, a marker and an answer.
pub(super) fn mark_waits(item: &Item) {
    for call in item.instructions() {
        let name = builtin_name(call).unwrap_or_default();
        let Some((wait, exchanges)) = Wait::of(&name) else {
            continue;
        };
        let b = item.editor.before(call);
        if exchanges {
            b.call_named(
                b.void(),
                &format!("{POST}{name}"),
                &call.arguments().collect::<Vec<_>>(),
            );
        }
        b.call_named(b.void(), &wait.marker(), &[]);
        match call.ty() {
            ty if ty == b.void() => call.erase(),
            ty => call.replace(b.call_named(ty, &format!("{ANSWER}{ty}"), &[])),
        }
    }
}

/// Makes the item function run the region that its parameter names, and returns each later region's wait.
pub(super) fn split(item: &Item, frame: &mut Frame) -> Result<Vec<Wait>> {
    let editor = item.editor;
    let (mut waits, mut exits, mut resumes) = (Vec::new(), Vec::new(), Vec::new());
    for call in item.instructions() {
        let name = builtin_name(call);
        let Some(wait) = [Wait::Group, Wait::Warp]
            .into_iter()
            .find(|wait| name == Some(wait.marker()))
        else {
            continue;
        };
        waits.push(wait);
        let head = editor.split_before(call, &format!("resume.{}", waits.len()));
        let resume = call.block().expect("an instruction");
        call.erase();
        // A later cut of this block leaves its start in another, so each region gets a block of its own.
        let landing = editor.block(item.function, "landing");
        editor.at_end(landing).jump(resume);
        editor.at_end(head).jump(landing);
        exits.push(head.end());
        resumes.push(landing);
    }
    if waits.is_empty() {
        return Ok(waits);
    }
    move_variables(item, frame)?;
    for value in crossing_values(item, &resumes) {
        keep_in_frame(item, value, frame)?;
    }
    for (next, exit) in (1..).zip(exits).chain([(FINISHED, item.finish.end())]) {
        let b = editor.before(exit);
        b.store(b.word(next), item.frame);
        b.ret(None);
        exit.erase();
    }
    let start = item.entry.end();
    let body = item.entry.successors().next().expect("a jump to the body");
    editor.before(start).switch(item.region, body, &resumes);
    start.erase();
    Ok(waits)
}

fn move_variables(item: &Item, frame: &mut Frame) -> Result<()> {
    for variable in item.instructions() {
        if variable.opcode() == Some(Opcode::LLVMAlloca) {
            let (offset, _) = frame.reserve_variable(item.editor.layout, variable)?;
            let b = item.editor.before(item.entry.start());
            variable.replace(b.cast(
                Opcode::LLVMAddrSpaceCast,
                b.field(item.frame, offset),
                variable.ty(),
            ));
        }
    }
    Ok(())
}

/// Each use of `value`: the user, the operand's index, and the block where the value is needed.
fn uses<'m>(value: Value<'m>) -> Vec<(Value<'m>, usize, Block<'m>)> {
    let mut seen = HashSet::new();
    let mut uses = Vec::new();
    for user in value.users().filter(|user| seen.insert(*user)) {
        for (index, _) in user
            .operands()
            .enumerate()
            .filter(|(_, operand)| *operand == value)
        {
            let edge = user.incoming().nth(index).map(|(_, from)| from);
            uses.extend(edge.or(user.block()).map(|block| (user, index, block)));
        }
    }
    uses.retain(|(_, _, block)| Some(*block) != value.block());
    uses
}

/// The values that are live at the start of one of `resumes`.
fn crossing_values<'m>(item: &Item<'m>, resumes: &[Block<'m>]) -> Vec<Value<'m>> {
    let resumes: HashSet<_> = resumes.iter().copied().collect();
    let mut predecessors = HashMap::<_, Vec<_>>::new();
    for block in item.function.blocks() {
        block
            .successors()
            .for_each(|next| predecessors.entry(next).or_default().push(block));
    }
    let crosses = |value: &Value<'m>| {
        let mut pending: Vec<_> = uses(*value)
            .into_iter()
            .map(|(_, _, block)| block)
            .collect();
        let mut seen: HashSet<_> = value.block().into_iter().collect();
        while let Some(block) = pending.pop() {
            if resumes.contains(&block) {
                return true;
            } else if seen.insert(block) {
                pending.extend(predecessors.get(&block).into_iter().flatten());
            }
        }
        false
    };
    let later = item.function.blocks().filter(|block| *block != item.entry);
    later
        .flat_map(Block::instructions)
        .filter(crosses)
        .collect()
}

/// Stores `value` where it is made, and loads it at the start of every other block that needs it.
fn keep_in_frame<'m>(item: &Item<'m>, value: Value<'m>, frame: &mut Frame) -> Result<()> {
    let editor = item.editor;
    let bytes = editor.layout.variable_bytes(value.ty());
    let offset = frame.reserve(bytes, bytes.next_power_of_two().min(8))?;
    let mut loads = HashMap::new();
    for (user, index, block) in uses(value) {
        let load = loads.entry(block).or_insert_with(|| {
            let b = editor.before(block.start());
            let load = b.load(value.ty(), b.field(item.frame, offset));
            load.rename(&value.name());
            load
        });
        user.set_operand(index, *load);
    }
    let b = editor.before(match (value.opcode(), value.block()) {
        (Some(Opcode::LLVMPHI), Some(block)) => block.start(),
        _ => value.following(),
    });
    b.store(value, b.field(item.frame, offset));
    Ok(())
}
