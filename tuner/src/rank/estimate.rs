//! The analytic estimate of a candidate's time.

use super::{Subject, cpu, gpu};
use crate::{Machine, Problem};

/// What a candidate's time is made of, in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Estimate {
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

impl Estimate {
    /// Estimates from the subject's tiers.
    pub(super) fn of(subject: Subject<'_>) -> Self {
        if subject.machine.cpu {
            cpu::estimate(subject)
        } else {
            gpu::estimate(subject)
        }
    }

    /// The whole time. Memory, waiting and issuing overlap, though not perfectly, so they
    /// combine as a norm that is somewhat above the greatest. So do the host and the device.
    pub fn total(&self) -> f64 {
        let overlapping = [self.memory, self.latency, self.issue + self.spills];
        let squares: f64 = overlapping.iter().map(|time| time * time).sum();
        let device = squares.sqrt() + self.exposed + self.launches;
        (device.powi(6) + self.host.powi(6)).powf(1.0 / 6.0)
    }

    /// For each part: its name, its time here and in `other`, and the logarithm of the factor
    /// by which this total would grow if it had the other's.
    pub(crate) fn savings(&self, other: &Self) -> [(&'static str, [f64; 2], f64); 7] {
        let (ours, theirs) = (self.terms(), other.terms());
        std::array::from_fn(|part| {
            let mut times = ours.map(|(_, time)| time);
            times[part] = theirs[part].1;
            let [memory, latency, issue, spills, exposed, launches, host] = times;
            let swapped = Self {
                memory,
                latency,
                issue,
                spills,
                exposed,
                launches,
                host,
            };
            let (name, time) = ours[part];
            (
                name,
                [time, times[part]],
                (swapped.total() / self.total()).ln(),
            )
        })
    }

    /// The parts by name.
    pub fn terms(&self) -> [(&'static str, f64); 7] {
        [
            ("estimate.memory", self.memory),
            ("estimate.latency", self.latency),
            ("estimate.issue", self.issue),
            ("estimate.spills", self.spills),
            ("estimate.exposed", self.exposed),
            ("estimate.launches", self.launches),
            ("estimate.host", self.host),
        ]
    }
}

/// The machine's peak of arithmetic on a problem's type, in operations a microsecond, for an
/// engine numbered as in [`crate::Derived::engine`].
pub(crate) fn peak_flops(machine: &Machine, problem: &Problem, engine: u8) -> f64 {
    let multiply_adds = match (engine, problem.elem_bytes) {
        (_, bytes) if machine.cpu => 2.0 * machine.vector_bytes / f64::from(bytes.max(4)),
        (0, 8) => 64.0,
        (0, _) => 128.0,
        (_, 8) => 128.0,
        (1, bytes) => 2560.0 / f64::from(bytes),
        (_, bytes) => 4096.0 / f64::from(bytes),
    };
    2.0 * multiply_adds * machine.units * machine.cycles_per_microsecond()
}

/// The microseconds that a problem's bytes or its arithmetic take, whichever is more.
pub fn roofline(machine: &Machine, problem: &Problem, engine: u8) -> f64 {
    let memory = problem.bytes / machine.bytes_per_microsecond();
    memory.max(problem.flops / peak_flops(machine, problem, engine))
}
