//! Shared handles to device memory.

use std::sync::Arc;

use crate::block::Block;
use crate::driver::{Direction, Handle};
use crate::{Device, Error, Result};

/// Bytes on a device. Clones share them, and are equal.
#[derive(Clone, Debug)]
pub struct Buffer(Arc<Allocation>);

#[derive(Debug)]
struct Allocation {
    device: Device,
    handle: Handle,
    bytes: usize,
    /// `None` if the memory is the user's.
    block: Option<Block>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.block.is_none() {
            self.device.driver().disown(self.handle);
        }
    }
}

impl Device {
    /// A buffer with no particular contents. It may be empty.
    pub fn alloc(&self, bytes: usize) -> Result<Buffer> {
        let block = Block::new(self, bytes)?;
        Ok(self.buffer(block.memory, bytes, Some(block)))
    }

    /// A buffer over a user's pointer or `cl_mem`.
    ///
    /// # Safety
    /// It must hold `bytes` bytes on this device, overlap no other buffer except one with the
    /// same handle, and outlive the buffer and the work enqueued on it.
    pub unsafe fn adopt_buffer(&self, handle: Handle, bytes: usize) -> Result<Buffer> {
        self.call(|driver| driver.adopt(handle, bytes))?;
        Ok(self.buffer(handle, bytes, None))
    }

    fn buffer(&self, handle: Handle, bytes: usize, block: Option<Block>) -> Buffer {
        Buffer(Arc::new(Allocation {
            device: self.clone(),
            handle,
            bytes,
            block,
        }))
    }
}

impl Buffer {
    /// Its size.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Where it lies.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Its pointer or `cl_mem`.
    #[inline]
    pub fn handle(&self) -> Handle {
        self.0.handle
    }

    /// Whether there is anything in a range, which must lie inside the buffer.
    pub(crate) fn spans(&self, offset: usize, len: usize) -> Result<bool> {
        match offset.checked_add(len) {
            Some(end) if end <= self.bytes() => Ok(len > 0),
            _ => Err(Error::Invalid(format!(
                "{len} bytes at {offset} are outside a buffer of {}",
                self.bytes()
            ))),
        }
    }

    /// Copies from the host, after the work already enqueued.
    pub fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        if !self.spans(offset, data.len())? {
            return Ok(());
        }
        let copy = self.moving(
            Direction::ToDevice,
            offset,
            data.as_ptr() as usize,
            data.len(),
        );
        if self.device().stages(copy) {
            self.device().sync()?;
            // SAFETY: the range is inside the buffer, and `data` is only read.
            return unsafe { self.device().stage(copy) };
        }
        self.device()
            .wait(|driver| driver.write(self.handle(), offset, data))
    }

    /// Copies to the host, after the work already enqueued.
    pub fn read(&self, offset: usize, data: &mut [u8]) -> Result<()> {
        if !self.spans(offset, data.len())? {
            return self.device().sync();
        }
        let copy = self.moving(
            Direction::ToHost,
            offset,
            data.as_mut_ptr() as usize,
            data.len(),
        );
        if self.device().stages(copy) {
            self.device().sync()?;
            // SAFETY: the range is inside the buffer, and `data` is borrowed mutably.
            return unsafe { self.device().stage(copy) };
        }
        self.device()
            .wait(|driver| driver.read(self.handle(), offset, data))
    }

    /// Copies its start to the host, if no enqueued work writes it. This takes no lock and waits for no
    /// work, so it can be done while a graph is being recorded.
    pub fn read_settled(&self, data: &mut [u8]) -> Result<()> {
        self.spans(0, data.len())?;
        let copy = self.moving(Direction::ToHost, 0, data.as_mut_ptr() as usize, data.len());
        // SAFETY: the range is inside the buffer, and `data` is borrowed mutably.
        unsafe { self.device().stage(copy) }
    }

    /// Enqueues the filling of the buffer with a pattern of 1, 2, 4 or 8 bytes.
    pub fn fill(&self, pattern: &[u8]) -> Result<()> {
        let (len, bytes) = (pattern.len(), self.bytes());
        if !matches!(len, 1 | 2 | 4 | 8) || !bytes.is_multiple_of(len) {
            return Err(Error::Invalid(format!(
                "a pattern of {len} bytes cannot fill a buffer of {bytes}"
            )));
        }
        if bytes == 0 {
            return Ok(());
        }
        self.device()
            .enqueue(|driver| driver.fill(self.handle(), bytes, pattern))
    }

    /// Enqueues a copy of all of `source` to the start of this buffer.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        if source.device() != self.device() {
            return Err(Error::Invalid("cannot copy between devices".into()));
        }
        if !self.spans(0, source.bytes())? || source == self {
            return Ok(());
        }
        self.device()
            .enqueue(|driver| driver.copy(self.handle(), source.handle(), source.bytes()))
    }
}

impl PartialEq for Buffer {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.handle() == other.handle() && self.device() == other.device()
    }
}

impl Eq for Buffer {}
