//! Reads a sum as terms, each a product of factors over shared indices.

use crate::program::build::Builder;
use crate::program::number::Input;
use crate::program::view::PerAxis;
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
    /// Pairs of the result's indices. The term is an exact zero where a pair differs.
    pub equal: Vec<[usize; 2]>,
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

    /// For a node that is zero unless the indices along two axes are equal: those axes, and its
    /// value there.
    fn diagonal(&self, id: NodeId) -> Option<([usize; 2], NodeId)> {
        let Expr::Select(mask, value, zero) = self.out[id].expr else {
            return None;
        };
        let (Expr::Binary(Binary::Eq, a, b), Expr::Constant(zero)) =
            (&self.out[mask].expr, &self.out[zero].expr)
        else {
            return None;
        };
        let ((first, start), (second, other_start)) = (self.position(*a)?, self.position(*b)?);
        let extents = self.out[id].shape.extents();
        let square = first != second && start == other_start && extents[first] == extents[second];
        (square && zero.bits == 0).then_some(([first, second], value))
    }

    /// For a node that counts along one of its axes: that axis, and its first value.
    fn position(&self, id: NodeId) -> Option<(usize, u64)> {
        let Expr::Broadcast(counter, places) = self.out[id].expr else {
            return None;
        };
        let start = match self.out[counter].expr {
            Expr::Iota => 0,
            Expr::Binary(Binary::Add, a, b) => match (&self.out[a].expr, &self.out[b].expr) {
                (Expr::Iota, Expr::Input(Input::Derived(start))) => start.bits,
                _ => return None,
            },
            _ => return None,
        };
        Some((places[0], start))
    }

    /// Reads the sum of all but the first `kept` axes of `terms`.
    pub fn read(&self, terms: NodeId, kept: usize, depth: Depth) -> Option<Reading> {
        let mut reading = Reading {
            terms: Vec::new(),
            written_cost: 0.0,
            found: None,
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
        Some(reading)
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
                computed: !matches!(node.expr, Expr::Load(_) | Expr::Reduce { .. }),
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
                let (axes, value) = self.diagonal(id).expect("nothing else is structured");
                term.unread.push((value, indices));
                term.equate(axes.map(|axis| indices[axis]));
            }
        }
        None
    }
}

impl Term {
    /// Keeps only the elements at which two indices of one extent are equal.
    fn equate(&mut self, pair: [usize; 2]) {
        // The result's indices come first, so the later one is summed if either is.
        let (kept, replaced) = (pair[0].min(pair[1]), pair[0].max(pair[1]));
        if kept == replaced {
            return;
        }
        match self.summed.iter().position(|&index| index == replaced) {
            Some(position) => _ = self.summed.remove(position),
            None => self.equal.push([kept, replaced]),
        }
        let read = self.factors.iter_mut().map(|factor| &mut factor.indices);
        let unread = self.unread.iter_mut().map(|(_, indices)| indices);
        for index in read.chain(unread).flatten() {
            *index = if *index == replaced { kept } else { *index };
        }
    }
}
