//! The second stream, on which work that is not urgent runs aside.

use std::ptr;

use super::Cuda;
use super::api::{EVENT_DISABLE_TIMING, Object, STREAM_NON_BLOCKING, call};
use crate::Result;
use crate::driver::{Handle, SideQueue};

/// They last as long as the device's own stream.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub stream: Handle,
    event: Handle,
    /// The priority of kernels that go ahead of it. Its own, and that of any stream by default, is the least.
    pub urgent: i32,
}

impl Cuda {
    /// Made when it is first needed. The context is current, and the device's lock is held.
    pub(super) fn side(&self) -> Result<Side> {
        if let Some(&side) = self.side.get() {
            return Ok(side);
        }
        let (mut stream, mut event, mut urgent) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(self.api, cuStreamCreate(&mut stream, STREAM_NON_BLOCKING))?;
            call!(self.api, cuEventCreate(&mut event, EVENT_DISABLE_TIMING))?;
            call!(self.api, cuCtxGetStreamPriorityRange(&mut 0, &mut urgent))?;
        }
        Ok(*self.side.get_or_init(|| Side {
            stream: stream as Handle,
            event: event as Handle,
            urgent,
        }))
    }

    fn order(&self, first: Handle, then: Handle) -> Result<()> {
        let event = self.side()?.event as Object;
        // SAFETY: the streams and the event are live. A wait is for the event as it was last recorded.
        unsafe {
            call!(self.api, cuEventRecord(event, first as Object))?;
            call!(self.api, cuStreamWaitEvent(then as Object, event, 0))
        }
    }
}

impl SideQueue for Cuda {
    fn fork(&self) -> Result<()> {
        self.order(self.stream, self.side()?.stream)
    }

    fn join(&self) -> Result<()> {
        self.order(self.side()?.stream, self.stream)
    }
}
