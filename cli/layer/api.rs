//! The OpenCL functions that the layer calls, by their slots in the dispatch table of `cl_icd.h`.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::OnceLock;

/// Any OpenCL object. It is a pointer that the layer never follows.
pub type Handle = usize;
pub type Status = i32;
/// A slot of the dispatch table, and the layer's function for it.
pub type Hook = (usize, *const c_void);
pub type Opaque = *const c_void;
pub type Text = *const c_char;
pub type Sizes = *const usize;
pub type Events = *const Handle;

pub const SUCCESS: Status = 0;
pub const INVALID_VALUE: Status = -30;

/// The slots of OpenCL 3.0's table, which every loader with layers has.
const SLOTS: usize = 149;

static NEXT: OnceLock<Vec<usize>> = OnceLock::new();

/// Remembers where calls go on to, and returns whether the table is long enough. A process may have
/// several loaders, and then the first serves for all, since each only passes a call to the driver.
pub fn set_next(table: &[*const c_void]) -> bool {
    let is_whole = table.len() >= SLOTS;
    if is_whole {
        NEXT.get_or_init(|| {
            table
                .iter()
                .map(|entry| entry.expose_provenance())
                .collect()
        });
    }
    is_whole
}

/// Declares a function for each slot, and a constant of the same name in `slot`.
macro_rules! functions {
    ($($slot:literal $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        #[allow(non_upper_case_globals)]
        pub mod slot {
            $(pub const $name: usize = $slot;)*
        }
        $(
            /// # Safety
            /// The arguments must be as the OpenCL specification requires.
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn $name($($parameter: $type),*) -> $result {
                let entry: *const c_void = ptr::with_exposed_provenance(NEXT.wait()[slot::$name]);
                // SAFETY: this is the slot's type in `cl_icd.h`, and the caller vouches for the arguments.
                unsafe {
                    std::mem::transmute::<*const c_void, unsafe extern "C" fn($($type),*) -> $result>(entry)($($parameter),*)
                }
            }
        )*
    };
}

functions! {
    3 device_info(device: Handle, name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> Status;
    12 queue_info(queue: Handle, name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> Status;
    14 create_buffer(context: Handle, flags: u64, size: usize, host: Opaque, status: *mut Status) -> Handle;
    18 release_memory(memory: Handle) -> Status;
    20 memory_info(memory: Handle, name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> Status;
    26 program_with_source(context: Handle, count: u32, strings: *const Text, lengths: Sizes, status: *mut Status) -> Handle;
    27 program_with_binary(context: Handle, count: u32, devices: Opaque, lengths: Sizes, binaries: *const *const u8, statuses: Opaque, status: *mut Status) -> Handle;
    30 build_program(program: Handle, count: u32, devices: Opaque, options: Text, notify: Opaque, data: Opaque) -> Status;
    32 program_info(program: Handle, name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> Status;
    34 create_kernel(program: Handle, name: Text, status: *mut Status) -> Handle;
    35 create_kernels(program: Handle, room: u32, kernels: *mut Handle, count: *mut u32) -> Status;
    38 set_argument(kernel: Handle, index: u32, size: usize, value: *const u8) -> Status;
    39 kernel_info(kernel: Handle, name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> Status;
    41 wait_for_events(count: u32, events: Events) -> Status;
    42 event_info(event: Handle, name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> Status;
    44 release_event(event: Handle) -> Status;
    46 flush(queue: Handle) -> Status;
    48 read_buffer(queue: Handle, buffer: Handle, blocks: u32, offset: usize, size: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status;
    49 write_buffer(queue: Handle, buffer: Handle, blocks: u32, offset: usize, size: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status;
    50 copy_buffer(queue: Handle, from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize, count: u32, waits: Events, event: *mut Handle) -> Status;
    51 read_image(queue: Handle, image: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status;
    52 write_image(queue: Handle, image: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status;
    56 map_buffer(queue: Handle, buffer: Handle, blocks: u32, flags: u64, offset: usize, size: usize, count: u32, waits: Events, event: *mut Handle, status: *mut Status) -> usize;
    58 unmap(queue: Handle, memory: Handle, address: usize, count: u32, waits: Events, event: *mut Handle) -> Status;
    59 enqueue_range(queue: Handle, kernel: Handle, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes, count: u32, waits: Events, event: *mut Handle) -> Status;
    60 enqueue_task(queue: Handle, kernel: Handle, count: u32, waits: Events, event: *mut Handle) -> Status;
    81 on_event(event: Handle, status: Status, notify: extern "C" fn(Handle, Status, *mut c_void), data: *mut c_void) -> Status;
    82 create_sub_buffer(buffer: Handle, flags: u64, kind: u32, region: Opaque, status: *mut Status) -> Handle;
    83 on_memory_freed(memory: Handle, notify: extern "C" fn(Handle, *mut c_void), data: *mut c_void) -> Status;
    84 create_user_event(context: Handle, status: *mut Status) -> Handle;
    85 set_user_event(event: Handle, status: Status) -> Status;
    86 read_rectangle(queue: Handle, buffer: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status;
    87 write_rectangle(queue: Handle, buffer: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: *mut u8, count: u32, waits: Events, event: *mut Handle) -> Status;
    97 program_with_built_ins(context: Handle, count: u32, devices: Opaque, names: Text, status: *mut Status) -> Handle;
    98 compile_program(program: Handle, count: u32, devices: Opaque, options: Text, header_count: u32, headers: *const Handle, names: *const Text, notify: Opaque, data: Opaque) -> Status;
    99 link_program(context: Handle, count: u32, devices: Opaque, options: Text, input_count: u32, inputs: *const Handle, notify: Opaque, data: Opaque, status: *mut Status) -> Handle;
    126 svm_allocate(context: Handle, flags: u64, size: usize, alignment: u32) -> usize;
    127 svm_free(context: Handle, address: usize) -> ();
    128 enqueue_svm_free(queue: Handle, addresses: u32, list: Sizes, free: Opaque, data: Opaque, count: u32, waits: Events, event: *mut Handle) -> Status;
    129 svm_copy(queue: Handle, blocks: u32, to: *mut u8, from: usize, size: usize, count: u32, waits: Events, event: *mut Handle) -> Status;
    134 set_svm_argument(kernel: Handle, index: u32, address: usize) -> Status;
    137 clone_kernel(kernel: Handle, status: *mut Status) -> Handle;
    138 program_with_il(context: Handle, il: Opaque, length: usize, status: *mut Status) -> Handle;
    146 create_buffer_with_properties(context: Handle, properties: Opaque, flags: u64, size: usize, host: Opaque, status: *mut Status) -> Handle;
}

/// Defines a module's `hooks()`. Each hook has the name and the parameters of a function above, and
/// its body gets a closure that passes the call on as it came.
///
/// A body is an unsafe context. It may rely on the application to have passed what the specification
/// requires, but not on what the driver checks, until the driver has accepted the call.
macro_rules! hooks {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty = |$forward:pat_param| $body:expr;)*) => {
        pub fn hooks() -> Vec<$crate::api::Hook> {
            $(
                unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
                    // SAFETY: the application vouches for the arguments, as it would to the driver.
                    unsafe {
                        let $forward = || $crate::api::$name($($parameter),*);
                        $body
                    }
                }
            )*
            vec![$(($crate::api::slot::$name, $name as *const std::ffi::c_void)),*]
        }
    };
}
pub(crate) use hooks;

type Query = unsafe fn(Handle, u32, usize, *mut u8, *mut usize) -> Status;

/// The bytes that one of the `_info` functions answers, which are none if it fails.
///
/// # Safety
/// `object` must be null or of the kind that `query` takes, and `name` must be answered by value.
pub unsafe fn bytes(query: Query, object: Handle, name: u32) -> Vec<u8> {
    let mut size = 0;
    // SAFETY: the caller vouches for the object, and the buffer has the size that was asked for.
    unsafe {
        query(object, name, 0, ptr::null_mut(), &mut size);
        let mut bytes = vec![0; size];
        let status = query(object, name, size, bytes.as_mut_ptr(), ptr::null_mut());
        if status == SUCCESS { bytes } else { Vec::new() }
    }
}

/// An answer that is a handle, a size, a count or flags, or 0.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn number(query: Query, object: Handle, name: u32) -> usize {
    // SAFETY: the caller vouches for the query.
    let bytes = unsafe { bytes(query, object, name) };
    let narrow = || Some(u32::from_ne_bytes(*bytes.first_chunk()?) as usize);
    let wide = bytes.first_chunk().copied().map(usize::from_ne_bytes);
    wide.or_else(narrow).unwrap_or(0)
}

/// An answer that is a string.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn text(query: Query, object: Handle, name: u32) -> String {
    // SAFETY: the caller vouches for the query.
    let bytes = unsafe { bytes(query, object, name) };
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .to_owned()
}

/// A C array, which is empty if its pointer is null.
///
/// # Safety
/// `start` must be null or point to `count` elements.
pub unsafe fn array<'a, T>(start: *const T, count: usize) -> &'a [T] {
    if start.is_null() {
        return &[];
    }
    // SAFETY: the caller vouches for the elements.
    unsafe { std::slice::from_raw_parts(start, count) }
}

/// A list of events as the driver takes it, which is null if it is empty.
pub fn wait_list(events: &[Handle]) -> (u32, Events) {
    match events {
        [] => (0, ptr::null()),
        _ => (events.len() as u32, events.as_ptr()),
    }
}
