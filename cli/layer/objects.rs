//! What the layer remembers of the application's OpenCL objects.
//!
//! Programs and kernels are not forgotten when they are released, because only the driver knows when
//! that frees them. Their entries are replaced when the driver reuses their addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::api::Handle;
use crate::wire::{Argument, Unit};

#[derive(Clone, Default)]
pub struct Program {
    /// Empty if its source is not known.
    pub units: Arc<Vec<Unit>>,
    /// Whether its options are those that its binary was first built with.
    pub is_binary: bool,
}

#[derive(Clone, Default)]
pub struct Kernel {
    pub units: Arc<Vec<Unit>>,
    pub arguments: BTreeMap<u32, Argument>,
}

pub struct Objects {
    pub programs: BTreeMap<Handle, Program>,
    /// The sources of the binaries that the application has fetched, by a hash of each.
    pub binaries: BTreeMap<u64, Arc<Vec<Unit>>>,
    pub kernels: BTreeMap<Handle, Kernel>,
    pub buffers: BTreeSet<Handle>,
    /// The size of each allocation of shared virtual memory, by its address.
    pub shared: BTreeMap<usize, usize>,
    /// The user events that have no status yet.
    pub open_events: BTreeSet<Handle>,
}

static OBJECTS: Mutex<Objects> = Mutex::new(Objects {
    programs: BTreeMap::new(),
    binaries: BTreeMap::new(),
    kernels: BTreeMap::new(),
    buffers: BTreeSet::new(),
    shared: BTreeMap::new(),
    open_events: BTreeSet::new(),
});

/// Never hold this across a call to the driver, whose callbacks take it too.
pub fn objects() -> MutexGuard<'static, Objects> {
    OBJECTS.lock().unwrap_or_else(PoisonError::into_inner)
}
