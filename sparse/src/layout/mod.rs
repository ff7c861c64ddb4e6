//! How a pattern is laid out for kernels, and which layout its features choose.
//!
//! A [`Layout`] is tables of indices, and an order for the values. It holds no values, so one
//! serves every matrix of the same pattern.

mod choice;
mod diagonals;
mod encoding;
mod features;
mod lengths;
mod remote;
mod rows;
mod sliced;
mod slices;
mod structure;
mod tables;

pub use self::encoding::{Encoding, Format, MOST_PIECES, SHARE_ENTRIES, SHARE_ROWS, SLICE, Table};
pub use self::features::Features;
pub use self::lengths::Lengths;
pub use self::remote::Fetch;
pub use self::structure::{Structure, StructureRef};
pub use self::tables::{Layout, Unsuited};
