//! Internal to vcl: the grammar, and the rules for ranks and element types.
//!
//! [`parse`] turns text into a [`Tree`]. The macros print their tokens as text and call it too,
//! so there is one grammar.

mod elem;
mod error;
mod function;
mod lex;
mod literal;
mod op;
mod parse;
pub mod rank;
pub mod rounding;
pub mod sparse;
pub mod tree;
pub mod types;

pub use elem::Elem;
pub use error::{Error, Span, abbreviate};
pub use literal::{Literal, Magnitude};
pub use op::{Binary, Unary};
pub use parse::{Origin, parse, parse_definitions, parse_with_data};
pub use tree::{Name, OperandUse, Tree};

/// The longest text, in bytes.
pub const MAX_BYTES: usize = 1 << 20;
/// The deepest nesting of brackets.
pub const MAX_DEPTH: usize = 256;
/// The most axes of a tensor.
pub const MAX_RANK: usize = 6;

/// The most operands. In a macro, each mention of an operand counts.
pub const MAX_OPERANDS: usize = 4096;
/// The most operations, operands and literals together.
pub const MAX_NODES: usize = 20_000;
