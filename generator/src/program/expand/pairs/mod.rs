//! Keeps a large product from being stored if it is only reduced.
//!
//! A *source* is a value that is far larger than what it is computed from, as the products or the
//! distances of all pairs of points are. What follows from it is *wide*, up to the *sinks* that make it
//! small again. `survey` finds these. On a GPU, `fuse` writes each sink as a formula for the pair
//! templates. `panels` serves all the rest, with a loop over slices of one axis.

mod formula;
mod fuse;
mod panels;
mod script;
mod share;
mod slice;
mod stage;
mod survey;

use crate::program::Expr;
use crate::{Program, Target};

/// The most loops of panels inside each other. A batch needs one for each of its large axes.
const MAX_NESTING: usize = 4;

/// An equal program that stores no wide value whole. `None` if it needs no change.
pub(super) fn unstored(program: &Program, target: &Target) -> Option<Program> {
    let least = fuse::least_cells(target).min(panels::least_cells(target));
    let is_large = program
        .nodes
        .iter()
        .any(|node| node.shape.count() >= least && !program.statements[node.statement].is_step());
    let reduces =
        |expr: &Expr| matches!(expr, Expr::Reduce { .. } | Expr::Norm(_) | Expr::Along(..));
    if !is_large || !program.nodes.iter().any(|node| reduces(&node.expr)) {
        return None;
    }
    let shared = share::equal_nodes(program);
    let mut changed = fuse::fused(&shared, target);
    for _ in 0..MAX_NESTING {
        match panels::in_panels(changed.as_ref().unwrap_or(&shared), target) {
            Some(sliced) => changed = Some(sliced),
            None => break,
        }
    }
    changed
}
