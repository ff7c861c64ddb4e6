//! Faults that kernels find in their data, and report without stopping the device.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::driver::Handle;
use crate::{Device, Result};

/// A statement that can fault, with the code that its kernels leave in the device's word.
pub(crate) type Suspect = (u64, Arc<str>);

impl Device {
    /// The memory of [`vcl_generator::Storage::Fault`].
    pub(crate) fn fault_word(&self) -> Result<Handle> {
        self.enqueue(|driver| {
            let mut word = self.faults().word.lock();
            if let Some(word) = *word {
                return Ok(word);
            }
            let fresh = driver.alloc(size_of::<u64>())?;
            driver.fill(fresh, size_of::<u64>(), &[0])?;
            Ok(*word.insert(fresh))
        })
    }

    /// Notes statements that are being enqueued. The caller holds the device's lock.
    pub(crate) fn suspect(&self, statements: &[Suspect]) {
        if !statements.is_empty() {
            self.faults()
                .suspects
                .lock()
                .extend(statements.iter().cloned());
            self.faults().armed.store(true, Ordering::Relaxed);
        }
    }

    /// A statement that has met an index out of range since the last call, if any has. Where one
    /// might have, this waits for all that is enqueued.
    pub fn take_fault(&self) -> Result<Option<Arc<str>>> {
        let faults = self.faults();
        if !faults.armed.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let word = self.fault_word()?;
        self.enqueue(|driver| {
            let mut code = [0; size_of::<u64>()];
            self.wait(|driver| driver.read(word, 0, &mut code))?;
            let code = u64::from_ne_bytes(code);
            if code != 0 {
                driver.fill(word, size_of::<u64>(), &[0])?;
            }
            faults.armed.store(false, Ordering::Relaxed);
            let mut suspects = std::mem::take(&mut *faults.suspects.lock());
            // A graph that the user has recorded runs without being enqueued here.
            let unknown = || "a statement that was recorded earlier".into();
            Ok((code != 0).then(|| suspects.remove(&code).unwrap_or_else(unknown)))
        })
    }
}
