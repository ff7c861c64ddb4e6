//! An OpenCL layer that shows `vcl characterize` each launch of an application.
//!
//! The OpenCL loader finds it through `OPENCL_LAYERS`, and routes every call through its table. Each
//! call goes on to the real driver. Before a launch, the layer also maps or copies the kernel's buffers,
//! and lends them to the command with the source and the arguments.
//!
//! It uses only the standard library, because `build.rs` compiles it with rustc alone.
#![cfg(unix)]

mod api;
mod command;
mod launch;
mod lender;
mod memory;
mod objects;
mod programs;
mod snapshot;
mod wire;

use std::ffi::c_void;

use api::{INVALID_VALUE, SUCCESS, Status};

const LAYER_API_VERSION: u32 = 0x4240;
const VERSION_100: u32 = 100;

/// Tells the loader which version of the layers' interface this is.
///
/// # Safety
/// `value` must be null or have `size` bytes, and `size_out` must be null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    size: usize,
    value: *mut u32,
    size_out: *mut usize,
) -> Status {
    if name != LAYER_API_VERSION || (!value.is_null() && size < size_of::<u32>()) {
        return INVALID_VALUE;
    }
    // SAFETY: the caller vouches for both pointers.
    unsafe {
        if let Some(value) = value.as_mut() {
            *value = VERSION_100;
        }
        if let Some(size) = size_out.as_mut() {
            *size = size_of::<u32>();
        }
    }
    SUCCESS
}

/// Takes the table of the next layer or of the loader, and gives this layer's.
///
/// # Safety
/// `next` must have `entries` entries, and the other two pointers must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    entries: u32,
    next: *const *const c_void,
    entries_out: *mut u32,
    table_out: *mut *const *const c_void,
) -> Status {
    if next.is_null() || entries_out.is_null() || table_out.is_null() {
        return INVALID_VALUE;
    }
    // SAFETY: the caller vouches for the table.
    let mut table = unsafe { std::slice::from_raw_parts(next, entries as usize) }.to_vec();
    if !api::set_next(&table) {
        return INVALID_VALUE;
    }
    for (slot, hook) in [launch::hooks(), memory::hooks(), programs::hooks()].concat() {
        table[slot] = hook;
    }
    command::send(&wire::Message::Loaded);
    // SAFETY: the caller vouches for both pointers, and the table is never freed.
    unsafe { (*entries_out, *table_out) = (entries, table.leak().as_ptr()) };
    SUCCESS
}

/// The entry that newer loaders, such as ocl-icd 2.3.5, require in place of [`clInitLayer`].
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayerWithProperties(
    entries: u32,
    next: *const *const c_void,
    entries_out: *mut u32,
    table_out: *mut *const *const c_void,
    _properties: *const c_void,
) -> Status {
    // SAFETY: the caller vouches for the same.
    unsafe { clInitLayer(entries, next, entries_out, table_out) }
}
