//! Calls of functions.

use super::{Parser, Result};
use crate::function::{self, Function};
use crate::tree::{NodeId, Op, Over, Pick, Selector};
use crate::{Span, abbreviate};

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<NodeId> {
        let span = self.advance();
        let Some(function) = function::find(span.of(self.text)) else {
            return self.unknown_function(span);
        };
        self.advance();
        let (mut args, outer) = (Vec::new(), std::mem::take(&mut self.range_end));
        match function {
            Function::Plain(..) | Function::Extreme(..) => self.arguments(&mut args)?,
            Function::Iota => {}
            Function::Diag | Function::Row | Function::Column => args.push(self.expression()?),
        }
        let node = self.end_call(function, &args, span);
        self.range_end = outer;
        node
    }

    /// Takes the rest of a call whose values have been read.
    fn end_call(&mut self, function: Function, args: &[NodeId], span: Span) -> Result<NodeId> {
        let op = match function {
            Function::Plain(..) | Function::Extreme(..) => {
                self.check_arity(function, args.len(), span)?
            }
            Function::Iota => Op::Iota(self.bound()?),
            Function::Diag | Function::Row | Function::Column => self.line_of_matrix(&function)?,
        };
        self.eat(",");
        self.expect(")")?;
        self.push(op, args, span, span)
    }

    fn arguments(&mut self, args: &mut Vec<NodeId>) -> Result<()> {
        while self.peek() != ")" {
            args.push(self.expression()?);
            if self.peek() != ")" && !self.eat(",") {
                return self.expected("an operator, `,` or `)`");
            }
        }
        Ok(())
    }

    fn check_arity(&self, function: Function, given: usize, span: Span) -> Result<Op> {
        let takes = match (function, given) {
            (Function::Plain(op, arity), _) if arity == given => return Ok(op),
            (Function::Extreme(reducer, _), 1) => return Ok(Op::Reduce(reducer, Over::Whole)),
            (Function::Extreme(_, op), 2) => return Ok(Op::Binary(op)),
            (Function::Plain(_, 1), _) => "1 argument".into(),
            (Function::Plain(_, arity), _) => format!("{arity} arguments"),
            _ => "1 or 2 arguments".into(),
        };
        let name = span.of(self.text);
        self.fail(span, format!("`{name}` takes {takes}, not {given}"))
    }

    /// What follows the first argument of `diag`, `row` or `column`.
    fn line_of_matrix(&mut self, function: &Function) -> Result<Op> {
        if matches!(function, Function::Diag) && (self.peek() != "," || self.spelling(1) == ")") {
            return Ok(Op::Diag);
        }
        self.expect(",")?;
        let index = self.bound()?;
        let all = Pick::Range {
            start: None,
            end: None,
            inclusive: false,
        };
        let picks = match function {
            Function::Row => [Pick::At(index), all],
            Function::Column => [all, Pick::At(index)],
            _ => return Ok(Op::Diagonal(index)),
        };
        Ok(Op::View(
            picks.map(|pick| Selector { pick, step: None }).into(),
        ))
    }

    fn unknown_function<T>(&self, span: Span) -> Result<T> {
        let name = abbreviate(span.of(self.text), 40);
        if name == "swap" {
            return self.fail(span, "`swap` is a statement, and has no value");
        }
        let hint = match function::suggest(&name) {
            Some(known) => format!("; did you mean `{known}`?"),
            None => self.braces_hint().into(),
        };
        self.fail(span, format!("there is no function `{name}`{hint}"))
    }
}
