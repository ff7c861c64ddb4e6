//! Text to tokens, split where Rust splits them.

use unicode_ident::{is_xid_continue, is_xid_start};

use crate::{Error, MAX_BYTES, MAX_DEPTH, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Number,
    /// An opening bracket, with the position of the token that closes it.
    Open(usize),
    Close,
    /// An operator, or any other character: embedded Rust may hold anything.
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub span: Span,
}

/// Symbols of more than one character, longest first.
const SYMBOLS: &[&str] = &[
    ".*=", "./=", "..=", "<<=", ">>=", ".*", "./", "..", "::", "+=", "-=", "*=", "/=", "%=", "^=",
    "&=", "|=", "<=", ">=", "==", "!=", "<<", ">>", "&&", "||", "**",
];

/// The tokens of `text`, whose brackets match, followed by [`Kind::End`].
pub(crate) fn lex(text: &str) -> Result<Vec<Token>, Error> {
    if text.len() > MAX_BYTES {
        let message = format!("the program is longer than the limit of {MAX_BYTES} bytes");
        return Err(Error::new(text, Span::default(), message));
    }
    let mut tokens = Vec::new();
    let mut end = 0;
    loop {
        let start = skip_blanks(text, end)?;
        let (kind, len) = first_token(&text[start..]);
        if kind == Kind::End {
            let span = Span { start: end, end };
            tokens.push(Token { kind, span });
            match_brackets(text, &mut tokens)?;
            return Ok(tokens);
        }
        end = start + len;
        let span = Span { start, end };
        tokens.push(Token { kind, span });
    }
}

/// The position after the white space and comments at `at`.
fn skip_blanks(text: &str, at: usize) -> Result<usize, Error> {
    let mut rest = &text[at..];
    loop {
        rest = rest.trim_start();
        let start = text.len() - rest.len();
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, next)| next);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let end = start + 2;
            let unclosed = || Error::new(text, Span { start, end }, "this comment never ends");
            rest = comment.split_once("*/").ok_or_else(unclosed)?.1;
        } else {
            return Ok(start);
        }
    }
}

fn first_token(rest: &str) -> (Kind, usize) {
    match rest.chars().next() {
        None => (Kind::End, 0),
        Some('(' | '[' | '{') => (Kind::Open(0), 1),
        Some(')' | ']' | '}') => (Kind::Close, 1),
        Some('0'..='9') => (Kind::Number, number_len(rest)),
        Some(_) if rest.strip_prefix("r#").is_some_and(starts_word) => {
            (Kind::Word, 2 + word_len(&rest[2..]))
        }
        Some(_) if starts_word(rest) => (Kind::Word, word_len(rest)),
        Some(other) => {
            let symbol = SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol));
            (Kind::Symbol, symbol.map_or(other.len_utf8(), |s| s.len()))
        }
    }
}

fn starts_word(rest: &str) -> bool {
    rest.starts_with(|c| c == '_' || is_xid_start(c))
}

fn word_len(rest: &str) -> usize {
    rest.find(|c| !is_xid_continue(c)).unwrap_or(rest.len())
}

fn number_len(rest: &str) -> usize {
    let mut len = word_len(rest);
    let is_decimal = rest[..len].bytes().all(|b| b.is_ascii_digit() || b == b'_');
    if let Some(fraction) = rest[len..].strip_prefix('.')
        && is_decimal
        && !fraction.starts_with('.')
        && !starts_word(fraction)
    {
        len += 1 + word_len(fraction);
    }
    if let Some(exponent) = rest[len..].strip_prefix(['+', '-'])
        && rest[..len].ends_with(['e', 'E'])
        && !rest.starts_with("0x")
        && exponent.starts_with(|c: char| c.is_ascii_digit())
    {
        len += 1 + word_len(exponent);
    }
    len
}

fn match_brackets(text: &str, tokens: &mut [Token]) -> Result<(), Error> {
    let mut open = Vec::new();
    for at in 0..tokens.len() {
        let Token { kind, span } = tokens[at];
        let fail = |message: String| Err(Error::new(text, span, message));
        match kind {
            Kind::Open(_) if open.len() == MAX_DEPTH => {
                return fail(format!(
                    "brackets are nested deeper than the limit of {MAX_DEPTH}"
                ));
            }
            Kind::Open(_) => open.push(at),
            Kind::Close => {
                let closer = span.of(text);
                let Some(opener) = open.pop().map(|opener| &mut tokens[opener]) else {
                    return fail(format!("this `{closer}` closes nothing"));
                };
                match (opener.span.of(text), closer) {
                    ("(", ")") | ("[", "]") | ("{", "}") => opener.kind = Kind::Open(at),
                    (opener, _) => return fail(format!("`{closer}` does not close `{opener}`")),
                }
            }
            _ => {}
        }
    }
    open.pop().map_or(Ok(()), |opener| {
        let span = tokens[opener].span;
        let message = format!("this `{}` is never closed", span.of(text));
        Err(Error::new(text, span, message))
    })
}
