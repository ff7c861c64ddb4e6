//! The one place that says how a program's plan and profiles are chosen.

mod bundled;
mod cache;
mod fusion;
mod order;
mod review;
mod settings;

pub(crate) use self::fusion::Plans;
pub use self::order::{Policy, Purpose};
pub use self::review::{Review, Verdict};
pub use self::settings::{ForcedProfiles, Mode};
