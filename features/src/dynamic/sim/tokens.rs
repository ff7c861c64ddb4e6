//! The words of a `.sim` file.

/// A word, or what stands between `<` and `>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    Header(&'a str),
}

/// A reader that skips comments and counts lines.
#[derive(Clone)]
pub struct Tokens<'a> {
    rest: &'a str,
    /// The line that `rest` starts on, from 1.
    line: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text.trim_start_matches('\u{feff}'),
            line: 1,
        }
    }

    /// The line of the last token.
    pub fn line(&self) -> usize {
        self.line
    }

    pub fn next(&mut self) -> Result<Option<Token<'a>>, String> {
        let mut rest = self.rest.trim_start();
        while rest.starts_with('#') {
            rest = rest[rest.find(['\n', '\r']).unwrap_or(rest.len())..].trim_start();
        }
        if rest.is_empty() {
            return Ok(None);
        }
        self.line += self.rest[..self.rest.len() - rest.len()]
            .matches('\n')
            .count();
        if let Some(header) = rest.strip_prefix('<') {
            let end = header
                .find(['>', '<', '\n', '#'])
                .filter(|end| header[*end..].starts_with('>'));
            let end = end.ok_or("the header has no closing `>`")?;
            self.rest = &header[end + 1..];
            return Ok(Some(Token::Header(&header[..end])));
        }
        let end = rest.find(|c: char| c.is_whitespace() || c == '#' || c == '<');
        let (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        self.rest = rest;
        Ok(Some(Token::Word(word)))
    }

    /// The next token, which must be a word. `what` describes it for the error.
    pub fn word(&mut self, what: &str) -> Result<&'a str, String> {
        match self.next()? {
            Some(Token::Word(word)) => Ok(word),
            other => Err(unexpected(what, other)),
        }
    }
}

pub fn unexpected(expected: &str, found: Option<Token>) -> String {
    match found {
        Some(Token::Word(word)) => format!("expected {expected}, found {}", quote(word)),
        Some(Token::Header(_)) => format!("expected {expected}, found an argument's header"),
        None => format!("expected {expected}, found the end of the file"),
    }
}

/// The start of a word, fit for a message.
pub fn quote(word: &str) -> String {
    format!(
        "`{}`",
        word.chars().take(40).collect::<String>().escape_debug()
    )
}
