//! Vectors and matrices over memory that the user allocated.

use std::ffi::c_void;

use vcl_generator::View;
use vcl_runtime::Handle;

use crate::array::{Array, dense_bytes};
use crate::{Device, Layout, Matrix, Result, Stored, Vector};

/// # Safety
/// As for [`Vector::from_raw`].
unsafe fn adopt(device: &Device, memory: *mut c_void, view: View) -> Result<Array> {
    let bytes = dense_bytes(&view)?;
    Ok(Array {
        sparse: None,
        // SAFETY: the caller's promise.
        buffer: unsafe { device.runtime().adopt_buffer(memory as Handle, bytes) }?,
        device: device.clone(),
        view,
    })
}

impl<T: Stored> Vector<T> {
    /// A vector over your memory, which is neither copied nor freed: a `CUdeviceptr` aligned to
    /// 16 bytes, a `cl_mem`, which is retained, or a host pointer aligned to 8 bytes.
    ///
    /// # Safety
    /// The memory must belong to the device's context, hold `len` valid elements, and overlap no
    /// other operand. It must outlive the vector, the programs made from it and the work
    /// enqueued on it, and be used meanwhile only in order with the device's queue.
    pub unsafe fn from_raw(device: &Device, memory: *mut c_void, len: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { adopt(device, memory, Self::whole(len)) }.map(Self::owning)
    }
}

impl<T: Stored> Matrix<T> {
    /// A matrix over your memory. For padded rows or columns, adopt the padding too and take a
    /// view.
    ///
    /// # Safety
    /// As for [`Vector::from_raw`], with `rows * cols` elements.
    pub unsafe fn from_raw(
        device: &Device,
        memory: *mut c_void,
        rows: usize,
        cols: usize,
        layout: Layout,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { adopt(device, memory, Self::whole(rows, cols, layout)) }.map(Self::owning)
    }
}
