//! Writes sinks as formulas for the pair templates.
//!
//! Each sink computes its cells anew. The planner then gives those with the same scores one kernel.

use std::collections::HashMap;

use super::formula::{Formula, Source, Step};
use super::survey::Survey;
use crate::program::build::Builder;
use crate::program::laid::{Laid, resolved};
use crate::program::pair::{self, Pair};
use crate::program::shape::places;
use crate::program::shape::{PerAxis, count};
use crate::program::{Expr, Node, NodeId, Reduction, Span};
use crate::target::MatrixUnits;
use crate::{Binary, Elem, Program, Shape, Target, Unary};

/// With fewer rows or columns than these, most of a tile would be empty.
const LEAST_ROWS: usize = 16;
const LEAST_COLS: usize = 32;

/// So many multiply-adds for each cell cost ordinary lanes less than storing the cell would.
const SHALLOW: usize = 32;

/// With more than so many, the lines leave room only for small tiles.
const DEEPEST: usize = 256;

/// An edge with more nodes than this is stored, and not computed again for each tile.
const INLINE_NODES: usize = 8;

/// Below this many cells the launches cost more than storing the cells does.
pub(super) fn least_cells(target: &Target) -> usize {
    target.panel_cells() / 16
}

/// An equal program, with every set of sinks fused that can be. `None` if there is none.
pub(super) fn fused(program: &Program, target: &Target) -> Option<Program> {
    if target.is_cpu() {
        return None;
    }
    let least = least_cells(target);
    let is_source =
        |id: NodeId, _| program[id].shape.count() >= least && Source::of(program, id).is_some();
    let survey = Survey::of(program, usize::MAX, is_source);
    let mut formulas = HashMap::new();
    for sinks in &survey.sinks {
        let read = |&sink: &NodeId| Some((sink, Formula::of(program, &survey.is_wide, sink)?));
        let Some(read) = sinks.iter().map(read).collect::<Option<Vec<_>>>() else {
            continue;
        };
        if pays(program, &read, target) {
            formulas.extend(read);
        }
    }
    if formulas.is_empty() {
        return None;
    }
    let mut moved = Vec::new();
    Some(Builder::rewrite(program, |out, node| {
        let id = match formulas.get(&NodeId(moved.len())) {
            Some(formula) => Writer {
                program,
                moved: &moved,
                formula,
                out,
            }
            .sink(&node),
            None => out.add(node),
        };
        moved.push(id);
        id
    }))
}

/// Whether the templates take all of a set's sinks, and beat the product templates working on panels.
fn pays(program: &Program, sinks: &[(NodeId, Formula)], target: &Target) -> bool {
    let (first, has_units) = (
        &sinks[0].1,
        target.capabilities.matrix_units > MatrixUnits::None,
    );
    let has_second = sinks.iter().any(|(_, formula)| formula.second.is_some());
    let is_exponential =
        |&((id, _), _): &(Laid, Step)| matches!(program[id].expr, Expr::Unary(Unary::Exp, _));
    // A sink that needs another's result takes a sweep of its own, unless they make a softmax.
    let sweeps_again = |(_, formula): &(NodeId, Formula)| {
        let is_later = |&((id, _), step): &(Laid, Step)| {
            step == Step::Edge
                && id >= sinks[0].0
                && !matches!(
                    program[id].expr,
                    Expr::Load(_) | Expr::Constant(_) | Expr::Input(_)
                )
        };
        formula.source.sides != first.source.sides
            || formula.steps.iter().any(is_later) && !formula.steps.iter().any(is_exponential)
    };
    let is_swept_again = sinks.iter().any(sweeps_again);
    // Ordinary lanes would have to do what tensor cores do for the product templates.
    let forgoes_units = |elem: Elem| {
        has_units
            && (elem.is_half() || elem == Elem::F64 || elem == Elem::F32 && target.allows_tf32())
    };
    sinks.iter().all(|(_, formula)| {
        let Formula {
            source,
            second,
            extents,
            steps,
            ..
        } = formula;
        let ([rows, cols], depth) = (formula.sides(), source.depth());
        let breadth = second.as_ref().map_or(0, |it| extents[it.across]);
        let [elem, weights] =
            [formula.scores.0, steps[steps.len() - 1].0.0].map(|id| program[id].elem);
        let is_product = source.is_product(program);
        let uses_units = has_units && is_product && elem.is_half();
        let forgone = usize::from(is_product && forgoes_units(elem)) * depth
            + usize::from(forgoes_units(weights)) * breadth;
        let is_fast = match uses_units {
            // All the sinks must have one engine, or they would round the same scores in two ways.
            true => (breadth == 0 || weights == elem) && (rows >= LEAST_ROWS || has_second),
            false => {
                forgone <= SHALLOW
                    && depth + breadth <= DEEPEST
                    && rows >= LEAST_ROWS
                    && (depth <= 2 * SHALLOW || !is_swept_again)
            }
        };
        let bytes = [program[source.sides[0].0].elem, weights].map(|elem| elem.compute().bytes());
        let cells = PerAxis::from_iter(formula.order.iter().map(|&index| extents[index]));
        is_fast
            && pair::fits(target, [depth, breadth], bytes)
            && cols >= LEAST_COLS
            && depth > 0
            && !extents.contains(&0)
            && count(&cells[..cells.len() - 1]).max(cols) < pair::MAX_EXTENT
    })
}

struct Writer<'a> {
    program: &'a Program,
    moved: &'a [NodeId],
    formula: &'a Formula,
    out: &'a mut Builder,
}

impl Writer<'_> {
    fn shape(&self, order: &[usize]) -> Shape {
        order
            .iter()
            .map(|&index| self.formula.extents[index])
            .collect()
    }

    fn sink(&mut self, node: &Node) -> NodeId {
        let (formula, kept) = (self.formula, node.shape.rank());
        let (cells, last) = (self.cells(), formula.order.len() - 1);
        let mut order = formula.order;
        let Expr::Reduce { op, .. } = node.expr else {
            unreachable!("a formula is reduced")
        };
        let Some(second) = &formula.second else {
            let reduced = self.out.reduce(op, cells, last, Span::Whole);
            order.pop();
            let mut sorted = order;
            sorted.sort();
            let laid = self
                .out
                .broadcast(reduced, &places(&order, &sorted), self.shape(&sorted));
            return self.out.reduce(op, laid, kept, Span::Whole);
        };
        let lines = PerAxis::from_iter(
            order[..last - 1]
                .iter()
                .copied()
                .chain([order[last], second.across]),
        );
        let values = self.out.broadcast(
            self.moved[second.values.0.0],
            &places(&second.values.1, &lines),
            self.shape(&lines),
        );
        let selects = |&((id, _), step): &(Laid, Step)| {
            step == Step::Cell && matches!(self.program[id].expr, Expr::Select(..))
        };
        let is_masked = formula.steps.iter().any(selects);
        let weighted = Pair::Weighted {
            weights: cells,
            values,
            is_finite: is_masked.then(|| self.is_finite(self.moved[second.values.0.0])),
        };
        order[last] = second.across;
        let mut result = self
            .out
            .push(Expr::Pair(weighted), node.elem, self.shape(&order));
        if let Some((sums, indices)) = second.divisor {
            let sums = self.out.broadcast(
                self.moved[sums.0],
                &places(&indices, &order),
                self.shape(&order),
            );
            result = self.out.binary(Binary::Div, result, sums);
        }
        self.out.broadcast(result, &order, node.shape)
    }

    /// Whether all of a factor is finite once it is rounded to its type.
    fn is_finite(&mut self, values: NodeId) -> NodeId {
        let magnitudes = self.out.unary(Unary::Abs, values);
        let greatest = self.out.reduce(Reduction::Max, magnitudes, 0, Span::Whole);
        let limit = match self.out[values].elem {
            Elem::F16 => 65520.0,
            Elem::Bf16 => f64::from(f32::from_bits(0x7f7f_8000)),
            _ => f64::INFINITY,
        };
        let greatest = self.out.cast(greatest, self.out[values].elem.compute());
        self.out.with_constant(Binary::Lt, greatest, limit)
    }

    /// What the sink reduces, with the axes of the batch, the rows and the columns.
    fn cells(&mut self) -> NodeId {
        let (program, formula) = (self.program, self.formula);
        let (shape, mut built) = (self.shape(&formula.order), HashMap::new());
        for &(laid @ (id, indices), step) in &formula.steps {
            let own = places(&indices, &formula.order);
            let operand = |operand: NodeId| built[&resolved(&program.nodes, (operand, indices))];
            let value = match (step, &program[id].expr) {
                (Step::Scores, _) => self.scores(),
                (Step::Edge, _) if indices.is_empty() => self.edge(id, own),
                (Step::Edge, _) => {
                    let edge = self.edge(id, own);
                    self.out.broadcast(edge, &own, shape)
                }
                (
                    Step::Cell,
                    &Expr::Gather {
                        source,
                        places,
                        indices,
                        outside,
                    },
                ) => {
                    let gather = Expr::Gather {
                        source: self.moved[source.0],
                        places: places.iter().map(|&axis| own[axis]).collect(),
                        indices: indices.into_iter().map(operand).collect(),
                        outside,
                    };
                    self.out.push(gather, program[id].elem, shape)
                }
                (Step::Cell, expr) => self.out.push(expr.map(operand), program[id].elem, shape),
            };
            built.insert(laid, value);
        }
        built[&formula.steps[formula.steps.len() - 1].0]
    }

    /// A value that the cells take, whose axes lie along these of theirs. It is stored first unless it
    /// is cheap, and does not need its place in the batch.
    fn edge(&mut self, id: NodeId, own: PerAxis) -> NodeId {
        let (program, batch) = (self.program, self.formula.order.len().saturating_sub(2));
        let (mut pending, mut nodes, mut arrays) = (vec![(id, own)], 0, Vec::new());
        let mut is_stored = false;
        while let Some((id, places)) = pending.pop().filter(|_| !is_stored) {
            match &program[id].expr {
                Expr::Iota => is_stored = places[0] < batch,
                Expr::Gather { .. } => is_stored = true,
                Expr::Constant(_) | Expr::Input(_) => {}
                expr if expr.is_element_wise() => {
                    let operands = expr.operands().into_iter();
                    pending.extend(
                        operands.map(|operand| resolved(&program.nodes, (operand, places))),
                    );
                }
                _ if arrays.contains(&id) => {}
                _ => arrays.push(id),
            }
            nodes += 1;
            is_stored |= nodes > INLINE_NODES || arrays.len() > 1;
        }
        let value = self.moved[id.0];
        match is_stored {
            true => self
                .out
                .push(Expr::Reshape(value), program[id].elem, program[id].shape),
            false => value,
        }
    }

    fn scores(&mut self) -> NodeId {
        let (
            program,
            Formula {
                source,
                scores,
                order,
                ..
            },
        ) = (self.program, self.formula);
        let (batch, mut built) = (order.len() - 2, HashMap::new());
        for &step @ (id, axes) in &source.steps {
            let (side, elem) = (
                source.sides.iter().position(|&side| side == step),
                program[id].elem,
            );
            let value = match side {
                Some(side) => self
                    .out
                    .push(Expr::Pair(Pair::Line(side)), elem, Shape::Scalar),
                None if axes.is_empty() => self.edge(id, axes),
                None => {
                    let expr = program[id]
                        .expr
                        .map(|operand| built[&resolved(&program.nodes, (operand, axes))]);
                    self.out.push(expr, elem, Shape::Scalar)
                }
            };
            built.insert(step, value);
        }
        let lines = [0, 1].map(|side| {
            let (id, axes) = source.sides[side];
            let place = |&axis: &usize| match scores.1.get(axis) {
                Some(index) => places(&[*index], order)[0].min(batch),
                None => batch + 1,
            };
            let mut extents = self.shape(&order[..batch]).extents();
            extents.extend([self.formula.sides()[side], source.depth()]);
            self.out.broadcast(
                self.moved[id.0],
                &PerAxis::from_iter(axes.iter().map(place)),
                Shape::of(&extents),
            )
        });
        let pair = Pair::Scores {
            op: source.op,
            term: built[&source.steps[source.steps.len() - 1]],
            lines,
        };
        self.out
            .push(Expr::Pair(pair), program[scores.0].elem, self.shape(order))
    }
}
