//! A stored choice.

use serde::{Deserialize, Serialize};

/// A choice that is kept: a nest's profile, or a program's fusion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The device, as [`crate::Machine::device_key`] gives it.
    pub device: String,
    /// The device with its software, as [`crate::Machine::key`] gives it.
    pub machine: String,
    /// Names all the problems that share the choice.
    pub key: String,
    /// The sizes that it was made for.
    pub shape: String,
    /// The statements that it was made for.
    pub statements: String,
    /// The element type's name.
    pub elem: String,
    /// A profile, `fusion=resident` or `fusion=split`.
    pub choice: String,
    /// The winner's time; `None` for a prediction.
    pub microseconds: Option<f64>,
    /// When it was made, in milliseconds since 1970.
    pub made: i64,
}
