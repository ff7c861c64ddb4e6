//! Captures launches.
//!
//! A snapshot of a kernel's buffers is taken at its place in the queue, and the kernel waits until the
//! launch has been characterized. Usually the layer waits too, and so holds one launch at a time. But
//! while the application has a user event open, the queue may be waiting for that. The launch is then
//! delivered from a callback.

use std::ffi::c_void;
use std::ptr;

use crate::api::{self, Events, Handle, SUCCESS, Sizes, Status, array, hooks};
use crate::objects::objects;
use crate::snapshot::Snapshot;
use crate::wire::{Capture, Message};
use crate::{command, programs};

const DEVICE_SHARES_MEMORY: u32 = 0x1035;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const KERNEL_NAME: u32 = 0x1190;
const EVENT_QUEUE: u32 = 0x11d0;
const COMPLETE: Status = 0;

hooks! {
    fn enqueue_range(queue: Handle, kernel: Handle, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        if !(1..=3).contains(&dimensions) || waits.is_null() != (count == 0) {
            return forward();
        }
        let range = [offset, global, local].map(|sizes| array(sizes, dimensions as usize));
        launch(queue, kernel, range, array(waits, count as usize), &|count, waits| {
            api::enqueue_range(queue, kernel, dimensions, offset, global, local, count, waits, event)
        })
    };
    fn enqueue_task(queue: Handle, kernel: Handle, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        if waits.is_null() != (count == 0) {
            return forward();
        }
        launch(queue, kernel, [&[], &[1], &[1]], array(waits, count as usize), &|count, waits| {
            api::enqueue_task(queue, kernel, count, waits, event)
        })
    };
    fn create_user_event(context: Handle, status: *mut Status) -> Handle = |forward| {
        let event = forward();
        objects().open_events.extend((event != 0).then_some(event));
        event
    };
    fn set_user_event(event: Handle, status: Status) -> Status = |forward| {
        if status <= COMPLETE {
            objects().open_events.remove(&event);
        }
        forward()
    };
}

/// A launch whose snapshot is being taken.
struct Pending {
    /// 0 if the driver refused the launch, so that there is nothing to deliver.
    ticket: u64,
    capture: Capture,
    snapshot: Snapshot,
    /// Our own user event, which the kernel waits for. Until the launch is delivered, the kernel
    /// can then neither change a mapped buffer nor crash the process, and `clFinish` does not return.
    gate: Option<Handle>,
}

/// `range` is the offset, the global size and the local size, of which the first and the last may be
/// empty. `enqueue` makes the real call, with a list of events to wait for.
///
/// # Safety
/// The handles must be null or valid.
unsafe fn launch(
    queue: Handle,
    kernel: Handle,
    range: [&[usize]; 3],
    waits: &[Handle],
    enqueue: &dyn Fn(u32, Events) -> Status,
) -> Status {
    // SAFETY: the caller vouches for the kernel.
    let name = unsafe { api::text(api::kernel_info, kernel, KERNEL_NAME) };
    let ticket = command::ask(name.clone());
    let enqueue = |ours: &[Handle]| {
        let waits = [waits, ours].concat();
        let (count, list) = api::wait_list(&waits);
        let status = enqueue(count, list);
        let kernel = name.clone();
        command::send(&match status {
            SUCCESS => Message::Launched { kernel, ticket },
            _ => Message::Refused { kernel },
        });
        status
    };
    if ticket == 0 {
        return enqueue(&[]);
    }
    // SAFETY: the caller vouches for the handles. A pending launch is boxed until `finish` takes it.
    unsafe {
        let [context, device] =
            [QUEUE_CONTEXT, QUEUE_DEVICE].map(|name| api::number(api::queue_info, queue, name));
        let gate = Some(api::create_user_event(context, ptr::null_mut())).filter(|gate| *gate != 0);
        let may_map =
            gate.is_some() && api::number(api::device_info, device, DEVICE_SHARES_MEMORY) != 0;
        let mut capture = describe(device, kernel, name.clone(), range);
        let snapshot = Snapshot::begin(queue, waits, &mut capture, may_map);
        // The application need not have flushed the queues that this launch waits for.
        let queues = waits
            .iter()
            .map(|&event| api::number(api::event_info, event, EVENT_QUEUE));
        for queue in queues.chain([queue]).filter(|queue| *queue != 0) {
            api::flush(queue);
        }
        let last = snapshot.event;
        let is_deferred = last.is_some() && gate.is_some() && !objects().open_events.is_empty();
        let wait = || last.map_or(COMPLETE, |event| api::wait_for_events(1, &event));
        let ended = (!is_deferred).then(wait);
        let unmapped = gate.map_or(Vec::new(), |gate| snapshot.unmap_after(queue, gate));
        let status = enqueue(&[gate.as_slice(), &unmapped].concat());
        let pending = Box::new(Pending {
            ticket: if status == SUCCESS { ticket } else { 0 },
            capture,
            snapshot,
            gate,
        });
        let pending = Box::into_raw(pending).cast();
        match ended {
            Some(ended) => finish(0, ended, pending),
            None if api::on_event(last.unwrap_or(0), COMPLETE, finish, pending) == SUCCESS => {}
            None => finish(0, wait(), pending),
        }
        for event in unmapped {
            // Otherwise the next launch might find the buffer mapped, and have to copy it.
            if !is_deferred {
                api::wait_for_events(1, &event);
            }
            api::release_event(event);
        }
        status
    }
}

/// # Safety
/// The handles must be null or valid.
unsafe fn describe(device: Handle, kernel: Handle, name: String, range: [&[usize]; 3]) -> Capture {
    let known = objects().kernels.get(&kernel).cloned().unwrap_or_default();
    let [offset, global, local] =
        range.map(|sizes| sizes.iter().map(|size| *size as u64).collect());
    Capture {
        kernel: name,
        // SAFETY: the caller vouches for the device.
        program: unsafe { programs::describe(known.units, device) },
        offset,
        global,
        local,
        arguments: known.arguments.into_values().collect(),
        sizes: Vec::new(),
    }
}

/// Delivers a [`Pending`] launch whose snapshot has ended with `status`, and lets its kernel start.
extern "C" fn finish(_: Handle, status: Status, pending: *mut c_void) {
    // SAFETY: `launch` gave up this box for this one call.
    let Pending {
        ticket,
        capture,
        snapshot,
        gate,
    } = *unsafe { Box::from_raw(pending.cast()) };
    if ticket != 0 {
        let failed =
            (status != COMPLETE).then(|| "a command that it waited for has failed".to_owned());
        let problem = snapshot.problem.or(failed);
        // SAFETY: with no problem the addresses are readable, and stay so until the gate opens.
        unsafe {
            command::deliver(
                ticket,
                problem.map_or(Ok((capture, snapshot.addresses)), Err),
            )
        };
    }
    // SAFETY: both events are ours, and are released once.
    unsafe {
        if let Some(gate) = gate {
            api::set_user_event(gate, COMPLETE);
        }
        for event in gate.into_iter().chain(snapshot.event) {
            api::release_event(event);
        }
    }
}
