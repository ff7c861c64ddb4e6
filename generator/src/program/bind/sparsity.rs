//! Finds which values are sparse, and refuses what would fill them in.

use std::collections::HashMap;

use vcl_syntax::Tree;
use vcl_syntax::sparse::takes_sparse;
use vcl_syntax::tree::{Action, NodeId, Op, Statement};

use super::error::{ErrorKind, Fault};
use super::given::{Described, Entries, Operand};
use crate::program::sparse::{Pattern, SparseOperand};

/// Describes a sparse operand's pattern by the storage of the first operand that has an equal one.
pub(super) fn entries_of(sparse: &SparseOperand, operands: &[Operand]) -> Entries {
    let structure = sparse.structure.get();
    let alike = |other: &&SparseOperand| other.structure.get().has_pattern_of(&structure);
    let mut matrices = operands.iter().filter_map(|operand| match operand {
        Operand::Sparse(sparse) => Some(sparse),
        _ => None,
    });
    Entries {
        matrix: matrices.find(alike).unwrap_or(sparse).storage(),
        count: sparse.values.shape.count(),
    }
}

pub(super) struct Sparsity {
    /// For each node, its pattern if it is sparse.
    pub patterns: Vec<Option<Pattern>>,
    /// For each node, whether it is needed only at the entries of a pattern.
    pub sampled: Vec<bool>,
    /// For each node, whether it is a product of sparse matrices, which only a longer chain can use.
    unfinished: Vec<bool>,
    /// For each operand, its pattern; `None` until a missing one is assigned.
    operands: Vec<Option<Option<Pattern>>>,
    /// The entries of each pattern.
    pub counts: HashMap<usize, usize>,
}

fn fault(tree: &Tree, id: NodeId, problem: &str) -> Fault {
    let message = format!("{} {problem}", tree.quote_operator(id));
    Fault::new(ErrorKind::Type, tree[id].span, message)
}

const TWO_SPARSE: &str = "cannot multiply sparse matrices unless a dense factor comes with them: \
                          their product has a new pattern, which `SparseMatrix::mul` makes";

impl Sparsity {
    pub fn new(operands: &[Described]) -> Self {
        let mut counts = HashMap::new();
        let pattern = |operand: &Described| match *operand {
            Described::Sparse(.., Entries { matrix, count }) => {
                counts.insert(matrix, count);
                Some(Some(Pattern {
                    matrix,
                    transposed: false,
                }))
            }
            Described::Missing => None,
            Described::Typed(..) | Described::Untyped { .. } => Some(None),
        };
        Self {
            patterns: Vec::new(),
            sampled: Vec::new(),
            unfinished: Vec::new(),
            operands: operands.iter().map(pattern).collect(),
            counts,
        }
    }

    /// The length of a `values`.
    pub fn entries(&self, tree: &Tree, id: NodeId) -> Result<usize, Fault> {
        let pattern = self.patterns[tree[id].args[0].0];
        let pattern = pattern.ok_or_else(|| fault(tree, id, "takes a sparse matrix"))?;
        Ok(self.counts[&pattern.matrix])
    }

    /// Takes the next node, whose ranks have been checked.
    pub fn add(
        &mut self,
        tree: &Tree,
        id: NodeId,
        is_scalar: impl Fn(NodeId) -> bool,
    ) -> Result<(), Fault> {
        let node = &tree[id];
        let (mut sparse, mut unfinished) = (Vec::new(), false);
        for (position, &arg) in node.args.iter().enumerate() {
            let Some(pattern) = self.patterns[arg.0] else {
                continue;
            };
            unfinished |= self.unfinished[arg.0];
            if !takes_sparse(&node.op, position) {
                let problem = format!(
                    "does not apply to {}, which is sparse: write `dense({1})` for the whole \
                     matrix, or `values({1})` for its entries",
                    tree.quote(arg),
                    tree.quote(arg).trim_matches('`'),
                );
                return Err(fault(tree, id, &problem));
            } else if self.unfinished[arg.0]
                && (position, &node.op) != (0, &Op::Product { chained: true })
            {
                return Err(fault(tree, arg, TWO_SPARSE));
            }
            sparse.push(pattern);
        }
        let is_dense_array = |arg: &NodeId| self.patterns[arg.0].is_none() && !is_scalar(*arg);
        let pattern = match (&node.op, &sparse[..]) {
            (&Op::Operand(operand), _) => self.operands[operand].flatten(),
            (Op::Product { .. }, _) if node.args.iter().any(is_dense_array) => None,
            (Op::Product { .. }, &[first, _]) => {
                unfinished = true;
                Some(first)
            }
            (Op::Reduce(..) | Op::Diag | Op::Diagonal(_) | Op::Values | Op::Dense, _) => None,
            (Op::Transpose, [pattern]) => Some(pattern.turned()),
            (_, [first, second]) if first != second => {
                let problem = "takes sparse matrices only if they have one pattern; write `dense` around one of them";
                return Err(fault(tree, id, problem));
            }
            (_, patterns) => patterns.first().copied(),
        };
        self.patterns.push(pattern);
        self.sampled.push(pattern.is_some());
        self.unfinished.push(unfinished && pattern.is_some());
        Ok(())
    }

    /// Checks a statement whose nodes have been added.
    pub fn check(&mut self, tree: &Tree, statement: &Statement) -> Result<(), Fault> {
        let refuse = |problem: String| Err(Fault::new(ErrorKind::Type, statement.span, problem));
        let (target, value) = match statement.action {
            Action::Assign { target, value } => (Some(target), value),
            Action::Let(value) | Action::Close(value) | Action::Declare(_, value) => (None, value),
            Action::Swap(a, b) if self.patterns[a.0].or(self.patterns[b.0]).is_some() => {
                return refuse("cannot swap sparse matrices; swap their `values`".into());
            }
            _ => return Ok(()),
        };
        if self.unfinished[value.0] {
            return Err(fault(tree, value, TWO_SPARSE));
        }
        let Some(target) = target else {
            return Ok(());
        };
        let given = self.patterns[value.0];
        if let Op::Operand(operand) = tree[target].op {
            self.patterns[target.0] = *self.operands[operand].get_or_insert(given);
        }
        let (to, from) = (tree.quote(target), tree.quote(value));
        match (self.patterns[target.0], given) {
            (wanted, given) if wanted == given => Ok(()),
            // Whether one pattern is the transpose of another shows only in their structures.
            (Some(wanted), Some(given)) if given.transposed && !wanted.transposed => Ok(()),
            (None, _) => refuse(format!(
                "{to} is dense and {from} is sparse: write `dense` around it"
            )),
            (_, None) => refuse(format!(
                "{to} is sparse and keeps its pattern, but {from} is dense: assign to its `values`, \
                 or multiply it by `.*`"
            )),
            _ => refuse(format!(
                "{to} is sparse and keeps its pattern, but {from} has another"
            )),
        }
    }

    /// Once all nodes are added, marks the dense ones that only sparse values use.
    pub fn mark_sampled(&mut self, tree: &Tree) {
        let mut whole = vec![false; tree.nodes.len()];
        for (at, node) in tree.nodes.iter().enumerate().rev() {
            self.sampled[at] = self.patterns[at].is_some() || self.sampled[at] && !whole[at];
            let passes = self.sampled[at] && !matches!(node.op, Op::View(_) | Op::Dense);
            for arg in &node.args {
                self.sampled[arg.0] |= passes;
                whole[arg.0] |= !passes;
            }
        }
    }
}
