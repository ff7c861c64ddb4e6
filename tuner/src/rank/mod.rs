//! Predicts candidates' times: the generator's analytic estimate, corrected by a model where there
//! is one.

mod features;
mod library;
mod model;
mod ranker;
mod tiers;
mod view;

pub(crate) use self::features::COUNTED;
pub use self::library::install;
pub use self::model::{Model, Node, Stage};
pub use self::ranker::Ranker;
pub use self::tiers::Tiers;
#[cfg(feature = "train")]
pub(crate) use self::view::CandidateView;
pub(crate) use self::view::roofline;
