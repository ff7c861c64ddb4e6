//! Page-locked host memory, and copies from and to it that run beside the queue.

use std::collections::BTreeMap;
use std::slice;

use parking_lot::Mutex;

use crate::device::Retired;
use crate::driver::{Direction, Handle, Move, Pages};
use crate::{Buffer, Device, Error, Result};

/// Where each [`Pinned`] starts, and its size.
static PINNED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Whether these bytes lie in a [`Pinned`].
pub(crate) fn is_pinned(address: usize, bytes: usize) -> bool {
    let all = PINNED.lock();
    let before = all.range(..=address).next_back();
    before.is_some_and(|(start, size)| address + bytes <= start + size)
}

/// Bytes of the host's that a device copies at full speed. They are aligned for any element.
#[derive(Debug)]
pub struct Pinned {
    device: Device,
    pages: Pages,
    bytes: usize,
}

impl Device {
    /// Page-locked zeros.
    pub fn pin(&self, bytes: usize) -> Result<Pinned> {
        let refuse = |reason| {
            Error::OutOfMemory(format!(
                "cannot pin {bytes} bytes of the host's memory: {reason}"
            ))
        };
        if bytes as u64 > Self::host().info().memory_bytes {
            return Err(refuse("it has fewer".to_owned()));
        }
        let pages = match self.call(|driver| driver.transfers().pin(bytes.max(1))) {
            Err(Error::OutOfMemory(reason)) => return Err(refuse(reason)),
            outcome => outcome?,
        };
        // SAFETY: the memory is new, and has this size.
        unsafe { (pages.address as *mut u8).write_bytes(0, bytes) };
        PINNED.lock().insert(pages.address, bytes);
        Ok(Pinned {
            device: self.clone(),
            pages,
            bytes,
        })
    }
}

impl Pinned {
    /// All of it.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it owns this range, which is initialised.
        unsafe { slice::from_raw_parts(self.pages.address as *const u8, self.bytes) }
    }

    /// All of it, to be written.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`.
        unsafe { slice::from_raw_parts_mut(self.pages.address as *mut u8, self.bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        PINNED.lock().remove(&self.pages.address);
        self.device.release([Retired::Pinned(self.pages)]);
    }
}

/// A copy that has started. Dropping it waits for the copy.
#[derive(Debug)]
pub struct Transfer {
    buffer: Buffer,
    copy: Option<Handle>,
}

impl Buffer {
    /// Starts a copy between all of `host` and as many bytes at `offset`. It follows the work that
    /// is enqueued, and runs beside any that is enqueued later.
    ///
    /// # Safety
    /// `host` must be neither used nor dropped until the transfer has been waited for or dropped.
    pub unsafe fn transfer(
        &self,
        direction: Direction,
        offset: usize,
        host: &mut Pinned,
    ) -> Result<Transfer> {
        let (device, mut copy) = (self.device(), None);
        if self.spans(offset, host.bytes)? {
            let whole = self.moving(direction, offset, host.pages.address, host.bytes);
            copy = Some(device.wait(|driver| {
                match device.is_recording() {
                    true => Err(Error::Invalid(
                        "a transfer cannot be recorded in a graph".into(),
                    )),
                    false => driver
                        .transfers()
                        .follow(direction)
                        .and_then(|()| driver.transfers().start(whole)),
                }
            })?);
        }
        let buffer = self.clone();
        Ok(Transfer { buffer, copy })
    }

    pub(crate) fn moving(
        &self,
        direction: Direction,
        offset: usize,
        address: usize,
        bytes: usize,
    ) -> Move {
        let memory = self.handle();
        Move {
            direction,
            memory,
            offset,
            address,
            bytes,
        }
    }
}

impl Transfer {
    /// Waits for it.
    pub fn wait(&mut self) -> Result<()> {
        let (device, Some(copy)) = (self.buffer.device(), self.copy.take()) else {
            return Ok(());
        };
        // Even a lost device is waited for, since it may still be writing the host's memory.
        let finished = device.driver().transfers().finish(copy);
        device.call(|_| finished)
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        // A device that fails says so again at its next use.
        let _ = self.wait();
    }
}
