//! Operands as the command line gives them: files, numbers, literals and shapes.

mod element;
mod file;
mod given;
mod literal;
mod noise;
mod parse;
mod patterns;
mod shape;
mod sparse;
#[cfg(test)]
mod tests;

pub use self::element::{elem_of, spell};
pub use self::given::{Given, HostOperand};
pub use self::parse::parse;
pub use self::sparse::read as read_sparse;
