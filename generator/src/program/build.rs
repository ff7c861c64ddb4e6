//! Appends nodes to a program, working out their types and shapes.

use std::sync::Arc;

use super::number::Input;
use super::shape::PerAxis;
use super::window::Window;
use super::{Action, Expr, Node, NodeId, Program, Reduction, Span};
use crate::{Binary, Elem, Number, Shape, Unary, View};

#[derive(Default)]
pub(super) struct Builder {
    pub nodes: Vec<Node>,
    /// The statement at which new nodes are evaluated.
    pub statement: usize,
}

impl std::ops::Index<NodeId> for Builder {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Builder {
    /// Copies a program node by node. `replace` gets each with its operands already copied,
    /// and builds what stands for it.
    pub fn rewrite(
        program: &Program,
        mut replace: impl FnMut(&mut Self, Node) -> NodeId,
    ) -> Program {
        let (mut out, mut moved) = (Self::default(), Vec::<NodeId>::new());
        for node in &program.nodes {
            out.statement = node.statement;
            let expr = node.expr.map(|operand| moved[operand.0]);
            moved.push(replace(&mut out, Node { expr, ..*node }));
        }
        out.finish(program, |root| moved[root.0])
    }

    /// The statements of `outline`, with the values that `root` gives for theirs, and without
    /// the nodes that none of them reaches.
    pub fn finish(self, outline: &Program, root: impl Fn(NodeId) -> NodeId) -> Program {
        let mut reached = vec![false; self.nodes.len()];
        for (_, value) in outline.statements.iter().filter_map(|it| it.write()) {
            reached[root(value).0] = true;
        }
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if reached[at] {
                for operand in node.expr.operands() {
                    reached[operand.0] = true;
                }
            }
        }
        let mut moved = Vec::with_capacity(self.nodes.len());
        let mut nodes = Vec::new();
        for (node, reached) in self.nodes.into_iter().zip(reached) {
            moved.push(NodeId(nodes.len()));
            if reached {
                let expr = node.expr.map(|id| moved[id.0]);
                nodes.push(Node { expr, ..node });
            }
        }
        let mut statements = outline.statements.clone();
        for statement in &mut statements {
            if let Action::Assign(_, value) | Action::Break(_, value) = &mut statement.action {
                *value = moved[root(*value).0];
            }
        }
        Program {
            nodes,
            statements,
            operand_names: outline.operand_names.clone(),
            number_names: outline.number_names.clone(),
            variables: outline.variables.clone(),
            sparse: outline.sparse.clone(),
            result_patterns: outline.result_patterns.clone(),
            work_lens: outline.work_lens.clone(),
            suspects: outline.suspects.clone(),
        }
    }

    pub fn push(&mut self, expr: Expr, elem: Elem, shape: Shape) -> NodeId {
        self.add(Node {
            expr,
            elem,
            shape,
            statement: self.statement,
        })
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    /// The memory that a value is, if it is any. An earlier statement's load is a snapshot, and
    /// no longer stands for the memory that it read.
    pub fn view(&self, id: NodeId) -> Option<View> {
        match self[id].expr {
            Expr::Load(view) if self[id].statement == self.statement => Some(view),
            _ => None,
        }
    }

    pub fn load(&mut self, view: View) -> NodeId {
        self.push(Expr::Load(view), view.elem, view.shape)
    }

    pub fn constant(&mut self, elem: Elem, value: f64) -> NodeId {
        let number = Number::from_f64(elem, value);
        self.push(Expr::Constant(number), elem, Shape::Scalar)
    }

    /// An integer constant, which wraps into its type.
    pub fn integer(&mut self, elem: Elem, value: i128) -> NodeId {
        let number = Number::from_i128(elem, value);
        self.push(Expr::Constant(number), elem, Shape::Scalar)
    }

    /// A number that follows from the call's sizes. It is an argument, so that other sizes
    /// share the kernel.
    pub fn size(&mut self, elem: Elem, value: i128) -> NodeId {
        let input = Input::Derived(Number::from_i128(elem, value));
        self.push(Expr::Input(input), elem, Shape::Scalar)
    }

    pub fn iota(&mut self, len: usize) -> NodeId {
        self.push(Expr::Iota, Elem::U64, Shape::Vector(len))
    }

    /// The shape of an element-wise function of these values.
    fn widest(&self, values: &[NodeId]) -> Shape {
        let mut shapes = values.iter().map(|&id| self[id].shape);
        let widest = shapes.find(|&shape| shape != Shape::Scalar);
        widest.unwrap_or(Shape::Scalar)
    }

    pub fn unary(&mut self, op: Unary, a: NodeId) -> NodeId {
        let Node { elem, shape, .. } = self[a];
        match op {
            Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc if !elem.is_float() => a,
            Unary::IsFinite if !elem.is_float() => self.binary(Binary::Eq, a, a),
            Unary::IsFinite => {
                let magnitude = self.unary(Unary::Abs, a);
                self.with_constant(Binary::Lt, magnitude, f64::INFINITY)
            }
            Unary::Not if elem != Elem::Bool => {
                let ones = self.integer(elem, -1);
                self.binary(Binary::Xor, a, ones)
            }
            Unary::IsNan if !elem.is_float() => self.binary(Binary::Ne, a, a),
            Unary::IsNan => self.push(Expr::Unary(op, a), Elem::Bool, shape),
            _ => self.push(Expr::Unary(op, a), elem, shape),
        }
    }

    pub fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        let elem = if op.compares() {
            Elem::Bool
        } else {
            self[a].elem
        };
        if op == Binary::Pow && self[b].expr == Expr::Constant(Number::from_f64(elem, 2.0)) {
            return self.binary(Binary::Mul, a, a);
        }
        if op == Binary::Xor && elem == Elem::Bool {
            let inverse = self.unary(Unary::Not, b);
            return self.select(a, inverse, b);
        }
        self.push(Expr::Binary(op, a, b), elem, self.widest(&[a, b]))
    }

    /// An element-wise function of a value and a constant.
    pub fn with_constant(&mut self, op: Binary, a: NodeId, b: f64) -> NodeId {
        let b = self.constant(self[a].elem, b);
        self.binary(op, a, b)
    }

    pub fn select(&mut self, mask: NodeId, a: NodeId, b: NodeId) -> NodeId {
        if self[a].elem == Elem::Bool {
            let inverse = self.unary(Unary::Not, mask);
            let a = self.binary(Binary::And, mask, a);
            let b = self.binary(Binary::And, inverse, b);
            return self.binary(Binary::Or, a, b);
        }
        let shape = self.widest(&[mask, a, b]);
        self.push(Expr::Select(mask, a, b), self[a].elem, shape)
    }

    pub fn cast(&mut self, a: NodeId, to: Elem) -> NodeId {
        if self[a].elem == to && !to.is_half() {
            return a;
        }
        self.push(Expr::Cast(a), to, self[a].shape)
    }

    /// Lays each axis of `a` along the one of `shape` that `places` gives.
    pub fn broadcast(&mut self, a: NodeId, places: &[usize], shape: Shape) -> NodeId {
        let permutes = places.len() == shape.rank();
        match (self.view(a), &self[a].expr) {
            _ if permutes && places.is_sorted() => a,
            (Some(view), _) if permutes => self.load(view.permuted(places)),
            (_, &Expr::Broadcast(source, inner)) if self[a].statement == self.statement => {
                let places: PerAxis = inner.iter().map(|&axis| places[axis]).collect();
                self.broadcast(source, &places, shape)
            }
            _ => {
                let places = places.iter().copied().collect();
                self.push(Expr::Broadcast(a, places), self[a].elem, shape)
            }
        }
    }

    pub fn window(&mut self, a: NodeId, window: Window) -> NodeId {
        let shape = window.shape;
        match (self.view(a), window.permutation(self[a].shape)) {
            (Some(view), _) => self.load(view.window(&window)),
            (None, Some(places)) => self.broadcast(a, &places, shape),
            (None, None) => self.push(Expr::Window(a, Arc::new(window)), self[a].elem, shape),
        }
    }

    pub fn reshape(&mut self, a: NodeId, shape: Shape) -> NodeId {
        match (
            self.view(a).and_then(|view| view.reshaped(shape)),
            &self[a].expr,
        ) {
            _ if self[a].shape == shape => a,
            (Some(view), _) => self.load(view),
            (None, &Expr::Reshape(source)) if self[a].statement == self.statement => {
                self.reshape(source, shape)
            }
            _ => self.push(Expr::Reshape(a), self[a].elem, shape),
        }
    }

    /// Repeats what a reduction has left of a value along the axes that it reduced.
    pub fn repeat(&mut self, reduced: NodeId, shape: Shape) -> NodeId {
        match self[reduced].shape.rank() {
            0 => reduced,
            kept => self.broadcast(reduced, &PerAxis::from_iter(0..kept), shape),
        }
    }

    /// A value with its last two axes swapped.
    pub fn transpose(&mut self, a: NodeId) -> NodeId {
        let mut extents = self[a].shape.extents();
        let (rank, mut places) = (extents.len(), PerAxis::from_iter(0..extents.len()));
        extents.swap(rank - 2, rank - 1);
        places.swap(rank - 2, rank - 1);
        self.broadcast(a, &places, Shape::of(&extents))
    }

    /// Reduces all but the first `kept` axes.
    pub fn reduce(&mut self, op: Reduction, terms: NodeId, kept: usize, span: Span) -> NodeId {
        let elem = match op {
            Reduction::ArgMin | Reduction::ArgMax => Elem::U64,
            Reduction::Sum | Reduction::Min | Reduction::Max => self[terms].elem,
        };
        let shape = Shape::of(&self[terms].shape.extents()[..kept]);
        if kept == self[terms].shape.rank() {
            return terms;
        }
        self.push(Expr::Reduce { op, terms, span }, elem, shape)
    }
}
