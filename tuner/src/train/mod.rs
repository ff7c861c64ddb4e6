//! Fits a ranking model to recorded timings, and judges how well it chooses.

mod evaluate;
mod fit;
mod loss;
mod refit;
mod trees;

pub use self::evaluate::Evaluation;
pub use self::fit::{ConstantsFit, fit};
pub use self::refit::{Change, changes, refit};
