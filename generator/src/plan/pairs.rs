//! Plans formulas over pairs of lines: their tasks, and the nests that those share.

use super::access::Axes;
use super::draft::Draft;
use super::graph::Graph;
use super::lower::Added;
use super::schedule::{LOOKBACK, Schedule};
use super::task::{Task, Work};
use crate::plan::nest::Axis;
use crate::plan::nest::Refusal;
use crate::program::pair::Pair;
use crate::program::{Expr, Node, NodeId, Reduction};
use crate::{Binary, Elem, View};

impl Graph<'_> {
    /// Whether a node is part of a formula over pairs, or is computed from one that is not stored.
    pub(super) fn is_of_pairs(&self, node: &Node) -> bool {
        let is_pair = |expr: &Expr| matches!(expr, Expr::Pair(_));
        let has_pair = |id: &NodeId| {
            self.parts[id.0]
                .iter()
                .any(|(part, _)| is_pair(&self.nodes[part.0].expr))
        };
        is_pair(&node.expr) || self.has_pairs && node.expr.operands().iter().any(has_pair)
    }

    /// Adds such a node. It fits one kernel, and no part of it that has cells may be stored.
    pub(super) fn pairs(&mut self, mut node: Node) -> NodeId {
        self.has_pairs = true;
        let elem = node.elem;
        match &mut node.expr {
            Expr::Pair(Pair::Scores { op, term, lines }) => {
                // Only the factors of a matrix product may be rounded.
                let is_line = |id: NodeId| matches!(self.nodes[id.0].expr, Expr::Pair(_));
                let is_product = *op == Reduction::Sum
                    && matches!(self.nodes[term.0].expr, Expr::Binary(Binary::Mul, a, b) if is_line(a) && is_line(b));
                *lines = lines.map(|id| self.contiguous_lines(id, is_product.then_some(elem)));
            }
            &mut Expr::Pair(Pair::Weighted {
                weights,
                values,
                is_finite,
            }) => {
                let values = self.contiguous_lines(values, Some(elem));
                return self.computed(node, Work::Weighted(weights, values, is_finite));
            }
            &mut Expr::Reduce { op, terms, .. } => {
                return self.computed(node, Work::Pairs(op, terms));
            }
            Expr::Gather { source, .. } => *source = self.in_memory(*source),
            _ => {}
        }
        self.intern(node)
    }

    /// A value in memory whose last axis is contiguous, in this type if one is given.
    fn contiguous_lines(&mut self, id: NodeId, elem: Option<Elem>) -> NodeId {
        let node = self.nodes[id.0].clone();
        let last = node.shape.rank() - 1;
        let is_usable = |view: View| {
            elem.is_none_or(|elem| elem == view.elem)
                && (view.strides[last] == 1 || node.shape.as_matrix()[1] == 1)
        };
        let memory = self.nominal_memory(id);
        if memory.is_some_and(is_usable) {
            self.pin(id);
            return id;
        }
        let elem = elem
            .or(memory.map(|view| view.elem))
            .unwrap_or(node.elem.compute());
        // It is copied before it is repeated along the batch, so that the copy is no larger than it is.
        let (source, places) = match node.expr {
            Expr::Broadcast(source, places) => (source, places),
            _ => (id, (0..=last).collect()),
        };
        let mut order = places;
        order.sort();
        let own = places
            .iter()
            .map(|place| order.partition_point(|it| it < place));
        let sorted = match places == order {
            true => source,
            false => self.intern(Node {
                expr: Expr::Broadcast(source, own.collect()),
                shape: order
                    .iter()
                    .map(|&place| node.shape.extents()[place])
                    .collect(),
                ..node
            }),
        };
        let copy = self.keep_as(sorted, elem);
        self.pin(copy);
        self.intern(Node {
            expr: Expr::Broadcast(copy, order),
            ..node
        })
    }
}

impl Schedule<'_> {
    /// Adds a task over pairs to an earlier nest over the same ones, and moves that nest after
    /// the later ones, which may compute the task's other operands.
    pub(super) fn rejoin_pairs(&mut self, task: &Task) -> Option<View> {
        task.work.pairs()?;
        let count = self.drafts.len();
        for index in (count.saturating_sub(LOOKBACK)..count.saturating_sub(1)).rev() {
            let (draft, later) = (&self.drafts[index], &self.drafts[index + 1..]);
            let is_free = |later: &Draft| {
                let reads = Vec::from_iter(later.accesses.iter().map(|access| access.view));
                let mut targets = later.body.stores.iter().map(|store| &reads[store.array]);
                !targets.any(|target| draft.precedes(&reads, target))
            };
            if draft.scope == task.scope
                && later.iter().all(is_free)
                && let Ok((joined, added)) = self.join_pairs(draft, task)
            {
                self.drafts.remove(index);
                self.drafts.push(joined);
                return Some(added.target);
            }
        }
        None
    }

    /// Adds another reduction of a draft's pairs, or element-wise work on what they are reduced to.
    pub(super) fn join_pairs(&self, draft: &Draft, task: &Task) -> Result<(Draft, Added), Refusal> {
        const APART: Refusal =
            "a kernel over pairs fuses only their reductions, and element-wise work on those";
        let extents = draft.domain.extents;
        let axes = match (task.work, task.work.pairs()) {
            _ if draft.body.lines.is_none() || task.breaks || task.over.is_some() => None,
            (_, Some(cells)) => (self.graph.nodes[cells.0].shape.extents() == extents)
                .then(|| (0..extents.len()).collect()),
            (Work::Map(value), _) => self.axes_after_pairs(draft, value, task.target),
            _ => None,
        };
        let mut joined = draft.clone();
        let added = joined.add(self.graph, &self.targets, task, axes.ok_or(APART)?)?;
        self.limits.check(&joined)?;
        match added.continues || task.work.pairs().is_some() {
            true => Ok((joined, added)),
            false => Err(APART),
        }
    }

    /// The indices along which a value lies, if it has the axes of one of a draft's results in any order.
    fn axes_after_pairs(&self, draft: &Draft, value: NodeId, target: View) -> Option<Axes> {
        let (extents, rank) = (target.shape.extents(), target.shape.rank());
        let own = draft
            .domain
            .with_extent(Axis::Col, draft.inner_extent())
            .extents;
        let is_whole =
            rank + 1 == own.len() || rank == own.len() && draft.body.weighted().is_some();
        let is_result = |view: &View| {
            let mut stores = draft.body.stores.iter();
            stores.any(|store| draft.accesses[store.array].view.storage == view.storage)
        };
        let loads = self.graph.laid_loads(value);
        let mut results =
            loads.filter(|(view, _)| is_whole && view.shape.rank() == rank && is_result(view));
        results.find_map(|(_, places)| {
            let index = |axis: usize| {
                places[..rank]
                    .iter()
                    .position(|&place| usize::from(place) == axis)
            };
            let axes: Axes = (0..rank).map(index).collect::<Option<_>>()?;
            axes.iter()
                .map(|&index| own[index])
                .eq(extents)
                .then_some(axes)
        })
    }
}
