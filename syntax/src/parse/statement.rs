//! Programs and statements.

use super::scope::Local;
use super::{Origin, Parser, Result};
use crate::lex::{Kind, Token};
use crate::tree::{Action, NodeId, Statement};
use crate::{Name, Span};

impl Parser<'_> {
    pub(super) fn program(&mut self) -> Result<()> {
        self.definitions()?;
        self.unwrap_program()?;
        self.statements()?;
        if self.tree.statements.is_empty() {
            return self.expected("a statement");
        }
        Ok(())
    }

    /// Takes statements up to the end of the program or of a block.
    pub(super) fn statements(&mut self) -> Result<()> {
        let at_end = |parser: &Self| parser.kind() == Kind::End || parser.peek() == "}";
        loop {
            self.definitions()?;
            if at_end(self) {
                return Ok(());
            }
            if self.control()? {
                continue;
            }
            self.statement()?;
            if !at_end(self) && self.peek() != ";" {
                return self.expected("an operator or `;`");
            }
        }
    }

    /// Drops a `vcl!` and the brackets around the whole program.
    fn unwrap_program(&mut self) -> Result<()> {
        if self.origin == Origin::Text && self.peek() == "vcl" && self.spelling(1) == "!" {
            self.at += 2;
            if self.kind() == Kind::Open(self.tokens.len() - 2) {
                self.drop_brackets();
            }
        }
        if self.peek() == "<" {
            if self.tokens[self.tokens.len() - 2].span.of(self.text) != ">" {
                return self.fail(self.span(), "this `<` is never closed by a `>`");
            }
            self.drop_brackets();
        }
        Ok(())
    }

    /// Drops the next token and the last.
    fn drop_brackets(&mut self) {
        self.advance();
        self.tokens.pop();
        if let Some(Token { kind, span }) = self.tokens.last_mut() {
            *kind = Kind::End;
            span.end = span.start;
        }
    }

    fn statement(&mut self) -> Result<()> {
        let start = self.span();
        match (self.peek(), self.spelling(1)) {
            ("let", _) => self.binding(),
            ("swap", "(") => self.swap(),
            // In text these may also be names, which no other word follows.
            (word @ ("if" | "while" | "return"), _) if self.ahead(1).kind == Kind::Word => {
                let advice = match word {
                    "if" => {
                        "`if` only leaves a loop, as in `if done { break }`; to choose between values, write `select(mask, a, b)`"
                    }
                    "while" => {
                        "there is no `while`: write `for _ in 0..limit { …; if done { break } }`"
                    }
                    _ => "there is no `return`: end the program with an expression",
                };
                self.fail(start, advice)
            }
            _ if self.at_tuple() => self.tuple(),
            _ if self
                .own_call()
                .is_some_and(|open| self.spelling(self.after_tree(open)).is_empty())
                || self.pair_before(&[""]).is_some() =>
            {
                let values = self.values()?;
                self.tree.tuple = values.len() > 1;
                values
                    .into_iter()
                    .for_each(|value| self.close(value, start));
                Ok(())
            }
            _ => {
                let known_operands = self.tree.operands.len();
                let left = self.expression()?;
                if self.at_assignment() {
                    return self.assignment(left, known_operands);
                }
                self.close(left, start);
                self.expect_end(start)
            }
        }
    }

    /// Adds a statement that owns every node since the last one.
    pub(super) fn finish(&mut self, action: Action, span: Span, start: Span) {
        let first = self.tree.statements.last().map_or(0, |last| last.nodes.end);
        self.tree.statements.push(Statement {
            action,
            nodes: first..self.tree.nodes.len(),
            span,
            whole: self.since(start),
        });
    }

    fn binding(&mut self) -> Result<()> {
        let start = self.advance();
        for (name, mutable, value) in self.pattern_and_values()? {
            let next = self.tree.variables.len();
            let (local, action) = match mutable {
                true => (Local::Variable(next, value), Action::Declare(next, value)),
                false => (self.local_for(value), Action::Let(value)),
            };
            self.scope.bind(name.span.of(self.text), local);
            self.tree.variables.extend(mutable.then_some(name));
            self.finish(action, start, start);
        }
        Ok(())
    }

    /// Takes what follows `let`, and gives each name, whether it is `mut`, and its value.
    pub(super) fn pattern_and_values(&mut self) -> Result<Vec<(Name, bool, NodeId)>> {
        let (start, mut names) = (self.span(), Vec::new());
        let is_tuple = self.eat("(");
        while names.is_empty() || is_tuple && self.eat(",") && self.peek() != ")" {
            names.push((self.eat("mut"), self.new_name()?));
        }
        if is_tuple {
            self.expect(")")?;
        }
        let pattern = self.since(start);
        if self.peek() == ":" {
            return self.fail(
                self.span(),
                "a `let` takes the type of its value: convert that with `as`",
            );
        }
        self.expect("=")?;
        let values = self.values()?;
        if values.len() != names.len() {
            let (names, values) = (names.len(), values.len());
            let message =
                format!("the names and the values differ in number: {names} and {values}");
            return self.fail(pattern, message);
        }
        let bound = |((mutable, name), value)| (name, mutable, value);
        Ok(names.into_iter().zip(values).map(bound).collect())
    }

    /// Whether the next token opens parentheses that hold a comma of their own.
    pub(super) fn at_tuple(&self) -> bool {
        self.peek() == "(" && (self.commas(0) > 0 || self.spelling(self.after_tree(0) - 2) == ",")
    }

    fn tuple(&mut self) -> Result<()> {
        let open = self.advance();
        self.tree.tuple = true;
        while !self.eat(")") {
            let start = self.span();
            let value = self.expression()?;
            self.close(value, start);
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        self.expect_end(open)
    }

    fn close(&mut self, value: NodeId, start: Span) {
        self.tree.results += 1;
        self.finish(Action::Close(value), self.tree[value].span, start);
    }

    /// Requires that nothing follows the closing expression at `start`.
    fn expect_end(&self, start: Span) -> Result<()> {
        match self.peek() {
            "" => Ok(()),
            "}" => self.fail(self.since(start), "a loop has no value: assign this"),
            ";" => self.fail(
                self.since(start),
                "this value is not used: assign it, or put it last with no `;` to return it",
            ),
            _ if self.tree.tuple => self.expected("the end after a tuple of results"),
            _ => self.expected("an operator"),
        }
    }
}
