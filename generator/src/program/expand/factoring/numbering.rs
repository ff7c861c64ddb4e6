//! Tells which values of a program are equal, so that a matrix is factored once.

use std::collections::HashMap;

use crate::program::{Expr, Node, NodeId};
use crate::{Storage, View};

/// Gives equal numbers to nodes that compute the same from the same memory, with no write between.
#[derive(Default)]
pub(super) struct Numbering {
    /// The number of each expression, whose operands are numbers too, and of the version that it loads.
    known: HashMap<(Node, usize), usize>,
    of_node: HashMap<NodeId, usize>,
    versions: HashMap<Storage, usize>,
}

impl std::ops::Index<NodeId> for Numbering {
    type Output = usize;

    fn index(&self, id: NodeId) -> &usize {
        &self.of_node[&id]
    }
}

impl Numbering {
    /// The number of a node that is evaluated now.
    pub fn of(&mut self, node: &Node) -> usize {
        let (key, next) = (self.key(node), self.known.len());
        *self.known.entry(key).or_insert(next)
    }

    fn key(&self, node: &Node) -> (Node, usize) {
        let version = match node.expr {
            Expr::Load(view) => self.versions.get(&view.storage).copied().unwrap_or(0),
            _ => 0,
        };
        let expr = node.expr.map(|operand| NodeId(self[operand]));
        (
            Node {
                expr,
                statement: 0,
                ..*node
            },
            version,
        )
    }

    pub fn give(&mut self, id: NodeId, number: usize) {
        self.of_node.insert(id, number);
    }

    pub fn overwrite(&mut self, storage: Storage) {
        *self.versions.entry(storage).or_default() += 1;
    }

    /// The memory that a node has loaded, if that still holds its value.
    pub fn memory(&self, id: NodeId, node: &Node) -> Option<View> {
        match node.expr {
            Expr::Load(view) if self.known.get(&self.key(node)) == Some(&self[id]) => Some(view),
            _ => None,
        }
    }
}
