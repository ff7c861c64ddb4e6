//! Faults that kernels find in their data, and report without stopping the device.

use std::sync::atomic::Ordering;

use vcl_generator::program::fault::{Fault, Suspect};

use crate::driver::Handle;
use crate::{Device, Result};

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
                .extend(statements.iter().map(|it| (it.code, it.clone())));
            self.faults().armed.store(true, Ordering::Relaxed);
        }
    }

    /// A fault that a statement has met since the last call, if any has. Where one
    /// might have, this waits for all that is enqueued.
    pub fn take_fault(&self) -> Result<Option<Fault>> {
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
            Ok(Fault::of_word(code, |code| suspects.remove(&code)))
        })
    }
}
