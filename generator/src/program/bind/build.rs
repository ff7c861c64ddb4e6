//! Appends nodes to a program, working out their types and shapes.

use std::collections::HashSet;

use crate::program::view::Window;
use crate::program::{Expr, Node, NodeId, Reduction, Statement};
use crate::{Binary, Elem, Number, Program, Shape, Unary, View};

#[derive(Default)]
pub(super) struct Builder {
    nodes: Vec<Node>,
    statements: Vec<Statement>,
    /// The values of `let`s. A load among them no longer stands for the memory it read.
    snapshots: HashSet<NodeId>,
}

impl Builder {
    pub fn push(&mut self, expr: Expr, elem: Elem, shape: Shape) -> NodeId {
        self.nodes.push(Node { expr, elem, shape });
        NodeId(self.nodes.len() - 1)
    }

    pub fn elem(&self, id: NodeId) -> Elem {
        self.nodes[id.0].elem
    }

    pub fn shape(&self, id: NodeId) -> Shape {
        self.nodes[id.0].shape
    }

    /// The memory that a value is, if it is any.
    pub fn view(&self, id: NodeId) -> Option<View> {
        match self.nodes[id.0].expr {
            Expr::Load(view) if !self.snapshots.contains(&id) => Some(view),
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

    /// The shape of an element-wise function of these values.
    fn widest(&self, values: &[NodeId]) -> Shape {
        let mut shapes = values.iter().map(|&id| self.shape(id));
        let widest = shapes.find(|&shape| shape != Shape::Scalar);
        widest.unwrap_or(Shape::Scalar)
    }

    pub fn unary(&mut self, op: Unary, a: NodeId) -> NodeId {
        let elem = self.elem(a);
        match op {
            Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc if !elem.is_float() => a,
            Unary::IsNan if !elem.is_float() => self.binary(Binary::Ne, a, a),
            Unary::IsNan => self.push(Expr::Unary(op, a), Elem::Bool, self.shape(a)),
            _ => self.push(Expr::Unary(op, a), elem, self.shape(a)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        let elem = if op.compares() {
            Elem::Bool
        } else {
            self.elem(a)
        };
        if op == Binary::Pow && self.nodes[b.0].expr == Expr::Constant(Number::from_f64(elem, 2.0))
        {
            return self.binary(Binary::Mul, a, a);
        }
        self.push(Expr::Binary(op, a, b), elem, self.widest(&[a, b]))
    }

    /// An element-wise function of a value and a constant.
    pub fn with_constant(&mut self, op: Binary, a: NodeId, b: f64) -> NodeId {
        let b = self.constant(self.elem(a), b);
        self.binary(op, a, b)
    }

    pub fn select(&mut self, mask: NodeId, a: NodeId, b: NodeId) -> NodeId {
        if self.elem(a) == Elem::Bool {
            let inverse = self.unary(Unary::Not, mask);
            let a = self.binary(Binary::And, mask, a);
            let b = self.binary(Binary::And, inverse, b);
            return self.binary(Binary::Or, a, b);
        }
        let shape = self.widest(&[mask, a, b]);
        self.push(Expr::Select(mask, a, b), self.elem(a), shape)
    }

    pub fn cast(&mut self, a: NodeId, to: Elem) -> NodeId {
        if self.elem(a) == to && !to.is_half() {
            return a;
        }
        self.push(Expr::Cast(a), to, self.shape(a))
    }

    pub fn transpose(&mut self, a: NodeId) -> NodeId {
        if let Some(view) = self.view(a) {
            return self.load(view.transposed());
        }
        let [rows, cols] = self.shape(a).extents();
        self.push(Expr::Transpose(a), self.elem(a), Shape::Matrix(cols, rows))
    }

    pub fn window(&mut self, a: NodeId, window: Window) -> NodeId {
        match self.view(a) {
            Some(view) => self.load(view.window(&window)),
            None => self.push(Expr::Window(a, window), self.elem(a), window.shape),
        }
    }

    /// The matrix of this shape whose every row is `vector`.
    pub fn repeat_as_rows(&mut self, vector: NodeId, shape: Shape) -> NodeId {
        self.push(Expr::AsRows(vector), self.elem(vector), shape)
    }

    /// The matrix of this shape whose every column is `vector`.
    pub fn repeat_as_cols(&mut self, vector: NodeId, shape: Shape) -> NodeId {
        self.push(Expr::AsCols(vector), self.elem(vector), shape)
    }

    /// Reduces to `shape`: a scalar, or a vector with an element for each row.
    pub fn reduce(&mut self, op: Reduction, a: NodeId, shape: Shape) -> NodeId {
        let elem = match op {
            Reduction::ArgMin | Reduction::ArgMax => Elem::U64,
            Reduction::Sum | Reduction::Min | Reduction::Max => self.elem(a),
        };
        self.push(Expr::Reduce(op, a), elem, shape)
    }

    /// The product of linear algebra, of anything but two vectors.
    pub fn product(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (self.shape(a), self.shape(b)) {
            (Shape::Matrix(rows, _), Shape::Matrix(_, cols)) => {
                self.push(Expr::Product(a, b), self.elem(a), Shape::Matrix(rows, cols))
            }
            (shape @ Shape::Matrix(rows, _), Shape::Vector(_)) => {
                let b = self.repeat_as_rows(b, shape);
                let terms = self.binary(Binary::Mul, a, b);
                self.reduce(Reduction::Sum, terms, Shape::Vector(rows))
            }
            (Shape::Vector(_), Shape::Matrix(..)) => {
                let transposed = self.transpose(b);
                self.product(transposed, a)
            }
            _ => self.binary(Binary::Mul, a, b),
        }
    }

    /// The square matrix with `vector` on its diagonal and zeros elsewhere.
    pub fn diagonal_matrix(&mut self, vector: NodeId, shape: Shape) -> NodeId {
        let positions = self.push(Expr::Iota, Elem::U64, self.shape(vector));
        let row = self.repeat_as_cols(positions, shape);
        let col = self.repeat_as_rows(positions, shape);
        let on_diagonal = self.binary(Binary::Eq, row, col);
        let values = self.repeat_as_rows(vector, shape);
        let zero = self.constant(self.elem(vector), 0.0);
        self.select(on_diagonal, values, zero)
    }

    /// Adds a `let`, unless the value already is one.
    pub fn snapshot(&mut self, value: NodeId, text: &str) {
        if self.snapshots.insert(value) {
            self.statement(None, value, text);
        }
    }

    pub fn statement(&mut self, target: Option<View>, value: NodeId, text: &str) {
        self.statements.push(Statement {
            target,
            value,
            text: text.into(),
        });
    }

    /// The program, without the nodes that no statement reaches.
    pub fn finish(self, operand_names: Vec<String>, number_names: Vec<String>) -> Program {
        let mut reached = vec![false; self.nodes.len()];
        for statement in &self.statements {
            reached[statement.value.0] = true;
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
        let mut statements = self.statements;
        for statement in &mut statements {
            statement.value = moved[statement.value.0];
        }
        Program {
            nodes,
            statements,
            operand_names,
            number_names,
        }
    }
}
