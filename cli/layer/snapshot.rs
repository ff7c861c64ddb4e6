//! Brings the memory that a kernel's arguments name to the host, as it is when the kernel is due.
//!
//! Where the device shares the host's memory, a large buffer is mapped, which costs nothing for the
//! parts that are never read. Any other is copied.

use std::ptr;

use crate::api::{self, Events, Handle, SUCCESS, Status};
use crate::objects::objects;
use crate::wire::{Argument, Capture};

const MEM_FLAGS: u32 = 0x1101;
const MEM_SIZE: u32 = 0x1102;
const MEM_MAP_COUNT: u32 = 0x1104;
const MEM_CONTEXT: u32 = 0x1106;
const MEM_PARENT: u32 = 0x1107;
const MEM_OFFSET: u32 = 0x1108;
const READ_WRITE: u64 = 1;
const MAP_READ: u64 = 1;
/// `CL_MEM_HOST_WRITE_ONLY` and `CL_MEM_HOST_NO_ACCESS`.
const HOST_CANNOT_READ: usize = 1 << 7 | 1 << 9;
/// A smaller buffer is copied in less time than the driver takes to end a mapping.
const MIN_MAPPED_BYTES: usize = 256 << 10;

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

impl Range {
    /// The bits that either `buffer` or the whole allocation has in an answer of the driver's.
    ///
    /// # Safety
    /// `buffer` must be this range's, and not yet freed.
    unsafe fn either(&self, buffer: Handle, name: u32) -> usize {
        // SAFETY: the caller vouches for the buffer, which keeps its parent alive.
        unsafe {
            api::number(api::memory_info, buffer, name)
                | api::number(api::memory_info, self.allocation, name)
        }
    }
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

/// A launch's memory, which the driver maps or copies one buffer after another.
#[derive(Default)]
pub struct Snapshot {
    /// Where each buffer can be read, from the end of the last command until the mappings end.
    pub addresses: Vec<usize>,
    /// These must live, untouched, until the last command has ended.
    copies: Vec<Vec<u8>>,
    /// Each mapped buffer, with its address.
    mappings: Vec<(Handle, usize)>,
    /// The event of the last command, if there is any. It is ours to release.
    pub event: Option<Handle>,
    pub problem: Option<String>,
}

impl Snapshot {
    /// Enqueues the commands after `waits`, and tells each argument where its memory is. Arguments whose
    /// memory overlaps share a buffer, as they do on the device.
    ///
    /// # Safety
    /// The queue and the events must be valid.
    pub unsafe fn begin(
        queue: Handle,
        waits: &[Handle],
        capture: &mut Capture,
        may_map: bool,
    ) -> Self {
        let arguments = &mut capture.arguments;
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
        let sizes = unions.iter().map(|(union, _)| union.end - union.start);
        capture.sizes = sizes.map(|size| size as u64).collect();
        let mut snapshot = Self::default();
        let take = |(union, parts): (Range, Vec<Range>)| {
            // SAFETY: the caller vouches for the queue and the events.
            let address = unsafe {
                let mapped = match &parts[..] {
                    [whole] if may_map => snapshot.map(queue, waits, whole),
                    _ => None,
                };
                mapped.map_or_else(|| snapshot.copy(queue, waits, &union, &parts), Ok)?
            };
            snapshot.addresses.push(address);
            Ok(())
        };
        snapshot.problem = unions.into_iter().try_for_each(take).err();
        snapshot
    }

    /// Enqueues the end of each mapping after `gate`, and returns the events, which are ours to release.
    ///
    /// # Safety
    /// The queue and the gate must be valid.
    pub unsafe fn unmap_after(&self, queue: Handle, gate: Handle) -> Vec<Handle> {
        let unmap = |&(buffer, address): &(Handle, usize)| {
            let mut event = 0;
            // SAFETY: the caller vouches for both, and the mapping is ours.
            let status = unsafe { api::unmap(queue, buffer, address, 1, &gate, &mut event) };
            (status == SUCCESS).then_some(event)
        };
        self.mappings.iter().filter_map(unmap).collect()
    }

    /// # Safety
    /// As for [`Snapshot::begin`].
    unsafe fn map(&mut self, queue: Handle, waits: &[Handle], range: &Range) -> Option<usize> {
        let size = range.end - range.start;
        let buffer = range.buffer.filter(|_| size >= MIN_MAPPED_BYTES)?;
        let mut address = 0;
        // SAFETY: the caller vouches for the objects.
        unsafe {
            // A driver could not tell the application's own mapping from ours.
            if range.either(buffer, MEM_FLAGS) & HOST_CANNOT_READ != 0
                || range.either(buffer, MEM_MAP_COUNT) != 0
            {
                return None;
            }
            let mapped = self.then(waits, |count, waits, event| {
                let mut status = SUCCESS;
                address = api::map_buffer(
                    queue,
                    buffer,
                    0,
                    MAP_READ,
                    0,
                    size,
                    count,
                    waits,
                    event,
                    &mut status,
                );
                status
            });
            mapped.ok()?;
        }
        self.mappings.push((buffer, address));
        Some(address)
    }

    /// # Safety
    /// As for [`Snapshot::begin`], and each part must lie within the union.
    unsafe fn copy(
        &mut self,
        queue: Handle,
        waits: &[Handle],
        union: &Range,
        parts: &[Range],
    ) -> Result<usize, String> {
        // Only the driver writes to it, so a launch that waits in its queue takes no memory yet.
        let mut bytes = Vec::<u8>::new();
        bytes
            .try_reserve_exact(union.end - union.start)
            .map_err(|_| "there is no memory for a copy of its buffers")?;
        let start = bytes.as_mut_ptr();
        self.copies.push(bytes);
        for part in parts {
            // SAFETY: the caller vouches for the part, and the snapshot now keeps the union's bytes.
            unsafe { self.read(queue, waits, part, start.add(part.start - union.start))? };
        }
        Ok(start.expose_provenance())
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
            if range.either(buffer, MEM_FLAGS) & HOST_CANNOT_READ == 0 {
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
        let (count, list) = api::wait_list(waits);
        match enqueue(count, list, &mut event) {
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
