//! Internal to vcl: the `vcl!`, `program!` and `define!` macros.
//!
//! A macro prints its tokens as text, parses that with the one grammar, and expands to code that
//! takes a handle on each operand and passes them to a static call site. Beside it go witnesses
//! that never run, through which rustc checks ranks and element types.

mod define;
mod expand;
mod source;
mod witness;

use proc_macro::TokenStream;

use crate::expand::{Goal, expand};

#[allow(missing_docs, reason = "documented where `vcl` exports it")]
#[proc_macro]
pub fn vcl(input: TokenStream) -> TokenStream {
    expand(input.into(), Goal::Run).into()
}

#[allow(missing_docs, reason = "documented where `vcl` exports it")]
#[proc_macro]
pub fn program(input: TokenStream) -> TokenStream {
    expand(input.into(), Goal::Program).into()
}

#[allow(missing_docs, reason = "documented where `vcl` exports it")]
#[proc_macro]
pub fn define(input: TokenStream) -> TokenStream {
    define::define(input.into()).into()
}
