//! Ranks, extents and views. Extents are unified, so a broadcast's free extent can come from
//! anywhere in the program.

mod factoring;

use std::collections::HashMap;

use vcl_syntax::rank::{self, Rule};
use vcl_syntax::tree::{Action, Bound, Domain, NodeId, Op, Over, Selector, Statement};
use vcl_syntax::{Span, Tree};

use super::error::{ErrorKind, Fault, describe};
use super::extents::{Axes, Extent, Extents};
use super::given::{Described, Index, MAX_ELEMENTS};
use super::select::{self, Selected};
use super::sparsity::Sparsity;
use crate::program::window::Window;
use crate::{Elem, Shape};

/// Every node's shape, and what each view selects. A node inside a closure has the shape of its
/// value at one set of indices.
pub(super) struct Shapes {
    pub of_node: Vec<Shape>,
    pub views: HashMap<NodeId, Vec<Selected>>,
    pub diagonals: HashMap<NodeId, Window>,
    /// The targets whose one subscript is a mask. Each has the shape of all that it selects from.
    pub masked: HashMap<NodeId, Selected>,
    /// The first value and the extent of each bound index.
    pub parameters: Vec<(i64, usize)>,
    pub sparsity: Sparsity,
}

pub(super) fn infer(
    tree: &Tree,
    operands: &[Described],
    indices: &[Index],
    elems: &[Elem],
) -> Result<Shapes, Fault> {
    let mut solver = Solver {
        tree,
        indices,
        elems,
        extents: Extents::default(),
        operands: Vec::new(),
        of_node: Vec::with_capacity(tree.nodes.len()),
        views: HashMap::new(),
        diagonals: HashMap::new(),
        masked: HashMap::new(),
        described: operands,
        sparsity: Sparsity::new(operands),
    };
    // The extent of each bound index is at its own position.
    let mut starts = Vec::new();
    for parameter in &tree.parameters {
        let (start, extent) = match &parameter.domain {
            Domain::Fixed(range) => {
                let (start, len) = select::interval(range, indices)
                    .map_err(|reason| Fault::new(ErrorKind::Range, parameter.name.span, reason))?;
                (
                    start,
                    Extent::Fixed(usize::try_from(len).unwrap_or(usize::MAX)),
                )
            }
            Domain::Inferred | Domain::Segment(_) => (0, Extent::Free),
        };
        starts.push(start);
        solver.extents.fresh(extent);
    }
    for (operand, used) in operands.iter().zip(&tree.operands) {
        let axes = match *operand {
            Described::Typed(_, shape)
            | Described::Sparse(_, shape, _)
            | Described::Untyped { shape, .. } => Some(solver.extents.axes_of(shape)),
            Described::Missing if used.created => None,
            Described::Missing => {
                let message = format!("the operand `{}` is not given", used.name);
                return Err(Fault::new(ErrorKind::Shape, used.span, message));
            }
        };
        solver.operands.push(axes);
    }
    for (at, statement) in tree.statements.iter().enumerate() {
        solver
            .statement(statement)
            .map_err(|fault| fault.within(at))?;
    }
    let mut parameters = Vec::new();
    for (at, (parameter, start)) in tree.parameters.iter().zip(starts).enumerate() {
        let name = &parameter.name;
        let extent = solver.extents.extent(at).ok_or_else(|| {
            let message = format!(
                "nothing fixes the extent of `{}`: give it a range, or use it alone as a subscript",
                name.name
            );
            Fault::new(ErrorKind::Shape, name.span, message)
        })?;
        parameters.push((start, extent));
    }
    solver.sparsity.mark_sampled(tree);
    let nodes = (0..tree.nodes.len()).map(NodeId);
    Ok(Shapes {
        of_node: nodes.map(|id| solver.shape(id)).collect::<Result<_, _>>()?,
        views: solver.views,
        diagonals: solver.diagonals,
        masked: solver.masked,
        parameters,
        sparsity: solver.sparsity,
    })
}

struct Solver<'a> {
    tree: &'a Tree,
    indices: &'a [Index],
    described: &'a [Described],
    sparsity: Sparsity,
    elems: &'a [Elem],
    extents: Extents,
    /// `None` until a missing operand is assigned.
    operands: Vec<Option<Axes>>,
    of_node: Vec<Axes>,
    views: HashMap<NodeId, Vec<Selected>>,
    diagonals: HashMap<NodeId, Window>,
    masked: HashMap<NodeId, Selected>,
}

impl Solver<'_> {
    /// A node's shape, which must be settled by now.
    fn shape(&mut self, id: NodeId) -> Result<Shape, Fault> {
        let axes = self.of_node[id.0].clone();
        let extents: Option<Vec<_>> = axes
            .into_iter()
            .map(|axis| self.extents.extent(axis))
            .collect();
        let problem = match extents {
            Some(extents) => {
                let shape = Shape::of(&extents);
                let count = (!self.sparsity.sampled[id.0]).then(|| shape.count());
                let sizes = extents.into_iter().chain(count);
                if sizes.max().is_none_or(|size| size as u64 <= MAX_ELEMENTS) {
                    return Ok(shape);
                }
                "has more than the limit of 2^48 elements"
            }
            None => "has an extent that no other operand or target fixes",
        };
        let message = format!("{} {problem}", self.tree.quote(id));
        let fault = Fault::new(ErrorKind::Shape, self.tree[id].span, message);
        Err(fault.within(self.tree.statement_of(id)))
    }

    /// A node and what is known of its shape, in words.
    fn describe(&mut self, id: NodeId) -> String {
        let axes = self.of_node[id.0].clone();
        let extents: Vec<_> = axes
            .into_iter()
            .map(|axis| self.extents.extent(axis))
            .collect();
        let shape = match extents[..] {
            _ if !extents.contains(&None) => describe(extents.iter().flatten().copied().collect()),
            [Some(rows), None] => format!("a matrix of {rows} rows"),
            [None, Some(cols)] => format!("a matrix of {cols} columns"),
            _ => rank::name(extents.len()).into(),
        };
        format!("{} is {shape}", self.tree.quote(id))
    }

    fn fault(&mut self, kind: ErrorKind, span: Span, problem: &str, about: &[NodeId]) -> Fault {
        let about: Vec<_> = about.iter().map(|&id| self.describe(id)).collect();
        Fault::new(kind, span, format!("{problem}: {}", about.join(" and ")))
    }

    fn same_shape(&mut self, a: NodeId, b: NodeId, span: Span) -> Result<(), Fault> {
        let (first, second) = (self.of_node[a.0].clone(), self.of_node[b.0].clone());
        if first.len() != second.len() {
            return Err(self.fault(ErrorKind::Type, span, "the ranks differ", &[a, b]));
        }
        if first
            .into_iter()
            .zip(second)
            .all(|(a, b)| self.extents.unify(a, b))
        {
            return Ok(());
        }
        Err(self.fault(ErrorKind::Shape, span, "the shapes differ", &[a, b]))
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Fault> {
        for id in statement.node_ids() {
            let axes = match statement.action {
                Action::Assign { target, .. } if target == id && self.mask(id)? => {
                    self.of_node[self.tree[id].args[0].0].clone()
                }
                _ => self.node(id)?,
            };
            self.of_node.push(axes);
            let is_scalar = |arg: NodeId| self.of_node[arg.0].is_empty();
            self.sparsity.add(self.tree, id, is_scalar)?;
        }
        self.sparsity.check(self.tree, statement)?;
        match statement.action {
            Action::Assign { target, value } => {
                if let Op::Operand(operand) = self.tree[target].op
                    && self.operands[operand].is_none()
                {
                    self.of_node[target.0] = self.of_node[value.0].clone();
                    self.operands[operand] = Some(self.of_node[value.0].clone());
                }
                if self.of_node[value.0].is_empty() {
                    return Ok(());
                }
                self.same_shape(target, value, statement.span)
            }
            Action::Swap(a, b) => self.same_shape(a, b, statement.span),
            Action::Break(mask) if !self.of_node[mask.0].is_empty() => {
                let problem = "`if` takes a scalar mask, which `any` or `all` makes";
                Err(self.fault(ErrorKind::Type, statement.span, problem, &[mask]))
            }
            _ => Ok(()),
        }
    }

    /// Whether a target's one subscript is a mask, which must then have the target's shape.
    fn mask(&mut self, id: NodeId) -> Result<bool, Fault> {
        let node = &self.tree[id];
        let selected = match &node.op {
            Op::View(selectors) if selectors.len() == 1 => {
                select::from_data(&selectors[0], self.indices)
            }
            _ => None,
        };
        match selected {
            Some(Selected::Computed(mask)) if self.elems[mask.0] == Elem::Bool => {
                self.same_shape(node.args[0], mask, node.span)?;
            }
            Some(Selected::Data(operand)) => {
                let Described::Typed(Elem::Bool, shape) = self.described[operand] else {
                    return Ok(false);
                };
                if self.shape(node.args[0])? != shape {
                    let problem = format!("the shapes differ, and the mask is {}", describe(shape));
                    return Err(self.fault(ErrorKind::Shape, node.span, &problem, &node.args));
                }
            }
            _ => return Ok(false),
        }
        self.masked.extend(selected.map(|mask| (id, mask)));
        Ok(true)
    }

    fn node(&mut self, id: NodeId) -> Result<Axes, Fault> {
        let (tree, indices) = (self.tree, self.indices);
        let node = &tree[id];
        self.check_ranks(id)?;
        let axes = |at: usize| node.args.get(at).map(|arg| self.of_node[arg.0].clone());
        let (a, b) = (axes(0).unwrap_or_default(), axes(1).unwrap_or_default());
        let (batch, last) = (&a[..a.len().saturating_sub(2)], a.len().saturating_sub(1));
        Ok(match &node.op {
            Op::Operand(operand) => self.operands[*operand].clone().unwrap_or_default(),
            Op::Product { .. } if !a.is_empty() && !b.is_empty() => self.product(id, &a, &b)?,
            Op::Dot => self.element_wise(id).map(|_| vec![])?,
            Op::Outer => vec![a[0], b[0]],
            Op::Values => {
                let entries = self.sparsity.entries(tree, id)?;
                self.extents.axes_of(Shape::Vector(entries))
            }
            Op::Transpose => [batch, &[a[last], a[last - 1]]].concat(),
            Op::Reduce(_, Over::Whole) => vec![],
            Op::Reduce(_, Over::Rows) => a[..last].to_vec(),
            Op::Reduce(_, Over::Cols) => [batch, &[a[last]]].concat(),
            Op::Trace => batch.to_vec(),
            Op::Spd => self.square(id, &a).map(|()| a.clone())?,
            Op::Factoring(wanted) => self.factoring(id, *wanted, &a, &b)?,
            Op::AsRows => [&a[..last], &[self.extents.fresh(Extent::Free), a[last]]].concat(),
            Op::AsCols => [&a[..], &[self.extents.fresh(Extent::Free)]].concat(),
            Op::Reshape(extents) => {
                let shape = select::reshape(self.shape(node.args[0])?.count(), extents, indices);
                let shape = shape.map_err(|reason| self.shape_fault(id, &reason))?;
                self.extents.axes_of(shape)
            }
            Op::Permute(axes) => {
                let order = select::permutation(axes, indices);
                let order = order.map_err(|reason| self.range_fault(id, &reason))?;
                order.into_iter().map(|axis| a[axis]).collect()
            }
            Op::TopK(_, over, k) => {
                let (axis, mut axes) = (last - usize::from(*over == Over::Cols), a.clone());
                axes[axis] = self.length(id, k)?;
                let len = self.shape(node.args[0])?.extents()[axis];
                if self.extents.extent(axes[axis]) > Some(len) {
                    return Err(self.range_fault(id, &format!("there are only {len} to take from")));
                }
                axes
            }
            Op::Concat(axis) => self.concat(id, axis)?,
            Op::Diag if a.len() == 1 => vec![a[0], a[0]],
            Op::Diag => self.diagonal(id, Ok(0))?,
            Op::Diagonal(offset) => self.diagonal(id, select::evaluate(offset, indices))?,
            Op::View(selectors) => self.view(id, selectors)?,
            Op::Closure(parameters) => parameters.clone().collect(),
            Op::Given(index) => match indices[*index] {
                Index::At(at) if i64::try_from(at).is_ok() => vec![],
                Index::At(_) => return Err(self.range_fault(id, "it does not fit an i64")),
                Index::Range { .. } => return Err(self.range_fault(id, "it is a range")),
                Index::Data(operand) => self.data(id, operand)?,
            },
            Op::Iota(len) => vec![self.length(id, len)?],
            Op::Eye(len) => vec![self.length(id, len)?; 2],
            Op::Random(_, extents) => {
                let axes = extents.iter().map(|len| self.length(id, len));
                axes.collect::<Result<_, _>>()?
            }
            Op::Local
            | Op::Dense
            | Op::Variable(_)
            | Op::Counter(_)
            | Op::Parameter(_)
            | Op::Subscript
            | Op::Selection
            | Op::Triangle(_)
            | Op::Softmax(_)
            | Op::Scan(..)
            | Op::Sort(..)
            | Op::Extend(_)
            | Op::Literal(_)
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Divide
            | Op::ByScalar(_)
            | Op::Product { .. }
            | Op::Clamp
            | Op::Select
            | Op::Cast(_) => self.element_wise(id)?,
        })
    }

    /// An axis whose extent a node is given.
    fn length(&mut self, id: NodeId, len: &Bound) -> Result<usize, Fault> {
        let len = select::evaluate(len, self.indices).and_then(select::length);
        let len = len.map_err(|reason| self.range_fault(id, &reason))?;
        Ok(self.extents.fresh(Extent::Fixed(len)))
    }

    /// The product of two arrays, on their last axes and for each of the leading ones.
    fn product(&mut self, id: NodeId, a: &[usize], b: &[usize]) -> Result<Axes, Fault> {
        let [(a_batch, a), (b_batch, b)] = [a, b].map(|it| it.split_at(it.len().saturating_sub(2)));
        let is_sparse = self.tree[id]
            .args
            .iter()
            .any(|arg| self.sparsity.patterns[arg.0].is_some());
        let mut batches = a_batch.iter().rev().zip(b_batch.iter().rev());
        let problem = if !self.extents.unify(a[a.len() - 1], b[0]) {
            "the inner extents of a product differ"
        } else if is_sparse && !(a_batch.is_empty() && b_batch.is_empty()) {
            "a sparse matrix cannot multiply a tensor unless `dense` is written around it"
        } else if !batches.all(|(&a, &b)| self.extents.unify(a, b)) {
            "the leading extents of a product differ"
        } else {
            let batch = std::cmp::max_by_key(a_batch, b_batch, |batch| batch.len());
            return Ok([batch, &a[..a.len() - 1], &b[1..]].concat());
        };
        let node = &self.tree[id];
        Err(self.fault(ErrorKind::Shape, node.span, problem, &node.args))
    }

    fn concat(&mut self, id: NodeId, axis: &Bound) -> Result<Axes, Fault> {
        let node = &self.tree[id];
        let (mut axes, mut total) = (self.of_node[node.args[0].0].clone(), 0usize);
        let joined = select::axis(axis, axes.len(), self.indices);
        let joined = joined.map_err(|reason| self.range_fault(id, &reason))?;
        for &part in &node.args {
            let own = &self.of_node[part.0];
            let mut others = (0..axes.len()).filter(|&axis| axis != joined);
            if !others.all(|axis| self.extents.unify(axes[axis], own[axis])) {
                let problem = format!("the shapes differ along another axis than {joined}");
                return Err(self.fault(
                    ErrorKind::Shape,
                    node.span,
                    &problem,
                    &[node.args[0], part],
                ));
            }
            total = total.saturating_add(self.shape(part)?.extents()[joined]);
        }
        axes[joined] = self.extents.fresh(Extent::Fixed(total));
        Ok(axes)
    }

    fn check_ranks(&mut self, id: NodeId) -> Result<(), Fault> {
        let node = &self.tree[id];
        let rank = |arg: &NodeId| self.of_node[arg.0].len();
        let ranks: Vec<_> = node.args.iter().map(rank).collect();
        Rule::of(&node.op).check(&ranks).map_err(|complaint| {
            let problem = format!("{} {complaint}", self.tree.quote_operator(id));
            self.fault(ErrorKind::Type, node.span, &problem, &node.args)
        })
    }

    /// The one shape of a node's arguments that are not scalars.
    fn element_wise(&mut self, id: NodeId) -> Result<Axes, Fault> {
        let node = &self.tree[id];
        let mut first = None;
        for &arg in &node.args {
            if !self.of_node[arg.0].is_empty() {
                self.same_shape(*first.get_or_insert(arg), arg, node.span)?;
            }
        }
        Ok(first.map_or_else(Vec::new, |arg| self.of_node[arg.0].clone()))
    }

    fn diagonal(&mut self, id: NodeId, offset: Result<i128, String>) -> Result<Axes, Fault> {
        let whole = self.shape(self.tree[id].args[0])?;
        let window = offset.and_then(|offset| select::diagonal(whole, offset));
        let window = window.map_err(|reason| self.range_fault(id, &reason))?;
        let axes = self.extents.axes_of(window.shape);
        self.diagonals.insert(id, window);
        Ok(axes)
    }

    fn view(&mut self, id: NodeId, selectors: &[Selector]) -> Result<Axes, Fault> {
        let source = self.tree[id].args[0];
        let extended = matches!(self.tree[self.tree.named(source)].op, Op::Extend(_));
        let (mut axes, mut all, mut gathered) = (Vec::new(), Vec::new(), 0);
        for (axis, selector) in selectors.iter().enumerate() {
            let selected = match select::from_data(selector, self.indices) {
                Some(selected) => selected,
                None => select::select(self.shape(source)?, axis, selector, self.indices, extended)
                    .map_err(|reason| self.range_fault(id, &reason))?,
            };
            let own = match selected {
                Selected::At(_) => vec![],
                Selected::Range { len, .. } => self.extents.axes_of(Shape::Vector(len)),
                Selected::Data(operand) => self.data(id, operand)?,
                Selected::Computed(subscript) => {
                    self.take_extent(subscript, id, axis)?;
                    self.of_node[subscript.0].clone()
                }
            };
            gathered += own.len() * usize::from(!matches!(selected, Selected::Range { .. }));
            axes.extend(own);
            all.push(selected);
        }
        if gathered > 1 {
            let reason = "only one subscript can be a vector; more take index notation";
            return Err(self.range_fault(id, reason));
        }
        self.views.insert(id, all);
        Ok(axes)
    }

    /// Gives a subscript that is a bound index with no fixed range the extent of its axis.
    fn take_extent(&mut self, subscript: NodeId, view: NodeId, axis: usize) -> Result<(), Fault> {
        let (tree, source) = (self.tree, self.tree[view].args[0]);
        let Op::Parameter(parameter) = tree[subscript].op else {
            return Ok(());
        };
        let fixed = matches!(tree.parameters[parameter].domain, Domain::Fixed(_));
        if fixed || self.extents.unify(parameter, self.of_node[source.0][axis]) {
            return Ok(());
        }
        let (name, known) = (
            tree.quote(subscript),
            self.extents.extent(parameter).unwrap_or(0),
        );
        let problem = format!(
            "{name} has the extent {known} elsewhere, and another in {}",
            tree.quote(view)
        );
        Err(self.fault(ErrorKind::Shape, tree[view].span, &problem, &[source]))
    }

    /// The axes of integers on the device that a node uses as a subscript.
    fn data(&mut self, user: NodeId, operand: usize) -> Result<Axes, Fault> {
        let (Described::Typed(elem, shape) | Described::Sparse(elem, shape, _)) =
            self.described[operand]
        else {
            unreachable!("data is given with its type");
        };
        if elem.is_float() || elem == Elem::Bool || shape.rank() > 1 {
            let message = format!(
                "cannot take {}: a subscript is an integer or a vector of them, not {} of {elem}",
                self.tree.quote(user),
                describe(shape),
            );
            return Err(Fault::new(ErrorKind::Type, self.tree[user].span, message));
        }
        Ok(self.extents.axes_of(shape))
    }

    fn shape_fault(&mut self, id: NodeId, reason: &str) -> Fault {
        let node = &self.tree[id];
        let problem = format!("cannot take {}, since {reason}", self.tree.quote(id));
        self.fault(ErrorKind::Shape, node.span, &problem, &node.args)
    }

    fn range_fault(&self, id: NodeId, reason: &str) -> Fault {
        let message = format!("cannot take {}: {reason}", self.tree.quote(id));
        Fault::new(ErrorKind::Range, self.tree[id].span, message)
    }
}
