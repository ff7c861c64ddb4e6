//! Evaluates the reductions inside a sparse value at its entries alone.
//!
//! A nest over a pattern computes element-wise work where the entries are, but a reduction would
//! come before it, whole. A lone product such as `U * V.t()` becomes [`Expr::Dots`], which that nest
//! computes too. With any other reductions, the sparse value becomes a vector over its entries,
//! whose operands are gathered by each entry's row and column.

use std::collections::HashMap;

use vcl_sparse::layout::{Format, Table};

use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::shape::places;
use crate::program::sparse::{Pattern, SparseOp, table};
use crate::program::{Expr, Node, NodeId, Outside, Program, Reduction, Span};
use crate::{Binary, Elem, Shape};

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
        let reductions: Vec<_> = order.iter().copied().filter(reduces).collect();
        let own = Pattern {
            transposed: false,
            ..pattern
        };
        let entries = match reductions[..] {
            [] => return out.add(node),
            [product] if factors(out, product.0).is_some() => {
                let mut matrix = with_dots(out, &order, product, own);
                out.statement = node.statement;
                if op == SparseOp::Entries {
                    return out.push(Expr::Sparse(op, pattern, matrix), node.elem, node.shape);
                } else if pattern.transposed {
                    matrix = out.transpose(matrix);
                }
                let shape = Shape::Vector(program.structure(own).entries());
                out.push(
                    Expr::Sparse(SparseOp::Entries, own, matrix),
                    node.elem,
                    shape,
                )
            }
            _ => {
                let mut sampler = Sampler::new(out, program, own);
                order.iter().for_each(|&laid| sampler.add(laid));
                sampler.built[&(matrix, ends.map(Some))]
            }
        };
        out.statement = node.statement;
        if op == SparseOp::Entries && !pattern.transposed {
            return entries;
        }
        let matrix = out.spread(entries, pattern, out[matrix].shape);
        out.push(Expr::Sparse(op, pattern, matrix), node.elem, node.shape)
    })
}

/// If a node is a product of two matrices, each of them with the axes of the terms along which it
/// lies. The one with the node's rows comes first.
fn factors(out: &Builder, id: NodeId) -> Option<[(NodeId, PerAxis); 2]> {
    let Expr::Reduce {
        op: Reduction::Sum,
        terms,
        span: Span::Whole | Span::Chained | Span::Bracketed,
    } = out[id].expr
    else {
        return None;
    };
    let Expr::Binary(Binary::Mul, a, b) = out[terms].expr else {
        return None;
    };
    let along = |axis: usize| {
        [a, b]
            .into_iter()
            .find_map(|factor| match out[factor].expr {
                Expr::Broadcast(source, places) if *places == [axis, 2] || *places == [2, axis] => {
                    Some((source, places))
                }
                _ => None,
            })
    };
    let is_matrix = out[id].shape.rank() == 2 && out[terms].shape.rank() == 3;
    Some([along(0)?, along(1)?]).filter(|_| is_matrix)
}

/// Builds the last of some nodes again, with [`Expr::Dots`] in place of a product among them.
fn with_dots(out: &mut Builder, order: &[Laid], (product, ends): Laid, own: Pattern) -> NodeId {
    let Node {
        elem,
        shape,
        statement,
        ..
    } = out[product];
    out.statement = statement;
    let factors = factors(out, product).expect("it is a product");
    let [a, b] = factors.map(|(factor, places)| {
        if places[1] == 2 {
            factor
        } else {
            out.transpose(factor)
        }
    });
    let pattern = if ends[0] == Some(0) {
        own
    } else {
        own.turned()
    };
    let mut built = HashMap::from([(
        (product, ends),
        out.push(Expr::Dots(a, b, pattern), elem, shape),
    )]);
    for &laid in order.iter().filter(|laid| laid.0 > product) {
        let inner = operands(out, laid).unwrap_or_default();
        let changed: HashMap<_, _> = inner
            .iter()
            .filter_map(|laid| Some((laid.0, *built.get(laid)?)))
            .collect();
        if !changed.is_empty() {
            let expr = out[laid.0]
                .expr
                .map(|operand| *changed.get(&operand).unwrap_or(&operand));
            built.insert(
                laid,
                out.add(Node {
                    expr,
                    ..out[laid.0]
                }),
            );
        }
    }
    built[order.last().expect("the product is among them")]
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
    fn new(out: &'a mut Builder, program: &Program, pattern: Pattern) -> Self {
        let structure = program.structure(pattern);
        let [rows, cols] = structure.shape();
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
                let places = places(&PerAxis::from_iter(0..shape.rank()), &order);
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
