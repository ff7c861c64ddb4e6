//! Sharing queues and memory with a user's own CUDA or OpenCL code.

use std::ffi::c_void;

use vcl_runtime::{Handle, Queue};

use crate::array::Part;
use crate::{Backend, Device, Result};

/// The driver's objects behind a [`Device`]. They are borrowed: do not release them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RawQueue {
    /// A CUDA device.
    #[non_exhaustive]
    Cuda {
        /// The `CUcontext`, which is the primary one unless it was adopted.
        context: *mut c_void,
        /// The `CUstream`, which is also a `cudaStream_t`.
        stream: *mut c_void,
    },
    /// An OpenCL device.
    #[non_exhaustive]
    OpenCl {
        /// The `cl_context`.
        context: *mut c_void,
        /// The `cl_device_id`.
        device: *mut c_void,
        /// The `cl_command_queue`, which is in order.
        queue: *mut c_void,
    },
    /// The host, where each statement is complete when it returns.
    Host,
}

/// Where the elements of a scalar, vector, matrix or tensor lie, for as long as it is borrowed.
///
/// Element `(i, j)` is `offset + i * strides[0] + j * strides[1]` elements into the memory.
/// A mask takes one byte, which must be 0 or 1.
#[derive(Clone, Copy)]
pub struct RawArray<'a>(Part<'a>);

impl<'a> RawArray<'a> {
    pub(crate) fn of(part: Part<'a>) -> Self {
        Self(part)
    }

    /// The whole allocation: a `CUdeviceptr`, a `cl_mem`, or a pointer on the host.
    pub fn memory(&self) -> *mut c_void {
        self.0.owner.buffer.handle() as *mut c_void
    }

    /// The position of the first element, in elements.
    pub fn offset(&self) -> usize {
        self.0.view.offset
    }

    /// The distance between rows and between columns, in elements. A vector has only the first.
    pub fn strides(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.0.view.strides[axis])
    }

    /// The distance between neighbours along each of its axes, in elements, however many it has.
    pub fn axis_strides(&self) -> Vec<usize> {
        self.0.view.axes().map(|(_, stride)| stride).collect()
    }

    /// The address of the first element. OpenCL has none.
    pub fn pointer(&self) -> Option<*mut c_void> {
        let bytes = self.offset() * self.0.view.elem.bytes();
        let addressable = self.0.owner.device.backend() != Backend::OpenCl;
        addressable.then(|| self.memory().wrapping_byte_add(bytes))
    }
}

impl std::fmt::Debug for RawArray<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.describe("RawArray", f)
    }
}

impl Device {
    /// Calls `body` with the device's stream or queue, and with its CUDA context current.
    ///
    /// What `body` enqueues there runs after the statements before it and before those after
    /// it, with no need to wait. It may run statements itself. Other threads that use the device
    /// wait until it returns, so it must not wait for them.
    pub fn with_raw<R>(&self, body: impl FnOnce(RawQueue) -> R) -> Result<R> {
        let queue = match self.runtime().queue() {
            Queue::Cuda { context, stream } => RawQueue::Cuda {
                context: context as _,
                stream: stream as _,
            },
            Queue::OpenCl {
                context,
                device,
                queue,
            } => RawQueue::OpenCl {
                context: context as _,
                device: device as _,
                queue: queue as _,
            },
            Queue::Host => RawQueue::Host,
        };
        Ok(self.runtime().exclusively(|| body(queue))?)
    }

    /// The device that enqueues on your `CUstream`, in your `CUcontext`. A null stream is the
    /// legacy default one. The per-thread default stream is refused, because it is another stream on
    /// each thread. Adopting the same pair again gives the same device.
    ///
    /// # Safety
    /// The stream must belong to the context, and both must stay alive until the process ends.
    pub unsafe fn adopt_cuda(context: *mut c_void, stream: *mut c_void) -> Result<Self> {
        let queue = Queue::Cuda {
            context: context as Handle,
            stream: stream as Handle,
        };
        // SAFETY: the caller's promise.
        Ok(Self::from_runtime(unsafe {
            vcl_runtime::Device::adopt(queue)
        }?))
    }

    /// The device that enqueues on your in-order `cl_command_queue`, which it retains until the
    /// process ends. Adopting the same queue again gives the same device.
    ///
    /// # Safety
    /// `queue` must be a live command queue.
    pub unsafe fn adopt_opencl(queue: *mut c_void) -> Result<Self> {
        let queue = Queue::OpenCl {
            context: 0,
            device: 0,
            queue: queue as Handle,
        };
        // SAFETY: the caller's promise.
        Ok(Self::from_runtime(unsafe {
            vcl_runtime::Device::adopt(queue)
        }?))
    }
}
