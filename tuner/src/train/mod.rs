//! Fits a ranking model to recorded timings, and judges how well it chooses.

mod evaluate;
mod fit;
mod refit;
mod report;
mod trees;

pub use self::evaluate::{Judge, LeftOut};
pub use self::fit::{ConstantsFit, fit};
pub use self::refit::{Change, changes, refit};
pub use self::report::Evaluation;
