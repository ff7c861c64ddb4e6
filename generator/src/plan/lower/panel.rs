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
        self.draft.depth = shape.as_matrix()[1];
        // An inner array is never one that the nest writes. That matters for Cholesky too, each of
        // whose groups reads the first rows.
        let is_inner = panel.right.is_some() || panel.method == Method::Cholesky;
        let matrix = self.over_depth(panel.matrix, axes, Axis::Col, is_inner)?;
        let right = panel.right.map(|id| match panel.method.fits() {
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
        let domain = self.draft.domain;
        (self.draft.domain, self.draft.inner) = (
            domain.with_extent(axis, self.draft.depth),
            is_inner.then_some(axis),
        );
        let value = self.node(id, axes);
        (self.draft.domain, self.draft.inner) = (domain, None);
        self.lowered.clear();
        value
    }
}
