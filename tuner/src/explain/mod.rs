//! Accounts of how a program runs and why, as text, JSON or a web page.

mod build;
mod html;
mod pattern;
mod reasons;
mod report;
mod text;

pub use self::report::{ChoiceReport, Explanation, StepReport, VariantReport};
