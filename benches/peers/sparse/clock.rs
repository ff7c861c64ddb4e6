//! Timing with few samples, since the suite has a thousand figures to take.

use std::time::{Duration, Instant};

use vcl::Device;

use crate::harness::median;

const BATCH_MICROSECONDS: f64 = 2000.0;
const MOST_CALLS: f64 = 100.0;
const SAMPLES: usize = 5;

/// The microseconds from the start of `call` until the device has finished its work.
pub fn once(device: &Device, call: impl FnOnce() -> vcl::Result<()>) -> vcl::Result<f64> {
    device.sync()?;
    let start = Instant::now();
    call()?;
    device.sync()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

/// The median microseconds of a call among back-to-back calls, as [`Device::time`] counts them.
pub fn repeated(device: &Device, call: impl Fn() -> vcl::Result<()>) -> vcl::Result<f64> {
    let calls = calls_in_batch(device, &call)?;
    let times = device.time(SAMPLES, || (0..calls as usize).try_for_each(|_| call()))?;
    Ok(median(times.iter().map(Duration::as_secs_f64).collect()) * 1e6 / calls)
}

/// The same by the wall clock, on any device.
pub fn repeated_by_wall(device: &Device, call: impl Fn() -> vcl::Result<()>) -> vcl::Result<f64> {
    let calls = calls_in_batch(device, &call)?;
    let batch = |_| once(device, || (0..calls as usize).try_for_each(|_| call()));
    Ok(median((0..SAMPLES).map(batch).collect::<vcl::Result<_>>()?) / calls)
}

fn calls_in_batch(device: &Device, call: impl Fn() -> vcl::Result<()>) -> vcl::Result<f64> {
    // The first call may have to prepare itself again, and would make the batch too short.
    call()?;
    Ok((BATCH_MICROSECONDS / once(device, call)?)
        .min(MOST_CALLS)
        .ceil())
}
