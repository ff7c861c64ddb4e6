//! Recording what is enqueued, in order to time it or replay it.

use std::time::{Duration, Instant};

use crate::driver::{Graphs, Handle};
use crate::{Device, Error, Mark, Result};

/// Recorded work. It does not keep its memory or its kernels alive.
#[derive(Debug)]
pub(crate) struct Graph {
    device: Device,
    handle: Handle,
}

impl Graph {
    /// Records `body`. The device must have graphs, and be undisturbed.
    pub fn record<E: From<Error>>(
        device: &Device,
        mut body: impl FnMut() -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut outcome = Ok(());
        let handle = device.call(|_| graphs(device).record(&mut || outcome = body()));
        let graph = handle.map(|handle| Self {
            device: device.clone(),
            handle,
        });
        outcome?;
        Ok(graph?)
    }

    /// The device's time for each of `samples` replays. The device must be undisturbed.
    fn time(&self, samples: usize) -> Result<Vec<Duration>> {
        let device = &self.device;
        // The untimed first replay uploads the graph, and lets the host run ahead of the device.
        let replay = |_| {
            device.call(|_| graphs(device).replay(self.handle))?;
            Mark::now(device)
        };
        let marks = (0..=samples).map(replay).collect::<Result<Vec<_>>>()?;
        device.call(|driver| driver.sync())?;
        marks
            .windows(2)
            .map(|pair| pair[1].since(&pair[0]))
            .collect()
    }

    /// Enqueues the work, unless the queue is being recorded again, and says whether it did.
    pub fn replay(&self) -> Result<bool> {
        let graphs = graphs(&self.device);
        self.device.enqueue(|_| {
            if graphs.is_recording() {
                return Ok(false);
            }
            graphs.replay(self.handle).map(|()| true)
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        graphs(&self.device).destroy(self.handle);
    }
}

fn graphs(device: &Device) -> &'static dyn Graphs {
    device.driver().graphs().expect("the device has graphs")
}

impl Device {
    /// Whether this thread may wait for it: it is neither held here nor being recorded.
    pub fn can_wait(&self) -> bool {
        !self.is_held_here() && self.wait(|_| Ok(!self.is_recording())).unwrap_or(false)
    }

    /// Whether its queue is being recorded, by us or by its owner.
    pub(crate) fn is_recording(&self) -> bool {
        self.driver().graphs().is_some_and(Graphs::is_recording)
    }

    /// Times what `batch` enqueues, `samples` times, after running it once untimed.
    ///
    /// On CUDA the batch is then recorded as a graph and replayed between events, which leaves
    /// out the host's time. It must not wait for the device, and other threads' work waits
    /// meanwhile. Elsewhere, and on CUDA's default stream, each sample is the wall-clock time to
    /// enqueue it and finish.
    pub fn time<E: From<Error>>(
        &self,
        samples: usize,
        mut batch: impl FnMut() -> Result<(), E>,
    ) -> Result<Vec<Duration>, E> {
        let _span = tracing::debug_span!("time", samples).entered();
        batch()?;
        self.sync()?;
        if self.driver().graphs().is_some() {
            return self.undisturbed(|| match Graph::record(self, batch) {
                Ok(graph) => graph.time(samples).map(Ok),
                Err(error) => Ok(Err(error)),
            })?;
        }
        let sample = |_| {
            let start = Instant::now();
            batch()?;
            self.sync()?;
            Ok(start.elapsed())
        };
        (0..samples).map(sample).collect()
    }
}
