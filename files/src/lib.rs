//! Internal to vcl: replacing files safely, and the file formats of arrays.

#[cfg(feature = "arrays")]
pub mod arrays;
mod replace;

pub use replace::{Replacement, replace};
