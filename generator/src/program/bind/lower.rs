//! A checked tree's expressions to a program's nodes.

use std::collections::HashMap;
use std::ops::Range;

use vcl_syntax::tree::{self, Domain, Op, Over, Reducer};
use vcl_syntax::{Literal, Tree};

use super::affine::Affine;
use super::check::Checked;
use super::error::{ErrorKind, Fault, describe};
use super::frame::{Frame, Framed};
use super::given::{Index, MAX_ELEMENTS};
use super::{literal, select};
use crate::program::build::Builder;
use crate::program::number::Input;
use crate::program::position::Position;
use crate::program::shape::{MAX_AXES, PerAxis, count};
use crate::program::{Expr, LineOp, NodeId, Reduction, Repeats, Span};
use crate::{Binary, Elem, Shape, Unary, View};

pub(super) struct Lowering<'a> {
    pub tree: &'a Tree,
    pub checked: &'a Checked<'a>,
    pub indices: &'a [Index],
    /// How each operand is read.
    pub leaves: Vec<Expr>,
    pub out: Builder,
    pub values: Vec<Option<Framed>>,
    /// The nodes that are affine in the bound indices.
    pub affine: HashMap<tree::NodeId, Affine>,
    /// The memory of each `let mut`, and of each loop's counter.
    pub variables: Vec<View>,
    pub counters: HashMap<usize, View>,
    /// The gathers by a vector, which as targets may write one element more than once.
    pub repeating: HashMap<NodeId, Repeats>,
    /// The vector of a sparse node's entries, where that needs no pattern.
    pub entries: HashMap<tree::NodeId, NodeId>,
}

impl Lowering<'_> {
    pub fn value(&self, id: tree::NodeId) -> Framed {
        self.values[id.0].expect("arguments are lowered first")
    }

    /// Keeps a node that is a product from being regrouped with what uses it.
    pub fn bracket(&mut self, id: tree::NodeId) {
        if matches!(self.tree[id].op, Op::Product { .. }) {
            self.out.bracket(self.value(id).id);
        }
    }

    pub fn fault(&self, kind: ErrorKind, id: tree::NodeId, problem: &str) -> Fault {
        Fault::new(
            kind,
            self.tree[id].span,
            format!("{} {problem}", self.tree.quote(id)),
        )
    }

    pub fn lower(&mut self, id: tree::NodeId) -> Result<(), Fault> {
        let args = match self.tree[id].op {
            Op::Product { .. } => self.factors(id),
            Op::Variable(_) => Vec::new(),
            _ => self.tree[id].args.clone(),
        };
        let frame = self.frame(id, &args)?;
        let node = match self.meets_sparse(id, &args) {
            true => self.sparse_node(id, &args, frame)?,
            false => self.node(id, &args, frame)?,
        };
        self.values[id.0] = Some(Framed { id: node, frame });
        if let Some(affine) = self.affine_form(id, &args) {
            self.affine.insert(id, affine);
        }
        Ok(())
    }

    /// The factors of the chain of products that ends at `last`.
    fn factors(&mut self, last: tree::NodeId) -> Vec<tree::NodeId> {
        let mut node = &self.tree[last];
        let mut factors = vec![node.args[1]];
        while node.op == (Op::Product { chained: true }) {
            node = &self.tree[node.args[0]];
            factors.push(node.args[1]);
        }
        factors.push(node.args[0]);
        factors.reverse();
        factors.iter().for_each(|&factor| self.bracket(factor));
        factors
    }

    /// The bound indices that a node depends on, if they are within the limits.
    fn frame(&self, id: tree::NodeId, args: &[tree::NodeId]) -> Result<Frame, Fault> {
        let (op, shapes) = (&self.tree[id].op, &self.checked.shapes);
        let mut indices: Vec<_> = args
            .iter()
            .flat_map(|&arg| self.value(arg).frame.0)
            .collect();
        match op {
            &Op::Parameter(parameter) => indices.push((parameter, shapes.parameters[parameter].1)),
            Op::Closure(own) => indices.retain(|(parameter, _)| !own.contains(parameter)),
            _ => {}
        }
        let ranks = args
            .iter()
            .chain([&id])
            .map(|node| shapes.of_node[node.0].rank());
        let rank = ranks.max().unwrap_or(0);
        // A product has its depth as well, and a gather the axes that it indexes.
        let spare = rank + usize::from(rank > 0 && matches!(op, Op::Product { .. }));
        let spare = if matches!(op, Op::View(_)) {
            shapes.of_node[id.0].rank()
        } else {
            spare
        };
        let frame = Frame::of(indices, spare).ok_or_else(|| {
            let problem =
                format!("has more than the limit of {MAX_AXES} axes and indices together");
            self.fault(ErrorKind::Shape, id, &problem)
        })?;
        let segmented = frame
            .0
            .iter()
            .any(|&(parameter, _)| self.segment(parameter).is_some());
        let size = frame.around(&shapes.of_node[id.0].extents()).count();
        let reduces = matches!(
            op,
            Op::Reduce(..)
                | Op::Dot
                | Op::Trace
                | Op::Factoring(_)
                | Op::Softmax(_)
                | Op::Scan(..)
                | Op::Sort(..)
                | Op::TopK(..)
                | Op::Reshape(_)
                | Op::Concat(_)
        ) || spare > rank;
        if segmented && frame.len() > 1 && reduces {
            let problem = "is inside a sum over a segment, and so can depend on no other index";
            Err(self.fault(ErrorKind::Shape, id, problem))
        } else if size as u64 > MAX_ELEMENTS && !segmented && !shapes.sparsity.sampled[id.0] {
            Err(self.fault(
                ErrorKind::Shape,
                id,
                "has more than the limit of 2^48 elements",
            ))
        } else {
            Ok(frame)
        }
    }

    pub fn segment(&self, parameter: usize) -> Option<[tree::NodeId; 2]> {
        match self.tree.parameters[parameter].domain {
            Domain::Segment(ends) => Some(ends),
            _ => None,
        }
    }

    pub fn node(
        &mut self,
        id: tree::NodeId,
        args: &[tree::NodeId],
        frame: Frame,
    ) -> Result<NodeId, Fault> {
        let (elem, own) = (
            self.checked.elems[id.0],
            self.checked.shapes.of_node[id.0].extents(),
        );
        let args: Vec<_> = args.iter().map(|&arg| self.value(arg)).collect();
        let (shape, outer) = (frame.around(&own), frame.len());
        let out = &mut self.out;
        Ok(match self.tree[id].op {
            Op::Operand(operand) => out.push(self.leaves[operand].clone(), elem, shape),
            Op::Local => {
                self.bracket(self.tree[id].args[0]);
                args[0].id
            }
            // The fill of a `pad` may depend on bound indices that the value lacks.
            Op::Extend(_) => out.align(args[0], frame, &own),
            Op::Dense => args[0].id,
            Op::Values => unreachable!("its argument is sparse"),
            Op::Selection if elem == Elem::Bool => args[0].id,
            Op::Selection => out.cast(args[0].id, Elem::I64),
            Op::Variable(variable) => out.load(self.variables[variable]),
            Op::Counter(number) => out.load(self.counters[&number]),
            Op::Parameter(parameter) => self.parameter(parameter),
            Op::Given(index) => match self.indices[index] {
                Index::At(at) => out.size(Elem::I64, at),
                Index::Data(operand) => self.data(operand),
                Index::Range { .. } => unreachable!("it has been refused"),
            },
            Op::Literal(literal) => self.literal(id, literal)?,
            Op::Unary(op) => out.unary(op, args[0].id),
            Op::Cast(_) | Op::Subscript => out.cast(args[0].id, elem),
            Op::Binary(_) | Op::ByScalar(_) | Op::Divide | Op::Clamp | Op::Select => {
                let args: Vec<_> = args
                    .iter()
                    .map(|&arg| out.align(arg, frame, &own))
                    .collect();
                match self.tree[id].op {
                    Op::Binary(op) | Op::ByScalar(op) => out.binary(op, args[0], args[1]),
                    Op::Divide => out.binary(Binary::Div, args[0], args[1]),
                    Op::Select => out.select(args[0], args[1], args[2]),
                    _ => {
                        let raised = out.binary(Binary::Max, args[0], args[1]);
                        out.binary(Binary::Min, raised, args[2])
                    }
                }
            }
            Op::Product { .. } => out.chain(&args).id,
            Op::Dot => {
                let len = out.own(args[0]);
                let [a, b] = [args[0], args[1]].map(|arg| out.align(arg, frame, &len));
                let terms = out.binary(Binary::Mul, a, b);
                out.reduce(Reduction::Sum, terms, outer, Span::Whole)
            }
            Op::Outer => {
                let [a, b] = [0, 1].map(|axis| out.lay(args[axis], frame, &[axis], &own));
                out.binary(Binary::Mul, a, b)
            }
            Op::Transpose => out.transpose(args[0].id),
            Op::AsRows | Op::AsCols => {
                let new = own.len() - 1 - usize::from(self.tree[id].op == Op::AsRows);
                let places = PerAxis::from_iter((0..own.len()).filter(|&axis| axis != new));
                out.lay(args[0], frame, &places, &own)
            }
            Op::Reshape(_) => out.reshape(args[0].id, shape),
            Op::Permute(ref axes) => {
                let order = select::permutation(axes, self.indices).expect("it has been checked");
                let mut places = own;
                (0..own.len()).for_each(|place| places[order[place]] = place);
                out.lay(args[0], frame, &places, &own)
            }
            Op::Concat(ref axis) => {
                let axis =
                    select::axis(axis, own.len(), self.indices).expect("it has been checked");
                let align = |&part: &Framed| out.align(part, frame, &out.own(part));
                let parts: Vec<_> = args.iter().map(align).collect();
                out.concat(&parts, outer + axis, shape)
            }
            Op::Eye(_) => out.eye(elem, shape),
            Op::Trace => out.trace(args[0].id),
            Op::Triangle(triangle) => out.triangle(args[0].id, triangle),
            Op::Spd => out.symmetric(args[0].id),
            Op::Factoring(wanted) => self.factoring(id, wanted, frame),
            Op::Softmax(over) => out.along(args[0].id, over, outer, Builder::softmax),
            Op::Scan(op, over) => out.along(args[0].id, over, outer, |out, a, _| {
                out.push(Expr::Along(LineOp::Scan(op), a), elem, out[a].shape)
            }),
            Op::Sort(gives, over) => out.along(args[0].id, over, outer, |out, a, _| {
                out.sort(a, gives, false)
            }),
            Op::TopK(gives, over, _) => {
                let k = own[own.len() - 1 - usize::from(over == Over::Cols)];
                out.along(args[0].id, over, outer, |out, a, _| out.top(a, gives, k))
            }
            Op::Random(distribution, _) => {
                let seed = out.align(args[0], frame, &own);
                let elem = self
                    .cast_type(id)
                    .filter(|to| to.is_float())
                    .unwrap_or(elem);
                self.out.random(distribution, elem, seed, shape, outer)
            }
            Op::Reduce(reducer, over) => self.reduction(id, reducer, over)?,
            Op::Diag if own.len() == 2 => {
                let values = out.lay(args[0], frame, &[1], &own);
                out.where_equal([outer, outer + 1].map(Position::of), values, shape)
            }
            Op::Diag | Op::Diagonal(_) => self.diagonal(id, args[0]),
            Op::View(_) if self.checked.shapes.masked.contains_key(&id) => args[0].id,
            Op::View(_) => self.view(id, frame)?,
            Op::Closure(ref parameters) => self.closure(id, parameters.clone(), frame)?,
            Op::Iota(_) => out.iota(own[0]),
        })
    }

    fn affine_form(&self, id: tree::NodeId, args: &[tree::NodeId]) -> Option<Affine> {
        if self.checked.elems[id.0] != Elem::I64 {
            return None;
        }
        let form = |at: usize| self.affine.get(&args[at]);
        match self.tree[id].op {
            Op::Parameter(at) => Some(Affine::parameter(at, self.checked.shapes.parameters[at].0)),
            Op::Literal(_) | Op::Given(_) => match self.out[self.value(id).id].expr {
                Expr::Constant(number) | Expr::Input(Input::Derived(number)) => {
                    Some(Affine::constant(number.bits as i64))
                }
                _ => None,
            },
            Op::Subscript | Op::Selection | Op::Local => form(0).cloned(),
            Op::Unary(Unary::Neg) => form(0)?.times(-1),
            Op::Binary(op) => form(0)?.apply(op, form(1)?),
            Op::Divide => form(0)?.apply(Binary::Div, form(1)?),
            Op::Product { .. } => (1..args.len()).try_fold(form(0)?.clone(), |product, at| {
                product.apply(Binary::Mul, form(at)?)
            }),
            _ => None,
        }
    }

    fn parameter(&mut self, parameter: usize) -> NodeId {
        let (start, extent) = self.checked.shapes.parameters[parameter];
        let positions = self.out.iota(extent);
        let positions = self.out.cast(positions, Elem::I64);
        if start == 0 {
            return positions;
        }
        let start = self.out.size(Elem::I64, start.into());
        self.out.binary(Binary::Add, positions, start)
    }

    /// An [`Index::Data`], as `i64`.
    pub fn data(&mut self, operand: usize) -> NodeId {
        let Expr::Load(view) = self.leaves[operand] else {
            unreachable!("data lies on the device");
        };
        let integers = self.out.load(view);
        self.out.cast(integers, Elem::I64)
    }

    /// The type that a node is cast to, if it stands right under a cast.
    fn cast_type(&self, id: tree::NodeId) -> Option<Elem> {
        let next = self.tree.nodes.get(id.0 + 1)?;
        (matches!(next.op, Op::Cast(_)) && next.args == [id]).then(|| self.checked.elems[id.0 + 1])
    }

    fn literal(&mut self, id: tree::NodeId, literal: Literal) -> Result<NodeId, Fault> {
        // As in Rust, a literal right under a cast is read in the cast's type.
        let cast = self.cast_type(id).filter(|_| literal.suffix.is_none());
        let elem = cast.unwrap_or(self.checked.elems[id.0]);
        let number = literal::number(literal, elem).ok_or_else(|| {
            self.fault(
                ErrorKind::Type,
                id,
                &format!("is out of the range of {elem}"),
            )
        })?;
        Ok(self.out.push(Expr::Constant(number), elem, Shape::Scalar))
    }

    fn closure(
        &mut self,
        id: tree::NodeId,
        parameters: Range<usize>,
        frame: Frame,
    ) -> Result<NodeId, Fault> {
        let summed = |next: &tree::Node| {
            let reducer = matches!(
                next.op,
                Op::Reduce(Reducer::Sum | Reducer::Min | Reducer::Max, Over::Whole)
            );
            reducer && next.args == [id] && parameters.len() == 1
        };
        let segmented = parameters.clone().any(|at| self.segment(at).is_some());
        if segmented && !self.tree.nodes.get(id.0 + 1).is_some_and(summed) {
            let problem = "has a range that the program computes, so it takes one index and \
                           must stand right inside `sum`, `min` or `max`";
            return Err(self.fault(ErrorKind::Range, id, problem));
        }
        let mut all = frame;
        all.0
            .extend(parameters.map(|at| (at, self.checked.shapes.parameters[at].1)));
        Ok(self
            .out
            .lay(self.value(self.tree[id].args[0]), all, &[], &[]))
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
        let (frame, whole) = (value.frame, self.out.own(value));
        let (terms, kept) = match over {
            Over::Whole => (value.id, frame.len()),
            Over::Rows => (value.id, frame.len() + whole.len() - 1),
            Over::Cols => (self.out.transpose(value.id), frame.len() + whole.len() - 1),
        };
        let ends = match &self.tree[arg].op {
            Op::Closure(parameters) => self.segment(parameters.start),
            _ => None,
        };
        let ends = ends.map(|ends| ends.map(|end| self.out.align(self.value(end), frame, &[])));
        let reduced: PerAxis = self.out[terms].shape.extents().split_off(kept);
        let needs_one = matches!(reducer, Min | Max | ArgMin | ArgMax | IndexNormInf);
        if needs_one && ends.is_none() && count(&reduced) == 0 {
            let message = format!(
                "{} has no value for an empty operand: {} is {}",
                self.tree.quote_operator(id),
                self.tree.quote(arg),
                describe(Shape::of(&whole)),
            );
            return Err(Fault::new(ErrorKind::Shape, self.tree[id].span, message));
        }
        Ok(self.out.reduction(
            reducer,
            terms,
            kept,
            ends.map_or(Span::Whole, Span::Segment),
        ))
    }
}
