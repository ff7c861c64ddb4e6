//! Closures, evaluated one element at a time.

use std::ops::Range;

use vcl_syntax::Tree;
use vcl_syntax::tree::{Domain, NodeId, Op, Pick};

use super::{State, Tensor, int};

/// For each node, the bound indices that it depends on.
pub fn free_indices(tree: &Tree) -> Vec<Vec<usize>> {
    let mut free = Vec::<Vec<usize>>::new();
    for node in &tree.nodes {
        let mut own: Vec<_> = node
            .args
            .iter()
            .flat_map(|arg| free[arg.0].clone())
            .collect();
        match &node.op {
            Op::Parameter(parameter) => own.push(*parameter),
            Op::Closure(parameters) => own.retain(|index| !parameters.contains(index)),
            _ => {}
        }
        own.sort();
        own.dedup();
        free.push(own);
    }
    free
}

impl State<'_> {
    pub fn closure(&mut self, id: NodeId, parameters: Range<usize>) -> Tensor {
        let ranges: Vec<_> = parameters.clone().map(|at| self.range(at)).collect();
        let shape: Vec<_> = ranges.iter().map(|range| range.clone().count()).collect();
        let element = self.tree[id].args[0];
        Tensor::from_index(self.elems[id.0], &shape, |index| {
            for ((parameter, range), &at) in parameters.clone().zip(&ranges).zip(index) {
                self.indices[parameter] = range.start + at as i128;
            }
            self.refresh(element);
            self.values[element.0].cells[0]
        })
    }

    /// Evaluates a node anew if it depends on an index.
    fn refresh(&mut self, id: NodeId) {
        if self.free[id.0].is_empty() {
            return;
        }
        let node = &self.tree[id];
        let later = usize::from(matches!(node.op, Op::Closure(_)));
        node.args[later..].iter().for_each(|&arg| self.refresh(arg));
        self.compute(id);
    }

    fn range(&self, parameter: usize) -> Range<i128> {
        let tree = self.tree;
        let alone = |pick: &Pick| matches!(pick, Pick::Computed(id) if tree[*id].op == Op::Parameter(parameter));
        let extent = |node: &vcl_syntax::tree::Node| match &node.op {
            Op::View(selectors) if self.free[node.args[0].0].is_empty() => {
                let axis = selectors
                    .iter()
                    .position(|selector| alone(&selector.pick))?;
                Some(self.values[node.args[0].0].shape()[axis] as i128)
            }
            _ => None,
        };
        match &tree.parameters[parameter].domain {
            Domain::Fixed(range) => self.interval(range),
            Domain::Inferred => 0..tree.nodes.iter().find_map(extent).unwrap(),
            Domain::Segment(ends) => {
                let [start, end] = ends.map(|end| int(self.values[end.0].cells[0]));
                start..end
            }
        }
    }
}
