//! Subscripts that the program computes. Every integer in one converts to `i64`.

use super::{MAX_NESTED, Origin, Parser, Result};
use crate::lex::Kind;
use crate::tree::{NodeId, Op};
use crate::{Elem, Literal, Magnitude};

impl Parser<'_> {
    pub(super) fn subscript(&mut self) -> Result<NodeId> {
        self.nested_subscript(true)
    }

    fn nested_subscript(&mut self, converts: bool) -> Result<NodeId> {
        if self.open_subscripts == MAX_NESTED {
            let message = format!("subscripts are nested deeper than the limit of {MAX_NESTED}");
            return self.fail(self.span(), message);
        }
        self.open_subscripts += 1;
        let value = self.converting(converts, Self::expression)?;
        self.open_subscripts -= 1;
        self.converted(value)
    }

    /// A subscript that is a mask, whose terms keep their types.
    pub(super) fn mask_subscript(&mut self) -> Result<NodeId> {
        self.nested_subscript(false)
    }

    fn converting(&mut self, on: bool, read: fn(&mut Self) -> Result<NodeId>) -> Result<NodeId> {
        let outer = std::mem::replace(&mut self.in_subscript, on);
        let outcome = read(self);
        self.in_subscript = outer;
        outcome
    }

    /// An operand of a subscript's arithmetic.
    pub(super) fn subscript_term(&mut self) -> Result<NodeId> {
        let (first, start) = (self.at, self.span());
        if let Some(integer) = self.integer() {
            self.advance();
            return self.index_literal(integer);
        }
        if self.peek() == "(" {
            return self.parenthesised();
        }
        // The caller's integers are known in time to check the subscript before launch.
        if self.peek() == "{" && self.origin == Origin::Macro {
            self.skip_tree();
        } else if self.kind() == Kind::Word && !self.is_computed(1) {
            self.skip_path()?;
        }
        if self.at > first && !matches!(self.peek(), "[" | "(" | "." | "!" | "as") {
            let (index, span) = (self.given_index(first)?, self.since(start));
            return self.push(Op::Given(index), &[], span, span);
        }
        self.at = first;
        let value = self.converting(false, Self::term)?;
        self.converted(value)
    }

    /// An `i64` literal, placed at the last token taken.
    pub(super) fn index_literal(&mut self, value: u64) -> Result<NodeId> {
        let literal = Literal {
            magnitude: Magnitude::Integer(value),
            negative: false,
            suffix: Some(Elem::I64),
        };
        let span = self.tokens[self.at - 1].span;
        self.push(Op::Literal(literal), &[], span, span)
    }

    fn converted(&mut self, value: NodeId) -> Result<NodeId> {
        let whole = self.tree[value].whole;
        match self.tree[value].op {
            Op::Parameter(_) | Op::Counter(_) | Op::Given(_) | Op::Subscript => Ok(value),
            _ => self.push(Op::Subscript, &[value], whole, whole),
        }
    }
}
