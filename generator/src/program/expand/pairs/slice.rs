//! How a slice of a value follows from slices of its operands.

use std::sync::Arc;

use crate::program::window::Window;
use crate::program::{Expr, NodeId, Span};
use crate::{Program, Shape};

/// A value, and the axis along which it is sliced.
pub(super) type Slice = (NodeId, usize);

/// The axis of a window's source that one of its own runs through whole, and alone.
fn source_axis(window: &Window, source: Shape, axis: usize) -> Option<usize> {
    let along = window.steps[axis].iter().position(|&step| step > 0)?;
    let moves = |own: usize| window.steps[own][along] > 0;
    let is_whole = window.steps[axis].iter().sum::<usize>() == 1
        && window.shape.extents()[axis] == source.extents()[along]
        && (0..window.steps.len()).all(|own| own == axis || !moves(own));
    is_whole.then_some(along)
}

/// Each operand of a slice, with the axis along which it is sliced unless it is needed whole. `None` if
/// the value cannot be computed in such slices.
pub(super) fn operands(
    program: &Program,
    (id, axis): Slice,
) -> Option<Vec<(NodeId, Option<usize>)>> {
    let (node, alike) = (&program[id], |id: NodeId| {
        (id, (program[id].shape.rank() > 0).then_some(axis))
    });
    let among = |places: &[usize]| places.iter().position(|&place| place == axis);
    Some(match node.expr {
        Expr::Broadcast(source, places) => vec![(source, among(&places))],
        Expr::Window(source, ref window) => {
            vec![(
                source,
                Some(source_axis(window, program[source].shape, axis)?),
            )]
        }
        Expr::Gather {
            source,
            places,
            indices,
            ..
        } => {
            let source = [(source, among(&places))].into_iter();
            source.chain(indices.into_iter().map(alike)).collect()
        }
        Expr::Reduce {
            span: Span::Segment(_),
            ..
        } => return None,
        Expr::Reduce { terms, .. } | Expr::Norm(terms) => vec![alike(terms)],
        Expr::Along(_, line) if axis + 1 < node.shape.rank() => vec![alike(line)],
        ref expr if expr.is_element_wise() => expr.operands().into_iter().map(alike).collect(),
        _ => return None,
    })
}

/// The expression of a slice of this shape, from what stands for each of its [`operands`].
pub(super) fn rebuilt(expr: &Expr, shape: Shape, operands: &[NodeId]) -> Expr {
    let mut next = operands.iter().copied();
    let mut expr = expr.map(|_| next.next().expect("one for each operand"));
    if let Expr::Window(_, window) = &mut expr {
        let window = Arc::make_mut(window);
        window.shape = shape;
        for (step, _) in window
            .steps
            .iter_mut()
            .zip(shape.extents())
            .filter(|(_, len)| *len == 1)
        {
            step.as_mut_slice().fill(0);
        }
    }
    expr
}
