//! CUDA: a context and its streams.

mod api;
pub(crate) mod discover;
mod events;
mod graphs;
mod kernels;
mod side;
mod status;
mod transfers;

use std::ptr;
use std::sync::OnceLock;

use parking_lot::Mutex;
use vcl_toolchain::{Code, Nvrtc};

use self::api::{Api, Object, call};
pub(crate) use self::kernels::compile;
use super::{Driver, Events, Graphs, Handle, Kernels, Queue, SideQueue, Transfers};
use crate::{Error, Result};

/// The widest access that a kernel makes.
const ALIGNMENT: u64 = 16;
/// Both names of the default stream, which the driver refuses to record.
const LEGACY_STREAMS: [Handle; 2] = [0, 1];

#[derive(Clone, Copy)]
struct Context {
    api: &'static Api,
    handle: Handle,
}

/// Gives the thread back the context that it had, or none if it had none.
struct Current(Option<&'static Api>);

impl Context {
    /// Makes the context current on this thread.
    fn enter(self) -> Result<Current> {
        let (api, ours, mut current) = (self.api, self.handle as Object, ptr::null_mut());
        // SAFETY: the context is live, and the pointer is to a local.
        unsafe {
            call!(api, cuCtxGetCurrent(&mut current))?;
            if current == ours {
                return Ok(Current(None));
            }
            call!(api, cuCtxPushCurrent_v2(ours)).map(|()| Current(Some(api)))
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if let Some(api) = self.0 {
            // SAFETY: the pointer is to a temporary.
            unsafe { (api.cuCtxPopCurrent_v2)(&mut ptr::null_mut()) };
        }
    }
}

struct Cuda {
    api: &'static Api,
    context: Context,
    stream: Handle,
    /// Or why there is none.
    nvrtc: Result<Nvrtc, String>,
    /// What NVRTC compiles for: `sm_N` for machine code, or `compute_N` for PTX.
    architecture: String,
    code: Code,
    /// Whether a kernel may be launched while the one before it drains.
    can_overlap: bool,
    side: OnceLock<side::Side>,
    /// One for each [`super::Direction`].
    copy_streams: Mutex<[Option<Handle>; 2]>,
}

impl Cuda {
    fn stream(&self) -> Object {
        self.stream as Object
    }

    /// Fills by doubling, since the driver's widest pattern has 4 bytes.
    fn fill_pairs(&self, memory: Handle, bytes: usize, [low, high]: [u32; 2]) -> Result<()> {
        let (api, stream) = (self.api, self.stream());
        // SAFETY: the range holds at least one pair.
        unsafe {
            call!(api, cuMemsetD32Async(memory, low, 1, stream))?;
            call!(api, cuMemsetD32Async(memory + 4, high, 1, stream))?;
        }
        let mut filled = 8;
        while filled < bytes {
            let step = filled.min(bytes - filled);
            self.copy(memory + filled as u64, memory, step)?;
            filled += step;
        }
        Ok(())
    }
}

impl Driver for Cuda {
    fn queue(&self) -> Queue {
        Queue::Cuda {
            context: self.context.handle,
            stream: self.stream,
        }
    }

    fn scope(&self, body: &mut dyn FnMut()) -> Result<()> {
        self.context.enter().map(|_current| body())
    }

    fn alloc(&self, bytes: usize) -> Result<Handle> {
        let (_current, mut memory) = (self.context.enter()?, 0);
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, cuMemAlloc_v2(&mut memory, bytes))? };
        Ok(memory)
    }

    fn free(&self, memory: Handle) {
        if let (Ok(_current), Ok(())) = (self.context.enter(), self.sync()) {
            // SAFETY: the memory is ours, and no work is left that uses it.
            unsafe { (self.api.cuMemFree_v2)(memory) };
        }
    }

    fn adopt(&self, memory: Handle, _bytes: usize) -> Result<()> {
        if memory == 0 || !memory.is_multiple_of(ALIGNMENT) {
            return Err(Error::Invalid(format!(
                "an adopted pointer must be aligned to {ALIGNMENT} bytes, and not null"
            )));
        }
        Ok(())
    }

    fn write(&self, memory: Handle, offset: usize, data: &[u8]) -> Result<()> {
        let _current = self.context.enter()?;
        let (to, from) = (memory + offset as u64, data.as_ptr().cast());
        // SAFETY: both ranges are valid, and `data` outlives the wait.
        unsafe {
            call!(
                self.api,
                cuMemcpyHtoDAsync_v2(to, from, data.len(), self.stream())
            )?
        };
        self.sync()
    }

    fn read(&self, memory: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        let _current = self.context.enter()?;
        let (to, from) = (data.as_mut_ptr().cast(), memory + offset as u64);
        // SAFETY: both ranges are valid, and `data` outlives the wait.
        unsafe {
            call!(
                self.api,
                cuMemcpyDtoHAsync_v2(to, from, data.len(), self.stream())
            )?
        };
        self.sync()
    }

    fn fill(&self, memory: Handle, bytes: usize, pattern: &[u8]) -> Result<()> {
        let (_current, api, stream) = (self.context.enter()?, self.api, self.stream());
        let word = u64::from_le_bytes(std::array::from_fn(|at| pattern[at % pattern.len()]));
        let halves = [word as u32, (word >> 32) as u32];
        // SAFETY: the range is inside the allocation.
        unsafe {
            match pattern.len() {
                1 => call!(api, cuMemsetD8Async(memory, word as u8, bytes, stream)),
                2 => call!(
                    api,
                    cuMemsetD16Async(memory, word as u16, bytes / 2, stream)
                ),
                _ if halves[0] != halves[1] => self.fill_pairs(memory, bytes, halves),
                _ => call!(api, cuMemsetD32Async(memory, halves[0], bytes / 4, stream)),
            }
        }
    }

    fn copy(&self, to: Handle, from: Handle, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: both ranges are valid, and apart.
        unsafe {
            call!(
                self.api,
                cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream())
            )
        }
    }

    fn sync(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the stream is live.
        unsafe { call!(self.api, cuStreamSynchronize(self.stream())) }
    }

    fn transfers(&self) -> &dyn Transfers {
        self
    }

    fn events(&self) -> Option<&dyn Events> {
        Some(self)
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        (!LEGACY_STREAMS.contains(&self.stream)).then_some(self)
    }

    fn side_queue(&self) -> Option<&dyn SideQueue> {
        Some(self)
    }
}
