//! Merges equal nodes, so that a product which is written twice is one source.

use std::collections::HashMap;

use crate::program::build::Builder;
use crate::program::{Action, Expr, Node, NodeId, Outside, Span};
use crate::{Program, Storage};

/// Whether a node may fault, and so belongs to its own statement.
pub(super) fn is_tied(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Gather {
            outside: Outside::Fault,
            ..
        } | Expr::Reduce {
            span: Span::Segment(_),
            ..
        } | Expr::Scatter { .. }
            | Expr::Panel(_)
    )
}

/// An equal program whose nodes are in the order of their statements, and differ from each other
/// unless a write or a loop lies between them.
pub(super) fn equal_nodes(program: &Program) -> Program {
    let (mut out, mut moved) = (Builder::default(), vec![NodeId(0); program.nodes.len()]);
    let (mut known, mut versions) = (HashMap::new(), HashMap::<Storage, usize>::new());
    for (statement, born) in program.statements.iter().zip(program.born()) {
        for id in born {
            let expr = program[id].expr.map(|operand| moved[operand.0]);
            let node = Node {
                expr,
                ..program[id]
            };
            let version = match node.expr {
                Expr::Load(view) => versions.get(&view.storage).copied().unwrap_or(0),
                _ => 0,
            };
            moved[id.0] =
                if statement.is_step() || is_tied(&node.expr) || !program.sparse.is_empty() {
                    out.add(node)
                } else {
                    let key = (node.expr.clone(), node.elem, node.shape, version);
                    *known.entry(key).or_insert_with(|| out.add(node))
                };
        }
        match statement.action {
            Action::Assign(target, _) => *versions.entry(target.storage).or_default() += 1,
            Action::Loop { .. } | Action::Break(..) | Action::End => known.clear(),
            Action::Evaluate => {}
        }
    }
    out.finish(program, |root| moved[root.0])
}
