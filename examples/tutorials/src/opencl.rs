//! Your own OpenCL kernels, context and buffers, through the crate `opencl3`.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use anyhow::{Result, anyhow, bail};
use opencl3::command_queue::{CommandQueue, enqueue_nd_range_kernel};
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use opencl3::program::Program;
use vcl::{Device, RawQueue, Vector, assert_close, vcl};

const SOURCE: &str =
    "kernel void square(global float *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }";

/// OpenCL's context, device and queue behind one of vcl's devices.
fn objects(device: &Device) -> Result<[*mut c_void; 3]> {
    match device.with_raw(|raw| raw)? {
        RawQueue::OpenCl {
            context,
            device,
            queue,
            ..
        } => Ok([context, device, queue]),
        _ => bail!("{device} is not an OpenCL device"),
    }
}

/// Enqueues the kernel above on a whole vector, in order with the statements on its device.
fn square(context: &Context, x: &mut Vector<f32>) -> Result<()> {
    let program =
        Program::create_and_build_from_source(context, SOURCE, "").map_err(|log| anyhow!(log))?;
    let (kernel, [.., queue], len) = (
        Kernel::create(&program, "square")?,
        objects(x.device())?,
        x.len(),
    );
    // SAFETY: the kernel takes one buffer, and has a lane for each of its elements.
    let event = unsafe {
        kernel.set_arg(0, &x.raw_mut().memory())?;
        enqueue_nd_range_kernel(
            queue,
            kernel.get(),
            1,
            null_mut(),
            &len,
            null_mut(),
            0,
            null_mut(),
        )
    };
    drop(opencl3::event::Event::new(
        event.map_err(opencl3::error_codes::ClError)?,
    ));
    Ok(())
}

pub fn custom_kernels(device: &Device) -> Result<()> {
    let [context, id, _] = objects(device)?;
    // The context is vcl's, so it must not be released.
    let context = ManuallyDrop::new(Context::wrap_cl_context(
        context,
        &opencl3::device::Device::new(id),
    ));
    let mut x = Vector::linspace(device, 0.0, 2.0, 3)?;
    vcl!(x += 1)?;
    square(&context, &mut x)?;
    assert_close!(vcl!(sum(x))?, 14.0);
    Ok(())
}

pub fn custom_context(device: &Device) -> Result<()> {
    let context = Context::from_device(&opencl3::device::Device::new(objects(device)?[1]))?;
    let (queue, mut values) = (
        CommandQueue::create_default(&context, 0)?,
        [0.0f32, 1.0, 2.0],
    );
    // SAFETY: the queue is live, and the buffer copies the three values and outlives the vector.
    let (_buffer, mut x) = unsafe {
        let buffer = Buffer::<f32>::create(
            &context,
            CL_MEM_COPY_HOST_PTR,
            3,
            values.as_mut_ptr().cast(),
        )?;
        let x = Vector::<f32>::from_raw(&Device::adopt_opencl(queue.get())?, buffer.get(), 3)?;
        (buffer, x)
    };
    vcl!(x += 1)?;
    square(&context, &mut x)?;
    assert_close!(x, [1.0, 4.0, 9.0]);
    Ok(())
}
