//! Tokens to a tree.

mod call;
mod closure;
mod definition;
mod expression;
mod index;
mod mask;
mod repeat;
mod scope;
mod statement;
mod subscript;
mod target;

use std::collections::HashMap;

use self::definition::Definition;
use self::scope::Scope;
use crate::lex::{Kind, Token, lex};
use crate::tree::{Node, NodeId, Op};
use crate::{Error, MAX_NODES, Span, Tree, abbreviate};

/// The deepest nesting of closures, of computed subscripts, and of loops. Each takes more stack
/// than a bracket, and each loop can add an argument to the kernels inside it.
const MAX_NESTED: usize = 8;

/// Where text comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A user's string. Operands are names, and indices are integer arithmetic on names.
    Text,
    /// A macro's tokens. Operands in braces, indices and types are Rust, and are passed over.
    Macro,
}

/// Parses statements, bare or inside `< >`, `vcl!< >`, `vcl!( )` or `vcl!{ }`.
pub fn parse(text: &str, origin: Origin) -> Result<Tree> {
    parse_with_data(text, origin, &[])
}

/// [`parse`], where these names are known to be on the device, and so are operands even in a
/// subscript.
pub fn parse_with_data<'t>(text: &'t str, origin: Origin, data: &'t [&'t str]) -> Result<Tree> {
    let mut parser = Parser::new(text, origin, data)?;
    parser.program()?;
    parser.tree.text = text.into();
    parser.check_borders()?;
    Ok(parser.tree)
}

/// Checks a macro's text that only defines functions.
pub fn parse_definitions(text: &str) -> Result<()> {
    let mut parser = Parser::new(text, Origin::Macro, &[])?;
    parser.definitions()?;
    match parser.kind() {
        Kind::End => Ok(()),
        _ => parser.expected("`fn`"),
    }
}

type Result<T> = std::result::Result<T, Error>;

struct Parser<'t> {
    text: &'t str,
    origin: Origin,
    data: &'t [&'t str],
    tokens: Vec<Token>,
    /// The position of the next token. It never passes [`Kind::End`].
    at: usize,
    tree: Tree,
    scope: Scope<'t>,
    /// The loops that enclose the next token, as positions in the tree's.
    open_loops: Vec<usize>,
    /// How many closures enclose it, and how many computed subscripts.
    open_closures: usize,
    open_subscripts: usize,
    /// Whether integers are being converted to `i64`, as they are in a computed subscript.
    in_subscript: bool,
    /// The token that ends the range being read, if it is not in brackets of its own.
    range_end: &'static str,
    /// How many expressions enclose the next token, those around calls of its function included.
    depth: usize,
    definitions: Vec<Definition<'t>>,
    /// The latest definition in scope.
    latest: Option<usize>,
    /// The names of the functions whose bodies are being checked.
    defining: Vec<&'t str>,
    /// The position of each mention in the tree's operands, and in its indices.
    operands: HashMap<Mention<'t>, usize>,
    indices: HashMap<Mention<'t>, usize>,
    /// Every place that spells one of the tree's indices.
    index_spans: Vec<Span>,
}

/// What tells one of the caller's values from another: its spelling, and in a macro its place.
type Mention<'t> = (&'t str, Option<usize>);

impl<'t> Parser<'t> {
    fn new(text: &'t str, origin: Origin, data: &'t [&'t str]) -> Result<Self> {
        Ok(Self {
            text,
            origin,
            data,
            tokens: lex(text)?,
            at: 0,
            tree: Tree::default(),
            scope: Scope::default(),
            open_loops: Vec::new(),
            open_closures: 0,
            open_subscripts: 0,
            in_subscript: false,
            range_end: "",
            depth: 0,
            definitions: Vec::new(),
            latest: None,
            defining: Vec::new(),
            operands: HashMap::new(),
            indices: HashMap::new(),
            index_spans: Vec::new(),
        })
    }

    fn mention(&self, span: Span) -> Mention<'t> {
        let place = (self.origin == Origin::Macro).then_some(span.start);
        (span.of(self.text), place)
    }

    /// The token `distance` after the next one.
    fn ahead(&self, distance: usize) -> Token {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn spelling(&self, distance: usize) -> &'t str {
        self.ahead(distance).span.of(self.text)
    }

    fn kind(&self) -> Kind {
        self.ahead(0).kind
    }

    fn span(&self) -> Span {
        self.ahead(0).span
    }

    fn peek(&self) -> &'t str {
        self.spelling(0)
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at - 1].span)
    }

    fn advance(&mut self) -> Span {
        let span = self.span();
        self.at += usize::from(self.kind() != Kind::End);
        span
    }

    /// The distance just past the token at `distance`, and all in the bracket that it may open.
    fn after_tree(&self, distance: usize) -> usize {
        match self.ahead(distance).kind {
            Kind::Open(close) => close - self.at + 1,
            _ => distance + 1,
        }
    }

    /// The number of commas between items in the parentheses that `distance` opens.
    fn commas(&self, distance: usize) -> usize {
        let (mut at, close, mut commas) = (distance + 1, self.after_tree(distance) - 1, 0);
        let mut in_head = false;
        while at + 1 < close {
            match self.spelling(at) {
                // A `|` that follows no value opens a closure's parameters, whose commas separate no items.
                "|" => {
                    let follows_value =
                        !matches!(self.ahead(at - 1).kind, Kind::Open(_) | Kind::Symbol)
                            || self.spelling(at - 1) == "?";
                    in_head = !in_head && !follows_value;
                }
                "," if !in_head => commas += 1,
                _ => {}
            }
            at = self.after_tree(at);
        }
        commas
    }

    /// Takes the next token, and if it opens a bracket, all up to the closing one.
    fn skip_tree(&mut self) {
        if let Kind::Open(close) = self.kind() {
            self.at = close;
        }
        self.advance();
    }

    fn eat(&mut self, spelling: &str) -> bool {
        let found = self.peek() == spelling;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, spelling: &str) -> Result<()> {
        if self.eat(spelling) {
            return Ok(());
        }
        self.expected(&format!("`{spelling}`"))
    }

    fn fail<T>(&self, span: Span, message: impl Into<String>) -> Result<T> {
        Err(Error::new(self.text, span, message))
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let hint = match self.peek() {
            "" => return self.fail(self.span(), format!("expected {what}, found the end")),
            "&&" => "; masks combine with `&`",
            "||" => "; masks combine with `|`",
            "**" => "; a power is `pow(x, y)`",
            "'" => "; a transpose is `.t()`",
            "@" => "; a product is `*`",
            "&" => "; values are used without `&`",
            _ => "",
        };
        let found = abbreviate(self.peek(), 40);
        let message = format!("expected {what}, found `{}`{hint}", printable(&found));
        self.fail(self.span(), message)
    }

    /// Adds a node that runs from `start` to the last token taken.
    fn push(&mut self, op: Op, args: &[NodeId], span: Span, start: Span) -> Result<NodeId> {
        if self.tree.nodes.len() == MAX_NODES {
            let message = format!("the program has more than the limit of {MAX_NODES} terms");
            return self.fail(span, message);
        }
        self.tree.nodes.push(Node {
            op,
            args: args.to_vec(),
            span,
            whole: self.since(start),
        });
        Ok(NodeId(self.tree.nodes.len() - 1))
    }
}

/// A token as a message can show it.
fn printable(token: &str) -> String {
    if token.contains(char::is_control) {
        return token.escape_debug().collect();
    }
    token.into()
}
