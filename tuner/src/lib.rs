//! Internal to vcl: ranking, search and the store of tuned results.
//!
//! A [`Policy`] turns a program into a [`Decision`]. For each nest it may ask the device's
//! [`Tuner`], which lists the nest's profiles as a [`Space`]. A [`Ranker`] predicts their times
//! from their features, a [`search`] compiles and times the most promising, and a [`Database`]
//! keeps every outcome and the winner.

mod bundle;
mod collect;
mod decision;
#[cfg(feature = "llvm")]
pub mod dynamic;
mod error;
pub mod explain;
mod learning;
mod measure;
mod policy;
pub mod rank;
pub mod search;
mod space;
mod store;
#[cfg(feature = "train")]
pub mod train;
mod tuner;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bundle::Bundle;
pub use collect::Sampling;
pub use decision::{Choice, Decision, Origin};
pub use error::{Error, Result};
pub use explain::Explanation;
pub use measure::{Event, Observer, Rewrite, Session, Task};
pub use policy::{ForcedProfiles, Mode, Policy, Purpose, Review, Verdict};
pub use rank::{Ranker, Tiers};
pub use search::Effort;
pub use space::{Candidate, Compiled, Machine, Outcome, Problem, Space, Tier};
pub use store::{Archive, Database, Entry, default_path};
pub use tuner::Tuner;
pub use vcl_generator::target::Precision;

/// Locks a mutex whose contents stay sound even if a holder panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
