//! The names that a program binds itself.

use std::collections::HashMap;
use std::ops::Range;

use super::{Origin, Parser, Result};
use crate::lex::Kind;
use crate::tree::{NodeId, Op};
use crate::{Name, Span};

/// What a name stands for.
#[derive(Clone, Copy)]
pub(super) enum Local {
    /// A `let`.
    Value(NodeId),
    /// A `let mut`, with its first value.
    Variable(usize, NodeId),
    Counter(usize),
    Parameter(usize),
}

#[derive(Default)]
pub(super) struct Scope<'t> {
    locals: HashMap<&'t str, Local>,
    /// Every binding in force, with what it shadows.
    bindings: Vec<(&'t str, Option<Local>)>,
}

impl<'t> Scope<'t> {
    pub fn of(locals: &[(&'t str, Local)]) -> Self {
        Self {
            locals: locals.iter().copied().collect(),
            bindings: Vec::new(),
        }
    }

    pub fn get(&self, name: &str) -> Option<Local> {
        self.locals.get(name).copied()
    }

    pub fn bind(&mut self, name: &'t str, local: Local) {
        self.bindings.push((name, self.locals.insert(name, local)));
    }

    /// A point to [`Scope::leave`] to.
    pub fn enter(&self) -> usize {
        self.bindings.len()
    }

    /// Undoes the bindings since a point.
    pub fn leave(&mut self, point: usize) {
        for (name, shadowed) in self.bindings.drain(point..).rev() {
            match shadowed {
                Some(local) => self.locals.insert(name, local),
                None => self.locals.remove(name),
            };
        }
    }
}

impl Parser<'_> {
    /// Takes a name that is about to be bound.
    pub(super) fn new_name(&mut self) -> Result<Name> {
        let reserved = matches!(self.peek(), "let" | "mut" | "as" | "true" | "false");
        if self.kind() != Kind::Word || reserved {
            return self.expected("a name");
        }
        let span = self.advance();
        let name = span.of(self.text).into();
        Ok(Name { name, span })
    }

    /// What a name for this value stands for. A bound index or a counter stays one, so that it
    /// still takes its extent from a subscript, or serves in a range.
    pub(super) fn local_for(&self, value: NodeId) -> Local {
        match self.tree[value].op {
            Op::Parameter(parameter) => Local::Parameter(parameter),
            Op::Counter(number) => Local::Counter(number),
            _ => Local::Value(self.tree.named(value)),
        }
    }

    /// Takes a mention of a name that is in scope.
    pub(super) fn local(&mut self, local: Local) -> Result<NodeId> {
        let span = self.advance();
        let (op, first_value) = match local {
            Local::Value(value) => (Op::Local, Some(value)),
            Local::Variable(variable, value) => (Op::Variable(variable), Some(value)),
            Local::Parameter(parameter) => (Op::Parameter(parameter), None),
            Local::Counter(number) => {
                let name = span.of(self.text).into();
                self.tree.loops[number]
                    .counter
                    .get_or_insert(Name { name, span });
                (Op::Counter(number), None)
            }
        };
        self.push(op, first_value.as_slice(), span, span)
    }

    /// The names among some tokens whose values the program itself gives.
    fn computed_names(&self, tokens: Range<usize>) -> impl Iterator<Item = Span> {
        let spelling = |at: usize| self.tokens[at].span.of(self.text);
        let is_computed = move |&at: &usize| {
            let name = spelling(at);
            let is_call = || spelling(at + 1) == "(" && self.find_definition(name).is_some();
            !matches!(spelling(at - 1), "." | "::")
                && (self.scope.get(name).is_some()
                    || self.data.contains(&name)
                    || self.is_assigned(name)
                    || is_call())
        };
        tokens.filter(is_computed).map(|at| self.tokens[at].span)
    }

    /// The first of them.
    pub(super) fn computed_name(&self, tokens: Range<usize>) -> Option<Span> {
        self.computed_names(tokens).next()
    }

    /// Whether all of them in the next `len` tokens are the counters of loops.
    pub(super) fn counts_only(&self, len: usize) -> bool {
        let mut names = self.computed_names(self.at..self.at + len);
        names.all(|name| matches!(self.scope.get(name.of(self.text)), Some(Local::Counter(_))))
    }

    /// Whether the next `len` tokens mention such a name.
    pub(super) fn is_computed(&self, len: usize) -> bool {
        self.computed_name(self.at..self.at + len).is_some()
    }

    /// Whether text has assigned a name by now. In a macro, rustc knows what a name is.
    pub(super) fn is_assigned(&self, name: &str) -> bool {
        let written = |&operand: &usize| self.tree.operands[operand].written;
        self.origin == Origin::Text && self.operands.get(&(name, None)).is_some_and(written)
    }
}
