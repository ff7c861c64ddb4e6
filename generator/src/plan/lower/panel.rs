//! Lays the operands of a solve or a factorisation along a draft's indices.

use super::Lowering;
use crate::plan::access::Axes;
use crate::plan::nest::{Axis, Op, Refusal, ValueId};
use crate::program::NodeId;
use crate::program::panel::{Method, Panel};

impl Lowering<'_> {
    pub(super) fn panel(&mut self, panel: Panel<NodeId>) -> Result<Op, Refusal> {
        let shape = self.graph.nodes[panel.matrix.0].shape;
        let axes: Axes = (0..shape.rank()).collect();
        let [rows, cols] = Axis::BOTH.map(|axis| shape.extents()[shape.rank() - 2 + axis as usize]);
        if panel.method.is_factor_of_qr() {
            self.draft.depth = rows.min(cols);
            let matrix = self.node(panel.matrix, axes)?;
            return Ok(Op::Panel(Panel::of(panel.method, matrix), None));
        }
        self.draft.depth = cols;
        // An inner array is never one that the nest writes. That matters for Cholesky too, each of
        // whose groups reads the first rows.
        let is_inner = panel.right.is_some() || panel.method == Method::Cholesky;
        let matrix = self.over_depth(panel.matrix, axes, Axis::Col, is_inner)?;
        let right = panel.right.map(|id| match panel.method.is_least_squares() {
            true => self.over_depth(id, axes, Axis::Row, true),
            false => self.node(id, axes),
        });
        let panel = Panel {
            method: panel.method,
            matrix,
            right: right.transpose()?,
            code: panel.code.map(|id| self.node(id, axes)).transpose()?,
        };
        Ok(Op::Panel(panel, panel.code.map(|_| self.fault_array())))
    }

    /// A value that has the nest's depth in place of one axis.
    fn over_depth(
        &mut self,
        id: NodeId,
        axes: Axes,
        axis: Axis,
        is_inner: bool,
    ) -> Result<ValueId, Refusal> {
        self.with_depth_along(axis, is_inner, |it| it.node(id, axes))
    }

    /// Runs `add` with the nest's depth in place of one axis.
    pub(super) fn with_depth_along<T>(
        &mut self,
        axis: Axis,
        is_inner: bool,
        add: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let domain = self.draft.domain;
        (self.draft.domain, self.draft.inner) = (
            domain.with_extent(axis, self.draft.inner_extent()),
            is_inner.then_some(axis),
        );
        self.lowered.clear();
        let outcome = add(self);
        (self.draft.domain, self.draft.inner) = (domain, None);
        self.lowered.clear();
        outcome
    }
}
