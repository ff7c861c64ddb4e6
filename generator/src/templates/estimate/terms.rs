//! The terms of an estimated time, and their total.

use super::constants::Constants;

/// What a variant's time is made of, in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// Moving its bytes at the bandwidth that its grid can draw.
    pub memory: f64,
    /// Waiting for loads, barriers and exchanges, one wave of groups after another.
    pub latency: f64,
    /// Issuing its instructions on the busiest unit.
    pub issue: f64,
    /// Storing and reloading what does not fit in registers.
    pub spills: f64,
    /// Waits that nothing overlaps, such as that for a last, partial wave.
    pub exposed: f64,
    /// Starting its kernels, and combining partial results.
    pub launches: f64,
    /// Enqueueing its kernels, which the host does while the device runs the call before.
    pub host: f64,
}

fn norm<const N: usize>(times: [f64; N], order: f64) -> f64 {
    let powers = times.iter().map(|time| time.powf(order));
    powers.sum::<f64>().powf(order.recip())
}

impl Estimate {
    /// The whole time. Memory, waiting and issuing overlap, though not perfectly, so they
    /// combine as a norm that is somewhat above the greatest. So do the host and the device.
    pub fn total(&self, constants: &Constants) -> f64 {
        let overlapping = [self.memory, self.latency, self.issue + self.spills];
        let device = norm(overlapping, constants.overlap.device) + self.exposed + self.launches;
        norm([device, self.host], constants.overlap.host)
    }

    /// The terms by name, open to change.
    pub fn terms_mut(&mut self) -> [(&'static str, &mut f64); 7] {
        [
            ("estimate.memory", &mut self.memory),
            ("estimate.latency", &mut self.latency),
            ("estimate.issue", &mut self.issue),
            ("estimate.spills", &mut self.spills),
            ("estimate.exposed", &mut self.exposed),
            ("estimate.launches", &mut self.launches),
            ("estimate.host", &mut self.host),
        ]
    }

    /// The terms by name.
    pub fn terms(mut self) -> [(&'static str, f64); 7] {
        self.terms_mut().map(|(name, time)| (name, *time))
    }
}
