//! OpenCL: a context and one in-order queue.

mod api;
pub(crate) mod discover;
mod kernels;
mod suitability;
mod transfers;

use parking_lot::Mutex;

use self::api::{Answer, Api, NULL, Object, call, cl, create};
use super::{Driver, Handle, Kernels, Queue, Transfers};
use crate::{Error, Result};

const BLOCKING: u32 = 1;

struct OpenCl {
    api: &'static Api,
    context: Handle,
    device: Handle,
    queue: Handle,
    /// One for each [`super::Direction`].
    copy_queues: Mutex<[Option<Handle>; 2]>,
    options: String,
    nvidia: bool,
    max_group_size: usize,
    local_memory_bytes: u64,
}

impl Driver for OpenCl {
    fn queue(&self) -> Queue {
        Queue::OpenCl {
            context: self.context,
            device: self.device,
            queue: self.queue,
        }
    }

    fn alloc(&self, bytes: usize) -> Result<Handle> {
        let context = self.context as Object;
        // SAFETY: the context is live.
        let memory = unsafe {
            create!(
                self.api,
                clCreateBuffer(context, cl::MEM_READ_WRITE, bytes, NULL)
            )?
        };
        // Drivers allocate at first use, which would fail in the middle of a plan.
        let touched = self.fill(memory as Handle, 1, &[0]);
        touched
            .map(|()| memory as Handle)
            .inspect_err(|_| self.free(memory as Handle))
    }

    fn free(&self, memory: Handle) {
        // The driver frees memory only when the work enqueued on it ends. Without this wait, it
        // could hold more than the pool has counted.
        if self.sync().is_ok() {
            self.disown(memory);
        }
    }

    fn adopt(&self, memory: Handle, bytes: usize) -> Result<()> {
        let ask = |key| Answer::about(memory as Object, self.api.clGetMemObjectInfo, key).number();
        if memory == 0 || ask(cl::MEM_CONTEXT) != self.context {
            let rule = "an adopted buffer must belong to the device's context";
            return Err(Error::Invalid(rule.into()));
        }
        let size = ask(cl::MEM_SIZE);
        if size < bytes as u64 {
            return Err(Error::Invalid(format!(
                "the adopted buffer has {size} bytes, and its shape needs {bytes}"
            )));
        }
        // SAFETY: the buffer is live.
        unsafe { call!(self.api, clRetainMemObject(memory as Object)) }
    }

    fn disown(&self, memory: Handle) {
        // SAFETY: we hold a reference, and enqueued work holds its own.
        unsafe { (self.api.clReleaseMemObject)(memory as Object) };
    }

    fn write(&self, memory: Handle, offset: usize, data: &[u8]) -> Result<()> {
        let (api, queue, to) = (self.api, self.queue as Object, memory as Object);
        let (len, from) = (data.len(), data.as_ptr());
        // SAFETY: both ranges are valid, and the call blocks.
        unsafe {
            call!(
                api,
                clEnqueueWriteBuffer(queue, to, BLOCKING, offset, len, from, 0, NULL, NULL)
            )
        }
    }

    fn read(&self, memory: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        let (api, queue, from) = (self.api, self.queue as Object, memory as Object);
        let (len, to) = (data.len(), data.as_mut_ptr());
        // SAFETY: both ranges are valid, and the call blocks.
        unsafe {
            call!(
                api,
                clEnqueueReadBuffer(queue, from, BLOCKING, offset, len, to, 0, NULL, NULL)
            )
        }
    }

    fn fill(&self, memory: Handle, bytes: usize, pattern: &[u8]) -> Result<()> {
        let (api, queue, to) = (self.api, self.queue as Object, memory as Object);
        let (len, from) = (pattern.len(), pattern.as_ptr());
        // SAFETY: the range is valid, and the driver copies the pattern.
        unsafe {
            call!(
                api,
                clEnqueueFillBuffer(queue, to, from, len, 0, bytes, 0, NULL, NULL)
            )
        }
    }

    fn copy(&self, to: Handle, from: Handle, bytes: usize) -> Result<()> {
        let (api, queue) = (self.api, self.queue as Object);
        let (to, from) = (to as Object, from as Object);
        // SAFETY: both ranges are valid.
        unsafe {
            call!(
                api,
                clEnqueueCopyBuffer(queue, from, to, 0, 0, bytes, 0, NULL, NULL)
            )
        }
    }

    fn sync(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(self.api, clFinish(self.queue as Object)) }
    }

    fn transfers(&self) -> &dyn Transfers {
        self
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self)
    }
}
