//! The host's way to touch a kernel's memory.
//!
//! Work-groups run on several threads, and a kernel may race with itself. That must not be undefined
//! behaviour in the caller's process. So Rust touches this memory only here, as relaxed atomic
//! bytes, and compiled code touches it only with volatile loads and stores, which yield whatever the
//! hardware does. A race then gives some mix of the bytes that were written, as it does on a device.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// A range of a kernel's memory that has passed the bounds check.
#[derive(Clone, Copy)]
pub struct CheckedBytes {
    start: *mut u8,
    length: usize,
}

impl CheckedBytes {
    /// # Safety
    /// The range must be allocated, with no Rust reference to it, whenever the result is used.
    pub unsafe fn new(start: *mut u8, length: usize) -> Self {
        Self { start, length }
    }

    /// The address for compiled code to use.
    pub fn start(self) -> *mut u8 {
        self.start
    }

    fn cells(&self) -> impl DoubleEndedIterator<Item = &AtomicU8> + ExactSizeIterator {
        // SAFETY: `new` requires the range to be allocated, and Rust only accesses it atomically.
        (0..self.length).map(|index| unsafe { AtomicU8::from_ptr(self.start.add(index)) })
    }

    /// Copies the range to the start of `bytes`.
    pub fn load(self, bytes: &mut [u8]) {
        for (byte, cell) in bytes.iter_mut().zip(self.cells()) {
            *byte = cell.load(Relaxed);
        }
    }

    /// Fills the range from the start of `bytes`.
    pub fn store(self, bytes: impl IntoIterator<Item = u8>) {
        for (cell, byte) in self.cells().zip(bytes) {
            cell.store(byte, Relaxed);
        }
    }

    /// Copies the range to one of the same length, which it may overlap.
    pub fn copy_to(self, target: Self) {
        let pairs = self.cells().zip(target.cells());
        let copy = |(from, to): (&AtomicU8, &AtomicU8)| to.store(from.load(Relaxed), Relaxed);
        if target.start < self.start {
            pairs.for_each(copy);
        } else {
            pairs.rev().for_each(copy);
        }
    }
}
