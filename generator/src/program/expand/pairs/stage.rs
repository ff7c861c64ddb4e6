//! Chooses the sinks that one loop of panels computes, and the axis that it slices.

use std::collections::{BTreeMap, BTreeSet};

use super::slice::{self, Slice};
use crate::program::{Expr, NodeId, Span};
use crate::{Program, Target};

/// How many later sinks are offered a place in a stage.
const LOOKAHEAD: usize = 16;

/// A panel may have this many times the elements that every trip reads again, so that the products
/// repay packing them.
const REREAD: usize = 2;

/// A long slice is a multiple of this, which fills the tiles of products.
const TILE: usize = 128;

/// How a slice is had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// It is computed from slices of its operands.
    Computed,
    /// It is copied from a value that is known before the loop.
    Copied,
}

/// How a sink follows from the panels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sink {
    /// Each gives a slice of it along this axis.
    Sliced(usize),
    /// It reduces this axis of its terms, so each gives a partial result.
    Partial(usize),
}

/// One loop of panels.
#[derive(Clone, Default)]
pub(super) struct Stage {
    pub sinks: Vec<(NodeId, Sink)>,
    /// In an order in which they can be computed.
    pub slices: BTreeMap<Slice, Way>,
    /// What it needs whole.
    pub whole: BTreeSet<NodeId>,
    /// The extent of the axis that is sliced.
    pub extent: usize,
    /// The wide slices that are sums or other reductions, whose rounding depends on their kernels.
    pub reduced: BTreeSet<Slice>,
}

/// How all the stages of one set of sinks slice its first source. They then compute it with the same
/// kernel, so that it has one rounding in all its uses.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub slice: Slice,
    pub len: usize,
}

impl Stage {
    /// Whether it slices a value along this axis alone, if at all.
    fn keeps_to(&self, (id, axis): Slice) -> bool {
        self.slices
            .keys()
            .all(|&slice| slice.0 != id || slice.1 == axis)
    }

    /// The values that must be evaluated before its loop.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> {
        let copied = self.slices.iter().filter(|(_, way)| **way == Way::Copied);
        copied
            .map(|(&(id, _), _)| id)
            .chain(self.whole.iter().copied())
    }
}

pub(super) struct Chooser<'a> {
    pub program: &'a Program,
    pub target: &'a Target,
    pub is_wide: &'a [bool],
    pub footprints: &'a [usize],
    /// Whether a node can be evaluated before the loop.
    pub is_known: &'a dyn Fn(NodeId) -> bool,
}

impl Chooser<'_> {
    /// The best stage that computes the first of some sinks, among those that keep to a cut.
    pub fn stage(&self, sinks: &[NodeId], cut: Option<Slice>) -> Option<Stage> {
        let with = |stage: &Stage, sink, way| {
            let larger = self.with(stage, sink, way);
            larger.filter(|larger| cut.is_none_or(|cut| larger.keeps_to(cut)))
        };
        let stages = self.ways(sinks[0]).filter_map(|way| {
            let mut stage = with(&Stage::default(), sinks[0], way)?;
            for &later in sinks[1..].iter().take(LOOKAHEAD) {
                let is_wide = |slice: &&Slice| self.is_wide[slice.0.0];
                let added = |larger: &Stage| larger.slices.keys().filter(is_wide).count();
                let shares = |way: &Sink| {
                    let alone = self.reached(later, *way);
                    alone
                        .iter()
                        .filter(is_wide)
                        .any(|it| stage.slices.contains_key(it))
                };
                let larger = self
                    .ways(later)
                    .filter(shares)
                    .filter_map(|way| with(&stage, later, way));
                if let Some(larger) = larger.min_by_key(added) {
                    stage = larger;
                }
            }
            Some(stage)
        });
        stages.min_by_key(|stage| {
            let partial = stage
                .sinks
                .iter()
                .filter(|(_, way)| matches!(way, Sink::Partial(_)));
            (
                self.len(stage) == stage.extent,
                std::cmp::Reverse(stage.sinks.len()),
                self.panel_cells(stage).ilog2(),
                partial.count(),
            )
        })
    }

    fn ways(&self, sink: NodeId) -> impl Iterator<Item = Sink> {
        let kept = self.program[sink].shape.rank();
        let reduced = match self.program[sink].expr {
            Expr::Reduce {
                span: Span::Segment(_),
                ..
            } => kept,
            Expr::Reduce { terms, .. } | Expr::Norm(terms) => self.program[terms].shape.rank(),
            _ => kept,
        };
        (0..kept)
            .map(Sink::Sliced)
            .chain((kept..reduced).map(Sink::Partial))
    }

    /// The slice that a sink needs first.
    fn root(&self, sink: NodeId, way: Sink) -> Slice {
        match way {
            Sink::Sliced(axis) => (sink, axis),
            Sink::Partial(axis) => (self.program[sink].expr.operands()[0], axis),
        }
    }

    /// The wide slices that a sink is computed from.
    fn reached(&self, sink: NodeId, way: Sink) -> BTreeSet<Slice> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![self.root(sink, way)]);
        while let Some(slice) = pending.pop() {
            if reached.insert(slice)
                && (slice.0 == sink || self.is_wide[slice.0.0] || !(self.is_known)(slice.0))
            {
                let operands = slice::operands(self.program, slice).into_iter().flatten();
                pending.extend(operands.filter_map(|(id, axis)| Some((id, axis?))));
            }
        }
        reached
    }

    /// A stage with one more sink, if that can be computed this way.
    fn with(&self, stage: &Stage, sink: NodeId, way: Sink) -> Option<Stage> {
        let (program, root, mut stage) = (self.program, self.root(sink, way), stage.clone());
        let extent = program[root.0].shape.extents()[root.1];
        if !stage.sinks.is_empty() && extent != stage.extent {
            return None;
        }
        stage.extent = extent;
        stage.sinks.push((sink, way));
        let mut pending = vec![root];
        while let Some(slice @ (id, _)) = pending.pop() {
            let is_known = !self.is_wide[id.0] && (self.is_known)(id);
            let is_inline = match program[id].expr {
                Expr::Broadcast(..) => true,
                // A copy of it would be larger than what it is computed from.
                Expr::Gather { source, .. } => {
                    program[source].shape.count() < program[id].shape.count()
                }
                ref expr => expr.is_element_wise(),
            };
            let way = if is_known && !is_inline {
                Way::Copied
            } else {
                Way::Computed
            };
            if stage.slices.insert(slice, way).is_some() || way == Way::Copied {
                continue;
            }
            if self.is_wide[id.0] && matches!(program[id].expr, Expr::Reduce { .. } | Expr::Norm(_))
            {
                stage.reduced.insert(slice);
            }
            for (operand, axis) in slice::operands(program, slice)? {
                match axis {
                    Some(axis) => pending.push((operand, axis)),
                    None if self.is_wide[operand.0] || !(self.is_known)(operand) => return None,
                    None => drop(stage.whole.insert(operand)),
                }
            }
        }
        Some(stage)
    }

    /// The elements of the largest stored panel, for each index of the slice.
    pub fn line_cells(&self, stage: &Stage) -> usize {
        let wide = stage.slices.keys().filter(|(id, _)| self.is_wide[id.0]);
        // What is element-wise on a wide value is no larger than that, unless it is the terms of a sum.
        let is_wide = |id: &NodeId| self.is_wide[id.0];
        let stored =
            wide.map(
                |&(id, _)| match self.program[id].expr.operands().iter().any(is_wide) {
                    true => self.footprints[id.0],
                    false => self.program[id].shape.count(),
                },
            );
        (stored.max().unwrap_or(0) / stage.extent.max(1)).max(1)
    }

    /// The elements that a panel should have. One that is larger even so is sliced again, along another axis.
    fn panel_cells(&self, stage: &Stage) -> usize {
        let reread = stage.whole.iter().map(|id| self.footprints[id.0]).max();
        self.target
            .panel_cells()
            .max(reread.unwrap_or(0).saturating_mul(REREAD))
    }

    /// The length of a slice.
    pub fn len(&self, stage: &Stage) -> usize {
        let cells = self.panel_cells(stage);
        let most = (cells / self.line_cells(stage)).clamp(1, stage.extent.max(1));
        let even = stage.extent.div_ceil(stage.extent.div_ceil(most).max(1));
        let unit = if even > 4 * TILE {
            TILE
        } else {
            1 << (even.max(4).ilog2() - 2)
        };
        even.next_multiple_of(unit).min(stage.extent)
    }
}
