//! The kernel IR: structured statements over single-assignment values.
//!
//! Templates write it through a [`Builder`]. It has C's operations, for indices, and the
//! language's, for the user's numbers, both on vectors of any width. What a template writes means
//! the same on every target, unless it holds inline PTX or a shuffle.
//!
//! Every operation on floats rounds once, and only [`Val::mul_add`] fuses two of them.

mod builder;
mod code;
mod control;
mod language;
mod low_bits;
mod memory;
mod nest;
mod val;
mod validate;

pub use builder::Builder;
pub(crate) use code::{Access, Asm, Code, Expr, Id, Infix, Space, Stmt, Value};
pub use code::{Effect, INDEX, Kernel, Ty, Unroll};
pub use control::Var;
pub use memory::Ptr;
pub use val::{IntoVal, Val};
