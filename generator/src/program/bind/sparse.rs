//! The nodes of a tree that make or use sparse values, to a program's.

use vcl_syntax::tree::{self, Op, Over, Reducer};

use super::error::{ErrorKind, Fault};
use super::frame::Frame;
use super::lower::Lowering;
use crate::program::position::Position;
use crate::program::sparse::{Pattern, SparseOp};
use crate::program::window::Window;
use crate::program::{Expr, NodeId, Span};
use crate::{Binary, Shape};

/// A value with its pattern, if it is sparse.
type Factor = (NodeId, Option<Pattern>);

impl Lowering<'_> {
    pub fn pattern(&self, id: tree::NodeId) -> Option<Pattern> {
        self.checked.shapes.sparsity.patterns[id.0]
    }

    /// Whether a node with these arguments is sparse, or uses a value that is.
    pub fn meets_sparse(&self, id: tree::NodeId, args: &[tree::NodeId]) -> bool {
        args.iter()
            .chain([&id])
            .any(|&it| self.pattern(it).is_some())
    }

    /// What a statement stores or returns of a node: if it is sparse, its entries in the order of
    /// the rows of the operand whose pattern it has.
    pub fn stored(&mut self, id: tree::NodeId) -> NodeId {
        let value = self.value(id).id;
        match (self.pattern(id), self.entries.get(&id)) {
            (None, _) => value,
            (_, Some(&entries)) => entries,
            (Some(pattern), None) if pattern.transposed => {
                let turned = self.out.transpose(value);
                self.sample(turned, pattern.turned())
            }
            (Some(pattern), None) => self.sample(value, pattern),
        }
    }

    /// [`Lowering::stored`], but a sparse value's entries are in the order of its own rows.
    pub fn row_by_row(&mut self, id: tree::NodeId) -> NodeId {
        match self.pattern(id) {
            Some(pattern) if pattern.transposed => self.sample(self.value(id).id, pattern),
            _ => self.stored(id),
        }
    }

    fn sample(&mut self, matrix: NodeId, pattern: Pattern) -> NodeId {
        let shape = Shape::Vector(self.checked.shapes.sparsity.counts[&pattern.matrix]);
        self.consume(SparseOp::Entries, pattern, matrix, shape)
    }

    fn consume(&mut self, op: SparseOp, pattern: Pattern, matrix: NodeId, shape: Shape) -> NodeId {
        let elem = self.out[matrix].elem;
        self.out
            .push(Expr::Sparse(op, pattern, matrix), elem, shape)
    }

    /// A node that [`Lowering::meets_sparse`].
    pub fn sparse_node(
        &mut self,
        id: tree::NodeId,
        args: &[tree::NodeId],
        frame: Frame,
    ) -> Result<NodeId, Fault> {
        if frame.len() > 0 {
            let problem = "has a sparse matrix in it, and so can depend on no bound index";
            return Err(self.fault(ErrorKind::Shape, id, problem));
        } else if !self.checked.elems[id.0].is_float() {
            return Err(self.fault(
                ErrorKind::Type,
                id,
                "would be sparse, and so must hold floats",
            ));
        }
        let shape = self.checked.shapes.of_node[id.0];
        if let Some(pattern) = self.pattern(id) {
            return self.sparse_value(id, args, pattern);
        } else if let Op::Product { .. } = self.tree[id].op {
            return Ok(self.sparse_chain(args));
        }
        let (matrix, pattern) = (self.value(args[0]).id, self.pattern(args[0]));
        let pattern = pattern.expect("its one argument is sparse");
        Ok(match self.tree[id].op {
            Op::Values => self.row_by_row(args[0]),
            Op::Dense => self.consume(SparseOp::Dense, pattern, matrix, shape),
            Op::Reduce(reducer, over) => self.sparse_reduction(reducer, over, args[0], pattern),
            _ => self.sparse_diagonal(id, matrix, pattern),
        })
    }

    /// Builds a sparse value. If it depends only on entries and scalars, this also builds the
    /// vector of its entries, for which no kernel needs the pattern.
    fn sparse_value(
        &mut self,
        id: tree::NodeId,
        args: &[tree::NodeId],
        pattern: Pattern,
    ) -> Result<NodeId, Fault> {
        let (op, frame) = (&self.tree[id].op, Frame::default());
        let (elem, shape) = (self.checked.elems[id.0], self.checked.shapes.of_node[id.0]);
        let leaf = match *op {
            Op::Operand(operand) => match self.leaves[operand] {
                Expr::Load(values) => Some(values),
                _ => unreachable!("a sparse matrix lies on the device"),
            },
            Op::Variable(variable) => Some(self.variables[variable]),
            _ => None,
        };
        if let Some(values) = leaf {
            let entries = self.out.load(values);
            self.entries.insert(id, entries);
            return Ok(self.out.spread(entries, pattern, shape));
        }
        let plain = |arg: &tree::NodeId| {
            let is_scalar = self.checked.shapes.of_node[arg.0] == Shape::Scalar;
            self.entries
                .get(arg)
                .copied()
                .or(is_scalar.then(|| self.value(*arg).id))
        };
        if let Some(plain) = args.iter().map(plain).collect::<Option<Vec<_>>>() {
            let out = &mut self.out;
            let mut fold = |op| {
                plain[1..]
                    .iter()
                    .fold(plain[0], |a, &b| out.binary(op, a, b))
            };
            let entries = match *op {
                Op::Product { .. } => fold(Binary::Mul),
                Op::Divide => fold(Binary::Div),
                Op::Binary(op) | Op::ByScalar(op) => fold(op),
                Op::Unary(op) => out.unary(op, plain[0]),
                Op::Cast(_) => out.cast(plain[0], elem),
                _ => plain[0],
            };
            self.entries.insert(id, entries);
        }
        self.node(id, args, frame)
    }

    /// A chain of products with a sparse factor and a dense one. It grows outward from a vector, or
    /// else from its first dense matrix, so that no two sparse factors meet.
    fn sparse_chain(&mut self, args: &[tree::NodeId]) -> NodeId {
        let factors = args
            .iter()
            .map(|&arg| (self.value(arg).id, self.pattern(arg)));
        let rank = |&(id, _): &Factor| self.out[id].shape.rank();
        let (scalars, arrays): (Vec<_>, Vec<_>) = factors.partition(|it| rank(it) == 0);
        // A tensor times a vector is a batch of vectors, which the factors before it would take for a matrix.
        let vector = arrays
            .iter()
            .take_while(|it| rank(it) <= 2)
            .position(|it| rank(it) == 1);
        let first = vector.or_else(|| arrays.iter().position(|(_, pattern)| pattern.is_none()));
        let first = first.expect("a factor is dense");
        let mut product = arrays[first].0;
        for &factor in arrays[..first].iter().rev() {
            product = self.pair(factor, (product, None));
        }
        for &factor in &arrays[first + 1..] {
            product = self.pair((product, None), factor);
        }
        let scalars = scalars.into_iter().map(|(id, _)| id);
        let scale = scalars.reduce(|a, b| self.out.binary(Binary::Mul, a, b));
        scale.map_or(product, |scale| {
            self.out.binary(Binary::Mul, scale, product)
        })
    }

    /// The product of two arrays, at most one of which is sparse.
    fn pair(&mut self, left: Factor, right: Factor) -> NodeId {
        match (left, right) {
            ((a, Some(pattern)), (b, _)) => {
                let mut extents = self.out[b].shape.extents();
                extents[0] = self.out[a].shape.extents()[0];
                self.consume(SparseOp::Times(b), pattern, a, Shape::of(&extents))
            }
            ((a, _), (b, Some(pattern))) => {
                let b = (self.out.transpose(b), Some(pattern.turned()));
                if self.out[a].shape.rank() == 1 {
                    return self.pair(b, (a, None));
                }
                let a = self.out.transpose(a);
                let turned = self.pair(b, (a, None));
                self.out.transpose(turned)
            }
            ((a, None), (b, None)) => self.out.plain_product(a, b),
        }
    }

    fn sparse_reduction(
        &mut self,
        reducer: Reducer,
        over: Over,
        arg: tree::NodeId,
        pattern: Pattern,
    ) -> NodeId {
        let matrix = self.value(arg).id;
        let [rows, cols] = self.out[matrix].shape.as_matrix();
        let (total, count) = match over {
            Over::Whole => {
                let entries = self.stored(arg);
                let whole = if reducer == Reducer::Mean {
                    Reducer::Sum
                } else {
                    reducer
                };
                (
                    self.out.reduction(whole, entries, 0, Span::Whole),
                    rows * cols,
                )
            }
            Over::Rows => (
                self.consume(SparseOp::RowSums, pattern, matrix, Shape::Vector(rows)),
                cols,
            ),
            Over::Cols => {
                let (turned, shape) = (self.out.transpose(matrix), Shape::Vector(cols));
                (
                    self.consume(SparseOp::RowSums, pattern.turned(), turned, shape),
                    rows,
                )
            }
        };
        if reducer != Reducer::Mean {
            return total;
        }
        let count = self.out.size(self.out[total].elem, count as i128);
        self.out.binary(Binary::Div, total, count)
    }

    /// A diagonal, as the sum of each row's entries that lie on it.
    fn sparse_diagonal(&mut self, id: tree::NodeId, matrix: NodeId, pattern: Pattern) -> NodeId {
        let (diagonal, shape) = (&self.checked.shapes.diagonals[&id], self.out[matrix].shape);
        let shifted = |axis: usize| Position {
            start: diagonal.origin[1 - axis],
            ..Position::of(axis)
        };
        let part = Window::corner(1).along(0, diagonal.shape.count(), 1);
        let part = part.starting_at(&diagonal.origin[..1]);
        let on_it = self.out.where_equal([0, 1].map(shifted), matrix, shape);
        let rows = Shape::Vector(shape.extents()[0]);
        let sums = self.consume(SparseOp::RowSums, pattern, on_it, rows);
        self.out.window(sums, part)
    }
}
