//! Device memory that is borrowed from the pool.

use crate::device::{Device, Retired};
use crate::driver::Handle;
use crate::error::{Error, Result};

/// Memory that goes back to its device's pool when dropped.
#[derive(Debug)]
pub(crate) struct Block {
    device: Device,
    size: usize,
    pub memory: Handle,
}

impl Block {
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let (info, pool) = (device.info(), device.pool());
        let refuse = |reason: String| {
            let id = &info.id;
            Error::OutOfMemory(format!("cannot allocate {bytes} bytes on {id}: {reason}"))
        };
        let limit = info.max_buffer_bytes.min(isize::MAX as u64) as usize;
        if bytes > limit {
            return Err(refuse(format!("its allocation limit is {limit} bytes")));
        }
        let size = pool.block_size(bytes).min(limit);
        let allocate = || pool.count_new(size, || device.call(|driver| driver.alloc(size)));
        let memory = match pool.take(size).map_or_else(allocate, Ok) {
            Err(Error::OutOfMemory(_)) => {
                device.trim();
                allocate()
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

impl Drop for Block {
    fn drop(&mut self) {
        let evicted = self.device.pool().put(self.size, self.memory);
        if !evicted.is_empty() {
            self.device
                .release(evicted.into_iter().map(Retired::Memory));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::host::{Host, info};
    use crate::info::Info;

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
