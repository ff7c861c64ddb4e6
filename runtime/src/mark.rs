//! Points in a device's queue, whose times can be asked for later.

use std::time::{Duration, Instant};

use crate::driver::Handle;
use crate::{Device, Result};

/// The moment at which a device ends all that was enqueued before it.
#[derive(Debug)]
pub struct Mark {
    device: Device,
    /// When the host made it. The device reaches it no sooner.
    pub made: Instant,
    /// With none, the host waited for the device first.
    event: Option<Handle>,
}

impl Mark {
    /// Enqueues a reading of the device's clock, or waits for a device that has none.
    pub(crate) fn now(device: &Device) -> Result<Self> {
        let event = match device.driver().events() {
            Some(events) => Some(device.call(|_| events.record())?),
            None => device.sync().map(|()| None)?,
        };
        Ok(Self {
            device: device.clone(),
            made: Instant::now(),
            event,
        })
    }

    /// Waits for it, and gives the time since another mark of its device; zero if that is later.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        assert!(
            self.device == earlier.device,
            "the marks are of two devices"
        );
        match (self.device.driver().events(), earlier.event.zip(self.event)) {
            (Some(events), Some((start, end))) => self.device.call(|_| events.between(start, end)),
            _ => Ok(self.made.saturating_duration_since(earlier.made)),
        }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        if let Some((events, event)) = self.device.driver().events().zip(self.event) {
            events.destroy(event);
        }
    }
}
