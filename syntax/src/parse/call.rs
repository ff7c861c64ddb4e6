//! Calls of functions.

use super::{Parser, Result};
use crate::function::{self, Function};
use crate::tree::{Action, Bound, Factoring, NodeId, Op, Over, Pick, Selector, Term};
use crate::{MAX_RANK, Span, abbreviate};

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<NodeId> {
        let span = self.advance();
        let Some(function) = function::find(span.of(self.text)) else {
            return self.unknown_function(span);
        };
        let (commas, mut args) = (self.commas(0), Vec::new());
        self.advance();
        let outer = std::mem::take(&mut self.range_end);
        let bounds = self.leading_bounds(&function, commas)?;
        match function {
            Function::Iota | Function::Eye => {}
            Function::Diag
            | Function::Row
            | Function::Column
            | Function::Reshape
            | Function::TopK(..)
            | Function::Permute => {
                args.push(self.expression()?);
            }
            _ => self.arguments(&mut args)?,
        }
        let node = self.end_call(function, bounds, &args, span);
        self.range_end = outer;
        node
    }

    /// The parts of the factorisation that comes next, if one of these tokens follows its call.
    pub(super) fn pair_before(&self, ends: &[&str]) -> Option<[Factoring; 2]> {
        let is_whole = self.spelling(1) == "(" && ends.contains(&self.spelling(self.after_tree(1)));
        match is_whole.then(|| function::find(self.peek()))? {
            Some(Function::Pair(parts)) => Some(parts),
            _ => None,
        }
    }

    /// Takes the call of such a factorisation.
    pub(super) fn pair(&mut self, parts: [Factoring; 2]) -> Result<Vec<NodeId>> {
        let (span, mut args) = (self.advance(), Vec::new());
        self.advance();
        self.with_range_end("", |parser| parser.arguments(&mut args))?;
        self.advance();
        if args.len() != 1 {
            return self.wrong_arity(span, 1, args.len());
        }
        let part = |part| self.push(Op::Factoring(part), &args, span, span);
        parts.into_iter().map(part).collect()
    }

    pub(super) fn unexpected_tuple<T>(&self, call: Span) -> Result<T> {
        self.fail(
            call,
            "this gives a tuple: take it apart with `let (a, b) =`",
        )
    }

    /// Takes the integers that come before a call's values.
    fn leading_bounds(&mut self, function: &Function, commas: usize) -> Result<Vec<Bound>> {
        let mut bounds = Vec::new();
        while match function {
            Function::Concat => bounds.is_empty(),
            Function::Random(_) => bounds.len() < commas,
            _ => false,
        } {
            self.axis_bound(&mut bounds)?;
            self.expect(",")?;
        }
        Ok(bounds)
    }

    /// Takes an integer for each axis, each after a comma.
    fn trailing_bounds(&mut self) -> Result<Vec<Bound>> {
        let mut bounds = Vec::new();
        while bounds.is_empty() || self.peek() == "," && self.spelling(1) != ")" {
            self.expect(",")?;
            self.axis_bound(&mut bounds)?;
        }
        Ok(bounds)
    }

    fn axis_bound(&mut self, bounds: &mut Vec<Bound>) -> Result<()> {
        if bounds.len() == MAX_RANK {
            return self.fail(
                self.span(),
                format!("nothing has more than {MAX_RANK} axes"),
            );
        }
        bounds.push(self.bound()?);
        Ok(())
    }

    /// Takes the rest of a call whose values have been read.
    fn end_call(
        &mut self,
        function: Function,
        mut bounds: Vec<Bound>,
        args: &[NodeId],
        span: Span,
    ) -> Result<NodeId> {
        let op = match (function, args.len()) {
            (Function::Plain(op, arity), given) if arity == given => op,
            (Function::Plain(_, arity), given) => return self.wrong_arity(span, arity, given),
            (Function::Extreme(reducer, _), 1) => Op::Reduce(reducer, Over::Whole),
            (Function::Extreme(_, op), 2) => Op::Binary(op),
            (Function::Extreme(..), given) => {
                let name = span.of(self.text);
                return self.fail(
                    span,
                    format!("`{name}` takes 1 or 2 arguments, not {given}"),
                );
            }
            (Function::Pair(_), _) => return self.unexpected_tuple(span),
            (Function::Iota, _) => Op::Iota(self.bound()?),
            (Function::Eye, _) => Op::Eye(self.bound()?),
            (function @ (Function::Diag | Function::Row | Function::Column), _) => {
                self.line_of_matrix(&function)?
            }
            (Function::TopK(sorted, over), _) => {
                self.expect(",")?;
                Op::TopK(sorted, over, self.bound()?)
            }
            (Function::Reshape, _) => Op::Reshape(self.trailing_bounds()?),
            (Function::Permute, _) => Op::Permute(self.trailing_bounds()?),
            (Function::Flatten, 1) => {
                Op::Reshape(vec![vec![Term::Literal(0), Term::Literal(1), Term::Sub]])
            }
            (Function::Flatten, given) => return self.wrong_arity(span, 1, given),
            (Function::Concat, 0) => return self.expected("a value to join"),
            (Function::Concat, _) => Op::Concat(bounds.remove(0)),
            (Function::Random(distribution), 1) => Op::Random(distribution, bounds),
            (Function::Random(_), _) => return self.expected("extents and then a seed"),
        };
        self.eat(",");
        self.expect(")")?;
        self.push(op, args, span, span)
    }

    pub(super) fn arguments(&mut self, args: &mut Vec<NodeId>) -> Result<()> {
        while self.peek() != ")" {
            args.push(self.expression()?);
            if self.peek() != ")" && !self.eat(",") {
                return self.expected("an operator, `,` or `)`");
            }
        }
        Ok(())
    }

    pub(super) fn wrong_arity<T>(&self, name: Span, takes: usize, given: usize) -> Result<T> {
        let plural = if takes == 1 { "" } else { "s" };
        let spelling = abbreviate(name.of(self.text), 60);
        self.fail(
            name,
            format!("`{spelling}` takes {takes} argument{plural}, not {given}"),
        )
    }

    /// Checks that what `pad`, `wrap` and `edge` give is only named or subscripted.
    pub(super) fn check_borders(&self) -> Result<()> {
        let tree = &self.tree;
        let in_nodes = tree
            .nodes
            .iter()
            .flat_map(|node| &node.args[usize::from(matches!(node.op, Op::Local | Op::View(_)))..]);
        let in_statements = tree.statements.iter().filter_map(|it| match it.action {
            Action::Assign { value, .. } | Action::Close(value) | Action::Declare(_, value) => {
                Some(value)
            }
            _ => None,
        });
        let mut used = in_nodes.copied().chain(in_statements);
        match used.find(|&id| matches!(tree[tree.named(id)].op, Op::Extend(_))) {
            None => Ok(()),
            Some(id) => {
                let name = tree.quote_operator(tree.named(id));
                let message =
                    format!("{name} says what lies outside a value, so subscripts must follow it");
                self.fail(tree[id].span, message)
            }
        }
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
