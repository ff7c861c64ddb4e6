//! Indices, ranges and steps.

use super::{Origin, Parser, Result};
use crate::lex::Kind;
use crate::tree::{Bound, Op, Pick, Selector, Term};
use crate::{Literal, Magnitude, Name, Span};

impl Parser<'_> {
    /// Takes square brackets.
    pub(super) fn view(&mut self) -> Result<(Op, Span)> {
        let start = self.advance();
        let mut selectors = vec![self.selector()?];
        while self.eat(",") && self.peek() != "]" {
            if selectors.len() == 2 {
                return self.fail(self.span(), "nothing has more than two axes");
            }
            selectors.push(self.selector()?);
        }
        self.expect("]")?;
        Ok((Op::View(selectors), self.since(start)))
    }

    fn selector(&mut self) -> Result<Selector> {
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
            (Origin::Macro, _) => {
                let first = self.at;
                while !self.ends_bound(0) {
                    self.skip_tree();
                }
                terms.push(self.given_index(first)?);
            }
        }
        Ok(terms)
    }

    /// The next token's value, if it is an integer.
    fn integer(&self) -> Option<u64> {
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

    fn index_factor(&mut self, terms: &mut Bound) -> Result<()> {
        let negative = self.eat("-");
        terms.extend(negative.then_some(Term::Literal(0)));
        if self.eat("(") {
            self.index_sum(terms)?;
            self.expect(")")?;
        } else if let Some(integer) = self.integer() {
            self.advance();
            terms.push(Term::Literal(integer));
        } else if self.kind() == Kind::Word {
            let first = self.at;
            self.skip_path()?;
            terms.push(self.given_index(first)?);
        } else {
            return self.expected("an integer");
        }
        terms.extend(negative.then_some(Term::Sub));
        Ok(())
    }

    /// The index that the tokens from position `first` on spell.
    fn given_index(&mut self, first: usize) -> Result<Term> {
        for pair in self.tokens[first - 1..self.at].windows(2) {
            let [before, name] = [pair[0].span, pair[1].span].map(|span| span.of(self.text));
            if self.locals.contains_key(name) && !matches!(before, "." | "::") {
                let message = format!(
                    "`{name}` is computed on the device, and an index must be known before the \
                     program runs"
                );
                return self.fail(pair[1].span, message);
            }
        }
        let span = self.since(self.tokens[first].span);
        let name = span.of(self.text).to_owned();
        let next = self.tree.indices.len();
        let index = match self.origin {
            Origin::Text => *self.indices.entry(name.clone()).or_insert(next),
            Origin::Macro => next,
        };
        if index == next {
            self.tree.indices.push(Name { name, span });
        }
        Ok(Term::Given(index))
    }
}
