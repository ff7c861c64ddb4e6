//! Cuts a program's statements into tasks, keeping the snapshots that later statements need.

use std::collections::HashMap;

use super::graph::Graph;
use super::rules::Limits;
use super::task::Scope;
use crate::program::{Action, Node, NodeId, Statement};
use crate::{Program, Storage, View};

pub(super) fn cut(program: &Program, limits: Limits) -> Graph<'_> {
    let (born, last_use) = lifetimes(program);
    let mut cutter = Cutter {
        graph: Graph::new(program, limits),
        moved: vec![NodeId(usize::MAX); program.nodes.len()],
        last_use,
        pending: HashMap::new(),
        open_loops: Vec::new(),
    };
    for (index, born) in born.iter().enumerate() {
        cutter.graph.statement = index;
        born.iter().for_each(|&id| cutter.evaluate(id));
        cutter.act(&program.statements[index..]);
    }
    cutter.graph
}

/// For each statement, the nodes that it evaluates, and for each node, the last statement that
/// uses it. Those that reach no target are never evaluated.
fn lifetimes(program: &Program) -> (Vec<Vec<NodeId>>, Vec<Option<usize>>) {
    let mut last_use = vec![None; program.nodes.len()];
    for (index, statement) in program.statements.iter().enumerate() {
        if let Some((_, root)) = statement
            .write()
            .filter(|&(to, root)| !program.is_void(to, root))
        {
            last_use[root.0] = Some(index);
        }
    }
    let mut born = vec![Vec::new(); program.statements.len()];
    for (id, node) in program.nodes.iter().enumerate().rev() {
        if last_use[id].is_some() {
            born[node.statement].push(NodeId(id));
            for NodeId(operand) in node.expr.operands() {
                last_use[operand] = last_use[operand].max(Some(node.statement));
            }
        }
    }
    born.iter_mut().for_each(|nodes| nodes.reverse());
    (born, last_use)
}

struct Cutter<'a> {
    graph: Graph<'a>,
    /// The graph's node for each of the program's.
    moved: Vec<NodeId>,
    last_use: Vec<Option<usize>>,
    /// The `let` values that are still to be computed from each storage.
    pending: HashMap<Storage, Vec<NodeId>>,
    /// For each enclosing loop, its statement and the number of nodes before it.
    open_loops: Vec<(usize, usize)>,
}

impl Cutter<'_> {
    fn evaluate(&mut self, id: NodeId) {
        let (program, now) = (self.graph.program, self.graph.statement);
        let expr = program[id].expr.map(|operand| self.moved[operand.0]);
        let target = program.statements[now].target();
        self.moved[id.0] = self.graph.add(
            Node {
                expr,
                ..program[id]
            },
            target,
        );
        if self.last_use[id.0] > Some(now) {
            for view in self.graph.loads(self.moved[id.0]) {
                self.pending.entry(view.storage).or_default().push(id);
            }
        }
    }

    /// Carries out the first of some statements.
    fn act(&mut self, statements: &[Statement]) {
        let now = self.graph.statement;
        match statements[0].action {
            Action::Assign(target, value) if !self.graph.program.is_void(target, value) => {
                let value = self.moved[value.0];
                self.protect(target);
                return self.graph.store(target, value, false);
            }
            Action::Assign(..) | Action::Evaluate => return,
            Action::Break(flag, mask) => self.graph.store(flag, self.moved[mask.0], true),
            Action::Loop { .. } => {
                // From its second trip on, the whole body has written before any of it reads.
                for target in Statement::body_of_loop(statements).filter_map(Statement::target) {
                    self.protect(target);
                    self.graph.overwrite(target.storage);
                }
                self.open_loops.push((now, self.graph.nodes.len()));
            }
            Action::End => {
                // The loop may have made no trip, or left its last one early.
                let (_, first) = self.open_loops.pop().expect("a loop is open");
                self.graph.forget_from(NodeId(first));
            }
        }
        self.graph.scope = Scope {
            start: now + 1,
            loops: self.open_loops.iter().map(|&(head, _)| head).collect(),
        };
    }

    /// Computes now the values that are still needed, and read what is about to be written.
    fn protect(&mut self, target: View) {
        let snapshots = self.pending.entry(target.storage).or_default();
        snapshots.retain(|id| self.last_use[id.0] > Some(self.graph.statement));
        for id in snapshots {
            if self
                .graph
                .loads(self.moved[id.0])
                .any(|view| view.may_overlap(&target))
            {
                self.moved[id.0] = self.graph.snapshot(self.moved[id.0], target);
            }
        }
    }
}
