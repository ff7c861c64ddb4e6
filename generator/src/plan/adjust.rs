//! Finds the factors of thin products that are only centred or scaled, and so need no copy.

use super::graph::Graph;
use crate::program::laid::{Laid, resolved};
use crate::program::{Expr, Node, NodeId};
use crate::{Binary, Elem};

/// A product with a longer other side would adjust each element for many tiles, and a copy is then a
/// small part of its time.
const THIN: usize = 256;

/// The most adjustments of one factor.
const MAX_ADJUSTMENTS: usize = 3;

impl Graph<'_> {
    /// A factor as a matrix in memory, under operations whose right operands are in memory and
    /// constant along its rows or its columns. `other` is the length of the product's other side.
    pub(super) fn adjusted(&mut self, id: NodeId, elem: Elem, other: usize) -> Option<NodeId> {
        let shape = self.nodes[id.0].shape;
        let is_step = self.program.statements[self.statement].is_step();
        if is_step || !elem.is_float() || other > THIN || shape.count() < self.limits.large {
            return None;
        }
        let is_matrix =
            |(_, places): &Laid| (1..=2).all(|back| places.contains(&(shape.rank() - back)));
        let (mut base, mut steps) = (
            resolved(&self.nodes, (id, (0..shape.rank()).collect())),
            Vec::new(),
        );
        while let Expr::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), a, b) =
            self.nodes[base.0.0].expr
        {
            let [mut a, mut b] = [a, b].map(|operand| resolved(&self.nodes, (operand, base.1)));
            if is_matrix(&b) && matches!(op, Binary::Add | Binary::Mul) {
                std::mem::swap(&mut a, &mut b);
            }
            if is_matrix(&b) || !is_matrix(&a) || steps.len() == MAX_ADJUSTMENTS {
                return None;
            }
            steps.push((op, b));
            base = a;
        }
        let node = |expr| Node {
            expr,
            elem,
            shape,
            statement: 0,
        };
        let mut factor =
            (!steps.is_empty()).then(|| self.intern(node(Expr::Broadcast(base.0, base.1))))?;
        if !self.is_factor(factor, elem) {
            return None;
        }
        for (op, (line, places)) in steps.into_iter().rev() {
            let line = Expr::Broadcast(self.in_memory(line), places);
            let line = self.intern(node(line));
            factor = self.intern(node(Expr::Binary(op, factor, line)));
        }
        Some(factor)
    }
}
