//! Places in the text, and mistakes at them.

use std::borrow::Cow;

/// A range of bytes in the parsed text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// One past the last byte.
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub const fn to(self, last: Self) -> Self {
        Self {
            start: self.start,
            end: last.end,
        }
    }

    /// The text that it covers.
    pub fn of(self, text: &str) -> &str {
        &text[self.start..self.end]
    }
}

/// Text that is not a program. It displays as the message, then the line with a caret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}\n{excerpt}")]
pub struct Error {
    message: Box<str>,
    excerpt: Box<str>,
    span: Span,
    lacks_definition: bool,
}

/// Characters shown on either side of a mistake.
const CONTEXT: usize = 48;

impl Error {
    pub(crate) fn new(text: &str, span: Span, message: impl Into<String>) -> Self {
        let in_line = |c: &char| !matches!(c, '\n' | '\r');
        let visible = |c: char| if c.is_control() { ' ' } else { c };
        let before = text[..span.start].chars().rev().take_while(in_line);
        let before: Vec<char> = before.take(CONTEXT).collect();
        let after = text[span.start..].chars().take_while(in_line).take(CONTEXT);
        let line = before.iter().rev().copied().chain(after).map(visible);
        let excerpt = format!(
            "  {}\n  {}{}",
            line.collect::<String>(),
            " ".repeat(before.len()),
            "^".repeat(span.of(text).chars().take(CONTEXT).count().max(1)),
        );
        Self {
            message: message.into().into(),
            excerpt: excerpt.into(),
            span,
            lacks_definition: false,
        }
    }

    pub(crate) fn lacking_definition(self) -> Self {
        Self {
            lacks_definition: true,
            ..self
        }
    }

    /// Whether its span is the path in a call `path!(..)`, whose definition the text lacks.
    pub const fn lacks_definition(&self) -> bool {
        self.lacks_definition
    }

    /// What is wrong, without the excerpt.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where it is wrong.
    pub const fn span(&self) -> Span {
        self.span
    }
}

/// `text`, with its middle left out if it is longer than `limit` characters.
pub fn abbreviate(text: &str, limit: usize) -> Cow<'_, str> {
    let starts = || text.char_indices().map(|(at, _)| at);
    match (starts().nth(limit / 2), starts().nth_back(limit / 2)) {
        (Some(head), Some(tail)) if head < tail => {
            format!("{} … {}", &text[..head], &text[tail..]).into()
        }
        _ => text.into(),
    }
}
