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

/// For each bound index, the nodes that depend on it.
pub fn dependants(tree: &Tree) -> Vec<Vec<usize>> {
    let free = free_indices(tree);
    let of = |index| Vec::from_iter((0..free.len()).filter(|&id| free[id].contains(&index)));
    (0..tree.parameters.len()).map(of).collect()
}

impl State<'_> {
    pub fn closure(&mut self, id: NodeId, parameters: Range<usize>) -> Tensor {
        let ranges: Vec<_> = parameters.clone().map(|at| self.range(at)).collect();
        let shape: Vec<_> = ranges.iter().map(|range| range.clone().count()).collect();
        let element = self.tree[id].args[0];
        parameters.clone().for_each(|parameter| self.age(parameter));
        Tensor::from_index(self.elems[id.0], &shape, |index| {
            for ((parameter, range), &at) in parameters.clone().zip(&ranges).zip(index) {
                let value = range.start + at as i128;
                if std::mem::replace(&mut self.indices[parameter], value) != value {
                    self.age(parameter);
                }
            }
            self.refresh(element);
            self.values[element.0].cells[0]
        })
    }

    /// Marks all that depends on an index as stale.
    fn age(&mut self, parameter: usize) {
        for &id in &self.dependants[parameter] {
            self.is_stale[id] = true;
        }
    }

    /// Evaluates a node anew if an index that it depends on has changed.
    fn refresh(&mut self, id: NodeId) {
        if !std::mem::take(&mut self.is_stale[id.0]) {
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
