//! The accounts of a device's memory, and a bounded pool of the blocks that are not in use.
//!
//! A block comes back only after all work on it has been enqueued. The queue is in order, so
//! its next user need not wait.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::driver::Handle;
use crate::error::{Error, Result};
use crate::info::Info;

const SMALLEST_BLOCK: usize = 256;
const MAX_IDLE_BLOCKS: usize = 256;
/// The pool keeps at most an eighth of the device's memory, and at most these.
const MAX_IDLE_CPU_BYTES: u64 = 512 << 20;
const MAX_IDLE_GPU_BYTES: u64 = 2 << 30;

pub(crate) struct Pool {
    memory_bytes: u64,
    max_idle_bytes: usize,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// Each idle block's size and memory, the longest unused first.
    idle: VecDeque<(usize, Handle)>,
    idle_bytes: usize,
    /// All that the driver has allocated, in use or idle.
    allocated_bytes: usize,
}

impl Pool {
    pub fn new(info: &Info) -> Self {
        let ceiling = match info.target.is_cpu() {
            true => MAX_IDLE_CPU_BYTES,
            false => MAX_IDLE_GPU_BYTES,
        };
        Self {
            memory_bytes: info.memory_bytes,
            max_idle_bytes: (info.memory_bytes / 8).min(ceiling) as usize,
            blocks: Mutex::default(),
        }
    }

    /// Rounds a size up by at most an eighth, so that near sizes share blocks.
    pub fn block_size(&self, bytes: usize) -> usize {
        let step = match bytes.checked_ilog2() {
            Some(log2) if bytes <= self.max_idle_bytes => 1 << log2 >> 3,
            _ => 0,
        };
        bytes.max(1).next_multiple_of(SMALLEST_BLOCK.max(step))
    }

    /// An idle block of this size, if there is one.
    pub fn take(&self, size: usize) -> Option<Handle> {
        let mut blocks = self.blocks.lock();
        let position = blocks.idle.iter().rposition(|block| block.0 == size)?;
        blocks.idle_bytes -= size;
        blocks.idle.remove(position).map(|block| block.1)
    }

    /// Calls `allocate` for a new block if the device has room for it. The drivers of CPUs would
    /// grant more memory than there is, so their answer is not enough.
    pub fn count_new(
        &self,
        size: usize,
        allocate: impl FnOnce() -> Result<Handle>,
    ) -> Result<Handle> {
        let mut blocks = self.blocks.lock();
        let (allocated, total) = (blocks.allocated_bytes, self.memory_bytes);
        if allocated as u64 + size as u64 > total {
            let reason = format!("{allocated} of its {total} bytes are in use");
            return Err(Error::OutOfMemory(reason));
        }
        blocks.allocated_bytes += size;
        drop(blocks);
        allocate().inspect_err(|_| self.blocks.lock().allocated_bytes -= size)
    }

    /// Takes a block back, and gives the blocks that the caller must now free.
    pub fn put(&self, size: usize, memory: Handle) -> Vec<Handle> {
        let mut blocks = self.blocks.lock();
        blocks.idle_bytes += size;
        // A block too large to keep is evicted first, so that it does not push the others out.
        if size > self.max_idle_bytes {
            blocks.idle.push_front((size, memory));
        } else {
            blocks.idle.push_back((size, memory));
        }
        blocks.evict_down_to(self.max_idle_bytes)
    }

    /// Gives up every idle block, for the caller to free.
    pub fn drain(&self) -> Vec<Handle> {
        self.blocks.lock().evict_down_to(0)
    }

    pub fn allocated_bytes(&self) -> usize {
        self.blocks.lock().allocated_bytes
    }
}

impl Blocks {
    /// Gives up the oldest idle blocks until the rest are within bounds.
    fn evict_down_to(&mut self, bytes: usize) -> Vec<Handle> {
        let mut evicted = Vec::new();
        while (self.idle_bytes > bytes || self.idle.len() > MAX_IDLE_BLOCKS)
            && let Some((size, memory)) = self.idle.pop_front()
        {
            self.idle_bytes -= size;
            self.allocated_bytes -= size;
            evicted.push(memory);
        }
        evicted
    }
}
