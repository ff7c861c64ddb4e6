//! Internal to vcl: the grammar and rank rules.

mod elem;
mod op;

pub use elem::Elem;
pub use op::{Binary, Unary};
