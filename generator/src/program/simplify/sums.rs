//! Regroups sums of products where that is cheaper: chains, diagonals and outer products.

use super::order::Order;
use super::term::{Depth, Factor, Facts, Reader, Reading, Term};
use crate::program::build::Builder;
use crate::program::position::Position;
use crate::program::shape::PerAxis;
use crate::program::shape::places;
use crate::program::window::Window;
use crate::program::{Expr, Node, NodeId, Program, Reduction, Span};
use crate::{Binary, Shape, Unary};

/// A grouping that the text does not leave open must be this many times cheaper to replace it.
/// A smaller gain in multiplications is often lost again to launches and memory.
const WORTHWHILE: f64 = 2.0;

pub(super) fn regroup(program: &Program) -> Program {
    let mut uses = vec![0usize; program.nodes.len()];
    let roots = program.statements.iter().filter_map(|it| it.write());
    let operands = program.nodes.iter().flat_map(|node| node.expr.operands());
    for id in operands.chain(roots.map(|(_, root)| root)) {
        uses[id.0] += 1;
    }
    let (mut facts, mut uses) = (Vec::<Facts>::new(), uses.into_iter());
    Builder::rewrite(program, |out, node| {
        let regrouped = regrouped(out, &facts, &node);
        let id = regrouped.unwrap_or_else(|| out.add(node));
        for new in facts.len()..out.nodes.len() {
            let structured = Reader { out, facts: &facts }.is_structured(NodeId(new));
            facts.push(Facts {
                structured,
                shared: false,
            });
        }
        facts[id.0].shared |= uses.next() > Some(1);
        id
    })
}

/// A way to compute a sum.
struct Candidate {
    reading: Reading,
    cost: f64,
}

/// Builds a cheaper equal of a node, if it is a sum that has one.
fn regrouped(out: &mut Builder, facts: &[Facts], node: &Node) -> Option<NodeId> {
    let Expr::Reduce {
        op: Reduction::Sum,
        terms,
        span: span @ (Span::Whole | Span::Bracketed),
    } = node.expr
    else {
        return None;
    };
    let (reader, rounds) = (Reader { out, facts }, node.elem.is_half());
    let candidate = |depth: Depth| {
        let reading = reader.read(terms, node.shape.rank(), depth)?;
        // A sum of nothing is zero, whatever its factors hold. Integers do not divide exactly.
        let sound = |term: &Term| {
            !term.extents.contains(&0) && (node.elem.is_float() || term.divisors.is_empty())
        };
        if reading.found != Some(depth) || depth > Depth::Chain && !reading.terms.iter().all(sound)
        {
            return None;
        }
        let cost = |term| Some(Order::of(term, rounds)?.cost());
        let cost = reading.terms.iter().map(cost).sum::<Option<f64>>()?;
        Some(Candidate { reading, cost })
    };

    let mut best = candidate(Depth::Chain);
    for depth in [Depth::Structure, Depth::Sums] {
        let Some(next) = candidate(depth) else {
            continue;
        };
        let saved = best
            .as_ref()
            .map_or(0.0, |best| best.reading.written_cost - best.cost);
        // A matrix product takes its factors from memory, where they would have to be dense.
        let dense = depth == Depth::Structure && (best.is_some() || multiplies_matrices(out, node));
        if dense || next.cost * WORTHWHILE <= next.reading.written_cost - saved {
            best = Some(next);
        }
    }

    let mut sum = None;
    for term in &best?.reading.terms {
        let value = build_term(out, term, &Order::of(term, rounds)?, node.shape);
        sum = Some(match (sum, term.negated) {
            (None, false) => value,
            (None, true) => out.unary(Unary::Neg, value),
            (Some(sum), false) => out.binary(Binary::Add, sum, value),
            (Some(sum), true) => out.binary(Binary::Sub, sum, value),
        });
    }
    if let Expr::Reduce {
        span: own @ Span::Whole,
        ..
    } = &mut out.nodes[sum?.0].expr
    {
        *own = span;
    }
    sum
}

/// Whether a sum's two factors each lack an axis of its result.
fn multiplies_matrices(out: &Builder, sum: &Node) -> bool {
    let repeated = |id: NodeId| match &out[id].expr {
        Expr::Broadcast(_, places) => (0..sum.shape.rank()).any(|axis| !places.contains(&axis)),
        _ => false,
    };
    let terms = sum.expr.operands()[0];
    matches!(out[terms].expr, Expr::Binary(Binary::Mul, a, b) if repeated(a) && repeated(b))
}

/// A value, with a different index along each of its axes.
type Indexed = (NodeId, PerAxis);

/// Builds a term, but for its sign, as a value of this shape.
fn build_term(out: &mut Builder, term: &Term, order: &Order<'_>, shape: Shape) -> NodeId {
    let mut needed = vec![false; order.partials.len()];
    needed[order.partials.len() - 1] = true;
    for (at, partial) in order.partials.iter().enumerate().rev() {
        for half in partial.halves.into_iter().flatten() {
            needed[half] |= needed[at];
        }
    }
    let mut built = vec![Indexed::default(); needed.len()];
    for (at, partial) in order
        .partials
        .iter()
        .enumerate()
        .filter(|(at, _)| needed[*at])
    {
        let mut kept: PerAxis = partial.indices.iter().map(|&(index, _)| index).collect();
        // The whole term has the result's order, and any other part that of the text.
        if at + 1 == needed.len() {
            kept.sort();
        }
        let operands = match partial.halves {
            Some(halves) => halves.map(|half| built[half]).to_vec(),
            None => vec![part_of(out, term, term.factors[at])],
        };
        built[at] = (contract(out, term, operands, kept), kept);
    }
    let (mut value, indices) = built[needed.len() - 1];
    let unused = |index: &&usize| {
        term.factors
            .iter()
            .all(|it| !term.indices_of(it).contains(index))
    };
    for &index in term.summed.iter().filter(unused) {
        let repeats = out.size(out[value].elem, term.extents[index] as i128);
        value = out.binary(Binary::Mul, value, repeats);
    }
    for &divisor in &term.divisors {
        value = out.binary(Binary::Div, value, divisor);
    }
    let value = out.broadcast(value, &indices, shape);
    let on_diagonal = |value, &sides| out.where_equal(sides, value, shape);
    term.equal.iter().fold(value, on_diagonal)
}

/// The part of a factor that is left once its term's indices are tied.
fn part_of(out: &mut Builder, term: &Term, factor: Factor) -> Indexed {
    let positions: Vec<_> = factor
        .indices
        .iter()
        .map(|&index| term.position(index))
        .collect();
    let (mut window, indices) = (Window::corner(positions.len()), term.indices_of(&factor));
    let whole = |(position, &index): (&Position, _)| *position == Position::of(index);
    if indices == factor.indices && positions.iter().zip(&indices).all(whole) {
        return (factor.node, indices);
    }
    for index in indices {
        let step =
            |axis: usize| positions[axis].step * usize::from(positions[axis].index == Some(index));
        window = window.with_axis(term.extents[index], step);
    }
    let origin: PerAxis = positions.iter().map(|position| position.start).collect();
    (
        out.window(factor.node, window.starting_at(&origin)),
        indices,
    )
}

/// The product of one or two values, summed over the indices that are not kept.
fn contract(out: &mut Builder, term: &Term, mut operands: Vec<Indexed>, kept: PerAxis) -> NodeId {
    // A matrix comes before a vector, so that `x * A` and `A.t() * x` share a kernel.
    operands.sort_by_key(|(_, indices)| std::cmp::Reverse(indices.len()));
    let mut all = kept;
    for index in operands.iter().flat_map(|&(_, indices)| indices) {
        if !all.contains(&index) {
            all.push(index);
        }
    }
    let shape: Shape = all.iter().map(|&index| term.extents[index]).collect();
    let mut product = None;
    for (value, indices) in operands {
        let places = places(&indices, &all);
        let value = match places.is_empty() {
            true => value,
            false => out.broadcast(value, &places, shape),
        };
        product = Some(product.map_or(value, |left| out.binary(Binary::Mul, left, value)));
    }
    let product = product.expect("there is an operand");
    out.reduce(Reduction::Sum, product, kept.len(), Span::Whole)
}
