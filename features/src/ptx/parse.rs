//! Splits PTX into functions, labels, declarations and instructions.

use crate::{Error, Result};

/// One statement of a function's body.
#[derive(Clone, Copy, Debug)]
pub(super) enum Statement<'a> {
    Label(&'a str),
    /// A directive such as `.shared .b8 tile[64]`.
    Declaration(&'a str),
    Instruction(Instruction<'a>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction<'a> {
    /// Whether a predicate guards it.
    pub guarded: bool,
    /// With its modifiers, as in `ld.global.v4.f32`.
    pub opcode: &'a str,
    pub operands: &'a str,
}

impl<'a> Instruction<'a> {
    /// The opcode without its modifiers.
    pub fn root(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// The modifiers, with `shared::cta` and the like cut down to `shared`.
    pub fn modifiers(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        let modifiers = self.opcode.split_once('.').unwrap_or_default().1.split('.');
        modifiers.map(|modifier| modifier.split(':').next().unwrap_or_default())
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|each| each == modifier)
    }
}

#[derive(Debug)]
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub parameters: &'a str,
    /// What stands between the parameters and the body, such as `.maxntid 256, 1, 1`.
    pub tuning: &'a str,
    /// Empty for a function that is only declared.
    pub body: Vec<Statement<'a>>,
}

impl<'a> Function<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> {
        self.body.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(*instruction),
            _ => None,
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Unit<'a> {
    pub functions: Vec<Function<'a>>,
    /// The declarations outside all functions.
    pub declarations: Vec<&'a str>,
}

impl<'a> Unit<'a> {
    pub fn kernels(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions
            .iter()
            .filter(|function| function.is_kernel && !function.body.is_empty())
    }
}

/// The names and numbers in a piece of PTX.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !is_name(c) && c != '.')
        .filter(|word| !word.is_empty())
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%')
}

/// Removes comments, strings, and the directives that end with their line and not with `;`.
pub(super) fn clean(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut rest = text.trim_start_matches('\u{feff}');
    while let Some(start) = rest.find(['/', '"']) {
        kept.push_str(&rest[..start]);
        rest = &rest[start..];
        let delimiters = [("//", "\n"), ("/*", "*/"), ("\"", "\"")];
        let (open, close) = delimiters
            .into_iter()
            .find(|pair| rest.starts_with(pair.0))
            .unwrap_or(("/", ""));
        rest = rest[open.len()..].split_once(close).unwrap_or_default().1;
        kept.push(if close == "\n" { '\n' } else { ' ' });
    }
    kept.push_str(rest);
    let by_line = |line: &str| {
        let first = line.split_whitespace().next();
        matches!(first, Some(".loc" | ".file" | ".target" | ".address_size"))
    };
    kept.split_inclusive('\n')
        .filter(|line| !by_line(line))
        .collect()
}

/// Reads a whole file that has been through [`clean`].
pub(super) fn unit(text: &str) -> Result<Unit<'_>> {
    let invalid = |what: &str| Error::Invalid(format!("damaged PTX: {what}"));
    let version = text.trim_start().strip_prefix(".version");
    let version = version.ok_or_else(|| invalid("it does not start with .version"))?;
    let mut rest = version
        .trim_start()
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let mut unit = Unit::default();
    while let Some(end) = rest.find([';', '{']) {
        let head = &rest[..end];
        let length = match &rest[end..=end] {
            "{" => closing_brace(&rest[end..]).ok_or_else(|| invalid("a brace is never closed"))?,
            _ => 0,
        };
        match function(head, &rest[end..end + length]) {
            Some(function) => unit.functions.push(function),
            None => unit.declarations.push(head),
        }
        rest = &rest[end + length + 1..];
    }
    match rest.trim() {
        "" => Ok(unit),
        _ => Err(invalid("it ends in the middle of a declaration")),
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    text.bytes().position(|byte| {
        depth = depth + usize::from(byte == b'{') - usize::from(byte == b'}');
        depth == 0
    })
}

fn function<'a>(head: &'a str, body: &'a str) -> Option<Function<'a>> {
    let keyword = words(head).find(|word| matches!(*word, ".entry" | ".func"))?;
    let mut rest = head.split_once(keyword)?.1.trim_start();
    if rest.starts_with('(') {
        rest = rest.split_once(')')?.1.trim_start();
    }
    let (name, rest) = rest.split_at(rest.find(|c| !is_name(c)).unwrap_or(rest.len()));
    let parameters = rest
        .trim_start()
        .strip_prefix('(')
        .and_then(|rest| rest.split_once(')'));
    let (parameters, tuning) = parameters.unwrap_or(("", rest));
    Some(Function {
        name,
        is_kernel: keyword == ".entry",
        parameters,
        tuning,
        body: statements(body),
    })
}

/// Reads a function's body or a piece of inline assembly.
pub(super) fn statements(text: &str) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    for mut rest in text.split(';') {
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '{' | '}'));
            let after = rest.trim_start_matches(is_name);
            let Some(next) = after.trim_start().strip_prefix(':') else {
                break;
            };
            statements.push(Statement::Label(&rest[..rest.len() - after.len()]));
            rest = next;
        }
        if rest.starts_with('.') {
            statements.push(Statement::Declaration(rest));
        } else if !rest.is_empty() {
            statements.push(Statement::Instruction(instruction(rest)));
        }
    }
    statements
}

fn instruction(text: &str) -> Instruction<'_> {
    let guard = text.strip_prefix('@');
    let text = guard.map_or(text, |guard| {
        guard
            .trim_start_matches(['!', ' '])
            .trim_start_matches(is_name)
            .trim_start()
    });
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '_' | ':'));
    let (opcode, operands) = text.split_at(end.unwrap_or(text.len()));
    Instruction {
        guarded: guard.is_some(),
        opcode,
        operands: operands.trim(),
    }
}
