//! How much compiling and timing each kind of search may do.

use std::time::Duration;

use crate::Space;

/// How hard to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effort {
    /// Times at most 8 variants.
    Quick,
    /// Times up to 128 variants, or 64 of a matrix product.
    Full,
    /// Times every variant.
    Exhaustive,
}

/// The limits of a search.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Shortlists that it may draw up.
    pub rounds: usize,
    /// Candidates in a shortlist.
    pub shortlist: usize,
    /// How long after a shortlist's first compilation another may start.
    pub patience: Duration,
    /// Candidates that it may time in all.
    pub timings: usize,
    /// How long after its start another round may.
    pub time: Duration,
}

impl Budget {
    /// For a choice without timings. The second round is for when the first disappoints.
    pub fn predict(space: &Space) -> Self {
        let milliseconds = if space.problem.is_product() { 600 } else { 120 };
        Self {
            rounds: 2,
            // NVRTC compiles only about three at a time, and twice as many choose only 0.3% better.
            shortlist: 4,
            patience: Duration::from_millis(milliseconds),
            timings: 0,
            time: Duration::ZERO,
        }
    }

    /// For [`Effort::Quick`].
    pub fn quick(space: &Space) -> Self {
        Self {
            rounds: 2,
            // A CPU's compiler is slow and reports nothing, so it compiles only what is timed.
            shortlist: if space.machine.cpu { 4 } else { 8 },
            patience: Duration::from_secs(1),
            timings: 8,
            time: Duration::from_secs(if space.machine.cpu { 20 } else { 3 }),
        }
    }

    /// For [`Effort::Full`].
    pub fn full(space: &Space) -> Self {
        let rounds = if space.problem.is_product() { 4 } else { 8 };
        Self {
            rounds,
            shortlist: 16,
            patience: Duration::MAX,
            timings: 16 * rounds,
            time: Duration::from_secs(if space.machine.cpu { 30 } else { 10 }),
        }
    }
}
