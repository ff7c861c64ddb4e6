//! The little that a back end must do. Locking, pooling and caching are built on top.

#[cfg(any(feature = "cuda", feature = "opencl"))]
#[macro_use]
mod library;

mod compiled;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod host;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;

use std::time::Duration;

use vcl_generator::Elem;
use vcl_generator::kernel::routine::Kernel;

pub use self::compiled::{Binary, KernelResources};
use crate::error::Result;
use crate::info::{Info, Kind};

/// A driver's name for an object: a device pointer, a `cl_mem`, a kernel, a stream.
pub type Handle = u64;

/// The driver's objects behind a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// A `CUcontext` and a `CUstream`.
    #[allow(missing_docs)]
    Cuda { context: Handle, stream: Handle },
    /// A `cl_context`, a `cl_device_id` and a `cl_command_queue`.
    #[allow(missing_docs)]
    OpenCl {
        context: Handle,
        device: Handle,
        queue: Handle,
    },
    /// The host has none.
    Host,
}

/// A device that a driver lists.
pub(crate) struct Listed {
    pub id: String,
    pub name: String,
    pub kind: Kind,
    /// Or why it is known to be unusable.
    pub candidate: Result<Candidate>,
}

/// A device that looks usable, and how to open it.
pub(crate) struct Candidate {
    pub info: Info,
    pub open: Box<dyn FnOnce() -> Result<Box<dyn Driver>>>,
}

/// A kernel with its geometry.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) struct Grid {
    pub function: Handle,
    pub groups: u32,
    pub group_size: u32,
    pub dynamic_shared_bytes: u32,
    pub overlaps: bool,
    pub urgency: Urgency,
}

/// Where a kernel is enqueued, if the device has a [`SideQueue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    Ordinary,
    /// On the side queue.
    Aside,
    /// On the device's own queue, with its groups starting ahead of those aside.
    Urgent,
}

/// A kernel argument: the low `bytes` bytes of `bits`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "opencl"), allow(dead_code))]
pub(crate) struct Word {
    pub bits: u64,
    pub bytes: usize,
}

/// Turns a pointer among a kernel's arguments into the tensor map of a matrix in its memory.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) struct MapLayout {
    pub argument: usize,
    pub elem: Elem,
    /// In elements, as are the strides.
    pub offset: usize,
    /// The length of a line.
    pub len: usize,
    /// The extent and the stride of the lines, and of each index of a batch.
    pub axes: Vec<[usize; 2]>,
    /// The lines in a box, and their length.
    pub box_extents: [usize; 2],
}

/// Host memory that a device reads and writes without the processor's help.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pages {
    pub address: usize,
    /// The driver's object, if it has one besides the address.
    #[cfg_attr(not(feature = "opencl"), allow(dead_code))]
    pub handle: Handle,
}

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the host.
    ToDevice,
    /// From the device.
    ToHost,
}

/// A copy between host memory and a device's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub direction: Direction,
    pub memory: Handle,
    pub offset: usize,
    /// That of the host's bytes.
    pub address: usize,
    pub bytes: usize,
}

/// Memory and one in-order queue.
///
/// Callers pass only live handles that came from this driver, with ranges inside them and
/// never empty.
pub(crate) trait Driver: Send + Sync {
    fn queue(&self) -> Queue;

    /// Calls `body` with the device current on this thread.
    fn scope(&self, body: &mut dyn FnMut()) -> Result<()> {
        body();
        Ok(())
    }

    fn alloc(&self, bytes: usize) -> Result<Handle>;

    /// Frees memory once the work enqueued on it is done.
    fn free(&self, memory: Handle);

    /// Checks that a user's memory can serve as a buffer of this size.
    fn adopt(&self, memory: Handle, bytes: usize) -> Result<()>;

    /// Undoes [`Driver::adopt`].
    fn disown(&self, _memory: Handle) {}

    /// Copies from the host, and waits.
    fn write(&self, memory: Handle, offset: usize, data: &[u8]) -> Result<()>;

    /// Copies to the host, and waits.
    fn read(&self, memory: Handle, offset: usize, data: &mut [u8]) -> Result<()>;

    /// Enqueues the repetition of a pattern of 1, 2, 4 or 8 bytes, whose length divides `bytes`.
    fn fill(&self, memory: Handle, bytes: usize, pattern: &[u8]) -> Result<()>;

    /// Enqueues a copy between different allocations.
    fn copy(&self, to: Handle, from: Handle, bytes: usize) -> Result<()>;

    fn sync(&self) -> Result<()>;

    fn transfers(&self) -> &dyn Transfers;

    fn kernels(&self) -> Option<&dyn Kernels> {
        None
    }

    fn events(&self) -> Option<&dyn Events> {
        None
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }

    fn side_queue(&self) -> Option<&dyn SideQueue> {
        None
    }
}

/// Copies that run beside the queue. Any thread may call these. Only `follow` touches the queue, which
/// must not be being recorded then.
pub(crate) trait Transfers {
    /// Its contents are unspecified.
    fn pin(&self, bytes: usize) -> Result<Pages>;

    /// No copy uses them any more.
    fn unpin(&self, pages: Pages);

    /// Has the copies that start later in this direction wait for the work that is enqueued.
    fn follow(&self, direction: Direction) -> Result<()>;

    /// Starts a copy, which holds up no work. Both ranges stay valid until [`Transfers::finish`] has
    /// been given the result.
    fn start(&self, copy: Move) -> Result<Handle>;

    /// Waits for a copy.
    fn finish(&self, copy: Handle) -> Result<()>;
}

/// Reading the device's clock from the queue.
pub(crate) trait Events {
    /// Enqueues a reading.
    fn record(&self) -> Result<Handle>;

    /// Waits for two readings, and gives the time from the first to the second, or else zero.
    fn between(&self, start: Handle, end: Handle) -> Result<Duration>;

    fn destroy(&self, event: Handle);
}

/// Compiling and launching.
pub(crate) trait Kernels {
    /// All that decides the binary, other than the source and the device's identity.
    fn options(&self) -> &str;

    /// Why nothing can be compiled, on a device that was opened only to load binaries.
    fn lacks_compiler(&self) -> Option<&str> {
        None
    }

    /// Compiles and loads a program. The binary may lack its image unless it is to be kept.
    fn compile(&self, source: &str, keep: bool) -> Result<(Handle, Binary)>;

    /// Loads a program that [`Kernels::compile`] made before.
    fn load(&self, binary: &Binary) -> Result<Handle>;

    /// Finds a kernel, and readies it for launch. `log` is the compiler's.
    fn function(
        &self,
        program: Handle,
        kernel: &Kernel,
        log: &str,
    ) -> Result<(Handle, KernelResources)>;

    /// Releases a program once its launches are done.
    fn unload(&self, program: Handle, functions: &[Handle]);

    /// Enqueues a kernel. The caller holds the device's lock, and is inside [`Driver::scope`].
    fn launch(&self, grid: &Grid, arguments: &[Word], maps: &[MapLayout]) -> Result<()>;
}

/// A second queue, which is joined before the device's lock is let go. The caller is inside [`Driver::scope`].
pub(crate) trait SideQueue {
    /// Has it wait for all that is on the device's own queue.
    fn fork(&self) -> Result<()>;

    /// Has the device's own queue wait for all that is on it.
    fn join(&self) -> Result<()>;
}

/// Recording the queue, and replaying it.
pub(crate) trait Graphs {
    /// Records what `body` enqueues, without running it.
    fn record(&self, body: &mut dyn FnMut()) -> Result<Handle>;

    /// Whether the queue is being recorded, by us or by its owner.
    fn is_recording(&self) -> bool;

    fn replay(&self, graph: Handle) -> Result<()>;

    /// Releases a graph once its replays are done.
    fn destroy(&self, graph: Handle);
}
