//! A space: one nest's candidates on one machine, with all that is known of each.
//!
//! Spaces hold no device and no kernel, so a recorded one ranks and replays as a live one does.

mod candidate;
mod candidates;
mod digest;
mod machine;
mod problem;
mod upgrade;

pub use self::candidate::{Candidate, Compiled, Outcome, Tier};
pub use self::candidates::Space;
pub(crate) use self::digest::digest;
pub use self::machine::Machine;
pub use self::problem::Problem;
pub(crate) use self::upgrade::RecordedWorkload;
