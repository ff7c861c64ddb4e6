//! Templates in which an element depends on others of its row, or several reach one place.
//!
//! | Template | A group of lanes | Suits |
//! |---|---|---|
//! | `scan` | runs along its part of a few rows, after a first kernel has totalled each part | every scan |
//! | `bitonic` | sorts a few rows in shared memory | short rows |
//! | `radix` | moves its part of a row by one digit of the key, in each of several passes | long rows |
//! | `atomics` | adds integers atomically, through a copy in shared memory if that fits | histograms |
//! | `runs` | sums stretches of the rows once they are sorted by index | every other scatter |
//!
//! No group waits for another, and the only atomics add integers, so the bits are the same on
//! every run.

mod atomics;
mod bitonic;
mod key;
mod passes;
mod prefix;
mod radix;
mod runs;
mod scan;

pub(super) use atomics::Atomics;
pub(super) use bitonic::Bitonic;
pub(super) use radix::Radix;
pub(super) use runs::Runs;
pub(super) use scan::Scan;
