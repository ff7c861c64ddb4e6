//! Predicts candidates' times: the generator's analytic estimate, corrected by a model where there
//! is one.

mod boost;
mod features;
mod grow;
mod lesson;
mod library;
pub(crate) mod loss;
mod model;
mod ranker;
mod tiers;
mod view;

#[cfg(feature = "train")]
pub(crate) use self::boost::Table;
pub(crate) use self::features::COUNTED;
#[cfg(feature = "train")]
pub(crate) use self::features::is_input;
pub use self::lesson::{Ceilings, Lesson};
pub use self::library::install;
pub use self::model::{Model, Node, Stage};
pub use self::ranker::Ranker;
pub use self::tiers::Tiers;
#[cfg(feature = "train")]
pub(crate) use self::view::CandidateView;
pub(crate) use self::view::roofline;
