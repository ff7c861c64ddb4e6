//! Writes composite operations in terms of what the planner takes.

mod border;
mod factoring;
mod moments;
mod norm;
mod pairs;
mod product;
mod sample;
mod script;
mod sliding;
mod symmetry;

use super::build::Builder;
use super::window::Window;
use super::{Expr, Node, Outside, Program, Span};
use crate::{Shape, Target};

/// An equal program with no [`Expr::Norm`], in which each matrix product is an [`Expr::Product`], and
/// each [`Expr::Panel`] fits one of the target's kernels.
pub fn expand(program: &Program, target: &Target) -> Program {
    let blocked = factoring::in_blocks(program, target);
    let program = blocked.as_ref().unwrap_or(program);
    let sampled = (!program.sparse.is_empty()).then(|| sample::sample_reductions(program));
    let program = sampled.as_ref().unwrap_or(program);
    let unstored = pairs::unstored(program, target);
    let expanded = Builder::rewrite(unstored.as_ref().unwrap_or(program), |out, node| match node
        .expr
    {
        Expr::Norm(a) => out.euclidean_norm(a, node.shape.rank()),
        // Segments belong to rows, so a lone one is given a row.
        Expr::Reduce {
            op,
            terms,
            span: span @ Span::Segment(_),
        } if node.shape == Shape::Scalar => {
            let row = out.broadcast(terms, &[1], Shape::Matrix(1, out[terms].shape.count()));
            let reduced = out.reduce(op, row, 1, span);
            out.window(reduced, Window::corner(1))
        }
        _ => out
            .matrix_product(&node, target)
            .or_else(|| out.in_one_pass(&node, target))
            .unwrap_or_else(|| out.add(node)),
    });
    // The windows that are left are those that no product took.
    let has_border = |node: &Node| {
        matches!(
            node.expr,
            Expr::Gather {
                outside: Outside::Zero,
                ..
            }
        )
    };
    if !target.is_cpu() || !expanded.nodes.iter().any(has_border) {
        return expanded;
    }
    Builder::rewrite(&expanded, |out, node| {
        out.padded_once(&node).unwrap_or_else(|| out.add(node))
    })
}
