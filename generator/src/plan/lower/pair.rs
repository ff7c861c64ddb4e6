//! Lays a formula over pairs of lines along a draft's indices.

use super::{COMPUTED_ELSEWHERE, Lowering};
use crate::Elem;
use crate::plan::access::{Axes, Reach};
use crate::plan::nest::{Axis, Level, Lines, Op, Refusal, ValueId};
use crate::program::NodeId;
use crate::program::pair::Pair;

impl Lowering<'_> {
    pub(super) fn pair(&mut self, pair: Pair, elem: Elem, axes: Axes) -> Result<ValueId, Refusal> {
        let op = match pair {
            Pair::Line(side) => Op::Line(side),
            Pair::Scores { op, term, lines } => {
                let depth = self.graph.nodes[lines[0].0].shape.as_matrix()[1];
                self.draft.depth = depth;
                self.draft
                    .body
                    .lines
                    .get_or_insert(Lines { depth, breadth: 0 });
                Op::Scores {
                    op,
                    term: self.node(term, axes)?,
                    lines: [
                        self.lines(lines[0], axes, 0)?,
                        self.lines(lines[1], axes, 1)?,
                    ],
                }
            }
            Pair::Weighted { .. } => unreachable!("it is a task"),
        };
        Ok(self.value(op, elem, Level::Cell))
    }

    pub(super) fn weighted(
        &mut self,
        weights: NodeId,
        values: NodeId,
        is_finite: Option<NodeId>,
        axes: Axes,
    ) -> Result<Op, Refusal> {
        let weights = self.node(weights, axes)?;
        let lines = self
            .draft
            .body
            .lines
            .as_mut()
            .expect("the weights have scores");
        lines.breadth = self.graph.nodes[values.0].shape.as_matrix()[1];
        Ok(Op::Weighted {
            weights,
            values: self.lines(values, axes, 2)?,
            is_finite: is_finite.map(|id| self.node(id, axes)).transpose()?,
        })
    }

    /// The array of the left lines, which are 0, of the right ones, or of the weighted values. Each has
    /// its own even if they share their memory, since their extents differ.
    fn lines(&mut self, id: NodeId, axes: Axes, role: usize) -> Result<usize, Refusal> {
        let access = self.draft.access(self.view(id), axes, Reach::Factor);
        if self.writer(&access).is_some() {
            return Err(COMPUTED_ELSEWHERE);
        }
        let body = &self.draft.body;
        let known = body
            .line_arrays()
            .and_then(|arrays| arrays.get(role).copied());
        let known = known.filter(|&array| self.draft.accesses[array] == access);
        Ok(known.unwrap_or_else(|| self.draft.array(access)))
    }

    /// Adds values whose columns are those of the second product.
    pub(super) fn across_breadth(
        &mut self,
        add: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.with_depth_along(Axis::Col, true, add)
    }
}
