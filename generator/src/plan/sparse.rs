//! The tasks that run over the entries of a sparse matrix, and the format that each takes.

use vcl_sparse::layout::Format;

use super::graph::{Graph, NOWHERE, Part};
use super::task::{Entries, Task, Work};
use crate::program::sparse::{Item, Pattern, SparseOp};
use crate::program::{Cells, Expr, Node, NodeId, Reduction};
use crate::{Binary, Elem, Number, Shape, Storage, Unary, View};

/// The most nodes of a vector that is computed anew at each entry that it multiplies.
const CHEAP_PARTS: usize = 4;

impl Graph<'_> {
    /// Adds an [`Expr::Sparse`], and gives the load of its temporary.
    pub fn sparse(&mut self, node: Node) -> NodeId {
        let Expr::Sparse(op, pattern, matrix) = node.expr else {
            unreachable!("it is sparse");
        };
        let key = (node, 0);
        if let Some(&load) = self.interned.get(&key) {
            return load;
        }
        let (elem, shape) = (key.0.elem, key.0.shape);
        let load = match op {
            SparseOp::Entries => self.sample(matrix, pattern, elem.compute(), shape),
            SparseOp::Dense => self.dense(matrix, pattern),
            SparseOp::RowSums => self.row_sums(matrix, pattern),
            SparseOp::Times(vector) if shape.rank() == 1 => {
                let terms = self.terms(matrix, vector);
                self.row_sums(terms, pattern)
            }
            SparseOp::Times(factor) => {
                let work = Work::Product(
                    self.left_factor(matrix, pattern),
                    self.with_contiguous_rows(factor, elem),
                    Cells::MATRIX,
                );
                let format = Format::Csr;
                self.over(Entries { pattern, format }, work, elem.compute(), shape)
            }
        };
        self.interned.insert(key, load);
        load
    }

    fn node(&mut self, expr: Expr, elem: Elem, shape: Shape) -> NodeId {
        self.intern_bounded(Node {
            expr,
            elem,
            shape,
            statement: 0,
        })
    }

    fn last_task(&mut self) -> &mut Task {
        self.tasks.last_mut().expect("one was just added")
    }

    fn over(&mut self, entries: Entries, work: Work, elem: Elem, shape: Shape) -> NodeId {
        let load = self.temporary(work, elem, shape);
        self.last_task().over = Some(entries);
        load
    }

    /// A pattern in its own format, if `any` will do, and otherwise in compressed rows.
    fn entries(&self, pattern: Pattern, any: bool) -> Entries {
        let structure = self.program.structure(pattern);
        let forced = self
            .program
            .sparse_operand(pattern.matrix)
            .and_then(|it| it.format);
        let usable = |format: &Format| {
            (any || format.is_compressed_rows()) && structure.layout(*format).is_ok()
        };
        let format = match forced.filter(usable) {
            Some(forced) => forced,
            None if self.limits.is_cpu => Format::Csr,
            None if any => structure.chosen_format(),
            None => structure.lengths().compressed_format(),
        };
        Entries { pattern, format }
    }

    /// The sparse operand whose values a view is, if the program leaves them alone. Only then does
    /// a copy of them stay up to date.
    pub fn constant_operand(&self, view: View) -> Option<usize> {
        let operand = self
            .program
            .sparse
            .iter()
            .find(|it| it.values == view)?
            .storage();
        (!self.program.writes_operand(operand)).then_some(operand)
    }

    /// The vectors of entries that a node spreads.
    fn spread_views(&self, id: NodeId) -> impl Iterator<Item = View> {
        self.parts[id.0]
            .iter()
            .filter_map(|&(part, _)| match self.nodes[part.0].expr {
                Expr::Spread(entries, _) => self.nominal_memory(entries),
                _ => None,
            })
    }

    /// The pattern of a node that is sparse.
    pub fn pattern_of(&self, id: NodeId) -> Option<Pattern> {
        self.parts[id.0]
            .iter()
            .find_map(|&(part, places)| match self.nodes[part.0].expr {
                Expr::Spread(_, matrix) => Some(Pattern {
                    matrix,
                    transposed: places[0] == 1,
                }),
                Expr::Dots(.., pattern) if places[0] == 1 => Some(pattern.turned()),
                Expr::Dots(.., pattern) => Some(pattern),
                _ => None,
            })
    }

    fn sample(&mut self, matrix: NodeId, pattern: Pattern, elem: Elem, shape: Shape) -> NodeId {
        self.over(
            Entries {
                pattern,
                format: Format::Csr,
            },
            Work::Map(matrix),
            elem,
            shape,
        )
    }

    fn entries_shape(&self, pattern: Pattern) -> Shape {
        let operand = self.program.sparse_operand(pattern.matrix);
        operand.expect("it is sparse").values.shape
    }

    fn transpose(&mut self, id: NodeId) -> NodeId {
        let ([rows, cols], elem) = (self.nodes[id.0].shape.as_matrix(), self.nodes[id.0].elem);
        let places = [1, 0].into_iter().collect();
        self.node(Expr::Broadcast(id, places), elem, Shape::Matrix(cols, rows))
    }

    /// Computes a sparse node's entries now, and gives the node that spreads them.
    pub fn keep_sparse(&mut self, id: NodeId, pattern: Pattern) -> NodeId {
        if pattern.transposed {
            let turned = self.transpose(id);
            let kept = self.keep_sparse(turned, pattern.turned());
            return self.transpose(kept);
        }
        let Node { elem, shape, .. } = self.nodes[id.0];
        let entries = self.sample(id, pattern, elem.compute(), self.entries_shape(pattern));
        self.node(Expr::Spread(entries, pattern.matrix), elem, shape)
    }

    fn dense(&mut self, matrix: NodeId, pattern: Pattern) -> NodeId {
        let Node { elem, shape, .. } = self.nodes[matrix.0];
        let zero = self.node(
            Expr::Constant(Number::from_f64(elem, 0.0)),
            elem,
            Shape::Scalar,
        );
        let load = self.temporary(Work::Map(zero), elem.compute(), shape);
        self.last_task().pinned = true;
        let scatter = Task {
            work: Work::Map(matrix),
            over: Some(Entries {
                pattern,
                format: Format::Csr,
            }),
            ..self.last_task().clone()
        };
        self.tasks.push(scatter);
        load
    }

    fn row_sums(&mut self, terms: NodeId, pattern: Pattern) -> NodeId {
        let Node { elem, shape, .. } = self.nodes[terms.0];
        let constant = self
            .spread_views(terms)
            .all(|view| self.constant_operand(view).is_some());
        let (work, sums) = (
            Work::Reduce(Reduction::Sum, terms, None),
            Shape::Vector(shape.extents()[0]),
        );
        self.over(self.entries(pattern, constant), work, elem.compute(), sums)
    }

    /// The terms of a product with a vector.
    fn terms(&mut self, matrix: NodeId, mut vector: NodeId) -> NodeId {
        let Node { elem, shape, .. } = self.nodes[matrix.0];
        let is_cheap = |&(part, _): &Part| match self.nodes[part.0].expr {
            Expr::Unary(op, _) => matches!(op, Unary::Neg | Unary::Abs | Unary::Relu),
            Expr::Binary(op, ..) => matches!(op, Binary::Add | Binary::Sub | Binary::Mul),
            Expr::Gather { .. } => false,
            _ => true,
        };
        let parts = &self.parts[vector.0];
        // Each vector that it reads costs an access at a scattered place.
        let vectors = self
            .loads(vector)
            .filter(|view| view.shape.rank() > 0)
            .count();
        let is_cheap = parts.len() <= CHEAP_PARTS && parts.iter().all(is_cheap) && vectors <= 1;
        if !is_cheap && self.nominal_memory(vector).is_none() {
            vector = self.keep(vector);
        }
        let columns = self.node(
            Expr::Broadcast(vector, [1].into_iter().collect()),
            elem,
            shape,
        );
        self.node(Expr::Binary(Binary::Mul, matrix, columns), elem, shape)
    }

    /// The vector of a sparse factor's entries, in the order of its rows.
    fn left_factor(&mut self, matrix: NodeId, pattern: Pattern) -> NodeId {
        let (elem, shape) = (self.nodes[matrix.0].elem, self.entries_shape(pattern));
        let is_plain = |&(part, _): &Part| {
            matches!(
                self.nodes[part.0].expr,
                Expr::Load(_) | Expr::Spread(..) | Expr::Broadcast(..)
            )
        };
        let plain = self.spread_views(matrix).next();
        let plain =
            plain.filter(|view| view.elem == elem && self.parts[matrix.0].iter().all(is_plain));
        let view = plain.and_then(|view| match pattern.transposed {
            false => Some(view),
            true => {
                let own = Pattern {
                    matrix: self.constant_operand(view)?,
                    ..pattern
                };
                Some(View::dense(
                    own.storage(Item::Values(Format::Csr)),
                    elem,
                    shape,
                ))
            }
        });
        match view {
            Some(view) => self.node(Expr::Load(view), elem, shape),
            None => self.sample(matrix, pattern, elem, shape),
        }
    }

    /// A dense factor, stored in this type with contiguous rows, since each entry reads one of them.
    pub fn with_contiguous_rows(&mut self, factor: NodeId, elem: Elem) -> NodeId {
        let shape = self.nodes[factor.0].shape;
        let is_contiguous = |view: View| view.elem == elem && view.strides[1] == 1;
        if matches!(self.nodes[factor.0].expr, Expr::Load(view) if is_contiguous(view)) {
            self.pin(factor);
            return factor;
        }
        let load = self.temporary(Work::Map(factor), elem, shape);
        self.last_task().pinned = true;
        load
    }

    /// Has the latest task write `target` too, if it has just sampled `value` and can do so.
    pub fn store_entries(&mut self, target: View, value: NodeId) -> bool {
        let Some(
            task @ &Task {
                work: Work::Map(matrix),
                over: Some(entries),
                ..
            },
        ) = self.tasks.last()
        else {
            return false;
        };
        let is_fresh =
            task.statement == self.statement && self.nodes[value.0].expr == Expr::Load(task.target);
        let parts = &self.parts[matrix.0];
        let moves = |&(part, _): &Part| match self.nodes[part.0].expr {
            Expr::Window(..) | Expr::Gather { .. } | Expr::Dots(..) => {
                self.loads(part).any(|view| view.may_overlap(&target))
            }
            _ => false,
        };
        let is_in_place = |&(part, places): &Part| match self.nodes[part.0].expr {
            Expr::Load(view) if view.may_overlap(&target) => {
                view == target
                    && places[0] == NOWHERE
                    && !entries.pattern.transposed
                    && !parts.iter().any(moves)
            }
            _ => true,
        };
        let is_contiguous = target.shape.rank() == 1 && target.strides[0] == 1;
        if !(is_fresh && is_contiguous && parts.iter().all(is_in_place)) {
            return false;
        }
        let format = match target.storage {
            Storage::Sparse(_, part) => match part.item {
                Item::Values(format) => format,
                _ => unreachable!("indices are never written"),
            },
            _ => entries.format,
        };
        let over = Some(Entries { format, ..entries });
        self.tasks.push(Task {
            target,
            over,
            ..task.clone()
        });
        true
    }
}
