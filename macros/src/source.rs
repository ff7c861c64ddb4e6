//! A macro's tokens as text, with the way back from text to tokens.

use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use vcl_syntax::{MAX_DEPTH, Span as Bytes};

/// A token, or a bracket of a group.
struct Piece {
    /// Where its text starts.
    start: usize,
    span: Span,
    /// The token or the whole group, and where its text ends. `None` for a closing bracket.
    tree: Option<(TokenTree, usize)>,
}

/// How the last piece treats the next.
#[derive(Clone, Copy, Default, PartialEq)]
enum Edge {
    #[default]
    Bracket,
    Word,
    /// Punctuation that continues in the next piece.
    Joint,
    /// Punctuation that must not merge with more.
    Alone,
}

#[derive(Default)]
pub(crate) struct Source {
    pub text: String,
    pieces: Vec<Piece>,
    edge: Edge,
}

impl Source {
    /// Prints tokens on one line, touching where they touch in the user's file.
    pub fn new(tokens: TokenStream) -> Self {
        let mut source = Self::default();
        source.stream(tokens, 0);
        source
    }

    fn stream(&mut self, tokens: TokenStream, depth: usize) {
        // The parser refuses what has been printed by now.
        if depth > MAX_DEPTH {
            return;
        }
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            let (text, edge) = match &token {
                TokenTree::Group(group) => {
                    let is_statement = (self.text.is_empty() || self.text.ends_with(';'))
                        && tokens.peek().is_none_or(|next| is_punct(next, &[';']));
                    self.group(group, is_statement, depth);
                    continue;
                }
                // `$crate` is one identifier to Rust, and would be two tokens in text.
                TokenTree::Ident(ident) => (ident.to_string().replace('$', "__"), Edge::Word),
                TokenTree::Literal(literal) => (inert(literal.to_string()), Edge::Word),
                TokenTree::Punct(punct) => match punct.spacing() {
                    Spacing::Joint => (punct.to_string(), Edge::Joint),
                    Spacing::Alone => (punct.to_string(), Edge::Alone),
                },
            };
            let piece = self.print(&text, token.span(), edge);
            self.pieces[piece].tree = Some((token, self.text.len()));
        }
    }

    fn group(&mut self, group: &Group, is_statement: bool, depth: usize) {
        let (open, close) = match group.delimiter() {
            // A fragment from `macro_rules!` gets parentheses only if it needs them.
            Delimiter::None if is_statement || !has_operator(group) => {
                return self.stream(group.stream(), depth);
            }
            Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::Brace => ("{", "}"),
        };
        let piece = self.print(open, group.span_open(), Edge::Bracket);
        self.stream(group.stream(), depth + 1);
        self.print(close, group.span_close(), Edge::Bracket);
        self.pieces[piece].tree = Some((group.clone().into(), self.text.len()));
    }

    /// Appends a piece, and gives its position.
    fn print(&mut self, text: &str, span: Span, edge: Edge) -> usize {
        let apart = match (self.edge, edge) {
            (Edge::Joint, Edge::Joint | Edge::Alone) => false,
            // `.*` and `./` are two tokens to Rust, and `macro_rules!` forgets that they touched.
            (Edge::Alone, Edge::Joint | Edge::Alone) => {
                !(self.ends_in_one_dot() && matches!(text, "*" | "/"))
            }
            (Edge::Word, Edge::Word) => true,
            _ => self
                .pieces
                .last()
                .is_some_and(|last| !touch(last.span, span)),
        };
        if apart {
            self.text.push(' ');
        }
        self.pieces.push(Piece {
            start: self.text.len(),
            span,
            tree: None,
        });
        self.text.push_str(text);
        self.edge = edge;
        self.pieces.len() - 1
    }

    fn ends_in_one_dot(&self) -> bool {
        self.text.ends_with('.') && !self.text.ends_with("..")
    }

    /// The position of the piece in which a byte lies.
    fn piece_at(&self, byte: usize) -> usize {
        let after = self.pieces.partition_point(|piece| piece.start <= byte);
        after.saturating_sub(1)
    }

    /// The spans of the first and last tokens in some text.
    pub fn ends(&self, bytes: Bytes) -> [Span; 2] {
        [bytes.start, bytes.end.saturating_sub(1).max(bytes.start)].map(|byte| {
            let piece = self.pieces.get(self.piece_at(byte));
            piece.map_or_else(Span::call_site, |piece| piece.span)
        })
    }

    /// The file and the line of the token in which a byte lies.
    pub fn line_at(&self, byte: usize) -> (String, u32) {
        let piece = self.pieces.get(self.piece_at(byte));
        let span = piece
            .map_or_else(Span::call_site, |piece| piece.span)
            .unwrap();
        (span.file(), span.line() as u32)
    }

    /// One span for some text: the whole group if it is one, else its last token.
    pub fn span(&self, bytes: Bytes) -> Span {
        match &self.pieces[self.piece_at(bytes.start)].tree {
            Some((tree, end)) if *end == bytes.end => tree.span(),
            _ => self.ends(bytes)[1],
        }
    }

    /// The user's own tokens for some text.
    pub fn tokens(&self, bytes: Bytes) -> TokenStream {
        let mut tokens = Vec::new();
        let mut next = bytes.start;
        let pieces = self.pieces[self.piece_at(bytes.start)..].iter();
        for piece in pieces.take_while(|piece| piece.start < bytes.end) {
            if let Some((tree, end)) = &piece.tree
                && piece.start >= next
            {
                tokens.push(tree.clone());
                next = *end;
            }
        }
        tokens.into_iter().collect()
    }

    /// A compile error that underlines some text.
    pub fn error(&self, bytes: Bytes, message: &str) -> TokenStream {
        let [first, last] = self.ends(bytes);
        let path = quote_spanned!(first=> ::core::compile_error!);
        let message = quote_spanned!(last=> { #message });
        quote!(#path #message)
    }
}

pub(crate) fn is_punct(token: &TokenTree, among: &[char]) -> bool {
    matches!(token, TokenTree::Punct(punct) if among.contains(&punct.as_char()))
}

fn has_operator(group: &Group) -> bool {
    group.stream().into_iter().any(|token| match &token {
        TokenTree::Punct(_) => !is_punct(&token, &['.', ':']),
        TokenTree::Ident(ident) => ident == "as",
        TokenTree::Group(_) | TokenTree::Literal(_) => false,
    })
}

/// Whether `second` starts where `first` ends. Editors may give every token one empty span.
fn touch(first: Span, second: Span) -> bool {
    let position = |span: proc_macro::Span| (span.line(), span.column());
    let (first, second) = (first.unwrap(), second.unwrap());
    let end = position(first.end());
    end == position(second.start()) && end != position(first.start())
}

/// A literal without what the parser would take for brackets, comments or separators.
fn inert(literal: String) -> String {
    if !literal.contains(['"', '\'']) {
        return literal;
    }
    let is_inert = |c: char| c.is_alphanumeric() || matches!(c, ' ' | '"' | '\'');
    literal.replace(|c| !is_inert(c), "_")
}
