//! Turns the marks that calls leave in their queues into times.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use vcl_runtime::Mark;

use super::steps::Step;
use super::timings::{Preparation, Timings};
use crate::{Device, Error, Result};

/// The host runs this many marks ahead of a device before it waits for the oldest.
const MAX_PENDING: usize = 4096;

/// A point in a queue, and the step that starts there.
type Point = (Option<Arc<Step>>, Arc<Mark>);

/// What has been seen of one device.
struct Queue {
    device: Device,
    /// The points whose steps have not been timed yet.
    pending: VecDeque<Point>,
    /// When the device reached the first of them.
    reached: Instant,
}

pub(super) struct Recorder {
    queues: Vec<Queue>,
    timings: Timings,
    failure: Option<Error>,
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            queues: Vec::new(),
            timings: Timings::default(),
            failure: None,
        }
    }

    pub fn prepared(&mut self, line: Option<(&'static str, u32)>, start: Instant, taken: Duration) {
        self.timings
            .add_preparation(Preparation { line, start, taken });
    }

    /// Notes that the step before ends at a mark, and which one starts there.
    pub fn reached(&mut self, device: &Device, step: Option<Arc<Step>>, mark: Arc<Mark>) {
        let known = self.queues.iter().position(|queue| queue.device == *device);
        let queue = known.unwrap_or_else(|| {
            self.queues.push(Queue {
                device: device.clone(),
                pending: VecDeque::new(),
                reached: mark.made,
            });
            self.queues.len() - 1
        });
        let is_end = step.is_none();
        self.queues[queue].pending.push_back((step, mark));
        // Anywhere else, an idle device would count this work as a step's.
        if is_end {
            self.settle(queue, MAX_PENDING);
        }
    }

    /// Times the oldest steps of a queue, until so many points are left.
    fn settle(&mut self, queue: usize, left: usize) {
        let Queue {
            pending, reached, ..
        } = &mut self.queues[queue];
        while pending.len() > left
            && let Some((step, start)) = pending.pop_front()
        {
            let end = &pending[0].1;
            let taken = end.since(&start).unwrap_or_else(|error| {
                self.failure.get_or_insert(error.into());
                Duration::ZERO
            });
            if let Some(step) = step {
                self.timings.add_run(step, *reached, taken);
            }
            // A device's clock gives only differences, but it reaches no mark before the host makes it.
            *reached = (*reached + taken).max(end.made);
        }
    }

    pub fn finish(mut self) -> Result<Timings> {
        (0..self.queues.len()).for_each(|queue| self.settle(queue, 1));
        self.failure.map_or(Ok(self.timings), Err)
    }
}
