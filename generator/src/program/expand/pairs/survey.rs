//! Finds the wide values that need not be stored, and the sinks that use them.

use std::collections::BTreeMap;

use crate::Program;
use crate::program::pair::Pair;
use crate::program::{Action, Expr, NodeId, Span};

/// A value is much smaller than another if it has this many times fewer elements.
const MUCH: usize = 4;

pub(super) struct Survey {
    /// For each node, whether it is wide.
    pub is_wide: Vec<bool>,
    /// The sinks of each set of wide values that are computed from each other, in order. A set is
    /// left out if something needs one of its values whole.
    pub sinks: Vec<Vec<NodeId>>,
}

/// For each node, the most elements of any stored value that it is an element-wise function of.
pub(super) fn footprints(program: &Program) -> Vec<usize> {
    let mut footprints = Vec::<usize>::with_capacity(program.nodes.len());
    for node in &program.nodes {
        let is_inline = node.expr.is_element_wise() || matches!(node.expr, Expr::Broadcast(..));
        let operands = node.expr.operands().into_iter();
        footprints.push(match is_inline {
            true => operands.map(|id| footprints[id.0]).max().unwrap_or(1),
            false => node.shape.count(),
        });
    }
    footprints
}

/// For each statement, the one that starts its innermost loop.
fn loops(program: &Program) -> Vec<Option<usize>> {
    let mut open = Vec::new();
    let statements = program.statements.iter().enumerate();
    let innermost = statements.map(|(at, statement)| {
        let innermost = open.last().copied();
        match statement.action {
            Action::Loop { .. } => open.push(at),
            Action::End => drop(open.pop()),
            _ => {}
        }
        innermost
    });
    innermost.collect()
}

/// For each node, whether it is needed whole: by a statement, by a node that takes no slices, or by
/// a loop that would otherwise compute it on every trip.
fn escapes(program: &Program) -> Vec<bool> {
    let (loops, mut escapes) = (loops(program), vec![false; program.nodes.len()]);
    for (_, root) in program.statements.iter().filter_map(|it| it.write()) {
        escapes[root.0] = true;
    }
    // Neither sparse values nor the cells of a fused formula can be copied in slices.
    let mut is_opaque = Vec::<bool>::with_capacity(program.nodes.len());
    for node in &program.nodes {
        let operands = node.expr.operands();
        let meets_opaque = operands.iter().any(|id| is_opaque[id.0]);
        let takes_slices = match node.expr {
            Expr::Reduce { span, .. } => !matches!(span, Span::Segment(_)),
            Expr::Broadcast(..)
            | Expr::Window(..)
            | Expr::Gather { .. }
            | Expr::Along(..)
            | Expr::Norm(_) => true,
            ref expr => expr.is_element_wise(),
        };
        for id in operands {
            escapes[id.0] |= !takes_slices
                || meets_opaque
                || program.statements[node.statement].is_step()
                || loops[program[id].statement] != loops[node.statement];
        }
        is_opaque.push(match node.expr {
            Expr::Sparse(..) | Expr::Pair(Pair::Weighted { .. }) => false,
            Expr::Spread(..) | Expr::Dots(..) | Expr::Pair(_) => true,
            Expr::Reduce { .. } if program.sparse.is_empty() => false,
            _ => meets_opaque,
        });
    }
    let either = escapes.iter().zip(is_opaque);
    either
        .map(|(escapes, is_opaque)| escapes | is_opaque)
        .collect()
}

/// Disjoint sets of nodes.
struct Sets(Vec<usize>);

impl Sets {
    fn first(&mut self, id: NodeId) -> usize {
        let mut at = id.0;
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    fn join(&mut self, a: NodeId, b: NodeId) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b)] = a.min(b);
    }
}

/// The elements of a wide value's source, and of the largest value that this is computed from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    cells: usize,
    footprint: usize,
}

impl Survey {
    /// `is_source` is told a node and the largest footprint of its operands. What has fewer elements than
    /// `least` is not wide, unless its source is about as small.
    pub fn of(program: &Program, least: usize, is_source: impl Fn(NodeId, usize) -> bool) -> Self {
        let (footprints, mut escapes) = (footprints(program), escapes(program));
        let mut sets = Sets((0..program.nodes.len()).collect());
        let (mut origins, mut sinks) = (Vec::<Option<Origin>>::new(), Vec::new());
        for (at, node) in program.nodes.iter().enumerate() {
            let (id, cells, operands) = (NodeId(at), node.shape.count(), node.expr.operands());
            let footprint = operands.iter().map(|id| footprints[id.0]).max();
            let own = footprint
                .filter(|&footprint| is_source(id, footprint))
                .map(|footprint| Origin { cells, footprint });
            let wide = Vec::from_iter(operands.into_iter().filter(|id| origins[id.0].is_some()));
            let origin = match wide.iter().filter_map(|id| origins[id.0]).max() {
                None => own,
                // What it is computed from is small beside it, and is better stored.
                Some(_) if own.is_some_and(|own| cells / MUCH >= own.footprint) => {
                    wide.iter().for_each(|id| escapes[id.0] = true);
                    own
                }
                Some(origin) => {
                    wide.iter().for_each(|&operand| sets.join(id, operand));
                    // The places that are gathered from it may be read again, as `argtopk` does.
                    if let Expr::Gather { indices, .. } = node.expr {
                        for index in indices
                            .into_iter()
                            .filter(|it| !escapes[it.0] && cells >= least)
                        {
                            if program[index].expr.is_element_wise() && footprints[index.0] == cells
                            {
                                origins[index.0].get_or_insert(origin);
                                sets.join(id, index);
                            }
                        }
                    }
                    let is_large = cells >= least && cells / MUCH > origin.footprint;
                    let is_wide = cells > origin.cells / MUCH || is_large && !escapes[at];
                    sinks.extend((!is_wide).then_some(id));
                    is_wide.then_some(origin)
                }
            };
            origins.push(origin);
        }
        let mut by_set = BTreeMap::<_, Vec<_>>::new();
        for sink in sinks {
            by_set.entry(sets.first(sink)).or_default().push(sink);
        }
        for at in (0..origins.len()).filter(|&at| origins[at].is_some() && escapes[at]) {
            by_set.remove(&sets.first(NodeId(at)));
        }
        let is_wide =
            |at: usize| origins[at].is_some() && by_set.contains_key(&sets.first(NodeId(at)));
        Self {
            is_wide: (0..origins.len()).map(is_wide).collect(),
            sinks: by_set.into_values().collect(),
        }
    }
}
