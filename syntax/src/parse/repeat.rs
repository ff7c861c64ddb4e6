//! Loops, and leaving them. Their keywords are names everywhere else.

use super::scope::Local;
use super::{MAX_NESTED, Parser, Result};
use crate::Literal;
use crate::tree::{Action, Loop, Op};

impl Parser<'_> {
    /// Takes a `for`, or in a loop a `break`, and says whether there was one.
    pub(super) fn control(&mut self) -> Result<bool> {
        match (self.peek(), self.open_loops.last()) {
            ("for", _) if self.spelling(2) == "in" => self.repeat()?,
            ("if" | "break", Some(&innermost)) => self.leave(innermost)?,
            ("break", None) if matches!(self.spelling(1), ";" | "}") => {
                return self.fail(self.span(), "this `break` is in no loop");
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn repeat(&mut self) -> Result<()> {
        let keyword = self.advance();
        if self.open_loops.len() == MAX_NESTED {
            let message = format!("loops are nested deeper than the limit of {MAX_NESTED}");
            return self.fail(keyword, message);
        }
        let counter = self.new_name()?;
        self.advance();
        let range = self.with_range_end("{", Self::interval)?;
        let (number, outer) = (self.tree.loops.len(), self.scope.enter());
        let known_indices = self.index_spans.len();
        self.tree.loops.push(Loop {
            counter: None,
            range,
            breaks: false,
            resizes: false,
        });
        self.finish(Action::Loop(number), keyword, keyword);
        self.expect("{")?;
        self.scope
            .bind(counter.span.of(self.text), Local::Counter(number));
        self.open_loops.push(number);
        let latest = self.latest;
        self.statements()?;
        self.latest = latest;
        self.open_loops.pop();
        self.scope.leave(outer);
        self.refuse_stale_indices(known_indices)?;
        let close = self.span();
        self.expect("}")?;
        self.finish(Action::End, close, close);
        Ok(())
    }

    /// Refuses an index in a loop's text that the loop assigns afterwards, since it would keep
    /// its first value on every trip.
    fn refuse_stale_indices(&self, known: usize) -> Result<()> {
        let mut spans = self.index_spans[known..].iter();
        let stale = spans.find(|span| self.is_assigned(span.of(self.text)));
        stale.map_or(Ok(()), |&span| {
            let name = span.of(self.text);
            let message = format!("`{name}` is assigned later in this loop: use a `let mut`");
            self.fail(span, message)
        })
    }

    /// Takes `break` or `if MASK { break }`.
    fn leave(&mut self, innermost: usize) -> Result<()> {
        let keyword = self.advance();
        let mask = if keyword.of(self.text) == "break" {
            self.push(Op::Literal(Literal::mask(true)), &[], keyword, keyword)?
        } else {
            let mask = self.expression()?;
            self.expect("{")?;
            if !self.eat("break") {
                return self.expected("`break`, the only thing that an `if` holds");
            }
            self.eat(";");
            self.expect("}")?;
            mask
        };
        self.tree.loops[innermost].breaks = true;
        self.finish(Action::Break(mask), keyword, keyword);
        Ok(())
    }
}
