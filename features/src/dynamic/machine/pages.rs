//! Copies of buffers that are kept elsewhere, filled page by page as a kernel touches them.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};

use super::memory::Location;
use crate::dynamic::BufferSource;
use crate::{Error, Result};

const PAGE_BYTES: usize = 16 << 10;
/// A page that follows a run of present ones brings as many more with it, up to this number.
const MAX_READ_AHEAD: usize = 31;

struct Buffer {
    /// Only its capacity is used, so that the system provides no memory for absent pages.
    _memory: Vec<u8>,
    address: usize,
    bytes: usize,
    present: Vec<AtomicBool>,
}

/// The copies for one launch.
pub struct Pages<'a> {
    source: &'a dyn BufferSource,
    buffers: Vec<Buffer>,
    /// Why the source could not be read. This is locked while pages are being filled.
    failure: Mutex<Option<io::Error>>,
}

impl<'a> Pages<'a> {
    pub fn new(source: &'a dyn BufferSource) -> Result<Self> {
        let buffer = |&bytes: &u64| {
            let (bytes, mut memory) = (usize::try_from(bytes).ok()?, Vec::<u8>::new());
            memory.try_reserve_exact(bytes).ok()?;
            Some(Buffer {
                address: memory.as_mut_ptr().expose_provenance(),
                _memory: memory,
                bytes,
                present: Vec::from_iter((0..bytes.div_ceil(PAGE_BYTES)).map(|_| false.into())),
            })
        };
        let buffers: Option<_> = source.sizes().iter().map(buffer).collect();
        Ok(Self {
            source,
            buffers: buffers.ok_or_else(|| {
                Error::Invalid("there is no memory for a copy of its buffers".to_owned())
            })?,
            failure: Mutex::default(),
        })
    }

    /// Each buffer's place and size.
    pub fn places(&self) -> Vec<(Location, u64)> {
        let place = |(index, buffer): (_, &Buffer)| (Location::Paged(index), buffer.bytes as u64);
        self.buffers.iter().enumerate().map(place).collect()
    }

    /// The start of a buffer, once a range that lies within it is present.
    #[inline(always)]
    pub fn require(&self, index: usize, offset: usize, bytes: usize) -> Option<*mut u8> {
        let (buffer, page) = (&self.buffers[index], offset / PAGE_BYTES);
        let is_ready = offset % PAGE_BYTES + bytes <= PAGE_BYTES
            && buffer.present.get(page).is_some_and(|it| it.load(Acquire));
        (is_ready || self.fill(index, offset, bytes))
            .then(|| std::ptr::with_exposed_provenance_mut(buffer.address))
    }

    #[cold]
    fn fill(&self, index: usize, offset: usize, bytes: usize) -> bool {
        let buffer = &self.buffers[index];
        let is_present = |page: &usize| buffer.present[*page].load(Relaxed);
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        for page in offset / PAGE_BYTES..(offset + bytes).div_ceil(PAGE_BYTES) {
            if failure.is_some() || is_present(&page) {
                continue;
            }
            let behind = (0..page).rev().take(MAX_READ_AHEAD).take_while(is_present);
            let wanted = (page..buffer.present.len()).take(1 + behind.count());
            let end = page + wanted.take_while(|page| !is_present(page)).count();
            let start = page * PAGE_BYTES;
            let length = buffer.bytes.min(end * PAGE_BYTES) - start;
            // SAFETY: the range lies within the allocation, and is zeroed before it is borrowed. No
            // kernel touches an absent page, and the lock keeps other threads from filling it.
            let target = unsafe {
                let first: *mut u8 = std::ptr::with_exposed_provenance_mut(buffer.address + start);
                first.write_bytes(0, length);
                std::slice::from_raw_parts_mut(first, length)
            };
            *failure = self.source.read(index, start as u64, target).err();
            for present in &buffer.present[page..end] {
                present.store(failure.is_none(), Release);
            }
        }
        failure.is_none()
    }

    /// Fails if a page could not be filled.
    pub fn finish(self) -> Result<()> {
        let failure = self.failure.into_inner();
        match failure.unwrap_or_else(PoisonError::into_inner) {
            Some(error) => Err(Error::Invalid(format!("cannot read its buffers: {error}"))),
            None => Ok(()),
        }
    }
}
