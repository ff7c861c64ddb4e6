//! Cuts a program into tasks over shared, element-wise expressions.

use std::collections::HashMap;

use super::rules::{ARRAY_BYTES, INPUT_BYTES, Limits};
use crate::program::{Expr, Node, NodeId, Reduction};
use crate::{Elem, Program, Shape, Storage, View};

/// One write of memory. Its expression reads memory as the tasks before it leave it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Task {
    pub work: Work,
    /// The `n`th task's own temporary is [`Storage::Temporary`] `n`. Its strides here are
    /// nominal: the schedule picks its layout.
    pub target: View,
    /// The statement that it serves.
    pub statement: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    Map(NodeId),
    Reduce(Reduction, NodeId),
    /// Each factor is in memory, with a stride of 1 along one axis.
    Product(NodeId, NodeId),
}

impl Work {
    fn operands(self) -> Vec<NodeId> {
        match self {
            Self::Map(value) | Self::Reduce(_, value) => vec![value],
            Self::Product(a, b) => vec![a, b],
        }
    }
}

/// A node that is computed as part of another, and whether its first axis then lies along
/// the other's second. One node may be used both ways, and then counts twice.
type Part = (NodeId, bool);

/// Nodes without reductions or products: those are tasks, whose temporaries the nodes load.
/// Windows are taken of memory only.
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub tasks: Vec<Task>,
    /// For each node, its sorted parts, itself included. [`Limits`] bound them.
    parts: Vec<Vec<Part>>,
    /// Loads are equal only if they see the same number of stores to their storage.
    interned: HashMap<(Node, usize), NodeId>,
    versions: HashMap<Storage, usize>,
    /// The loads of the temporaries that hold nodes, by node and stored type.
    kept: HashMap<(NodeId, Elem), NodeId>,
    limits: Limits,
    statement: usize,
}

/// When a program's nodes are evaluated and used. Those that reach no target never are.
struct Lifetimes {
    /// For each statement, the nodes that it evaluates, operands first.
    born: Vec<Vec<NodeId>>,
    /// For each node, the last statement that uses it.
    last_use: Vec<usize>,
}

impl Lifetimes {
    fn new(program: &Program) -> Self {
        let len = program.nodes.len();
        let (mut first, mut last_use, mut live) =
            (vec![usize::MAX; len], vec![0; len], vec![false; len]);
        for (index, statement) in program.statements.iter().enumerate() {
            let root = statement.value.0;
            first[root] = first[root].min(index);
            if statement
                .target
                .is_some_and(|target| target.shape.count() > 0)
            {
                (live[root], last_use[root]) = (true, index);
            }
        }
        let mut born = vec![Vec::new(); program.statements.len()];
        for id in (0..len).rev() {
            for NodeId(operand) in program.nodes[id].expr.operands() {
                first[operand] = first[operand].min(first[id]);
                if live[id] {
                    (live[operand], last_use[operand]) = (true, last_use[operand].max(first[id]));
                }
            }
        }
        (0..len)
            .filter(|&id| live[id])
            .for_each(|id| born[first[id]].push(NodeId(id)));
        Self { born, last_use }
    }
}

impl Graph {
    pub fn new(program: &Program, limits: Limits) -> Self {
        let mut graph = Self {
            nodes: Vec::new(),
            tasks: Vec::new(),
            parts: Vec::new(),
            interned: HashMap::new(),
            versions: HashMap::new(),
            kept: HashMap::new(),
            limits,
            statement: 0,
        };
        let Lifetimes { born, last_use } = Lifetimes::new(program);
        let mut moved = vec![NodeId(usize::MAX); program.nodes.len()];
        // The `let` values that are still to be computed from each storage.
        let mut pending = HashMap::<Storage, Vec<NodeId>>::new();

        for (index, statement) in program.statements.iter().enumerate() {
            graph.statement = index;
            for &id in &born[index] {
                let node = program.nodes[id.0];
                moved[id.0] = graph.add(
                    Node {
                        expr: node.expr.map(|operand| moved[operand.0]),
                        ..node
                    },
                    statement.target,
                );
                if last_use[id.0] > index {
                    graph
                        .loads(moved[id.0])
                        .for_each(|(view, _)| pending.entry(view.storage).or_default().push(id));
                }
            }
            let Some(target) = statement.target.filter(|target| target.shape.count() > 0) else {
                continue;
            };
            let value = moved[statement.value.0];
            let snapshots = pending.entry(target.storage).or_default();
            snapshots.retain(|id| last_use[id.0] > index);
            for id in snapshots {
                if graph
                    .loads(moved[id.0])
                    .any(|(view, _)| view.may_overlap(&target))
                {
                    moved[id.0] = graph.keep(moved[id.0]);
                }
            }
            graph.store(target, value);
        }
        graph
    }

    /// The views that a task reads.
    pub fn reads(&self, task: &Task) -> Vec<View> {
        task.work
            .operands()
            .into_iter()
            .flat_map(|id| self.loads(id))
            .map(|(view, _)| view)
            .collect()
    }

    /// The views that a node reads, and whether each is used crosswise.
    fn loads(&self, id: NodeId) -> impl Iterator<Item = (View, bool)> {
        self.parts[id.0]
            .iter()
            .filter_map(|&(part, crossed)| match self.nodes[part.0].expr {
                Expr::Load(view) => Some((view, crossed)),
                _ => None,
            })
    }

    /// Adds a node of a statement that writes `target`.
    fn add(&mut self, node: Node, target: Option<View>) -> NodeId {
        let with = |expr| Node { expr, ..node };
        match node.expr {
            // Saving the `x[0]` of `x / x[0]` is cheaper than saving the quotient.
            Expr::Load(view)
                if target.is_some_and(|to| {
                    view.shape.rank() < to.shape.rank() && view.may_overlap(&to)
                }) =>
            {
                let load = self.intern(node);
                self.keep(load)
            }
            Expr::Transpose(a) => match self.operand_view(a) {
                Some(view) => self.intern(with(Expr::Load(view.transposed()))),
                None => self.intern_bounded(node),
            },
            Expr::Window(a, window) => match self.operand_view(a) {
                Some(view) => self.intern(with(Expr::Load(view.window(&window)))),
                None if self.is_temporary(a) => self.intern(node),
                None => {
                    let kept = self.keep(a);
                    self.intern(with(Expr::Window(kept, window)))
                }
            },
            Expr::Reduce(op, a) => self.computed(node, Work::Reduce(op, a)),
            Expr::Product(a, b) => {
                let work = Work::Product(self.factor(a, node.elem), self.factor(b, node.elem));
                self.computed(node, work)
            }
            _ => self.intern_bounded(node),
        }
    }

    /// The view that a node loads, if it is of memory whose layout is already fixed.
    fn operand_view(&self, id: NodeId) -> Option<View> {
        match self.nodes[id.0].expr {
            Expr::Load(view) if !matches!(view.storage, Storage::Temporary(_)) => Some(view),
            _ => None,
        }
    }

    /// Whether a node is a whole temporary, perhaps transposed.
    fn is_temporary(&self, id: NodeId) -> bool {
        match self.nodes[id.0].expr {
            Expr::Load(view) => matches!(view.storage, Storage::Temporary(_)),
            Expr::Transpose(a) => self.is_temporary(a),
            _ => false,
        }
    }

    /// A matrix in the form that product templates take.
    fn factor(&mut self, id: NodeId, elem: Elem) -> NodeId {
        let usable = match self.operand_view(id) {
            Some(view) => view.strides.contains(&1),
            None => self.is_temporary(id) && self.loads(id).all(|(view, _)| view.elem == elem),
        };
        if usable { id } else { self.keep_as(id, elem) }
    }

    /// The load of a reduction's or product's temporary. Equal ones are computed once.
    fn computed(&mut self, node: Node, work: Work) -> NodeId {
        if let Some(&load) = self.interned.get(&(node, 0)) {
            return load;
        }
        let load = self.temporary(work, node.elem.compute(), node.shape);
        self.interned.insert((node, 0), load);
        load
    }

    /// Computes a node now, unrounded, and gives the load of its temporary.
    fn keep(&mut self, id: NodeId) -> NodeId {
        self.keep_as(id, self.nodes[id.0].elem.compute())
    }

    fn keep_as(&mut self, id: NodeId, elem: Elem) -> NodeId {
        if let Some(&load) = self.kept.get(&(id, elem)) {
            return load;
        }
        let load = self.temporary(Work::Map(id), elem, self.nodes[id.0].shape);
        self.kept.insert((id, elem), load);
        load
    }

    fn temporary(&mut self, work: Work, elem: Elem, shape: Shape) -> NodeId {
        let target = View::dense(Storage::Temporary(self.tasks.len()), elem, shape);
        self.tasks.push(Task {
            work,
            target,
            statement: self.statement,
        });
        self.intern(Node {
            expr: Expr::Load(target),
            elem,
            shape,
        })
    }

    /// Writes a target, through a temporary if one element's value needs another's old one.
    fn store(&mut self, target: View, mut value: NodeId) {
        let in_place =
            |view: View, crossed: bool| target == if crossed { view.transposed() } else { view };
        if self
            .loads(value)
            .any(|(view, crossed)| view.may_overlap(&target) && !in_place(view, crossed))
        {
            value = self.keep(value);
        }
        self.tasks.push(Task {
            work: Work::Map(value),
            target,
            statement: self.statement,
        });
        *self.versions.entry(target.storage).or_default() += 1;
    }

    /// Adds a node, first keeping its largest operands until it fits one kernel.
    fn intern_bounded(&mut self, mut node: Node) -> NodeId {
        while !self.fits(&self.parts_below(node)) {
            let largest = node
                .expr
                .operands()
                .into_iter()
                .max_by_key(|operand| self.parts[operand.0].len());
            let largest = largest.expect("a leaf always fits");
            let kept = self.keep(largest);
            node.expr = node
                .expr
                .map(|operand| if operand == largest { kept } else { operand });
        }
        self.intern(node)
    }

    fn fits(&self, parts: &[Part]) -> bool {
        let bytes = |&(part, _): &Part| match self.nodes[part.0].expr {
            Expr::Load(_) | Expr::Window(..) => ARRAY_BYTES,
            Expr::Input(_) => INPUT_BYTES,
            _ => 0,
        };
        // Three leaves must fit, or keeping operands would never end.
        parts.len() <= 3
            || self
                .limits
                .admits_task(parts.len(), parts.iter().map(bytes).sum())
    }

    fn parts_below(&self, node: Node) -> Vec<Part> {
        let crosses = matches!(node.expr, Expr::Transpose(_) | Expr::AsRows(_));
        let turn = |&(part, crossed): &Part| {
            (
                part,
                self.nodes[part.0].shape != Shape::Scalar && crossed != crosses,
            )
        };
        let operands = node.expr.operands();
        let mut parts: Vec<_> = operands
            .iter()
            .flat_map(|operand| self.parts[operand.0].iter().map(turn))
            .collect();
        parts.sort();
        parts.dedup();
        parts
    }

    fn intern(&mut self, node: Node) -> NodeId {
        let version = match node.expr {
            Expr::Load(view) => self.versions.get(&view.storage).copied().unwrap_or(0),
            _ => 0,
        };
        if let Some(&id) = self.interned.get(&(node, version)) {
            return id;
        }
        let id = NodeId(self.nodes.len());
        let mut parts = self.parts_below(node);
        parts.push((id, false));
        self.nodes.push(node);
        self.parts.push(parts);
        self.interned.insert((node, version), id);
        id
    }
}
