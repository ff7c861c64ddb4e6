//! A user's own OpenCL calls beside ours.

use std::ffi::c_void;
use std::ptr::null_mut;

use libloading::{Library, Symbol};
use vcl::{Backend, Device, Error, Layout, Matrix, RawQueue, Vector, vcl};

use crate::support::compiling;

type Object = *mut c_void;
type CreateQueue = unsafe extern "system" fn(Object, Object, u64, *mut i32) -> Object;
type CreateBuffer = unsafe extern "system" fn(Object, u64, usize, Object, *mut i32) -> Object;
type Release = unsafe extern "system" fn(Object) -> i32;
type Fill = unsafe extern "system" fn(
    Object,
    Object,
    *const f32,
    usize,
    usize,
    usize,
    u32,
    Object,
    Object,
) -> i32;

const COPY_HOST_PTR: u64 = 1 << 5;

struct User(Library);

impl User {
    fn with_device() -> Option<(Self, &'static Device)> {
        let device = compiling().find(|device| device.backend() == Backend::OpenCl)?;
        let name = match std::env::consts::OS {
            "windows" => "OpenCL.dll",
            "macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
            _ => "libOpenCL.so.1",
        };
        // SAFETY: the loader is already in the process.
        let loader = unsafe { Library::new(name) };
        Some((Self(loader.unwrap()), device))
    }

    fn function<F>(&self, name: &str) -> Symbol<'_, F> {
        // SAFETY: the types above are those of OpenCL's header.
        unsafe { self.0.get(name.as_bytes()).unwrap() }
    }
}

#[test]
fn a_users_command_runs_between_our_statements() -> vcl::Result<()> {
    let Some((user, device)) = User::with_device() else {
        return Ok(());
    };
    let mut x = Vector::from_slice(device, &[1.0f32, 2.0, 3.0])?;
    vcl!(x = 2.0 * x)?;
    device.with_raw(|raw| {
        let RawQueue::OpenCl { queue, .. } = raw else {
            panic!("{raw:?}");
        };
        let mut tail = x.view_mut(2..)?;
        let (tail, fill) = (tail.raw_mut(), user.function::<Fill>("clEnqueueFillBuffer"));
        let (memory, offset, none) = (tail.memory(), 4 * tail.offset(), null_mut());
        // SAFETY: the range is the view's one element.
        let status = unsafe { fill(queue, memory, &7.0, 4, offset, 4, 0, none, none) };
        assert_eq!(status, 0);
        vcl!(x = 2.0 * x)
    })??;
    assert_eq!(x.to_vec()?, [4.0, 8.0, 14.0]);
    Ok(())
}

#[test]
fn a_users_queue_and_buffer_are_adopted() -> vcl::Result<()> {
    let Some((user, ours)) = User::with_device() else {
        return Ok(());
    };
    let RawQueue::OpenCl {
        context, device, ..
    } = ours.with_raw(|raw| raw)?
    else {
        panic!("not OpenCL");
    };
    let create_queue = user.function::<CreateQueue>("clCreateCommandQueue");
    let create_buffer = user.function::<CreateBuffer>("clCreateBuffer");
    let mut values = [1.0f32, 2.0, 3.0, 4.0];
    // SAFETY: the objects are live, and the matrix is the only operand over the buffer.
    let mut A = unsafe {
        let queue = create_queue(context, device, 0, &mut 0);
        let theirs = Device::adopt_opencl(queue)?;
        assert_eq!(Device::adopt_opencl(queue)?, theirs);
        assert_ne!(theirs, *ours);
        theirs.set_tuning(vcl::Tuning::Off);

        let memory = create_buffer(
            context,
            COPY_HOST_PTR,
            16,
            values.as_mut_ptr().cast(),
            &mut 0,
        );
        let short = Vector::<f32>::from_raw(&theirs, memory, 5);
        assert!(matches!(short, Err(Error::Unsupported(text)) if text.contains("16 bytes")));
        let A = Matrix::<f32>::from_raw(&theirs, memory, 2, 2, Layout::ColMajor)?;
        user.function::<Release>("clReleaseMemObject")(memory);
        user.function::<Release>("clReleaseCommandQueue")(queue);
        A
    };
    vcl!(A = 2.0 * A)?;
    assert_eq!(A.to_row_major()?, [2.0, 6.0, 4.0, 8.0]);
    Ok(())
}
