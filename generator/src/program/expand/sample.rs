//! Evaluates the reductions inside a sparse value at its entries alone.
//!
//! A nest over a pattern computes element-wise work where the entries are, but a reduction such as
//! `U * V.t()` would come before it, whole. So a sparse value that holds one becomes a vector over
//! its entries, whose operands are gathered by each entry's row and column.

use std::collections::HashMap;

use vcl_sparse::layout::{Format, Table};

use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::sparse::{Pattern, SparseOp, table};
use crate::program::{Expr, Node, NodeId, Outside, Program, Span};
use crate::{Elem, Shape};

/// A node, and its axes along which the pattern's rows and columns lie. Its sample has an axis for
/// the entries, and then the node's other axes.
type Laid = (NodeId, [Option<usize>; 2]);

pub(super) fn sample_reductions(program: &Program) -> Program {
    Builder::rewrite(program, |out, node| {
        let Expr::Sparse(op, pattern, matrix) = node.expr else {
            return out.add(node);
        };
        let ends = if pattern.transposed { [1, 0] } else { [0, 1] };
        let order = in_order(out, (matrix, ends.map(Some)));
        let reduces = |&(id, ends): &Laid| {
            !ends.contains(&None) && matches!(out[id].expr, Expr::Reduce { .. } | Expr::Norm(_))
        };
        if !order.iter().any(reduces) {
            return out.add(node);
        }
        let mut sampler = Sampler::new(out, program, pattern.matrix);
        order.iter().for_each(|&laid| sampler.add(laid));
        let entries = sampler.built[&(matrix, ends.map(Some))];
        out.statement = node.statement;
        if op == SparseOp::Entries && !pattern.transposed {
            return entries;
        }
        let matrix = out.spread(entries, pattern, out[matrix].shape);
        out.push(Expr::Sparse(op, pattern, matrix), node.elem, node.shape)
    })
}

/// The operands from whose samples a node's is computed; `None` if it is taken of the node itself.
fn operands(out: &Builder, (id, ends): Laid) -> Option<Vec<Laid>> {
    match out[id].expr {
        _ if ends == [None; 2] => None,
        Expr::Broadcast(source, places) => {
            let inner = |end: Option<usize>| places.iter().position(|&place| Some(place) == end);
            Some(vec![(source, ends.map(inner))])
        }
        // A value of rows alone, or of columns, is smaller than its sample.
        _ if ends.contains(&None) => None,
        Expr::Reduce {
            span: Span::Segment(_),
            ..
        } => None,
        Expr::Unary(..)
        | Expr::Binary(..)
        | Expr::Select(..)
        | Expr::Cast(_)
        | Expr::Reduce { .. }
        | Expr::Norm(_) => {
            let arrays = out[id].expr.operands().into_iter();
            let arrays = arrays.filter(|&operand| out[operand].shape != Shape::Scalar);
            Some(arrays.map(|operand| (operand, ends)).collect())
        }
        _ => None,
    }
}

/// All whose samples that of `root` needs, operands first.
fn in_order(out: &Builder, root: Laid) -> Vec<Laid> {
    let (mut found, mut pending) = (std::collections::BTreeSet::new(), vec![root]);
    while let Some(laid) = pending.pop() {
        if found.insert(laid) {
            pending.extend(operands(out, laid).into_iter().flatten());
        }
    }
    found.into_iter().collect()
}

struct Sampler<'a> {
    out: &'a mut Builder,
    /// The row and the column of each entry.
    positions: [NodeId; 2],
    built: HashMap<Laid, NodeId>,
}

impl<'a> Sampler<'a> {
    fn new(out: &'a mut Builder, program: &Program, matrix: usize) -> Self {
        let pattern = Pattern {
            matrix,
            transposed: false,
        };
        let structure = program.structure(pattern);
        let (rows, cols) = (structure.pattern().rows(), structure.pattern().cols());
        // They never change, so they are found before any loop.
        out.statement = 0;
        let columns = out.load(table(pattern, &structure, Format::Csr, Table::Columns));
        let row = out.iota(rows);
        let row = out.cast(row, Elem::U32);
        let row = out.broadcast(row, &[0], Shape::Matrix(rows, cols));
        let rows = Expr::Sparse(SparseOp::Entries, pattern, row);
        Self {
            positions: [out.push(rows, Elem::U32, out[columns].shape), columns],
            out,
            built: HashMap::new(),
        }
    }

    fn add(&mut self, laid: Laid) {
        let (out, (id, ends)) = (&mut *self.out, laid);
        let Node {
            expr,
            elem,
            shape,
            statement,
        } = out[id].clone();
        out.statement = statement;
        let others: PerAxis = (0..shape.rank())
            .filter(|&axis| !ends.contains(&Some(axis)))
            .collect();
        let extents_of = |axes: PerAxis| axes.into_iter().map(|axis| shape.extents()[axis]);
        let entries = out[self.positions[0]].shape.count();
        let sampled: Shape = [entries].into_iter().chain(extents_of(others)).collect();
        let after_entries: PerAxis = (1..=others.len()).collect();

        let sample = match (operands(out, laid), &expr) {
            (Some(source), Expr::Broadcast(_, places)) => {
                let kept = places
                    .iter()
                    .filter_map(|place| others.iter().position(|it| it == place));
                let places: PerAxis = [0].into_iter().chain(kept.map(|at| at + 1)).collect();
                out.broadcast(self.built[&source[0]], &places, sampled)
            }
            (Some(_), _) => {
                let sample = |operand| self.built.get(&(operand, ends)).copied().unwrap_or(operand);
                out.push(expr.map(sample), elem, sampled)
            }
            (None, _) if ends == [None; 2] => out.broadcast(id, &after_entries, sampled),
            (None, &Expr::Spread(entries, _)) => entries,
            (None, _) => {
                let order: PerAxis = others
                    .into_iter()
                    .chain(ends.into_iter().flatten())
                    .collect();
                let place = |axis| order.iter().position(|&it| it == axis).expect("listed");
                let places: PerAxis = (0..shape.rank()).map(place).collect();
                let source = out.broadcast(id, &places, extents_of(order).collect());
                let used = self
                    .positions
                    .into_iter()
                    .zip(ends)
                    .filter(|(_, end)| end.is_some());
                let indices = used
                    .map(|(index, _)| out.broadcast(index, &[0], sampled))
                    .collect();
                let places = after_entries;
                out.push(
                    Expr::Gather {
                        source,
                        places,
                        indices,
                        outside: Outside::Fault,
                    },
                    elem,
                    sampled,
                )
            }
        };
        self.built.insert(laid, sample);
    }
}
