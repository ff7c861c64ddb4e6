//! Shared, element-wise expressions, and the tasks that write them to memory.

use std::collections::HashMap;

use super::rules::{ARRAY_BYTES, INPUT_BYTES, Limits};
use super::task::{Scope, Task, Work};
use crate::program::panel::Panel;
use crate::program::shape::MAX_AXES;
use crate::program::{Expr, Node, NodeId, Outside, Repeats, Span};
use crate::{Elem, Program, Shape, Storage, View};

/// A node that is computed as part of another, with the other's axis along which each of its
/// own lies. One node may be used in several ways, and then counts once for each.
pub(super) type Part = (NodeId, [u8; MAX_AXES]);

/// Stands for an axis that a part lacks, or that lies along none.
pub(super) const NOWHERE: u8 = u8::MAX;

/// Nodes without reductions or products: those are tasks, whose temporaries the nodes load.
/// Windows, reshapes and gathers are taken of memory only.
pub(super) struct Graph<'a> {
    pub program: &'a Program,
    pub nodes: Vec<Node>,
    pub tasks: Vec<Task>,
    /// Those of the tasks that are being added.
    pub statement: usize,
    pub scope: Scope,
    /// For each node, its sorted parts, itself included. [`Limits`] bound them.
    pub parts: Vec<Vec<Part>>,
    /// Loads are equal only if they see the same number of stores to their storage.
    pub interned: HashMap<(Node, usize), NodeId>,
    versions: HashMap<Storage, usize>,
    /// The loads of the temporaries that hold nodes, by node and stored type.
    kept: HashMap<(NodeId, Elem), NodeId>,
    pub limits: Limits,
    /// Whether any node is an [`Expr::Pair`].
    pub has_pairs: bool,
}

impl<'a> Graph<'a> {
    pub fn new(program: &'a Program, limits: Limits) -> Self {
        Self {
            program,
            nodes: Vec::new(),
            tasks: Vec::new(),
            statement: 0,
            scope: Scope::default(),
            parts: Vec::new(),
            interned: HashMap::new(),
            versions: HashMap::new(),
            kept: HashMap::new(),
            limits,
            has_pairs: false,
        }
    }

    /// The subscript that may repeat, if a task is a scatter that has one.
    pub fn repeats(&self, task: &Task) -> Option<Repeats> {
        match (task.work, &self.nodes[task.work.operands()[0].0].expr) {
            (Work::Scatter(_), &Expr::Scatter { repeats, .. }) => repeats,
            _ => None,
        }
    }

    /// The views that a task reads.
    pub fn reads(&self, task: &Task) -> Vec<View> {
        let operands = task.work.operands().into_iter();
        operands.flat_map(|id| self.loads(id)).collect()
    }

    /// The views that a node reads.
    pub fn loads(&self, id: NodeId) -> impl Iterator<Item = View> {
        self.laid_loads(id).map(|(view, _)| view)
    }

    /// The same, each with the node's axis along which each of its own lies.
    pub fn laid_loads(&self, id: NodeId) -> impl Iterator<Item = (View, [u8; MAX_AXES])> {
        self.parts[id.0]
            .iter()
            .filter_map(|&(part, places)| match self.nodes[part.0].expr {
                Expr::Load(view) => Some((view, places)),
                _ => None,
            })
    }

    /// The memory that a node stands for, if it is any. `temporary` gives that of a task.
    pub fn memory(&self, id: NodeId, temporary: impl Fn(usize) -> View) -> Option<View> {
        let node = &self.nodes[id.0];
        match node.expr {
            Expr::Load(view) => Some(match view.storage {
                Storage::Temporary(task) => temporary(task),
                _ => view,
            }),
            Expr::Broadcast(a, places) => {
                Some(self.memory(a, temporary)?.broadcast(&places, node.shape))
            }
            Expr::Window(a, ref window) => Some(self.memory(a, temporary)?.window(window)),
            Expr::Reshape(a) => self.memory(a, temporary)?.reshaped(node.shape),
            _ => None,
        }
    }

    /// [`Graph::memory`], with each temporary in row-major order.
    pub fn nominal_memory(&self, id: NodeId) -> Option<View> {
        self.memory(id, |task| self.tasks[task].target)
    }

    /// Adds a node of a statement that writes `target`.
    pub fn add(&mut self, mut node: Node, target: Option<View>) -> NodeId {
        // Only a fault needs to know its statement, and equal nodes of any others are shared.
        if !matches!(
            node.expr,
            Expr::Gather {
                outside: Outside::Fault,
                ..
            } | Expr::Scatter { .. }
        ) {
            node.statement = 0;
        }
        let with = |expr| Node { expr, ..node };
        match node.expr {
            _ if self.is_of_pairs(&node) => self.pairs(node),
            // Saving the `x[0]` of `x / x[0]` is cheaper than saving the quotient.
            Expr::Load(view)
                if target.is_some_and(|to| {
                    view.shape.rank() < to.shape.rank() && view.may_overlap(&to)
                }) =>
            {
                let load = self.intern(node);
                self.keep(load)
            }
            Expr::Broadcast(a, places) => match self.operand_view(a) {
                Some(view) if places.len() == node.shape.rank() => {
                    self.intern(with(Expr::Load(view.permuted(&places))))
                }
                _ => self.intern_bounded(node),
            },
            Expr::Window(a, ref window) => match self.operand_view(a) {
                Some(view) => self.intern(with(Expr::Load(view.window(window)))),
                None => {
                    let source = self.in_memory(a);
                    self.intern(with(Expr::Window(source, window.clone())))
                }
            },
            Expr::Reshape(a) => {
                let source = self.reshapable(a, node.shape);
                match self
                    .operand_view(source)
                    .and_then(|view| view.reshaped(node.shape))
                {
                    Some(view) => self.intern(with(Expr::Load(view))),
                    None => self.intern(with(Expr::Reshape(source))),
                }
            }
            Expr::Gather { ref mut source, .. } => {
                *source = self.in_memory(*source);
                self.intern_bounded(node)
            }
            Expr::Reduce { op, terms, span } => match span {
                Span::Segment(mut ends) => {
                    let parts = self.parts_below(&node);
                    let bytes = self.argument_bytes(&parts, self.nodes[terms.0].shape.rank());
                    if !self.limits.admits_task(parts.len(), bytes + ARRAY_BYTES) {
                        ends = ends.map(|end| self.in_memory(end));
                    }
                    self.computed(node, Work::Reduce(op, terms, Some(ends)))
                }
                _ => {
                    let span = Span::Whole;
                    self.computed(
                        with(Expr::Reduce { op, terms, span }),
                        Work::Reduce(op, terms, None),
                    )
                }
            },
            Expr::Along(op, a) => self.computed(node, Work::Along(op, a)),
            Expr::Panel(panel) => {
                let panel = self.panel_operands(&node, panel);
                self.computed(with(Expr::Panel(panel)), Work::Panel(panel))
            }
            Expr::Product(a, b, cells) => {
                let [a, b] = self.factors([a, b], node.elem);
                self.computed(node, Work::Product(a, b, cells))
            }
            Expr::Unfolded(ref mut source, _) => {
                if self
                    .nominal_memory(*source)
                    .is_none_or(|view| view.elem != node.elem)
                {
                    *source = self.keep_as(*source, node.elem);
                }
                self.pin(*source);
                self.intern(node)
            }
            Expr::Spread(ref mut entries, _) => {
                *entries = self.in_memory(*entries);
                self.intern(node)
            }
            Expr::Dots(a, b, pattern) => {
                let [a, b] = [a, b].map(|factor| self.with_contiguous_rows(factor, node.elem));
                self.intern(with(Expr::Dots(a, b, pattern)))
            }
            Expr::Sparse(..) => self.sparse(node),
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

    pub fn in_memory(&mut self, id: NodeId) -> NodeId {
        match self.nominal_memory(id) {
            Some(_) => id,
            None => self.keep(id),
        }
    }

    /// A value in memory whose strides can give this shape, and will stay as they are.
    fn reshapable(&mut self, id: NodeId, shape: Shape) -> NodeId {
        let Node { ref expr, elem, .. } = self.nodes[id.0];
        let id = match (self.nominal_memory(id), expr) {
            (Some(view), _) if view.reshaped(shape).is_some() => id,
            // These are already rounded, so their copies need not be wider.
            (Some(view), _) => self.keep_as(id, view.elem),
            (None, Expr::Cast(_)) => self.keep_as(id, elem),
            (None, _) => self.keep(id),
        };
        self.pin(id);
        id
    }

    /// Keeps the schedule from changing the strides of a value in memory.
    pub fn pin(&mut self, id: NodeId) {
        if let Some(Storage::Temporary(task)) = self.nominal_memory(id).map(|view| view.storage) {
            self.tasks[task].pinned = true;
        }
    }

    /// The two factors of a product. If one is the other's transpose, they share any copy.
    fn factors(&mut self, factors: [NodeId; 2], elem: Elem) -> [NodeId; 2] {
        let turns = |side: usize| match self.nodes[factors[side].0].expr {
            Expr::Broadcast(source, places) if source == factors[1 - side] => Some((side, places)),
            _ => None,
        };
        let (turned, mut factors) = (turns(0).or_else(|| turns(1)), factors);
        let sides = [0, 1].map(|side| {
            let extents = self.nodes[factors[side].0].shape.extents();
            extents[extents.len() - 2 + side]
        });
        let adjusted = [0, 1].map(|side| self.adjusted(factors[side], elem, sides[1 - side]));
        if let Some((side, places)) = turned.filter(|_| adjusted == [None; 2]) {
            let source = self.factor(factors[1 - side], elem);
            let expr = Expr::Broadcast(source, places);
            factors[side] = self.intern(Node {
                expr,
                ..self.nodes[factors[side].0]
            });
        }
        [0, 1].map(|side| adjusted[side].unwrap_or_else(|| self.factor(factors[side], elem)))
    }

    /// A matrix, or a batch of them, in the form that product templates take.
    pub fn factor(&mut self, id: NodeId, elem: Elem) -> NodeId {
        match matches!(self.nodes[id.0].expr, Expr::Unfolded(..)) || self.is_factor(id, elem) {
            true => id,
            false => self.keep_as(id, elem),
        }
    }

    /// Whether product templates can read a value where it lies.
    pub fn is_factor(&self, id: NodeId, elem: Elem) -> bool {
        let rank = self.nodes[id.0].shape.rank();
        // The schedule may yet transpose a temporary, and with it the strides of a window.
        let windowed = |&(part, _): &Part| matches!(self.nodes[part.0].expr, Expr::Window(..));
        let usable = |view: View| {
            let lines = &view.strides[rank - 2..rank];
            let repeats = lines.contains(&0) && self.operand_view(id).is_none();
            view.elem == elem && lines.contains(&1) && !repeats
        };
        self.nominal_memory(id).is_some_and(usable) && !self.parts[id.0].iter().any(windowed)
    }

    /// Keeps in memory the operands that a panel's kernel cannot compute: those that are too large,
    /// and those that need their place in the batch.
    fn panel_operands(&mut self, node: &Node, panel: Panel<NodeId>) -> Panel<NodeId> {
        let (parts, rank) = (
            self.parts_below(node),
            self.nodes[panel.matrix.0].shape.rank(),
        );
        let bytes = self.argument_bytes(&parts, rank) + ARRAY_BYTES;
        let fits = self.limits.admits_task(parts.len(), bytes);
        panel.map(|id| {
            let counts_members = |&(part, places): &Part| {
                self.nodes[part.0].expr == Expr::Iota && usize::from(places[0]) + 2 < rank
            };
            match Some(id) == panel.code || fits && !self.parts[id.0].iter().any(counts_members) {
                true => id,
                false => self.in_memory(id),
            }
        })
    }

    /// The load of a reduction's or product's temporary. Equal ones are computed once.
    pub fn computed(&mut self, node: Node, work: Work) -> NodeId {
        let key = (node, 0);
        if let Some(&load) = self.interned.get(&key) {
            return load;
        }
        let load = self.temporary(work, key.0.elem.compute(), key.0.shape);
        self.interned.insert(key, load);
        load
    }

    /// A value that no longer reads what is about to be written to `target`.
    pub fn snapshot(&mut self, id: NodeId, target: View) -> NodeId {
        let node = self.nodes[id.0].clone();
        if !matches!(node.expr, Expr::Scatter { .. }) {
            return self.keep(id);
        }
        let expr = node.expr.map(|operand| {
            let reads = self.loads(operand).any(|view| view.may_overlap(&target));
            if reads { self.keep(operand) } else { operand }
        });
        self.intern_bounded(Node { expr, ..node })
    }

    /// Computes a node now, unrounded, and gives the load of its temporary.
    pub fn keep(&mut self, id: NodeId) -> NodeId {
        self.keep_as(id, self.nodes[id.0].elem.compute())
    }

    pub fn keep_as(&mut self, id: NodeId, elem: Elem) -> NodeId {
        if let Some(&load) = self.kept.get(&(id, elem)) {
            return load;
        }
        let load = match self.pattern_of(id) {
            Some(pattern) => self.keep_sparse(id, pattern),
            None => self.temporary(Work::Map(id), elem, self.nodes[id.0].shape),
        };
        self.kept.insert((id, elem), load);
        load
    }

    pub fn temporary(&mut self, work: Work, elem: Elem, shape: Shape) -> NodeId {
        let target = View::dense(Storage::Temporary(self.tasks.len()), elem, shape);
        self.push_task(work, target, false);
        self.intern(Node {
            expr: Expr::Load(target),
            elem,
            shape,
            statement: 0,
        })
    }

    fn push_task(&mut self, work: Work, target: View, breaks: bool) {
        self.tasks.push(Task {
            work,
            target,
            pinned: false,
            over: None,
            statement: self.statement,
            scope: self.scope.clone(),
            breaks,
        });
    }

    /// Writes a target, through a temporary if one element's value needs another's old one.
    pub fn store(&mut self, target: View, mut value: NodeId, breaks: bool) {
        if let Expr::Scatter { .. } = self.nodes[value.0].expr {
            let scatter = self.snapshot(value, target);
            self.push_task(Work::Scatter(scatter), target, breaks);
            return self.overwrite(target.storage);
        }
        if self.store_entries(target, value) {
            return self.overwrite(target.storage);
        }
        let rank = target.shape.rank();
        let in_place = |view: View, places: [u8; MAX_AXES]| {
            let places = &places.map(usize::from)[..view.shape.rank()];
            let permutes = places.len() == rank && places.iter().all(|&place| place < rank);
            permutes && target == view.permuted(places)
        };
        if self
            .laid_loads(value)
            .any(|(view, places)| view.may_overlap(&target) && !in_place(view, places))
        {
            value = self.keep(value);
        }
        self.push_task(Work::Map(value), target, breaks);
        self.overwrite(target.storage);
    }

    /// Keeps later loads of a storage apart from earlier ones.
    pub fn overwrite(&mut self, storage: Storage) {
        *self.versions.entry(storage).or_default() += 1;
    }

    /// Shares no node from this one on with those that are yet to be added.
    pub fn forget_from(&mut self, first: NodeId) {
        self.interned.retain(|_, id| *id < first);
        self.kept.retain(|_, id| *id < first);
    }

    /// Adds a node, first keeping its largest operands until it fits one kernel.
    pub fn intern_bounded(&mut self, mut node: Node) -> NodeId {
        while !self.fits(&node) {
            let operands = node.expr.operands().into_iter();
            let largest = operands.max_by_key(|operand| self.parts[operand.0].len());
            let largest = largest.expect("a leaf always fits");
            let kept = self.keep(largest);
            node.expr = node
                .expr
                .map(|operand| if operand == largest { kept } else { operand });
        }
        self.intern(node)
    }

    fn fits(&self, node: &Node) -> bool {
        let parts = self.parts_below(node);
        let own = match &node.expr {
            Expr::Scatter { indices, .. } => (1 + 2 * indices.len()) * INPUT_BYTES,
            _ => 0,
        };
        // Operands that are all leaves must fit, or keeping them would never end.
        parts.len() <= node.expr.operands().len().max(3)
            || self.limits.admits_task(
                parts.len(),
                self.argument_bytes(&parts, node.shape.rank()) + own,
            )
    }

    /// The most bytes of arguments that some parts take in a nest of this many indices.
    fn argument_bytes(&self, parts: &[Part], rank: usize) -> usize {
        // Indices that are merged may each need a stride of their own.
        let array = ARRAY_BYTES + if rank > 2 { rank * INPUT_BYTES } else { 0 };
        let bytes = |&(part, _): &Part| match &self.nodes[part.0].expr {
            Expr::Load(_) | Expr::Window(..) | Expr::Reshape(_) | Expr::Spread(..) => array,
            Expr::Input(_) => INPUT_BYTES,
            Expr::Gather { indices, .. } => (1 + 2 * indices.len()) * INPUT_BYTES,
            _ => 0,
        };
        parts.iter().map(bytes).sum()
    }

    fn parts_below(&self, node: &Node) -> Vec<Part> {
        let mut parts = Vec::new();
        for (position, operand) in node.expr.operands().into_iter().enumerate() {
            let place = |axis: u8| match &node.expr {
                _ if axis == NOWHERE => NOWHERE,
                Expr::Broadcast(_, places) => places[usize::from(axis)] as u8,
                Expr::Window(..) | Expr::Reshape(_) | Expr::Gather { .. } | Expr::Spread(..)
                    if position == 0 =>
                {
                    NOWHERE
                }
                Expr::Dots(..) | Expr::Unfolded(..) | Expr::Pair(_) => NOWHERE,
                _ => axis,
            };
            let own = self.parts[operand.0].iter();
            parts.extend(own.map(|&(part, places)| (part, places.map(place))));
        }
        parts.sort();
        parts.dedup();
        parts
    }

    pub fn intern(&mut self, node: Node) -> NodeId {
        let version = match node.expr {
            Expr::Load(view) => self.versions.get(&view.storage).copied().unwrap_or(0),
            _ => 0,
        };
        let key = (node, version);
        if let Some(&id) = self.interned.get(&key) {
            return id;
        }
        let (id, node) = (NodeId(self.nodes.len()), &key.0);
        let own = |axis: usize| {
            if axis < node.shape.rank() {
                axis as u8
            } else {
                NOWHERE
            }
        };
        let mut parts = self.parts_below(node);
        parts.push((id, std::array::from_fn(own)));
        self.nodes.push(node.clone());
        self.parts.push(parts);
        self.interned.insert(key, id);
        id
    }
}
