//! Page-locked memory, and a stream for the copies in each direction.

use std::ffi::c_void;
use std::ptr;

use super::Cuda;
use super::api::{EVENT_DISABLE_TIMING, HOST_ALLOC_PORTABLE, Object, STREAM_NON_BLOCKING, call};
use crate::Result;
use crate::driver::{Direction, Events, Handle, Move, Pages, Transfers};

impl Cuda {
    /// Made when it is first needed. The context is current.
    fn copy_stream(&self, direction: Direction) -> Result<Handle> {
        let known = &mut self.copy_streams.lock()[direction as usize];
        if let Some(stream) = *known {
            return Ok(stream);
        }
        let mut stream = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, cuStreamCreate(&mut stream, STREAM_NON_BLOCKING))? };
        Ok(*known.insert(stream as Handle))
    }
}

impl Transfers for Cuda {
    fn pin(&self, bytes: usize) -> Result<Pages> {
        let (_current, mut start) = (self.context.enter()?, ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe {
            call!(
                self.api,
                cuMemHostAlloc(&mut start, bytes, HOST_ALLOC_PORTABLE)
            )?
        };
        Ok(Pages {
            address: start as usize,
            handle: 0,
        })
    }

    fn unpin(&self, pages: Pages) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the memory is ours, and no copy uses it.
            unsafe { (self.api.cuMemFreeHost)(pages.address as *mut c_void) };
        }
    }

    fn follow(&self, direction: Direction) -> Result<()> {
        let _current = self.context.enter()?;
        let stream = self.copy_stream(direction)? as Object;
        let enqueued = self.event_on(self.stream, EVENT_DISABLE_TIMING)?;
        // SAFETY: the stream and the event are live.
        let ordered = unsafe { call!(self.api, cuStreamWaitEvent(stream, enqueued as Object, 0)) };
        self.destroy(enqueued);
        ordered
    }

    fn start(&self, copy: Move) -> Result<Handle> {
        let (_current, api) = (self.context.enter()?, self.api);
        let stream = self.copy_stream(copy.direction)? as Object;
        let (device, host) = (
            copy.memory + copy.offset as u64,
            copy.address as *mut c_void,
        );
        // SAFETY: the stream is live, and the caller keeps both ranges valid.
        unsafe {
            match copy.direction {
                Direction::ToDevice => {
                    call!(api, cuMemcpyHtoDAsync_v2(device, host, copy.bytes, stream))?
                }
                Direction::ToHost => {
                    call!(api, cuMemcpyDtoHAsync_v2(host, device, copy.bytes, stream))?
                }
            }
            // With no event to wait for, the copy must end before its memory does.
            self.event_on(stream as Handle, EVENT_DISABLE_TIMING)
                .inspect_err(|_| _ = (api.cuStreamSynchronize)(stream))
        }
    }

    fn finish(&self, copy: Handle) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event is live.
        let finished = unsafe { call!(self.api, cuEventSynchronize(copy as Object)) };
        self.destroy(copy);
        finished
    }
}
