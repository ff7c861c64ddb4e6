//! Enqueues the trips of a loop, and learns when it has stopped.
//!
//! Its kernels test its flag themselves, so the host may enqueue trips past a `break`, and looks
//! at the flag only now and then.

use crate::device::MAX_BACKLOG;
use crate::driver::Handle;
use crate::{Backend, Device, Error, Result};

/// Trips before the first look at a flag. The interval then doubles up to the second figure, so
/// that neither the waits nor the empty trips come to much of a loop's time.
const POLLED_TRIPS: [u64; 2] = [4, 32];

/// A graph holds every trip, since nothing can be read while it is recorded.
const MAX_RECORDED_LAUNCHES: u64 = 1 << 18;

impl Device {
    /// Calls `trip`, which makes this many launches, until one of the masks at `flags` holds.
    /// The caller holds the device's lock.
    pub(crate) fn repeat(
        &self,
        trips: u64,
        launches: u64,
        flags: &[Handle],
        mut trip: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        if self
            .driver()
            .graphs()
            .is_some_and(|graphs| graphs.is_recording())
        {
            if trips.saturating_mul(launches) > MAX_RECORDED_LAUNCHES {
                return Err(Error::Invalid(format!(
                    "a loop that is recorded as a graph can make {MAX_RECORDED_LAUNCHES} launches at most"
                )));
            }
            return (0..trips).try_for_each(|_| trip());
        }
        let [mut interval, longest] = match (self.info().backend, flags) {
            (Backend::Host, _) => [1, 1],
            (Backend::OpenCl, []) => [(MAX_BACKLOG as u64).div_ceil(launches.max(1)); 2],
            (_, []) => [u64::MAX; 2],
            _ => POLLED_TRIPS,
        };
        let mut left = trips;
        while left > interval {
            (0..interval).try_for_each(|_| trip())?;
            if self.has_stopped(flags)? {
                return Ok(());
            }
            (left, interval) = (left - interval, longest.min(2 * interval));
        }
        (0..left).try_for_each(|_| trip())
    }

    /// Waits for the queue, and says whether any flag holds.
    fn has_stopped(&self, flags: &[Handle]) -> Result<bool> {
        self.wait(|driver| {
            let mut mask = [0];
            for &flag in flags {
                driver.read(flag, 0, &mut mask)?;
                if mask != [0] {
                    return Ok(true);
                }
            }
            if flags.is_empty() {
                driver.sync()?;
            }
            Ok(false)
        })
    }
}
