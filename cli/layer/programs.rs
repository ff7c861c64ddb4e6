//! Follows sources and build options into programs and kernels, and records kernels' arguments.

use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use crate::api::{self, Handle, Opaque, SUCCESS, Sizes, Status, Text, array, hooks};
use crate::command;
use crate::objects::{Kernel, Program, objects};
use crate::wire::{Argument, Build, Message, Unit};

const DEVICE_VERSION: u32 = 0x102f;
const DEVICE_EXTENSIONS: u32 = 0x1030;
const PROGRAM_DEVICES: u32 = 0x1163;
const PROGRAM_BINARY_SIZES: u32 = 0x1165;
const PROGRAM_BINARIES: u32 = 0x1166;

hooks! {
    fn program_with_source(context: Handle, count: u32, strings: *const Text, lengths: Sizes, status: *mut Status) -> Handle = |forward| {
        let program = forward();
        let count = if program == 0 { 0 } else { count as usize };
        let parts = array(strings, count).iter().enumerate().map(|(index, &start)| {
            match array(lengths, count).get(index) {
                Some(&length @ 1..) => array(start.cast::<u8>(), length),
                _ => CStr::from_ptr(start).to_bytes(),
            }
        });
        // Applications often count the final NUL in a length.
        let source = String::from_utf8_lossy(&parts.collect::<Vec<_>>().concat()).replace('\0', "");
        remember(program, Arc::new(vec![Unit { source, ..Unit::default() }]), false)
    };
    fn program_with_binary(context: Handle, count: u32, devices: Opaque, lengths: Sizes, binaries: *const *const u8, statuses: Opaque, status: *mut Status) -> Handle = |forward| {
        let program = forward();
        let key = (program != 0).then(|| hash(array(*binaries, *lengths)));
        let units = key.and_then(|key| objects().binaries.get(&key).cloned());
        remember(program, units.unwrap_or_default(), true)
    };
    fn program_with_il(context: Handle, il: Opaque, length: usize, status: *mut Status) -> Handle = |forward| {
        remember(forward(), Arc::default(), true)
    };
    fn program_with_built_ins(context: Handle, count: u32, devices: Opaque, names: Text, status: *mut Status) -> Handle = |forward| {
        remember(forward(), Arc::default(), true)
    };
    fn program_info(program: Handle, name: u32, size: usize, value: *mut u8, size_out: *mut usize) -> Status = |forward| {
        let status = forward();
        if status == SUCCESS && name == PROGRAM_BINARIES {
            let sizes = api::bytes(api::program_info, program, PROGRAM_BINARY_SIZES);
            let sizes = sizes.as_chunks().0.iter().copied().map(usize::from_ne_bytes);
            let starts = array(value.cast::<*const u8>(), size / size_of::<usize>());
            for (&start, size) in starts.iter().zip(sizes) {
                let units = units(program);
                objects().binaries.insert(hash(array(start, size)), units);
            }
        }
        status
    };
    // A build may call back into the application before it returns, so its options are noted first.
    fn build_program(program: Handle, count: u32, devices: Opaque, options: Text, notify: Opaque, data: Opaque) -> Status = |forward| {
        set_options(program, string(options), Vec::new());
        announce(program, array(devices.cast(), count as usize));
        forward()
    };
    fn compile_program(program: Handle, count: u32, devices: Opaque, options: Text, header_count: u32, headers: *const Handle, names: *const Text, notify: Opaque, data: Opaque) -> Status = |forward| {
        let headers = array(names, header_count as usize).iter().zip(array(headers, header_count as usize));
        let headers = headers.filter_map(|(&name, &header)| Some((string(name), units(header).first()?.source.clone())));
        set_options(program, string(options), headers.collect());
        forward()
    };
    fn link_program(context: Handle, count: u32, devices: Opaque, options: Text, input_count: u32, inputs: *const Handle, notify: Opaque, data: Opaque, status: *mut Status) -> Handle = |forward| {
        let parts: Vec<_> = array(inputs, input_count as usize).iter().map(|&input| units(input).to_vec()).collect();
        let is_known = parts.iter().all(|units| !units.is_empty());
        remember(forward(), Arc::new(if is_known { parts.concat() } else { Vec::new() }), true)
    };
    fn create_kernel(program: Handle, name: Text, status: *mut Status) -> Handle = |forward| {
        new_kernel(forward(), program)
    };
    fn create_kernels(program: Handle, room: u32, kernels: *mut Handle, count: *mut u32) -> Status = |_| {
        let mut created = 0;
        let count = if count.is_null() { &raw mut created } else { count };
        let status = api::create_kernels(program, room, kernels, count);
        if status == SUCCESS {
            for &kernel in array(kernels, room.min(*count) as usize) {
                new_kernel(kernel, program);
            }
        }
        status
    };
    fn clone_kernel(kernel: Handle, status: *mut Status) -> Handle = |forward| {
        let clone = forward();
        let original = objects().kernels.get(&kernel).cloned();
        objects().kernels.insert(clone, original.unwrap_or_default());
        clone
    };
    fn set_argument(kernel: Handle, index: u32, size: usize, value: *const u8) -> Status = |forward| {
        note_argument(forward(), kernel, index, size, || (!value.is_null()).then(|| array(value, size).to_vec()))
    };
    fn set_svm_argument(kernel: Handle, index: u32, address: usize) -> Status = |forward| {
        note_argument(forward(), kernel, index, size_of::<usize>(), || Some(address.to_ne_bytes().into()))
    };
}

/// # Safety
/// The device must be null or valid.
pub unsafe fn describe(units: Arc<Vec<Unit>>, device: Handle) -> Build {
    // SAFETY: the caller vouches for the device.
    let [device_version, device_extensions] = unsafe {
        [DEVICE_VERSION, DEVICE_EXTENSIONS].map(|name| api::text(api::device_info, device, name))
    };
    Build {
        units,
        device_version,
        device_extensions,
    }
}

/// Tells the command of a build for the first of `devices`, or of the program's if there are none.
///
/// # Safety
/// The handles must be null or valid.
unsafe fn announce(program: Handle, devices: &[Handle]) {
    let units = units(program);
    if units.is_empty() {
        return;
    }
    let device = devices.first().copied().or_else(|| {
        // SAFETY: the caller vouches for the program.
        let all = unsafe { api::bytes(api::program_info, program, PROGRAM_DEVICES) };
        all.first_chunk().copied().map(Handle::from_ne_bytes)
    });
    if let Some(device) = device {
        // SAFETY: the caller or the driver vouches for the device.
        let program = unsafe { describe(units, device) };
        command::send(&Message::Building { program });
    }
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn string(text: Text) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the string.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

fn hash(binary: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(binary)
}

fn remember(program: Handle, units: Arc<Vec<Unit>>, is_binary: bool) -> Handle {
    objects()
        .programs
        .insert(program, Program { units, is_binary });
    program
}

fn units(program: Handle) -> Arc<Vec<Unit>> {
    objects()
        .programs
        .get(&program)
        .map(|program| program.units.clone())
        .unwrap_or_default()
}

fn set_options(program: Handle, options: String, headers: Vec<(String, String)>) {
    let directory = std::env::current_dir()
        .unwrap_or_default()
        .into_os_string()
        .into_vec();
    if let Some(program) = objects()
        .programs
        .get_mut(&program)
        .filter(|program| !program.is_binary)
        && let [unit] = &mut Arc::make_mut(&mut program.units)[..]
    {
        (unit.options, unit.directory, unit.headers) = (options, directory, headers);
    }
}

fn new_kernel(kernel: Handle, program: Handle) -> Handle {
    let units = units(program);
    objects().kernels.insert(
        kernel,
        Kernel {
            units,
            ..Kernel::default()
        },
    );
    kernel
}

fn note_argument(
    status: Status,
    kernel: Handle,
    index: u32,
    size: usize,
    value: impl FnOnce() -> Option<Vec<u8>>,
) -> Status {
    if status == SUCCESS
        && let Some(kernel) = objects().kernels.get_mut(&kernel)
    {
        kernel.arguments.insert(
            index,
            Argument {
                size: size as u64,
                value: value(),
                memory: None,
            },
        );
    }
    status
}
