//! A pattern whose arrays lie on a device, and are read into host memory only if something needs them.

use std::sync::{Arc, LazyLock};

use super::lengths::Lengths;
use crate::Pattern;

/// Reads one of the two arrays of a canonical pattern.
pub type Fetch = Box<dyn FnOnce() -> Arc<Vec<u32>> + Send>;

pub(super) struct Remote {
    pub starts: LazyLock<Arc<Vec<u32>>, Fetch>,
    pub columns: LazyLock<Arc<Vec<u32>>, Fetch>,
}

impl Remote {
    pub fn pattern(&self, lengths: &Lengths) -> Pattern {
        let [rows, cols] = lengths.shape;
        Pattern::from_shared(
            rows,
            cols,
            Arc::clone(&self.starts),
            Arc::clone(&self.columns),
        )
    }
}
