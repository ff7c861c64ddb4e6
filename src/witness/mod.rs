//! What the macros expand to. Nothing here is for users, and any release may change it.

mod index;
mod integer;
mod operand;
mod output;
mod rank;
mod sparse;
mod ty;

pub use half::{bf16, f16};
use vcl_syntax::Elem;

pub use self::index::{bound, pick};
pub use self::operand::{Container, Operand};
pub use self::rank::{Rank0, Rank1, Rank2, Rank3, Rank4, Rank5, Rank6};
pub use self::ty::{MATRIX, SCALAR, Ty, VECTOR};
pub use crate::compare::assert_close;
use crate::handle::{Handle, Subscript, with_subscripts};
pub use crate::site::CallSite;
use crate::trace::Written;
use crate::{Element, Program, Result};

/// The type after `as`.
pub const fn elem<T: Element>() -> Elem {
    T::ELEM
}

/// Checks a call site's statements against their operands, without running them.
pub fn program(
    site: &'static CallSite,
    operands: &[Handle],
    subscripts: &[Subscript],
    types: &[Elem],
) -> Result<Program> {
    let (operands, indices) = with_subscripts(operands, subscripts);
    let mut program = Program::new(site.tree()?, operands.into_owned(), &indices, types)?;
    program.written = Written::At(site);
    Ok(program)
}

/// Runs a call site that has `N` closing expressions.
pub fn run<const N: usize>(
    site: &'static CallSite,
    operands: &[Handle],
    subscripts: &[Subscript],
    types: &[Elem],
) -> Result<[Handle; N]> {
    let mut results = [const { None }; N];
    let (operands, indices) = with_subscripts(operands, subscripts);
    site.run(&operands, &indices, types, &mut results)?;
    Ok(results.map(|result| result.expect("a run gives every result")))
}
