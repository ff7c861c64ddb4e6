//! The work-group function, which runs each region in a loop over the work-items.

use super::{FINISHED, Item, OWN_PARAMETERS, Wait, queries};
use crate::dynamic::edit::{Builder, Editor};
use crate::ir::{Predicate, Value};

/// `i64 (ptr group, ptr frames)`, called after each loop: the region to run next.
pub const NEXT_REGION: &str = "vcl.next_region";

pub(super) fn build<'m>(item: &Item<'m>, waits: &[Wait], frame_bytes: usize) -> Value<'m> {
    let editor = item.editor;
    let mut parameters: Vec<_> = item
        .function
        .parameters()
        .map(|each| (each.name(), each.ty()))
        .collect();
    parameters.truncate(parameters.len() - OWN_PARAMETERS.len());
    parameters.extend(["group", "frames"].map(|name| (name.to_owned(), editor.pointer())));
    let function = editor.define(
        &format!("{}.workgroup", item.name),
        editor.void(),
        &parameters,
    );
    let values: Vec<_> = function.parameters().collect();
    let (arguments, &[group, frames]) = values.split_last_chunk().expect("just defined");

    let b = editor.at_end(editor.block(function, "entry"));
    let [width, height, depth] = queries::group_size(&b, group);
    let starts: Vec<_> = (0..=waits.len())
        .map(|region| editor.block(function, &format!("region.{region}")))
        .collect();
    let [next, done] = ["next", "done"].map(|name| editor.block(function, name));
    b.jump(starts[0]);
    for (region, start) in (0..).zip(&starts) {
        let run = |x, y, z| {
            let index = b.add(b.mul(b.add(b.mul(z, height), y), width), x);
            let frame = b.offset(frames, b.mul(index, b.word(frame_bytes as u64)));
            let own = [group, frame, x, y, z, index, b.word(region)];
            let call = || _ = b.call(b.void(), item.function, &[arguments, &own].concat());
            // Warps move apart between barriers, so only some work-items may be at this region.
            match region > 0 && waits.contains(&Wait::Warp) {
                true => when(
                    &b,
                    function,
                    b.equal(b.load(b.int(64), frame), b.word(region)),
                    call,
                ),
                false => call(),
            }
        };
        let repeat = |axis, count, body: &dyn Fn(Value<'m>)| {
            repeat(
                &b,
                function,
                &format!("region.{region}.{axis}"),
                count,
                body,
            )
        };
        b.move_to(*start);
        repeat("z", depth, &|z| {
            repeat("y", height, &|y| repeat("x", width, &|x| run(x, y, z)))
        });
        b.jump(next);
    }
    b.move_to(next);
    b.switch(
        b.call_named(b.int(64), NEXT_REGION, &[group, frames]),
        done,
        &starts[1..],
    );
    editor.at_end(done).ret(None);
    function
}

/// A loop of `count` trips, which is at least 1.
fn repeat<'m>(
    b: &Builder<'m>,
    function: Value<'m>,
    name: &str,
    count: Value<'m>,
    body: &dyn Fn(Value<'m>),
) {
    let (before, head) = (b.current_block(), b.block(function, name));
    b.jump(head);
    b.move_to(head);
    let index = b.phi(b.int(64));
    index.rename(&name[name.len() - 1..]);
    index.add_incoming(b.word(0), before);
    body(index);
    let (next, after) = (
        b.add(index, b.word(1)),
        b.block(function, &format!("{name}.end")),
    );
    index.add_incoming(next, b.current_block());
    b.branch(b.compare(Predicate::LLVMIntULT, next, count), head, after);
    b.move_to(after);
}

fn when<'m>(b: &Builder<'m>, function: Value<'m>, condition: Value<'m>, body: impl Fn()) {
    let [then, after] = ["here", "elsewhere"].map(|name| b.block(function, name));
    b.branch(condition, then, after);
    b.move_to(then);
    body();
    b.jump(after);
    b.move_to(after);
}

/// Defines [`NEXT_REGION`] as the first work-item's, which is everyone's in a correct kernel.
/// A kernel with warp operations needs a scheduler, and keeps the declaration.
pub(super) fn assume_uniform_barriers(editor: Editor, waits: &[Wait]) {
    if waits.contains(&Wait::Warp) {
        return;
    }
    let function = editor.declare(NEXT_REGION, editor.int(64), &[editor.pointer(); 2]);
    let b = editor.at_end(editor.block(function, "entry"));
    let frames = function.parameters().last().filter(|_| !waits.is_empty());
    b.ret(Some(
        frames.map_or(b.word(FINISHED), |frames| b.load(b.int(64), frames)),
    ));
    editor.always_inline(function);
}
