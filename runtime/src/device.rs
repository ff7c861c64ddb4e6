//! An open device, and the rules by which threads share its queue.

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::{Mutex, ReentrantMutex, RwLock};
use vcl_generator::program::fault::Suspect;

use crate::driver::{Driver, Handle, Pages};
use crate::pool::Pool;
use crate::{Backend, Error, Info, Queue, Result};

/// OpenCL queues grow without limit, so the host waits after enqueueing this many times.
pub(crate) const MAX_BACKLOG: usize = 4096;

/// An open device. It stays open until the process ends.
#[derive(Clone)]
pub struct Device(&'static State);

struct State {
    info: Info,
    driver: Box<dyn Driver>,
    /// Held while a whole plan is enqueued. Users' code may run under it, and call back.
    lock: ReentrantMutex<()>,
    /// Held for writing while the queue is captured as a graph, and for reading by whoever waits
    /// for the queue or frees memory, either of which would spoil a capture. It is taken after `lock`.
    capture: RwLock<()>,
    pool: Pool,
    /// The pinned chunks that large copies have used and given back. They are never freed.
    staging: Mutex<Vec<Pages>>,
    faults: Faults,
    /// What could not be released while the queue was being recorded.
    retired: Mutex<Vec<Retired>>,
    /// How many times work has been enqueued since the last wait.
    backlog: AtomicUsize,
    /// The fault that made the device unusable.
    lost: OnceLock<String>,
}

/// What a device knows of the faults that kernels may have found in their data.
#[derive(Default)]
pub(crate) struct Faults {
    /// One `u64` on the device, which is 0 until there is a fault. It is never freed.
    pub word: Mutex<Option<Handle>>,
    /// The statements that have been enqueued since the word was last read.
    pub suspects: Mutex<HashMap<u64, Suspect>>,
    /// Whether there are any, so that other programs never read the word.
    pub armed: AtomicBool,
}

/// A driver's object that is no longer needed.
pub(crate) enum Retired {
    Memory(Handle),
    Pinned(Pages),
    Program(Handle, Vec<Handle>),
}

impl Device {
    pub(crate) fn new(info: Info, driver: Box<dyn Driver>) -> Self {
        Self(Box::leak(Box::new(State {
            pool: Pool::new(&info),
            info,
            driver,
            lock: ReentrantMutex::new(()),
            capture: RwLock::new(()),
            staging: Mutex::default(),
            faults: Faults::default(),
            retired: Mutex::default(),
            backlog: AtomicUsize::new(0),
            lost: OnceLock::new(),
        })))
    }

    /// Its identity and limits.
    pub fn info(&self) -> &'static Info {
        &self.0.info
    }

    /// The driver's objects.
    pub fn queue(&self) -> Queue {
        self.0.driver.queue()
    }

    /// Whether a fault has made it unusable.
    pub fn is_lost(&self) -> bool {
        self.0.lost.get().is_some()
    }

    /// Waits for all that has been enqueued.
    pub fn sync(&self) -> Result<()> {
        self.wait(|driver| driver.sync())
    }

    /// Calls `body` while no other thread enqueues, with the CUDA context current.
    pub fn exclusively<R>(&self, body: impl FnOnce() -> R) -> Result<R> {
        let (mut body, mut outcome) = (Some(body), None);
        self.enqueue(|driver| driver.scope(&mut || outcome = body.take().map(|body| body())))?;
        Ok(outcome.expect("a scope that succeeds has called its body"))
    }

    /// Whether this thread is keeping others from enqueueing, and so must not wait for them.
    pub fn is_held_here(&self) -> bool {
        self.0.lock.is_owned_by_current_thread()
    }

    /// Gives the pool's unused memory back to the driver.
    pub fn trim(&self) {
        self.release(self.0.pool.drain().into_iter().map(Retired::Memory));
    }

    /// The bytes that buffers and the pool hold.
    pub fn allocated_bytes(&self) -> usize {
        self.0.pool.allocated_bytes()
    }

    pub(crate) fn driver(&self) -> &'static dyn Driver {
        &*self.0.driver
    }

    pub(crate) fn pool(&self) -> &'static Pool {
        &self.0.pool
    }

    pub(crate) fn staging(&self) -> &'static Mutex<Vec<Pages>> {
        &self.0.staging
    }

    pub(crate) fn faults(&self) -> &'static Faults {
        &self.0.faults
    }

    /// Calls the driver unless the device is lost, and notes if that call loses it.
    pub(crate) fn call<R>(&self, call: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<R> {
        if let Some(cause) = self.0.lost.get() {
            return Err(Error::DeviceLost(cause.clone()));
        }
        call(self.driver()).inspect_err(|error| {
            if let Error::DeviceLost(cause) = error {
                self.0.lost.get_or_init(|| cause.clone());
            }
        })
    }

    /// Makes calls that enqueue, with no other thread's in between.
    pub(crate) fn enqueue<R>(&self, call: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<R> {
        let lock = self.0.lock.lock();
        let outcome = self.call(call)?;
        drop(lock);
        if self.0.info.backend == Backend::OpenCl
            && self.0.backlog.fetch_add(1, Ordering::Relaxed) >= MAX_BACKLOG
        {
            self.sync()?;
        }
        Ok(outcome)
    }

    /// Makes a call that waits for the queue, while other threads go on enqueueing.
    pub(crate) fn wait<R>(&self, call: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<R> {
        let lock = self.0.lock.lock();
        // Whoever records holds the lock too, so only this thread can be capturing.
        let Some(_no_capture) = self.0.capture.try_read() else {
            let rule = "a batch that is being timed cannot read, write or wait";
            return Err(Error::Invalid(rule.into()));
        };
        // The host has no queue: its lock is what orders its work.
        let _lock = (self.0.info.backend == Backend::Host).then_some(lock);
        self.0.backlog.store(0, Ordering::Relaxed);
        self.call(call)
    }

    /// Calls `body` while no other thread enqueues, waits or frees.
    pub(crate) fn undisturbed<R>(&self, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let lock = self.0.lock.lock();
        if self.0.capture.is_locked_exclusive() {
            let rule = "a batch that is being timed cannot time another";
            return Err(Error::Invalid(rule.into()));
        }
        let capture = self.0.capture.write();
        let outcome = body();
        drop((capture, lock));
        self.release([]);
        outcome
    }

    /// Releases objects, now unless the queue is being recorded.
    pub(crate) fn release(&self, objects: impl IntoIterator<Item = Retired>) {
        self.0.retired.lock().extend(objects);
        let Some(_no_capture) = self.0.capture.try_read() else {
            return;
        };
        let driver = self.driver();
        if self.is_lost() || self.is_recording() {
            return;
        }
        let retired = std::mem::take(&mut *self.0.retired.lock());
        for object in retired {
            match (object, driver.kernels()) {
                (Retired::Memory(memory), _) => driver.free(memory),
                (Retired::Pinned(pages), _) => driver.transfers().unpin(pages),
                (Retired::Program(program, functions), Some(kernels)) => {
                    kernels.unload(program, &functions);
                }
                (Retired::Program(..), None) => {}
            }
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.0.info.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::host::{Host, info};

    #[test]
    fn a_lost_device_stays_lost_and_its_buffers_can_be_dropped() {
        let device = Device::new(info(), Box::new(Host));
        let buffer = device.alloc(8).unwrap();
        let fault = device.call::<()>(|_| Err(Error::DeviceLost("the first fault".into())));
        for outcome in [
            fault,
            device.sync(),
            buffer.fill(&[0]),
            buffer.read(0, &mut [0]),
        ] {
            assert!(matches!(outcome, Err(Error::DeviceLost(cause)) if cause == "the first fault"));
        }
        drop(buffer);
        device.trim();
        assert!(device.is_lost());
    }
}
