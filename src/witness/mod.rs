//! What the macros expand to. Nothing here is for users, and any release may change it.

mod index;
mod operand;
mod rank;
mod ty;

pub use half::{bf16, f16};
use vcl_generator::bind::Index;
use vcl_syntax::Elem;

pub use self::index::{bound, pick};
pub use self::operand::Operand;
pub use self::ty::{MATRIX, SCALAR, Ty, VECTOR};
use crate::handle::Handle;
pub use crate::site::CallSite;
use crate::{Element, Result};

/// The type after `as`.
pub const fn elem<T: Element>() -> Elem {
    T::ELEM
}

/// Runs a call site that has `N` closing expressions.
pub fn run<const N: usize>(
    site: &'static CallSite,
    operands: &[Handle],
    indices: &[Index],
    types: &[Elem],
) -> Result<[Handle; N]> {
    let mut results = [const { None }; N];
    site.run(operands, indices, types, &mut results)?;
    Ok(results.map(|result| result.expect("a run gives every result")))
}
