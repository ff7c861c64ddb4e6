//! Indices, ranges and steps.

use super::scope::Local;
use super::{Origin, Parser, Result};
use crate::lex::Kind;
use crate::tree::{Bound, Interval, NodeId, Op, Pick, Selector, Term};
use crate::{Literal, MAX_RANK, Magnitude, Name};

impl Parser<'_> {
    /// Takes square brackets after a value.
    pub(super) fn view(&mut self, value: NodeId) -> Result<NodeId> {
        let open = self.advance();
        let (mut selectors, mut args) = (Vec::new(), vec![value]);
        while selectors.is_empty() || self.eat(",") && self.peek() != "]" {
            if selectors.len() == MAX_RANK {
                return self.fail(
                    self.span(),
                    format!("nothing has more than {MAX_RANK} axes"),
                );
            }
            let selector = self.with_range_end("", Self::selector)?;
            if let Pick::Computed(subscript) = selector.pick {
                args.push(subscript);
            }
            selectors.push(selector);
        }
        self.expect("]")?;
        self.push(
            Op::View(selectors),
            &args,
            self.since(open),
            self.tree[value].whole,
        )
    }

    /// Reads something that ends at `end`, a token that would else continue it.
    pub(super) fn with_range_end<T>(
        &mut self,
        end: &'static str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.range_end, end);
        let outcome = read(self);
        self.range_end = outer;
        outcome
    }

    /// A range with both ends, which are known before the program runs.
    pub(super) fn interval(&mut self) -> Result<Interval> {
        let start = self.bound()?;
        let inclusive = self.range_dots()?;
        Ok(Interval {
            start,
            end: self.bound()?,
            inclusive,
        })
    }

    /// Takes `..` or `..=`, and says whether it was the second.
    pub(super) fn range_dots(&mut self) -> Result<bool> {
        if self.eat("..=") {
            return Ok(true);
        }
        self.expect("..").map(|()| false)
    }

    fn selector(&mut self) -> Result<Selector> {
        let len = self.bound_len(0);
        if self.spelling(len) == "]" && self.is_mask(len) {
            let pick = Pick::Computed(self.mask_subscript()?);
            return Ok(Selector { pick, step: None });
        } else if self.is_computed(len) && !matches!(self.spelling(len), ".." | "..=") {
            let pick = Pick::Computed(self.subscript()?);
            return Ok(Selector { pick, step: None });
        }
        let start = self.optional_bound()?;
        let pick = if self.eat("..") {
            Pick::Range {
                start,
                end: self.optional_bound()?,
                inclusive: false,
            }
        } else if self.eat("..=") {
            Pick::Range {
                start,
                end: Some(self.bound()?),
                inclusive: true,
            }
        } else {
            match start.as_deref() {
                None => return self.expected("an index or a range"),
                Some(&[Term::Given(index)]) => Pick::Given(index),
                Some(terms) => Pick::At(terms.to_vec()),
            }
        };
        if self.peek() == ";" && matches!(pick, Pick::At(_)) {
            return self.fail(self.span(), "only a range takes a step");
        }
        let step = self.eat(";").then(|| self.bound()).transpose()?;
        Ok(Selector { pick, step })
    }

    fn ends_bound(&self, distance: usize) -> bool {
        matches!(self.ahead(distance).kind, Kind::Close | Kind::End)
            || matches!(self.spelling(distance), "," | ";" | ".." | "..=")
            || self.spelling(distance) == self.range_end
    }

    /// How many tokens after the next one the bound that starts at `distance` ends.
    pub(super) fn bound_len(&self, mut distance: usize) -> usize {
        while !self.ends_bound(distance) {
            distance = self.after_tree(distance);
        }
        distance
    }

    fn optional_bound(&mut self) -> Result<Option<Bound>> {
        (!self.ends_bound(0)).then(|| self.bound()).transpose()
    }

    /// An integer that is known before the program runs.
    pub(super) fn bound(&mut self) -> Result<Bound> {
        if self.ends_bound(0) {
            return self.expected("an integer");
        }
        let mut terms = Vec::new();
        match (self.origin, self.integer()) {
            (Origin::Text, _) => self.index_sum(&mut terms)?,
            (Origin::Macro, Some(integer)) if self.ends_bound(1) => {
                self.advance();
                terms.push(Term::Literal(integer));
            }
            (Origin::Macro, _) if self.is_computed(self.bound_len(0)) => {
                self.index_sum(&mut terms)?
            }
            (Origin::Macro, _) => {
                let first = self.at;
                self.at += self.bound_len(0);
                terms.push(Term::Given(self.given_index(first)?));
            }
        }
        Ok(terms)
    }

    /// The next token's value, if it is an integer.
    pub(super) fn integer(&self) -> Option<u64> {
        if self.kind() != Kind::Number {
            return None;
        }
        match Literal::parse(self.peek()).ok()?.magnitude {
            Magnitude::Integer(integer) => Some(integer),
            Magnitude::Float(..) => None,
        }
    }

    fn index_sum(&mut self, terms: &mut Bound) -> Result<()> {
        self.index_product(terms)?;
        loop {
            let op = match self.peek() {
                "+" => Term::Add,
                "-" => Term::Sub,
                _ => return Ok(()),
            };
            self.advance();
            self.index_product(terms)?;
            terms.push(op);
        }
    }

    fn index_product(&mut self, terms: &mut Bound) -> Result<()> {
        self.index_factor(terms)?;
        loop {
            let op = match self.peek() {
                "*" => Term::Mul,
                "/" => Term::Div,
                "%" => Term::Rem,
                _ => return Ok(()),
            };
            self.advance();
            self.index_factor(terms)?;
            terms.push(op);
        }
    }

    /// The number of tokens before the next operator of a bound.
    fn factor_len(&self) -> usize {
        let mut len = 0;
        while !self.ends_bound(len) && !matches!(self.spelling(len), "+" | "-" | "*" | "/" | "%") {
            len = self.after_tree(len);
        }
        len
    }

    fn index_factor(&mut self, terms: &mut Bound) -> Result<()> {
        let negative = self.eat("-");
        terms.extend(negative.then_some(Term::Literal(0)));
        let len = self.factor_len();
        if let Some(Local::Counter(number)) = self.scope.get(self.peek()) {
            self.advance();
            self.tree.loops[number].resizes = true;
            terms.push(Term::Counter(number));
        } else if let Some(integer) = self.integer() {
            self.advance();
            terms.push(Term::Literal(integer));
        } else if self.origin == Origin::Macro && len > 0 && !self.is_computed(len) {
            self.at += len;
            terms.push(Term::Given(self.given_index(self.at - len)?));
        } else if self.eat("(") {
            self.with_range_end("", |parser| parser.nested(|parser| parser.index_sum(terms)))?;
            self.expect(")")?;
        } else if self.kind() == Kind::Word {
            let first = self.at;
            self.skip_path()?;
            terms.push(Term::Given(self.given_index(first)?));
        } else {
            return self.expected("an integer");
        }
        terms.extend(negative.then_some(Term::Sub));
        Ok(())
    }

    /// The index that the tokens from position `first` on spell.
    pub(super) fn given_index(&mut self, first: usize) -> Result<usize> {
        if let Some(span) = self.computed_name(first..self.at) {
            let message = format!(
                "`{}` is computed on the device, and a range, a step or a length must be known \
                 before the program runs",
                span.of(self.text)
            );
            return self.fail(span, message);
        }
        let span = self.since(self.tokens[first].span);
        self.index_spans.push(span);
        let name = span.of(self.text).to_owned();
        let next = self.tree.indices.len();
        let index = *self.indices.entry(self.mention(span)).or_insert(next);
        if index == next {
            self.tree.indices.push(Name { name, span });
        }
        Ok(index)
    }
}
