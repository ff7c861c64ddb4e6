//! Expressions, by operator precedence. Only brackets and the program's functions nest
//! calls, and their depth is limited.

use super::{MAX_NESTED, Origin, Parser, Result};
use crate::lex::Kind;
use crate::tree::{NodeId, Op, Type};
use crate::{
    Binary, Elem, Literal, MAX_DEPTH, MAX_OPERANDS, Name, OperandUse, Span, Unary, function,
};

const COMPARISON: u8 = 1;

/// An infix operator's precedence, which is Rust's, and its operation.
fn infix(symbol: &str) -> Option<(u8, Op)> {
    let (precedence, op) = match symbol {
        "<" => (COMPARISON, Binary::Lt),
        "<=" => (COMPARISON, Binary::Le),
        ">" => (COMPARISON, Binary::Gt),
        ">=" => (COMPARISON, Binary::Ge),
        "==" => (COMPARISON, Binary::Eq),
        "!=" => (COMPARISON, Binary::Ne),
        "|" => (2, Binary::Or),
        "^" => (3, Binary::Xor),
        "&" => (4, Binary::And),
        "<<" => (5, Binary::Shl),
        ">>" => (5, Binary::Shr),
        "+" => (6, Binary::Add),
        "-" => (6, Binary::Sub),
        ".*" => (7, Binary::Mul),
        "./" => (7, Binary::Div),
        "%" => (7, Binary::Rem),
        "*" => return Some((7, Op::Product { chained: false })),
        "/" => return Some((7, Op::Divide)),
        _ => return None,
    };
    Some((precedence, Op::Binary(op)))
}

/// An infix operator with its left side, which begins at `start`.
struct Waiting {
    precedence: u8,
    op: Op,
    span: Span,
    left: NodeId,
    start: Span,
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<NodeId> {
        self.nested(Self::operations)
    }

    /// Reads something one level deeper. The lexer cannot see the brackets in a function's body as
    /// lying inside those around its call.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > MAX_DEPTH + MAX_NESTED {
            return self.too_deep();
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    fn too_deep<T>(&self) -> Result<T> {
        let message = format!("brackets and calls are nested deeper than the limit of {MAX_DEPTH}");
        self.fail(self.span(), message)
    }

    fn operations(&mut self) -> Result<NodeId> {
        // The operators that await their right sides, each tighter than the one before.
        let mut waiting = Vec::<Waiting>::new();
        loop {
            let mut start = self.span();
            let mut value = self.term()?;
            let next = infix(self.peek()).filter(|_| self.peek() != self.range_end);
            let floor = next.as_ref().map_or(0, |(precedence, _)| *precedence);
            let mut previous = None;
            while let Some(done) = waiting.pop_if(|last| last.precedence >= floor) {
                start = done.start;
                value = self.push(done.op.clone(), &[done.left, value], done.span, start)?;
                previous = Some(done.op);
            }
            let Some((precedence, mut op)) = next else {
                return Ok(value);
            };
            let span = self.advance();
            if precedence == COMPARISON && matches!(previous, Some(Op::Binary(op)) if op.compares())
            {
                let message = "comparisons cannot be chained; `&` and `|` bind more tightly than \
                               they do, so write `(a < b) & (b < c)`";
                return self.fail(span, message);
            }
            if let Op::Product { chained } = &mut op {
                *chained = matches!(previous, Some(Op::Product { .. }));
            }
            waiting.push(Waiting {
                precedence,
                op,
                span,
                left: value,
                start,
            });
        }
    }

    /// A primary expression with its prefixes, suffixes and casts.
    pub(super) fn term(&mut self) -> Result<NodeId> {
        let first = self.at;
        while self.eat("-") || self.eat("!") {}
        let prefixes = first..self.at;
        let primary = match self.in_subscript {
            true => Self::subscript_term,
            false => Self::primary,
        };
        let mut value = primary(self)?;
        value = self.suffixes(value)?;
        for at in prefixes.rev() {
            value = self.prefix(self.tokens[at].span, value)?;
        }
        while self.peek() == "as" {
            value = self.cast(value)?;
        }
        Ok(value)
    }

    fn prefix(&mut self, span: Span, value: NodeId) -> Result<NodeId> {
        if span.of(self.text) == "!" {
            return self.push(Op::Unary(Unary::Not), &[value], span, span);
        }
        let node = &mut self.tree.nodes[value.0];
        if let Op::Literal(literal) = &mut node.op
            && literal.suffix != Some(Elem::Bool)
        {
            literal.negative ^= true;
            node.whole.start = span.start;
            return Ok(value);
        }
        self.push(Op::Unary(Unary::Neg), &[value], span, span)
    }

    fn cast(&mut self, value: NodeId) -> Result<NodeId> {
        let keyword = self.advance();
        let start = self.span();
        self.eat("::");
        while self.kind() == Kind::Word && self.spelling(1) == "::" {
            self.at += 2;
        }
        if self.kind() != Kind::Word {
            return self.expected("an element type");
        }
        let span = start.to(self.advance());
        let name = span.of(self.text);
        let to = match (Elem::from_name(name), self.origin) {
            (Some(elem), _) => Type::Elem(elem),
            _ if name == "bool" => return self.fail(span, "to make a mask, compare: `x != 0`"),
            (None, Origin::Macro) => {
                let name = name.into();
                self.tree.types.push(Name { name, span });
                Type::Given(self.tree.types.len() - 1)
            }
            (None, Origin::Text) => {
                let names = Elem::NUMBERS.map(Elem::name).join(", ");
                return self.fail(span, format!("expected an element type: one of {names}"));
            }
        };
        self.push(Op::Cast(to), &[value], keyword, self.tree[value].whole)
    }

    fn suffixes(&mut self, mut value: NodeId) -> Result<NodeId> {
        let start = self.tree[value].whole;
        loop {
            value = match self.peek() {
                "[" => self.view(value)?,
                "." => {
                    let span = self.method()?;
                    self.push(Op::Transpose, &[value], span, start)?
                }
                _ => return Ok(value),
            };
        }
    }

    /// Takes `.t()`, the only method.
    fn method(&mut self) -> Result<Span> {
        self.advance();
        if self.kind() != Kind::Word {
            return self.expected("`t()` after `.`");
        }
        let span = self.advance();
        match span.of(self.text) {
            "t" => self.expect("(").and_then(|()| self.expect(")"))?,
            name if function::find(name).is_some() => {
                let rusts = match self.origin {
                    Origin::Macro => format!(", or `{{x.{name}(..)}}` for Rust's method"),
                    Origin::Text => String::new(),
                };
                return self.fail(
                    span,
                    format!("`{name}` is a function: write `{name}(x)`{rusts}"),
                );
            }
            _ => {
                let message = format!(
                    "the only method of vcl's values is `.t()`{}",
                    self.braces_hint()
                );
                return self.fail(span, message);
            }
        }
        Ok(span)
    }

    pub(super) fn braces_hint(&self) -> &'static str {
        match self.origin {
            Origin::Macro => "; put a Rust expression in braces, as in `{weight(i)}`",
            Origin::Text => "",
        }
    }

    fn primary(&mut self) -> Result<NodeId> {
        if let Some(open) = self.own_call() {
            return self.single_call(open);
        }
        match (self.kind(), self.peek()) {
            (Kind::Number, _) | (_, "true" | "false") => self.literal(),
            (_, "(") => self.parenthesised(),
            (_, "|") => self.closure(),
            (_, "{") if self.origin == Origin::Macro && self.spelling(1) != "}" => {
                let start = self.span();
                self.skip_tree();
                self.operand(start)
            }
            (_, "&" | "*") if self.origin == Origin::Macro && self.at_pointer() => self.path(),
            (_, "let" | "as") => self.expected("an expression"),
            (Kind::Word, _) if self.spelling(1) == "(" => self.call(),
            (Kind::Word, _) | (_, "::") => self.path(),
            _ => self.expected("an expression"),
        }
    }

    pub(super) fn parenthesised(&mut self) -> Result<NodeId> {
        let start = self.advance();
        let outer = std::mem::take(&mut self.range_end);
        let value = self.expression()?;
        self.range_end = outer;
        self.expect(")")?;
        self.tree.nodes[value.0].whole = self.since(start);
        Ok(value)
    }

    fn literal(&mut self) -> Result<NodeId> {
        let span = self.number_token()?;
        let literal = match span.of(self.text) {
            "true" => Literal::mask(true),
            "false" => Literal::mask(false),
            number => Literal::parse(number).or_else(|message| self.fail(span, message))?,
        };
        self.push(Op::Literal(literal), &[], span, span)
    }

    /// Takes a number, unless its last dot might be the start of `.*` or `./`.
    fn number_token(&mut self) -> Result<Span> {
        let span = self.advance();
        if let Some(digits) = span.of(self.text).strip_suffix('.')
            && self.span().start == span.end
            && self.peek().starts_with(['*', '/'])
        {
            let op = self.peek();
            let message = format!(
                "`{digits}.{op}` is ambiguous: add a space, as in `{digits} .{op}` or \
                 `{digits}. {op}`"
            );
            return self.fail(span, message);
        }
        Ok(span)
    }

    /// Whether a Rust value is borrowed or dereferenced here.
    fn at_pointer(&self) -> bool {
        let name = 1 + usize::from(self.peek() == "&" && self.spelling(1) == "mut");
        self.ahead(name).kind == Kind::Word
            && self.spelling(name + 1) != "("
            && self.scope.get(self.spelling(name)).is_none()
    }

    /// A `let`'s name, or an operand such as `x`, `self.0.w` or `f32::MAX`. In a macro it may also be
    /// such as `&x`, `x.len()`, `T::one()` or `layers[i].w`.
    fn path(&mut self) -> Result<NodeId> {
        let start = self.span();
        if let Some(local) = self.scope.get(self.peek()) {
            return self.local(local);
        }
        if self.eat("&") || self.eat("*") {
            self.eat("mut");
        }
        self.skip_path()?;
        while let Some(len) = self.rust_suffix() {
            if let Some(name) = self.computed_name(self.at..self.at + len) {
                let message = format!(
                    "`{}` is computed on the device, so Rust cannot take it",
                    name.of(self.text)
                );
                return self.fail(name, message);
            }
            self.at += len;
            self.skip_fields()?;
        }
        if self.peek() == "(" {
            return self.fail(self.since(start), "this is not a function of vcl");
        }
        self.operand(start)
    }

    /// The tokens of what continues a macro's operand and can only be Rust: a call, a `?`, or an index before a field.
    fn rust_suffix(&self) -> Option<usize> {
        let is_rusts = |dot: usize| {
            let name = self.spelling(dot + 1);
            let is_ours =
                self.spelling(dot + 2) == "(" && (name == "t" || function::find(name).is_some());
            self.spelling(dot) == "."
                && matches!(self.ahead(dot + 1).kind, Kind::Word | Kind::Number)
                && !is_ours
        };
        let mut indices = 0;
        while self.spelling(indices) == "[" {
            indices = self.after_tree(indices);
        }
        match self.peek() {
            _ if self.origin == Origin::Text => None,
            "?" => Some(1),
            "(" => Some(self.after_tree(0)),
            "[" if is_rusts(indices) => Some(indices),
            "." if is_rusts(0) && self.spelling(2) == "(" => Some(self.after_tree(2)),
            _ => None,
        }
    }

    pub(super) fn skip_path(&mut self) -> Result<()> {
        self.at += usize::from(self.kind() == Kind::Word);
        self.skip_fields()
    }

    fn skip_fields(&mut self) -> Result<()> {
        loop {
            match (self.peek(), self.ahead(1).kind) {
                ("::", Kind::Word) => self.at += 2,
                (".", Kind::Word) if self.spelling(2) != "(" => self.at += 2,
                (".", Kind::Number) => {
                    self.advance();
                    self.number_token()?;
                }
                ("::", _) => {
                    self.advance();
                    return self.expected("a name");
                }
                _ => return Ok(()),
            }
        }
    }

    /// The operand that runs from `start` to the last token taken.
    fn operand(&mut self, start: Span) -> Result<NodeId> {
        let span = self.since(start);
        let name = span.of(self.text).to_owned();
        let next = self.tree.operands.len();
        let operand = *self.operands.entry(self.mention(span)).or_insert(next);
        if operand == MAX_OPERANDS {
            let message = format!("the program has more than the limit of {MAX_OPERANDS} operands");
            return self.fail(span, message);
        }
        if operand == next {
            self.tree.operands.push(OperandUse {
                name,
                span,
                written: false,
                created: false,
            });
        }
        self.push(Op::Operand(operand), &[], span, span)
    }
}
