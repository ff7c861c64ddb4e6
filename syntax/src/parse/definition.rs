//! The program's own functions. A call reads the body again, with the arguments bound as `let`s.

use super::scope::{Local, Scope};
use super::{Parser, Result};
use crate::lex::Kind;
use crate::tree::{NodeId, Op};
use crate::{Error, Literal, Span};

/// The most functions in one program, with those that shared ones bring along.
const MAX_FUNCTIONS: usize = 1024;

/// The deepest nesting of shared functions that call each other.
const MAX_SHARED_DEPTH: usize = 32;

#[derive(Clone)]
pub(super) struct Definition<'t> {
    /// As it is called: a name, or the path of a shared function with its `!`.
    name: String,
    parameters: Vec<&'t str>,
    /// The position of the token that opens its body.
    body: usize,
    /// What the names in its body stood for where it was defined.
    captured: Vec<(&'t str, Local)>,
    /// The latest definition that its body can call.
    sees: Option<usize>,
    /// The definition before it in its scope.
    previous: Option<usize>,
}

impl<'t> Parser<'t> {
    /// Takes any definitions that come next.
    pub(super) fn definitions(&mut self) -> Result<()> {
        loop {
            while self.eat(";") {}
            let path = self.path_len(1);
            match (self.peek(), self.spelling(path)) {
                ("fn", "(") if path == 2 => self.define()?,
                ("macro", "{") if path > 1 => self.import(path)?,
                _ => return Ok(()),
            }
        }
    }

    /// The distance just past the path that starts at `distance`.
    fn path_len(&self, mut distance: usize) -> usize {
        distance += usize::from(self.ahead(distance).kind == Kind::Word);
        while self.spelling(distance) == "::" && self.ahead(distance + 1).kind == Kind::Word {
            distance += 2;
        }
        distance
    }

    fn joined(&self, distances: std::ops::Range<usize>) -> String {
        distances.map(|distance| self.spelling(distance)).collect()
    }

    fn define(&mut self) -> Result<()> {
        self.advance();
        let name = self.new_name()?;
        self.advance();
        let mut parameters = Vec::new();
        while !self.eat(")") {
            let parameter = self.new_name()?;
            if parameter.name != "_" && parameters.contains(&parameter.name.as_str()) {
                return self.fail(
                    parameter.span,
                    format!("`{}` is bound twice", parameter.name),
                );
            } else if self.peek() == ":" {
                return self.fail(
                    self.span(),
                    "a parameter takes any rank and type, and names none",
                );
            } else if self.peek() != ")" {
                self.expect(",")?;
            }
            parameters.push(parameter.span.of(self.text));
        }
        if self.peek() != "{" {
            return self.expected("`{`");
        }
        let words = (0..self.after_tree(0)).map(|distance| self.spelling(distance));
        let definition = Definition {
            name: name.name,
            parameters,
            body: self.at,
            captured: Vec::from_iter(words.filter_map(|it| Some((it, self.scope.get(it)?)))),
            sees: self.latest,
            previous: self.latest,
        };
        self.defining.push(name.span.of(self.text));
        self.check_body(&definition, name.span)?;
        self.defining.pop();
        self.skip_tree();
        self.add(definition, name.span)
    }

    fn add(&mut self, definition: Definition<'t>, name: Span) -> Result<()> {
        if self.definitions.len() == MAX_FUNCTIONS {
            let message =
                format!("the program has more than the limit of {MAX_FUNCTIONS} functions");
            return self.fail(name, message);
        }
        self.latest = Some(self.definitions.len());
        self.definitions.push(definition);
        Ok(())
    }

    /// Reads a body once and forgets it, so that its mistakes show even if nothing calls it.
    fn check_body(&mut self, definition: &Definition<'t>, name: Span) -> Result<()> {
        let tree = &self.tree;
        let (nodes, parameters, types) =
            (tree.nodes.len(), tree.parameters.len(), tree.types.len());
        let (operands, indices) = (tree.operands.len(), tree.indices.len());
        let index_spans = self.index_spans.len();
        let any = self.push(Op::Literal(Literal::mask(true)), &[], name, name)?;
        self.inline(definition, &vec![any; definition.parameters.len()])?;
        self.tree.nodes.truncate(nodes);
        self.tree.parameters.truncate(parameters);
        self.tree.types.truncate(types);
        self.tree.operands.truncate(operands);
        self.tree.indices.truncate(indices);
        self.index_spans.truncate(index_spans);
        self.operands.retain(|_, at| *at < operands);
        self.indices.retain(|_, at| *at < indices);
        Ok(())
    }

    /// Takes `macro PATH { definitions }`, which is how a shared function reaches a program. The
    /// last of the definitions becomes `PATH!`, and the others stay private to it.
    fn import(&mut self, path_len: usize) -> Result<()> {
        let (start, name) = (self.span(), self.joined(1..path_len) + "!");
        if self.defining.len() == MAX_SHARED_DEPTH {
            let message =
                format!("shared functions are nested deeper than the limit of {MAX_SHARED_DEPTH}");
            return self.fail(start, message);
        }
        self.at += path_len + 1;
        let (previous, scope) = (self.latest.take(), std::mem::take(&mut self.scope));
        self.defining.push("");
        self.definitions()?;
        self.defining.pop();
        let Some(last) = self.latest else {
            return self.expected("`fn`");
        };
        self.expect("}")?;
        self.scope = scope;
        let definition = Definition {
            name,
            previous,
            ..self.definitions[last].clone()
        };
        self.add(definition, start)
    }

    pub(super) fn find_definition(&self, name: &str) -> Option<&Definition<'t>> {
        let at = |position: Option<usize>| position.map(|position| &self.definitions[position]);
        std::iter::successors(at(self.latest), |it| at(it.previous)).find(|it| it.name == name)
    }

    /// If a call of one of the program's functions comes next, the distance to its parentheses.
    pub(super) fn own_call(&self) -> Option<usize> {
        let path = self.path_len(0);
        match (self.spelling(path), self.spelling(path + 1)) {
            ("!", "(") if path > 0 && self.peek() != "if" => Some(path + 1),
            ("(", _) if path == 1 => {
                let name = self.peek();
                (self.find_definition(name).is_some() || self.defining.contains(&name)).then_some(1)
            }
            _ => None,
        }
    }

    /// Takes such a call, which must give one value.
    pub(super) fn single_call(&mut self, open: usize) -> Result<NodeId> {
        let span = self.span();
        match self.call_own(open)?[..] {
            [value] => Ok(value),
            _ => self.unexpected_tuple(self.since(span)),
        }
    }

    fn call_own(&mut self, open: usize) -> Result<Vec<NodeId>> {
        let (start, name) = (self.span(), self.joined(0..open));
        let Some(definition) = self.find_definition(&name).cloned() else {
            return Err(self.undefined(&name, open));
        };
        self.at += open;
        let (span, mut args) = (self.since(start), Vec::new());
        self.advance();
        self.with_range_end("", |parser| parser.arguments(&mut args))?;
        self.advance();
        if args.len() != definition.parameters.len() {
            return self.wrong_arity(span, definition.parameters.len(), args.len());
        }
        let values = self.inline(&definition, &args)?.into_iter();
        values
            .map(|value| self.push(Op::Local, &[self.tree.named(value)], span, start))
            .collect()
    }

    fn undefined(&self, name: &str, open: usize) -> Error {
        if open == 1 {
            let message = format!("`{name}` cannot call itself: functions are inlined");
            return Error::new(self.text, self.span(), message);
        }
        let path = self.span().to(self.ahead(open - 2).span);
        let message = format!("there is no function `{}`", crate::abbreviate(name, 60));
        Error::new(self.text, path, message).lacking_definition()
    }

    /// Reads a body: `let`s, and then its values.
    fn inline(&mut self, definition: &Definition<'t>, args: &[NodeId]) -> Result<Vec<NodeId>> {
        let outer = (self.at, self.latest, std::mem::take(&mut self.scope));
        (self.at, self.latest) = (definition.body + 1, definition.sees);
        self.scope = Scope::of(&definition.captured);
        for (name, &arg) in definition.parameters.iter().zip(args) {
            self.scope.bind(name, self.local_for(arg));
        }
        let values = self.with_range_end("", Self::body)?;
        (self.at, self.latest, self.scope) = outer;
        Ok(values)
    }

    fn body(&mut self) -> Result<Vec<NodeId>> {
        while self.eat("let") {
            for (name, mutable, value) in self.pattern_and_values()? {
                if mutable {
                    return self.fail(
                        name.span,
                        "a function assigns nothing, so it has no `let mut`",
                    );
                }
                self.scope
                    .bind(name.span.of(self.text), self.local_for(value));
            }
            self.expect(";")?;
        }
        let values = self.values()?;
        match self.peek() {
            "}" => Ok(values),
            _ => self.expected("`}`, since a function holds only `let`s and then its value"),
        }
    }

    /// Takes a tuple, a call that may give one, or any other expression.
    pub(super) fn values(&mut self) -> Result<Vec<NodeId>> {
        if let Some(open) = self.own_call()
            && matches!(self.spelling(self.after_tree(open)), ";" | "}" | "")
        {
            return self.nested(|parser| parser.call_own(open));
        } else if let Some(parts) = self.pair_before(&[";", "}", ""]) {
            return self.nested(|parser| parser.pair(parts));
        } else if !self.at_tuple() {
            return Ok(vec![self.expression()?]);
        }
        let mut values = Vec::new();
        self.advance();
        self.arguments(&mut values)?;
        self.advance();
        Ok(values)
    }
}
