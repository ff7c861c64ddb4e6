//! Follows buffers and transfers, and copies the memory that a kernel's arguments name.

use std::ffi::c_void;
use std::ptr;

use crate::api::{self, Events, Handle, Opaque, SUCCESS, Sizes, Status, array, hooks};
use crate::command;
use crate::objects::objects;
use crate::wire::{Argument, Message};

const MEM_FLAGS: u32 = 0x1101;
const MEM_SIZE: u32 = 0x1102;
const MEM_CONTEXT: u32 = 0x1106;
const MEM_PARENT: u32 = 0x1107;
const MEM_OFFSET: u32 = 0x1108;
const READ_WRITE: u64 = 1;
const COPY_HOST_POINTER: u64 = 1 << 5;
/// `CL_MEM_HOST_WRITE_ONLY` and `CL_MEM_HOST_NO_ACCESS`.
const HOST_CANNOT_READ: usize = 1 << 7 | 1 << 9;

hooks! {
    fn create_buffer(context: Handle, flags: u64, size: usize, host: Opaque, status: *mut Status) -> Handle = |forward| {
        remember(forward(), flags)
    };
    fn create_buffer_with_properties(context: Handle, properties: Opaque, flags: u64, size: usize, host: Opaque, status: *mut Status) -> Handle = |forward| {
        remember(forward(), flags)
    };
    fn create_sub_buffer(buffer: Handle, flags: u64, kind: u32, region: Opaque, status: *mut Status) -> Handle = |forward| {
        remember(forward(), 0)
    };
    fn svm_allocate(context: Handle, flags: u64, size: usize, alignment: u32) -> usize = |forward| {
        let address = forward();
        objects().shared.extend((address != 0).then_some((address, size)));
        address
    };
    fn svm_free(context: Handle, address: usize) -> () = |forward| {
        objects().shared.remove(&address);
        forward()
    };
    fn enqueue_svm_free(queue: Handle, addresses: u32, list: Sizes, free: Opaque, data: Opaque, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        for address in array(list, addresses as usize) {
            objects().shared.remove(address);
        }
        forward()
    };
    fn read_buffer(queue: Handle, buffer: Handle, blocks: u32, offset: usize, size: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        transfer(forward(), Message::DeviceToHost)
    };
    fn write_buffer(queue: Handle, buffer: Handle, blocks: u32, offset: usize, size: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        transfer(forward(), Message::HostToDevice)
    };
    fn read_image(queue: Handle, image: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        transfer(forward(), Message::DeviceToHost)
    };
    fn write_image(queue: Handle, image: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        transfer(forward(), Message::HostToDevice)
    };
    fn read_rectangle(queue: Handle, buffer: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        transfer(forward(), Message::DeviceToHost)
    };
    fn write_rectangle(queue: Handle, buffer: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status = |forward| {
        transfer(forward(), Message::HostToDevice)
    };
}

/// # Safety
/// `buffer` must be null or a buffer.
unsafe fn remember(buffer: Handle, flags: u64) -> Handle {
    extern "C" fn forget(buffer: Handle, _: *mut c_void) {
        objects().buffers.remove(&buffer);
    }
    if buffer != 0 {
        objects().buffers.insert(buffer);
        // SAFETY: the caller vouches for the buffer.
        unsafe { api::on_memory_freed(buffer, forget, ptr::null_mut()) };
        if flags & COPY_HOST_POINTER != 0 {
            command::send(&Message::HostToDevice);
        }
    }
    buffer
}

fn transfer(status: Status, direction: Message) -> Status {
    if status == SUCCESS {
        command::send(&direction);
    }
    status
}

/// The memory that an argument names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Range {
    /// The whole buffer that it is part of, or the address of its shared virtual memory.
    allocation: usize,
    start: usize,
    end: usize,
    /// The buffer or sub-buffer, which shared virtual memory has none of.
    buffer: Option<Handle>,
}

/// The range that an argument's value names, and how far into it the argument points.
fn range_of(argument: &Argument) -> Option<(Range, usize)> {
    let value = usize::from_ne_bytes(argument.value.as_deref()?.try_into().ok()?);
    if !objects().buffers.contains(&value) {
        let (allocation, end) = objects()
            .shared
            .range(..=value)
            .next_back()
            .map(|(address, size)| (*address, *size))?;
        let range = Range {
            allocation,
            start: 0,
            end,
            buffer: None,
        };
        return Some((range, value - allocation)).filter(|(_, offset)| *offset <= end);
    }
    // SAFETY: the driver has not yet freed this buffer.
    let [parent, start, size] = [MEM_PARENT, MEM_OFFSET, MEM_SIZE]
        .map(|name| unsafe { api::number(api::memory_info, value, name) });
    let allocation = if parent == 0 { value } else { parent };
    Some((
        Range {
            allocation,
            start,
            end: start + size,
            buffer: Some(value),
        },
        0,
    ))
}

/// Copies of a launch's memory, which the driver fills in one after another.
#[derive(Default)]
pub struct Snapshot {
    /// These must live, untouched, until the last copy has ended.
    pub buffers: Vec<Vec<u8>>,
    /// The event of the last copy, if there is any. It is ours to release.
    pub event: Option<Handle>,
    pub problem: Option<String>,
}

impl Snapshot {
    /// Enqueues the copies after `waits`, and tells each argument where its memory is. Arguments whose
    /// memory overlaps share a buffer, as they do on the device.
    ///
    /// # Safety
    /// The queue and the events must be valid.
    pub unsafe fn begin(queue: Handle, waits: &[Handle], arguments: &mut [Argument]) -> Self {
        let named = arguments
            .iter()
            .enumerate()
            .filter_map(|(index, argument)| Some((range_of(argument)?, index)));
        let mut named: Vec<_> = named.collect();
        named.sort_unstable();
        // Each union of overlapping ranges, with the ranges that add to it.
        let mut unions: Vec<(Range, Vec<Range>)> = Vec::new();
        for ((range, offset), index) in named {
            let overlaps = |(union, _): &&mut (Range, _)| {
                union.allocation == range.allocation && range.start < union.end
            };
            match unions.last_mut().filter(overlaps) {
                Some((union, _)) if range.end <= union.end => {}
                Some((union, parts)) => {
                    union.end = range.end;
                    parts.push(range);
                }
                None => unions.push((range, vec![range])),
            }
            let last = unions.len() - 1;
            arguments[index].memory = Some((
                last as u64,
                (range.start - unions[last].0.start + offset) as u64,
            ));
        }
        let mut snapshot = Self::default();
        let copy = |(union, parts): (Range, Vec<Range>)| {
            let mut bytes = Vec::new();
            bytes
                .try_reserve_exact(union.end - union.start)
                .map_err(|_| "there is no memory for a copy of its buffers")?;
            bytes.resize(union.end - union.start, 0);
            let start = bytes.as_mut_ptr();
            snapshot.buffers.push(bytes);
            // SAFETY: each part lies within the union, whose bytes the snapshot now keeps.
            parts.iter().try_for_each(|part| unsafe {
                snapshot.read(queue, waits, part, start.add(part.start - union.start))
            })
        };
        snapshot.problem = unions.into_iter().try_for_each(copy).err();
        snapshot
    }

    /// # Safety
    /// As for [`Snapshot::begin`], and `to` must have room for the range.
    unsafe fn read(
        &mut self,
        queue: Handle,
        waits: &[Handle],
        range: &Range,
        to: *mut u8,
    ) -> Result<(), String> {
        let size = range.end - range.start;
        // SAFETY: the caller vouches for the objects and for `to`. The driver keeps a released buffer
        // until the commands that use it have ended.
        unsafe {
            let Some(buffer) = range.buffer else {
                return self.then(waits, |count, waits, event| {
                    api::svm_copy(queue, 0, to, range.allocation, size, count, waits, event)
                });
            };
            let read = |from| {
                move |count, waits, event| {
                    api::read_buffer(queue, from, 0, 0, size, to, count, waits, event)
                }
            };
            let flags = |buffer| api::number(api::memory_info, buffer, MEM_FLAGS);
            if (flags(buffer) | flags(range.allocation)) & HOST_CANNOT_READ == 0 {
                return self.then(waits, read(buffer));
            }
            let context = api::number(api::memory_info, buffer, MEM_CONTEXT);
            let staging =
                api::create_buffer(context, READ_WRITE, size, ptr::null(), ptr::null_mut());
            if staging == 0 {
                return Err(
                    "the device has no memory for a copy of a buffer that the host may not read"
                        .to_owned(),
                );
            }
            let copied = self.then(waits, |count, waits, event| {
                api::copy_buffer(queue, buffer, staging, 0, 0, size, count, waits, event)
            });
            let outcome = copied.and_then(|()| self.then(waits, read(staging)));
            api::release_memory(staging);
            outcome
        }
    }

    /// Enqueues a command after the last one, or after `waits` if it is the first.
    fn then(
        &mut self,
        waits: &[Handle],
        enqueue: impl FnOnce(u32, Events, *mut Handle) -> Status,
    ) -> Result<(), String> {
        let (waits, mut event) = (
            if self.event.is_some() {
                self.event.as_slice()
            } else {
                waits
            },
            0,
        );
        let list = if waits.is_empty() {
            ptr::null()
        } else {
            waits.as_ptr()
        };
        match enqueue(waits.len() as u32, list, &mut event) {
            SUCCESS => {
                if let Some(earlier) = self.event.replace(event) {
                    // SAFETY: the event was ours.
                    unsafe { api::release_event(earlier) };
                }
                Ok(())
            }
            status => Err(format!(
                "the driver refuses to copy one of its buffers, with error {status}"
            )),
        }
    }
}
