//! The one place that says how a program's plan and profiles are chosen.

mod cache;
mod fusion;
mod order;
mod settings;

pub use self::order::{Policy, Purpose};
pub use self::settings::{ForcedProfiles, Mode};
