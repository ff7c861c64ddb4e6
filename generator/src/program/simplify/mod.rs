//! Rewrites a program so that it does less work.
//!
//! `reshapes` spares element-wise work a copy, and `views` computes only the parts of values that are used. `sums` then regroups sums of
//! products by cost: `term` reads one as factors over shared indices, and `order` finds the
//! cheapest way to multiply them. Neither recurses over the length of an expression.

mod order;
mod reshapes;
mod sums;
mod term;
mod views;

use super::{Expr, Program};

/// An equal program, but for rounding and what an infinity or a NaN reaches.
pub fn simplify(program: &Program) -> Program {
    let has_views = |program: &Program| {
        program
            .nodes
            .iter()
            .any(|it| matches!(it.expr, Expr::Window(..)))
    };
    let reshaped = reshapes::push_inward(program);
    let program = reshaped.as_ref().unwrap_or(program);
    let regrouped = match has_views(program) {
        true => sums::regroup(&views::push_inward(program)),
        false => sums::regroup(program),
    };
    // A diagonal may have left only part of a factor in use.
    match has_views(&regrouped) {
        true => views::push_inward(&regrouped),
        false => regrouped,
    }
}
