//! Pushes views toward the loads, so that only the elements that are used are computed.

use std::collections::HashMap;

use crate::program::build::Builder;
use crate::program::position::Position;
use crate::program::shape::{MAX_AXES, PerAxis};
use crate::program::window::Window;
use crate::program::{Expr, Node, NodeId, Program};
use crate::{Binary, Shape};

/// A value that is wanted in more parts than this is computed whole, which bounds the growth of
/// the program.
const MAX_PARTS: usize = 8;

/// The parts of a value that its users want.
#[derive(Clone, Default)]
struct Demand {
    whole: bool,
    parts: Vec<Window>,
}

impl Demand {
    fn add(&mut self, part: Option<Window>, shape: Shape) {
        match part.filter(|part| part.permutation(shape).is_none()) {
            None => self.whole = true,
            Some(part) if self.parts.contains(&part) => {}
            Some(part) => self.parts.push(part),
        }
    }

    /// Settles for the whole where the parts would cost more, or need too many axes. Memory and
    /// mere maps of indices cost nothing.
    fn settle(&mut self, program: &Program, node: &Node) {
        let elements = self.parts.iter().map(|part| part.shape.count() as f64);
        let dearer = elements.sum::<f64>() > node.shape.count() as f64;
        let is_too_deep = |part: &Window| operand_rank(program, node, part) > MAX_AXES;
        let indivisible = self.parts.iter().any(is_too_deep)
            || matches!(
                node.expr,
                Expr::Sparse(..) | Expr::Reshape(_) | Expr::Along(..) | Expr::Panel(_)
            );
        match node.expr {
            Expr::Load(_) | Expr::Iota => {}
            Expr::Window(..) | Expr::Broadcast(..) if self.parts.len() <= MAX_PARTS => {}
            _ if self.whole || dearer || indivisible || self.parts.len() > MAX_PARTS => {
                (self.whole, self.parts) = (self.whole || !self.parts.is_empty(), Vec::new());
            }
            _ => {}
        }
    }

    fn computed(&self) -> impl Iterator<Item = Option<&Window>> {
        let whole = self.whole.then_some(None);
        whole.into_iter().chain(self.parts.iter().map(Some))
    }
}

pub(super) fn push_inward(program: &Program) -> Program {
    let mut demands = vec![Demand::default(); program.nodes.len()];
    for (_, root) in program.statements.iter().filter_map(|it| it.write()) {
        demands[root.0].whole = true;
    }
    for (at, node) in program.nodes.iter().enumerate().rev() {
        let (earlier, own) = demands.split_at_mut(at);
        own[0].settle(program, node);
        for part in own[0].computed() {
            for (operand, part) in needs(program, node, part) {
                earlier[operand.0].add(part, program[operand].shape);
            }
        }
    }

    let (mut out, mut built) = (Builder::default(), HashMap::new());
    for (at, node) in program.nodes.iter().enumerate() {
        out.statement = node.statement;
        for part in demands[at].computed() {
            let mut operands = Vec::new();
            for (operand, part) in needs(program, node, part) {
                let key = (operand, part);
                operands.push(match (built.get(&key), key.1) {
                    (Some(&exact), _) => exact,
                    (None, part) => {
                        let part = part.expect("a whole that is wanted is built");
                        out.window(built[&(operand, None)], part)
                    }
                });
            }
            let id = rebuild(&mut out, node, part, &operands);
            built.insert((NodeId(at), part.cloned()), id);
        }
    }
    out.finish(program, |root| built[&(root, None)])
}

/// The most axes of any part that this one [`needs`], unless the node only maps indices.
fn operand_rank(program: &Program, node: &Node, part: &Window) -> usize {
    let rank = |operand: NodeId| program[operand].shape.rank();
    match node.expr {
        Expr::Gather { source, places, .. } => {
            part.before_broadcast(&places).1.len() + rank(source) - places.len()
        }
        _ => {
            let most = node
                .expr
                .operands()
                .into_iter()
                .map(rank)
                .max()
                .unwrap_or(0);
            part.shape.rank() + most.saturating_sub(node.shape.rank())
        }
    }
}

/// For part of a node, or all of it, the part that it needs of each operand in turn.
fn needs(program: &Program, node: &Node, part: Option<&Window>) -> Vec<(NodeId, Option<Window>)> {
    let need = |(position, operand): (usize, NodeId)| {
        let extents = program[operand].shape.extents();
        let part = match (&node.expr, part) {
            (Expr::Window(_, own), None) => Some(Window::clone(own)),
            (Expr::Window(_, own), Some(part)) => Some(own.then(part)),
            (_, None) => None,
            _ if extents.is_empty() => None,
            (Expr::Broadcast(_, places), Some(part)) => Some(part.before_broadcast(places).0),
            (Expr::Gather { places, .. }, Some(part)) if position == 0 => Some(
                part.before_broadcast(places)
                    .0
                    .extended(&extents[places.len()..]),
            ),
            (_, Some(part)) => Some(part.extended(&extents[node.shape.rank()..])),
        };
        (operand, part)
    };
    node.expr
        .operands()
        .into_iter()
        .enumerate()
        .map(need)
        .collect()
}

/// Builds part of a node, or all of it, from what it [`needs`].
fn rebuild(out: &mut Builder, node: &Node, part: Option<&Window>, operands: &[NodeId]) -> NodeId {
    let shape = part.map_or(node.shape, |part| part.shape);
    let mut next = operands.iter().copied();
    let mut expr = node
        .expr
        .map(|_| next.next().expect("one for each operand"));
    match (&mut expr, part) {
        (Expr::Window(selected, _), _) => return *selected,
        (_, None) => {}
        (Expr::Load(view), Some(part)) => *view = view.window(part),
        (Expr::Iota, Some(part)) => return positions(out, part),
        (Expr::Broadcast(source, places), Some(part)) => {
            return out.broadcast(*source, &part.before_broadcast(places).1, shape);
        }
        (Expr::Gather { places, .. }, Some(part)) => *places = part.before_broadcast(places).1,
        _ => {}
    }
    out.push(expr, node.elem, shape)
}

/// Part of the vector 0, 1, 2 and so on.
fn positions(out: &mut Builder, part: &Window) -> NodeId {
    let along = |(axis, step): (usize, &PerAxis)| Position {
        step: if part.shape.extents()[axis] > 1 {
            step[0]
        } else {
            1
        },
        ..Position::of(axis)
    };
    let mut addends: Vec<_> = part.steps.iter().enumerate().map(along).collect();
    addends.resize(addends.len().max(1), Position::default());
    addends[0].start = part.origin[0];
    let addends: Vec<_> = addends
        .into_iter()
        .map(|it| out.position(it, part.shape))
        .collect();
    let sum = addends
        .into_iter()
        .reduce(|a, b| out.binary(Binary::Add, a, b));
    sum.expect("there is an addend")
}
