//! Lays the operands of a solve or a factorisation along a draft's indices.

use super::Lowering;
use crate::plan::access::Axes;
use crate::plan::nest::{Op, Refusal};
use crate::program::NodeId;
use crate::program::panel::{Method, Panel};

impl Lowering<'_> {
    pub(super) fn panel(&mut self, panel: Panel<NodeId>) -> Result<Op, Refusal> {
        let (domain, shape) = (self.draft.domain, self.graph.nodes[panel.matrix.0].shape);
        let axes: Axes = (0..shape.rank()).collect();
        self.draft.depth = shape.as_matrix()[1];
        // An inner array is never one that the nest writes. That matters for Cholesky too, each of
        // whose groups reads the first rows.
        self.draft.is_inner = panel.right.is_some() || panel.method == Method::Cholesky;
        self.draft.domain = domain.ending_in(self.draft.depth);
        let matrix = self.node(panel.matrix, axes);
        (self.draft.domain, self.draft.is_inner) = (domain, false);
        self.lowered.clear();
        let mut lower = |id: Option<NodeId>| id.map(|id| self.node(id, axes)).transpose();
        let panel = Panel {
            method: panel.method,
            matrix: matrix?,
            right: lower(panel.right)?,
            code: lower(panel.code)?,
        };
        Ok(Op::Panel(panel, panel.code.map(|_| self.fault_array())))
    }
}
