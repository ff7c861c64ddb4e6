//! Large copies between a GPU and ordinary host memory.
//!
//! A driver stages such a copy through pinned memory on one thread, which is several times slower than
//! the bus. Here several threads each stage a chunk while the bus moves those of the others.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::driver::host::on_workers;
use crate::driver::{Direction, Move, Pages};
use crate::pinned::is_pinned;
use crate::{Device, Kind, Result};

/// The driver takes one thread's calls at a time, so smaller chunks wait for those and not for the bus.
const CHUNK_BYTES: usize = 2 << 20;
/// Smaller copies would not repay waking the threads.
const LEAST_BYTES: usize = 4 * CHUNK_BYTES;
const MAX_THREADS: usize = 12;

impl Device {
    /// Whether [`Device::stage`] is the faster way to make a copy.
    pub(crate) fn stages(&self, copy: Move) -> bool {
        self.info().kind == Kind::DiscreteGpu
            && copy.bytes >= LEAST_BYTES
            && !is_pinned(copy.address, copy.bytes)
    }

    /// Makes a copy, whatever is enqueued, and waits for it.
    ///
    /// # Safety
    /// Both of its ranges must be valid, and the host's must be the caller's to read or write.
    pub(crate) unsafe fn stage(&self, whole: Move) -> Result<()> {
        let next = AtomicUsize::new(0);
        let take_chunks = |_| {
            let idle = self.staging().lock().pop();
            let pages = idle.map_or_else(|| self.driver().transfers().pin(CHUNK_BYTES), Ok)?;
            let starts = std::iter::repeat_with(|| next.fetch_add(CHUNK_BYTES, Ordering::Relaxed));
            // SAFETY: the caller's promise, and each chunk goes to one thread.
            let copy = |start| unsafe { self.stage_chunk(whole, start, pages) };
            let copied = starts
                .take_while(|&start| start < whole.bytes)
                .try_for_each(copy);
            self.staging().lock().push(pages);
            copied
        };
        self.call(|_| on_workers(|| (0..MAX_THREADS).into_par_iter().try_for_each(take_chunks))?)
    }

    /// # Safety
    /// As for [`Device::stage`], and no other copy may be using `pages`.
    unsafe fn stage_chunk(&self, whole: Move, start: usize, pages: Pages) -> Result<()> {
        let (transfers, bytes) = (
            self.driver().transfers(),
            CHUNK_BYTES.min(whole.bytes - start),
        );
        let (theirs, ours) = ((whole.address + start) as *mut u8, pages.address as *mut u8);
        let chunk = Move {
            offset: whole.offset + start,
            address: pages.address,
            bytes,
            ..whole
        };
        if whole.direction == Direction::ToDevice {
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(theirs, ours, bytes) };
        }
        transfers.finish(transfers.start(chunk)?)?;
        if whole.direction == Direction::ToHost {
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(ours, theirs, bytes) };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Info;
    use crate::driver::host::{Host, info};

    #[test]
    fn a_staged_copy_moves_just_its_range() {
        let kind = Kind::DiscreteGpu;
        let device = Device::new(Info { kind, ..info() }, Box::new(Host));
        let sent = Vec::from_iter((0..LEAST_BYTES + 12_345).map(|at| (at % 251) as u8));
        let buffer = device.alloc(sent.len() + 10).unwrap();
        buffer.fill(&[255]).unwrap();
        buffer.write(3, &sent).unwrap();
        assert!(!device.staging().lock().is_empty());
        let mut read = vec![0; sent.len() + 8];
        buffer.read(1, &mut read).unwrap();
        assert!(read == [&[255; 2][..], &sent, &[255; 6]].concat());
    }
}
