//! Index notation: `|i, j in 0..n| element`.

use super::scope::Local;
use super::{MAX_NESTED, Parser, Result};
use crate::lex::Kind;
use crate::tree::{Domain, NodeId, Op, Parameter};
use crate::{Binary, MAX_RANK};

impl Parser<'_> {
    pub(super) fn closure(&mut self) -> Result<NodeId> {
        let before = |back: usize| self.tokens[self.at.saturating_sub(back)].span.of(self.text);
        let is_reduced = before(1) == "(" && matches!(before(2), "sum" | "min" | "max");
        let open = self.advance();
        if self.open_closures == MAX_NESTED {
            let message = format!("closures are nested deeper than the limit of {MAX_NESTED}");
            return self.fail(open, message);
        }
        self.open_closures += 1;
        let mut parameters = Vec::<Parameter>::new();
        while parameters.is_empty() || self.eat(",") {
            let parameter =
                self.with_range_end("|", |it| it.parameter(is_reduced && parameters.is_empty()))?;
            let name = &parameter.name;
            if parameters.iter().any(|known| known.name.name == name.name) {
                return self.fail(name.span, format!("`{}` is bound twice", name.name));
            } else if parameters.len() == MAX_RANK {
                return self.fail(name.span, format!("nothing has more than {MAX_RANK} axes"));
            }
            parameters.push(parameter);
        }
        self.expect("|")?;
        let (head, outer) = (self.since(open), self.scope.enter());
        let (first, mut ends) = (self.tree.parameters.len(), Vec::new());
        for parameter in parameters {
            let local = Local::Parameter(self.tree.parameters.len());
            self.scope.bind(parameter.name.span.of(self.text), local);
            if let Domain::Segment(own) = parameter.domain {
                ends.extend(own);
            }
            self.tree.parameters.push(parameter);
        }
        let op = Op::Closure(first..self.tree.parameters.len());
        let element = self.expression()?;
        self.scope.leave(outer);
        self.open_closures -= 1;
        self.push(op, &[&[element], &ends[..]].concat(), head, open)
    }

    /// A range over a loop's counter is a segment where it can be, which needs no unrolling.
    fn parameter(&mut self, is_reduced: bool) -> Result<Parameter> {
        let name = self.new_name()?;
        let domain = if !self.eat("in") {
            Domain::Inferred
        } else {
            let len = self.range_len();
            let is_segment =
                is_reduced && self.spelling(len) == "|" && self.stands_alone(&name.name)
                    || !self.counts_only(len);
            match self.is_computed(len) && is_segment {
                true => self.segment()?,
                false => Domain::Fixed(self.interval()?),
            }
        };
        Ok(Parameter { name, domain })
    }

    /// Whether a bound index is a whole subscript in its closure, which gives a segment its extent.
    fn stands_alone(&self, name: &str) -> bool {
        let mut end = 0;
        while !matches!(self.ahead(end).kind, Kind::Close | Kind::End) {
            end = self.after_tree(end);
        }
        let is_alone = |at| {
            matches!(
                [at - 1, at + 1].map(|it| self.spelling(it)),
                ["[" | ",", "]" | ","]
            )
        };
        (1..end).any(|at| self.spelling(at) == name && is_alone(at))
    }

    /// The number of tokens in the range that comes next.
    fn range_len(&self) -> usize {
        let start = self.bound_len(0);
        match self.spelling(start) {
            ".." | "..=" => self.bound_len(start + 1),
            _ => start,
        }
    }

    fn segment(&mut self) -> Result<Domain> {
        let start = self.subscript()?;
        let inclusive = self.range_dots()?;
        let mut end = self.subscript()?;
        if inclusive {
            let (one, whole) = (self.index_literal(1)?, self.tree[end].whole);
            end = self.push(Op::Binary(Binary::Add), &[end, one], whole, whole)?;
        }
        Ok(Domain::Segment([start, end]))
    }
}
