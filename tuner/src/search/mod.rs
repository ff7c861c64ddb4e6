//! The search: features that cost nothing draw up a shortlist, compiled features rank it again,
//! and each timing corrects the predictions of similar candidates.

mod budget;
mod evaluator;
mod replay;
mod score;
mod strategy;
mod surrogate;

pub use self::budget::{Budget, Effort};
pub use self::evaluator::{Evaluator, Inspection};
pub use self::replay::Replay;
pub use self::score::{Score, fixed_profile_shares, random_trials};
pub(crate) use self::strategy::retime;
pub use self::strategy::{Search, finish};
