//! Ranks, extents and views. Extents are unified, so a broadcast's free extent can come from
//! anywhere in the program.

use std::collections::HashMap;

use vcl_syntax::rank::{self, Rule};
use vcl_syntax::tree::{Action, Domain, NodeId, Op, Over, Selector, Statement};
use vcl_syntax::{Span, Tree};

use super::error::{ErrorKind, Fault, describe};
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
    /// The first value and the extent of each bound index.
    pub parameters: Vec<(i64, usize)>,
    pub sparsity: Sparsity,
}

pub(super) fn infer(
    tree: &Tree,
    operands: &[Described],
    indices: &[Index],
) -> Result<Shapes, Fault> {
    let mut solver = Solver {
        tree,
        indices,
        extents: Vec::new(),
        operands: Vec::new(),
        of_node: Vec::with_capacity(tree.nodes.len()),
        views: HashMap::new(),
        diagonals: HashMap::new(),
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
        solver.fresh(extent);
    }
    for (operand, used) in operands.iter().zip(&tree.operands) {
        let axes = match *operand {
            Described::Typed(_, shape)
            | Described::Sparse(_, shape, _)
            | Described::Untyped { shape, .. } => Some(solver.axes_of(shape)),
            Described::Missing if used.created => None,
            Described::Missing => {
                let message = format!("the operand `{}` is not given", used.name);
                return Err(Fault::new(ErrorKind::Shape, used.span, message));
            }
        };
        solver.operands.push(axes);
    }
    for statement in &tree.statements {
        solver.statement(statement)?;
    }
    let mut parameters = Vec::new();
    for (at, (parameter, start)) in tree.parameters.iter().zip(starts).enumerate() {
        let name = &parameter.name;
        let extent = solver.extent(at).ok_or_else(|| {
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
        parameters,
        sparsity: solver.sparsity,
    })
}

/// An extent, as a node of a union-find forest.
#[derive(Clone, Copy)]
enum Extent {
    Free,
    Fixed(usize),
    SameAs(usize),
}

/// For each axis of a value, its position in [`Solver::extents`].
type Axes = Vec<usize>;

struct Solver<'a> {
    tree: &'a Tree,
    indices: &'a [Index],
    described: &'a [Described],
    sparsity: Sparsity,
    extents: Vec<Extent>,
    /// `None` until a missing operand is assigned.
    operands: Vec<Option<Axes>>,
    of_node: Vec<Axes>,
    views: HashMap<NodeId, Vec<Selected>>,
    diagonals: HashMap<NodeId, Window>,
}

impl Solver<'_> {
    fn fresh(&mut self, extent: Extent) -> usize {
        self.extents.push(extent);
        self.extents.len() - 1
    }

    fn axes_of(&mut self, shape: Shape) -> Axes {
        let extents = shape.extents().into_iter();
        extents.map(|n| self.fresh(Extent::Fixed(n))).collect()
    }

    fn root(&mut self, axis: usize) -> usize {
        let mut root = axis;
        while let Extent::SameAs(next) = self.extents[root] {
            root = next;
        }
        let mut at = axis;
        while let Extent::SameAs(next) = self.extents[at] {
            self.extents[at] = Extent::SameAs(root);
            at = next;
        }
        root
    }

    fn extent(&mut self, axis: usize) -> Option<usize> {
        let root = self.root(axis);
        match self.extents[root] {
            Extent::Fixed(extent) => Some(extent),
            _ => None,
        }
    }

    /// Makes two extents one, if they can be.
    fn unify(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        match (self.extents[a], self.extents[b]) {
            _ if a == b => {}
            (Extent::Fixed(a), Extent::Fixed(b)) => return a == b,
            (Extent::Fixed(_), _) => self.extents[b] = Extent::SameAs(a),
            _ => self.extents[a] = Extent::SameAs(b),
        }
        true
    }

    /// A node's shape, which must be settled by now.
    fn shape(&mut self, id: NodeId) -> Result<Shape, Fault> {
        let axes = self.of_node[id.0].clone();
        let extents: Option<Vec<_>> = axes.into_iter().map(|axis| self.extent(axis)).collect();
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
        Err(Fault::new(ErrorKind::Shape, self.tree[id].span, message))
    }

    /// A node and what is known of its shape, in words.
    fn describe(&mut self, id: NodeId) -> String {
        let axes = self.of_node[id.0].clone();
        let extents: Vec<_> = axes.into_iter().map(|axis| self.extent(axis)).collect();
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
        if first.into_iter().zip(second).all(|(a, b)| self.unify(a, b)) {
            return Ok(());
        }
        Err(self.fault(ErrorKind::Shape, span, "the shapes differ", &[a, b]))
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Fault> {
        for id in statement.node_ids() {
            let axes = self.node(id)?;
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

    fn node(&mut self, id: NodeId) -> Result<Axes, Fault> {
        let (tree, indices) = (self.tree, self.indices);
        let node = &tree[id];
        self.check_ranks(id)?;
        let axes = |at: usize| node.args.get(at).map(|arg| self.of_node[arg.0].clone());
        let (a, b) = (axes(0).unwrap_or_default(), axes(1).unwrap_or_default());
        Ok(match &node.op {
            Op::Operand(operand) => self.operands[*operand].clone().unwrap_or_default(),
            Op::Product { .. } if !a.is_empty() && !b.is_empty() => {
                if !self.unify(a[a.len() - 1], b[0]) {
                    let problem = "the inner extents of a product differ";
                    return Err(self.fault(ErrorKind::Shape, node.span, problem, &node.args));
                }
                [&a[..a.len() - 1], &b[1..]].concat()
            }
            Op::Dot => self.element_wise(id).map(|_| vec![])?,
            Op::Outer => vec![a[0], b[0]],
            Op::Values => {
                let entries = self.sparsity.entries(tree, id)?;
                self.axes_of(Shape::Vector(entries))
            }
            Op::Transpose => vec![a[1], a[0]],
            Op::Reduce(_, Over::Whole) => vec![],
            Op::Reduce(_, Over::Rows) => vec![a[0]],
            Op::Reduce(_, Over::Cols) => vec![a[1]],
            Op::AsRows => vec![self.fresh(Extent::Free), a[0]],
            Op::AsCols => vec![a[0], self.fresh(Extent::Free)],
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
            Op::Iota(len) => {
                let len = select::evaluate(len, indices).and_then(|len| {
                    usize::try_from(len).map_err(|_| format!("{len} is not a length"))
                });
                let len = len.map_err(|reason| self.range_fault(id, &reason))?;
                self.axes_of(Shape::Vector(len))
            }
            Op::Local
            | Op::Dense
            | Op::Variable(_)
            | Op::Counter(_)
            | Op::Parameter(_)
            | Op::Subscript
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
        let axes = self.axes_of(window.shape);
        self.diagonals.insert(id, window);
        Ok(axes)
    }

    fn view(&mut self, id: NodeId, selectors: &[Selector]) -> Result<Axes, Fault> {
        let source = self.tree[id].args[0];
        let (mut axes, mut all, mut gathered) = (Vec::new(), Vec::new(), 0);
        for (axis, selector) in selectors.iter().enumerate() {
            let selected = match select::from_data(selector, self.indices) {
                Some(selected) => selected,
                None => select::select(self.shape(source)?, axis, selector, self.indices)
                    .map_err(|reason| self.range_fault(id, &reason))?,
            };
            let own = match selected {
                Selected::At(_) => vec![],
                Selected::Range { len, .. } => self.axes_of(Shape::Vector(len)),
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
        if fixed || self.unify(parameter, self.of_node[source.0][axis]) {
            return Ok(());
        }
        let (name, known) = (tree.quote(subscript), self.extent(parameter).unwrap_or(0));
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
        Ok(self.axes_of(shape))
    }

    fn range_fault(&self, id: NodeId, reason: &str) -> Fault {
        let message = format!("cannot take {}: {reason}", self.tree.quote(id));
        Fault::new(ErrorKind::Range, self.tree[id].span, message)
    }
}
