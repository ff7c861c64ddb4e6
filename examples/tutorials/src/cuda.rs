//! Your own CUDA kernels and memory. Any crate for NVIDIA's driver serves; this calls it directly.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use anyhow::{Result, bail, ensure};
use libloading::Library;
use vcl::{Device, RawQueue, SparseMatrix, Stored, Vector, assert_close, vcl};

type Object = *mut c_void;

/// Each thread squares one element.
const SQUARE: &CStr = c".version 7.0
.target sm_50
.address_size 64
.visible .entry square(.param .u64 x) {
    .reg .u32 i; .reg .u64 start, at; .reg .f32 value;
    ld.param.u64 start, [x];
    mov.u32 i, %tid.x;
    mad.wide.u32 at, i, 4, start;
    ld.f32 value, [at];
    mul.f32 value, value, value;
    st.f32 [at], value;
    ret;
}";

/// Calls a function of the driver, whose arguments are given with their types.
macro_rules! driver {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        let library = Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })?;
        let function = library.get::<unsafe extern "system" fn($($type),*) -> u32>(stringify!($name).as_bytes())?;
        let status = function($($argument),*);
        ensure!(status == 0, "{} failed with {status}", stringify!($name));
    }};
}

pub fn custom_kernel(device: &Device) -> Result<()> {
    let mut x = Vector::linspace(device, 0.0f32, 2.0, 3)?;
    vcl!(x += 1)?;
    device.with_raw(|raw| {
        let RawQueue::Cuda { stream, .. } = raw else {
            bail!("{device} is not a CUDA device");
        };
        let (mut module, mut square, mut start) = (null_mut(), null_mut(), x.raw_mut().memory());
        let mut arguments = [(&raw mut start).cast::<c_void>()];
        // SAFETY: the context is current, the types are those of `cuda.h`, and there is a thread for each element.
        unsafe {
            driver!(cuModuleLoadData(&mut module => *mut Object, SQUARE.as_ptr() => *const c_char));
            driver!(cuModuleGetFunction(&mut square => *mut Object, module => Object, c"square".as_ptr() => *const c_char));
            driver!(cuLaunchKernel(
                square => Object, 1 => u32, 1 => u32, 1 => u32, 3 => u32, 1 => u32, 1 => u32, 0 => u32,
                stream => Object, arguments.as_mut_ptr() => *mut Object, null_mut() => *mut Object
            ));
        }
        Ok(())
    })??;
    assert_close!(vcl!(sum(x))?, 14.0);
    Ok(())
}

/// A vector over memory that the driver has allocated and filled. The memory lasts until the process ends.
fn wrapped<T: Stored>(device: &Device, elements: &[T]) -> Result<Vector<T>> {
    device.with_raw(|_| {
        let (mut memory, bytes) = (null_mut(), size_of_val(elements));
        // SAFETY: the context is current, the types are those of `cuda.h`, and the copy has ended before vcl reads it.
        unsafe {
            driver!(cuMemAlloc_v2(&mut memory => *mut Object, bytes => usize));
            driver!(cuMemcpyHtoD_v2(memory => Object, elements.as_ptr() => *const T, bytes => usize));
            driver!(cuCtxSynchronize());
            Ok(Vector::from_raw(device, memory, elements.len())?)
        }
    })?
}

pub fn wrap_buffer(device: &Device) -> Result<()> {
    let (mut x, y) = (
        wrapped(device, &[1.0f32, 2.0])?,
        wrapped(device, &[10.0, 20.0])?,
    );
    vcl!(x += y)?;
    assert_close!(x, [11.0, 22.0]);
    Ok(())
}

/// The matrix copies the three arrays, into the format that suits it.
pub fn wrap_csr(device: &Device) -> Result<()> {
    let (starts, columns) = (
        wrapped(device, &[0u32, 2, 3])?,
        wrapped(device, &[0u32, 1, 1])?,
    );
    let S = SparseMatrix::from_device_csr(
        2,
        2,
        &starts,
        &columns,
        &wrapped(device, &[1.0f32, 2.0, 3.0])?,
    )?;
    let x = wrapped(device, &[10.0, 1.0])?;
    assert_close!(vcl!(S * x)?, [12.0, 3.0]);
    Ok(())
}
