//! Writes the loop of a stage as statements.
//!
//! Each trip copies its slices of the inputs to work matrices, so that the kernels which do the work
//! have plain operands and are the same on every trip.

use std::collections::{HashMap, HashSet};

use super::slice::{self, Slice};
use super::stage::{Sink, Stage, Way};
use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::{Action, Expr, Node, NodeId, Outside, Reduction, Role, Span};
use crate::{Binary, Elem, Program, Shape, Storage, Unary, View};

/// A sum of more partial results than this carries what rounding has lost.
const CHAIN: usize = 128;

/// Its state is the work matrices that may turn out to have no reader.
pub(super) type Script = crate::program::expand::script::Script<HashSet<Storage>>;

/// Where the parts of a sink are put together.
#[derive(Clone, Copy)]
struct Total {
    result: View,
    /// The extreme so far of an `argmin` or `argmax`, or what a long sum has lost.
    besides: Option<View>,
}

/// What one panel is written from.
struct Trip<'a> {
    program: &'a Program,
    moved: &'a HashMap<NodeId, NodeId>,
    stage: &'a Stage,
    totals: &'a [Total],
    /// Holds the `u64` index at which it starts.
    start: View,
    len: usize,
}

impl Script {
    /// The program, without the copies and the sinks that nothing reads.
    pub fn finish(self) -> Program {
        let mut program = self.out.finish(&self.outline, |root| root);
        let mut unread = self.state;
        for node in &program.nodes {
            if let Expr::Load(view) = node.expr {
                unread.remove(&view.storage);
            }
        }
        for statement in &mut program.statements {
            if statement
                .target()
                .is_some_and(|view| unread.contains(&view.storage))
            {
                statement.action = Action::Evaluate;
            }
        }
        Builder::rewrite(&program, Builder::add)
    }

    fn assign(&mut self, target: View, value: NodeId) {
        self.push(Action::Assign(target, value), Role::Plain);
    }

    /// A work matrix that is filled before the loop, and so keeps its memory through all of it.
    fn filled(&mut self, elem: Elem, shape: Shape, value: f64) -> View {
        let (view, value) = (self.dense_work(elem, shape), self.out.constant(elem, value));
        self.assign(view, value);
        view
    }

    /// Writes a stage's loop, and gives the value of each of its sinks. If other stages repeat its
    /// reductions, those have kernels of their own and panels of one length, so that they round alike.
    pub(super) fn stage(
        &mut self,
        program: &Program,
        moved: &HashMap<NodeId, NodeId>,
        stage: &Stage,
        len: usize,
        is_repeated: bool,
    ) -> Vec<NodeId> {
        let trips = stage.extent.div_ceil(len);
        let total = |&(sink, way): &(NodeId, Sink)| self.total(program, sink, way, trips);
        let totals = Vec::from_iter(stage.sinks.iter().map(total));
        // The last panel overlaps the one before, unless that would count terms twice.
        let sums = stage.sinks.iter().any(|&(sink, way)| {
            let is_sum = matches!(
                program[sink].expr,
                Expr::Norm(_)
                    | Expr::Reduce {
                        op: Reduction::Sum,
                        ..
                    }
            );
            is_sum && matches!(way, Sink::Partial(_))
        });
        let rest = if sums { stage.extent % len } else { 0 };
        let trip = |start, len| Trip {
            program,
            moved,
            stage,
            totals: &totals,
            start,
            len,
        };

        let cursor = self.filled(Elem::U64, Shape::Scalar, 0.0);
        let trips = (trips - usize::from(rest > 0)) as u64;
        self.push(Action::Loop { trips, stop: None }, Role::Plain);
        let slices = self.slices(&trip(cursor, len), &mut HashMap::new(), is_repeated);
        self.write_sinks(&trip(cursor, len), &slices);
        let [step, last] =
            [len, stage.extent - len].map(|size| self.out.size(Elem::U64, size as i128));
        let start = self.out.load(cursor);
        let mut next = self.out.binary(Binary::Add, start, step);
        if rest == 0 {
            next = self.out.binary(Binary::Min, next, last);
        }
        self.assign(cursor, next);
        self.push(Action::End, Role::Plain);
        if rest > 0 {
            let mut stored = HashMap::new();
            if is_repeated {
                let earlier = self.dense_work(Elem::U64, Shape::Scalar);
                let last = self.out.size(Elem::U64, (stage.extent - len) as i128);
                self.assign(earlier, last);
                self.slices(&trip(earlier, len), &mut stored, true);
                stored.retain(|slice, _| stage.reduced.contains(slice));
                for (&(_, axis), view) in &mut stored {
                    view.offset += (len - rest) * view.strides[axis];
                    view.shape = view.shape.with_extent(axis, rest);
                }
            }
            let slices = self.slices(&trip(cursor, rest), &mut stored, false);
            self.write_sinks(&trip(cursor, rest), &slices);
        }
        let result = |(&(sink, _), total): (&(NodeId, Sink), &Total)| {
            self.out.push(
                Expr::Load(total.result),
                program[sink].elem,
                program[sink].shape,
            )
        };
        stage.sinks.iter().zip(&totals).map(result).collect()
    }

    fn total(&mut self, program: &Program, sink: NodeId, way: Sink, trips: usize) -> Total {
        let Node {
            ref expr,
            elem,
            shape,
            ..
        } = program[sink];
        let (first, besides) = match (way, expr) {
            (Sink::Partial(_), &Expr::Reduce { op, terms, .. }) => match op {
                Reduction::Sum => (
                    0.0,
                    (elem.is_float() && trips > CHAIN).then_some((elem, 0.0)),
                ),
                Reduction::Min => (f64::INFINITY, None),
                Reduction::Max => (f64::NEG_INFINITY, None),
                Reduction::ArgMin => (0.0, Some((program[terms].elem, f64::INFINITY))),
                Reduction::ArgMax => (0.0, Some((program[terms].elem, f64::NEG_INFINITY))),
            },
            _ => (0.0, None),
        };
        let result = self.filled(elem.compute(), shape, first);
        self.state
            .extend(matches!(way, Sink::Sliced(_)).then_some(result.storage));
        Total {
            result,
            besides: besides.map(|(elem, first)| self.filled(elem.compute(), shape, first)),
        }
    }

    /// The index of each element of a panel along the axis that is sliced.
    fn indices(&mut self, trip: &Trip<'_>) -> NodeId {
        let (start, within) = (self.out.load(trip.start), self.out.iota(trip.len));
        self.out.binary(Binary::Add, start, within)
    }

    /// The value of each slice of a panel. Those that lie in memory are added to `stored`, unless they are
    /// there already. With `isolates`, the wide reductions are among them.
    fn slices(
        &mut self,
        trip: &Trip<'_>,
        stored: &mut HashMap<Slice, View>,
        isolates: bool,
    ) -> HashMap<Slice, NodeId> {
        let program = trip.program;
        for (&slice @ (id, _), &way) in &trip.stage.slices {
            if way == Way::Copied && program[id].expr != Expr::Iota {
                stored.insert(slice, self.copy(trip, slice));
            }
        }
        let mut built = HashMap::<Slice, NodeId>::new();
        for (&slice @ (id, axis), &way) in &trip.stage.slices {
            let (node, shape) = (&program[id], program[id].shape.with_extent(axis, trip.len));
            let value = match (stored.get(&slice), way) {
                (Some(&view), _) => self.out.push(Expr::Load(view), node.elem, shape),
                (None, Way::Copied) => self.indices(trip),
                (None, Way::Computed) => {
                    let operands = slice::operands(program, slice).expect("the stage has it");
                    let operand = |(id, axis): (NodeId, Option<usize>)| {
                        axis.map_or_else(|| trip.moved[&id], |axis| built[&(id, axis)])
                    };
                    let operands = Vec::from_iter(operands.into_iter().map(operand));
                    let expr = slice::rebuilt(&node.expr, shape, &operands);
                    if isolates && trip.stage.reduced.contains(&slice) {
                        let view = self.isolated(expr, node.elem, shape);
                        stored.insert(slice, view);
                        self.out.push(Expr::Load(view), node.elem, shape)
                    } else {
                        self.out.push(expr, node.elem, shape)
                    }
                }
            };
            built.insert(slice, value);
        }
        built
    }

    /// Stores a value with kernels that do nothing else, since nothing fuses across the ends of a loop.
    fn isolated(&mut self, expr: Expr, elem: Elem, shape: Shape) -> View {
        let view = self.dense_work(elem.compute(), shape);
        self.push(
            Action::Loop {
                trips: 1,
                stop: None,
            },
            Role::Plain,
        );
        let value = self.out.push(expr, elem, shape);
        self.assign(view, value);
        self.push(Action::End, Role::Plain);
        view
    }

    fn write_sinks(&mut self, trip: &Trip<'_>, built: &HashMap<Slice, NodeId>) {
        let program = trip.program;
        // Every reduction comes before any write, so that they can share kernels.
        let mut parts = Vec::new();
        for &(sink, way) in &trip.stage.sinks {
            let node = &program[sink];
            parts.push(match way {
                Sink::Sliced(axis) => [built[&(sink, axis)]; 2],
                Sink::Partial(axis) => {
                    let terms = built[&(node.expr.operands()[0], axis)];
                    let part = self
                        .out
                        .push(node.expr.map(|_| terms), node.elem, node.shape);
                    let op = match node.expr {
                        Expr::Reduce {
                            op: Reduction::ArgMin,
                            ..
                        } => Some(Reduction::Min),
                        Expr::Reduce {
                            op: Reduction::ArgMax,
                            ..
                        } => Some(Reduction::Max),
                        _ => None,
                    };
                    [
                        part,
                        op.map_or(part, |op| {
                            self.out.reduce(op, terms, node.shape.rank(), Span::Whole)
                        }),
                    ]
                }
            });
        }
        for ((&(sink, way), total), part) in trip.stage.sinks.iter().zip(trip.totals).zip(parts) {
            match way {
                Sink::Sliced(axis) => self.scatter(trip, total.result, part[0], axis),
                Sink::Partial(_) => self.combine(trip, &program[sink].expr, *total, part),
            }
        }
    }

    /// The places of a shape's axes that put one of them last, and the others' own places.
    fn ending_in(shape: Shape, axis: usize) -> (PerAxis, PerAxis) {
        let last = shape.rank() - 1;
        let places = (0..axis).chain([last]).chain(axis..last);
        (
            places.collect(),
            (0..=last).filter(|&it| it != axis).collect(),
        )
    }

    /// Copies a slice of a value that is known before the loop.
    fn copy(&mut self, trip: &Trip<'_>, (id, axis): Slice) -> View {
        let Node {
            ref expr,
            elem,
            shape,
            ..
        } = trip.program[id];
        let ((turned, places), part) = (
            Self::ending_in(shape, axis),
            shape.with_extent(axis, trip.len),
        );
        let source_shape = places
            .iter()
            .chain([&axis])
            .map(|&it| shape.extents()[it])
            .collect();
        let indices = self.indices(trip);
        let gather = Expr::Gather {
            source: self.out.broadcast(trip.moved[&id], &turned, source_shape),
            places,
            indices: PerAxis::from_iter([self.out.broadcast(indices, &[axis], part)]),
            outside: Outside::Never,
        };
        let value = self.out.push(gather, elem, part);
        let view = match *expr {
            // It keeps the order of its axes in memory, and so is copied in runs.
            Expr::Load(view) => {
                let mut order = PerAxis::from_iter(0..part.rank());
                order.sort_by_key(|&it| std::cmp::Reverse(view.strides[it]));
                let stored = order.iter().map(|&it| part.extents()[it]).collect();
                self.dense_work(view.elem, stored).permuted(&order)
            }
            _ => self.dense_work(elem.compute(), part),
        };
        self.state.insert(view.storage);
        self.assign(view, value);
        view
    }

    /// Writes a slice of a sink to its place.
    fn scatter(&mut self, trip: &Trip<'_>, result: View, values: NodeId, axis: usize) {
        let Node { elem, shape, .. } = self.out[values];
        let ((turned, places), indices) = (Self::ending_in(shape, axis), self.indices(trip));
        let scatter = Expr::Scatter {
            values,
            places,
            indices: PerAxis::from_iter([self.out.broadcast(indices, &[axis], shape)]),
            outside: Outside::Never,
            repeats: None,
        };
        let scatter = self.out.push(scatter, elem, shape);
        self.assign(result.permuted(&turned), scatter);
    }

    /// Combines a panel's partial result, and the extreme that it is the place of, with those before.
    fn combine(
        &mut self,
        trip: &Trip<'_>,
        expr: &Expr,
        total: Total,
        [part, extreme]: [NodeId; 2],
    ) {
        let (out, op) = (
            &mut self.out,
            match *expr {
                Expr::Reduce { op, .. } => Some(op),
                _ => None,
            },
        );
        let before = out.load(total.result);
        let (after, besides) = match (op, total.besides.map(|view| out.load(view))) {
            (Some(Reduction::Sum), None) => (out.binary(Binary::Add, before, part), None),
            (Some(Reduction::Sum), Some(lost)) => {
                let block = out.binary(Binary::Add, lost, part);
                let after = out.binary(Binary::Add, before, block);
                let taken = out.binary(Binary::Sub, after, before);
                let (lost, zero) = (
                    out.binary(Binary::Sub, block, taken),
                    out.constant(total.result.elem, 0.0),
                );
                let is_finite = out.unary(Unary::IsFinite, after);
                (after, Some(out.select(is_finite, lost, zero)))
            }
            (Some(Reduction::Min), _) => (out.binary(Binary::Min, before, part), None),
            (Some(Reduction::Max), _) => (out.binary(Binary::Max, before, part), None),
            (Some(op), best) => {
                let best = best.expect("it keeps the extreme");
                let holds = if op == Reduction::ArgMin {
                    Binary::Le
                } else {
                    Binary::Ge
                };
                let (holds, is_nan) = (
                    out.binary(holds, best, extreme),
                    out.unary(Unary::IsNan, best),
                );
                let stays = out.binary(Binary::Or, holds, is_nan);
                let start = out.load(trip.start);
                let found = out.binary(Binary::Add, part, start);
                (
                    out.select(stays, before, found),
                    Some(out.select(stays, best, extreme)),
                )
            }
            (None, _) => {
                // The hypotenuse of an infinity and a NaN would be infinite.
                let sum = out.binary(Binary::Add, before, part);
                let (is_nan, norm) = (
                    out.unary(Unary::IsNan, sum),
                    out.binary(Binary::Hypot, before, part),
                );
                (out.select(is_nan, sum, norm), None)
            }
        };
        self.assign(total.result, after);
        if let Some((view, value)) = total.besides.zip(besides) {
            self.assign(view, value);
        }
    }
}
