//! Programs and statements.

use super::scope::Local;
use super::{Origin, Parser, Result};
use crate::lex::{Kind, Token};
use crate::tree::{Action, NodeId, Op, Statement, Term};
use crate::{Binary, Span};

impl Parser<'_> {
    pub(super) fn program(&mut self) -> Result<()> {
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
            while self.eat(";") {}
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
            _ if self.at_tuple() => self.tuple(),
            _ => {
                let known_operands = self.tree.operands.len();
                let left = self.expression()?;
                match self.peek() {
                    "=" | "+=" | "-=" | ".*=" | "./=" | "*=" | "/=" => {
                        self.assignment(left, known_operands)
                    }
                    _ => {
                        self.close(left, start);
                        self.expect_end(start)
                    }
                }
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
        let mutable = self.eat("mut");
        let name = self.new_name()?;
        self.expect("=")?;
        let value = self.expression()?;
        let next = self.tree.variables.len();
        let (local, action) = match mutable {
            true => (Local::Variable(next, value), Action::Declare(next, value)),
            false => (Local::Value(value), Action::Let(value)),
        };
        self.scope.bind(name.span.of(self.text), local);
        self.tree.variables.extend(mutable.then_some(name));
        self.finish(action, start, start);
        Ok(())
    }

    fn swap(&mut self) -> Result<()> {
        let start = self.advance();
        self.advance();
        let first = self.expression()?;
        self.expect(",")?;
        let second = self.expression()?;
        self.eat(",");
        self.expect(")")?;
        self.make_target(first)?;
        self.make_target(second)?;
        self.finish(Action::Swap(first, second), start, start);
        Ok(())
    }

    /// The rest of an assignment, before which the tree had `known_operands`.
    fn assignment(&mut self, target: NodeId, known_operands: usize) -> Result<()> {
        self.make_target(target)?;
        let start = self.tree[target].whole;
        let span = self.advance();
        let right = self.expression()?;
        let op = match span.of(self.text) {
            "+=" => Some(Op::Binary(Binary::Add)),
            "-=" => Some(Op::Binary(Binary::Sub)),
            ".*=" => Some(Op::Binary(Binary::Mul)),
            "./=" => Some(Op::Binary(Binary::Div)),
            "*=" => Some(Op::ByScalar(Binary::Mul)),
            "/=" => Some(Op::ByScalar(Binary::Div)),
            _ => None,
        };
        let value = match op {
            Some(op) => self.push(op, &[target, right], span, start)?,
            None => {
                if let Op::Operand(operand) = self.tree[target].op {
                    let reads = |id: usize| self.tree.nodes[id].op == Op::Operand(operand);
                    let is_read = (target.0 + 1..=right.0).any(reads);
                    // A loop may make no trip, and would leave a new operand with no value.
                    let certain = self.open_loops.is_empty();
                    let created = operand >= known_operands && !is_read && certain;
                    self.tree.operands[operand].created |= created;
                }
                right
            }
        };
        self.finish(Action::Assign { target, value }, span, start);
        Ok(())
    }

    /// Checks that an expression can be written to.
    fn make_target(&mut self, mut id: NodeId) -> Result<()> {
        loop {
            let node = &mut self.tree.nodes[id.0];
            let span = node.span;
            match node.op {
                Op::Operand(operand) => {
                    self.tree.operands[operand].written = true;
                    return Ok(());
                }
                Op::Variable(_) => return Ok(()),
                Op::View(_) if node.args.len() > 1 => {
                    return self.fail(
                        span,
                        "a target's subscripts must be known before the program runs",
                    );
                }
                Op::Diag => node.op = Op::Diagonal(vec![Term::Literal(0)]),
                Op::View(_) | Op::Diagonal(_) | Op::Transpose | Op::Values => {}
                Op::Local => {
                    let name = span.of(self.text);
                    let message =
                        format!("cannot assign to `{name}`: a `let` is immutable; write `let mut`");
                    return self.fail(span, message);
                }
                _ => return self.fail(span, "only an operand or a view of one can be assigned"),
            }
            id = node.args[0];
        }
    }

    /// Whether the next token opens parentheses that hold a comma of their own.
    fn at_tuple(&self) -> bool {
        let (Kind::Open(close), "(") = (self.kind(), self.peek()) else {
            return false;
        };
        let mut at = self.at + 1;
        while at < close {
            match self.tokens[at].kind {
                Kind::Open(inner) => at = inner,
                _ if self.tokens[at].span.of(self.text) == "," => return true,
                _ => at += 1,
            }
        }
        false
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
