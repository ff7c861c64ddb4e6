//! Device memory, and a bounded pool of what is not in use.
//!
//! A block comes back only after all work on it has been enqueued. The queue is in order, so
//! its next user need not wait.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::device::Retired;
use crate::driver::Handle;
use crate::{Device, Error, Info, Result};

const SMALLEST_BLOCK: usize = 256;
const MAX_IDLE_BLOCKS: usize = 256;

pub(crate) struct Pool {
    max_idle_bytes: usize,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    /// Sizes and memory, the longest unused first.
    idle: VecDeque<(usize, Handle)>,
    idle_bytes: usize,
    /// All that the driver has given us, in use or idle.
    held_bytes: usize,
}

impl Pool {
    pub fn new(info: &Info) -> Self {
        let ceiling: u64 = if info.target.is_cpu() {
            1 << 29
        } else {
            1 << 31
        };
        Self {
            max_idle_bytes: (info.memory_bytes / 8).min(ceiling) as usize,
            stock: Mutex::default(),
        }
    }
}

impl Stock {
    fn take(&mut self, size: usize) -> Option<Handle> {
        let position = self.idle.iter().rposition(|block| block.0 == size)?;
        self.idle_bytes -= size;
        self.idle.remove(position).map(|block| block.1)
    }

    /// Gives up the oldest blocks until the rest are within bounds.
    fn shrink_to(&mut self, bytes: usize) -> Vec<Retired> {
        let mut evicted = Vec::new();
        while (self.idle_bytes > bytes || self.idle.len() > MAX_IDLE_BLOCKS)
            && let Some((size, memory)) = self.idle.pop_front()
        {
            self.idle_bytes -= size;
            self.held_bytes -= size;
            evicted.push(Retired::Memory(memory));
        }
        evicted
    }
}

/// Memory that goes back to its device's pool when dropped.
#[derive(Debug)]
pub(crate) struct Block {
    device: Device,
    size: usize,
    pub memory: Handle,
}

impl Block {
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let info = device.info();
        let refuse = |reason: String| {
            let id = &info.id;
            Error::OutOfMemory(format!("cannot allocate {bytes} bytes on {id}: {reason}"))
        };
        let limit = info.max_buffer_bytes.min(isize::MAX as u64) as usize;
        if bytes > limit {
            return Err(refuse(format!("its allocation limit is {limit} bytes")));
        }
        let size = block_size(bytes, device.pool().max_idle_bytes).min(limit);
        let pooled = device.pool().stock.lock().take(size);
        let memory = match pooled.map_or_else(|| fresh(device, size), Ok) {
            Err(Error::OutOfMemory(_)) => {
                device.trim();
                fresh(device, size)
            }
            outcome => outcome,
        };
        match memory {
            Ok(memory) => Ok(Self {
                device: device.clone(),
                size,
                memory,
            }),
            Err(Error::OutOfMemory(reason)) => Err(refuse(reason)),
            Err(other) => Err(other),
        }
    }
}

/// Rounds up by at most an eighth, so that near sizes share blocks.
fn block_size(bytes: usize, max_idle_bytes: usize) -> usize {
    let step = match bytes.checked_ilog2() {
        Some(log2) if bytes <= max_idle_bytes => 1 << log2 >> 3,
        _ => 0,
    };
    bytes.max(1).next_multiple_of(SMALLEST_BLOCK.max(step))
}

/// Asks the driver. Those of CPUs would grant more than there is, so we count too.
fn fresh(device: &Device, size: usize) -> Result<Handle> {
    let (stock, total) = (&device.pool().stock, device.info().memory_bytes);
    let mut counted = stock.lock();
    let held = counted.held_bytes;
    if held as u64 + size as u64 > total {
        let reason = format!("{held} of its {total} bytes are in use");
        return Err(Error::OutOfMemory(reason));
    }
    counted.held_bytes += size;
    drop(counted);
    let memory = device.call(|driver| driver.alloc(size));
    memory.inspect_err(|_| stock.lock().held_bytes -= size)
}

impl Drop for Block {
    fn drop(&mut self) {
        let pool = self.device.pool();
        let mut stock = pool.stock.lock();
        stock.idle_bytes += self.size;
        // A block too large to keep goes first, and leaves the others where they are.
        if self.size > pool.max_idle_bytes {
            stock.idle.push_front((self.size, self.memory));
        } else {
            stock.idle.push_back((self.size, self.memory));
        }
        let evicted = stock.shrink_to(pool.max_idle_bytes);
        drop(stock);
        if !evicted.is_empty() {
            self.device.release(evicted);
        }
    }
}

impl Device {
    /// Gives the pool's unused memory back to the driver.
    pub fn trim(&self) {
        let evicted = self.pool().stock.lock().shrink_to(0);
        self.release(evicted);
    }

    /// The bytes that buffers and the pool hold.
    pub fn allocated_bytes(&self) -> usize {
        self.pool().stock.lock().held_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::host::{Host, info};

    const MEMORY: usize = 1 << 20;

    fn small_device() -> Device {
        let info = Info {
            memory_bytes: MEMORY as u64,
            ..info()
        };
        Device::new(info, Box::new(Host))
    }

    #[test]
    fn a_full_device_refuses_and_recovers() {
        let device = small_device();
        let held: Vec<_> = std::iter::from_fn(|| device.alloc(4096).ok()).collect();
        assert_eq!(held.len(), MEMORY / 4096);
        assert!(matches!(device.alloc(1), Err(Error::OutOfMemory(_))));
        drop(held);
        assert_eq!(device.allocated_bytes(), MEMORY / 8);
        // It fits only once the pool has been emptied.
        assert_eq!(device.alloc(MEMORY).unwrap().bytes(), MEMORY);
    }

    #[test]
    fn a_near_size_reuses_a_block() {
        let device = small_device();
        let first = device.alloc(5000).unwrap().handle();
        drop(device.alloc(MEMORY / 2));
        assert_eq!(device.alloc(5100).unwrap().handle(), first);
    }
}
