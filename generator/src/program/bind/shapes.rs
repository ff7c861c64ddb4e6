//! Ranks, extents and views. Extents are unified, so a broadcast's free extent can come from
//! anywhere in the program.

use std::collections::HashMap;

use vcl_syntax::rank::{self, Rule};
use vcl_syntax::tree::{Action, NodeId, Op, Over, Statement};
use vcl_syntax::{Span, Tree};

use super::error::{ErrorKind, Fault, describe};
use super::window::{self, shape_of};
use super::{Described, Index, MAX_ELEMENTS};
use crate::Shape;
use crate::program::view::Window;

/// Every node's shape, and what each view selects.
pub(super) struct Shapes {
    pub of_node: Vec<Shape>,
    pub windows: HashMap<NodeId, Window>,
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
        windows: HashMap::new(),
    };
    for (operand, used) in operands.iter().zip(&tree.operands) {
        let axes = match *operand {
            Described::Typed(_, shape) | Described::Untyped { shape, .. } => {
                Some(solver.axes_of(shape))
            }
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
    let nodes = (0..tree.nodes.len()).map(NodeId);
    Ok(Shapes {
        of_node: nodes.map(|id| solver.shape(id)).collect::<Result<_, _>>()?,
        windows: solver.windows,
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
    extents: Vec<Extent>,
    /// `None` until a missing operand is assigned.
    operands: Vec<Option<Axes>>,
    of_node: Vec<Axes>,
    windows: HashMap<NodeId, Window>,
}

impl Solver<'_> {
    fn fresh(&mut self, extent: Extent) -> usize {
        self.extents.push(extent);
        self.extents.len() - 1
    }

    fn axes_of(&mut self, shape: Shape) -> Axes {
        let extents = shape.extents().into_iter().take(shape.rank());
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
                let shape = shape_of(&extents);
                let sizes = extents.into_iter().chain([shape.count()]);
                if sizes.max().is_some_and(|size| size as u64 <= MAX_ELEMENTS) {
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
            [Some(len)] => describe(Shape::Vector(len)),
            [Some(rows), Some(cols)] => describe(Shape::Matrix(rows, cols)),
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
        }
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
            Action::Let(_) | Action::Close(_) => Ok(()),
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
            Op::Transpose => vec![a[1], a[0]],
            Op::Reduce(_, Over::Whole) => vec![],
            Op::Reduce(_, Over::Rows) => vec![a[0]],
            Op::Reduce(_, Over::Cols) => vec![a[1]],
            Op::AsRows => vec![self.fresh(Extent::Free), a[0]],
            Op::AsCols => vec![a[0], self.fresh(Extent::Free)],
            Op::Diag if a.len() == 1 => vec![a[0], a[0]],
            Op::Diag => self.view(id, |shape| window::diagonal(shape, 0))?,
            Op::Diagonal(offset) => self.view(id, |shape| {
                window::diagonal(shape, window::evaluate(offset, indices)?)
            })?,
            Op::View(axes) => self.view(id, |shape| window::select(shape, axes, indices))?,
            Op::Iota(len) => {
                let len = window::evaluate(len, indices).and_then(|len| {
                    usize::try_from(len).map_err(|_| format!("{len} is not a length"))
                });
                let len = len.map_err(|reason| self.range_fault(id, &reason))?;
                self.axes_of(Shape::Vector(len))
            }
            Op::Local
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

    fn view(
        &mut self,
        id: NodeId,
        select: impl FnOnce(Shape) -> Result<Window, String>,
    ) -> Result<Axes, Fault> {
        let whole = self.shape(self.tree[id].args[0])?;
        let window = select(whole).map_err(|reason| self.range_fault(id, &reason))?;
        self.windows.insert(id, window);
        Ok(self.axes_of(window.shape))
    }

    fn range_fault(&self, id: NodeId, reason: &str) -> Fault {
        let message = format!("cannot take {}: {reason}", self.tree.quote(id));
        Fault::new(ErrorKind::Range, self.tree[id].span, message)
    }
}
