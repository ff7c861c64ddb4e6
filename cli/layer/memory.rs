//! Follows buffers and transfers.

use std::ffi::c_void;
use std::ptr;

use crate::api::{self, Events, Handle, Opaque, SUCCESS, Sizes, Status, array, hooks};
use crate::command;
use crate::objects::objects;
use crate::wire::Message;

const COPY_HOST_POINTER: u64 = 1 << 5;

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
