//! Captures launches.
//!
//! A kernel's buffers are copied at its place in the queue. Usually the layer waits for the copies,
//! and so holds one launch at a time. But while the application has a user event open, the queue may
//! be waiting for that. The launch is then delivered from a callback, and the kernel waits for it.

use std::ffi::c_void;
use std::ptr;

use crate::api::{self, Events, Handle, SUCCESS, Sizes, Status, array, hooks};
use crate::command;
use crate::memory::Snapshot;
use crate::objects::objects;
use crate::wire::{Capture, Message};

const DEVICE_VERSION: u32 = 0x102f;
const DEVICE_EXTENSIONS: u32 = 0x1030;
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

/// A launch whose buffers are being copied.
struct Pending {
    /// 0 if the driver refused the launch, so that there is nothing to deliver.
    ticket: u64,
    capture: Capture,
    snapshot: Snapshot,
    /// Our own user event, which the kernel waits for. It keeps the process from ending, once its
    /// kernels have, before the launch is delivered.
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
    let enqueue = |gate: Option<Handle>| {
        let waits = [waits, gate.as_slice()].concat();
        let status = enqueue(
            waits.len() as u32,
            if waits.is_empty() {
                ptr::null()
            } else {
                waits.as_ptr()
            },
        );
        let kernel = name.clone();
        command::send(&match status {
            SUCCESS => Message::Launched { kernel, ticket },
            _ => Message::Refused { kernel },
        });
        status
    };
    if ticket == 0 {
        return enqueue(None);
    }
    // SAFETY: the caller vouches for the handles. A pending launch is boxed until its callback takes it.
    unsafe {
        let mut capture = describe(queue, kernel, name.clone(), range);
        let snapshot = Snapshot::begin(queue, waits, &mut capture.arguments);
        let mut pending = Box::new(Pending {
            ticket,
            capture,
            snapshot,
            gate: None,
        });
        // The application need not have flushed the queues that this launch waits for.
        let queues = waits
            .iter()
            .map(|&event| api::number(api::event_info, event, EVENT_QUEUE));
        for queue in queues.chain([queue]).filter(|queue| *queue != 0) {
            api::flush(queue);
        }
        let copies = pending.snapshot.event;
        if copies.is_some() && !objects().open_events.is_empty() {
            let context = api::number(api::queue_info, queue, QUEUE_CONTEXT);
            pending.gate =
                Some(api::create_user_event(context, ptr::null_mut())).filter(|gate| *gate != 0);
        }
        let wait = || copies.map_or(COMPLETE, |event| api::wait_for_events(1, &event));
        let copied = pending.gate.is_none().then(wait);
        let status = enqueue(pending.gate);
        if status != SUCCESS {
            pending.ticket = 0;
        }
        let pending = Box::into_raw(pending).cast();
        match copied {
            Some(copied) => finish(0, copied, pending),
            None if api::on_event(copies.unwrap_or(0), COMPLETE, finish, pending) == SUCCESS => {}
            None => finish(0, wait(), pending),
        }
        status
    }
}

/// # Safety
/// The handles must be null or valid.
unsafe fn describe(queue: Handle, kernel: Handle, name: String, range: [&[usize]; 3]) -> Capture {
    let known = objects().kernels.get(&kernel).cloned().unwrap_or_default();
    let [offset, global, local] =
        range.map(|sizes| sizes.iter().map(|size| *size as u64).collect());
    // SAFETY: the caller vouches for the queue, and the driver for its device.
    let [device_version, device_extensions] = unsafe {
        let device = api::number(api::queue_info, queue, QUEUE_DEVICE);
        [DEVICE_VERSION, DEVICE_EXTENSIONS].map(|name| api::text(api::device_info, device, name))
    };
    Capture {
        kernel: name,
        units: known.units.to_vec(),
        device_version,
        device_extensions,
        offset,
        global,
        local,
        arguments: known.arguments.into_values().collect(),
    }
}

/// Delivers a [`Pending`] launch whose copies have ended with `status`, and lets its kernel start.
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
        command::deliver(
            ticket,
            snapshot
                .problem
                .or(failed)
                .map_or(Ok((capture, snapshot.buffers)), Err),
        );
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
