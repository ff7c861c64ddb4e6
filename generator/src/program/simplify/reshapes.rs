//! Reshapes the operands of element-wise work in place of its result, which would be stored first.

use crate::Shape;
use crate::program::build::Builder;
use crate::program::{Expr, Node, NodeId, Program};

/// The most nodes that one reshape is pushed through, which bounds the growth of the program.
const MAX_NODES: usize = 64;

/// `None` if the program has no reshape.
pub(super) fn push_inward(program: &Program) -> Option<Program> {
    let is_reshape = |node: &Node| matches!(node.expr, Expr::Reshape(_));
    program.nodes.iter().any(is_reshape).then(|| {
        Builder::rewrite(program, |out, node| {
            let pushed = match node.expr {
                Expr::Reshape(a) if out[a].shape != Shape::Scalar => {
                    reshaped(out, a, node.shape, &mut { MAX_NODES })
                }
                _ => None,
            };
            pushed.unwrap_or_else(|| out.add(node))
        })
    })
}

/// A value in another shape, if it is element-wise work on memory that strides can reshape. Each
/// new node keeps its statement, and so sees the same snapshot.
fn reshaped(out: &mut Builder, id: NodeId, shape: Shape, budget: &mut usize) -> Option<NodeId> {
    let node = out[id].clone();
    if node.shape == Shape::Scalar {
        return Some(id);
    }
    *budget = budget.checked_sub(1)?;
    let expr = match node.expr {
        Expr::Load(view) => Expr::Load(view.reshaped(shape)?),
        ref expr if expr.is_element_wise() => {
            let operands = node.expr.operands().into_iter();
            let operands = operands.map(|operand| reshaped(out, operand, shape, budget));
            let mut operands = operands.collect::<Option<Vec<_>>>()?.into_iter();
            node.expr
                .map(|_| operands.next().expect("one for each operand"))
        }
        _ => return None,
    };
    Some(out.add(Node {
        expr,
        shape,
        ..node
    }))
}
