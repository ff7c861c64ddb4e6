//! CUDA's events, which order streams and read the device's clock.

use std::ptr;
use std::time::Duration;

use super::Cuda;
use super::api::{Object, call};
use crate::Result;
use crate::driver::{Events, Handle};

impl Cuda {
    /// A new event, recorded on a stream. The context is current.
    pub(super) fn event_on(&self, stream: Handle, flags: u32) -> Result<Handle> {
        let mut event = ptr::null_mut();
        // SAFETY: the stream is live, and the pointer is to a local.
        unsafe {
            call!(self.api, cuEventCreate(&mut event, flags))?;
            call!(self.api, cuEventRecord(event, stream as Object))
                .inspect_err(|_| self.destroy(event as Handle))?;
        }
        Ok(event as Handle)
    }
}

impl Events for Cuda {
    fn record(&self) -> Result<Handle> {
        let _current = self.context.enter()?;
        self.event_on(self.stream, 0)
    }

    fn between(&self, start: Handle, end: Handle) -> Result<Duration> {
        let (_current, mut milliseconds) = (self.context.enter()?, 0.0);
        let [start, end] = [start, end].map(|event| event as Object);
        // SAFETY: the events are live, and the pointer is to a local.
        unsafe {
            call!(self.api, cuEventSynchronize(end))?;
            call!(self.api, cuEventSynchronize(start))?;
            call!(self.api, cuEventElapsedTime(&mut milliseconds, start, end))?;
        }
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn destroy(&self, event: Handle) {
        // SAFETY: the event is ours, and the driver keeps it for those who wait for it.
        unsafe { (self.api.cuEventDestroy_v2)(event as Object) };
    }
}
