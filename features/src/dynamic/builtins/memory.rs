//! Built-ins that move data: vector loads and stores, and copies.

use std::sync::atomic::{Ordering, fence};

use super::{Body, Call, Signature, Slot, body};
use crate::dynamic::machine::memory::Space;
use crate::dynamic::machine::{Machine, access};
use crate::dynamic::number::{Element, Rounding};
use crate::dynamic::trace::Direction::{Read, Write};

pub fn resolve(name: &str, signature: &Signature) -> Option<Body> {
    Some(match (name, signature.params.len()) {
        ("memcpy" | "memmove", 3 | 4) => body(copy),
        ("memset", 3 | 4) => body(fill),
        ("async_work_group_copy", 4) | ("async_work_group_strided_copy", 5) => {
            let pointee = signature.pointee?;
            let bytes = pointee.element.bytes * pointee.lanes.next_power_of_two();
            body(move |call| copy_in_group(call, bytes))
        }
        ("prefetch", _) => body(|_| {}),
        ("mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence", _) => {
            body(|_| fence(Ordering::SeqCst))
        }
        ("__to_global", 1) => narrow(Space::Global),
        ("__to_local", 1) => narrow(Space::Local),
        ("__to_private", 1) => narrow(Space::Private),
        ("get_fence", 1) => {
            body(|c| c.map_bits(|c, _| if space(c) == Some(Space::Local) { 1 } else { 2 }))
        }
        (_, 2) if name.starts_with("llvm.nvvm.ldg.") => body(|call| {
            let (result, address) = (call.signature.result, call.bits(0, 0));
            let (size, mut bytes): (_, Slot) = (result.element.bytes, [0; _]);
            call.machine
                .read(address, size, &mut bytes[..result.lanes * size]);
            call.machine.slots[0] = bytes;
        }),
        (_, 2) => load(Layout::named(
            name.strip_prefix("vload")?,
            signature.result,
        )?),
        (_, 3) => store(Layout::named(
            name.strip_prefix("vstore")?,
            signature.params[0],
        )?),
        _ => return None,
    })
}

fn space(call: &Call) -> Option<Space> {
    call.machine.memory.space(call.bits(0, 0))
}

fn narrow(to: Space) -> Body {
    body(move |c| {
        c.map_bits(|c, _| {
            if space(c) == Some(to) {
                c.bits(0, 0)
            } else {
                0
            }
        })
    })
}

/// How a `vload` or `vstore` finds its lanes in memory.
#[derive(Clone, Copy)]
struct Layout {
    element: Element,
    lanes: usize,
    /// The bytes from one vector to the next.
    stride: usize,
    /// Set where the lanes are converted to or from `half`.
    rounding: Option<Rounding>,
}

impl Layout {
    /// `suffix` is such as `4`, `_half` or `a_half3_rtz`.
    fn named(suffix: &str, value: super::Shape) -> Option<Self> {
        let lanes = value.lanes;
        let aligned = suffix.strip_prefix("a_half");
        let Some(rest) = aligned.or(suffix.strip_prefix("_half")) else {
            let (element, stride) = (value.element, lanes * value.element.bytes);
            return (suffix.parse() == Ok(lanes)).then_some(Self {
                element,
                lanes,
                stride,
                rounding: None,
            });
        };
        let mode = rest.split_once('_').map_or("rte", |(_, mode)| mode);
        Some(Self {
            element: Element::HALF,
            lanes,
            stride: 2 * if aligned.is_some() {
                lanes.next_power_of_two()
            } else {
                lanes
            },
            rounding: Some(Rounding::named(mode)?),
        })
    }

    /// The address that the arguments from `first` on give, as an index and a pointer.
    fn address(self, call: &Call, first: usize) -> u64 {
        let offset = call.bits(first, 0).wrapping_mul(self.stride as u64);
        call.bits(first + 1, 0).wrapping_add(offset)
    }
}

fn load(layout: Layout) -> Body {
    let Layout { element, lanes, .. } = layout;
    body(move |call| {
        let mut bytes: Slot = [0; _];
        let address = layout.address(call, 0);
        call.machine
            .read(address, element.bytes, &mut bytes[..lanes * element.bytes]);
        match layout.rounding {
            Some(_) => call.map_reals(|_, lane| element.real(element.read(&bytes, lane))),
            None => call.machine.slots[0] = bytes,
        }
    })
}

fn store(layout: Layout) -> Body {
    let Layout { element, lanes, .. } = layout;
    body(move |call| {
        let mut bytes: Slot = call.machine.slots[1];
        if let Some(mode) = layout.rounding {
            for lane in 0..lanes {
                element.write(
                    &mut bytes,
                    lane,
                    element.encode(element.round(call.real(0, lane), mode)),
                );
            }
        }
        let address = layout.address(call, 1);
        call.machine
            .write(address, element.bytes, &bytes[..lanes * element.bytes]);
    })
}

/// One load and one store, whatever the length.
fn copy(call: &mut Call) {
    let [to, from, bytes] = [0, 1, 2].map(|argument| call.bits(argument, 0));
    call.set_bits(0, to);
    call.machine.charge(bytes / 16);
    if bytes > 0 {
        call.machine.access(access(from, bytes as usize, 1, Read));
        call.machine.access(access(to, bytes as usize, 1, Write));
        move_bytes(call.machine, to, from, bytes as usize);
    }
}

fn fill(call: &mut Call) {
    let [to, value, bytes] = [0, 1, 2].map(|argument| call.bits(argument, 0));
    call.set_bits(0, to);
    call.machine.charge(bytes / 16);
    if bytes > 0
        && let Some(to) = call.machine.access(access(to, bytes as usize, 1, Write))
    {
        to.store(std::iter::repeat(value as u8));
    }
}

/// A checked copy that counts as no access.
fn move_bytes(machine: &mut Machine, to: u64, from: u64, bytes: usize) {
    let from = machine.locate(access(from, bytes, 1, Read));
    if let (Some((from, _)), Some((to, _))) = (from, machine.locate(access(to, bytes, 1, Write))) {
        from.copy_to(to);
    }
}

/// The work-items share the accesses in turn, as on a GPU. The last one moves the data, since all
/// the others have reached the copy by then.
fn copy_in_group(call: &mut Call, bytes: usize) {
    let [to, from, count, stride] = [0, 1, 2, 3].map(|argument| call.bits(argument, 0));
    let strided = call.signature.params.len() == 5;
    let global_step = (bytes as u64).wrapping_mul(if strided { stride } else { 1 });
    let (to_step, from_step) = match space(call) {
        Some(Space::Local) => (bytes as u64, global_step),
        _ => (global_step, bytes as u64),
    };
    call.set_bits(0, call.bits(call.signature.params.len() - 1, 0));
    let machine = &mut *call.machine;
    let (item, items) = (machine.item, machine.items());
    let last = item + 1 == items;
    let (first, step) = if last { (0, 1) } else { (item as u64, items) };
    for index in (first..count).step_by(step) {
        let to = to.wrapping_add(index.wrapping_mul(to_step));
        let from = from.wrapping_add(index.wrapping_mul(from_step));
        if index as usize % items == item {
            machine.access(access(from, bytes, 1, Read));
            machine.access(access(to, bytes, 1, Write));
            machine.charge(4);
        }
        if last {
            move_bytes(machine, to, from, bytes);
        }
        if machine.fault.is_some() {
            break;
        }
    }
}
