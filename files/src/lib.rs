//! Internal to vcl: replacing files safely, and the file formats of arrays.

mod replace;

pub use replace::{Replacement, replace};
