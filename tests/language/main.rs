//! The macros, as Rust code meets them.

mod limits;
mod macros;
mod shared;
