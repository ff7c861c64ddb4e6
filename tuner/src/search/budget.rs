//! How much compiling and timing each kind of search may do.

use std::time::Duration;

use crate::{Machine, Space};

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
    /// The most shortlists that it may compile.
    pub rounds: usize,
    /// Candidates in a shortlist.
    pub shortlist: usize,
    /// How long after a shortlist's first compilation another may start.
    pub compile_time: Duration,
    /// Candidates that it may time in all.
    pub timings: usize,
    /// How long after the start of the search another round may begin.
    pub time: Duration,
}

impl Budget {
    /// For a choice without timings. Another shortlist is compiled only if all so far rank badly
    /// once their compiled features are known.
    pub fn predict(space: &Space) -> Self {
        // NVRTC compiles little in parallel, and longer shortlists choose kernels that are at most 0.2% faster.
        let (rounds, shortlist) = if space.problem.is_tiled() {
            (3, 1)
        } else {
            (2, 3)
        };
        Self {
            rounds,
            shortlist,
            compile_time: Duration::from_millis(120),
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
            compile_time: Duration::from_secs(1),
            timings: 8,
            time: Self::quick_time(&space.machine),
        }
    }

    /// The [`Budget::time`] of a quick search.
    pub(crate) fn quick_time(machine: &Machine) -> Duration {
        Duration::from_secs(if machine.cpu { 20 } else { 3 })
    }

    /// For [`Effort::Full`].
    pub fn full(space: &Space) -> Self {
        let rounds = if space.problem.is_product() { 4 } else { 8 };
        Self {
            rounds,
            shortlist: 16,
            compile_time: Duration::MAX,
            timings: 16 * rounds,
            time: Duration::from_secs(if space.machine.cpu { 30 } else { 10 }),
        }
    }
}
