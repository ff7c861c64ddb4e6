//! Mapped host buffers, which drivers page-lock, and a queue for the copies in each direction.

use super::api::{NULL, Object, call, cl, create};
use super::{BLOCKING, OpenCl};
use crate::Result;
use crate::driver::{Direction, Handle, Move, Pages, Transfers};

impl OpenCl {
    /// Made when it is first needed.
    fn copy_queue(&self, direction: Direction) -> Result<Object> {
        let known = &mut self.copy_queues.lock()[direction as usize];
        if let Some(queue) = *known {
            return Ok(queue as Object);
        }
        let (context, device) = (self.context as Object, self.device as Object);
        // SAFETY: the context and the device are live.
        let queue = unsafe { create!(self.api, clCreateCommandQueue(context, device, 0))? };
        *known = Some(queue as Handle);
        Ok(queue)
    }
}

impl Transfers for OpenCl {
    fn pin(&self, bytes: usize) -> Result<Pages> {
        let (api, queue) = (self.api, self.copy_queue(Direction::ToDevice)?);
        let (flags, access) = (
            cl::MEM_READ_WRITE | cl::MEM_ALLOC_HOST_PTR,
            cl::MAP_READ_AND_WRITE,
        );
        // SAFETY: the objects are live, and the range is all of the buffer.
        unsafe {
            let memory = create!(
                api,
                clCreateBuffer(self.context as Object, flags, bytes, NULL)
            )?;
            let mapped = create!(
                api,
                clEnqueueMapBuffer(queue, memory, BLOCKING, access, 0, bytes, 0, NULL, NULL)
            )
            .inspect_err(|_| _ = (api.clReleaseMemObject)(memory))?;
            Ok(Pages {
                address: mapped as usize,
                handle: memory as Handle,
            })
        }
    }

    fn unpin(&self, pages: Pages) {
        let (api, memory) = (self.api, pages.handle as Object);
        if let Ok(queue) = self.copy_queue(Direction::ToDevice) {
            // SAFETY: the buffer is ours and is mapped there. The queue holds its own reference.
            unsafe {
                (api.clEnqueueUnmapMemObject)(
                    queue,
                    memory,
                    pages.address as Object,
                    0,
                    NULL,
                    NULL,
                );
                (api.clFlush)(queue);
                (api.clReleaseMemObject)(memory);
            }
        }
    }

    fn follow(&self, direction: Direction) -> Result<()> {
        let (api, own, queue) = (self.api, self.queue as Object, self.copy_queue(direction)?);
        let mut enqueued = NULL;
        let event = (&raw mut enqueued).cast();
        // SAFETY: the queues are live, and the event is a local. The second queue is in order too.
        unsafe {
            call!(api, clEnqueueMarkerWithWaitList(own, 0, NULL, event))?;
            let ordered = call!(api, clFlush(own))
                .and_then(|()| call!(api, clEnqueueMarkerWithWaitList(queue, 1, event, NULL)));
            (api.clReleaseEvent)(enqueued);
            ordered
        }
    }

    fn start(&self, copy: Move) -> Result<Handle> {
        let (api, queue, mut copied) = (self.api, self.copy_queue(copy.direction)?, NULL);
        let Move { offset, bytes, .. } = copy;
        let (memory, host, event) = (
            copy.memory as Object,
            copy.address as *mut u8,
            (&raw mut copied).cast(),
        );
        // SAFETY: the objects are live, the event is a local, and the caller keeps both ranges valid.
        unsafe {
            match copy.direction {
                Direction::ToDevice => call!(
                    api,
                    clEnqueueWriteBuffer(queue, memory, 0, offset, bytes, host, 0, NULL, event)
                )?,
                Direction::ToHost => call!(
                    api,
                    clEnqueueReadBuffer(queue, memory, 0, offset, bytes, host, 0, NULL, event)
                )?,
            }
            // A failure here shows again when the copy is waited for.
            (api.clFlush)(queue);
        }
        Ok(copied as Handle)
    }

    fn finish(&self, copy: Handle) -> Result<()> {
        let event = copy as Object;
        // SAFETY: the event is ours.
        unsafe {
            let finished = call!(self.api, clWaitForEvents(1, &event));
            (self.api.clReleaseEvent)(event);
            finished
        }
    }
}
