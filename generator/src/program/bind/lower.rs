//! A checked tree to a program.

use vcl_syntax::tree::{self, Action, Op, Over, Reducer};
use vcl_syntax::{Literal, Tree};

use super::build::Builder;
use super::error::{ErrorKind, Fault, describe};
use super::{Checked, Operand, literal, overlap};
use crate::program::number::Input;
use crate::program::{Expr, NodeId, Reduction};
use crate::{Binary, Program, Shape, Storage, View};

pub(super) fn lower(
    tree: &Tree,
    operands: &[Operand],
    checked: &Checked,
) -> Result<Program, Fault> {
    let mut operand_names = Vec::new();
    let mut number_names = Vec::new();
    let mut leaves = Vec::with_capacity(operands.len());
    for (operand, used) in operands.iter().zip(&tree.operands) {
        leaves.push(match *operand {
            Operand::View(view) => {
                name_storage(&mut operand_names, view.storage, &used.name);
                Expr::Load(view)
            }
            Operand::Number(_) => {
                number_names.push(used.name.clone());
                Expr::Input(Input::Given(number_names.len() - 1))
            }
        });
    }
    let mut lowering = Lowering {
        tree,
        checked,
        leaves,
        out: Builder::default(),
        values: vec![None; tree.nodes.len()],
        results: 0,
    };
    let continued = continued_products(tree);
    for statement in &tree.statements {
        for id in statement.node_ids().filter(|id| !continued[id.0]) {
            lowering.values[id.0] = Some(lowering.node(id)?);
        }
        lowering.statement(statement)?;
    }
    Ok(lowering.out.finish(operand_names, number_names))
}

/// Names a buffer after the first operand that uses it.
fn name_storage(names: &mut Vec<String>, storage: Storage, name: &str) {
    if let Storage::Operand(index) = storage {
        names.resize(names.len().max(index + 1), String::new());
        if names[index].is_empty() {
            names[index] = name.into();
        }
    }
}

/// For each node, whether it is the start of a longer chain of products, and so has no value.
fn continued_products(tree: &Tree) -> Vec<bool> {
    let mut continued = vec![false; tree.nodes.len()];
    for node in &tree.nodes {
        if node.op == (Op::Product { chained: true }) {
            continued[node.args[0].0] = true;
        }
    }
    continued
}

struct Lowering<'a> {
    tree: &'a Tree,
    checked: &'a Checked,
    /// How each operand is read.
    leaves: Vec<Expr>,
    out: Builder,
    values: Vec<Option<NodeId>>,
    results: usize,
}

impl Lowering<'_> {
    fn value(&self, id: tree::NodeId) -> NodeId {
        self.values[id.0].expect("arguments are lowered first")
    }

    fn statement(&mut self, statement: &tree::Statement) -> Result<(), Fault> {
        let text = statement.whole.of(&self.tree.text);
        match statement.action {
            Action::Let(value) => self.out.snapshot(self.value(value), text),
            Action::Assign { target, value } => {
                let target = self.target(target)?;
                self.out.statement(Some(target), self.value(value), text);
            }
            Action::Swap(a, b) => self.swap(a, b, statement)?,
            Action::Close(value) => {
                let value = self.value(value);
                let storage = Storage::Result(self.results);
                let target = View::dense(storage, self.out.elem(value), self.out.shape(value));
                self.results += 1;
                self.out.statement(Some(target), value, text);
            }
        }
        Ok(())
    }

    fn target(&self, id: tree::NodeId) -> Result<View, Fault> {
        self.out.view(self.value(id)).ok_or_else(|| {
            let message = format!(
                "cannot assign to {}: it is a plain number, not a scalar on the device",
                self.tree.quote(id)
            );
            Fault::new(ErrorKind::Type, self.tree[id].span, message)
        })
    }

    fn swap(
        &mut self,
        a: tree::NodeId,
        b: tree::NodeId,
        statement: &tree::Statement,
    ) -> Result<(), Fault> {
        let (first, second) = (self.target(a)?, self.target(b)?);
        if overlap::identical(&first, &second) {
            return Ok(());
        }
        if overlap::overlap(&first, &second) {
            let (a, b) = (self.tree.quote(a), self.tree.quote(b));
            let message = format!("cannot swap {a} and {b}, which partly overlap");
            return Err(Fault::new(ErrorKind::Range, statement.span, message));
        }
        let text = statement.whole.of(&self.tree.text);
        let (a, b) = (self.value(a), self.value(b));
        self.out.snapshot(a, text);
        self.out.snapshot(b, text);
        self.out.statement(Some(first), b, text);
        self.out.statement(Some(second), a, text);
        Ok(())
    }

    fn node(&mut self, id: tree::NodeId) -> Result<NodeId, Fault> {
        let node = &self.tree[id];
        let (elem, shape) = (self.checked.elems[id.0], self.checked.shapes.of_node[id.0]);
        let values = &self.values;
        let arg = |at: usize| values[node.args[at].0].expect("arguments are lowered first");
        let out = &mut self.out;
        Ok(match node.op {
            Op::Operand(operand) => out.push(self.leaves[operand], elem, shape),
            Op::Local => arg(0),
            Op::Literal(literal) => self.literal(id, literal)?,
            Op::Unary(op) => out.unary(op, arg(0)),
            Op::Binary(op) | Op::ByScalar(op) => out.binary(op, arg(0), arg(1)),
            Op::Divide => out.binary(Binary::Div, arg(0), arg(1)),
            Op::Product { .. } => self.chain(id),
            Op::Dot => {
                let terms = out.binary(Binary::Mul, arg(0), arg(1));
                out.reduce(Reduction::Sum, terms, shape)
            }
            Op::Outer => {
                let left = out.repeat_as_cols(arg(0), shape);
                let right = out.repeat_as_rows(arg(1), shape);
                out.binary(Binary::Mul, left, right)
            }
            Op::Transpose => out.transpose(arg(0)),
            Op::Clamp => {
                let raised = out.binary(Binary::Max, arg(0), arg(1));
                out.binary(Binary::Min, raised, arg(2))
            }
            Op::Select => out.select(arg(0), arg(1), arg(2)),
            Op::Cast(_) => out.cast(arg(0), elem),
            Op::Reduce(reducer, over) => self.reduction(id, reducer, over)?,
            Op::AsRows => out.repeat_as_rows(arg(0), shape),
            Op::AsCols => out.repeat_as_cols(arg(0), shape),
            Op::Diag if shape.rank() == 2 => out.diagonal_matrix(arg(0), shape),
            Op::Diag | Op::Diagonal(_) | Op::View(_) => {
                out.window(arg(0), self.checked.shapes.windows[&id])
            }
            Op::Iota(_) => out.push(Expr::Iota, elem, shape),
        })
    }

    fn literal(&mut self, id: tree::NodeId, literal: Literal) -> Result<NodeId, Fault> {
        // As in Rust, a literal right under a cast is read in the cast's type.
        let is_cast = |next: &tree::Node| matches!(next.op, Op::Cast(_)) && next.args == [id];
        let is_cast =
            literal.suffix.is_none() && self.tree.nodes.get(id.0 + 1).is_some_and(is_cast);
        let elem = self.checked.elems[id.0 + usize::from(is_cast)];
        let number = literal::number(literal, elem).ok_or_else(|| {
            let message = format!("{} is out of the range of {elem}", self.tree.quote(id));
            Fault::new(ErrorKind::Type, self.tree[id].span, message)
        })?;
        Ok(self.out.push(Expr::Constant(number), elem, Shape::Scalar))
    }

    /// The chain of products that ends at `last`.
    fn chain(&mut self, last: tree::NodeId) -> NodeId {
        let mut node = &self.tree[last];
        let mut factors = vec![self.value(node.args[1])];
        while node.op == (Op::Product { chained: true }) {
            node = &self.tree[node.args[0]];
            factors.push(self.value(node.args[1]));
        }
        factors.push(self.value(node.args[0]));
        factors.reverse();
        self.out.chain(&factors)
    }

    fn reduction(
        &mut self,
        id: tree::NodeId,
        reducer: Reducer,
        over: Over,
    ) -> Result<NodeId, Fault> {
        use Reducer::{ArgMax, ArgMin, IndexNormInf, Max, Min};
        let arg = self.tree[id].args[0];
        let value = self.value(arg);
        let whole = self.out.shape(value);
        let (value, count) = match over {
            Over::Whole => (value, whole.count()),
            Over::Rows => (value, whole.extents()[1]),
            Over::Cols => (self.out.transpose(value), whole.extents()[0]),
        };
        if count == 0 && matches!(reducer, Min | Max | ArgMin | ArgMax | IndexNormInf) {
            let message = format!(
                "{} has no value for an empty operand: {} is {}",
                self.tree.quote_operator(id),
                self.tree.quote(arg),
                describe(whole),
            );
            return Err(Fault::new(ErrorKind::Shape, self.tree[id].span, message));
        }
        let shape = self.checked.shapes.of_node[id.0];
        Ok(self.out.reduction(reducer, value, shape, count))
    }
}
