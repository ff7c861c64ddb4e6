//! CUDA graphs.

use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use super::Cuda;
use super::api::{CAPTURE_MODE_RELAXED, Object, call};
use crate::Result;
use crate::driver::{Graphs, Handle};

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

    fn destroy(&self, graph: Handle) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the graph is ours, and the driver lets its replays finish.
            unsafe { (self.api.cuGraphExecDestroy)(graph as Object) };
        }
    }
}
