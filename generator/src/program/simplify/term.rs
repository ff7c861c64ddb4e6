//! Reads a sum as terms, each a product of factors over shared indices.

use std::collections::BTreeMap;

use crate::program::build::Builder;
use crate::program::position::Position;
use crate::program::shape::PerAxis;
use crate::program::{Expr, NodeId, Reduction, Span};
use crate::{Binary, Unary};

/// The most terms that a sum is distributed over.
const MAX_TERMS: usize = 16;

/// A value, with the index along each of its axes.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub node: NodeId,
    pub indices: PerAxis,
    /// Whether it is element-wise work, which a matrix product would have to store first.
    pub computed: bool,
}

/// A product of factors, summed over all but the first few indices.
#[derive(Clone, Default)]
pub(super) struct Term {
    /// One for each index.
    pub extents: Vec<usize>,
    /// The indices that are summed.
    pub summed: Vec<usize>,
    /// In the order of the text.
    pub factors: Vec<Factor>,
    /// Scalars that divide the sum.
    pub divisors: Vec<NodeId>,
    pub negated: bool,
    /// Pairs of positions along the result's indices. The term is an exact zero where one differs.
    pub equal: Vec<[Position; 2]>,
    /// The indices that a diagonal has tied to another, or to a constant.
    tied: BTreeMap<usize, Position>,
    /// What has not been read yet, the next last.
    unread: Vec<(NodeId, PerAxis)>,
}

/// How far to look into a sum's factors. Each takes in what the one before does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    /// The rest of its chain of products.
    Chain,
    /// Diagonal matrices and outer products.
    Structure,
    /// Other sums that nothing else uses.
    Sums,
}

/// A sum as terms, and what reading it took apart.
pub(super) struct Reading {
    pub terms: Vec<Term>,
    /// The multiplications in the sums that were read, as they are written.
    pub written_cost: f64,
    /// The greatest depth at which something was found.
    pub found: Option<Depth>,
    /// Whether a diagonal covers only part of the sum, which terms cannot say.
    is_partial: bool,
}

/// What is known of each node that has been built.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// Whether it is a diagonal matrix or an outer product, or a scaling or sum of one.
    pub structured: bool,
    /// Whether several nodes or statements use it.
    pub shared: bool,
}

pub(super) struct Reader<'a> {
    pub out: &'a Builder,
    pub facts: &'a [Facts],
}

impl Reader<'_> {
    /// Whether a node is [`Facts::structured`], given the facts of its operands.
    pub fn is_structured(&self, id: NodeId) -> bool {
        let structured = |id: NodeId| self.facts[id.0].structured;
        let repeats = |id: NodeId| self.varying(id) < self.out[id].shape.rank();
        let scalar = |id: NodeId| self.varying(id) == 0;
        match self.out[id].expr {
            Expr::Broadcast(a, _) | Expr::Unary(Unary::Neg, a) => structured(a),
            Expr::Binary(Binary::Add | Binary::Sub, a, b) => structured(a) || structured(b),
            Expr::Binary(Binary::Div, a, b) => structured(a) && self.out[b].shape.rank() == 0,
            Expr::Binary(Binary::Mul, a, b) => {
                let thin = |id| structured(id) || scalar(id) || repeats(id);
                thin(a) && thin(b) && (structured(a) || structured(b) || !scalar(a) && !scalar(b))
            }
            Expr::Select(..) => self.diagonal(id).is_some(),
            _ => false,
        }
    }

    /// The number of axes along which a node is not just repeated.
    fn varying(&self, id: NodeId) -> usize {
        match &self.out[id].expr {
            Expr::Broadcast(_, places) => places.len(),
            _ => self.out[id].shape.rank(),
        }
    }

    /// For a node that is zero unless two positions are equal: those, and its value there.
    fn diagonal(&self, id: NodeId) -> Option<([Position; 2], NodeId)> {
        let Expr::Select(mask, value, zero) = self.out[id].expr else {
            return None;
        };
        let (&Expr::Binary(Binary::Eq, a, b), Expr::Constant(zero)) =
            (&self.out[mask].expr, &self.out[zero].expr)
        else {
            return None;
        };
        let sides = [self.out.as_position(a)?, self.out.as_position(b)?];
        (sides[0].index != sides[1].index && zero.bits == 0).then_some((sides, value))
    }

    /// Reads the sum of all but the first `kept` axes of `terms`.
    pub fn read(&self, terms: NodeId, kept: usize, depth: Depth) -> Option<Reading> {
        let mut reading = Reading {
            terms: Vec::new(),
            written_cost: 0.0,
            found: None,
            is_partial: false,
        };
        let mut first = Term {
            extents: self.out[terms].shape.extents()[..kept].to_vec(),
            ..Term::default()
        };
        self.open(&mut first, &mut reading, terms, (0..kept).collect());
        let mut unfinished = vec![first];
        while let Some(mut term) = unfinished.pop() {
            while let Some((id, indices)) = term.unread.pop() {
                unfinished.extend(self.take(&mut term, &mut reading, id, indices, depth));
                if reading.terms.len() + unfinished.len() >= MAX_TERMS {
                    return None;
                }
            }
            reading.terms.push(term);
        }
        (!reading.is_partial).then_some(reading)
    }

    /// Takes in a sum whose result has these indices.
    fn open(&self, term: &mut Term, reading: &mut Reading, terms: NodeId, mut indices: PerAxis) {
        let shape = self.out[terms].shape;
        let summed = indices.len()..shape.rank();
        for &extent in &shape.extents()[summed.clone()] {
            indices.push(term.extents.len());
            term.summed.push(term.extents.len());
            term.extents.push(extent);
        }
        if reading.terms.is_empty() {
            reading.written_cost += shape.extents().iter().map(|&n| n as f64).product::<f64>();
        }
        match self.out[terms].expr {
            Expr::Binary(Binary::Mul, a, b) => {
                // An outer product that is summed has a factor that lacks a summed axis, and a
                // product of a repeated vector has an axis that both lack.
                let lacks = |id: NodeId, axis: usize| matches!(&self.out[id].expr, Expr::Broadcast(_, places) if !places.contains(&axis));
                let idle = |axis: usize| match summed.contains(&axis) {
                    true => lacks(a, axis) || lacks(b, axis),
                    false => lacks(a, axis) && lacks(b, axis),
                };
                if self.facts[terms.0].structured && (0..shape.rank()).any(idle) {
                    reading.found = reading.found.max(Some(Depth::Structure));
                }
                term.unread.extend([(b, indices), (a, indices)]);
            }
            _ => term.unread.push((terms, indices)),
        }
    }

    /// Reads one node into a term. A sum of two gives a second term.
    fn take(
        &self,
        term: &mut Term,
        reading: &mut Reading,
        id: NodeId,
        mut indices: PerAxis,
        depth: Depth,
    ) -> Option<Term> {
        let (node, facts) = (&self.out[id], self.facts[id.0]);
        indices.truncate(node.shape.rank());
        let found = match node.expr {
            Expr::Broadcast(source, places) => {
                let indices = places.iter().map(|&place| indices[place]).collect();
                term.unread.push((source, indices));
                return None;
            }
            Expr::Reduce {
                op: Reduction::Sum,
                span,
                ..
            } => match span {
                Span::Chained => Some(Depth::Chain),
                Span::Whole if !facts.shared && !indices.is_empty() => Some(Depth::Sums),
                _ => None,
            },
            _ => facts.structured.then_some(Depth::Structure),
        };
        let Some(found) = found.filter(|&found| found <= depth) else {
            term.factors.push(Factor {
                node: id,
                indices,
                computed: !matches!(
                    node.expr,
                    Expr::Load(_) | Expr::Reduce { .. } | Expr::Sparse(..)
                ),
            });
            return None;
        };
        reading.found = reading.found.max(Some(found));
        match node.expr {
            Expr::Reduce { terms, .. } => self.open(term, reading, terms, indices),
            Expr::Unary(_, a) => {
                term.negated ^= true;
                term.unread.push((a, indices));
            }
            Expr::Binary(Binary::Mul, a, b) => term.unread.extend([(b, indices), (a, indices)]),
            Expr::Binary(Binary::Div, a, b) => {
                term.divisors.push(b);
                term.unread.push((a, indices));
            }
            Expr::Binary(op, a, b) => {
                let mut second = term.clone();
                second.negated ^= op == Binary::Sub;
                second.unread.push((b, indices));
                term.unread.push((a, indices));
                return Some(second);
            }
            _ => {
                let (sides, value) = self.diagonal(id).expect("nothing else is structured");
                term.unread.push((value, indices));
                let sides = sides.map(|side| match side.index {
                    Some(axis) => side.at(term.position(indices[axis])),
                    None => side,
                });
                reading.is_partial |= !term.equate(sides);
            }
        }
        None
    }
}

impl Term {
    /// The value of an index, in terms of one that is not tied.
    pub fn position(&self, index: usize) -> Position {
        let mut position = Position::of(index);
        while let Some(&tied) = position.index.and_then(|index| self.tied.get(&index)) {
            position = position.at(tied);
        }
        position
    }

    /// The indices that are left of a factor's, each once.
    pub fn indices_of(&self, factor: &Factor) -> PerAxis {
        let mut indices = PerAxis::new();
        for index in factor
            .indices
            .iter()
            .filter_map(|&index| self.position(index).index)
        {
            if !indices.contains(&index) {
                indices.push(index);
            }
        }
        indices
    }

    /// Keeps only the elements at which two positions are equal, and says whether it could.
    fn equate(&mut self, mut sides: [Position; 2]) -> bool {
        if sides[0] == sides[1] {
            return true;
        }
        // The result's indices come first, so the later one is summed if either is.
        sides.sort_by_key(|side| side.index);
        let is_summed = |side: &Position| side.index.is_some_and(|it| self.summed.contains(&it));
        let masks = !sides.iter().any(is_summed);
        let mut ways = [sides, [sides[1], sides[0]]].into_iter();
        let tie = ways.find_map(|[other, own]| {
            // Each value of the other side must be one of this index's own.
            let index = own
                .index
                .filter(|_| own.step == 1 && own.index != other.index)?;
            let start = other.start.checked_sub(own.start)?;
            let steps = other
                .index
                .map_or(0, |other| self.extents[other].saturating_sub(1));
            let covers = start + other.step * steps < self.extents[index];
            (covers && (masks || is_summed(&own))).then_some((index, Position { start, ..other }))
        });
        self.equal.extend(masks.then_some(sides));
        self.summed
            .retain(|&summed| tie.is_none_or(|(index, _)| index != summed));
        self.tied.extend(tie);
        masks || tie.is_some()
    }
}
