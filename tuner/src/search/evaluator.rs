//! What a search asks of a device.

use std::sync::Arc;
use std::time::Duration;

use crate::{Compiled, Outcome, Result, Space};

/// Compiles and times candidates: a device, or a recording of one.
pub trait Evaluator {
    /// Compiles candidates in parallel. After `compile_time` it starts no more, and leaves out
    /// those not started.
    fn inspect(
        &mut self,
        space: &Space,
        batch: &[usize],
        compile_time: Duration,
    ) -> Vec<Inspection>;

    /// Verifies and times a candidate.
    fn time(&mut self, space: &Space, index: usize) -> Result<Outcome>;

    /// Times candidates again, in turns and with more care.
    fn retime(&mut self, space: &Space, finalists: &[usize]) -> Result<Vec<Outcome>>;

    /// The time spent so far.
    fn elapsed(&self) -> Duration;
}

/// A candidate's position, and its features or why it has none.
pub type Inspection = (usize, Result<Arc<Compiled>, Outcome>);
