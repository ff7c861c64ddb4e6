//! Reads a sink as a formula over pairs of lines, if the pair templates can take it.

use std::collections::HashMap;

use crate::program::laid::{Laid, resolved};
use crate::program::shape::PerAxis;
use crate::program::{Expr, NodeId, Reduction, Span};
use crate::{Binary, Program, Unary};

/// These keep a formula's kernel within the limits on operations and arguments.
const MAX_STEPS: usize = 48;
const MAX_EDGES: usize = 8;

/// Among indices that are this long, the last is chosen, so that sinks agree on their rows and columns.
const LONG: usize = 64;

/// Element-wise work on the two sides of a reduction over one index, which is the last.
pub(super) struct Source {
    pub op: Reduction,
    /// Every step comes after its operands, and the last is the term.
    pub steps: Vec<Laid>,
    pub sides: [Laid; 2],
    /// The extent of each index.
    pub extents: PerAxis,
}

/// One value of a formula.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// The source.
    Scores,
    /// It is computed for each cell, from earlier steps.
    Cell,
    /// It is in memory, or lacks the rows or the columns.
    Edge,
}

/// A sink's terms, whose indices are the axes of those terms.
pub(super) struct Formula {
    pub extents: PerAxis,
    /// The indices of the cells: those of the batch, the rows and the columns.
    pub order: PerAxis,
    /// Every step comes after its operands, and the last is what is reduced.
    pub steps: Vec<(Laid, Step)>,
    pub source: Source,
    /// Where the source lies. Its sides are those of the rows and of the columns, in that order.
    pub scores: Laid,
    pub second: Option<Second>,
}

/// The product that a formula's cells are the weights of.
pub(super) struct Second {
    pub values: Laid,
    /// The index that the values have and the cells lack.
    pub across: usize,
    /// The sum of each row's weights, if the product is to be divided by it.
    pub divisor: Option<Laid>,
}

/// The operands that are computed at the same places as a value.
fn inline_operands(program: &Program, (id, places): Laid) -> Vec<Laid> {
    let operands = match program[id].expr {
        Expr::Gather { indices, .. } => indices.to_vec(),
        ref expr => expr.operands(),
    };
    let laid = |operand| resolved(&program.nodes, (operand, places));
    operands.into_iter().map(laid).collect()
}

/// A value and all that `opens` lets it be computed from, each after its operands.
fn steps_of(program: &Program, root: Laid, opens: impl Fn(Laid) -> bool) -> Option<Vec<Laid>> {
    let (mut steps, mut next) = (vec![root], 0);
    while let Some(&step) = steps.get(next) {
        next += 1;
        for operand in opens(step)
            .then(|| inline_operands(program, step))
            .into_iter()
            .flatten()
        {
            if !steps.contains(&operand) {
                steps.push(operand);
            }
        }
        if steps.len() > MAX_STEPS {
            return None;
        }
    }
    steps.sort_by_key(|&(id, _)| id);
    Some(steps)
}

/// A reduction of whole axes, and its terms along their own.
fn reduction(program: &Program, id: NodeId) -> Option<(Reduction, Laid, PerAxis)> {
    match program[id].expr {
        Expr::Reduce { op, terms, span } if !matches!(span, Span::Segment(_)) => {
            let extents = program[terms].shape.extents();
            let terms = resolved(&program.nodes, (terms, (0..extents.len()).collect()));
            Some((op, terms, extents))
        }
        _ => None,
    }
}

impl Source {
    /// Reads a node as a reduction of a formula of two values, each with an index that the other lacks.
    pub fn of(program: &Program, id: NodeId) -> Option<Self> {
        let (op, term, extents) = reduction(program, id)?;
        let (rank, depth) = (extents.len(), program[id].shape.rank());
        let opens = |(id, places): Laid| places.len() == rank && program[id].expr.is_element_wise();
        let steps = steps_of(program, term, opens)?;
        let sides = steps
            .iter()
            .filter(|&&step| !opens(step) && !step.1.is_empty());
        let sides: [Laid; 2] = Vec::from_iter(sides.copied()).try_into().ok()?;
        let has_own = |side: usize| {
            sides[side]
                .1
                .iter()
                .any(|it| !sides[1 - side].1.contains(it))
        };
        let [left, right] = sides.map(|(id, _)| program[id].elem.compute());
        let fits = matches!(op, Reduction::Sum | Reduction::Min | Reduction::Max)
            && rank == depth + 1
            && left == right
            && left.bytes() >= 4
            && (0..2).all(|side| has_own(side) && sides[side].1.contains(&depth));
        fits.then_some(Self {
            op,
            steps,
            sides,
            extents,
        })
    }

    pub fn depth(&self) -> usize {
        self.extents[self.extents.len() - 1]
    }

    /// Whether it is a matrix product.
    pub fn is_product(&self, program: &Program) -> bool {
        let term = &program[self.steps[self.steps.len() - 1].0].expr;
        self.op == Reduction::Sum
            && self.steps.len() == 3
            && matches!(term, Expr::Binary(Binary::Mul, ..))
    }
}

/// Splits a softmax along an index into its exponentials and their sums. Those are at most 1, so a
/// product may take them first without overflowing.
fn softmax(program: &Program, weights: Laid, index: usize) -> Option<[Laid; 2]> {
    let operands = |laid: Laid, wanted: Binary| match program[laid.0].expr {
        Expr::Binary(op, ..) if op == wanted => {
            <[Laid; 2]>::try_from(inline_operands(program, laid)).ok()
        }
        _ => None,
    };
    let reduces = |(id, mut places): Laid, wanted: Reduction, value: Laid| {
        reduction(program, id).is_some_and(|(op, (terms, own), extents)| {
            if op != wanted || extents.len() != places.len() + 1 || places.contains(&index) {
                return false;
            }
            places.push(index);
            (terms, own.iter().map(|&axis| places[axis]).collect()) == value
        })
    };
    let [terms, sums] = operands(weights, Binary::Div)?;
    let Expr::Unary(Unary::Exp, _) = program[terms.0].expr else {
        return None;
    };
    let [scores, greatest] = operands(inline_operands(program, terms)[0], Binary::Sub)?;
    (reduces(sums, Reduction::Sum, terms) && reduces(greatest, Reduction::Max, scores))
        .then_some([terms, sums])
}

impl Formula {
    pub fn of(program: &Program, is_wide: &[bool], sink: NodeId) -> Option<Self> {
        let (op, mut root, extents) = reduction(program, sink)?;
        let (kept, mut second) = (program[sink].shape.rank(), None);
        if let (Reduction::Sum, Expr::Binary(Binary::Mul, ..)) = (op, &program[root.0].expr) {
            let mut factors = inline_operands(program, root);
            factors.sort_by_key(|&(id, _)| is_wide[id.0]);
            let (values, weights) = (factors[0], factors[1]);
            let own = values.1.iter().filter(|it| !weights.1.contains(it));
            if let Some(&across) = own.max_by_key(|&&index| extents[index]) {
                let fits = across < kept && extents.len() == kept + 1 && values.1.contains(&kept);
                if !fits || is_wide[values.0.0] || !program[sink].elem.is_float() {
                    return None;
                }
                let split = softmax(program, weights, kept);
                root = split.map_or(weights, |[terms, _]| terms);
                second = Some(Second {
                    values,
                    across,
                    divisor: split.map(|[_, sums]| sums),
                });
            }
        }

        let opens = |id: NodeId| match program[id].expr {
            Expr::Gather { source, .. } => !is_wide[source.0],
            ref expr => expr.is_element_wise(),
        };
        let wide = steps_of(program, root, |(id, _)| is_wide[id.0] && opens(id))?;
        let sources = wide
            .into_iter()
            .filter(|&(id, _)| is_wide[id.0] && !opens(id));
        let [scores] = Vec::from_iter(sources).try_into().ok()?;
        let mut source = Source::of(program, scores.0)?;
        if source.sides.iter().any(|&(id, _)| is_wide[id.0]) {
            return None;
        }

        // The indices that each side alone has.
        let mut sides = HashMap::new();
        for (side, (_, axes)) in source.sides.iter().enumerate() {
            let own = axes
                .iter()
                .filter(|it| !source.sides[1 - side].1.contains(it));
            sides.extend(own.map(|&axis| (scores.1[axis], side)));
        }
        let longest = |wanted: &dyn Fn(usize, usize) -> bool| {
            let indices = (0..extents.len())
                .filter(|it| sides.get(it).is_some_and(|&side| wanted(*it, side)));
            indices.max_by_key(|&index| extents[index].min(LONG))
        };
        let col = longest(&|index, _| index >= kept)?;
        let is_of_values = |index| {
            second
                .as_ref()
                .is_some_and(|it| it.values.1.contains(&index))
        };
        let row = longest(&|index, side| side != sides[&col] && !is_of_values(index))?;
        source.sides.rotate_left(sides[&row]);
        let is_across = |index: usize| second.as_ref().is_some_and(|it| it.across == index);
        let batch = (0..extents.len()).filter(|&it| it != row && it != col && !is_across(it));
        let order = batch.chain([row, col]).collect();

        let is_cell =
            |(id, places): Laid| opens(id) && places.contains(&row) && places.contains(&col);
        let step = |laid: Laid| match laid {
            _ if laid == scores => (laid, Step::Scores),
            _ if is_cell(laid) => (laid, Step::Cell),
            _ => (laid, Step::Edge),
        };
        let steps = Vec::from_iter(steps_of(program, root, is_cell)?.into_iter().map(step));
        // Cells that are stored on the way are left to the panels.
        let is_stored = |&((id, places), step): &(Laid, Step)| {
            step == Step::Edge
                && places.contains(&row)
                && places.contains(&col)
                && !matches!(program[id].expr, Expr::Load(_))
        };
        if steps.iter().any(is_stored) {
            return None;
        }
        let takes_array = |&&((id, _), step): &&(Laid, Step)| match program[id].expr {
            Expr::Constant(_) | Expr::Input(_) | Expr::Iota => false,
            Expr::Gather { .. } => true,
            _ => step == Step::Edge,
        };
        (steps.iter().filter(takes_array).count() <= MAX_EDGES).then_some(Self {
            extents,
            order,
            steps,
            source,
            scores,
            second,
        })
    }

    /// The number of rows and of columns.
    pub fn sides(&self) -> [usize; 2] {
        [2, 1].map(|back| self.extents[self.order[self.order.len() - back]])
    }
}
