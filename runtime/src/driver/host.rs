//! The host's memory, and the threads that run its nests.

use std::alloc::{self, Layout};
use std::sync::OnceLock;
use std::{panic, ptr, slice, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};
use smallvec::SmallVec;
use vcl_generator::{Nest, Number, Target};

use super::{Direction, Driver, Handle, Move, Pages, Queue, Transfers};
use crate::{Backend, Error, Hardware, Info, Kind, Result};

/// The alignment of allocations, and the room before each that holds its size.
const HEADER: usize = 64;

/// Work is done at once, under the device's lock.
pub(crate) struct Host;

pub(crate) fn info() -> Info {
    let units = thread::available_parallelism().map_or(1, usize::from);
    let memory_bytes = installed_memory().unwrap_or(isize::MAX as u64);
    let architecture = std::env::consts::ARCH;
    Info {
        id: Backend::Host.to_string(),
        backend: Backend::Host,
        kind: Kind::Cpu,
        name: format!("{architecture} CPU"),
        vendor: "vcl".into(),
        architecture: architecture.into(),
        driver: "built in".into(),
        compiler: "none".into(),
        target: Target {
            argument_bytes: 1 << 20,
            shared_bytes: 2 << 20,
            ..Target::opencl_cpu(units)
        },
        memory_bytes,
        max_buffer_bytes: memory_bytes,
        hardware: Hardware::default(),
        caveats: Vec::new(),
    }
}

/// The bytes of physical memory. Linux grants more than that, and kills the process that then
/// touches it.
#[cfg(unix)]
fn installed_memory() -> Option<u64> {
    // SAFETY: `sysconf` takes any name, and answers -1 if it has no value.
    let ask = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    ask(libc::_SC_PHYS_PAGES)?.checked_mul(ask(libc::_SC_PAGESIZE)?)
}

#[cfg(windows)]
fn installed_memory() -> Option<u64> {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..Default::default()
    };
    // SAFETY: the pointer is to a local that states its own size.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.ullTotalPhys)
}

/// The threads that run nests. Rayon's global pool will not do, because all of its threads may be waiting for the device's lock.
fn workers() -> Result<&'static ThreadPool> {
    static POOL: OnceLock<Result<ThreadPool>> = OnceLock::new();
    let start = || {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("vcl-host-{index}"));
        let pool = builder.build().map_err(no_thread)?;
        #[cfg(target_os = "linux")]
        // Waiting for the workers here would let a rayon thread take up its own pool's jobs.
        pool.spawn_broadcast(|worker| pin(worker.index(), worker.num_threads()));
        Ok(pool)
    };
    POOL.get_or_init(start).as_ref().map_err(Error::clone)
}

/// Keeps a worker on a processor of its own, if there is one worker for each that it may use. In a
/// virtual machine Linux may otherwise wake them all on one, and leave them there for a second.
#[cfg(target_os = "linux")]
fn pin(index: usize, workers: usize) {
    // SAFETY: zeros are an empty set, and each call is given the size of its set. If one fails, nothing changes.
    unsafe {
        let (mut set, size) = (std::mem::zeroed(), size_of::<libc::cpu_set_t>());
        libc::sched_getaffinity(0, size, &mut set);
        let allowed = Vec::from_iter((0..8 * size).filter(|&cpu| libc::CPU_ISSET(cpu, &set)));
        if allowed.len() == workers {
            libc::CPU_ZERO(&mut set);
            libc::CPU_SET(allowed[index], &mut set);
            libc::sched_setaffinity(0, size, &set);
        }
    }
}

/// The threads that help a caller with a brief nest. They leave it a core, since idle threads spin
/// for a while and would take turns with it.
fn helpers() -> Result<&'static ThreadPool> {
    static POOL: OnceLock<Result<ThreadPool>> = OnceLock::new();
    let start = || {
        let count = workers()?.current_num_threads() - 1;
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("vcl-helper-{index}"));
        builder.num_threads(count.max(1)).build().map_err(no_thread)
    };
    POOL.get_or_init(start).as_ref().map_err(Error::clone)
}

fn no_thread(error: impl std::fmt::Display) -> Error {
    Error::Driver(format!("cannot start a thread: {error}"))
}

/// Runs a nest to its end.
///
/// # Safety
/// As for [`vcl_host::run`].
pub(crate) unsafe fn run(nest: &Nest, arrays: &[Handle], inputs: &[Number]) -> Result<()> {
    // The workers fetch a pattern that lies on another device, so none of them may be the first to ask for it.
    if let Some(pattern) = &nest.pattern {
        pattern.structure.get().pattern();
    }
    let starts = || -> SmallVec<[_; 16]> { arrays.iter().map(|&at| at as *mut u8).collect() };
    // SAFETY: the caller's promise.
    let work = || unsafe { vcl_host::run(nest, &starts(), inputs) };
    if !vcl_host::is_parallel(nest) {
        work();
        return Ok(());
    }
    if rayon::current_thread_index().is_none() && vcl_host::is_brief(nest) {
        let shares = workers()?.current_num_threads();
        // SAFETY: the caller's promise.
        unsafe { vcl_host::run_brief(helpers()?, shares, nest, &starts(), inputs) };
        return Ok(());
    }
    on_workers(work)
}

/// Waits while `work` runs in the pool of workers.
pub(crate) fn on_workers<R: Send>(work: impl FnOnce() -> R + Send) -> Result<R> {
    let workers = workers()?;
    if rayon::current_thread_index().is_none() {
        return Ok(workers.install(work));
    }
    // A rayon thread that waits for another pool takes up its own pool's jobs meanwhile, and
    // would run them under the device's lock.
    thread::scope(|scope| {
        let waiter = thread::Builder::new().spawn_scoped(scope, || workers.install(work));
        let outcome = waiter.map_err(no_thread)?.join();
        Ok(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.checked_add(HEADER)?, HEADER).ok()
}

impl Driver for Host {
    fn queue(&self) -> Queue {
        Queue::Host
    }

    fn alloc(&self, bytes: usize) -> Result<Handle> {
        let refused = || Error::OutOfMemory("the system refused it".into());
        let layout = layout(bytes).ok_or_else(refused)?;
        // SAFETY: the layout is not empty, and begins with room for itself. Zeroing makes
        // the memory sound to read before it is written.
        unsafe {
            let start = alloc::alloc_zeroed(layout);
            if start.is_null() {
                return Err(refused());
            }
            start.cast::<Layout>().write(layout);
            Ok(start.add(HEADER) as Handle)
        }
    }

    fn free(&self, memory: Handle) {
        // SAFETY: `alloc` put the layout before the memory.
        unsafe {
            let start = (memory as *mut u8).sub(HEADER);
            alloc::dealloc(start, start.cast::<Layout>().read());
        }
    }

    fn adopt(&self, memory: Handle, _bytes: usize) -> Result<()> {
        if memory == 0 || !memory.is_multiple_of(8) {
            let rule = "an adopted pointer must be aligned to 8 bytes, and not null";
            return Err(Error::Invalid(rule.into()));
        }
        Ok(())
    }

    fn write(&self, memory: Handle, offset: usize, data: &[u8]) -> Result<()> {
        // SAFETY: the range is inside the allocation, and the device's lock is held.
        unsafe { ptr::copy(data.as_ptr(), (memory as *mut u8).add(offset), data.len()) };
        Ok(())
    }

    fn read(&self, memory: Handle, offset: usize, data: &mut [u8]) -> Result<()> {
        let from = (memory as *const u8).wrapping_add(offset);
        // SAFETY: as for `write`.
        unsafe { ptr::copy(from, data.as_mut_ptr(), data.len()) };
        Ok(())
    }

    fn fill(&self, memory: Handle, bytes: usize, pattern: &[u8]) -> Result<()> {
        // SAFETY: as for `write`.
        let all = unsafe { slice::from_raw_parts_mut(memory as *mut u8, bytes) };
        let block: [u8; 256] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        for chunk in all.chunks_mut(block.len()) {
            chunk.copy_from_slice(&block[..chunk.len()]);
        }
        Ok(())
    }

    fn copy(&self, to: Handle, from: Handle, bytes: usize) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { ptr::copy(from as *const u8, to as *mut u8, bytes) };
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn transfers(&self) -> &dyn Transfers {
        self
    }
}

/// A copy is complete as soon as it has started.
impl Transfers for Host {
    fn pin(&self, bytes: usize) -> Result<Pages> {
        let handle = self.alloc(bytes)?;
        let address = handle as usize;
        Ok(Pages { address, handle })
    }

    fn unpin(&self, pages: Pages) {
        self.free(pages.address as Handle);
    }

    fn follow(&self, _direction: Direction) -> Result<()> {
        Ok(())
    }

    fn start(&self, copy: Move) -> Result<Handle> {
        let device = (copy.memory as *mut u8).wrapping_add(copy.offset);
        let (from, to) = match copy.direction {
            Direction::ToDevice => (copy.address as *mut u8, device),
            Direction::ToHost => (device, copy.address as *mut u8),
        };
        // SAFETY: both ranges are valid, and the device's lock is held.
        unsafe { ptr::copy(from, to, copy.bytes) };
        Ok(0)
    }

    fn finish(&self, _copy: Handle) -> Result<()> {
        Ok(())
    }
}
