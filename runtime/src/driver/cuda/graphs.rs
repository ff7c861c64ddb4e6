//! CUDA graphs, and timing them between events.

use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::time::Duration;

use super::Cuda;
use super::api::{Api, CAPTURE_MODE_RELAXED, Object, call};
use crate::Result;
use crate::driver::{Driver, Graphs, Handle};

struct Event(&'static Api, Object);

impl Event {
    fn new(api: &'static Api) -> Result<Self> {
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, cuEventCreate(&mut event, 0))? };
        Ok(Self(api, event))
    }

    fn until(&self, end: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: the events are live, and the pointer is to a local.
        unsafe { call!(self.0, cuEventElapsedTime(&mut milliseconds, self.1, end.1))? };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { (self.0.cuEventDestroy_v2)(self.1) };
    }
}

impl Graphs for Cuda {
    fn record(&self, body: &mut dyn FnMut()) -> Result<Handle> {
        let (_current, api, stream) = (self.context.enter()?, self.api, self.stream());
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live. The relaxed mode lets any thread allocate meanwhile.
        unsafe { call!(api, cuStreamBeginCapture_v2(stream, CAPTURE_MODE_RELAXED))? };
        let outcome = panic::catch_unwind(AssertUnwindSafe(body));
        // SAFETY: the pointers are to locals, and the executable does not need the graph.
        let recorded = unsafe {
            call!(api, cuStreamEndCapture(stream, &mut graph)).and_then(|()| {
                let made = call!(api, cuGraphInstantiateWithFlags(&mut executable, graph, 0));
                (api.cuGraphDestroy)(graph);
                made.map(|()| executable as Handle)
            })
        };
        if let Err(payload) = outcome {
            recorded.into_iter().for_each(|graph| self.destroy(graph));
            panic::resume_unwind(payload);
        }
        recorded
    }

    fn is_recording(&self) -> bool {
        let (_current, mut status) = (self.context.enter(), 0);
        // SAFETY: the stream is live, and the pointer is to a local.
        unsafe { (self.api.cuStreamIsCapturing)(self.stream(), &mut status) };
        status != 0
    }

    fn replay(&self, graph: Handle) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the graph and the stream are live.
        unsafe { call!(self.api, cuGraphLaunch(graph as Object, self.stream())) }
    }

    fn time(&self, graph: Handle, samples: usize) -> Result<Vec<Duration>> {
        let _current = self.context.enter()?;
        let events = (0..=samples).map(|_| Event::new(self.api));
        let events = events.collect::<Result<Vec<_>>>()?;
        // The untimed first replay uploads the graph, and lets the host run ahead of the device.
        for event in &events {
            self.replay(graph)?;
            // SAFETY: the event and the stream are live.
            unsafe { call!(self.api, cuEventRecord(event.1, self.stream()))? };
        }
        self.sync()?;
        let pairs = events.windows(2);
        pairs.map(|pair| pair[0].until(&pair[1])).collect()
    }

    fn destroy(&self, graph: Handle) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the graph is ours, and the driver lets its replays finish.
            unsafe { (self.api.cuGraphExecDestroy)(graph as Object) };
        }
    }
}
